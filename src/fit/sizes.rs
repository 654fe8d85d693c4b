//! How many pieces and neighbours a fit takes when the caller names none.

use super::pieces::Kind;

/// The number of pieces for `kept` points of dimension `dim`.
///
/// More pieces show finer shape. A small cloud can afford a ball for every point, which also
/// leaves nothing to the seed, but an ellipsoid needs a cell of points for its covariance.
pub(crate) fn automatic_k(kind: Kind, kept: usize, dim: usize) -> usize {
    // Persistence takes a fraction of a second with so many.
    match kind {
        Kind::Balls if dim <= 3 => kept.min(2000),
        Kind::Balls => kept.min(1000),
        Kind::Ellipsoids => (kept / 20).clamp(1, if dim <= 3 { 1000 } else { 400 }),
    }
}

/// The number of neighbours for `kept` points of dimension `dim`.
///
/// It is at least the points of an automatic cell, which smooths the sampling at no loss of
/// detail. In a small cloud it is low, so that neighbourhoods stay within thin clusters.
pub(crate) fn automatic_q(kind: Kind, kept: usize, dim: usize) -> usize {
    let least = match kind {
        Kind::Balls => (kept.isqrt() / 4).clamp(5, 16),
        Kind::Ellipsoids => (2 * dim).max(20),
    };
    (kept / automatic_k(kind, kept, dim)).max(least).min(kept)
}
