//! Each point's nearest others, and the size of that neighbourhood.

use bytemuck::{Pod, Zeroable};

use crate::base::error::Result;
use crate::base::memory::{Scatter, check_fits, zeroed};
use crate::base::points::Points;
use crate::base::run::Run;
use crate::measure::neighborhoods::Neighborhoods;
use crate::search::Index;

/// Stands in for a distance whose square underflowed, so that ratios stay numbers.
const LEAST_DISTANCE: f64 = 1.5e-154;
/// What the rule holds for a point besides its coordinates and its neighbours.
const BYTES_PER_POINT: f64 = 48.0;
/// Coordinates of neighbours that one task reads.
const WORK_PER_TASK: usize = 1 << 17;

/// How far a point's neighbours are, and how fast their distance grows with their number.
///
/// Among points of dimension m, the distance of the k-th grows as k to the power 1/m. A *growth*
/// is that power: 1 on a line, 1/2 on a surface and 1/3 in a volume.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Size {
    /// The root mean square distance to the neighbours.
    pub radius: f64,
    /// From the nearest few to all of them. Scan lines show here.
    pub inner_growth: f32,
    /// From the nearer half to all of them. A thick wall shows here as a surface.
    pub outer_growth: f32,
}

/// Measures neighbourhoods of `q` points.
#[derive(Debug, Clone, Copy)]
pub(super) struct Ruler {
    few: usize,
    half: usize,
    /// For those two counts, what turns the log of a ratio of mean squares into a growth.
    scales: [f32; 2],
}

impl Ruler {
    pub fn new(q: usize) -> Self {
        let (few, half) = (q.div_ceil(7), q.div_ceil(2));
        let scale =
            |count: usize| if count < q { 0.5 / (q as f32 / count as f32).ln() } else { 0.0 };
        Self { few, half, scales: [scale(few), scale(half)] }
    }

    /// From `q` ascending distances.
    pub fn measure(self, distances: &[f64]) -> Size {
        let mean_square = |count: usize| {
            let squares = distances[..count].iter().map(|distance| distance * distance);
            (squares.sum::<f64>() / count as f64).max(LEAST_DISTANCE * LEAST_DISTANCE)
        };
        let (few, half, all) =
            (mean_square(self.few), mean_square(self.half), mean_square(distances.len()));
        let log_ratio = |part: f64| ((all / part) as f32).min(f32::MAX).ln();
        Size {
            radius: all.sqrt(),
            inner_growth: log_ratio(few) * self.scales[0],
            outer_growth: log_ratio(half) * self.scales[1],
        }
    }
}

/// Distinct points by their *position* in an index's tree, so that neighbours are close in memory.
#[derive(Debug)]
pub(super) struct Graph {
    /// The position of each row of the index.
    pub positions: Vec<u32>,
    pub points: Points<'static>,
    pub sizes: Vec<Size>,
    pub q: usize,
    /// `q` positions for each point, in pairs because threads write 64 bits at a time.
    neighbors: Vec<u64>,
}

impl Graph {
    /// Needs an index of at least two distinct points, and uses all the others where they are
    /// fewer than `q`.
    pub fn new(index: &Index, q: usize, run: &Run) -> Result<Self> {
        let (len, dim) = index.shape();
        let q = q.min(len - 1);
        let bytes = BYTES_PER_POINT + 32.0 * dim as f64 + 4.0 * q as f64;
        check_fits(bytes * len as f64, "lower q, or use nearmass.distributed")?;
        let mut positions = zeroed::<u32>(len)?;
        for (position, &row) in index.tree().order()[..len].iter().enumerate() {
            positions[row as usize] = position as u32;
        }

        let (ruler, pairs) = (Ruler::new(q), q.div_ceil(2));
        let (mut sizes, mut neighbors) = (zeroed::<Size>(len)?, zeroed::<u64>(len * pairs)?);
        let (size_words, neighbor_pairs) = (Scatter::new(&mut sizes), Scatter::new(&mut neighbors));
        Neighborhoods::of(index, q + 1, None).fill(&[], run, |near| {
            // The points are distinct, so each is its own nearest.
            let (distances, rows) = (&near.values[1..], &near.rows[1..]);
            let position = positions[near.query] as usize;
            let size: [u64; 2] = bytemuck::cast(ruler.measure(distances));
            size_words.set_from(2 * position, size);
            let pair =
                |rows: &[u32]| [rows[0], rows[rows.len() - 1]].map(|row| positions[row as usize]);
            neighbor_pairs.set_from(position * pairs, rows.chunks(2).map(pair));
        })?;
        let points = index.tree().points_in_order(run)?;
        Ok(Self { positions, points, sizes, q, neighbors })
    }

    pub fn len(&self) -> usize {
        self.sizes.len()
    }

    /// So many that a task over their neighbours is short, whatever `q` and the dimension are.
    pub fn points_per_task(&self) -> usize {
        WORK_PER_TASK.div_ceil(self.q * self.points.dim())
    }

    /// The nearest others of the point at a position, nearest first.
    pub fn neighbors(&self, position: usize) -> &[u32] {
        let all: &[u32] = bytemuck::cast_slice(&self.neighbors);
        &all[position * self.q.next_multiple_of(2)..][..self.q]
    }
}

/// How much a point with this radius vouches for another at this distance.
#[inline(always)]
pub(super) fn support_of(radius: f64, distance: f64) -> f64 {
    radius / (distance + LEAST_DISTANCE)
}
