//! Step 3: each teen, a child beyond half the radius, moves to its nearest adult.
//!
//! Adults are more than the radius apart, so any other child has its nearest already. Guardians
//! were nearest in the level before, so only a newborn can take a teen.

use fearless_simd::{dispatch, prelude::*};

use super::adults::{Adults, Succession};
use super::context::Context;
use super::nearby::NearbyNewborns;
use super::net::{Births, Cell, Child, Family, Move, Net};
use super::schedule::{CancelCheck, cells_per_task};
use crate::base::error::Result;
use crate::cover::ids::BlockId;

/// Takes the teens that move out of their cells. The moves come in parts, in the cells' order.
pub(super) fn exchange_teens<const D: usize>(
    Net { adults, cells, families, .. }: &mut Net,
    births: &Births,
    context: Context,
) -> Result<Vec<Vec<Move>>> {
    let exchange = Exchange { adults, families, newborns: births.succession(adults), context };
    let (run, task_size) = (context.run, cells_per_task(cells));
    let tasks = cells.chunks_mut(task_size);
    run.map_with(tasks, NearbyNewborns::default, |nearby, cells| exchange.task::<D>(cells, nearby))
}

struct Exchange<'a> {
    adults: &'a Adults,
    families: &'a [Family],
    newborns: Succession<'a>,
    context: Context<'a>,
}

impl Exchange<'_> {
    fn task<const D: usize>(
        &self,
        cells: &mut [Cell],
        nearby: &mut NearbyNewborns,
    ) -> Result<Vec<Move>> {
        dispatch!(self.context.run.level, simd => self.in_cells::<_, D>(simd, cells, nearby))
    }

    #[inline(always)]
    fn in_cells<S: Simd, const D: usize>(
        &self,
        simd: S,
        cells: &mut [Cell],
        nearby: &mut NearbyNewborns,
    ) -> Result<Vec<Move>> {
        let (context, radius) = (self.context, self.context.radius);
        let (mut moves, mut cancel_check) = (Vec::new(), CancelCheck::new(context.run));
        for siblings in cells.chunk_by_mut(|a, b| a.family == b.family) {
            let mut with_teens = siblings.iter().filter(|cell| cell.has_teens(radius));
            let Some(first) = with_teens.next() else { continue };
            let (family, alone) =
                (&self.families[first.family.index()], with_teens.next().is_none());
            nearby.search::<S, D>(simd, self.newborns, family, alone.then_some(first), context);

            for cell in siblings.iter_mut().filter(|cell| cell.has_teens(radius)) {
                let rivals = nearby.near::<S, D>(simd, self.adults, cell, context);
                if !rivals.is_empty() {
                    self.in_cell::<S, D>(simd, cell, rivals, &mut moves, &mut cancel_check)?;
                }
            }
        }
        Ok(moves)
    }

    #[inline(always)]
    fn in_cell<S: Simd, const D: usize>(
        &self,
        simd: S,
        cell: &mut Cell,
        rivals: &[BlockId],
        moves: &mut Vec<Move>,
        cancel_check: &mut CancelCheck,
    ) -> Result<()> {
        let Context { store, radius, .. } = self.context;
        for teen in cell.children.iter_mut().filter(|child| child.gap > radius / 2.0) {
            cancel_check.spend(rivals.len() * store.dim())?;
            let (gap, rival) = self.adults.nearest::<S, D>(simd, rivals, store.point(teen.slot));
            let wins_a_tie = || self.adults.row(rival) < store.row(cell.adult);
            if gap < teen.gap || (gap == teen.gap && wins_a_tie()) {
                moves.push(Move { child: Child { slot: teen.slot, gap }, to: rival });
                teen.leave();
            }
        }
        cell.remove_leavers();
        Ok(())
    }
}
