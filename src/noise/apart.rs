//! Groups that lie far from all else: birds, floaters, a layer of cloud, no-data depths.
//!
//! The members of a group vouch for each other. But in a sample of a sixteenth of the cloud, a group
//! of fifty is three strays. So in ever thinner samples, a point's radius is divided by the least
//! radius among its neighbours there. A crown is near something at every mass, and a bird is not.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::draw::sampled;
use super::evidence::Evidence;
use super::graph::root_mean_square;
use super::limits::{CLUMP_DIMENSION, LARGEST_MASS, MOST_APARTNESS, SAMPLES, THINNING};
use crate::base::error::Result;
use crate::base::memory::{Scatter, zeroed};
use crate::base::points::Points;
use crate::base::run::{Run, ranges};
use crate::measure::Neighborhoods;
use crate::parts::routes::ascending;
use crate::parts::{Table, Tables};
use crate::search::Found;

/// A ratio depends on a point's neighbours, on theirs, and on theirs again.
pub(super) const HOPS: usize = 3;
/// A whole part can be suspect, and lists of all their neighbours would not fit beside it.
const NEIGHBORS_AT_ONCE: usize = 1 << 19;

/// The samples of a cloud. Each has a *level*, and the cloud itself is level 0.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Thinning {
    pub q: usize,
    /// The distinct points of the cloud.
    pub count: usize,
    pub usual_radius: f64,
}

impl Thinning {
    pub(super) fn levels(self) -> impl Iterator<Item = usize> {
        (1..=SAMPLES).filter(move |&level| self.mass(level) < 1.0)
    }

    /// The share of the cloud that a neighbourhood stands for.
    fn mass(self, level: usize) -> f64 {
        self.q as f64 * THINNING.pow(level as u32) as f64 / self.count as f64
    }

    fn limit(self, level: usize) -> f64 {
        MOST_APARTNESS * (self.mass(level) / LARGEST_MASS).max(1.0)
    }

    /// The usual radius, grown as it would in a volume.
    fn usual_radius(self, level: usize) -> f64 {
        self.usual_radius * (THINNING.pow(level as u32) as f64).cbrt()
    }

    /// Above 1 where a point is apart from its own neighbours.
    #[inline]
    pub(super) fn apartness_in_cloud(self, point: &Evidence, space: usize) -> f64 {
        let mut ratio = point.radius / point.least_radius();
        if space > 3 {
            // There a smaller ratio of radii makes the same contrast of densities.
            let beyond_usual = point.radius / point.least_radius().max(self.usual_radius);
            ratio = ratio.max(beyond_usual.powf(space as f64 / 3.0));
        }
        ratio / self.limit(0)
    }

    /// Above 1 where a point with this `ratio` in a sample is apart.
    pub(super) fn apartness(self, point: &Evidence, ratio: f64, level: usize, space: usize) -> f64 {
        // Densities are compared in the point's own dimension. A thinned wire is a few strays too,
        // and so a line must lie much farther off than a clump.
        let power = (f64::from(point.dimension) / CLUMP_DIMENSION).min(space.min(3) as f64 / 3.0);
        if ratio > 0.0 { ratio.powf(power) / self.limit(level) } else { 0.0 }
    }

    /// The indexed sample of each level, from an indexed table. Clutter would vouch for any group in
    /// its midst, so it is left out.
    pub(super) fn samples(
        self,
        table: &Table,
        is_clutter: impl Fn(u32) -> bool,
        run: &Run,
    ) -> Result<Tables> {
        let mut samples: Tables = Vec::new();
        for level in self.levels() {
            let denser = samples.last().map_or(table, Arc::as_ref);
            let mut places = sampled(denser, 1.0 / THINNING.pow(level as u32) as f64, run)?;
            places.retain(|&place| level > 1 || !is_clutter(place));
            samples.push(Arc::new(denser.select(&places, run)?).indexed(run)?);
        }
        Ok(samples)
    }

    /// The queries whose radius in the sample is large enough for a mark, whatever their neighbours'.
    pub(super) fn suspects(
        self,
        sample: &Table,
        queries: &Points,
        level: usize,
        run: &Run,
    ) -> Result<Vec<Suspect>> {
        let mut all = Vec::new();
        for some in ranges(queries.len(), NEIGHBORS_AT_ONCE.div_ceil(self.q)) {
            let found =
                self.suspects_within(HOPS, sample, &queries.select(some.clone()), level, run)?;
            all.extend(
                found.into_iter().map(|one| Suspect { query: some.start + one.query, ..one }),
            );
        }
        Ok(all)
    }

