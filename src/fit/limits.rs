//! The limit of each piece: the largest value among the kept points near it.

use super::pieces::Pieces;
use crate::base::error::Result;
use crate::base::points::Points;
use crate::base::run::Run;
use crate::measure::Neighborhoods;
use crate::search::{Index, Method};

/// A new point of the same surface exceeds the largest of so many only once in that many times.
const LEAST_POINTS: usize = 500;
/// The pieces of one step. More would cost a small fit much of its time.
const LEAST_PIECES: usize = 4;
const MOST_PIECES: usize = 24;

/// From the largest power in each cell of a fit that keeps so many points.
pub(super) fn local_limits(
    pieces: &Pieces,
    largest: &[f64],
    keep: usize,
    run: &Run,
) -> Result<Vec<f64>> {
    let wanted = (LEAST_POINTS * pieces.len()).div_ceil(keep).max(LEAST_PIECES);
    let index = Index::of(&Points::trusted(&pieces.means, pieces.dim), Method::Auto, run)?;
    let count = wanted.min(MOST_PIECES).min(pieces.len());
    let near = Neighborhoods::of(&index, count, None).reduce(run, |near| near.rows.to_vec())?;
    // On a surface, the pieces within reach grow as the square of the steps.
    let mut limits = largest.to_vec();
    for _ in 0..(wanted as f64 / count as f64).sqrt().ceil() as usize {
        let widest = |(piece, rows): (usize, &Vec<usize>)| {
            rows.iter().fold(limits[piece], |most, &row| most.max(limits[row]))
        };
        limits = near.iter().enumerate().map(widest).collect();
    }
    Ok(limits.into_iter().map(|power| pieces.kind().level_of(power)).collect())
}
