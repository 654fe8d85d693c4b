//! Cover-tree differencing via entropy reduction (CDER, arXiv 1702.07959): Gaussians on the
//! regions where one label dominates, which then classify whole clouds.

use std::collections::BTreeMap;

use ndarray::{Array2, ArrayView2};

use super::cloud::entropy;
use super::gaussian::{Gaussian, log_sum};
use super::level::Level;
use super::tree::CoverTree;
use crate::base::algebra::MAX_COVARIANCE_DIMENSION;
use crate::base::error::{Result, check_count, ensure};
use crate::base::memory::check_fits;
use crate::base::points::Points;
use crate::base::run::Run;

/// Coordinates that one task reads, over all its Gaussians.
const VALUES_PER_TASK: usize = 1 << 16;

/// How far [`Cder::fit`] searches.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CderOptions {
    /// Follows only the successors that the entropies make promising.
    pub parsimonious: bool,
    /// The deepest level at which an adult can be selected.
    pub stop_level: usize,
}

impl Default for CderOptions {
    fn default() -> Self {
        Self { parsimonious: true, stop_level: 15 }
    }
}

/// A classifier of point clouds.
#[derive(Debug, Clone, PartialEq)]
pub struct Cder {
    /// The selected Gaussians, coarse levels first.
    pub gaussians: Vec<Gaussian>,
    /// The dimension of the points.
    pub dim: usize,
}

impl Cder {
    /// Selects Gaussians from a tree over a labelled cloud.
    ///
    /// There may be none, where no label dominates anywhere. [`Self::predict`] then refuses.
    ///
    /// # Errors
    /// If there is only one label, the dimension is too high for a covariance, or a level of the
    /// tree cannot be built.
    pub fn fit(tree: &CoverTree, options: CderOptions, run: &Run) -> Result<Self> {
        let cloud = tree.cloud();
        let (labels, dim) = (cloud.label_count(), cloud.points.dim());
        ensure!(labels >= 2, "CDER needs at least two different labels, got {labels}");
        check_count("the dimension", dim, MAX_COVARIANCE_DIMENSION, "the limit for CDER")?;
        let mut gaussians = Vec::new();
        let (Some(mut before), Some(mut level)) = (tree.level(0, run)?, tree.level(1, run)?) else {
            return Ok(Self { gaussians, dim });
        };
        let mut candidates = level.adults().to_vec();
        while !candidates.is_empty() && level.exponent() <= options.stop_level {
            let after = tree.level(level.exponent() + 1, run)?;
            let is_last = after.is_none() || level.exponent() == options.stop_level;
            // Nothing changes after the final level.
            let levels = [&before, &level, after.as_ref().unwrap_or(&level)];
            for adult in std::mem::take(&mut candidates) {
                run.check()?;
                let is_one_spot = guards_only_copies(&level, adult)?;
                let ends_here = is_one_spot || guards_only_copies(levels[2], adult)?;
                // A lone point says nothing about the labels, but a pixel with many copies does.
                if ends_here && level.multiplicity(adult)? <= dim {
                    continue;
                }
                let entropies = Entropies::around(adult, levels, labels, run)?;
                let decision = match (is_one_spot, is_last) {
                    (false, _) => entropies.decision(),
                    // A spot waits for the last level, whose radius does not reach its neighbours.
                    (true, false) => Decision::FollowItself,
                    (true, true) if entropies.own < 1.0 => Decision::Select,
                    (true, true) => Decision::Abandon,
                };
                if decision == Decision::Select {
                    let own = entropies.own;
                    gaussians.extend(Gaussian::of_dominant_labels(cloud, &level, adult, own)?);
                }
                let followed = if options.parsimonious { decision } else { Decision::FollowAll };
                candidates.extend(followed.among(&level.successors(adult, run)?));
            }
            let Some(after) = after else { break };
            (before, level) = (level, after);
        }
        Ok(Self { gaussians, dim })
    }

    /// For each Gaussian, its weight times the sum of its density over the cloud.
    ///
    /// # Errors
    /// If the cloud is not finite or of another dimension, a Gaussian is malformed, or the run is
    /// cancelled.
    pub fn evaluate(&self, cloud: ArrayView2<f64>, run: &Run) -> Result<Vec<f64>> {
        Ok(self.log_values(cloud, run)?.into_iter().map(f64::exp).collect())
    }

