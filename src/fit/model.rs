//! A fitted function: what balls and ellipsoids share.

use ndarray::{Array2, Array3, ArrayView2};
use serde::{Deserialize, Serialize};

use super::layout::Layout;
use super::pieces::{Kind, Pieces, Shapes};
use crate::base::algebra::{Axes, MAX_COVARIANCE_DIMENSION, overflow};
use crate::base::error::{Result, check_count, ensure};
use crate::base::memory::{Scatter, zeroed};
use crate::base::points::{Points, VALUES_PER_TASK};
use crate::base::run::{Run, ranges};

/// All that a model consists of, as plain arrays to store in any format.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ModelArrays {
    /// The centres, whose neighbourhoods give the pieces.
    pub centers: Array2<f64>,
    /// The mean of each neighbourhood: the middle of its piece.
    pub means: Array2<f64>,
    /// The power at each mean; for a ball, the variance of its neighbourhood.
    pub weights: Vec<f64>,
    /// The matrix of each ellipsoid; `None` for balls.
    pub covariances: Option<Array3<f64>>,
    /// Whether the floor raised an eigenvalue of each piece.
    pub floored: Vec<bool>,
    /// The cell of each fitted point, or -1 where it was trimmed. A fit in parts has none.
    pub labels: Vec<i64>,
    /// The mean power of the kept points.
    pub cost: f64,
    /// The largest value among the kept points. A stored model may hold infinity.
    pub threshold: f64,
    /// For each piece, the largest value among the kept points near it. Without them, `threshold`
    /// holds for all.
    pub limits: Option<Vec<f64>>,
    /// The passes that were made.
    pub n_iter: usize,
    /// Whether the fit ended by itself: at a fixed point, or with a settled cost.
    pub converged: bool,
}

impl ModelArrays {
    /// A copy of all but the labels, which are as many as the fitted points.
    pub(super) fn without_labels(&self) -> Self {
        let Self { centers, means, weights, covariances, floored, .. } = self;
        let (centers, means, weights) = (centers.clone(), means.clone(), weights.clone());
        let (covariances, floored) = (covariances.clone(), floored.clone());
        Self {
            centers,
            means,
            weights,
            covariances,
            floored,
            limits: self.limits.clone(),
            labels: Vec::new(),
            ..*self
        }
    }
}

/// The sizes that a fit was given, or chose.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sizes {
    /// The most pieces; fewer may have survived.
    pub k: usize,
    /// The neighbours that describe each piece.
    pub q: usize,
}

/// A fitted k-PDTM or k-PLM. [`Balls`](crate::Balls) and [`Ellipsoids`](crate::Ellipsoids) add
/// what only one of them has.
///
/// Two models are equal if their arrays are.
#[derive(Debug, Clone)]
pub struct Model {
    arrays: ModelArrays,
    sizes: Option<Sizes>,
    pieces: Pieces,
    /// The axes of each ellipsoid.
    axes: Vec<Axes>,
}

impl PartialEq for Model {
    fn eq(&self, other: &Self) -> bool {
        self.arrays == other.arrays
    }
}

impl Model {
    /// Checks stored arrays, and makes the model that gave them.
    ///
    /// # Errors
    /// If the shapes disagree, a number is out of range, or a matrix is not a covariance.
    pub fn from_arrays(arrays: ModelArrays) -> Result<Self> {
        let run = Run::new().threads(1);
        let means = Points::checked("means", arrays.means.view(), &run)?;
        let (count, dim) = (means.len(), means.dim());
        ensure!(count > 0, "a model needs at least one piece");
        let centers = Points::in_dimension("centers", arrays.centers.view(), dim, &run)?.len();
        for (name, len) in [
            ("centers", centers),
            ("weights", arrays.weights.len()),
            ("floored", arrays.floored.len()),
        ] {
            ensure!(
                len == count,
                "{name} must have one entry for each of the {count} pieces, got {len}"
            );
        }
        let least_weight = if arrays.covariances.is_some() { -1e298 } else { 0.0 };
        ensure!(
            arrays.weights.iter().all(|weight| (least_weight..=1e298).contains(weight)),
            "weights must be finite, and variances must not be negative"
        );
        ensure!(
            arrays.labels.iter().all(|label| (-1..count as i64).contains(label)),
            "labels must be between -1 and {}",
            count - 1
        );
        ensure!(
            arrays.cost.is_finite() && !arrays.threshold.is_nan(),
            "cost and threshold must be numbers"
        );

        ensure!(
            arrays
                .limits
                .iter()
                .all(|all| all.len() == count && all.iter().all(|one| one.is_finite())),
            "limits must be {count} finite numbers"
        );

        let (axes, shapes) = match &arrays.covariances {
            None => (Vec::new(), Shapes::Round),
            Some(covariances) => {
                let axes = checked_axes(covariances, count, dim)?;
                let maps = axes.iter().flat_map(Axes::whitening).collect();
                (axes, Shapes::Stretched(maps))
            }
        };
        let (means, weights) = (means.values().to_vec(), arrays.weights.clone());
        let pieces = Pieces { dim, means, weights, shapes };
        Ok(Self { arrays, sizes: None, pieces, axes })
    }

    /// Records the sizes of the fit that gave the arrays.
    ///
    /// # Errors
    /// If `k` is below the number of pieces, or `q` is 0.
    pub fn with_sizes(self, sizes: Sizes) -> Result<Self> {
        let (Sizes { k, q }, count) = (sizes, self.weights().len());
        ensure!(k >= count, "k must be at least {count} (the number of pieces), got {k}");
        ensure!(q >= 1, "q must be at least 1, got 0");
        Ok(Self { sizes: Some(sizes), ..self })
    }

