//! Builds one level from the last, in the four steps of arXiv 1702.07959.
//!
//! Every point is a *child* of one adult, its *guardian*. A child beyond the level's radius is an
//! *orphan*, and one beyond half of it a *teen*. An adult's *successors* in the next level are
//! itself and its orphans that became adults, the *newborns*.
//!
//! | step | what it does | what then holds |
//! |---|---|---|
//! | [`shrink`] | finds the children that the new radius leaves out | they alone are uncovered |
//! | [`adopt`] | adopts or emancipates each of these orphans | adults are over a radius apart |
//! | [`exchange`] | moves teens to a nearer adult | every guardian is a nearest adult |
//! | [`befriend`] | finds who is near whom | the next level need look only at friends |
//!
//! [`invariants`] has the last column as code, which debug builds assert. [`regroup`] is only
//! bookkeeping: it carries out the decisions of steps 2 and 3.
//!
//! Two departures from the paper change no result. An adult leaves the [`Net`] once it can no
//! longer matter, so a level costs only what happens in it. And one list of friends, cut to the
//! cells' actual sizes, serves for the paper's three types, whose reaches differ.

mod adopt;
mod adults;
mod befriend;
mod context;
mod exchange;
mod invariants;
mod nearby;
mod net;
mod regroup;
mod schedule;
mod shrink;

use self::adopt::adopt_or_emancipate;
use self::befriend::befriend;
use self::context::{Context, Store};
use self::exchange::exchange_teens;
use self::net::{Births, Move, Net};
use self::regroup::regroup;
use self::shrink::shrink;
use super::cloud::PointCloud;
use super::history::{Birth, Record, Transfer};
use super::ids::{Rank, Row};
use super::options::CoverOptions;
use crate::base::error::Result;
use crate::base::run::Run;
use crate::kernel::with_dimension;

/// The newest level, in the form from which the next is built.
pub(super) struct LevelBuilder {
    options: CoverOptions,
    store: Store,
    net: Net,
    exponent: usize,
}

impl LevelBuilder {
    /// Level 0.
    pub fn new(cloud: &PointCloud, root: Row, options: CoverOptions, run: &Run) -> Result<Self> {
        let store = Store::new(cloud, run)?;
        Ok(Self { options, net: Net::of_root(&store, root), store, exponent: 0 })
    }

    pub fn exponent(&self) -> usize {
        self.exponent
    }

    pub fn is_finished(&self) -> bool {
        self.net.widest == 0.0
    }

    /// Goes on to the level of this radius. After an error the builder is of no more use.
    pub fn next_level(&mut self, radius: f64, run: &Run) -> Result<Record> {
        self.exponent += 1;
        let first_rank = Rank::new(self.net.adult_count);
        let (births, transfers) = if self.net.widest > radius {
            with_dimension!(self.store.dim(), D => self.four_steps::<D>(radius, run))?
        } else {
            // With no orphan there is no new adult, and so nobody moves.
            Default::default()
        };
        Ok(Record { first_rank, births, transfers, is_final: self.is_finished() })
    }

    /// `D` is the dimension where that is small, and otherwise 0.
    fn four_steps<const D: usize>(&mut self, radius: f64, run: &Run) -> Result<Changes> {
        let context = Context { store: &self.store, options: self.options, radius, run };
        let net = &mut self.net;

        let orphans = shrink(net, context)?;
        debug_assert!(invariants::orphans_are_the_uncovered(net, &orphans, context));

        let (births, adoptions) = adopt_or_emancipate::<D>(net, orphans, context)?;
        debug_assert!(invariants::newborns_are_separated(net, &births, context));

        // An exchange finds every orphan's adopter too, so step 2 has then listed no adoption.
        let moves = if self.options.exchange_teens {
            exchange_teens::<D>(net, &births, context)?
        } else {
            vec![adoptions]
        };
        let changes = changes_by_row(net, &births, &moves, &self.store);
        let previous = regroup::<D>(net, births, moves, context)?;
        debug_assert!(invariants::children_are_covered(net, context));
        debug_assert!(
            !self.options.exchange_teens || invariants::guardians_are_nearest(net, context)
        );

        befriend::<D>(net, &previous, context)?;
        debug_assert!(invariants::near_cells_are_friends(net, context));
        Ok(changes)
    }
}

type Changes = (Vec<Birth>, Vec<Transfer>);

/// Renames slots and places as rows, which still mean the same after this level.
fn changes_by_row(net: &Net, births: &Births, moves: &[Vec<Move>], store: &Store) -> Changes {
    let births = births.newborns.iter().map(|newborn| Birth {
        adult: store.row(newborn.slot),
        predecessor: net.adults.row(newborn.predecessor),
    });
    let mut transfers = Vec::with_capacity(moves.iter().map(Vec::len).sum());
    for part in moves {
        transfers.extend(part.iter().map(|Move { child, to }| Transfer {
            child: store.row(child.slot),
            guardian: net.adults.row(*to),
        }));
    }
    (births.collect(), transfers)
}
