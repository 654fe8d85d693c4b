//! Fits, fitted models and filtrations.

use numpy::{
    IntoPyArray, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3, ToPyArray,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::{Amount, How, Matrix, Table, Vector, edge_arrays, index_list, to_keep};
use crate::points::matrix;
use crate::{Balls, Edges, Ellipsoids, Filtration, Fit, Growth, Init, Kind, Merge, Parts, Scale};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Settings<'py> {
    ellipsoids: bool,
    k: usize,
    q: usize,
    max_iter: usize,
    n_init: usize,
    is_random: bool,
    centers: Option<Matrix<'py>>,
    seed: u64,
}

impl Settings<'_> {
    fn fit(&self) -> (Fit<'_>, Kind) {
        let init = match &self.centers {
            Some(centers) => Init::Centers(centers.as_array()),
            None if self.is_random => Init::Random,
            None => Init::Auto,
        };
        let fit = Fit::new(self.k, self.q)
            .max_iter(self.max_iter)
            .n_init(self.n_init)
            .init(init)
            .seed(self.seed);
        (fit, if self.ellipsoids { Kind::Ellipsoids } else { Kind::Balls })
    }
}

#[pyfunction]
pub fn fit(
    py: Python,
    points: Matrix,
    settings: Settings,
    keep: Option<Amount>,
    how: How,
) -> PyResult<Model> {
    let (points, (fit, kind)) = (points.as_array(), settings.fit());
    how.run(py, |run| Model::of(fit.keep(to_keep(keep)).model(kind, points, run)?))
}

#[pyfunction]
pub fn cost_curve<'py>(
    py: Python<'py>,
    points: Matrix,
    settings: Settings,
    keeps: Vec<Option<Amount>>,
    how: How,
) -> PyResult<Vector<'py, f64>> {
    let (points, (fit, kind)) = (points.as_array(), settings.fit());
    let keeps: Vec<_> = keeps.into_iter().map(to_keep).collect();
    Ok(how.run(py, |run| fit.cost_curve(kind, points, &keeps, run))?.into_pyarray(py))
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct StoredParts<'py> {
    centers: Matrix<'py>,
    means: Matrix<'py>,
    weights: PyReadonlyArray1<'py, f64>,
    #[pyo3(default)]
    covariances: Option<PyReadonlyArray3<'py, f64>>,
    floored: PyReadonlyArray1<'py, u8>,
    labels: PyReadonlyArray1<'py, i64>,
    cost: f64,
    threshold: f64,
    n_iter: usize,
    converged: bool,
}

enum Fitted {
    Balls(Balls),
    Ellipsoids(Ellipsoids),
}

#[pyclass(frozen, module = "nearmass._core")]
pub struct Model(Fitted);

impl Model {
    fn of(model: crate::Model) -> crate::Result<Self> {
        Ok(Self(match model.kind() {
            Kind::Balls => Fitted::Balls(model.try_into()?),
            Kind::Ellipsoids => Fitted::Ellipsoids(model.try_into()?),
        }))
    }

    fn model(&self) -> &crate::Model {
        match &self.0 {
            Fitted::Balls(balls) => balls,
            Fitted::Ellipsoids(ellipsoids) => ellipsoids,
        }
    }
}

#[pymethods]
impl Model {
    #[new]
    fn new(parts: StoredParts) -> PyResult<Self> {
        let StoredParts { cost, threshold, n_iter, converged, .. } = parts;
        let parts = Parts {
            centers: parts.centers.as_array().to_owned(),
            means: parts.means.as_array().to_owned(),
            weights: parts.weights.as_array().to_vec(),
            covariances: parts.covariances.map(|covariances| covariances.as_array().to_owned()),
            // Read as bytes: a damaged file can hold a NumPy boolean that is neither 0 nor 1.
            floored: parts.floored.as_array().iter().map(|&byte| byte != 0).collect(),
            labels: parts.labels.as_array().to_vec(),
            cost,
            threshold,
            n_iter,
            converged,
        };
        Ok(Self::of(crate::Model::from_parts(parts)?)?)
    }

