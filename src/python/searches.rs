//! The index: neighbours and the distance to measure.

use ndarray::{Axis, aview1};
use numpy::prelude::*;
use numpy::{Element, PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyInt;

use super::{Amount, How, Matrix, Table, VECTORS, Vector, index_list, neighbor_arrays};
use crate::base::points::Points;
use crate::base::run::Run;
use crate::measure::Dtm;
use crate::search::{self, Method, Metric, Neighbor};

/// Points of either width, so that float32 needs no copy on its way to the index.
#[derive(FromPyObject)]
enum Cloud<'py> {
    Float64(Matrix<'py>),
    Float32(PyReadonlyArray2<'py, f32>),
}

#[pyclass(frozen, module = "nearmass._core")]
pub struct Index(pub(super) search::Index);

#[pymethods]
impl Index {
    #[new]
    fn new(py: Python, points: Cloud, metric: &str, method: &str, how: How) -> PyResult<Self> {
        let (metric, method) = (metric.parse()?, method.parse()?);
        let index = match &points {
            Cloud::Float64(points) => {
                let points = points.as_array();
                how.run(py, |run| search::Index::with_metric(points, metric, method, run))
            }
            Cloud::Float32(points) => {
                let points = points.as_array();
                how.run(py, |run| search::Index::with_metric(points, metric, method, run))
            }
        };
        index.map(Self)
    }

    #[staticmethod]
    fn periodic(
        py: Python,
        points: Matrix,
        periods: Vec<f64>,
        method: &str,
        how: How,
    ) -> PyResult<Self> {
        if method.parse::<Method>()? == Method::CoverTree {
            let message = "boxsize does not work with method 'cover_tree': use 'auto'";
            return Err(PyValueError::new_err(message));
        }
        let points = points.as_array();
        how.run(py, |run| search::Index::periodic(points, &periods, run)).map(Self)
    }

    /// From what `points` gave. Mapping those again would change their last bits.
    #[staticmethod]
    fn of_mapped(
        py: Python,
        points: Matrix,
        metric: &str,
        method: &str,
        how: How,
    ) -> PyResult<Self> {
        let (points, metric, method) = (points.as_array(), metric.parse()?, method.parse()?);
        if metric == Metric::Haversine && points.ncols() != 3 {
            return Err(PyValueError::new_err("points on the globe must have 3 columns"));
        }
        let build =
            |run: &Run| search::Index::of_mapped(Points::cloud(points, run)?, metric, method, run);
        how.run(py, build).map(Self)
    }

    #[getter]
    fn shape(&self) -> (usize, usize) {
        self.0.shape()
    }

    fn points<'py>(&self, py: Python<'py>, how: How) -> PyResult<Table<'py, f64>> {
        Ok(how.run(py, |run| self.0.points(run))?.into_pyarray(py))
    }

    fn nearest<'py>(
        &self,
        py: Python<'py>,
        k: usize,
        queries: Option<Matrix>,
        how: How,
    ) -> PyResult<(Table<'py, f64>, Table<'py, i64>)> {
        let queries = queries.as_ref().map(Matrix::as_array);
        Ok(neighbor_arrays(py, how.run(py, |run| self.0.nearest(k, queries, run))?))
    }

    /// `nearest` for one query in few dimensions, which takes less time than releasing the GIL.
    /// Gives `None` for anything else, and then checks nothing.
    fn nearest_if_single<'py>(
        &self,
        k: &Bound<'py, PyAny>,
        queries: &Bound<'py, PyAny>,
    ) -> PyResult<Option<(Table<'py, f64>, Table<'py, i64>)>> {
        const MOST: usize = 32;
        let (py, dim) = (k.py(), self.0.shape().1);
        let k = k.cast_exact::<PyInt>().ok().and_then(|k| k.extract::<usize>().ok());
        let k =
            k.filter(|&k| (1..=MOST).contains(&k) && dim <= 4 && self.0.planes_for(k).is_some());
        let query = queries
            .cast_exact::<PyUntypedArray>()
            .ok()
            .and_then(|array| array.cast::<PyArray2<f64>>().ok());
        let query = query.filter(|query| query.shape() == [1, dim] && query.is_aligned());
        let Some((k, Ok(query))) = k.zip(query.map(|query| query.to_vec())) else {
            return Ok(None);
        };

        let mut found = [Neighbor::default(); MOST];
        self.0.nearest_to(&query, &mut found[..k], &Run::new().vectors(*VECTORS))?;
        let (distances, indices) =
            (found.map(|one| one.distance), found.map(|one| one.index as i64));
        Ok(Some((one_row(py, &distances[..k]), one_row(py, &indices[..k]))))
    }

    fn within<'py>(
        &self,
        py: Python<'py>,
        radius: f64,
        queries: Option<Matrix>,
        how: How,
    ) -> PyResult<(Vector<'py, f64>, Vector<'py, i64>, Vector<'py, i64>)> {
        let queries = queries.as_ref().map(Matrix::as_array);
        let found = how.run(py, |run| self.0.within(radius, queries, run))?;
        Ok((
            found.distances.into_pyarray(py),
            index_list(py, found.indices),
            index_list(py, found.offsets),
        ))
    }

    fn dtm<'py>(
        &self,
        py: Python<'py>,
        amount: Amount,
        queries: Option<Matrix>,
        weights: Option<PyReadonlyArray1<f64>>,
        exponent: f64,
        how: How,
    ) -> PyResult<Vector<'py, f64>> {
        let mut dtm = match amount {
            Amount::Count(q) => Dtm::neighbors(q),
            Amount::Share(mass) => Dtm::mass(mass),
        };
        if let Some(weights) = &weights {
            dtm = dtm.weights(weights.as_array());
        }
        let queries = queries.as_ref().map(Matrix::as_array);
        Ok(how
            .run(py, |run| dtm.exponent(exponent).evaluate(&self.0, queries, run))?
            .into_pyarray(py))
    }
}

fn one_row<'py, T: Element>(py: Python<'py>, values: &[T]) -> Table<'py, T> {
    aview1(values).insert_axis(Axis(0)).to_pyarray(py)
}
