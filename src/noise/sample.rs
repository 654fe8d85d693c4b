//! Samples of a cloud, and the one from which the coordinator takes the figures of the whole.
//!
//! A hash of its coordinates decides whether a point is in a sample. So the order of the rows, the
//! other points and the division into parts have no say.

use super::evidence::Evidence;
use super::limits::{MOST_APARTNESS, MOST_ROUNDING, USUAL_QUANTILE};
use crate::base::algebra::dot;
use crate::base::error::{Result, ensure};
use crate::base::points::{Points, VALUES_PER_TASK};
use crate::base::run::{Run, ranges};
use crate::measure::{DEFAULT_Q, hash};
use crate::parts::routes::{ascending, union};
use crate::parts::{Table, Tables};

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

/// Of at least one value.
pub(super) fn quantile(values: &mut [f64], share: f64) -> f64 {
    let rank = (share * (values.len() - 1) as f64) as usize;
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}

/// At least one point with its evidence, by ascending radius, which no rotation changes.
pub(super) struct Sample {
    pub points: Points<'static>,
    pub evidence: Vec<Evidence>,
    /// Orthonormal directions along which the cloud extends, one after the other.
    directions: Vec<f64>,
}

impl Sample {
    /// From the shares of all parts.
    pub fn of(shares: Tables, run: &Run) -> Result<Self> {
        let (table, _) = union(shares, run)?;
        ensure!(table.len() > 0, "X has no point that can be sampled");
        let (points, evidence) = (table.points(run)?, table.values::<Evidence>());
        let key = |place: usize| {
            (
                evidence[place].radius.to_bits(),
                hash(points.row(place).iter().copied()),
                place as u32,
            )
        };
        let mut order: Vec<_> = (0..points.len()).map(key).collect();
        order.sort_unstable();
        let places = || order.iter().map(|&(.., place)| place as usize);
        let (points, evidence) =
            (points.select(places()), places().map(|at| evidence[at]).collect::<Vec<_>>());
        let directions = directions(&points, &evidence, run)?;
        Ok(Self { points, evidence, directions })
    }

    pub fn usual_radius(&self) -> f64 {
        usual_radius(&self.evidence)
    }

    /// The dimensions that the cloud spans.
    pub fn span(&self) -> usize {
        self.directions.len() / self.points.dim()
    }

    /// The coordinates of a point within that span.
    pub fn in_span(&self, place: usize) -> Vec<f64> {
        let offsets = self.points.row(place).iter().zip(self.points.row(0));
        let offset: Vec<f64> = offsets.map(|(x, origin)| x - origin).collect();
        self.directions.chunks(offset.len()).map(|direction| dot(direction, &offset)).collect()
    }
}

fn usual_radius(ascending: &[Evidence]) -> f64 {
    ascending[(USUAL_QUANTILE * (ascending.len() - 1) as f64) as usize].radius
}

/// Adds the direction to the point that is farthest from the span so far, until the rest is
/// rounding. So a constant column, or the rounding of a straight track, is no dimension.
fn directions(points: &Points, evidence: &[Evidence], run: &Run) -> Result<Vec<f64>> {
    let is_no_stray = |&place: &usize| {
        let point = &evidence[place];
        point.aloneness() <= 1.0 && point.radius <= MOST_APARTNESS * point.least_radius()
    };
    let places: Vec<usize> = (0..points.len()).filter(is_no_stray).collect();
    let Some(&first) = places.first() else { return Ok(Vec::new()) };

    let offset =
        |&place: &usize| points.row(place).iter().zip(points.row(first)).map(|(x, o)| x - o);
    let mut rests: Vec<f64> = places.iter().flat_map(offset).collect();
    let (dim, mut directions) = (points.dim(), Vec::new());
    // A neighbourhood shows no more dimensions than it has points.
    for _ in 0..dim.min(DEFAULT_Q) {
        run.check()?;
        let lengths = rests.chunks(dim).map(|rest| (dot(rest, rest), rest));
        let (square, farthest) =
            lengths.max_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a point");
        if square.sqrt() <= MOST_ROUNDING * usual_radius(evidence) {
            break;
        }
        let direction: Vec<f64> = farthest.iter().map(|x| x / square.sqrt()).collect();
        for rest in rests.chunks_mut(dim) {
            let along = dot(rest, &direction);
            rest.iter_mut().zip(&direction).for_each(|(x, unit)| *x -= along * unit);
        }
        directions.extend(direction);
    }
    Ok(directions)
}