    fn suspects_within(
        self,
        hops: usize,
        sample: &Table,
        queries: &Points,
        level: usize,
        run: &Run,
    ) -> Result<Vec<Suspect>> {
        let Some(index) = sample.index().filter(|_| sample.len() > self.q) else {
            let unknown = |query| Suspect { query, ratio: 0.0, reach: f64::INFINITY };
            return Ok((0..queries.len()).map(unknown).collect());
        };
        let collect = |(far, all): &mut (Vec<_>, Vec<_>), near: Found| {
            let (distances, places) = self.others(near);
            let radius = root_mean_square(distances);
            if radius > self.least_suspect(level) {
                far.push((near.query, radius));
                all.extend(places.iter().copied().zip(distances.iter().copied()));
            }
        };
        let batches = Neighborhoods::of(index, self.q + 1, Some(queries)).gather(run, collect)?;

        let neighbors = batches.iter().flat_map(|(_, all)| all).map(|&(place, _)| place);
        let needed = ascending(neighbors, sample.len());
        let centers = sample.select(&needed, run)?;
        let (centers, mut balls) = (centers.points(run)?, zeroed::<[f64; 2]>(sample.len())?);
        let output = Scatter::new(&mut balls);
        let measure = |near: Found| {
            let ball = [root_mean_square(self.others(near).0), near.values[self.q]];
            output.set_from(2 * needed[near.query] as usize, ball);
        };
        Neighborhoods::of(index, self.q + 1, Some(&centers)).fill(&[], run, measure)?;
        if hops > 2 {
            // A neighbour that is apart itself vouches only with the radius that it was held against.
            for neighbor in self.suspects_within(hops - 1, sample, &centers, level, run)? {
                let [radius, reach] = &mut balls[needed[neighbor.query] as usize];
                *reach = neighbor.reach;
                if neighbor.ratio > self.limit(level) {
                    *radius /= neighbor.ratio;
                }
            }
        }

        let suspect = |(&(query, radius), neighbors): (&(usize, f64), &[(u32, f64)])| {
            let (mut least, mut reach) = (radius, 0f64);
            for &(place, distance) in neighbors {
                let [their_radius, their_reach] = balls[place as usize];
                (least, reach) = (least.min(their_radius), reach.max(distance + their_reach));
            }
            Suspect { query, ratio: radius / least.max(self.usual_radius(level)), reach }
        };
        let each = batches.iter().flat_map(|(far, all)| far.iter().zip(all.chunks(self.q)));
        Ok(each.map(suspect).collect())
    }

    /// No point with a smaller radius in the sample is apart.
    pub(super) fn least_suspect(self, level: usize) -> f64 {
        self.limit(level) * self.usual_radius(level)
    }

    /// No point's radius in the sample exceeds that of a pivot here by more than their distance.
    pub(super) fn bounds(self, sample: &Table, pivots: &Points, run: &Run) -> Result<Vec<f64>> {
        let mut bounds = vec![f64::INFINITY; pivots.len()];
        if let Some(index) = sample.index().filter(|_| sample.len() > self.q) {
            let output = Scatter::new(&mut bounds);
            // The point itself may be among them, so one more neighbour is added in.
            Neighborhoods::of(index, self.q + 1, Some(pivots)).fill_from_squares(
                &[],
                run,
                |pivot, squares| {
                    output.set(pivot, (squares.iter().sum::<f64>() / self.q as f64).sqrt());
                },
            )?;
        }
        Ok(bounds)
    }

    /// The distances and the places of a query's `q` nearest others.
    fn others(self, near: Found<'_>) -> (&[f64], &[u32]) {
        let first = usize::from(near.values[0] == 0.0);
        (&near.values[first..][..self.q], &near.rows[first..][..self.q])
    }
}

pub(super) struct Suspect {
    pub query: usize,
    /// Its radius in the sample, over the least among its neighbours there or the usual one.
    pub ratio: f64,
    /// No point of the sample that is farther away has a say in that.
    pub reach: f64,
}

/// A suspect of a part.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Ratio {
    pub place: usize,
    pub level: usize,
    pub ratio: f64,
}
