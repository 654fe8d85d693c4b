//! The k-PLM: every piece learns a covariance.

use std::ops::Deref;

use ndarray::{Array2, Array3, ArrayView3, Axis};

use super::model::Model;
use super::pieces::Kind;
use crate::base::error::{Error, Result};

/// A fitted k-PLM. Its value is `min((x - mean)ᵀ Σ⁻¹ (x - mean) + weight)`, and may be negative.
///
/// It dereferences to [`Model`], which has all that balls and ellipsoids share.
#[derive(Debug, Clone, PartialEq)]
pub struct Ellipsoids(pub(super) Model);

/// The ellipsoids whose union is a sublevel set.
#[derive(Debug, Clone, PartialEq)]
pub struct EllipsoidsAt {
    /// The middle of each ellipsoid.
    pub centers: Array2<f64>,
    /// Its semi-axes, longest first.
    pub semi_axes: Array2<f64>,
    /// `directions[[i, j, ..]]` is the unit vector along `semi_axes[[i, j]]`.
    pub directions: Array3<f64>,
}

impl Ellipsoids {
    /// The matrix Σ of each piece.
    pub fn covariances(&self) -> ArrayView3<'_, f64> {
        self.arrays().covariances.as_ref().expect("ellipsoids have covariances").view()
    }

    /// Whether the floor raised an eigenvalue of each piece; its weight then depends on the floor.
    pub fn floored(&self) -> &[bool] {
        &self.arrays().floored
    }

    /// Where the value is at most `level`. Ellipsoids that are not yet born are left out.
    ///
    /// # Errors
    /// If `level` is NaN.
    pub fn sublevel(&self, level: f64) -> Result<EllipsoidsAt> {
        let (born, dim) = (self.born_by("level", level)?, self.means().ncols());
        let semi_axis = |piece: usize, axis: usize| {
            self.axes()[piece].values[axis].sqrt() * (level - self.weights()[piece]).sqrt()
        };
        Ok(EllipsoidsAt {
            centers: self.means().select(Axis(0), &born),
            semi_axes: Array2::from_shape_fn((born.len(), dim), |(i, axis)| {
                semi_axis(born[i], axis)
            }),
            directions: Array3::from_shape_fn((born.len(), dim, dim), |(i, row, axis)| {
                self.axes()[born[i]].directions[row * dim + axis]
            }),
        })
    }
}

impl Deref for Ellipsoids {
    type Target = Model;

    fn deref(&self) -> &Model {
        &self.0
    }
}

impl TryFrom<Model> for Ellipsoids {
    type Error = Error;

    fn try_from(model: Model) -> Result<Self> {
        model.expect_kind(Kind::Ellipsoids).map(Self)
    }
}