    /// A row of [`Self::evaluate`] for each cloud: features for any other classifier.
    ///
    /// # Errors
    /// As [`Self::evaluate`], and if the table would not fit in memory.
    pub fn transform(&self, clouds: &[ArrayView2<f64>], run: &Run) -> Result<Array2<f64>> {
        let shape = (clouds.len(), self.gaussians.len());
        check_fits(8.0 * shape.0 as f64 * shape.1 as f64, "transform fewer clouds at once")?;
        let (mut table, stage) = (Array2::zeros(shape), run.stage("transforming", clouds.len()));
        for (mut row, cloud) in table.rows_mut().into_iter().zip(clouds) {
            row.assign(&ndarray::aview1(&self.evaluate(cloud.view(), run)?));
            stage.advance(1);
        }
        Ok(table)
    }

    /// The label whose Gaussians' values have the largest Euclidean norm; the first at a tie.
    ///
    /// # Errors
    /// If there is no Gaussian, and as [`Self::evaluate`].
    pub fn predict(&self, cloud: ArrayView2<f64>, run: &Run) -> Result<usize> {
        ensure!(
            !self.gaussians.is_empty(),
            "this CDER has no Gaussian to predict with: its fit found no region where one label \
             dominates"
        );
        let mut log_squares = BTreeMap::from([(0, f64::NEG_INFINITY)]);
        for (gaussian, value) in self.gaussians.iter().zip(self.log_values(cloud, run)?) {
            let sum = log_squares.entry(gaussian.label).or_insert(f64::NEG_INFINITY);
            *sum = log_sum([*sum, 2.0 * value].into_iter());
        }
        let larger =
            |best: (usize, f64), other: (usize, f64)| if other.1 > best.1 { other } else { best };
        Ok(log_squares.into_iter().reduce(larger).map_or(0, |(label, _)| label))
    }

    /// In logarithms, so that a cloud far from every Gaussian still goes to the nearest.
    fn log_values(&self, cloud: ArrayView2<f64>, run: &Run) -> Result<Vec<f64>> {
        let points = Points::in_dimension("cloud", cloud, self.dim, run)?;
        run.check()?;
        let per_task = 1 + VALUES_PER_TASK / (1 + points.values().len());
        let parts = run.map(self.gaussians.chunks(per_task), |part| {
            part.iter().map(|gaussian| gaussian.log_value(&points)).collect::<Result<Vec<_>>>()
        })?;
        Ok(parts.concat())
    }
}

fn guards_only_copies(level: &Level, adult: usize) -> Result<bool> {
    Ok(level.multiplicity(adult)? == level.children(adult)?.len())
}

/// How mixed the labels are around an adult, at three scales.
struct Entropies {
    /// Of its elders' children in the level before.
    outer: f64,
    /// Of its children.
    own: f64,
    /// Of its children in the level after.
    inner: f64,
}

/// What to do with a candidate, and so which of its successors are candidates in the next level.
#[derive(Clone, Copy, PartialEq)]
enum Decision {
    Select,
    FollowAll,
    FollowItself,
    FollowNewcomers,
    Abandon,
}

impl Entropies {
    fn around(
        adult: usize,
        [before, level, after]: [&Level; 3],
        labels: usize,
        run: &Run,
    ) -> Result<Self> {
        let mut of_elders = vec![0.0; labels];
        for elder in level.elders(adult, run)? {
            let weights = before.label_weights(elder)?;
            of_elders.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += weight);
        }
        let exact = [entropy(&of_elders), level.entropy(adult)?, after.entropy(adult)?];
        // Rounding errors must not decide the comparisons.
        let [outer, own, inner] = exact.map(|entropy| (entropy * 1e12).round() / 1e12);
        Ok(Self { outer, own, inner })
    }

    fn decision(&self) -> Decision {
        let Self { outer, own, inner } = *self;
        if [outer, own, inner].contains(&1.0) {
            Decision::FollowAll
        } else if outer >= own && own >= inner {
            Decision::Select
        } else if own >= outer && outer >= inner {
            Decision::FollowItself
        } else if outer >= own && inner >= own {
            Decision::FollowNewcomers
        } else {
            Decision::Abandon
        }
    }
}

impl Decision {
    /// The successors to follow. The first of them is the adult itself.
    fn among(self, successors: &[usize]) -> &[usize] {
        match self {
            Self::FollowAll => successors,
            Self::FollowItself => &successors[..1],
            Self::FollowNewcomers => &successors[1..],
            Self::Select | Self::Abandon => &[],
        }
    }
}
