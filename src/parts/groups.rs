//! Points in small groups, so that one search can bound a distance for all members.

use super::routes::ascending;
use super::table::Table;
use crate::base::error::Result;
use crate::base::points::Points;
use crate::base::run::{Run, ranges};
use crate::kernel::LANES;

/// The points of a group, which follow each other in a kd-tree.
const SIZE: usize = 6 * LANES;
const GROUPS_PER_TASK: usize = 512;

pub(crate) struct Groups<'a> {
    table: &'a Table,
    /// The mean of each group. The middle of its box would follow a stray.
    pub pivots: Points<'static>,
    /// No member is farther from its pivot.
    pub spreads: Vec<f64>,
}

impl<'a> Groups<'a> {
    /// Of an indexed table.
    pub fn of(table: &'a Table, run: &Run) -> Result<Self> {
        let (len, dim) = (table.len(), table.dim());
        let shares = run.map(ranges(len, SIZE * GROUPS_PER_TASK), |share| {
            let tree = table.index().expect("there are points").tree();
            let (mut pivots, mut spreads) = (Vec::new(), Vec::new());
            for start in share.step_by(SIZE) {
                let mut square = 0.0;
                for axis in 0..dim {
                    let along = |at: usize| tree.leaf(at / LANES)[axis][at % LANES];
                    let members = (start..len.min(start + SIZE)).map(along);
                    let add = |[sum, low, high]: [f64; 3], x: f64| {
                        [sum + x, if x < low { x } else { low }, if x > high { x } else { high }]
                    };
                    let [sum, low, high] =
                        members.clone().fold([0.0, along(start), along(start)], add);
                    let mean = (sum / members.len() as f64).clamp(low, high);
                    pivots.push(mean);
                    square += (high - mean).max(mean - low).powi(2);
                }
                spreads.push(square.sqrt());
            }
            Ok((pivots, spreads))
        })?;
        let (pivots, spreads): (Vec<_>, Vec<_>) = shares.into_iter().unzip();
        let pivots = Points::trusted(pivots.concat(), dim);
        Ok(Self { table, pivots, spreads: spreads.concat() })
    }

    /// The ascending places of the points that are at least so far from their group's pivot.
    pub fn beyond(&self, least: impl Fn(usize) -> f64 + Sync, run: &Run) -> Result<Vec<u32>> {
        let places = self.table.places();
        let shares = run.map(ranges(self.spreads.len(), GROUPS_PER_TASK), |groups| {
            let (tree, mut found) =
                (self.table.index().expect("there are points").tree(), Vec::new());
            for (group, least) in groups.map(|group| (group, least(group))) {
                if self.spreads[group] < least {
                    continue;
                }
                for (position, &place) in places.iter().enumerate().skip(group * SIZE).take(SIZE) {
                    let offsets = tree.point(position).zip(self.pivots.row(group));
                    if offsets.map(|(x, pivot)| (x - pivot).powi(2)).sum::<f64>().sqrt() >= least {
                        found.push(place);
                    }
                }
            }
            Ok(found)
        })?;
        Ok(ascending(shares.into_iter().flatten(), places.len()))
    }
}
