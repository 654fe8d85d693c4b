//! Landmarks, filtrations and clusters.

use numpy::{IntoPyArray, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::models::model::Model;
use super::{Amount, How, Matrix, Table, Vector, edge_arrays, index_list};
use crate::base::points::matrix;
use crate::search::Edges;
use crate::topology::{
    self, Bar, Diagram, Dimension, Filtration, Growth, Merge, Persistence, Scale,
};

#[pyfunction]
pub fn model_filtration<'py>(
    py: Python<'py>,
    model: &Model,
    max_value: f64,
    how: How,
) -> PyResult<Bound<'py, PyTuple>> {
    filtration_fields(py, how.run(py, |run| model.model().filtration(max_value, run))?)
}

/// The cluster of each piece, and the other count if that is a close call.
#[pyfunction]
pub fn clusters<'py>(
    py: Python<'py>,
    model: &Model,
    merge: Option<Amount>,
    min_size: usize,
    max_birth: f64,
    how: How,
) -> PyResult<(Vector<'py, i64>, Option<usize>)> {
    let merge = match merge {
        None => Merge::Auto,
        Some(Amount::Count(count)) => Merge::Into(count),
        Some(Amount::Share(level)) => Merge::Persistence(level),
    };
    let model = model.model();
    let found = how.run(py, |run| model.clustering(min_size, merge, max_birth, run))?;
    Ok((found.of_piece.into_pyarray(py), found.rival_count))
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
    scale: String,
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
            // The other two scales are read alike.
            scale: if self.scale == "power" { Scale::Power } else { Scale::Radius },
        })
    }
}

#[pyfunction]
pub fn persistence0<'py>(py: Python<'py>, graph: Graph, how: How) -> PyResult<Table<'py, f64>> {
    let filtration = graph.filtration()?;
    Ok(bar_table(py, how.run(py, |run| filtration.persistence0(run))?))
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

/// The highest dimension, the highest level and the field.
type Wanted = (usize, Option<f64>, u32);
/// For each dimension its bars, features, noise and latest birth; then `max_value` and the doubts.
type DiagramFields<'py> = (Vec<(Table<'py, f64>, Table<'py, f64>, f64, f64)>, f64, Vec<String>);

fn to_persistence((max_dimension, max_value, field): Wanted) -> Persistence {
    Persistence::up_to(max_dimension).max_value(max_value).coefficients(field)
}

fn bar_table(py: Python<'_>, bars: Vec<Bar>) -> Table<'_, f64> {
    matrix(bars.into_flattened(), 2).into_pyarray(py)
}

fn to_bars(table: &Matrix) -> Vec<Bar> {
    table.as_array().outer_iter().map(|bar| [bar[0], bar[1]]).collect()
}

fn diagram_fields(py: Python<'_>, diagram: Diagram) -> DiagramFields<'_> {
    let fields = |one: Dimension| {
        (bar_table(py, one.bars), bar_table(py, one.features), one.noise, one.max_birth)
    };
    (diagram.dimensions.into_iter().map(fields).collect(), diagram.max_value, diagram.doubts)
}

#[pyfunction]
pub fn check_persistence(wanted: Wanted) -> PyResult<f64> {
    Ok(to_persistence(wanted).check()?)
}

#[pyfunction]
pub fn graph_persistence<'py>(
    py: Python<'py>,
    graph: Graph,
    wanted: Wanted,
    how: How,
) -> PyResult<DiagramFields<'py>> {
    let filtration = graph.filtration()?;
    Ok(diagram_fields(py, how.run(py, |run| filtration.persistence(to_persistence(wanted), run))?))
}

/// With the given bars from dimension 1 up, or else those of the flag complex.
#[pyfunction]
pub fn model_persistence<'py>(
    py: Python<'py>,
    model: &Model,
    holes: Option<Vec<Matrix>>,
    wanted: Wanted,
    how: How,
) -> PyResult<DiagramFields<'py>> {
    let (holes, wanted) =
        (holes.map(|holes| holes.iter().map(to_bars).collect()), to_persistence(wanted));
    let diagram = how.run(py, |run| match holes {
        Some(holes) => model.model().diagram_with(holes, wanted.check()?, run),
        None => model.model().persistence(wanted, run),
    })?;
    Ok(diagram_fields(py, diagram))
}

#[pyfunction]
pub fn loops<'py>(
    py: Python<'py>,
    model: &Model,
    graph: Option<Graph>,
    bars: Matrix,
    wanted: Wanted,
    how: How,
) -> PyResult<Vec<Table<'py, f64>>> {
    let (graph, bars) = (graph.map(|graph| graph.filtration()).transpose()?, to_bars(&bars));
    let loops =
        how.run(py, |run| model.model().loops_in(graph, &bars, to_persistence(wanted), run))?;
    Ok(loops.into_iter().map(|one| one.into_pyarray(py)).collect())
}
