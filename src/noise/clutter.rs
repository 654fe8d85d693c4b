//! An even background: haze, daylight among photons, the clutter round a shape.
//!
//! In even clutter a point's radius has the distribution of the distance to measure at a random
//! place (Slivnyak's theorem). So *probes* are put where the cloud has room, and their values divide
//! that room into equal shares, from the emptiest on. Clutter has as many points in each share.
//! Around a clean surface, in a canopy or in the tail of a cluster, their number keeps rising.

use super::evidence::Evidence;
use super::limits::{
    DEVIATIONS, LEAST_CONTRAST, LEAST_EVENNESS, LEAST_WIDENING, RESOLUTION, ROOMIEST_QUANTILE,
};
use super::sample::Sample;
use crate::base::algebra::{Axes, dot, mean, quantile, scatter, stretched_square};
use crate::base::error::Result;
use crate::base::points::Points;

pub(super) struct Clutter<'a> {
    pub sample: &'a Sample,
    pub space: usize,
    /// The neighbours of a radius here.
    pub mass: usize,
    pub is_on_sphere: bool,
}

impl Clutter<'_> {
    /// The radius beyond which a formless point is clutter; infinite where there is none.
    pub fn radius(&self, dtm_at: impl FnOnce(Points) -> Result<Vec<f64>>) -> Result<f64> {
        let Some(probes) = self.probes() else { return Ok(f64::INFINITY) };
        let room = Shares::of(dtm_at(probes)?, &self.sample.evidence);

        let trusted = |shares: usize| shares as f64 * room.trust(shares, self.mass);
        let widest = (1..=RESOLUTION).max_by(|&a, &b| trusted(a).total_cmp(&trusted(b)));
        let widest = widest.expect("there are shares");
        // An even stretch can reach into the signal before it looks uneven.
        let mut shares = widest;
        while shares > 0 && room.end_of_clutter(shares) < shares {
            shares = room.end_of_clutter(shares);
        }
        let trust = room.trust(widest, self.mass).min(self.surrounds_signal(room.edges[shares]));
        // With less trust only the emptiest room is cleared, so that no mark hangs on a yes or no.
        let radius = room.edges[(shares as f64 * trust) as usize];
        Ok(if self.space > 3 { self.clear_of_the_rest(radius) } else { radius })
    }

    /// The least radius from this one on that is clearly wider than those below it, and more so the
    /// more points it marks. In many dimensions any broad class fills the room of a tight one evenly.
    fn clear_of_the_rest(&self, least: f64) -> f64 {
        let evidence = &self.sample.evidence;
        let bound = |place: usize| {
            let marked_share = 1.0 - place as f64 / evidence.len() as f64;
            least.max(LEAST_WIDENING * (1.0 + marked_share) * evidence[place / 2].clutter_radius())
        };
        let is_clear = |&place: &usize| evidence[place].clutter_radius() >= bound(place);
        (0..evidence.len()).find(is_clear).map_or(f64::INFINITY, bound)
    }

    fn is_formless(&self, place: usize) -> bool {
        self.sample.evidence[place].formlessness(self.space) > 1.0
    }

    /// Places on chords between formless points, each drawn by the room that it has.
    fn probes(&self) -> Option<Points<'static>> {
        let Sample { points, evidence, .. } = self.sample;
        let ends: Vec<usize> = (0..points.len()).filter(|&place| self.is_formless(place)).collect();
        let widest = evidence[(ROOMIEST_QUANTILE * (points.len() - 1) as f64) as usize].radius;
        let room =
            |&end: &usize| (evidence[end].radius / widest).min(1.0).powi(self.space.min(3) as i32);
        let mut total = 0.0;
        let totals: Vec<f64> = ends
            .iter()
            .map(room)
            .map(|room| {
                total += room;
                total
            })
            .collect();
        if total == 0.0 {
            return None;
        }
        let end = |draw: f64| points.row(ends[totals.partition_point(|&sum| sum < draw * total)]);

        // A small cloud has few neighbourhoods to tell apart, and needs fewer probes.
        let (mut values, per_share) = (Vec::new(), points.len().ilog2() as usize + 1);
        for number in 1..=RESOLUTION * per_share {
            // The multiples of unrelated roots fill a cube more evenly than random draws do.
            let [from, to, along] =
                [2f64, 3.0, 5.0].map(|prime| (number as f64 * prime.sqrt()).fract());
            let chord = end(from).iter().zip(end(to));
            let start = values.len();
            values.extend(chord.map(|(from, to)| from + along * (to - from)));
            if self.is_on_sphere {
                let length = dot(&values[start..], &values[start..]).sqrt().max(f64::MIN_POSITIVE);
                values[start..].iter_mut().for_each(|x| *x /= length);
            }
        }
        Some(Points::trusted(values, points.dim()))
    }

    /// 1 if the clutter beyond this radius fills the space around the signal, fading to 0. A sparse
    /// cluster or a thick far wall is even too, but lies beside the rest. A layer fills no space.
    fn surrounds_signal(&self, radius: f64) -> f64 {
        let (evidence, span) = (&self.sample.evidence, self.sample.span());
        let (mut sparse, dense): (Vec<_>, Vec<_>) =
            (0..evidence.len()).partition(|&place| evidence[place].clutter_radius() >= radius);
        sparse.retain(|&place| self.is_formless(place));
        // The sparser half is free of the signal's own fringe.
        let sparser = &sparse[sparse.len() / 2..];
        if span == 0 || sparser.len() <= span || dense.is_empty() {
            return 0.0;
        }
        let some = |places: &[usize]| -> Vec<Vec<f64>> {
            let chosen = places.iter().step_by(places.len().div_ceil(RESOLUTION));
            chosen.map(|&place| self.sample.in_span(place)).collect()
        };
        let (clutter, signal) = (some(sparser), some(&dense));
        let members = || clutter.iter().map(Vec::as_slice);
        let middle = mean(members());
        let Ok(axes) = Axes::of(&scatter(members(), &middle, clutter.len() as f64), span) else {
            return 0.0;
        };

        let whitening = axes.whitening();
        let squares = signal.iter().map(|point| stretched_square(&whitening, point, &middle));
        let is_inside = fade(DEVIATIONS.powi(2) * span as f64 / quantile(squares, 0.5));
        let depth = DEVIATIONS * axes.values[span - 1].sqrt() / evidence[sparser[0]].radius;
        if self.space == 3 { is_inside.min(fade(depth)) } else { is_inside }
    }
}

