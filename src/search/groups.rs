//! Searches a tree with groups of eight neighbouring queries.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use super::collect::Group;
use super::want::{Found, Sink, Want};
use crate::base::error::Result;
use crate::base::memory::Scatter;
use crate::base::run::Run;
use crate::kernel::distance::{Space, largest_square_within};
use crate::kernel::pool::Pool;
use crate::kernel::ranked::Ranked;
use crate::kernel::{Block, LANES, UNBOUNDED, first_lanes, set_bits, with_dimension};
use crate::tree::Tree;
use crate::tree::walk::{BUCKET, Pending, Walk};

/// Sorting networks cost the square of the count, so pools take over above these counts.
/// Pools must sort their neighbours at the end, but not their squares.
const MOST_RANKED_NEIGHBORS: usize = 400;
const MOST_RANKED_SQUARES: usize = 96;
/// A pool first tries the previous group's bound times this.
const GUESS_FACTOR: f64 = 1.35;
/// Leaf coordinates visited between two looks at the watcher.
const WORK_PER_CHECK: usize = 1 << 14;

#[derive(Clone, Copy)]
pub(super) struct Task<'a> {
    pub tree: &'a Tree,
    pub periods: Option<&'a [f64]>,
    pub queries: &'a Tree,
    pub want: Want,
    pub forward_only: bool,
    pub outputs: &'a [&'a Scatter<'a>],
}

#[derive(Default)]
pub(super) struct Scratch {
    stack: Vec<Pending>,
    middle: Vec<f64>,
    ranked: Ranked,
    pools: [Pool; LANES],
}

impl Scratch {
    pub fn is_small(&self) -> bool {
        self.ranked.candidate_capacity() <= 8192
    }
}

/// The answer for a group of equal queries, which serves the next groups at the same place.
#[derive(Default)]
struct Repeat {
    leaf: Option<usize>,
    values: Vec<f64>,
    ids: Vec<u32>,
}

/// The queries in some lanes of a leaf.
struct Asking<'a> {
    leaf: usize,
    lanes: u8,
    /// The previous group's bounds, which give way to this one's.
    bounds: &'a mut Block,
}