    /// The sizes of the fit; `None` for a model that was made from arrays alone.
    pub fn sizes(&self) -> Option<Sizes> {
        self.sizes
    }

    /// All that the model consists of.
    pub fn arrays(&self) -> &ModelArrays {
        &self.arrays
    }

    /// Which of the two models this is.
    pub fn kind(&self) -> Kind {
        self.pieces.kind()
    }

    /// The middle of each piece.
    pub fn means(&self) -> ArrayView2<'_, f64> {
        self.arrays.means.view()
    }

    /// The power at the middle of each piece.
    pub fn weights(&self) -> &[f64] {
        &self.arrays.weights
    }

    /// The cell of each fitted point, or -1 where it was trimmed.
    pub fn labels(&self) -> &[i64] {
        &self.arrays.labels
    }

    /// The mean power of the kept points.
    pub fn cost(&self) -> f64 {
        self.arrays.cost
    }

    /// The function's value at each query.
    ///
    /// # Errors
    /// If a query is not finite or of another dimension, a power overflows, or the run is
    /// cancelled.
    pub fn values(&self, queries: ArrayView2<f64>, run: &Run) -> Result<Vec<f64>> {
        self.map_queries(queries, run, |value, _| value)
    }

    /// The piece of least power at each query, or -1 where the value is above that piece's limit.
    ///
    /// # Errors
    /// As for [`Model::values`].
    pub fn predict(&self, queries: ArrayView2<f64>, run: &Run) -> Result<Vec<i64>> {
        self.map_queries(queries, run, |value, piece| self.cell(value, piece))
    }

    pub(super) fn cell(&self, value: f64, piece: u32) -> i64 {
        let ModelArrays { limits, threshold, .. } = &self.arrays;
        if value > limits.as_ref().map_or(*threshold, |limits| limits[piece as usize]) {
            -1
        } else {
            piece.into()
        }
    }

    /// Whether the value at each query is at most `level`.
    ///
    /// # Errors
    /// As for [`Model::values`], and if `level` is NaN.
    pub fn contains(&self, queries: ArrayView2<f64>, level: f64, run: &Run) -> Result<Vec<bool>> {
        ensure!(!level.is_nan(), "level must be a number, got NaN");
        Ok(self.values(queries, run)?.into_iter().map(|value| value <= level).collect())
    }

    /// `T` is one or more 64-bit words.
    pub(super) fn map_queries<T: bytemuck::Pod>(
        &self,
        queries: ArrayView2<f64>,
        run: &Run,
        each: impl Fn(f64, u32) -> T + Sync,
    ) -> Result<Vec<T>> {
        let queries = Points::queries(queries, self.arrays.means.ncols(), run)?;
        let mut results = zeroed(queries.len())?;
        if queries.len() == 0 {
            return Ok(results);
        }
        let (layout, assignment) = Layout::assigned(&queries, &self.pieces, run)?;
        let (powers, labels) = (assignment.powers.as_flattened(), assignment.labels.as_flattened());
        let output = Scatter::new(&mut results);
        run.map(ranges(queries.len(), VALUES_PER_TASK), |positions| {
            for position in positions.clone() {
                let result = each(self.level_of(powers[position]), labels[position]);
                let words: &[u64] = bytemuck::cast_slice(std::slice::from_ref(&result));
                output.set_from(layout.row(position) * words.len(), words.iter().copied());
            }
            let is_finite = powers[positions].iter().all(|power| power.is_finite());
            if is_finite { Ok(()) } else { Err(overflow()) }
        })?;
        Ok(results)
    }

    /// The function's value where the least power is `power`.
    pub(crate) fn level_of(&self, power: f64) -> f64 {
        self.kind().level_of(power)
    }

    /// The pieces that are born at or before `level`, an argument called `name`.
    pub(crate) fn born_by(&self, name: &str, level: f64) -> Result<Vec<usize>> {
        ensure!(!level.is_nan(), "{name} must be a number, got NaN");
        Ok((0..self.weights().len())
            .filter(|&piece| self.level_of(self.weights()[piece]) <= level)
            .collect())
    }

    pub(crate) fn pieces(&self) -> &Pieces {
        &self.pieces
    }

    pub(crate) fn axes(&self) -> &[Axes] {
        &self.axes
    }

    pub(super) fn expect_kind(self, kind: Kind) -> Result<Self> {
        ensure!(self.kind() == kind, "the model holds {:?}, not {kind:?}", self.kind());
        Ok(self)
    }
}

fn checked_axes(covariances: &Array3<f64>, count: usize, dim: usize) -> Result<Vec<Axes>> {
    check_count("the dimension", dim, MAX_COVARIANCE_DIMENSION, "the limit for ellipsoids")?;
    let (shape, expected) = (covariances.dim(), (count, dim, dim));
    ensure!(shape == expected, "covariances must have the shape {expected:?}, got {shape:?}");
    let is_positive = |axes: &Axes| axes.values.iter().all(|&value| value >= f64::MIN_POSITIVE);
    let mut all = Vec::with_capacity(count);
    for (piece, matrix) in covariances.outer_iter().enumerate() {
        let entries: Vec<f64> = matrix.iter().copied().collect();
        all.extend(Axes::of(&entries, dim).ok().filter(is_positive));
        ensure!(
            all.len() > piece && matrix == matrix.t(),
            "covariances must be symmetric and positive definite, but number {piece} is not"
        );
    }
    Ok(all)
}
