//! The extension module `nearmass._core`: convert, release the GIL, call.
//!
//! The Python package hands over aligned, C-ordered float64 arrays and has checked all types.

mod cover;
mod laz;
mod measures;
mod models;
mod parts;
mod searches;
mod topology;

use std::ops::ControlFlow;
use std::sync::{LazyLock, Mutex};

use ndarray::{Array, Dimension};
use numpy::{IntoPyArray, PyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray2};
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyOSError, PyValueError};
use pyo3::prelude::*;

use crate::base::error::{Error, Result};
use crate::base::run::{Progress, Run, lock};
use crate::base::vectors::Vectors;
use crate::noise::Keep;
use crate::search::{Edges, Neighbors};

type Matrix<'py> = PyReadonlyArray2<'py, f64>;
type Vector<'py, T> = Bound<'py, PyArray1<T>>;
type Table<'py, T> = Bound<'py, PyArray2<T>>;

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(message) => PyValueError::new_err(message),
            Error::TooLarge(message) => PyMemoryError::new_err(message),
            Error::Storage(message) => PyOSError::new_err(message),
            Error::Cancelled => PyKeyboardInterrupt::new_err(()),
        }
    }
}

/// The most threads, and a progress bar if one is wanted.
#[derive(FromPyObject)]
struct How(usize, Option<Py<PyAny>>);

static VECTORS: LazyLock<Vectors> =
    LazyLock::new(|| match std::env::var("NEARMASS_VECTORS").as_deref() {
        Ok("baseline") => Vectors::Baseline,
        Ok("avx2") => Vectors::Avx2,
        _ => Vectors::Widest,
    });

impl How {
    /// Does the job without the GIL, and takes it back now and then for signals and the bar.
    fn run<T: Send>(&self, py: Python, job: impl FnOnce(&Run) -> Result<T> + Send) -> PyResult<T> {
        let raised = Mutex::new(None);
        let watcher = |Progress { stage, done, total }| {
            let outcome = Python::try_attach(|py| {
                py.check_signals()?;
                self.1.iter().try_for_each(|bar| {
                    bar.call_method1(py, "show", (stage, done, total)).map(drop)
                })
            });
            let Some(Err(error)) = outcome else { return ControlFlow::Continue(()) };
            *lock(&raised) = Some(error);
            ControlFlow::Break(())
        };
        let result =
            py.detach(|| job(&Run::new().threads(self.0).vectors(*VECTORS).watch(watcher)));
        if let Some(bar) = &self.1 {
            bar.call_method1(py, "close", (result.is_ok(),))?;
        }
        let raised = lock(&raised).take();
        raised.map_or(result.map_err(PyErr::from), Err)
    }
}

/// A count, a share, or `None` for the automatic rule.
#[derive(FromPyObject)]
enum Amount {
    Count(usize),
    Share(f64),
}

fn to_keep(amount: Option<Amount>) -> Keep {
    match amount {
        Some(Amount::Count(count)) => Keep::Count(count),
        Some(Amount::Share(share)) => Keep::Share(share),
        None => Keep::Auto,
    }
}

/// Row numbers as int64, without a copy: they are far below 2^63.
fn indices<D: Dimension>(py: Python<'_>, rows: Array<usize, D>) -> Bound<'_, PyArray<i64, D>> {
    let shape = rows.raw_dim();
    let rows = rows.into_raw_vec_and_offset().0.into_iter().map(|row| row as i64).collect();
    Array::from_shape_vec(shape, rows).expect("results are in standard layout").into_pyarray(py)
}

fn index_list(py: Python<'_>, rows: impl Into<Vec<usize>>) -> Vector<'_, i64> {
    indices(py, Array::from_vec(rows.into()))
}

fn neighbor_arrays(py: Python<'_>, found: Neighbors) -> (Table<'_, f64>, Table<'_, i64>) {
    (found.distances.into_pyarray(py), indices(py, found.indices))
}

fn edge_arrays(py: Python<'_>, edges: Edges) -> (Table<'_, i64>, Vector<'_, f64>) {
    (
        indices(py, crate::base::points::matrix(edges.pairs.into_flattened(), 2)),
        edges.values.into_pyarray(py),
    )
}

#[pymodule]
mod _core {
    use super::{LazyLock, PyArray1, PyArrayMethods, VECTORS, laz};
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        cover::cder::{cder_evaluate, cder_fit, cder_predict, cder_transform},
        cover::level::Level,
        cover::tree::{Cloud, EdgeStream, Tree},
        laz::LazCodec,
        measures::{
            Novelty, check_choice, check_size, compare, dtm_of_others, keep_count, local_geometry,
            local_moments, outliers,
        },
        models::fits::{cost_curve, fit},
        models::model::Model,
        parts::{Kept, Table, Workers, answer, bytes_per_point, free_memory},
        searches::Index,
        topology::{
            check_flag_complex, check_persistence, clusters, dtm_filtration, graph_persistence,
            landmarks, loops, model_filtration, model_persistence, persistence0, sparse_complex,
        },
    };

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        // Now, so that no fork can find these or the tables of NumPy half made.
        LazyLock::force(&VECTORS);
        drop(PyArray1::<f64>::zeros(module.py(), 0, false).readonly());
        crate::base::run::prepare_for_forks();
        laz::silence_guarded_panics();
        module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
        module.add("DEFAULT_Q", crate::measure::DEFAULT_Q)?;
        module.add("RATIO_AG", crate::cover::RATIO_AG)?;
        module.add("RATIO_AU", crate::cover::RATIO_AU)
    }
}
