//! Landmarks, filtrations and clusters.

use numpy::{IntoPyArray, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::models::model::Model;
use super::{Amount, How, Matrix, Table, Vector, edge_arrays, index_list};
use crate::base::points::matrix;
use crate::search::Edges;
use crate::topology::{self, Filtration, Growth, Merge, Scale};

#[pyfunction]
pub fn model_filtration<'py>(
    py: Python<'py>,
    model: &Model,
    max_value: f64,
    how: How,
) -> PyResult<Bound<'py, PyTuple>> {
    filtration_fields(py, how.run(py, |run| model.model().filtration(max_value, run))?)
}

#[pyfunction]
pub fn clusters<'py>(
    py: Python<'py>,
    model: &Model,
    merge: Option<Amount>,
    min_size: usize,
    max_birth: f64,
    how: How,
) -> PyResult<Vector<'py, i64>> {
    let merge = match merge {
        None => Merge::Auto,
        Some(Amount::Count(count)) => Merge::Into(count),
        Some(Amount::Share(level)) => Merge::Persistence(level),
    };
    let model = model.model();
    let labels = how.run(py, |run| model.clusters_of_at_least(min_size, merge, max_birth, run))?;
    Ok(labels.into_pyarray(py))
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
        how.run(py, |run| topology::dtm_filtration(points, q, growth, max_value, run))?,
    )
}

#[pyfunction]
pub fn landmarks<'py>(
    py: Python<'py>,
    points: Matrix,
    count: Option<usize>,
    spacing: Option<f64>,
    start: usize,
    how: How,
) -> PyResult<(Vector<'py, i64>, Vector<'py, f64>)> {
    let points = points.as_array();
    let found = how.run(py, |run| topology::landmarks(points, count, spacing, start, run))?;
    Ok((index_list(py, found.indices), found.radii.into_pyarray(py)))
}

#[pyfunction]
pub fn sparse_complex<'py>(
    py: Python<'py>,
    points: Matrix,
    epsilon: f64,
    max_value: f64,
    how: How,
) -> PyResult<Bound<'py, PyTuple>> {
    let points = points.as_array();
    let complex = how.run(py, |run| topology::sparse_complex(points, epsilon, max_value, run))?;
    filtration_fields(py, complex)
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
pub fn check_flag_complex(
    py: Python,
    graph: Graph,
    max_dimension: usize,
    how: How,
) -> PyResult<()> {
    let filtration = graph.filtration()?;
    how.run(py, |run| filtration.check_flag_complex(max_dimension, run))
}

#[pyfunction]
pub fn level_within(
    py: Python,
    graph: Graph,
    max_dimension: usize,
    most: usize,
    how: How,
) -> PyResult<f64> {
    let filtration = graph.filtration()?;
    how.run(py, |run| filtration.level_within(max_dimension, most, run))
}
