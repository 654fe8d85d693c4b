//! Normals and eigenvalue features, from the covariance of each query's nearest points.

use ndarray::{Array2, ArrayView1, ArrayView2};

use super::axes::{axes, axes_in_3d};
use super::neighborhoods::{Neighborhoods, usable_q};
use super::scan_lines::widen_scan_lines;
use crate::base::algebra::MAX_COVARIANCE_DIMENSION;
use crate::base::error::{Result, check_count, ensure};
use crate::base::memory::check_fits;
use crate::base::points::{Points, VALUES_PER_TASK, matrix};
use crate::base::run::Run;
use crate::search::{Index, Method};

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
/// With `None`, `q` is [`DEFAULT_Q`](crate::DEFAULT_Q), or all the points of a smaller cloud. In 3-D,
/// a neighbourhood that is only a piece of one scan line is then widened until it shows the surface.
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
    let given = q.into();
    let q = usable_q(given, points.len())?;
    let row_of = |place: usize| place as u64;
    let size = if given.is_some() { Size::Exactly(q) } else { Size::Widening(q, &row_of) };
    geometry_in(&Index::of(&points, Method::Auto, run)?, &points, size, queries, viewpoint, run)
}

/// How many neighbours a query has.
#[derive(Clone, Copy)]
pub(crate) enum Size<'a> {
    Exactly(usize),
    /// More on a scan line. The function gives each point's row in the whole cloud.
    Widening(usize, &'a dyn Fn(usize) -> u64),
}

/// [`local_geometry`] for points that have an index.
pub(crate) fn geometry_in(
    index: &Index,
    points: &Points,
    size: Size,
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
    let (Size::Exactly(q) | Size::Widening(q, _)) = size;
    let pass = Neighborhoods::of(index, q, queries.as_ref());
    let mut tables =
        if dim == 3 { axes_in_3d(points, &pass, run)? } else { axes(points, &pass, run)? };
    if let (Size::Widening(_, row_of), 3) = (size, dim) {
        widen_scan_lines(&mut tables, points, places, q, row_of, run)?;
    }
    let [means, eigenvalues, mut normals] = tables;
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

/// 1 or -1: the factor that turns the normal at `place` the right way.
fn orientation(normal: &[f64], place: &[f64], viewpoint: Option<&[f64]>) -> f64 {
    let towards_viewpoint = viewpoint.map(|viewpoint| {
        (0..normal.len()).map(|axis| normal[axis] * (viewpoint[axis] - place[axis])).sum::<f64>()
    });
    let mut deciders = towards_viewpoint.into_iter().chain(normal.iter().rev().copied());
    deciders.find(|&value| value != 0.0).map_or(1.0, f64::signum)
}
