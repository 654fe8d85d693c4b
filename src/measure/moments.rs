//! The mean and variance of each query's nearest points.

use ndarray::{Array2, ArrayView2};

use super::neighborhoods::{Neighborhoods, in_row_order};
use crate::base::algebra::mean;
use crate::base::error::{Result, check_count};
use crate::base::memory::{Scatter, zeroed};
use crate::base::points::{Points, matrix};
use crate::base::run::Run;
use crate::kernel::distance::square;
use crate::search::{Index, Method};

/// What [`local_moments`] returns.
#[derive(Debug, Clone, PartialEq)]
pub struct LocalMoments {
    /// The mean of each query's neighbours.
    pub means: Array2<f64>,
    /// Their mean squared distance to that mean.
    pub variances: Vec<f64>,
}

/// The mean and variance of the `q` points nearest to each query, or to each point.
///
/// # Errors
/// If the points or queries are empty, not finite or of different dimensions, if `q` is not
/// between 1 and the number of points, or if the run is cancelled.
pub fn local_moments(
    points: ArrayView2<f64>,
    q: usize,
    queries: Option<ArrayView2<f64>>,
    run: &Run,
) -> Result<LocalMoments> {
    let points = Points::cloud(points, run)?;
    check_count("q", q, points.len(), "the number of points")?;
    let index = Index::of(&points, Method::Auto, run)?;
    moments_in(&points, &index, q, index.queries(queries, run)?.as_ref(), run)
}

/// [`local_moments`] for checked points and their index.
pub(crate) fn moments_in(
    points: &Points,
    index: &Index,
    q: usize,
    queries: Option<&Points>,
    run: &Run,
) -> Result<LocalMoments> {
    let (pass, dim) = (Neighborhoods::of(index, q, queries), points.dim());
    let mut means = zeroed::<f64>(pass.query_count() * dim)?;
    let mut variances = zeroed::<f64>(pass.query_count())?;
    let mean_rows = Scatter::new(&mut means).rows_of(dim);
    let variance_rows = Scatter::new(&mut variances);
    pass.fill(&[&mean_rows, &variance_rows], run, |near| {
        let neighbors = in_row_order(near.rows, points);
        let mean = mean(neighbors.iter().copied());
        let squares = neighbors.iter().map(|neighbor| square(neighbor, &mean));
        variance_rows.set(near.query, squares.sum::<f64>() / q as f64);
        mean_rows.set_from(near.query * dim, mean);
    })?;
    Ok(LocalMoments { means: matrix(means, dim), variances })
}
