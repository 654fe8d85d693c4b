//! The two ways to arrange points for a fit, and the choice between them.
//!
//! Both give the same powers, labels and neighbours. A point's place in the arrangement is its
//! position, and its place in the input is its row.

use std::sync::Arc;

use super::assignment::Assignment;
use super::boxed;
use super::neighbor_sums::{NeighborRequest, NeighborSums};
use super::pieces::Pieces;
use super::sweep::{self, Sketch, VerletList};
use crate::base::error::Result;
use crate::base::points::Points;
use crate::base::run::Run;
use crate::kernel::distance::square;
use crate::search::{Index, Method};

/// Up to this dimension boxes always prune well.
const FEW_DIMENSIONS: usize = 5;
/// Fewer points do not repay a sweep's work for each piece, nor fewer pieces the tree's build.
const FEW_POINTS: usize = 256;
const FEW_PIECES: usize = 100;
const MANY_PIECES: usize = 2000;
/// The sample in which [`Spacing`] is measured, and how many of its points look around.
const SAMPLE: usize = 1024;
const LOOKOUTS: usize = 31;

pub(super) enum Layout {
    /// A kd-tree, whose boxes rule out most pieces.
    Boxed(Arc<Index>),
    /// Rows as they come, in float32 too: every piece meets every point, but cheaply.
    Swept(Sketch, Option<Box<VerletList>>),
}

impl Layout {
    /// The layout that suits these points, which are at least one, and about this many pieces. The
    /// points may have an `index` already.
    pub fn new(
        points: &Points,
        index: Option<Arc<Index>>,
        pieces: usize,
        run: &Run,
    ) -> Result<Self> {
        let is_boxed = points.dim() <= FEW_DIMENSIONS
            || points.len() < FEW_POINTS
            || Spacing::of(points, run)?.suits_boxes(pieces);
        Ok(if is_boxed {
            Self::Boxed(
                index.map_or_else(|| Index::of(points, Method::Auto, run).map(Arc::new), Ok)?,
            )
        } else {
            Self::Swept(Sketch::new(points, run)?, None)
        })
    }

    /// Lays out and assigns points that meet the pieces only once.
    pub fn assigned(points: &Points, pieces: &Pieces, run: &Run) -> Result<(Self, Assignment)> {
        let layout = Self::new(points, None, pieces.len(), run)?;
        let mut assignment = Assignment::for_points(points.len())?;
        layout.assign(points, pieces, None, &mut assignment, run)?;
        Ok((layout, assignment))
    }

    #[inline(always)]
    pub fn row(&self, position: usize) -> usize {
        match self {
            Self::Boxed(index) => index.tree().order()[position] as usize,
            Self::Swept(..) => position,
        }
    }

    /// Assigns every point. `previous` are the pieces that the assignment holds now, if any.
    pub fn assign(
        &self,
        points: &Points,
        pieces: &Pieces,
        previous: Option<&Pieces>,
        assignment: &mut Assignment,
        run: &Run,
    ) -> Result<()> {
        match self {
            Self::Boxed(index) => boxed::assign(index.tree(), pieces, assignment, run),
            Self::Swept(sketch, _) => {
                sweep::assign(sketch, points, pieces, previous, assignment, run)
            }
        }
    }

    pub fn neighborhoods(
        &mut self,
        points: &Points,
        query: NeighborRequest,
        run: &Run,
    ) -> Result<Vec<NeighborSums>> {
        match self {
            _ if query.probes.len() == 0 => Ok(Vec::new()),
            Self::Boxed(index) => boxed::neighborhoods(index, points, query, run),
            Self::Swept(sketch, verlet_list) => {
                sweep::neighborhoods(sketch, verlet_list, points, query, run)
            }
        }
    }
}

/// In a sample, the typical squares from a point to its 2nd, 8th and 64th nearest, and to the
/// median one.
struct Spacing([f64; 4]);

impl Spacing {
    fn of(points: &Points, run: &Run) -> Result<Self> {
        let sample: Vec<&[f64]> = points.rows().step_by(points.len().div_ceil(SAMPLE)).collect();
        let ranks = [2, 8, 64, sample.len() / 2];
        let look_around = |from: &&[f64]| {
            let mut squares: Vec<f64> = sample.iter().map(|to| square(from, to)).collect();
            Ok(ranks.map(|rank| *squares.select_nth_unstable_by(rank, f64::total_cmp).1))
        };
        let mut seen = run.map(sample.iter().step_by(sample.len() / LOOKOUTS), look_around)?;
        Ok(Self(std::array::from_fn(|rank| {
            seen.sort_unstable_by(|a, b| a[rank].total_cmp(&b[rank]));
            seen[seen.len() / 2][rank]
        })))
    }

    fn suits_boxes(&self, pieces: usize) -> bool {
        let [second, eighth, sixty_fourth, median] = self.0;
        // On a sheet of m dimensions, four times the neighbours lie at 4^(2/m) times the square.
        // Boxes repay themselves up to 2.5 dimensions, and up to 4.7 for very many pieces.
        let is_thin = eighth >= second * if pieces > MANY_PIECES { 1.8 } else { 3.0 };
        let is_clustered = sixty_fourth >= 16.0 * second;
        let is_too_fine_for_float32 = median >= 1e4 * second;
        is_too_fine_for_float32 || (pieces > FEW_PIECES && (is_thin || is_clustered))
    }
}
