//! The distance to measure of points with weights.
//!
//! Queries whose neighbours weigh too little go round again with more, and at last to a
//! ball. Which way a query takes depends on its neighbours alone, and so do its bits.

use ndarray::ArrayView1;

use super::balls::BallSearch;
use super::boundary::Weights;
use super::means::{MASS_TOLERANCE, power_mean};
use super::node_sums::MOST_DIMENSIONS;
use super::units::shares;
use crate::base::error::{Result, ensure};
use crate::base::memory::Scatter;
use crate::base::points::Points;
use crate::base::run::Run;
use crate::kernel::sum::OrderFreeSum;
use crate::search::{Found, Index, Metric, Search, Want};
use crate::tree::Tree;

/// Above this count of neighbours, a ball is faster than a sorted list.
const MOST_LISTED: usize = 256;
/// The factor by which the count grows from round to round.
const GROWTH: usize = 3;

pub(super) struct Weighted<'a> {
    pub index: &'a Index,
    /// Their mean is 1.
    pub weights: Vec<f64>,
    pub mass: f64,
    pub exponent: f64,
}

/// What one task of a round keeps.
#[derive(Default)]
struct Round {
    /// The queries whose neighbours weigh too little.
    short: Vec<usize>,
    terms: Vec<(f64, f64)>,
}

/// Whether sums over a tree's nodes give this distance to measure.
pub(super) fn has_node_sums(index: &Index, exponent: f64) -> bool {
    exponent == 2.0
        && index.metric() == Metric::Euclidean
        && !index.is_periodic()
        && index.shape().1 <= MOST_DIMENSIONS
}

impl Weighted<'_> {
    pub fn evaluate(&self, mut queries: Option<Points>, output: &Scatter, run: &Run) -> Result<()> {
        let len = self.weights.len();
        let mut count = ((1.25 * self.mass) as usize + 4).min(len);
        // The output's row for each of the remaining queries, once some are done.
        let mut rows: Option<Vec<usize>> = None;
        loop {
            let row_of = |place: usize| rows.as_ref().map_or(place, |rows| rows[place]);
            let write = |place, value: f64| output.set(row_of(place), value);
            if count > MOST_LISTED && has_node_sums(self.index, self.exponent) {
                return self.by_balls(queries.as_ref(), write, run);
            }
            let short = self.by_lists(queries.as_ref(), count, write, run)?;
            if short.is_empty() {
                return Ok(());
            }
            queries = Some(match queries {
                Some(queries) => queries.select(short.iter().copied()),
                None => self.index.searched_points(run)?.select(short.iter().copied()),
            });
            rows = Some(short.into_iter().map(row_of).collect());
            count = (GROWTH * count).min(len);
        }
    }

    /// Answers the queries whose `count` nearest weigh enough, and returns the others.
    fn by_lists(
        &self,
        queries: Option<&Points>,
        count: usize,
        write: impl Fn(usize, f64) + Sync,
        run: &Run,
    ) -> Result<Vec<usize>> {
        let (want, metric) = (Want::Nearest(count), self.index.metric());
        let search = Search::new(self.index.engine(want, queries, run)?, queries, want, run)?;
        let (tolerance, is_everything) = (self.mass * MASS_TOLERANCE, count == self.weights.len());
        let rounds =
            search.gather(run, |round: &mut Round, Found { query: row, values, rows: ids }| {
                let mut missing = self.mass;
                round.terms.clear();
                for (&chord, &id) in values.iter().zip(ids) {
                    let weight = self.weights[id as usize];
                    if weight > 0.0 {
                        round.terms.push((metric.distance(chord), weight.min(missing)));
                        missing -= weight;
                    }
                    if missing <= tolerance {
                        break;
                    }
                }
                if missing <= tolerance || is_everything {
                    write(row, power_mean(&round.terms, self.mass, self.exponent));
                } else {
                    round.short.push(row);
                }
                if count > MOST_LISTED {
                    // The states of all tasks live until the round ends.
                    round.terms = Vec::new();
                }
                Ok(())
            })?;
        Ok(rounds.into_iter().flat_map(|round| round.short).collect())
    }

    fn by_balls(
        &self,
        queries: Option<&Points>,
        write: impl Fn(usize, f64) + Sync,
        run: &Run,
    ) -> Result<()> {
        let built;
        let tree = match self.index.tree_if_any() {
            Some(tree) => tree,
            None => {
                built = Tree::kd(&self.index.searched_points(run)?, run)?;
                &built
            }
        };
        let weights = Weights::Shares(shares(tree, &self.weights, self.mass));
        BallSearch::new(tree, weights, run)?.evaluate(queries, write, run)
    }
}

/// Checked weights, scaled so that their mean is 1.
pub(super) fn unit_mean(weights: ArrayView1<f64>, len: usize) -> Result<Vec<f64>> {
    let got = weights.len();
    ensure!(got == len, "weights must have one value for each of the {len} points, got {got}");
    for (row, weight) in weights.iter().enumerate() {
        ensure!(
            weight.is_finite() && *weight >= 0.0,
            "weights must be finite and at least 0, but row {row} holds {weight}"
        );
    }
    let largest = weights.iter().copied().fold(0.0, f64::max);
    ensure!(largest > 0.0, "weights must not all be 0");
    let mut scaled: Vec<f64> = weights.iter().map(|weight| weight / largest).collect();
    let mut sum = OrderFreeSum::new(len, len as f64);
    scaled.iter().for_each(|&weight| sum.add(weight));
    let mean = sum.total() / len as f64;
    scaled.iter_mut().for_each(|weight| *weight /= mean);
    Ok(scaled)
}
