//! The farthest-point order (Gonzalez, 1985), exact.
//!
//! Every node of a kd-tree remembers its point that is farthest from the landmarks. A new
//! landmark changes nothing in a box that lies farther away than that.

use std::num::NonZeroU32;
use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*};
use ndarray::ArrayView2;

use crate::base::error::{Result, check_count, ensure};
use crate::base::points::Points;
use crate::base::run::Run;
use crate::kernel::distance::Space;
use crate::kernel::distance::square_to_box;
use crate::kernel::{Block, LANES, NONE, bits, load, set_bits, splat};
use crate::tree::Tree;

/// Subtrees of at most this many leaves are updated whole.
const BUCKET: usize = 8;
/// Stands for the distance of a landmark or an empty lane, so that it is never the farthest.
const TAKEN: f64 = -1.0;

/// Rows in farthest-point order.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Landmarks {
    /// The row of each landmark.
    pub indices: Vec<usize>,
    /// The distance from each landmark to the earlier ones; infinite for the first.
    pub radii: Vec<f64>,
}

/// The farthest-point order from the row `start`, with the lower row at a tie.
///
/// It ends at `count` landmarks, when every point is within `spacing` of one, or when every row
/// is taken.
///
/// # Errors
/// If the points are empty or not finite, `count` or `start` exceeds the rows, `spacing` is
/// negative or NaN, or the run is cancelled.
pub fn landmarks(
    points: ArrayView2<f64>,
    count: Option<usize>,
    spacing: Option<f64>,
    start: usize,
    run: &Run,
) -> Result<Landmarks> {
    in_order(&Points::cloud(points, run)?, count, spacing, start, run, |_, _, _| {})
}

/// [`landmarks`], which tells `on_update` how each landmark changes the distances of a block of
/// points: its place in the order, the distances before, and those after.
pub(super) fn in_order(
    points: &Points,
    count: Option<usize>,
    spacing: Option<f64>,
    start: usize,
    run: &Run,
    mut on_update: impl FnMut(usize, &Block, &Block),
) -> Result<Landmarks> {
    let len = points.len();
    let count = count.unwrap_or(len);
    check_count("m", count, len, "the number of points")?;
    ensure!(start < len, "start must be a row below {len}, got {start}");
    if let Some(spacing) = spacing {
        ensure!(spacing >= 0.0, "spacing must be at least 0, got {spacing}");
    }

    let mut farthest = FarthestPoints::new(Tree::kd(points, run)?, run.level);
    let stage = run.stage("choosing landmarks", count);
    let mut found = Landmarks::default();
    let mut next = farthest.first(start);
    loop {
        found.indices.push(next.row as usize);
        found.radii.push(next.distance);
        if found.indices.len() == count {
            return Ok(found);
        }
        run.check()?;
        stage.advance(1);
        let rank = found.indices.len() - 1;
        let mut tell = |before: &Block, after: &Block| on_update(rank, before, after);
        next = farthest.add(next, points.row(next.row as usize), &mut tell);
        if spacing.is_some_and(|spacing| next.distance <= spacing) {
            return Ok(found);
        }
    }
}

trait OnUpdate: FnMut(&Block, &Block) {}
impl<F: FnMut(&Block, &Block)> OnUpdate for F {}

/// A point, and its distance to the landmarks.
#[derive(Clone, Copy)]
struct Candidate {
    distance: f64,
    row: u32,
    /// Its place in the tree's order.
    position: u32,
}

impl Candidate {
    const UNSEEN: Self = Self { distance: f64::INFINITY, row: NONE, position: NONE };

    fn farther(self, other: Self) -> Self {
        if (self.distance, other.row) > (other.distance, self.row) { self } else { other }
    }
}

/// A node of the tree, down to the buckets. Its left child comes next.
struct Region {
    leaves: Range<u32>,
    /// `None` in a bucket.
    right: Option<NonZeroU32>,
    farthest: Candidate,
}

