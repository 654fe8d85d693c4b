//! A fitted model.

use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray3, ToPyArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::base::error::Result;
use crate::fit::{self, Balls, Ellipsoids, Kind, ModelArrays, Sizes};
use crate::python::{How, Matrix, Vector};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct StoredArrays<'py> {
    centers: Matrix<'py>,
    means: Matrix<'py>,
    weights: PyReadonlyArray1<'py, f64>,
    #[pyo3(default)]
    covariances: Option<PyReadonlyArray3<'py, f64>>,
    floored: PyReadonlyArray1<'py, u8>,
    labels: PyReadonlyArray1<'py, i64>,
    cost: f64,
    threshold: f64,
    #[pyo3(default)]
    limits: Option<PyReadonlyArray1<'py, f64>>,
    n_iter: usize,
    converged: bool,
    #[pyo3(default)]
    sizes: Option<(usize, usize)>,
}

enum Fitted {
    Balls(Balls),
    Ellipsoids(Ellipsoids),
}

#[pyclass(frozen, module = "nearmass._core")]
pub struct Model(Fitted);

impl Model {
    pub(in crate::python) fn of(model: fit::Model) -> Result<Self> {
        Ok(Self(match model.kind() {
            Kind::Balls => Fitted::Balls(model.try_into()?),
            Kind::Ellipsoids => Fitted::Ellipsoids(model.try_into()?),
        }))
    }

    pub(in crate::python) fn model(&self) -> &fit::Model {
        match &self.0 {
            Fitted::Balls(balls) => balls,
            Fitted::Ellipsoids(ellipsoids) => ellipsoids,
        }
    }
}

#[pymethods]
impl Model {
    #[new]
    fn new(arrays: StoredArrays) -> PyResult<Self> {
        let StoredArrays { cost, threshold, n_iter, converged, sizes, .. } = arrays;
        let arrays = ModelArrays {
            centers: arrays.centers.as_array().to_owned(),
            means: arrays.means.as_array().to_owned(),
            weights: arrays.weights.as_array().to_vec(),
            covariances: arrays.covariances.map(|covariances| covariances.as_array().to_owned()),
            // Read as bytes: a damaged file can hold a NumPy boolean that is neither 0 nor 1.
            floored: arrays.floored.as_array().iter().map(|&byte| byte != 0).collect(),
            labels: arrays.labels.as_array().to_vec(),
            cost,
            threshold,
            limits: arrays.limits.map(|limits| limits.as_array().to_vec()),
            n_iter,
            converged,
        };
        let model = fit::Model::from_arrays(arrays)?;
        Ok(Self::of(match sizes {
            Some((k, q)) => model.with_sizes(Sizes { k, q })?,
            None => model,
        })?)
    }

    fn array<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
        use pyo3::IntoPyObjectExt;
        let arrays = self.model().arrays();
        match name {
            "centers" => arrays.centers.to_pyarray(py).into_bound_py_any(py),
            "means" => arrays.means.to_pyarray(py).into_bound_py_any(py),
            "weights" => arrays.weights.to_pyarray(py).into_bound_py_any(py),
            "covariances" => {
                arrays.covariances.as_ref().map(|array| array.to_pyarray(py)).into_bound_py_any(py)
            }
            "floored" => arrays.floored.to_pyarray(py).into_bound_py_any(py),
            "labels" => arrays.labels.to_pyarray(py).into_bound_py_any(py),
            "cost" => arrays.cost.into_bound_py_any(py),
            "threshold" => arrays.threshold.into_bound_py_any(py),
            "limits" => {
                arrays.limits.as_ref().map(|array| array.to_pyarray(py)).into_bound_py_any(py)
            }
            "n_iter" => arrays.n_iter.into_bound_py_any(py),
            "converged" => arrays.converged.into_bound_py_any(py),
            "k" => self.model().sizes().map(|sizes| sizes.k).into_bound_py_any(py),
            "q" => self.model().sizes().map(|sizes| sizes.q).into_bound_py_any(py),
            _ => Err(PyValueError::new_err(format!("a model has no array '{name}'"))),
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
}
