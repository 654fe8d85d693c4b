//! Each point's nearest others, and the size of that neighbourhood.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use crate::base::algebra::dot;
use crate::base::error::Result;
use crate::base::memory::{Scatter, check_fits, zeroed};
use crate::base::run::Run;
use crate::measure::Neighborhoods;
use crate::parts::{Room, Table};
use crate::search::Index;

/// Stands in for a distance whose square underflowed, so that ratios stay numbers.
pub(super) const LEAST_DISTANCE: f64 = 1.5e-154;
/// Coordinates of neighbours that one task reads.
const WORK_PER_TASK: usize = 1 << 17;

/// How many neighbours each radius is taken over.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Masses {
    pub q: usize,
    /// For the growth and the stretch.
    pub few: usize,
    /// For clutter. A small cloud has no room for a wide ball, and a large one can be surer.
    pub clutter: usize,
    /// What turns the log of a ratio of radii into a growth.
    growth_scale: f32,
}

impl Masses {
    /// For a cloud of `count` distinct points, which are at least two.
    pub fn new(q: usize, count: usize) -> Self {
        let q = q.min(count - 1);
        let (few, clutter) =
            ((q as f64).sqrt().ceil() as usize, ((count as f64).ln() as usize).clamp(1, q));
        // The mean rank of the nearest k is (k + 1) / 2.
        let growth_scale =
            if few < q { ((q + 1) as f32 / (few + 1) as f32).ln().recip() } else { 0.0 };
        Self { q, few, clutter, growth_scale }
    }

    /// From the ascending distances to `q` others.
    #[inline(always)]
    pub(super) fn size(self, distances: &[f64]) -> Size {
        let (fewer, more) = (self.few.min(self.clutter), self.few.max(self.clutter));
        let inner = sum_of_squares(&distances[..fewer]);
        let middle = inner + sum_of_squares(&distances[fewer..more]);
        let all = middle + sum_of_squares(&distances[more..]);
        let radius = (all / self.q as f64).sqrt().max(LEAST_DISTANCE);
        let share = |count: usize| {
            let sum = if count == fewer { inner } else { middle };
            ((sum / all) as f32 * self.q as f32 / count as f32).sqrt().min(1.0)
        };
        let growth = -share(self.few).max(f32::MIN_POSITIVE).ln() * self.growth_scale;
        Size { radius, growth, clutter_share: share(self.clutter) }
    }

    /// The radius over the nearest few.
    pub(super) fn inner_radius(self, size: Size) -> f64 {
        let log_ratio = if self.growth_scale > 0.0 { size.growth / self.growth_scale } else { 0.0 };
        size.radius * f64::from(-log_ratio).exp()
    }
}

#[inline(always)]
fn sum_of_squares(distances: &[f64]) -> f64 {
    dot(distances, distances)
}

pub(super) fn root_mean_square(distances: &[f64]) -> f64 {
    (sum_of_squares(distances) / distances.len() as f64).sqrt().max(LEAST_DISTANCE)
}

#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Size {
    pub radius: f64,
    /// The radius grows as this power of the count of neighbours: 1 on a line, 1/2 on a surface
    /// and 1/3 in a volume.
    pub growth: f32,
    /// The radius over [`Masses::clutter`] neighbours, as a share of the whole.
    pub clutter_share: f32,
}

/// Distinct points by their position in a tree, so that neighbours are close in memory.
pub(super) struct Graph {
    pub index: Arc<Index>,
    pub sizes: Vec<Size>,
    q: usize,
    /// `q` positions for each point, in pairs because threads write 64 bits at a time.
    neighbors: Vec<u64>,
}

impl Graph {
    /// Of an indexed table with more than `q` points.
    pub fn of(table: &Table, masses: Masses, run: &Run) -> Result<Self> {
        let (index, positions) = (table.index().expect("there are points"), table.positions());
        let (len, q, pairs) = (table.len(), masses.q, masses.q.div_ceil(2));
        let bytes = Room::bytes_per_point(table.dim(), q) * len as f64;
        check_fits(bytes, "lower q, or use nearmass.distributed")?;

        let (mut sizes, mut neighbors) = (zeroed::<Size>(len)?, zeroed::<u64>(len * pairs)?);
        let (size_words, neighbor_pairs) = (Scatter::new(&mut sizes), Scatter::new(&mut neighbors));
        Neighborhoods::of(index, q + 1, None).fill(&[], run, |near| {
            // The points are distinct, so each is its own nearest.
            let (distances, places) = (&near.values[1..], &near.rows[1..]);
            let position = positions[near.query] as usize;
            let size: [u64; 2] = bytemuck::cast(masses.size(distances));
            size_words.set_from(2 * position, size);
            let pair =
                |two: &[u32]| [two[0], two[two.len() - 1]].map(|place| positions[place as usize]);
            neighbor_pairs.set_from(position * pairs, places.chunks(2).map(pair));
        })?;
        Ok(Self { index: index.clone(), sizes, q, neighbors })
    }

    /// So many that a task over their neighbours is short, whatever `q` and the dimension are.
    pub fn points_per_task(&self) -> usize {
        WORK_PER_TASK.div_ceil(self.q * self.index.shape().1)
    }

    /// The nearest others of the point at a position, nearest first.
    pub fn neighbors(&self, position: usize) -> &[u32] {
        let all: &[u32] = bytemuck::cast_slice(&self.neighbors);
        &all[position * self.q.next_multiple_of(2)..][..self.q]
    }

    /// Enough to weigh other points against these.
    pub fn without_neighbors(self) -> Self {
        Self { neighbors: Vec::new(), ..self }
    }
}
