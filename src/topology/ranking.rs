//! Which joins part clusters.
//!
//! Chance gives prominences of every size up to its largest, so clusters show as a step in the
//! ranking. Many overlapping clusters leave only a low step, but then some of them lie behind a
//! dip in density that chance does not make.

use super::prominence::Join;

/// Prominences below this are all alike: any sample has them.
const COMMON: f64 = 0.75;
/// Factors between one prominence and the next: one that chance often gives, and one that it
/// seldom does.
const FAINT_STEP: f64 = 1.15;
const CLEAR_STEP: f64 = 1.6;
/// The log of a fall in density, sixfold, that is deeper than the gaps in an even sample.
const DEEP_DIP: f64 = 1.8;
/// A count is a close call if another would win with this much more or less evidence.
const CLOSE: f64 = 1.12;

/// Joins by descending prominence.
pub(super) struct Ranking(Vec<Join>);

impl Ranking {
    pub fn new(mut joins: Vec<Join>) -> Self {
        joins.sort_by(|a, b| b.prominence.total_cmp(&a.prominence));
        Self(joins)
    }

    /// The joins that are left when those that stand out are cut.
    pub fn without_clear_cuts(mut self) -> Vec<Join> {
        self.0.split_off(standing_out(&self.0, 1.0))
    }

    /// Another number of cuts that is nearly as good as those that stand out.
    pub fn rival(&self) -> Option<usize> {
        let (joins, cuts) = (&self.0[..], standing_out(&self.0, 1.0));
        let is_close = |&other: &usize| CLOSE * merit(joins, other) > merit(joins, cuts);
        let runner_up = best_step(joins, |other| cuts > 0 && other != cuts).filter(is_close);
        let others = [CLOSE, CLOSE.recip()].map(|demand| standing_out(joins, demand));
        others.into_iter().find(|&other| other != cuts).or(runner_up)
    }

    /// The joins that are left after this many cuts.
    pub fn without_cuts(self, cuts: usize) -> Vec<Join> {
        let Self(mut joins) = self;
        let real = standing_out(&joins, 1.0);
        let are_plainly_fewer = (1..cuts).contains(&real)
            && step(&joins, real) > CLEAR_STEP
            && step(&joins, cuts) < FAINT_STEP
            && standing_out(&joins[real..], 1.0) == 0;
        if are_plainly_fewer {
            // The missing clusters are tiny or trimmed: a cut through a large one would be chance.
            joins[real..].sort_by(|a, b| {
                b.is_scrap.cmp(&a.is_scrap).then(b.edge.level.total_cmp(&a.edge.level))
            });
        }
        joins.split_off(cuts)
    }
}

/// How many of the ranked joins lie above the best step, if that shows clusters with this many
/// times the usual evidence.
fn standing_out(joins: &[Join], demand: f64) -> usize {
    let shows_clusters = |&count: &usize| {
        step(joins, count) > CLEAR_STEP.powf(demand)
            || joins[..count].iter().any(|join| join.dip > demand * DEEP_DIP)
    };
    best_step(joins, |_| true).filter(shows_clusters).unwrap_or(0)
}

/// The count of the greatest merit, of those that are allowed.
fn best_step(joins: &[Join], is_allowed: impl Fn(usize) -> bool) -> Option<usize> {
    let better = |a, b| if merit(joins, b) > merit(joins, a) { b } else { a };
    (1..=joins.len()).filter(|&count| is_allowed(count)).reduce(better)
}

/// Chance makes smaller steps further down the ranking.
fn merit(joins: &[Join], count: usize) -> f64 {
    step(joins, count).ln() * (count as f64).cbrt()
}

/// The factor between the last of the first `count` prominences and the next.
fn step(joins: &[Join], count: usize) -> f64 {
    let prominence =
        |rank| joins.get(rank).map_or(COMMON, |join: &Join| join.prominence.max(COMMON));
    prominence(count - 1) / prominence(count)
}
