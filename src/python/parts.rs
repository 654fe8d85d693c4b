//! A cloud in parts: its tables, its workers, and what they can be asked.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList};

use super::measures::{Choice, reason_codes};
use super::models::fits::Settings;
use super::models::model::Model;
use super::{Amount, How, Matrix, Vector, to_keep};
use crate::base::error::{Error, Result};
use crate::base::run::{Run, lock};
use crate::measure::Cut;
use crate::noise::Outliers;
use crate::parts::{self, Answer, Cloud, Room, Task};

#[pyclass(frozen, from_py_object, module = "nearmass._core")]
#[derive(Clone)]
pub struct Table(Arc<parts::Table>);

#[pymethods]
impl Table {
    /// From what `__getnewargs__` gave.
    #[new]
    fn new(py: Python, stored: &[u8]) -> PyResult<Self> {
        Ok(Self(Arc::new(py.detach(|| parts::Table::read(stored))?)))
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyBytes>,)> {
        Ok((PyBytes::new_with_writer(py, self.0.size(), |writer| Ok(self.0.write(writer)?))?,))
    }

    fn __sizeof__(&self) -> usize {
        self.0.size()
    }

    #[staticmethod]
    fn of_chunk(py: Python, points: Matrix, how: How) -> PyResult<Self> {
        let points = points.as_array();
        Ok(Self(Arc::new(how.run(py, |run| parts::Table::of_chunk(points, run))?)))
    }

    /// Values of the caller's own, padded with zeros.
    #[staticmethod]
    fn of_bytes(bytes: PyReadonlyArray1<u8>) -> PyResult<Self> {
        Ok(Self(Arc::new(parts::Table::of_words(bytemuck::pod_collect_to_vec(bytes.as_slice()?)))))
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> Vector<'py, u8> {
        PyArray1::from_slice(py, self.0.values())
    }

    /// The score and the reason of each row, where the table and the cut are from `outliers`.
    fn marks<'py>(&self, py: Python<'py>, cut: ChunkCut) -> (Vector<'py, f64>, Vector<'py, u8>) {
        let (columns, value, last_row) = cut;
        let marks = py.detach(|| Outliers::of(&self.0, columns, Cut { value, last_row }));
        (marks.scores.into_pyarray(py), reason_codes(py, marks.reasons))
    }
}

/// The columns of a chunk's scores, and its cut.
type ChunkCut = (usize, f64, u64);

/// A table that this machine keeps. For other workers, Python has handles of its own.
#[pyclass(frozen, module = "nearmass._core")]
pub struct Kept(parts::Kept);

fn to_kept(handle: Bound<PyAny>) -> parts::Kept {
    match handle.cast_into::<Kept>() {
        Ok(own) => own.get().0.clone(),
        Err(other) => Arc::new(other.into_inner().unbind()),
    }
}

fn to_handles(py: Python, tables: &[parts::Kept]) -> PyResult<Vec<Py<PyAny>>> {
    let handle = |table: &parts::Kept| match table.downcast_ref::<Py<PyAny>>() {
        Some(handle) => Ok(handle.clone_ref(py)),
        None => Ok(Py::new(py, Kept(table.clone()))?.into_any()),
    };
    tables.iter().map(handle).collect()
}

/// Workers that a Python object reaches, by its methods `keep`, `fetch` and `answer`.
struct Remote {
    carrier: Py<PyAny>,
    raised: Mutex<Option<PyErr>>,
}

impl Remote {
    fn call<T>(&self, call: impl FnOnce(&Bound<PyAny>) -> PyResult<T>) -> Result<T> {
        Python::attach(|py| call(self.carrier.bind(py))).map_err(|error| {
            *lock(&self.raised) = Some(error);
            Error::Cancelled
        })
    }
}

impl parts::Workers for Remote {
    fn keep(&self, table: Arc<parts::Table>) -> Result<parts::Kept> {
        self.call(|carrier| carrier.call_method1("keep", (Table(table),)).map(to_kept))
    }

    fn fetch(&self, table: &parts::Kept) -> Result<Arc<parts::Table>> {
        self.call(|carrier| {
            let handle = to_handles(carrier.py(), std::slice::from_ref(table))?.remove(0);
            Ok(carrier.call_method1("fetch", (handle,))?.extract::<Table>()?.0)
        })
    }

    fn answer(&self, stage: &'static str, tasks: Vec<Task>, _: &Run) -> Result<Vec<Answer>> {
        self.call(|carrier| {
            let pair = |task: Task| Ok((task.request, to_handles(carrier.py(), &task.tables)?));
            let tasks = tasks.into_iter().map(pair).collect::<PyResult<Vec<_>>>()?;
            let answers: Vec<Answer<Bound<PyAny>>> =
                carrier.call_method1("answer", (stage, tasks))?.extract()?;
            Ok(answers
                .into_iter()
                .map(|(reply, made)| (reply, made.into_iter().map(to_kept).collect()))
                .collect())
        })
    }
}

/// Each method that takes `chunks` empties that list, so that they can go once they are divided.
#[pyclass(frozen, module = "nearmass._core")]
pub struct Workers {
    /// Without chunks.
    cloud: Cloud,
    remote: Option<Arc<Remote>>,
}

#[pymethods]
impl Workers {
    #[staticmethod]
    fn in_memory() -> Self {
        Self { cloud: Cloud::in_memory(), remote: None }
    }

