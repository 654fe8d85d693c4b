//! The parameters of a fit.

use ndarray::ArrayView2;

use super::model::Sizes;
use super::pieces::Kind;
use super::sizes::{automatic_k, automatic_q};
use super::stop::Stop;
use crate::base::algebra::MAX_COVARIANCE_DIMENSION;
use crate::base::error::{Result, check_count, ensure};
use crate::base::memory::check_fits;
use crate::base::points::Points;
use crate::base::run::Run;
use crate::noise::Keep;

/// Where the centres start.
#[derive(Debug, Clone, Copy, Default)]
pub enum Init<'a> {
    /// k-means++ among the points of lowest DTM; centres lost early are replaced.
    #[default]
    Auto,
    /// `k` distinct rows, drawn uniformly.
    Random,
    /// These `k` rows.
    Centers(ArrayView2<'a, f64>),
}

/// The parameters of a fit.
///
/// ```
/// use nearmass::{Fit, Keep, Run, ndarray::Array2};
///
/// let line = Array2::from_shape_fn((100, 2), |(row, axis)| (row * (axis + 1)) as f64);
/// let run = Run::new();
/// let shape = Fit::new(4, 10).keep(Keep::Share(0.9)).seed(7).ellipsoids(line.view(), &run)?;
/// assert_eq!(shape.labels().iter().filter(|&&label| label == -1).count(), 10);
/// # Ok::<(), nearmass::Error>(())
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Fit<'a> {
    pub(super) k: Option<usize>,
    pub(super) q: Option<usize>,
    pub(super) keep: Keep,
    pub(super) stop: Stop,
    pub(super) n_init: usize,
    pub(super) init: Init<'a>,
    pub(super) seed: u64,
}

impl Default for Fit<'_> {
    fn default() -> Self {
        Self::auto()
    }
}

impl<'a> Fit<'a> {
    /// A fit that needs only the points. It trims what [`outliers`](crate::outliers) marks,
    /// chooses `k` and `q` for the rest, and runs one automatic start with the seed 0 until its
    /// cost settles.
    pub fn auto() -> Self {
        let (keep, stop) = (Keep::Auto, Stop::WhenSettled);
        Self { k: None, q: None, keep, stop, n_init: 1, init: Init::Auto, seed: 0 }
    }

    /// [`Fit::auto`] with at most `k` pieces, each from `q` neighbours.
    pub fn new(k: usize, q: usize) -> Self {
        Self::auto().k(k).q(q)
    }

    /// The most pieces.
    pub fn k(self, k: usize) -> Self {
        Self { k: Some(k), ..self }
    }

    /// The neighbours that describe each piece.
    pub fn q(self, q: usize) -> Self {
        Self { q: Some(q), ..self }
    }

    /// Which points are signal. A count or a share keeps those of least power in each pass.
    pub fn keep(self, keep: Keep) -> Self {
        Self { keep, ..self }
    }

    /// Ends a start only at a fixed point or after this many passes, however its cost moves.
    pub fn max_iter(self, max_iter: usize) -> Self {
        Self { stop: Stop::After(max_iter), ..self }
    }

    /// The number of starts; the lowest cost wins.
    pub fn n_init(self, n_init: usize) -> Self {
        Self { n_init, ..self }
    }

    /// Where the centres start.
    pub fn init(self, init: Init<'a>) -> Self {
        Self { init, ..self }
    }

    /// The seed of the random starts.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Refuses what does not suit `len` points of dimension `dim`.
    pub(super) fn check(&self, kind: Kind, len: usize, dim: usize, run: &Run) -> Result<()> {
        const POINTS: &str = "the number of points";
        self.k.map_or(Ok(()), |k| check_count("k", k, len, POINTS))?;
        self.q.map_or(Ok(()), |q| check_count("q", q, len, POINTS))?;
        ensure!(self.stop.most_passes() >= 1, "max_iter must be at least 1, got 0");
        ensure!(self.n_init >= 1, "n_init must be at least 1, got 0");
        self.keep.count(len)?;
        if let Init::Centers(centers) = self.init {
            let rows = Points::in_dimension("init", centers, dim, run)?.len();
            let k = self.k.unwrap_or(rows);
            ensure!(rows == k, "init must have k = {k} rows, got {rows}");
            check_count("the rows of init", rows, len, POINTS)?;
        }
        if kind == Kind::Ellipsoids {
            let limit = "the limit for ellipsoids";
            check_count("the dimension", dim, MAX_COVARIANCE_DIMENSION, limit)?;
            check_fits(96.0 * self.sizes(kind, len, dim).k as f64 * (dim * dim) as f64, "lower k")?;
        }
        Ok(())
    }

    /// The sizes that were given, or else those that suit `kept` points.
    pub(super) fn sizes(&self, kind: Kind, kept: usize, dim: usize) -> Sizes {
        let k = match self.init {
            Init::Centers(centers) => centers.nrows(),
            _ => self.k.unwrap_or_else(|| automatic_k(kind, kept, dim)),
        };
        Sizes { k, q: self.q.unwrap_or_else(|| automatic_q(kind, kept, dim)) }
    }
}
