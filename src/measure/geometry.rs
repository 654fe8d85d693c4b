//! Normals and eigenvalue features, from the covariance of each query's nearest points.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fearless_simd::{Simd, dispatch};
use ndarray::{Array2, ArrayView1, ArrayView2};

use super::covariance::{eigen, second_moments};
use super::neighborhoods::{Neighborhoods, in_row_order, usable_q};
use crate::base::algebra::{Axes, MAX_COVARIANCE_DIMENSION, mean, overflow, scatter};
use crate::base::error::{Result, check_count, ensure};
use crate::base::memory::{Scatter, check_fits, zeroed};
use crate::base::points::{Points, VALUES_PER_TASK, matrix};
use crate::base::run::Run;
use crate::kernel::{LANES, splat};
use crate::search::{Found, Index, Method};

/// What [`local_geometry`] returns: one row for each query.
///
/// The three features are those of Weinmann, Jutzi and Mallet, from the three largest
/// eigenvalues; one that the dimension lacks is 0. They add up to 1, or are all 0 where the
/// neighbours coincide.
#[derive(Debug, Clone, PartialEq)]
pub struct LocalGeometry {
    /// The mean of the neighbours.
    pub means: Array2<f64>,
    /// The eigenvalues of their covariance (divided by `q`), descending.
    pub eigenvalues: Array2<f64>,
    /// The unit eigenvector of the least eigenvalue.
    pub normals: Array2<f64>,
}

impl LocalGeometry {
    /// (λ₁ - λ₂) / λ₁: near 1 on a wire or an edge.
    pub fn linearity(&self) -> Vec<f64> {
        self.feature(|[first, second, _]| first - second)
    }

    /// (λ₂ - λ₃) / λ₁: near 1 on a surface.
    pub fn planarity(&self) -> Vec<f64> {
        self.feature(|[_, second, third]| second - third)
    }

    /// λ₃ / λ₁: near 1 in foliage or fog.
    pub fn scattering(&self) -> Vec<f64> {
        self.feature(|[_, _, third]| third)
    }

    fn feature(&self, numerator: impl Fn([f64; 3]) -> f64) -> Vec<f64> {
        let of_row = |values: ArrayView1<f64>| {
            let largest = std::array::from_fn(|axis| values.get(axis).copied().unwrap_or(0.0));
            if largest[0] > 0.0 { numerator(largest) / largest[0] } else { 0.0 }
        };
        self.eigenvalues.outer_iter().map(of_row).collect()
    }
}

/// The shape of the `q` points nearest to each query, or to each point.
///
/// With `None`, `q` is [`DEFAULT_Q`](crate::DEFAULT_Q), or all the points of a smaller cloud.
/// A normal faces the `viewpoint` from its query. Without one, its last coordinate that is not
/// zero is positive.
///
/// ```
/// use nearmass::{Run, ndarray::array};
///
/// let floor = array![[0.0, 0.0, 5.0], [1.0, 0.0, 5.0], [0.0, 1.0, 5.0]];
/// let shape = nearmass::local_geometry(floor.view(), 3, None, None, &Run::new())?;
/// assert_eq!(shape.normals.row(0), array![0.0, 0.0, 1.0]);
/// # Ok::<(), nearmass::Error>(())
/// ```
///
/// # Errors
/// If the points, queries or viewpoint are not finite or differ in dimension, if that is above
/// 512, if `q` is not between 1 and the number of points, or if the run is cancelled.
pub fn local_geometry(
    points: ArrayView2<f64>,
    q: impl Into<Option<usize>>,
    queries: Option<ArrayView2<f64>>,
    viewpoint: Option<&[f64]>,
    run: &Run,
) -> Result<LocalGeometry> {
    let points = Points::cloud(points, run)?;
    let q = usable_q(q.into(), points.len())?;
    geometry_in(&Index::of(&points, Method::Auto, run)?, &points, q, queries, viewpoint, run)
}

/// [`local_geometry`] for points that have an index.
pub(crate) fn geometry_in(
    index: &Index,
    points: &Points,
    q: usize,
    queries: Option<ArrayView2<f64>>,
    viewpoint: Option<&[f64]>,
    run: &Run,
) -> Result<LocalGeometry> {
    let dim = points.dim();
    check_count("the dimension", dim, MAX_COVARIANCE_DIMENSION, "the limit for covariances")?;
    if let Some(viewpoint) = viewpoint {
        ensure!(
            viewpoint.len() == dim && viewpoint.iter().all(|x| x.is_finite()),
            "viewpoint must have {dim} finite coordinates, got {viewpoint:?}"
        );
    }
    let queries = index.queries(queries, run)?;
    let places = queries.as_ref().unwrap_or(points);

    check_fits(24.0 * places.values().len() as f64, "query in batches")?;
    let pass = Neighborhoods::of(index, q, queries.as_ref());
    let [means, eigenvalues, mut normals] =
        if dim == 3 { axes_in_3d(points, &pass, run)? } else { axes(points, &pass, run)? };
    let step = VALUES_PER_TASK.div_ceil(dim) * dim;
    run.map(normals.chunks_mut(step).zip(places.values().chunks(step)), |(normals, places)| {
        for (normal, place) in normals.chunks_mut(dim).zip(places.chunks(dim)) {
            let sign = orientation(normal, place, viewpoint);
            // Adding 0 turns -0 into 0.
            normal.iter_mut().for_each(|x| *x = sign * *x + 0.0);
        }
        Ok(())
    })?;
    Ok(LocalGeometry {
        means: matrix(means, dim),
        eigenvalues: matrix(eigenvalues, dim),
        normals: matrix(normals, dim),
    })
}

