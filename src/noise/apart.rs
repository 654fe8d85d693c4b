//! Groups that lie far from all else: birds, floaters, a layer of cloud, no-data depths.
//!
//! The members of a group vouch for each other. But in a sample of a sixteenth of the cloud, a group
//! of fifty is three strays. So in ever thinner samples, a point's radius is divided by the least
//! radius among its neighbours there. A crown is near something at every mass, and a bird is not.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable, cast_slice};
use serde::{Deserialize, Serialize};

use super::evidence::Evidence;
use super::graph::root_mean_square;
use super::limits::{CLUMP_DIMENSION, LARGEST_MASS, MOST_APARTNESS, SAMPLES, THINNING};
use super::sample::sampled;
use crate::base::error::Result;
use crate::base::memory::{Scatter, zeroed};
use crate::base::points::Points;
use crate::base::run::Run;
use crate::measure::Neighborhoods;
use crate::parts::groups::Groups;
use crate::parts::halo::{Parts, Reach, Surroundings, meets};
use crate::parts::routes::ascending;
use crate::parts::{Kept, Request, Table, Tables};
use crate::search::Found;
use crate::tree::Side;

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

    /// The indexed sample of each level, from an indexed table.
    pub(super) fn samples(self, mut table: Arc<Table>, run: &Run) -> Result<Tables> {
        let thin = |level: usize| {
            let places = sampled(&table, 1.0 / THINNING.pow(level as u32) as f64, run)?;
            table = Arc::new(table.select(&places, run)?).indexed(run)?;
            Ok(table.clone())
        };
        self.levels().map(thin).collect()
    }

    /// The queries whose radius in the sample is large enough for a mark, whatever their neighbours'.
    pub(super) fn suspects(
        self,
        sample: &Table,
        queries: &Points,
        level: usize,
        run: &Run,
    ) -> Result<Vec<Suspect>> {
        let Some(index) = sample.index().filter(|_| sample.len() > self.q) else {
            let unknown = |query| Suspect { query, ratio: 0.0, reach: f64::INFINITY };
            return Ok((0..queries.len()).map(unknown).collect());
        };
        type Batch = (Vec<(usize, f64)>, Vec<(u32, f64)>);
        let batches = Neighborhoods::of(index, self.q + 1, Some(queries)).gather(
            run,
            |(far, all): &mut Batch, near| {
                let (distances, places) = self.others(near);
                let radius = root_mean_square(distances);
                if radius > self.least_suspect(level) {
                    far.push((near.query, radius));
                    all.extend(places.iter().copied().zip(distances.iter().copied()));
                }
            },
        )?;

        let neighbors = batches.iter().flat_map(|(_, all)| all).map(|&(place, _)| place);
        let needed = ascending(neighbors, sample.len());
        let centers = sample.select(&needed, run)?;
        let mut balls = zeroed::<[f64; 2]>(sample.len())?;
        let output = Scatter::new(&mut balls);
        Neighborhoods::of(index, self.q + 1, Some(&centers.points(run)?)).fill(
            &[],
            run,
            |near| {
                let (distances, _) = self.others(near);
                output.set_from(
                    2 * needed[near.query] as usize,
                    [root_mean_square(distances), near.values[self.q]],
                );
            },
        )?;

        let suspect = |(&(query, radius), neighbors): (&(usize, f64), &[(u32, f64)])| {
            let (mut least, mut reach) = (radius, 0f64);
            for &(place, distance) in neighbors {
                let [their_radius, their_reach] = balls[place as usize];
                (least, reach) = (least.min(their_radius), reach.max(distance + their_reach));
            }
            Suspect { query, ratio: radius / least.max(self.usual_radius(level)), reach }
        };
        Ok(batches
            .iter()
            .flat_map(|(far, all)| far.iter().zip(all.chunks(self.q)))
            .map(suspect)
            .collect())
    }

    /// No point with a smaller radius in the sample is apart.
    fn least_suspect(self, level: usize) -> f64 {
        self.limit(level) * self.usual_radius(level)
    }

    /// No point's radius in the sample exceeds that of a pivot here by more than their distance.
    fn bounds(self, sample: &Table, pivots: &Points, run: &Run) -> Result<Vec<f64>> {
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

    /// For each part, tables of [`Ratio`]s. Each part first asks its own samples alone. Only a
    /// suspect that reaches another part is asked about again, with all that it depends on.
    pub(super) fn ratios(self, parts: &Parts, run: &Run) -> Result<Vec<Vec<Kept>>> {
        let workers = &parts.workers;
        let request = |(part, table): (usize, &Kept)| {
            let others = parts.boxes.iter().enumerate().filter(|&(other, _)| other != part);
            let others = others.filter_map(|(_, sides)| sides.clone()).collect();
            (Thin { thinning: self, others }, vec![table.clone()])
        };
        let thinned = workers.ask(parts.tables.iter().enumerate().map(request), run)?;
        let mut ratios: Vec<_> =
            thinned.iter().map(|(_, tables)| vec![tables[0].clone()]).collect();
        for (number, level) in self.levels().enumerate() {
            let (mut sample, mut open) = (Parts::on(workers.clone()), Vec::new());
            for (part, (replies, tables)) in thinned.iter().enumerate() {
                let (bounds, is_open) = replies[number].clone();
                sample.push(tables[2 * number + 1].clone(), bounds);
                open.extend(is_open.then(|| (part, tables[2 * number + 2].clone())));
            }
            let askers: Vec<usize> = open.iter().map(|&(part, _)| part).collect();
            let pieces = sample.near(open, Reach { count: self.q + 1, hops: 2 }, run)?;
            let found = workers
                .make(pieces.into_iter().map(|pieces| (Compare(self, level), pieces)), run)?;
            askers.into_iter().zip(found).for_each(|(part, table)| ratios[part].push(table));
        }
        Ok(ratios)
    }
}

