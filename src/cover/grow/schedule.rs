//! When work is done and when its data is fetched. Only the guardians' order affects a result.

use super::context::Store;
use super::net::{Cell, Net, Queue};
use crate::base::error::Result;
use crate::base::memory::prefetch;
use crate::base::run::Run;
use crate::cover::ids::{FamilyId, Place, Rank};

/// Turns by which data is fetched before it is needed.
const AHEAD: usize = 3;
/// Steps, of a nanosecond or so each, between two looks for Ctrl-C.
const STEPS_PER_CHECK: usize = 1 << 20;

pub(super) fn cells_per_task(cells: &[Cell]) -> usize {
    cells.len().div_ceil(64)
}

/// Lets a long loop be cancelled, at no cost to its single steps.
pub(super) struct CancelCheck<'a> {
    run: &'a Run<'a>,
    steps: usize,
}

impl<'a> CancelCheck<'a> {
    pub fn new(run: &'a Run<'a>) -> Self {
        Self { run, steps: 0 }
    }

    #[inline(always)]
    pub fn spend(&mut self, steps: usize) -> Result<()> {
        self.steps += steps;
        if self.steps < STEPS_PER_CHECK {
            return Ok(());
        }
        self.steps = 0;
        self.run.check()
    }
}

/// The guardians that have orphans, oldest first.
pub(super) struct GuardiansByAge(Vec<Guardian>);

#[derive(Clone, Copy)]
pub(super) struct Guardian {
    pub place: Place,
    family: FamilyId,
    rank: Rank,
    /// Its position in that order.
    turn: u32,
}

impl GuardiansByAge {
    pub fn new(cells: &[Cell], queues: &[Queue]) -> Self {
        let mut guardians = Vec::new();
        for (index, &Cell { family, rank, .. }) in cells.iter().enumerate() {
            if !queues[index].is_empty() {
                guardians.push(Guardian { place: Place::new(index), family, rank, turn: 0 });
            }
        }
        guardians.sort_unstable_by_key(|guardian| guardian.rank);
        guardians.iter_mut().zip(0..).for_each(|(guardian, turn)| guardian.turn = turn);
        Self(guardians)
    }

    /// The guardians in order, cut wherever the family changes.
    pub fn siblings(&self) -> impl Iterator<Item = &[Guardian]> {
        self.0.chunk_by(|a, b| a.family == b.family)
    }

    /// The order of birth jumps about in memory, but is known ahead.
    #[inline(always)]
    pub fn prefetch_after(&self, guardian: &Guardian, net: &Net, queues: &[Queue]) {
        let upcoming = self.0.get(guardian.turn as usize + AHEAD..);
        if let Some([soon, later, ..]) = upcoming {
            prefetch(&net.cells[later.place.index()]);
            prefetch(&queues[later.place.index()]);
            prefetch(&net.cells[soon.place.index()].children[0]);
            prefetch(&queues[soon.place.index()][0]);
            prefetch(&net.families[soon.family.index()]);
        }
    }
}

/// Fetches the orphans that wait behind position `turn` of a cell's queue.
#[inline(always)]
pub(super) fn prefetch_orphans(queue: &Queue, turn: usize, cell: &Cell, store: &Store) {
    if let Some([soon, .., later]) = queue.get(turn + AHEAD..turn + 3 * AHEAD) {
        prefetch(&cell.children[later.index()]);
        prefetch(&store.point(cell.children[soon.index()].slot)[0]);
    }
}