/// The means, the eigenvalues and the normals of either sign, row after row.
type Tables = [Vec<f64>; 3];

/// Three tables with a row of `dim` values for each query, which `reducer` writes.
fn tabulate(
    pass: &Neighborhoods,
    dim: usize,
    run: &Run,
    reducer: impl Fn(Found, &[Scatter; 3]) + Sync,
) -> Result<Tables> {
    let table = || zeroed::<f64>(pass.query_count() * dim);
    let mut tables = [table()?, table()?, table()?];
    let rows = tables.each_mut().map(|table| Scatter::new(table).rows_of(dim));
    pass.fill(&rows.each_ref(), run, |near| reducer(near, &rows))?;
    Ok(tables)
}

fn axes(points: &Points, pass: &Neighborhoods, run: &Run) -> Result<Tables> {
    let (dim, has_overflowed) = (points.dim(), AtomicBool::new(false));
    let tables = tabulate(pass, dim, run, |near, [means, eigenvalues, normals]| {
        let neighbors = in_row_order(near.rows, points);
        let mean = mean(neighbors.iter().copied());
        let Ok(axes) = Axes::of(&scatter(neighbors, &mean, near.rows.len() as f64), dim) else {
            return has_overflowed.store(true, Relaxed);
        };
        let start = near.query * dim;
        means.set_from(start, mean);
        eigenvalues.set_from(start, axes.values.iter().map(|value| value.max(0.0)));
        normals.set_from(start, axes.directions[(dim - 1) * dim..].iter().copied());
    })?;
    if has_overflowed.into_inner() { Err(overflow()) } else { Ok(tables) }
}

/// [`axes`] for scans. The six entries of each covariance wait in the last two tables, and are
/// then diagonalised eight at a time.
fn axes_in_3d(points: &Points, pass: &Neighborhoods, run: &Run) -> Result<Tables> {
    let (cloud, _) = points.values().as_chunks::<3>();
    let mut tables = tabulate(pass, 3, run, |near, [means, diagonals, others]| {
        let neighbors = || near.rows.iter().map(|&row| &cloud[row as usize]);
        let (anchor, share) = (cloud[near.rows[0] as usize], (near.rows.len() as f64).recip());
        let offsets = neighbors().fold([0.0; 3], |sum, point| {
            std::array::from_fn(|axis| sum[axis] + (point[axis] - anchor[axis]))
        });
        let mean: [f64; 3] = std::array::from_fn(|axis| anchor[axis] + offsets[axis] * share);
        let moments = second_moments(&mean, neighbors().map(|point| &point[..]));
        means.set_from(3 * near.query, mean);
        diagonals.set_from(3 * near.query, moments[..3].iter().map(|sum| sum * share));
        others.set_from(3 * near.query, moments[3..].iter().map(|sum| sum * share));
    })?;
    let [_, diagonals, others] = tables.each_mut().map(|table| table.as_chunks_mut::<3>().0);
    let step = 512 * LANES;
    run.map(diagonals.chunks_mut(step).zip(others.chunks_mut(step)), |(diagonals, others)| {
        for (diagonals, others) in diagonals.chunks_mut(LANES).zip(others.chunks_mut(LANES)) {
            dispatch!(run.level, simd => diagonalize(simd, diagonals, others));
        }
        Ok(())
    })?;
    Ok(tables)
}

/// Replaces up to eight covariances by their eigenvalues and normals.
#[inline(always)]
fn diagonalize<S: Simd>(simd: S, diagonals: &mut [[f64; 3]], others: &mut [[f64; 3]]) {
    let mut moments = [splat(simd, 0.0); 6];
    for lane in 0..diagonals.len() {
        for axis in 0..3 {
            moments[axis][lane] = diagonals[lane][axis];
            moments[3 + axis][lane] = others[lane][axis];
        }
    }
    let (values, vectors) = eigen(simd, moments);
    for lane in 0..diagonals.len() {
        let mut order = [0, 1, 2];
        order.sort_by(|&a, &b| values[b][lane].total_cmp(&values[a][lane]));
        diagonals[lane] = order.map(|axis| values[axis][lane].max(0.0));
        others[lane] = vectors[order[2]].map(|coordinate| coordinate[lane]);
    }
}

/// 1 or -1: the factor that turns the normal at `place` the right way.
fn orientation(normal: &[f64], place: &[f64], viewpoint: Option<&[f64]>) -> f64 {
    let towards_viewpoint = viewpoint.map(|viewpoint| {
        (0..normal.len()).map(|axis| normal[axis] * (viewpoint[axis] - place[axis])).sum::<f64>()
    });
    let mut deciders = towards_viewpoint.into_iter().chain(normal.iter().rev().copied());
    deciders.find(|&value| value != 0.0).map_or(1.0, f64::signum)
}
