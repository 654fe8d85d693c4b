//! Fits.

use numpy::IntoPyArray;
use pyo3::prelude::*;

use super::model::Model;
use crate::fit::{Fit, Init, Kind};
use crate::python::{Amount, How, Matrix, Vector, to_keep};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Settings<'py> {
    ellipsoids: bool,
    k: Option<usize>,
    q: Option<usize>,
    max_iter: Option<usize>,
    n_init: usize,
    is_random: bool,
    centers: Option<Matrix<'py>>,
    seed: u64,
}

impl Settings<'_> {
    pub(in crate::python) fn fit(&self) -> (Fit<'_>, Kind) {
        let init = match &self.centers {
            Some(centers) => Init::Centers(centers.as_array()),
            None if self.is_random => Init::Random,
            None => Init::Auto,
        };
        let fit = Fit::auto().n_init(self.n_init).init(init).seed(self.seed);
        let fit = self.k.map_or(fit, |k| fit.k(k));
        let fit = self.q.map_or(fit, |q| fit.q(q));
        let fit = self.max_iter.map_or(fit, |max_iter| fit.max_iter(max_iter));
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
