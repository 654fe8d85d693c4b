//! The steps of the rule, as the coordinator takes them. A cloud in memory is one part.

use std::sync::Arc;

use super::air::Sight;
use super::apart::Thinning;
use super::clutter::Clutter;
use super::evidence::Weigh;
use super::graph::Masses;
use super::limits::{LARGEST_MASS, MOST_DIMENSIONS, RESOLUTION};
use super::sample::Sample;
use super::score::{Figures, Judge};
use super::thinning;
use crate::base::error::Result;
use crate::base::run::Run;
use crate::parts::divide::{Copies, Divided};
use crate::parts::halo::Reach;
use crate::parts::survey::Surveyed;
use crate::parts::{Kept, Table, Values};

#[derive(Clone, Copy)]
pub(super) struct Rule {
    pub q: usize,
    pub viewpoint: Option<[f64; 3]>,
    /// The metrics other than the Euclidean put the points there.
    pub is_on_sphere: bool,
}

impl Rule {
    /// The [`Verdict`](super::score::Verdict) of each row, and the figures unless all points coincide.
    pub fn judge(self, cloud: Surveyed, run: &Run) -> Result<(Values, Option<Figures>)> {
        let (room, dim) = (cloud.cloud.room, cloud.dim);
        let mut cloud = self.distinct_points(cloud, run)?;
        let (workers, count) = (cloud.parts.workers.clone(), cloud.count);
        if count == 1 {
            let zeros = |_| workers.keep(Arc::new(Table::of_values(vec![0.0; 2])));
            let verdicts = cloud.parts.tables.iter().map(zeros).collect::<Result<_>>()?;
            return Ok((cloud.way_back.take(verdicts, 2, run)?, None));
        }
        let masses = Masses::new(self.q, count);
        // In more dimensions each point costs more. A power of two seldom changes with one point.
        let most = 4 * RESOLUTION * RESOLUTION / dim.clamp(2, MOST_DIMENSIONS);
        let sampled_share = (count.div_ceil(most).next_power_of_two() as f64).recip();

        let look = |from| Sight::of(&mut cloud.parts, from, (masses.few, sampled_share, room), run);
        let sight = self.viewpoint.map(look).transpose()?;
        let (evidence, sample) = weigh(&cloud, Weigh { masses, sampled_share, sight }, run)?;

        let space = sample.span().min(dim - usize::from(self.is_on_sphere)).max(1);
        let clutter = Clutter {
            sample: &sample,
            space,
            mass: masses.clutter,
            is_on_sphere: self.is_on_sphere,
        };
        let figures = Figures {
            space,
            thinning: Thinning { q: masses.q, count, usual_radius: sample.usual_radius() },
            clutter_radius: clutter.radius(|probes| cloud.dtm_at(probes, masses.clutter, run))?,
            has_viewpoint: sight.is_some_and(|sight| sight.fits(&sample)),
        };
        let ratios = thinning::ratios(&cloud.parts, &evidence, figures, run)?;

        // The braces move the cloud, which frees its points.
        let Divided { frequent, way_back, .. } = { cloud };
        let requests =
            evidence.into_iter().zip(ratios).zip(frequent).map(|((evidence, ratios), frequent)| {
                (Judge { figures, frequent }, [vec![evidence], ratios].concat())
            });
        Ok((way_back.take(workers.make(requests, run)?, 2, run)?, Some(figures)))
    }

    /// Copies of a point count as one neighbour.
    pub fn distinct_points(self, cloud: Surveyed, run: &Run) -> Result<Divided> {
        // A cloud that was stored twice has no frequent point for that.
        let many = ((LARGEST_MASS * cloud.count as f64) as u64).max(2);
        cloud.divide(Copies::Merge { many }, self.q, run)
    }
}

/// The evidence of each part, and a sample of it all.
fn weigh(cloud: &Divided, request: Weigh, run: &Run) -> Result<(Vec<Kept>, Sample)> {
    let workers = &cloud.parts.workers;
    // The support that a point gets depends on its neighbours' own neighbours.
    let pieces = cloud.parts.with_halos(Reach { count: request.masses.q + 1, hops: 2 }, run)?;
    let (mut evidence, mut shares) = (Vec::new(), Vec::new());
    for ((), tables) in workers.ask(pieces.into_iter().map(|pieces| (request, pieces)), run)? {
        evidence.push(tables[0].clone());
        shares.push(workers.fetch(&tables[1])?);
    }
    Ok((evidence, Sample::of(shares, run)?))
}
