//! The distance to measure: a mean distance to the nearest share of the cloud's mass.

mod balls;
mod boundary;
mod means;
mod node_sums;
mod units;
mod weighted;

use fearless_simd::dispatch;
use ndarray::{ArrayView1, ArrayView2};

use crate::base::error::{Result, check_count, ensure};
use crate::base::memory::{Scatter, zeroed};
use crate::base::points::Points;
use crate::base::run::Run;
use crate::measure::neighborhoods::Neighborhoods;
use crate::search::{Engine, Index, Method, Metric, Want};
use balls::BallSearch;
use boundary::Weights;
use means::{MANY, MASS_TOLERANCE, mean_square, power_mean};
use weighted::{Weighted, has_node_sums, unit_mean};

/// Summing a tree's nodes costs about as much for each point as this many neighbours do.
const COST_OF_SUMS: usize = 32;

/// The root mean square distance from each point to its `q` nearest, itself included.
///
/// ```
/// use nearmass::{Run, ndarray::array};
///
/// let values = nearmass::dtm(array![[0.0], [1.0], [3.0]].view(), 2, &Run::new())?;
/// assert_eq!(values, [0.5f64.sqrt(), 0.5f64.sqrt(), 2f64.sqrt()]);
/// # Ok::<(), nearmass::Error>(())
/// ```
///
/// # Errors
/// Those of [`Index::new`] and [`Dtm::evaluate`].
pub fn dtm(points: ArrayView2<f64>, q: usize, run: &Run) -> Result<Vec<f64>> {
    Dtm::neighbors(q).evaluate(&Index::new(points, Method::Auto, run)?, None, run)
}

#[derive(Debug, Clone, Copy)]
enum Mass {
    Neighbors(usize),
    Share(f64),
}

/// The distance to measure in full: by count or mass, with weights and any exponent.
///
/// ```
/// use nearmass::{Dtm, Index, Method, Run, ndarray::array};
///
/// let run = Run::new();
/// let index = Index::new(array![[0.0], [1.0], [3.0]].view(), Method::Auto, &run)?;
/// let values = Dtm::mass(0.5).exponent(1.0).evaluate(&index, Some(array![[0.0]].view()), &run)?;
/// assert!((values[0] - 1.0 / 3.0).abs() < 1e-15);
/// # Ok::<(), nearmass::Error>(())
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Dtm<'a> {
    mass: Mass,
    weights: Option<ArrayView1<'a, f64>>,
    exponent: f64,
}

impl<'a> Dtm<'a> {
    /// Over the `q` nearest points. With weights, this means the mass `q / n`.
    pub fn neighbors(q: usize) -> Self {
        Self { mass: Mass::Neighbors(q), weights: None, exponent: 2.0 }
    }

    /// Over the nearest share of the total weight; the last neighbour counts in part.
    pub fn mass(share: f64) -> Self {
        Self { mass: Mass::Share(share), ..Self::neighbors(1) }
    }

    /// Gives each point a weight of at least 0.
    pub fn weights(self, weights: ArrayView1<'a, f64>) -> Self {
        Self { weights: Some(weights), ..self }
    }

    /// Takes the power mean with this positive exponent. The default is 2.
    pub fn exponent(self, exponent: f64) -> Self {
        Self { exponent, ..self }
    }

    /// The value at each query. Without queries it is at each point, which then counts itself.
    ///
    /// # Errors
    /// If the count, mass, exponent or weights are out of range, the queries do not suit the index,
    /// the work does not fit in memory, or the run is cancelled.
    pub fn evaluate(
        &self,
        index: &Index,
        queries: Option<ArrayView2<f64>>,
        run: &Run,
    ) -> Result<Vec<f64>> {
        let len = index.shape().0;
        ensure!(self.exponent > 0.0, "exponent must be positive, got {}", self.exponent);
        let points = match self.mass {
            Mass::Neighbors(q) => {
                check_count("q", q, len, "the number of points").map(|()| q as f64)?
            }
            Mass::Share(share) => {
                ensure!(share > 0.0 && share <= 1.0, "mass must be a share in (0, 1], got {share}");
                share * len as f64
            }
        };
        let queries = index.queries(queries, run)?;
        let weights = self.weights.map(|weights| unit_mean(weights, len)).transpose()?;
        let mut values = zeroed(queries.as_ref().map_or(len, Points::len))?;
        if values.is_empty() {
            return Ok(values);
        }
        let output = Scatter::new::<f64>(&mut values);
        if let Some(weights) = weights {
            let weighted = Weighted { index, weights, mass: points, exponent: self.exponent };
            weighted.evaluate(queries, &output, run)?;
        } else {
            self.unweighted(index, queries.as_ref(), points, &output, run)?;
        }
        Ok(values)
    }

    fn unweighted(
        &self,
        index: &Index,
        queries: Option<&Points>,
        mass: f64,
        output: &Scatter,
        run: &Run,
    ) -> Result<()> {
        // Any part of the nearest point gives its distance, and a tiny weight would underflow.
        let mass = mass.max(1.0);
        let count = (mass * (1.0 - MASS_TOLERANCE)).ceil();
        let (count, last_weight) = (count as usize, (mass - (count - 1.0)).min(1.0));
        let neighbors = count.saturating_mul(queries.map_or(index.shape().0, Points::len));
        if neighbors > COST_OF_SUMS * index.shape().0
            && count > MANY
            && has_node_sums(index, self.exponent)
            && let Engine::Tree(tree, _) = index.engine(Want::Squares(count), queries, run)?
        {
            let balls = BallSearch::new(tree, Weights::Equal { count, last_weight }, run)?;
            return balls.evaluate(queries, |row, value| output.set(row, value), run);
        }
        let pass = Neighborhoods::of(index, count, queries);
        let metric = index.metric();
        if self.exponent == 2.0 && metric == Metric::Euclidean {
            return pass.fill_from_squares(&[output], run, |row, squares| {
                let mean = dispatch!(run.level, simd => mean_square(simd, squares, last_weight));
                output.set(row, mean.sqrt());
            });
        }
        pass.fill_from_squares(&[output], run, |row, squares| {
            let mut terms: Vec<_> =
                squares.iter().map(|square| (metric.distance(square.sqrt()), 1.0)).collect();
            if let Some(last) = terms.iter_mut().max_by(|a, b| a.0.total_cmp(&b.0)) {
                last.1 = last_weight;
            }
            output.set(row, power_mean(&terms, mass, self.exponent));
        })
    }
}
