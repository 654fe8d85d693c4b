//! The sample from which the coordinator takes the figures of the whole cloud.

use super::evidence::Evidence;
use super::limits::{MOST_DIMENSIONS, MOST_ROUNDING, USUAL_QUANTILE};
use crate::base::algebra::dot;
use crate::base::error::{Result, ensure};
use crate::base::points::Points;
use crate::base::run::Run;
use crate::measure::hash;
use crate::parts::Tables;
use crate::parts::routes::union;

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
        let (points, evidence) = (table.points(run)?, table.values::<Evidence>());
        let key = |place: usize| {
            (
                evidence[place].radius.to_bits(),
                hash(points.row(place).iter().copied()),
                place as u32,
            )
        };
        // So one far point changes no figure.
        let is_near = |&place: &usize| !evidence[place].is_far_off();
        let mut order: Vec<_> = (0..points.len()).filter(is_near).map(key).collect();
        ensure!(!order.is_empty(), "X has no point near another that can be sampled");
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
    let is_no_stray =
        |&place: &usize| evidence[place].aloneness() <= 1.0 && !evidence[place].is_apart();
    let places: Vec<usize> = (0..points.len()).filter(is_no_stray).collect();
    let Some(&first) = places.first() else { return Ok(Vec::new()) };

    let offset =
        |&place: &usize| points.row(place).iter().zip(points.row(first)).map(|(x, o)| x - o);
    let mut rests: Vec<f64> = places.iter().flat_map(offset).collect();
    let (dim, mut directions) = (points.dim(), Vec::new());
    for _ in 0..dim.min(MOST_DIMENSIONS) {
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