    /// The workers, and how many tasks they do at once.
    #[staticmethod]
    fn in_folder(py: Python, parent: PathBuf, memory: f64, how: How) -> PyResult<(Self, usize)> {
        how.run(py, |run| {
            let cloud = Cloud::in_folder(&parent, memory, run)?;
            Ok((Self { cloud, remote: None }, Room::shared(memory, run).1))
        })
    }

    #[staticmethod]
    fn remote(carrier: Py<PyAny>, task_bytes: f64, part_size: usize) -> Self {
        let remote = Arc::new(Remote { carrier, raised: Mutex::new(None) });
        let cloud = Cloud::on(remote.clone(), Room { bytes: task_bytes, part_size }, Vec::new());
        Self { cloud, remote: Some(remote) }
    }

    fn part_size(&self, dim: usize, q: usize) -> usize {
        self.cloud.room.points(dim, q)
    }

    fn keep(&self, py: Python, table: Table) -> PyResult<Kept> {
        Ok(Kept(py.detach(|| self.cloud.workers.keep(table.0))?))
    }

    fn fetch(&self, py: Python, table: &Kept) -> PyResult<Table> {
        Ok(Table(py.detach(|| self.cloud.workers.fetch(&table.0))?))
    }

    fn dtm(&self, chunks: Bound<PyList>, q: usize, how: How) -> PyResult<Vec<Py<PyAny>>> {
        to_handles(chunks.py(), &self.run(&chunks, how, |cloud, run| cloud.dtm(q, run))?.chunks)
    }

    /// Each chunk's scores and its cut, the threshold, and whether the viewpoint was used.
    #[expect(clippy::type_complexity)]
    fn outliers(
        &self,
        chunks: Bound<PyList>,
        choice: Choice,
        how: How,
    ) -> PyResult<(Vec<Py<PyAny>>, Vec<ChunkCut>, f64, bool)> {
        let marking = choice.marking()?;
        let marks = self.run(&chunks, how, |cloud, run| marking.apply_in_parts(cloud, run))?;
        let cuts = marks.cuts.iter().map(|cut| (marks.values.columns, cut.value, cut.last_row));
        let scores = to_handles(chunks.py(), &marks.values.chunks)?;
        Ok((scores, cuts.collect(), marks.threshold, marks.uses_viewpoint))
    }

    /// The model, and how many points it keeps.
    fn fit(
        &self,
        chunks: Bound<PyList>,
        settings: Settings,
        keep: Option<Amount>,
        may_be_missing: bool,
        how: How,
    ) -> PyResult<(Model, usize)> {
        let (fit, kind) = settings.fit();
        let fit = fit.keep(to_keep(keep));
        let (model, kept) = self
            .run(&chunks, how, |cloud, run| fit.model_in_parts(kind, cloud, may_be_missing, run))?;
        Ok((Model::of(model)?, kept))
    }

    fn features(
        &self,
        chunks: Bound<PyList>,
        q: Option<usize>,
        viewpoint: Option<Vec<f64>>,
        how: How,
    ) -> PyResult<Vec<Py<PyAny>>> {
        let values = self
            .run(&chunks, how, |cloud, run| cloud.local_geometry(q, viewpoint.as_deref(), run))?;
        to_handles(chunks.py(), &values.chunks)
    }

    fn compare(
        &self,
        before: Bound<PyList>,
        after: Bound<PyList>,
        how: How,
    ) -> PyResult<Vec<Py<PyAny>>> {
        let before = self.cloud_of(&before)?;
        let values = self.run(&after, how, |cloud, run| cloud.change_since(before, run))?;
        to_handles(after.py(), &values.chunks)
    }

    fn evaluate(&self, chunks: Bound<PyList>, model: &Model, how: How) -> PyResult<Vec<Py<PyAny>>> {
        let values =
            self.run(&chunks, how, |cloud, run| model.model().apply_in_parts(cloud, run))?;
        to_handles(chunks.py(), &values.chunks)
    }
}

impl Workers {
    fn cloud_of(&self, chunks: &Bound<PyList>) -> PyResult<Cloud> {
        let cloud = Cloud { chunks: chunks.iter().map(to_kept).collect(), ..self.cloud.clone() };
        chunks.del_slice(0, chunks.len()).map(|()| cloud)
    }

    fn run<T: Send>(
        &self,
        chunks: &Bound<PyList>,
        how: How,
        job: impl FnOnce(Cloud, &Run) -> Result<T> + Send,
    ) -> PyResult<T> {
        let cloud = self.cloud_of(chunks)?;
        let outcome = how.run(chunks.py(), |run| job(cloud, run));
        self.remote.as_ref().and_then(|remote| lock(&remote.raised).take()).map_or(outcome, Err)
    }
}

/// A worker's side.
#[pyfunction]
pub fn answer(py: Python, request: &[u8], tables: Vec<Table>, how: How) -> PyResult<Answer<Table>> {
    let tables = tables.into_iter().map(|table| table.0).collect();
    let (reply, made) = how.run(py, |run| crate::requests::answer(request, tables, run))?;
    Ok((reply, made.into_iter().map(Table).collect()))
}

#[pyfunction]
pub fn bytes_per_point(dim: usize, q: usize) -> f64 {
    Room::bytes_per_point(dim, q)
}

#[pyfunction]
pub fn free_memory() -> u64 {
    crate::base::memory::free_memory()
}