pub(super) struct Suspect {
    pub query: usize,
    /// Its radius in the sample, over the least among its neighbours there or else the usual one.
    pub ratio: f64,
    /// No point of the sample that is farther away has a say in that.
    reach: f64,
}

/// A suspect of a part.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Ratio {
    pub place: usize,
    pub level: usize,
    pub ratio: f64,
}

/// Reads a part. Makes the [`Ratio`]s that it can settle alone, and then for each level its sample
/// and its open suspects, whose rows are their places. The reply has each sample's box, and whether
/// any suspect is open.
#[derive(Serialize, Deserialize)]
pub(crate) struct Thin {
    thinning: Thinning,
    /// The boxes of the other parts.
    others: Vec<Vec<Side>>,
}

impl Request for Thin {
    const STAGE: &'static str = "thinning";
    type Reply = Vec<(Option<Vec<Side>>, bool)>;

    fn answer(self, tables: Tables, run: &Run) -> Result<(Self::Reply, Tables)> {
        let (thinning, part) = (self.thinning, &tables[0]);
        let groups = Groups::of(part, run)?;
        let (mut settled, mut replies, mut made) = (Vec::new(), Vec::new(), Vec::new());
        for (level, sample) in thinning.levels().zip(thinning.samples(part.clone(), run)?) {
            // Other parts can only bring nearer neighbours, and one search bounds a whole group.
            let bounds = thinning.bounds(&sample, &groups.pivots, run)?;
            let places =
                groups.beyond(|group| thinning.least_suspect(level) - bounds[group], run)?;
            let (queries, mut open) = (part.select(&places, run)?, Vec::new());
            let queries = queries.points(run)?;
            for Suspect { query, ratio, reach } in
                thinning.suspects(&sample, &queries, level, run)?
            {
                if self.others.iter().any(|sides| meets(queries.row(query), reach, sides)) {
                    open.push(places[query]);
                } else {
                    settled.push(Ratio { place: places[query] as usize, level, ratio });
                }
            }
            open.sort_unstable();
            let mut suspects = part.select(&open, run)?;
            suspects.rows = open.iter().map(|&place| place.into()).collect();
            replies.push((sample.bounds(), !open.is_empty()));
            made.extend([sample, Arc::new(suspects)]);
        }
        made.insert(0, Arc::new(Table::of_words(cast_slice(&settled).to_vec())));
        Ok((replies, made))
    }
}

/// Reads open suspects, and then the pieces of this level's sample near them. Makes their [`Ratio`]s.
#[derive(Serialize, Deserialize)]
pub(crate) struct Compare(Thinning, usize);

impl Request for Compare {
    const STAGE: &'static str = "thinning";
    type Reply = ();

    fn answer(self, mut tables: Tables, run: &Run) -> Result<((), Tables)> {
        let (Self(thinning, level), open) = (self, tables.remove(0));
        let mut ratios = Vec::new();
        if !tables.is_empty() {
            let sample = Surroundings::of(tables, run)?.table;
            for Suspect { query, ratio, .. } in
                thinning.suspects(&sample, &open.points(run)?, level, run)?
            {
                ratios.push(Ratio { place: open.row(query) as usize, level, ratio });
            }
        }
        Ok(((), vec![Arc::new(Table::of_words(cast_slice(&ratios).to_vec()))]))
    }
}
