//! Snow, fog, dust and the veil behind an edge, in one scan whose viewpoint is known.
//!
//! The directions of the rays are a second cloud. On a surface, points whose rays are close are
//! close themselves. So a point's *stretch*, its radius in space over its range times its radius
//! among the directions, is small there. In the air, neighbouring rays end at any range.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::draw::sampled;
use super::graph::{Graph, Masses, root_mean_square};
use super::limits::{MOST_STRETCH, USUAL_QUANTILE};
use super::sample::Sample;
use crate::base::algebra::quantile;
use crate::base::error::Result;
use crate::base::memory::{Scatter, zeroed};
use crate::base::points::Points;
use crate::base::run::Run;
use crate::kernel::distance::distance;
use crate::measure::Neighborhoods;
use crate::parts::divide::{Copies, Divided};
use crate::parts::halo::{Parts, Reach, Surroundings};
use crate::parts::routes::Attach;
use crate::parts::{Cloud, Request, Room, Table, Tables};

/// How a scan looks from a viewpoint.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Sight {
    viewpoint: [f64; 3],
    /// The median radius among the directions. Where rays crowd, a smaller one says nothing.
    least_angle: f64,
    /// How many times denser the rays are at one quartile than at the other.
    unevenness: f64,
}

/// What the other directions say of a point's ray. Both are NaN for a point at the viewpoint.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Ray {
    /// Its radius among the directions.
    angle: f64,
    /// The share of the nearest rays that end behind it.
    behind: f64,
}

impl Sight {
    /// Gives each point of the parts its [`Ray`] as its values.
    pub(super) fn of(
        parts: &mut Parts,
        viewpoint: [f64; 3],
        (few, sampled_share, room): (usize, f64, Room),
        run: &Run,
    ) -> Result<Self> {
        let workers = parts.workers.clone();
        let directions = workers
            .make(parts.tables.iter().map(|part| (Look(viewpoint), vec![part.clone()])), run)?;
        let rays = Cloud::on(workers.clone(), room, directions).survey(true, run)?;
        let Divided { parts: rays, way_back, .. } = rays.divide(Copies::Stay, few, run)?;
        let pieces = rays.with_halos(Reach { count: few + 1, hops: 1 }, run)?.into_iter();
        let found =
            workers.ask(pieces.map(|pieces| (Trace { few, sampled_share }, pieces)), run)?;
        let (angles, found): (Vec<_>, Vec<_>) = found.into_iter().unzip();

        let found = way_back.take(found.concat(), 2, run)?.chunks;
        let both = parts.tables.drain(..).zip(found).map(|(part, rays)| (Attach, vec![part, rays]));
        parts.tables = workers.make(both, run)?;

        let mut angles = angles.concat();
        angles.push(0.0);
        let [narrow, least_angle, wide] = [1.0 - USUAL_QUANTILE, 0.5, USUAL_QUANTILE]
            .map(|share| quantile(angles.iter().copied(), share));
        Ok(Self { viewpoint, least_angle, unevenness: (wide / narrow).powi(2) })
    }

    /// From a wrong viewpoint, surfaces are seen edge-on or through each other. That makes the rays
    /// uneven, and stretches most points. From the right one their product stays within the limit.
    pub(super) fn fits(&self, sample: &Sample) -> bool {
        let stretches = sample.evidence.iter().map(|point| point.stretches[0].into());
        quantile(stretches, 0.5) * self.unevenness <= MOST_STRETCH
    }
}

/// The log of each point's stretch and the share of rays behind it, by position.
pub(super) struct Stretches(Vec<[f32; 2]>);

impl Stretches {
    pub fn of(
        table: &Table,
        graph: &Graph,
        masses: Masses,
        sight: Sight,
        run: &Run,
    ) -> Result<Self> {
        let (rays, places) = (table.values::<Ray>(), table.places());
        let mut stretches = zeroed(table.len())?;
        run.fill(&mut stretches, graph.points_per_task(), |position| {
            let Ray { angle, behind } = rays[places[position] as usize];
            let offsets = graph.index.tree().point(position).zip(sight.viewpoint);
            let range = offsets.map(|(x, from)| (x - from).powi(2)).sum::<f64>().sqrt();
            let stretch =
                masses.inner_radius(graph.sizes[position]) / (range * angle.max(sight.least_angle));
            if angle.is_nan() { [0.0; 2] } else { [(stretch as f32).ln(), behind as f32] }
        })?;
        Ok(Self(stretches))
    }

    /// A point's own stretch, and the geometric mean over it and its neighbours. The mean counts
    /// for more where other rays pass it by, and less where it is seen through a gap.
    pub fn around(&self, position: usize, neighbors: &[u32]) -> [f32; 2] {
        let [own, behind] = self.0[position];
        let others: f32 = neighbors.iter().map(|&neighbor| self.0[neighbor as usize][0]).sum();
        [own.exp(), ((own + others) / (neighbors.len() + 1) as f32).exp() * (0.5 + behind)]
    }
}

/// Reads a part. Makes the directions from the viewpoint to its points, with their ranges as values.
#[derive(Serialize, Deserialize)]
pub(crate) struct Look([f64; 3]);

impl Request for Look {
    const STAGE: &'static str = "tracing rays";
    type Reply = ();

    fn answer(self, tables: Tables, run: &Run) -> Result<((), Tables)> {
        let (mut directions, mut ranges) = (tables[0].points(run)?.into_values(), Vec::new());
        for point in directions.as_chunks_mut::<3>().0 {
            let range = distance(point, &self.0);
            *point = std::array::from_fn(|axis| (point[axis] - self.0[axis]) / range);
            ranges.push(range.to_bits());
        }
        let mut rays = Table::of_points(Points::trusted(directions, 3));
        (rays.rows, rays.words) = (tables[0].rows.clone(), ranges);
        Ok(((), vec![Arc::new(rays)]))
    }
}

/// Reads a part of the directions and its halo. Makes their [`Ray`]s, and replies with a sample of
/// their angles.
#[derive(Serialize, Deserialize)]
pub(crate) struct Trace {
    few: usize,
    sampled_share: f64,
}

impl Request for Trace {
    const STAGE: &'static str = "tracing rays";
    type Reply = Vec<f64>;

    fn answer(self, tables: Tables, run: &Run) -> Result<(Vec<f64>, Tables)> {
        let places = sampled(&tables[0], self.sampled_share, run)?;
        let mut rays = Vec::new();
        if tables[0].len() > 0 {
            let around = Surroundings::of(tables, run)?;
            let ranges: &[f64] = around.table.values();
            rays = zeroed::<f64>(2 * ranges.len())?;
            let (output, count) = (Scatter::new(&mut rays), ranges.len().min(self.few + 1));
            Neighborhoods::of(around.index(), count, None).fill(&[], run, |near| {
                let angle = root_mean_square(&near.values[1..]);
                let is_behind = |place: &&u32| ranges[**place as usize] > ranges[near.query];
                let behind = near.rows.iter().filter(is_behind).count() as f64 / self.few as f64;
                // Which of many rays in one direction are the nearest is arbitrary.
                let behind = if near.values[count - 1] > 0.0 { behind } else { 0.5 };
                output.set_from(2 * near.query, [angle, behind]);
            })?;
            rays = around.own(rays);
        }
        let angles = places.into_iter().map(|place| rays[2 * place as usize]).collect();
        Ok((angles, vec![Arc::new(Table::of_values(rays))]))
    }
}
