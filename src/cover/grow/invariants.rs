//! What holds after each step, by brute force and without the friends. Debug builds assert it.
//!
//! A claim about all pairs would take quadratic time, so one side of it is a sample.

use super::adults::TINY;
use super::befriend::reach;
use super::context::Context;
use super::net::{Births, Net, Queue};
use crate::cover::ids::{Place, Slot};
use crate::kernel::distance::distance;

const SAMPLE_SIZE: usize = 8;

/// After step 1, a cell's queue holds each child beyond the radius once, and no other.
pub(super) fn orphans_are_the_uncovered(net: &Net, queues: &[Queue], context: Context) -> bool {
    net.cells.iter().zip(queues).all(|(cell, queue)| {
        let mut queued: Vec<usize> = queue.iter().map(|seat| seat.index()).collect();
        queued.sort_unstable();
        let is_uncovered = |&seat: &usize| cell.children[seat].gap > context.radius;
        (0..cell.children.len()).filter(is_uncovered).eq(queued)
    })
}

/// After step 2, a new adult is more than the radius from every other adult.
pub(super) fn newborns_are_separated(net: &Net, births: &Births, context: Context) -> bool {
    let older = net.cells.iter().map(|cell| cell.adult);
    let adults = older.chain(births.newborns.iter().map(|newborn| newborn.slot));
    sample(&births.newborns).all(|newborn| {
        let mut others = adults.clone().filter(|&adult| adult != newborn.slot);
        others.all(|adult| between(adult, newborn.slot, context) > context.radius)
    })
}

/// Once the moves are made, every child is within the radius of its guardian.
pub(super) fn children_are_covered(net: &Net, context: Context) -> bool {
    net.cells.iter().all(|cell| {
        let mut gaps = cell.children.iter().map(|child| between(child.slot, cell.adult, context));
        cell.radius <= context.radius && gaps.all(|gap| gap <= cell.radius)
    })
}

/// After step 3, no adult is nearer to a child than its guardian, but for rounding.
pub(super) fn guardians_are_nearest(net: &Net, context: Context) -> bool {
    sample(&net.cells).filter_map(|cell| cell.children.last()).all(|child| {
        let least = child.gap * (1.0 - 1e-9) - TINY;
        net.cells.iter().all(|cell| between(child.slot, cell.adult, context) >= least)
    })
}

/// After step 4, cells within reach of each other are friends, unless the tree is complete.
pub(super) fn near_cells_are_friends(net: &Net, context: Context) -> bool {
    net.widest == 0.0
        || sample(&net.cells).all(|cell| {
            let friends = &net.families[cell.family.index()].friends;
            net.cells.iter().enumerate().all(|(place, other)| {
                let limit = cell.radius + other.radius + reach(context);
                between(cell.adult, other.adult, context) > limit
                    || friends.contains(&Place::new(place).block())
            })
        })
}

fn sample<T>(items: &[T]) -> impl Iterator<Item = &T> {
    items.iter().step_by(1 + items.len() / SAMPLE_SIZE)
}

fn between(a: Slot, b: Slot, context: Context) -> f64 {
    distance(context.store.point(a), context.store.point(b))
}
