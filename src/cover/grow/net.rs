//! One level as the steps see it: adults, their children and their friends.
//!
//! ```text
//! place:      0     1     2     3     4   |   5     6
//! adults:   adult adult adult adult adult | adult adult    newborns join at the end
//! cells:    cell  cell  cell  cell  cell  |                and get cells in `regroup`
//! families: [ family 0 ] [   family 1   ] |
//! ```
//! A *cell* is an adult with its children. A *family* is the successors of one adult of the level
//! before, their *elder*; these *siblings* are adjacent, and share a list of friends.

use std::sync::Arc;

use super::adults::{Adults, Places, Succession};
use super::context::Store;
use crate::cover::ids::{BlockId, FamilyId, Place, Rank, Row, Seat, Slot};
use crate::kernel::distance::distance;

pub(super) struct Net {
    /// The adults that can still gain or lose a child.
    pub adults: Adults,
    pub cells: Vec<Cell>,
    pub families: Vec<Family>,
    /// All adults, also those that no longer matter.
    pub adult_count: usize,
    /// The largest radius of a cell. At 0 the tree is complete.
    pub widest: f64,
}

pub(super) struct Cell {
    pub adult: Slot,
    pub rank: Rank,
    pub family: FamilyId,
    /// The largest gap of a child.
    pub radius: f64,
    /// Without the adult itself.
    pub children: Vec<Child>,
}

#[derive(Clone, Copy)]
pub(super) struct Child {
    pub slot: Slot,
    /// The distance to its guardian; NaN once it has left the cell.
    pub gap: f64,
}

pub(super) struct Family {
    pub elder: Slot,
    /// The children of all siblings lie this close to the elder.
    pub radius: f64,
    /// The blocks of [`Net::adults`] that hold all friends of all siblings.
    pub friends: Arc<[BlockId]>,
}

/// One guardian's orphans, in the order in which they get their chance to become adults.
pub(super) type Queue = Vec<Seat>;

/// A child on its way to a new guardian, with its gap to that guardian.
#[derive(Clone, Copy)]
pub(super) struct Move {
    pub child: Child,
    pub to: Place,
}

/// The new adults of a level.
pub(super) struct Births {
    /// In order of birth, which is the order of their places.
    pub newborns: Vec<Newborn>,
    /// For each cell, the places of the newborns that were its children.
    pub by_cell: Vec<Places>,
}

pub(super) struct Newborn {
    pub slot: Slot,
    pub predecessor: Place,
}

impl Net {
    /// Level 0.
    pub fn of_root(store: &Store, root: Row) -> Self {
        let adult = store.slots().find(|&slot| store.row(slot) == root).expect("the root is a row");
        let center = store.point(adult);
        let child = |slot| Child { slot, gap: distance(store.point(slot), center) };
        let mut children: Vec<Child> = store.slots().map(child).collect();
        children.remove(adult.index());
        let mut cell = Cell { adult, rank: Rank(0), family: FamilyId(0), radius: 0.0, children };
        cell.measure();
        let radius = cell.radius;
        let mut adults = Adults::new(store.dim());
        adults.push(center, root, radius);
        let family = Family { elder: adult, radius, friends: Arc::new([BlockId(0)]) };
        Self { adults, cells: vec![cell], families: vec![family], adult_count: 1, widest: radius }
    }
}

impl Cell {
    /// Brings the radius up to date with the children.
    pub fn measure(&mut self) {
        self.radius = self.children.iter().map(|child| child.gap).fold(0.0, f64::max);
    }

    /// Removes the children that have left. The others keep their order, but not their seats.
    #[inline(always)]
    pub fn remove_leavers(&mut self) {
        self.children.retain(|child| !child.gap.is_nan());
    }

    /// Whether a child is beyond half the level's radius, and so may be nearer to another adult.
    #[inline(always)]
    pub fn has_teens(&self, level_radius: f64) -> bool {
        self.radius > level_radius / 2.0
    }
}

impl Child {
    /// Marks the child for [`Cell::remove_leavers`].
    #[inline(always)]
    pub fn leave(&mut self) {
        self.gap = f64::NAN;
    }
}

impl Births {
    /// The way from the older adults to the newborns so far, all in `adults`.
    #[inline(always)]
    pub fn succession<'a>(&'a self, adults: &'a Adults) -> Succession<'a> {
        Succession { elders: adults, successors: &self.by_cell, overhang: 0.0 }
    }
}
