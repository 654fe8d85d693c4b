//! Draws samples of a cloud. A hash of its coordinates decides whether a point is in one, so the
//! order of the rows, the other points and the division into parts have no say.

use crate::base::error::Result;
use crate::base::points::VALUES_PER_TASK;
use crate::base::run::{Run, ranges};
use crate::measure::hash;
use crate::parts::Table;
use crate::parts::routes::ascending;

/// The ascending places of about this `share` of an indexed table's points. A smaller share has
/// some of the same points.
pub(super) fn sampled(table: &Table, share: f64, run: &Run) -> Result<Vec<u32>> {
    let Some(tree) = table.index().map(|index| index.tree()) else { return Ok(Vec::new()) };
    let (bound, places) = ((share * 2f64.powi(32)) as u64, table.places());
    let shares =
        run.map(ranges(places.len(), VALUES_PER_TASK.div_ceil(table.dim())), |positions| {
            // Each place is written, and counts only if it is drawn: a branch would be a guess.
            let (mut drawn, mut count) = (vec![0; positions.len()], 0);
            for position in positions {
                drawn[count] = places[position];
                count += usize::from(u64::from(hash(tree.point(position))) < bound);
            }
            drawn.truncate(count);
            Ok(drawn)
        })?;
    Ok(ascending(shares.iter().flatten().copied(), places.len()))
}
