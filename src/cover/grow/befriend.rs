//! Step 4: each adult finds its friends among the successors of its predecessor's friends.
//!
//! Two cells are friends when their adults are within the two cells' radii plus a *reach* of
//! 2Rθ/(1 - θ), for the level's radius R and the ratio θ between radii. No cell is wider than R,
//! so friends are within the paper's T₃ = 2R/(1 - θ). The reach exceeds the next radius, Rθ, so
//! friends hold every adult whose successors can adopt an orphan or take a teen. And the reach of
//! the level before is 2R more, which is why friends descend from friends.

use std::sync::Arc;

use fearless_simd::{dispatch, prelude::*};

use super::adults::{Adults, Succession};
use super::context::Context;
use super::net::{Family, Net};
use super::regroup::Previous;
use crate::base::error::Result;
use crate::cover::ids::{BlockId, Place};

/// Entries of friend lists that may be stored for each point, and in any case.
const FRIENDS_PER_POINT: usize = 64;
const LEAST_FRIENDS: usize = 1 << 24;
const FAMILIES_PER_TASK: usize = 64;

pub(super) fn reach(Context { radius, options, .. }: Context) -> f64 {
    2.0 * radius * options.ratio / (1.0 - options.ratio)
}

/// Replaces the friends of each family's elder with the family's own.
pub(super) fn befriend<const D: usize>(
    Net { adults, families, widest, .. }: &mut Net,
    previous: &Previous,
    context: Context,
) -> Result<()> {
    if *widest == 0.0 {
        return Ok(());
    }
    // In high dimension nearly all are friends, and long lists give way to one list of everybody.
    let everybody: Arc<[BlockId]> = adults.places_from(Place(0)).blocks().collect();
    let longest = (LEAST_FRIENDS + FRIENDS_PER_POINT * context.store.len()) / families.len();

    let Previous { elders, successors } = previous;
    let search = FriendSearch {
        adults,
        from: Succession { elders, successors, overhang: context.radius },
        context,
    };
    context.run.map_with(families.chunks_mut(FAMILIES_PER_TASK), Vec::new, |found, families| {
        for family in families {
            dispatch!(context.run.level, simd => search.friends::<_, D>(simd, family, found));
            family.friends =
                if found.len() > longest { everybody.clone() } else { found[..].into() };
        }
        Ok(())
    })?;
    Ok(())
}

struct FriendSearch<'a> {
    adults: &'a Adults,
    from: Succession<'a>,
    context: Context<'a>,
}

impl FriendSearch<'_> {
    #[inline(always)]
    fn friends<S: Simd, const D: usize>(&self, simd: S, family: &Family, found: &mut Vec<BlockId>) {
        let center = self.context.store.point(family.elder);
        let reach_of_elder = family.radius + reach(self.context);
        self.from.gather::<S, D>(simd, &family.friends, center, reach_of_elder, found);
        self.adults.retain_near::<S, D>(simd, found, center, reach_of_elder);
    }
}
