//! Filtrations on a model's pieces, and on the points themselves.

use std::sync::Mutex;

use ndarray::ArrayView2;

use super::filtration::{Filtration, Scale};
use super::meeting::{Meetings, of_balls};
use crate::base::error::{Result, ensure};
use crate::base::points::Points;
use crate::base::run::{Run, lock};
use crate::fit::{Kind, Model};
use crate::measure::dtm;
use crate::search::{EdgeValue, Edges, check_pairs, pairs};
use crate::tree::Tree;

impl Model {
    /// When each piece is born and each pair meets, up to `max_value` and on the scale of
    /// [`Model::values`].
    ///
    /// # Errors
    /// If `max_value` is NaN, the edges do not fit in memory, or the run is cancelled.
    pub fn filtration(&self, max_value: f64, run: &Run) -> Result<Filtration> {
        let (born, meetings) = (self.born_by("max_value", max_value)?, Meetings::new(self));
        let means = Points::trusted(&self.pieces().means, self.means().ncols())
            .select(born.iter().copied());
        let reach_of = |&piece: &usize| meetings.reach(meetings.envelope(piece), max_value);
        let reach = 2.0 * born.iter().map(reach_of).fold(0.0, f64::max);
        check_complete(born.len(), max_value)?;
        let failure = Mutex::new(None);
        let level = |a: usize, b: usize, gap: f64| {
            // Ellipsoids are slow enough that one piece's pairs can outlast the wait for Ctrl-C.
            let go_on = if self.kind() == Kind::Ellipsoids { run.check() } else { Ok(()) };
            go_on
                .and_then(|()| meetings.level_across(born[a], born[b], gap, max_value))
                .unwrap_or_else(|error| {
                    *lock(&failure) = Some(error);
                    None
                })
        };
        let edges = edges_within(&means, reach, level, run)?;
        lock(&failure).take().map_or(Ok(()), Err)?;
        let births = born.iter().map(|&piece| meetings.birth(piece)).collect();
        Ok(Filtration::lasting(births, born, edges, self.scale()))
    }

    pub(super) fn scale(&self) -> Scale {
        if self.kind() == Kind::Balls { Scale::Radius } else { Scale::Power }
    }
}

/// How the ball around a point with DTM value `f` grows with the level `t`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Growth {
    /// p = 1: its radius is `t - f`.
    Linear,
    /// p = 2: its radius is `sqrt(t² - f²)`.
    Power,
    /// p = ∞: its radius is `t`, from `t = f` on.
    Sudden,
}

/// The DTM-filtration up to `max_value`: each point enters at its DTM over `q` neighbours, and
/// an edge where two balls touch.
///
/// # Errors
/// If the points are empty or not finite, `q` is not between 1 and their number, `max_value` is
/// NaN, the edges do not fit in memory, or the run is cancelled.
pub fn dtm_filtration(
    points: ArrayView2<f64>,
    q: usize,
    growth: Growth,
    max_value: f64,
    run: &Run,
) -> Result<Filtration> {
    ensure!(!max_value.is_nan(), "max_value must be a number, got NaN");
    check_complete(points.nrows(), max_value)?;
    let dtm = dtm(points, q, run)?;
    let born: Vec<usize> = (0..dtm.len()).filter(|&row| dtm[row] <= max_value).collect();
    let births: Vec<f64> = born.iter().map(|&row| dtm[row]).collect();
    let level = |a: usize, b: usize, gap: f64| {
        let (a, b) = (births[a], births[b]);
        let level = match growth {
            Growth::Linear => (a + b + gap) / 2.0,
            Growth::Power => of_balls(a * a, b * b, gap).sqrt(),
            Growth::Sudden => gap / 2.0,
        };
        Some(level.max(a).max(b)).filter(|&level| level <= max_value)
    };
    let (first, last) =
        (births.iter().copied().fold(f64::INFINITY, f64::min), max_value * (1.0 + 1e-12));
    let radius = match growth {
        Growth::Linear => last - first,
        Growth::Power => (last * last - first * first).sqrt(),
        Growth::Sudden => last,
    };
    let edges = edges_within(
        &Points::cloud(points, run)?.select(born.iter().copied()),
        2.0 * radius,
        level,
        run,
    )?;
    Ok(Filtration::lasting(births, born, edges, Scale::Radius))
}

const ADVICE: &str = "give a max_value, or a lower one";

/// Without a limit every pair is an edge, so the size is known at once.
fn check_complete(vertices: usize, max_value: f64) -> Result<()> {
    check_pairs(vertices, |_, _| max_value == f64::INFINITY, ADVICE)
}

fn edges_within(points: &Points, reach: f64, level: impl EdgeValue, run: &Run) -> Result<Edges> {
    if points.len() == 0 {
        return Ok(Edges::default());
    }
    pairs(&Tree::kd(points, run)?, reach * (1.0 + 1e-9), level, ADVICE, run)
}