impl Task<'_> {
    /// Answers the queries in these leaves, and returns how many leaves they visited.
    pub fn answer(
        self,
        leaves: Range<usize>,
        scratch: &mut Scratch,
        run: &Run,
        sink: Sink,
    ) -> Result<usize> {
        if self.is_ranked() {
            scratch.ranked.prepare(self.want.into());
        }
        let (mut visits, mut checked_at) = (0, 0);
        let mut bounds = [self.want.bound(); LANES];
        let mut repeat = Repeat::default();
        let dim = if self.periods.is_some() { 0 } else { self.tree.dim() };
        for leaf in leaves {
            if (visits - checked_at) * self.tree.dim() > WORK_PER_CHECK {
                checked_at = visits;
                run.check()?;
            }
            let (columns, count) = (self.queries.leaf(leaf), self.queries.count(leaf));
            for &row in &self.queries.ids(leaf)[..count] {
                self.outputs.iter().for_each(|output| output.prefetch_row(row as usize));
            }
            scratch.middle.clear();
            // Four of the queries tell well enough where the group lies.
            let some = [0, (count - 1) / 3, count / 2, count - 1];
            scratch.middle.extend(
                columns
                    .iter()
                    .map(|column| some.iter().map(|&lane| column[lane]).sum::<f64>() * 0.25),
            );
            let is_one_point = !self.forward_only && is_one_point(columns);
            let lanes = if is_one_point { 1 } else { first_lanes(count) };
            let mut search = |sink: Sink| -> Result<()> {
                let asking = Asking { leaf, lanes, bounds: &mut bounds };
                visits += with_dimension!(dim, D => self.search::<D>(asking, scratch, run, sink))?;
                Ok(())
            };
            if !is_one_point {
                search(sink)?;
                continue;
            }
            if repeat
                .leaf
                .is_none_or(|earlier| self.queries.leaf(earlier) != self.queries.leaf(leaf))
            {
                search(&mut |found| {
                    repeat = Repeat {
                        leaf: Some(leaf),
                        values: found.values.to_vec(),
                        ids: found.rows.to_vec(),
                    };
                    Ok(())
                })?;
            }
            for &row in &self.queries.ids(leaf)[..count] {
                sink(Found { query: row as usize, values: &repeat.values, rows: &repeat.ids })?;
            }
        }
        Ok(visits)
    }

    fn is_ranked(&self) -> bool {
        match self.want {
            Want::Nearest(count) => count <= MOST_RANKED_NEIGHBORS,
            Want::Squares(count) => count <= MOST_RANKED_SQUARES,
            Want::Within(_) => false,
        }
    }

    #[inline(always)]
    fn search<const D: usize>(
        &self,
        asking: Asking,
        scratch: &mut Scratch,
        run: &Run,
        sink: Sink,
    ) -> Result<usize> {
        if self.is_ranked() {
            dispatch!(run.level, simd => self.rank::<_, D>(simd, asking, scratch, sink))
        } else {
            dispatch!(run.level, simd => self.pool::<_, D>(simd, asking, scratch, sink))
        }
    }

    #[inline(always)]
    fn group<'a, C, const D: usize>(
        &'a self,
        leaf: usize,
        bound: Block,
        middle: &'a [f64],
        collector: &'a mut C,
    ) -> Group<'a, C, D> {
        let space = Space::new(self.tree.dim(), self.periods);
        Group {
            space,
            tree: self.tree,
            queries: self.queries.leaf(leaf),
            middle,
            forward_in: self.forward_only.then_some(leaf),
            bound,
            visits: 0,
            collector,
        }
    }

    /// `bounds` are the previous group's, and give the scale of the neighbourhoods here.
    #[inline(always)]
    fn walk(&self, leaf: usize, lanes: u8, bounds: &Block) -> Walk {
        let least = bounds.iter().copied().fold(UNBOUNDED, f64::min);
        let slack = match self.want {
            Want::Within(_) => f64::INFINITY,
            _ if least == UNBOUNDED => 0.0,
            _ => least * (1.0 + 64.0 / self.want.count() as f64),
        };
        Walk {
            lanes,
            count: self.want.count(),
            bucket: if matches!(self.want, Want::Within(_)) { 1 } else { BUCKET },
            first_leaf: if self.forward_only { leaf } else { 0 },
            slack,
        }
    }

    #[inline(always)]
    fn rank<S: Simd, const D: usize>(
        &self,
        simd: S,
        Asking { leaf, lanes, bounds }: Asking,
        scratch: &mut Scratch,
        sink: Sink,
    ) -> Result<usize> {
        scratch.ranked.reset();
        let mut group =
            self.group::<_, D>(leaf, [UNBOUNDED; LANES], &scratch.middle, &mut scratch.ranked);
        self.tree.walk(simd, self.walk(leaf, lanes, bounds), &mut group, &mut scratch.stack)?;
        *bounds = group.bound;
        group.collector.finish(simd);
        for lane in set_bits(lanes) {
            let (values, ids) = group.collector.answer(lane);
            sink(Found { query: self.queries.ids(leaf)[lane] as usize, values, rows: ids })?;
        }
        Ok(group.visits)
    }

    #[inline(always)]
    fn pool<S: Simd, const D: usize>(
        &self,
        simd: S,
        Asking { leaf, lanes, bounds }: Asking,
        scratch: &mut Scratch,
        sink: Sink,
    ) -> Result<usize> {
        let has_count = !matches!(self.want, Want::Within(_));
        let mut walk = self.walk(leaf, lanes, bounds);
        let widen = |bound: f64| largest_square_within((bound.max(0.0) * GUESS_FACTOR).sqrt());
        let guess = if has_count { bounds.map(widen) } else { *bounds };
        let mut group = self.group::<_, D>(leaf, guess, &scratch.middle, &mut scratch.pools);
        while walk.lanes != 0 {
            for lane in set_bits(walk.lanes) {
                group.collector[lane].reset(self.want, group.bound[lane]);
            }
            self.tree.walk(simd, walk, &mut group, &mut scratch.stack)?;
            for lane in set_bits(std::mem::take(&mut walk.lanes)) {
                if has_count && !group.collector[lane].has_enough() && group.bound[lane] < UNBOUNDED
                {
                    walk.lanes |= 1 << lane;
                    group.bound[lane] = UNBOUNDED;
                }
            }
        }
        for lane in set_bits(lanes) {
            let (values, ids) = group.collector[lane].finish(simd);
            sink(Found { query: self.queries.ids(leaf)[lane] as usize, values, rows: ids })?;
            bounds[lane] = group.collector[lane].bound;
        }
        Ok(group.visits)
    }
}

fn is_one_point(leaf: &[Block]) -> bool {
    leaf.iter().all(|column| column.iter().all(|&x| x == column[0]))
}

/// Whether a group of the tree's own points visits at most this many leaves, in a small trial.
pub(super) fn visits_at_most(tree: &Tree, want: Want, most: f64, run: &Run) -> Result<bool> {
    const TRIALS: usize = 8;
    let task = Task { tree, periods: None, queries: tree, want, forward_only: false, outputs: &[] };
    let (mut scratch, mut visits) = (Scratch::default(), 0);
    for trial in 0..TRIALS {
        // Golden-ratio steps avoid the corners that equal steps through a kd-tree land on.
        let leaf = (((trial + 1) as f64 * 0.618).fract() * tree.leaf_count() as f64) as usize;
        visits += task.answer(leaf..leaf + 1, &mut scratch, run, &mut |_| Ok(()))?;
        if visits as f64 > most * TRIALS as f64 {
            return Ok(false);
        }
    }
    Ok(true)
}
