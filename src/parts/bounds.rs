//! The box round a part's points.

use ndarray::ArrayView2;

use crate::kernel::distance::square_to_box;

/// Widens a ball against rounding.
const MARGIN: f64 = 1.0 + 1e-9;

/// The least and the greatest coordinate along each axis.
#[derive(Debug, Clone, PartialEq)]
pub struct Bounds(pub Vec<[f64; 2]>);

impl Bounds {
    /// The smallest box that holds the rows of `points`.
    pub fn of(points: ArrayView2<f64>) -> Self {
        let widen = |[low, high]: [f64; 2], &x: &f64| [low.min(x), high.max(x)];
        let side = |axis| points.column(axis).fold([f64::INFINITY, f64::NEG_INFINITY], widen);
        Self((0..points.ncols()).map(side).collect())
    }

    /// Whether the box may hold a point of the closed ball.
    pub(super) fn meets(&self, center: &[f64], radius: f64) -> bool {
        square_to_box(center, &self.0).sqrt() <= radius * MARGIN
    }
}