    fn part<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
        use pyo3::IntoPyObjectExt;
        let parts = self.model().parts();
        match name {
            "centers" => parts.centers.to_pyarray(py).into_bound_py_any(py),
            "means" => parts.means.to_pyarray(py).into_bound_py_any(py),
            "weights" => parts.weights.to_pyarray(py).into_bound_py_any(py),
            "covariances" => {
                parts.covariances.as_ref().map(|array| array.to_pyarray(py)).into_bound_py_any(py)
            }
            "floored" => parts.floored.to_pyarray(py).into_bound_py_any(py),
            "labels" => parts.labels.to_pyarray(py).into_bound_py_any(py),
            "cost" => parts.cost.into_bound_py_any(py),
            "threshold" => parts.threshold.into_bound_py_any(py),
            "n_iter" => parts.n_iter.into_bound_py_any(py),
            "converged" => parts.converged.into_bound_py_any(py),
            _ => Err(PyValueError::new_err(format!("a model has no part '{name}'"))),
        }
    }

    fn values<'py>(
        &self,
        py: Python<'py>,
        queries: Matrix,
        how: How,
    ) -> PyResult<Vector<'py, f64>> {
        let queries = queries.as_array();
        Ok(how.run(py, |run| self.model().values(queries, run))?.into_pyarray(py))
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        queries: Matrix,
        how: How,
    ) -> PyResult<Vector<'py, i64>> {
        let queries = queries.as_array();
        Ok(how.run(py, |run| self.model().predict(queries, run))?.into_pyarray(py))
    }

    fn contains<'py>(
        &self,
        py: Python<'py>,
        queries: Matrix,
        level: f64,
        how: How,
    ) -> PyResult<Vector<'py, bool>> {
        let queries = queries.as_array();
        Ok(how.run(py, |run| self.model().contains(queries, level, run))?.into_pyarray(py))
    }

    fn sublevel<'py>(&self, py: Python<'py>, level: f64) -> PyResult<Bound<'py, PyTuple>> {
        match &self.0 {
            Fitted::Balls(balls) => {
                let at = balls.sublevel(level)?;
                (at.centers.into_pyarray(py), at.radii.into_pyarray(py)).into_pyobject(py)
            }
            Fitted::Ellipsoids(ellipsoids) => {
                let at = ellipsoids.sublevel(level)?;
                (
                    at.centers.into_pyarray(py),
                    at.semi_axes.into_pyarray(py),
                    at.directions.into_pyarray(py),
                )
                    .into_pyobject(py)
            }
        }
    }

    fn filtration<'py>(
        &self,
        py: Python<'py>,
        max_value: f64,
        how: How,
    ) -> PyResult<Bound<'py, PyTuple>> {
        filtration_fields(py, how.run(py, |run| self.model().filtration(max_value, run))?)
    }

    fn clusters<'py>(
        &self,
        py: Python<'py>,
        merge: Amount,
        max_birth: f64,
        how: How,
    ) -> PyResult<Vector<'py, i64>> {
        let merge = match merge {
            Amount::Count(count) => Merge::Into(count),
            Amount::Share(level) => Merge::Persistence(level),
        };
        Ok(how.run(py, |run| self.model().clusters(merge, max_birth, run))?.into_pyarray(py))
    }
}

#[pyfunction]
pub fn dtm_filtration<'py>(
    py: Python<'py>,
    points: Matrix,
    q: usize,
    p: f64,
    max_value: f64,
    how: How,
) -> PyResult<Bound<'py, PyTuple>> {
    let growth = match p {
        1.0 => Growth::Linear,
        2.0 => Growth::Power,
        f64::INFINITY => Growth::Sudden,
        _ => return Err(PyValueError::new_err(format!("p must be 1, 2 or infinity, got {p}"))),
    };
    let points = points.as_array();
    filtration_fields(
        py,
        how.run(py, |run| crate::dtm_filtration(points, q, growth, max_value, run))?,
    )
}

/// The fields of `nearmass.Filtration`, in order.
pub(super) fn filtration_fields(
    py: Python<'_>,
    filtration: Filtration,
) -> PyResult<Bound<'_, PyTuple>> {
    let Filtration { vertices, vertex_ids, removal, edges, scale } = filtration;
    let (pairs, values) = edge_arrays(py, edges);
    let scale = format!("{scale:?}").to_lowercase();
    (
        vertices.into_pyarray(py),
        index_list(py, vertex_ids),
        removal.into_pyarray(py),
        pairs,
        values,
        scale,
    )
        .into_pyobject(py)
}

/// What the algorithms read of a `nearmass.Filtration`.
#[derive(FromPyObject)]
pub struct Graph<'py> {
    vertices: PyReadonlyArray1<'py, f64>,
    removal: PyReadonlyArray1<'py, f64>,
    edges: PyReadonlyArray2<'py, i64>,
    edge_values: PyReadonlyArray1<'py, f64>,
}

impl Graph<'_> {
    fn filtration(&self) -> PyResult<Filtration> {
        let vertices = self.vertices.to_vec()?;
        let pairs = self
            .edges
            .as_slice()?
            .as_chunks::<2>()
            .0
            .iter()
            .map(|pair| pair.map(|end| end as usize))
            .collect();
        Ok(Filtration {
            vertex_ids: (0..vertices.len()).collect(),
            vertices,
            removal: self.removal.to_vec()?,
            edges: Edges { pairs, values: self.edge_values.to_vec()? },
            scale: Scale::Radius,
        })
    }
}

#[pyfunction]
pub fn persistence0<'py>(py: Python<'py>, graph: Graph, how: How) -> PyResult<Table<'py, f64>> {
    let filtration = graph.filtration()?;
    Ok(matrix(how.run(py, |run| filtration.persistence0(run))?.into_flattened(), 2)
        .into_pyarray(py))
}

#[pyfunction]
pub fn simplices<'py>(
    py: Python<'py>,
    graph: Graph,
    max_dimension: usize,
    how: How,
) -> PyResult<Vec<(Table<'py, u32>, Vector<'py, f64>)>> {
    let filtration = graph.filtration()?;
    let all = how.run(py, |run| filtration.simplices(max_dimension, run))?;
    Ok(all
        .into_iter()
        .zip(1..)
        .map(|(some, size)| {
            (matrix(some.vertices, size).into_pyarray(py), some.values.into_pyarray(py))
        })
        .collect())
}