/// 1 for a figure that meets its limit of 1, falling to 0 for one that is half of it, or NaN.
fn fade(figure: f64) -> f64 {
    if figure > 0.5 { (2.0 * figure - 1.0).min(1.0) } else { 0.0 }
}

/// The room in equal shares, from the emptiest on.
struct Shares {
    /// The least radius in the first so many shares.
    edges: Vec<f64>,
    /// The sampled points in the first so many shares.
    counts: Vec<f64>,
    total: f64,
}

impl Shares {
    fn of(mut probes: Vec<f64>, evidence: &[Evidence]) -> Self {
        probes.sort_unstable_by(|a, b| b.total_cmp(a));
        let least = probes.chunks(probes.len() / RESOLUTION).map(|share| share[share.len() - 1]);
        let edges: Vec<f64> = [f64::INFINITY].into_iter().chain(least).collect();
        let mut counts = vec![0.0; edges.len() + 1];
        for point in evidence {
            counts[edges.partition_point(|&edge| edge > point.clutter_radius())] += 1.0;
        }
        (1..counts.len()).for_each(|shares| counts[shares] += counts[shares - 1]);
        Self { edges, counts, total: evidence.len() as f64 }
    }

    /// The points in the emptier half of so many shares, and in the other half.
    fn halves(&self, shares: usize) -> [f64; 2] {
        let emptier = self.counts[shares / 2].midpoint(self.counts[shares.div_ceil(2)]);
        [emptier, self.counts[shares] - emptier]
    }

    /// The clutter in one share, if the first so many hold nothing else. A hollow in the clutter
    /// lowers the count of the emptier half, so the other one counts if it is fuller.
    fn level(&self, shares: usize) -> f64 {
        (2.0 * self.halves(shares)[1]).max(self.counts[shares]) / shares as f64
    }

    /// The shares after which the points most exceed what that level of clutter explains.
    fn end_of_clutter(&self, shares: usize) -> usize {
        let most = LEAST_CONTRAST * self.level(shares);
        let lack = |end: usize| most * end as f64 - self.counts[end];
        (0..=RESOLUTION).rev().max_by(|&a, &b| lack(a).total_cmp(&lack(b))).unwrap_or(0)
    }

    /// From 0 to 1: how surely the first so many shares are clutter. They must be even, and the
    /// less even or the fewer they are, the denser the rest must be.
    fn trust(&self, shares: usize, mass: usize) -> f64 {
        let [emptier, fuller] = self.halves(shares);
        let evenness = if emptier > 0.0 { (emptier / fuller).min(1.0) } else { 0.0 };
        let expected = self.level(shares) * (RESOLUTION - shares) as f64;
        // Neighbours share their luck, so by chance they come in clumps of about `mass`.
        let chance = DEVIATIONS * (mass as f64 * (expected + mass as f64)).sqrt();
        let contrast = (self.total - self.counts[shares]) / (expected + chance);
        let width = shares as f64 / RESOLUTION as f64;
        fade((evenness / LEAST_EVENNESS).min(evenness * width * contrast / LEAST_CONTRAST))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(count_in: impl Fn(usize) -> f64) -> Shares {
        let mut counts = vec![0.0];
        (0..RESOLUTION).for_each(|share| counts.push(counts[share] + count_in(share)));
        Shares { edges: Vec::new(), total: counts[RESOLUTION], counts }
    }

    #[test]
    fn an_even_stretch_before_a_step_is_clutter_up_to_the_step() {
        let room = shares(|share| if share < 200 { 10.0 } else { 100.0 });
        assert_eq!((room.end_of_clutter(200), room.trust(200, 8)), (200, 1.0));
        assert_eq!(room.end_of_clutter(205), 200);
    }

    #[test]
    fn neither_a_steady_rise_nor_an_even_whole_is_clutter() {
        for room in [shares(|share| share as f64), shares(|_| 40.0)] {
            assert!((1..=RESOLUTION).all(|shares| room.trust(shares, 8) == 0.0));
        }
    }
}
