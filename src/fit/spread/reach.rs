//! Which parts can hold a probe's neighbours, as far as their boxes tell.

use crate::base::algebra::dot;
use crate::fit::pieces::Pieces;
use crate::kernel::distance::{gaps_to_box, square_to_box};
use crate::tree::Side;

/// Rounding errs by far less than this share of an ellipsoid's longest axis.
const MARGIN: f64 = 1e-6;

/// The box nearest to a place.
pub(super) fn home(place: &[f64], boxes: &[Vec<Side>]) -> usize {
    let squares = boxes.iter().map(|sides| square_to_box(place, sides)).enumerate();
    squares.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(part, _)| part)
}

/// The boxes that may have a point whose square from the probe is at most `reach`.
pub(super) fn met(probes: &Pieces, probe: usize, reach: f64, boxes: &[Vec<Side>]) -> Vec<usize> {
    let place = probes.mean(probe);
    let extents = probes.whitening(probe).map(|map| extents(map, probes.dim, reach));
    let is_met = |sides: &[Side]| match &extents {
        None => square_to_box(place, sides) <= reach,
        Some(extents) => gaps_to_box(place, sides).zip(extents).all(|(gap, &extent)| gap <= extent),
    };
    (0..boxes.len()).filter(|&part| is_met(&boxes[part])).collect()
}

/// How far the ellipsoid `|Wu|² <= reach` extends along each axis. The rows of W are orthogonal,
/// and each is as long as the inverse of a semi-axis.
fn extents(map: &[f64], dim: usize, reach: f64) -> Vec<f64> {
    let mut variances = vec![0.0; dim];
    for row in map.chunks_exact(dim) {
        let square = dot(row, row);
        variances.iter_mut().zip(row).for_each(|(sum, entry)| *sum += (entry / square).powi(2));
    }
    let margin = MARGIN * variances.iter().sum::<f64>().sqrt();
    variances.iter().map(|variance| reach.sqrt() * (variance.sqrt() + margin)).collect()
}
