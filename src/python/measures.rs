//! Moments, local geometry and noise.

use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::{Amount, How, Matrix, Table, Vector, to_keep};
use crate::base::points::check_shape;
use crate::measure;
use crate::noise::{self, Marking, Reason};

#[pyfunction]
pub fn local_moments<'py>(
    py: Python<'py>,
    points: Matrix,
    q: usize,
    queries: Option<Matrix>,
    how: How,
) -> PyResult<(Table<'py, f64>, Vector<'py, f64>)> {
    let (points, queries) = (points.as_array(), queries.as_ref().map(Matrix::as_array));
    let moments = how.run(py, |run| measure::local_moments(points, q, queries, run))?;
    Ok((moments.means.into_pyarray(py), moments.variances.into_pyarray(py)))
}

/// The fields of `nearmass.LocalGeometry`, in order.
#[pyfunction]
pub fn local_geometry<'py>(
    py: Python<'py>,
    points: Matrix,
    q: Option<usize>,
    queries: Option<Matrix>,
    viewpoint: Option<Vec<f64>>,
    how: How,
) -> PyResult<Bound<'py, PyTuple>> {
    let (points, queries) = (points.as_array(), queries.as_ref().map(Matrix::as_array));
    let (features, shape) = how.run(py, |run| {
        let shape = measure::local_geometry(points, q, queries, viewpoint.as_deref(), run)?;
        Ok(([shape.linearity(), shape.planarity(), shape.scattering()], shape))
    })?;
    let tables = [shape.means, shape.eigenvalues, shape.normals];
    let tables = tables.map(|table| table.into_pyarray(py).into_any());
    let features = features.map(|feature| feature.into_pyarray(py).into_any());
    PyTuple::new(py, [tables, features].concat())
}

/// The fields of `nearmass.Change`, in order.
#[pyfunction]
pub fn compare<'py>(
    py: Python<'py>,
    before: Matrix,
    after: Matrix,
    how: How,
) -> PyResult<(Vector<'py, f64>, Vector<'py, f64>, Vector<'py, bool>)> {
    let (before, after) = (before.as_array(), after.as_array());
    let change = how.run(py, |run| crate::change::compare(before, after, run))?;
    Ok((
        change.distances.into_pyarray(py),
        change.detection_levels.into_pyarray(py),
        change.is_changed.into_pyarray(py),
    ))
}

/// The settings of `nearmass.outliers`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Choice {
    q: Option<usize>,
    keep: Option<Amount>,
    threshold: Option<f64>,
    score: String,
    metric: String,
    viewpoint: Option<[f64; 3]>,
    /// Whether a viewpoint that does not fit is an error.
    insists: bool,
}

impl Choice {
    pub(super) fn marking(self) -> PyResult<Marking> {
        let marking = Marking::new(self.q).keep(to_keep(self.keep));
        let marking = marking.score(self.score.parse()?).metric(self.metric.parse()?);
        let marking = self.threshold.map_or(marking, |threshold| marking.threshold(threshold));
        let from = if self.insists { Marking::viewpoint } else { Marking::likely_viewpoint };
        Ok(self.viewpoint.map_or(marking, |viewpoint| from(marking, viewpoint)))
    }
}

pub(super) fn reason_codes(py: Python<'_>, reasons: Vec<Option<Reason>>) -> Vector<'_, u8> {
    let codes = reasons.into_iter().map(|reason| reason.map_or(0, |reason| reason as u8));
    codes.collect::<Vec<_>>().into_pyarray(py)
}

/// The score and the reason of each row.
#[pyfunction]
pub fn outliers<'py>(
    py: Python<'py>,
    points: Matrix,
    choice: Choice,
    how: How,
) -> PyResult<(Vector<'py, f64>, Vector<'py, u8>)> {
    let (points, marking) = (points.as_array(), choice.marking()?);
    let found = how.run(py, |run| marking.apply(points, run))?;
    Ok((found.scores.into_pyarray(py), reason_codes(py, found.reasons)))
}

#[pyfunction]
pub fn check_choice(choice: Choice) -> PyResult<()> {
    Ok(choice.marking()?.fixed_threshold().map(drop)?)
}

#[pyfunction]
pub fn keep_count(keep: Option<Amount>, points: usize) -> PyResult<Option<usize>> {
    Ok(to_keep(keep).count(points)?)
}

#[pyfunction]
pub fn check_size(name: &str, shape: (usize, usize)) -> PyResult<()> {
    Ok(check_shape(name, shape)?)
}

/// The DTM over `q` other points: one neighbour at distance 0 is left out.
#[pyfunction]
pub fn dtm_of_others<'py>(
    py: Python<'py>,
    index: &super::searches::Index,
    q: usize,
    queries: Matrix,
    how: How,
) -> PyResult<Vector<'py, f64>> {
    let queries = queries.as_array();
    Ok(how.run(py, |run| measure::dtm_of_others(&index.0, q, queries, run))?.into_pyarray(py))
}

#[pyclass(frozen, module = "nearmass._core")]
pub struct Novelty(noise::Novelty);

#[pymethods]
impl Novelty {
    #[new]
    fn new(py: Python, points: Matrix, q: usize, metric: &str, how: How) -> PyResult<Self> {
        let (points, metric) = (points.as_array(), metric.parse()?);
        how.run(py, |run| noise::Novelty::new(points, q, metric, run).map(Self))
    }

    fn scores<'py>(
        &self,
        py: Python<'py>,
        queries: Option<Matrix>,
        how: How,
    ) -> PyResult<Vector<'py, f64>> {
        let queries = queries.as_ref().map(Matrix::as_array);
        let scores = how.run(py, |run| match queries {
            Some(queries) => self.0.scores(queries, run),
            None => self.0.fitted_scores(run),
        })?;
        Ok(scores.into_pyarray(py))
    }
}