/// How far each point is from the landmarks.
///
/// Invariant: once there is a landmark, every region knows its farthest point.
struct FarthestPoints {
    tree: Tree,
    distances: Vec<Block>,
    /// The top of the tree and its boxes, copied close together so that they stay in cache.
    regions: Vec<Region>,
    boxes: Vec<[f64; 2]>,
    level: Level,
}

impl FarthestPoints {
    fn new(tree: Tree, level: Level) -> Self {
        let mut distances = vec![[TAKEN; LANES]; tree.leaf_count()];
        distances.as_flattened_mut()[..tree.len()].fill(f64::INFINITY);
        let mut farthest = Self { tree, distances, regions: Vec::new(), boxes: Vec::new(), level };
        farthest.add_regions(0);
        farthest
    }

    fn add_regions(&mut self, node: usize) {
        let (region, leaves) = (self.regions.len(), self.tree.node(node).leaves());
        self.boxes.extend_from_slice(self.tree.sides(node));
        self.regions.push(Region {
            leaves: leaves.start as u32..leaves.end as u32,
            right: None,
            farthest: Candidate::UNSEEN,
        });
        if leaves.len() > BUCKET {
            let [left, right] = self.tree.children(node);
            self.add_regions(left);
            self.regions[region].right = NonZeroU32::new(self.regions.len() as u32);
            self.add_regions(right);
        }
    }

    fn first(&self, row: usize) -> Candidate {
        let row = row as u32;
        let position = self.tree.order().iter().take_while(|&&other| other != row).count();
        Candidate { distance: f64::INFINITY, row, position: position as u32 }
    }

    /// Makes the candidate at `place` a landmark, and returns the next one.
    fn add(&mut self, landmark: Candidate, place: &[f64], tell: &mut impl OnUpdate) -> Candidate {
        self.distances.as_flattened_mut()[landmark.position as usize] = TAKEN;
        self.update(0, landmark.position / LANES as u32, place, tell);
        self.regions[0].farthest
    }

    /// Brings a region up to date with a landmark at `place`, which lies in the leaf `home`.
    fn update(&mut self, region: usize, home: u32, place: &[f64], tell: &mut impl OnUpdate) {
        self.regions[region].farthest = match self.regions[region].right {
            None => dispatch!(self.level, simd => self.update_bucket(simd, region, place, tell)),
            Some(right) => {
                let [left, right] = [region + 1, right.get() as usize];
                for child in [left, right] {
                    if self.may_change(child, home, place) {
                        self.update(child, home, place, tell);
                    }
                }
                self.regions[left].farthest.farther(self.regions[right].farthest)
            }
        };
    }

    #[inline(always)]
    fn may_change(&self, region: usize, home: u32, place: &[f64]) -> bool {
        let Region { leaves, farthest, .. } = &self.regions[region];
        let sides = &self.boxes[region * place.len()..][..place.len()];
        leaves.contains(&home) || square_to_box(place, sides).sqrt() < farthest.distance
    }

    #[inline(always)]
    fn update_bucket<S: Simd>(
        &mut self,
        simd: S,
        region: usize,
        place: &[f64],
        tell: &mut impl OnUpdate,
    ) -> Candidate {
        let Range { start, end } = self.regions[region].leaves;
        let leaves = start as usize..end as usize;
        let space = Space::<0>::new(place.len(), None);
        let mut largest = splat(simd, TAKEN);
        for leaf in leaves.clone() {
            let to_landmark = space.to_point(simd, self.tree.leaf(leaf), place).sqrt();
            let distances = load(simd, &self.distances[leaf]).min(to_landmark);
            tell(&self.distances[leaf], &distances);
            self.distances[leaf] = *distances;
            largest = largest.max(distances);
        }
        let mut farthest = Candidate { distance: largest.reduce_max(), ..Candidate::UNSEEN };
        for leaf in leaves {
            let ties = bits(load(simd, &self.distances[leaf]).simd_eq(farthest.distance));
            for lane in set_bits(ties) {
                let position = leaf * LANES + lane;
                let (row, position) = (self.tree.order()[position], position as u32);
                farthest = farthest.farther(Candidate { row, position, ..farthest });
            }
        }
        farthest
    }
}
