//! Finds the newborns that may come within the radius of a cell's children.
//!
//! A newborn lay in its predecessor's cell, so it is enough to look at the successors of friends.
//! Siblings share that search, and each then keeps the part that is near to it.

use fearless_simd::prelude::*;

use super::adults::{Adults, Places, Succession};
use super::context::Context;
use super::net::{Cell, Family};
use crate::cover::ids::BlockId;

#[derive(Default)]
pub(super) struct NearbyNewborns {
    near_siblings: Vec<BlockId>,
    near_cell: Vec<BlockId>,
}

impl NearbyNewborns {
    /// Searches around a whole family, or around the one cell that is `alone` in needing it.
    #[inline(always)]
    pub fn search<S: Simd, const D: usize>(
        &mut self,
        simd: S,
        newborns: Succession,
        family: &Family,
        alone: Option<&Cell>,
        context: Context,
    ) {
        let (center, extent) = match alone {
            Some(cell) => (cell.adult, cell.radius),
            None => (family.elder, family.radius),
        };
        let (center, reach) = (context.store.point(center), extent + context.radius);
        newborns.gather::<S, D>(simd, &family.friends, center, reach, &mut self.near_siblings);
    }

    /// Takes in adults that were born to one of the siblings since the search.
    #[inline(always)]
    pub fn add(&mut self, newborns: Places) {
        for block in newborns.blocks() {
            if self.near_siblings.last() != Some(&block) {
                self.near_siblings.push(block);
            }
        }
    }

    /// The blocks of newborns near one of the siblings.
    #[inline(always)]
    pub fn near<S: Simd, const D: usize>(
        &mut self,
        simd: S,
        adults: &Adults,
        cell: &Cell,
        context: Context,
    ) -> &mut Vec<BlockId> {
        let (center, reach) = (context.store.point(cell.adult), cell.radius + context.radius);
        self.near_cell.clone_from(&self.near_siblings);
        adults.retain_near::<S, D>(simd, &mut self.near_cell, center, reach);
        &mut self.near_cell
    }
}
