//! Step 2: each orphan in turn is adopted by an adult within the radius, or else emancipated.
//!
//! An emancipated orphan is an adult at once, and can adopt those behind it. So this step alone
//! depends on its order, and runs on one thread.

use fearless_simd::{dispatch, prelude::*};

use super::adults::{Adults, Places};
use super::context::Context;
use super::nearby::NearbyNewborns;
use super::net::{Births, Child, Move, Net, Newborn, Queue};
use super::schedule::{CancelCheck, GuardiansByAge, prefetch_orphans};
use crate::base::error::Result;
use crate::cover::ids::{BlockId, Place};
use crate::kernel::distance::largest_square_within;

/// Adds the new adults, and takes them and the adopted out of their cells.
pub(super) fn adopt_or_emancipate<const D: usize>(
    net: &mut Net,
    queues: Vec<Queue>,
    context: Context,
) -> Result<(Births, Vec<Move>)> {
    let mut adoption = Adoption {
        births: Births { newborns: Vec::new(), by_cell: vec![Places::NOBODY; net.cells.len()] },
        adoptions: Vec::new(),
        squared_radius: largest_square_within(context.radius),
        cancel_check: CancelCheck::new(context.run),
        context,
    };
    dispatch!(context.run.level, simd => adoption.decide_all::<_, D>(simd, net, &queues))?;
    Ok((adoption.births, adoption.adoptions))
}

enum Fate {
    /// No adult is within the radius.
    Emancipated,
    /// The nearest adult is within the radius.
    Adopted { by: Place, gap: f64 },
    /// Some adult is within the radius. The orphan is a teen, so step 3 will find the nearest.
    AdoptedInExchange,
}

/// The decisions about the orphans so far.
struct Adoption<'a> {
    births: Births,
    adoptions: Vec<Move>,
    squared_radius: f64,
    cancel_check: CancelCheck<'a>,
    context: Context<'a>,
}

impl Adoption<'_> {
    /// Goes through the guardians, oldest first.
    #[inline(always)]
    fn decide_all<S: Simd, const D: usize>(
        &mut self,
        simd: S,
        net: &mut Net,
        queues: &[Queue],
    ) -> Result<()> {
        let (context, mut nearby) = (self.context, NearbyNewborns::default());
        let guardians = GuardiansByAge::new(&net.cells, queues);
        for siblings in guardians.siblings() {
            let first = &net.cells[siblings[0].place.index()];
            let (family, alone) = (&net.families[first.family.index()], siblings.len() == 1);
            let newborns = self.births.succession(&net.adults);
            nearby.search::<S, D>(simd, newborns, family, alone.then_some(first), context);

            for guardian in siblings {
                guardians.prefetch_after(guardian, net, queues);
                let place = guardian.place;
                let cell = &net.cells[place.index()];
                let adopters = nearby.near::<S, D>(simd, &net.adults, cell, context);
                if !context.options.exchange_teens {
                    add_older_adopters::<S, D>(simd, net, place, adopters, context);
                }
                let born =
                    self.decide_queue::<S, D>(simd, net, place, &queues[place.index()], adopters)?;
                self.births.by_cell[place.index()] = born;
                nearby.add(born);
            }
        }
        Ok(())
    }

    /// Goes through one guardian's orphans, and returns the places of those that became adults.
    #[inline(always)]
    fn decide_queue<S: Simd, const D: usize>(
        &mut self,
        simd: S,
        Net { adults, cells, .. }: &mut Net,
        guardian: Place,
        queue: &Queue,
        adopters: &mut Vec<BlockId>,
    ) -> Result<Places> {
        let (store, cell) = (self.context.store, &mut cells[guardian.index()]);
        let first_born = adults.next_place();
        for (turn, seat) in queue.iter().enumerate() {
            prefetch_orphans(queue, turn, cell, store);
            let orphan = &mut cell.children[seat.index()];
            let (slot, point) = (orphan.slot, store.point(orphan.slot));
            let born = adults.places_from(first_born);
            self.cancel_check.spend((adopters.len() + born.blocks().len() + 1) * point.len())?;

            match self.decide::<S, D>(simd, point, adults, adopters, born) {
                Fate::Emancipated => {
                    adults.push(point, store.row(slot), 0.0);
                    self.births.newborns.push(Newborn { slot, predecessor: guardian });
                    orphan.leave();
                }
                Fate::Adopted { by, gap } => {
                    self.adoptions.push(Move { child: Child { slot, gap }, to: by });
                    orphan.leave();
                }
                Fate::AdoptedInExchange => {}
            }
        }
        cell.remove_leavers();
        Ok(adults.places_from(first_born))
    }

    /// Looks among `adopters`, and among the adults that were `born` from the same queue.
    #[inline(always)]
    fn decide<S: Simd, const D: usize>(
        &self,
        simd: S,
        orphan: &[f64],
        adults: &Adults,
        adopters: &mut Vec<BlockId>,
        born: Places,
    ) -> Fate {
        if self.context.options.exchange_teens {
            // The youngest come first, as the likeliest.
            let (youngest, others) = (born.blocks().rev(), adopters.iter().copied());
            let is_covered = adults.any_within::<S, D>(simd, youngest, orphan, self.squared_radius)
                || adults.any_within::<S, D>(simd, others, orphan, self.squared_radius);
            return if is_covered { Fate::AdoptedInExchange } else { Fate::Emancipated };
        }
        let others = adopters.len();
        adopters.extend(born.blocks());
        let (gap, by) = adults.nearest::<S, D>(simd, adopters, orphan);
        adopters.truncate(others);
        if gap <= self.context.radius { Fate::Adopted { by, gap } } else { Fate::Emancipated }
    }
}

/// After an exchange of teens no older adult is nearer to an orphan than its guardian, so only
/// newborns can adopt. Without one, the guardian's friends can too.
#[inline(always)]
fn add_older_adopters<S: Simd, const D: usize>(
    simd: S,
    net: &Net,
    guardian: Place,
    adopters: &mut Vec<BlockId>,
    context: Context,
) {
    let cell = &net.cells[guardian.index()];
    let (center, reach) = (context.store.point(cell.adult), cell.radius + context.radius);
    for &block in net.families[cell.family.index()].friends.iter() {
        if net.adults.near::<S, D>(simd, block, center, reach) != 0 {
            adopters.push(block);
        }
    }
}
