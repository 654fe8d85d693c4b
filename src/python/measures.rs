//! Moments, local geometry and noise.

use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::{Amount, How, Matrix, Table, Vector, to_keep};
use crate::base::points::{Points, check_shape, matrix};
use crate::measure::noise::{Evidence, Figures, LARGEST_ISLAND, Survey, Tally, score};
use crate::measure::{self, Marking};
use crate::search::Metric;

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

/// `keep`, `threshold` and `score`.
#[derive(FromPyObject)]
pub struct Choice(Option<Amount>, Option<f64>, String);

impl Choice {
    fn marking(self, q: Option<usize>) -> PyResult<Marking> {
        let marking = Marking::new(q).keep(to_keep(self.0)).score(self.2.parse()?);
        Ok(self.1.map_or(marking, |threshold| marking.threshold(threshold)))
    }
}

#[pyfunction]
pub fn outliers<'py>(
    py: Python<'py>,
    points: Matrix,
    q: Option<usize>,
    choice: Choice,
    metric: &str,
    how: How,
) -> PyResult<(Vector<'py, bool>, Vector<'py, f64>, f64)> {
    let (points, marking) = (points.as_array(), choice.marking(q)?.metric(metric.parse()?));
    let found = how.run(py, |run| marking.apply(points, run))?;
    Ok((found.is_outlier.into_pyarray(py), found.scores.into_pyarray(py), found.threshold))
}

#[pyfunction]
pub fn fixed_threshold(choice: Choice) -> PyResult<Option<f64>> {
    Ok(choice.marking(None)?.fixed_threshold()?)
}

#[pyfunction]
pub fn usable_q(q: Option<usize>, points: usize) -> PyResult<usize> {
    Ok(measure::usable_q(q, points)?)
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
pub struct Novelty(measure::Novelty);

#[pymethods]
impl Novelty {
    #[new]
    fn new(py: Python, points: Matrix, q: usize, metric: &str, how: How) -> PyResult<Self> {
        let (points, metric) = (points.as_array(), metric.parse()?);
        how.run(py, |run| measure::Novelty::new(points, q, metric, run).map(Self))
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

// The rule in steps, for a cloud in parts.

const EVIDENCE_WORDS: usize = size_of::<Evidence>() / size_of::<u32>();

fn evidence_of<'a>(words: &'a PyReadonlyArray2<u32>) -> PyResult<&'a [Evidence]> {
    bytemuck::try_cast_slice(words.as_slice()?)
        .map_err(|_| PyValueError::new_err("these are not rows of evidence"))
}

/// The steps, and the neighbours at each step, over which a point's evidence is gathered.
#[pyfunction]
pub fn noise_reach(q: usize) -> (usize, usize) {
    (2, q.saturating_add(LARGEST_ISLAND))
}

/// The evidence of each point of a part and of its halo.
#[pyfunction]
pub fn noise_evidence<'py>(
    py: Python<'py>,
    points: Matrix,
    q: usize,
    how: How,
) -> PyResult<Table<'py, u32>> {
    let points = points.as_array();
    let evidence = how.run(py, |run| {
        let points = Points::checked("X", points, run)?;
        let survey = Survey::of(&points, q.max(1), Metric::Euclidean, run)?;
        Ok(survey.into_rows())
    })?;
    Ok(matrix(bytemuck::cast_vec(evidence), EVIDENCE_WORDS).into_pyarray(py))
}

/// The radius of each distinct point. The other steps need the lower median of all of them.
#[pyfunction]
pub fn noise_radii<'py>(
    py: Python<'py>,
    evidence: PyReadonlyArray2<u32>,
) -> PyResult<Vector<'py, f64>> {
    let distinct = evidence_of(&evidence)?.iter().filter(|point| point.is_repeat == 0);
    Ok(distinct.map(|point| point.radius).collect::<Vec<_>>().into_pyarray(py))
}

#[pyfunction]
pub fn noise_tally<'py>(
    py: Python<'py>,
    evidence: PyReadonlyArray2<u32>,
    median: f64,
) -> PyResult<Vector<'py, i64>> {
    let evidence = evidence_of(&evidence)?;
    let tally = How(1, None).run(py, |run| Tally::of(evidence, median, run))?;
    Ok(bytemuck::cast_slice(&[tally]).to_vec().into_pyarray(py))
}

#[pyfunction]
pub fn noise_scores<'py>(
    py: Python<'py>,
    evidence: PyReadonlyArray2<u32>,
    median: f64,
    tally: PyReadonlyArray1<i64>,
    dim: usize,
) -> PyResult<Vector<'py, f64>> {
    let Ok([tally]) = bytemuck::try_cast_slice(tally.as_slice()?) else {
        return Err(PyValueError::new_err("this is no tally"));
    };
    let figures = Figures::of(tally, median, dim.max(1));
    let scores = evidence_of(&evidence)?.iter().map(|point| score(point, &figures));
    Ok(scores.collect::<Vec<_>>().into_pyarray(py))
}
