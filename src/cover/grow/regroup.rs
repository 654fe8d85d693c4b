//! Between steps 3 and 4: the births and moves are carried out, and the cells get their new places.

use std::mem;

use fearless_simd::{dispatch, prelude::*};

use super::adults::{Adults, Places};
use super::context::Context;
use super::net::{Births, Cell, Family, Move, Net};
use super::schedule::CancelCheck;
use crate::base::error::Result;
use crate::cover::ids::{FamilyId, Place, Rank};
use crate::kernel::distance::distance;

/// What step 4 needs of the level before.
pub(super) struct Previous {
    pub elders: Adults,
    /// For each elder, the new places of its successors.
    pub successors: Vec<Places>,
}

/// Makes each elder and its newborns a family, and leaves out the cells that can no longer matter.
/// Until step 4, a family has its elder's friends, which are blocks of the previous elders.
pub(super) fn regroup<const D: usize>(
    net: &mut Net,
    births: Births,
    moves: Vec<Vec<Move>>,
    context: Context,
) -> Result<Previous> {
    let may_adopt = (!context.options.exchange_teens)
        .then(|| dispatch!(context.run.level, simd => near_children::<_, D>(simd, net, context)));
    let elder_count = net.cells.len();
    settle(net, &births, moves, context)?;

    let elders = mem::replace(&mut net.adults, Adults::new(context.store.dim()));
    let (mut cells, old_families) = (mem::take(&mut net.cells), mem::take(&mut net.families));
    net.cells.reserve(cells.len());
    net.widest = 0.0;
    let (mut successors, mut cancel_check) =
        (Vec::with_capacity(elder_count), CancelCheck::new(context.run));
    for elder in (0..elder_count).map(Place::new) {
        let Cell { adult, family, .. } = cells[elder.index()];
        let may_adopt = may_adopt.as_ref().is_some_and(|is_near| is_near[elder.index()]);
        let (first, mut radius) = (net.adults.next_place(), 0.0_f64);
        for sibling in std::iter::once(elder).chain(births.by_cell[elder.index()].iter()) {
            cancel_check.spend(context.store.dim())?;
            let cell = &mut cells[sibling.index()];
            if cell.radius > 0.0 || may_adopt {
                let offset = distance(context.store.point(cell.adult), context.store.point(adult));
                radius = radius.max(offset + cell.radius);
                add_adult(net, cell, context);
            }
        }
        let siblings = net.adults.places_from(first);
        successors.push(siblings);
        if !siblings.is_empty() {
            let friends = old_families[family.index()].friends.clone();
            net.families.push(Family { elder: adult, radius, friends });
        }
    }
    Ok(Previous { elders, successors })
}

/// Gives each newborn a cell, and each moving child its new guardian.
fn settle(net: &mut Net, births: &Births, moves: Vec<Vec<Move>>, context: Context) -> Result<()> {
    let mut arrivals = vec![0u32; net.adults.len()];
    moves.iter().flatten().for_each(|moving| arrivals[moving.to.index()] += 1);

    net.cells.reserve(births.newborns.len());
    for newborn in &births.newborns {
        let family = net.cells[newborn.predecessor.index()].family;
        let children = Vec::with_capacity(arrivals[net.cells.len()] as usize);
        let rank = Rank::new(net.adult_count);
        net.cells.push(Cell { adult: newborn.slot, rank, family, radius: 0.0, children });
        net.adult_count += 1;
    }
    for part in moves {
        context.run.check()?;
        part.into_iter().for_each(|Move { child, to }| net.cells[to.index()].children.push(child));
    }
    for (cell, arrivals) in net.cells.iter_mut().zip(arrivals) {
        // Only teens leave, so every other cell is as it was.
        if arrivals > 0 || cell.has_teens(context.radius) {
            cell.measure();
        }
    }
    Ok(())
}

/// Moves a cell to the next place of the new level, in the family that is being formed.
fn add_adult(net: &mut Net, cell: &mut Cell, Context { store, .. }: Context) {
    let mut children = mem::take(&mut cell.children);
    if children.capacity() > 4 * children.len() {
        children.shrink_to_fit();
    }
    net.adults.push(store.point(cell.adult), store.row(cell.adult), cell.radius);
    net.cells.push(Cell { children, family: FamilyId::new(net.families.len()), ..*cell });
    net.widest = net.widest.max(cell.radius);
}

/// For each place, whether its cell comes within the radius of a cell that has children to lose.
/// Where teens are not exchanged, its successors may yet adopt, even if they have no child now.
#[inline(always)]
fn near_children<S: Simd, const D: usize>(simd: S, net: &Net, context: Context) -> Vec<bool> {
    let mut is_near = vec![false; net.adults.len()];
    for cell in net.cells.iter().filter(|cell| cell.radius > 0.0) {
        let (center, reach) = (context.store.point(cell.adult), cell.radius + context.radius);
        for &block in net.families[cell.family.index()].friends.iter() {
            for place in block.places(net.adults.near::<S, D>(simd, block, center, reach)) {
                is_near[place.index()] = true;
            }
        }
    }
    is_near
}
