//! The two lowest bounds at each point of a group.

use fearless_simd::{dispatch, prelude::*};

use super::bounds::{Bounds, TILE, pair_starts};
use super::sketch::{Column, GROUP, Group};
use crate::base::error::Result;
use crate::base::run::Run;

#[derive(Default)]
pub(super) struct TwoLowest {
    first: Column,
    pub second: Column,
    /// The place among the bounded pieces of the one with the lowest bound.
    pub winner: [u32; GROUP],
}

impl TwoLowest {
    /// Ranks in place: in few dimensions, moving the result costs a good part of making it.
    pub fn rank(&mut self, bounds: &Bounds, group: Group, run: &Run) -> Result<()> {
        dispatch!(run.level, simd => self.fill(simd, bounds, group));
        bounds.check(run)
    }

    #[inline(always)]
    fn fill<S: Simd>(&mut self, simd: S, bounds: &Bounds, group: Group) {
        for start in pair_starts::<S>() {
            let [mut first, mut second] = [[S::f32s::splat(simd, f32::INFINITY); 2]; 2];
            let mut winner = [S::u32s::splat(simd, 0); 2];
            for tile in 0..bounds.tile_count() {
                let values = bounds.tile(simd, tile, group, start);
                for half in 0..2 {
                    for (place, values) in values.iter().enumerate() {
                        let value = values[half];
                        let piece = S::u32s::splat(simd, (tile * TILE + place) as u32);
                        winner[half] = value.simd_lt(first[half]).select(piece, winner[half]);
                        second[half] = second[half].min(first[half].max(value));
                        first[half] = first[half].min(value);
                    }
                }
            }
            for half in 0..2 {
                let lanes = start + half * S::f32s::LEN..start + (half + 1) * S::f32s::LEN;
                first[half].store_slice(&mut self.first[lanes.clone()]);
                second[half].store_slice(&mut self.second[lanes.clone()]);
                winner[half].store_slice(&mut self.winner[lanes]);
            }
        }
    }

    /// Sets the pieces that hold the points against the lowest two, and returns the bits of the
    /// points that stay with theirs. Whichever pieces are not tried next join the `rivals`.
    ///
    /// A holder with an infinite penalty has changed: it defends nothing, and is no rival.
    #[inline(always)]
    pub fn defend<S: Simd>(
        &self,
        simd: S,
        powers: &Column,
        penalties: &Column,
        rivals: &mut Column,
    ) -> u64 {
        let mut stay = 0;
        for start in (0..GROUP / S::f32s::LEN).map(|register| register * S::f32s::LEN) {
            let lanes =
                |column: &Column| S::f32s::from_slice(simd, &column[start..][..S::f32s::LEN]);
            let (first, power) = (lanes(&self.first), lanes(powers).min(f32::MAX));
            // The powers were rounded to float32.
            let slack = power.abs() * (2.0 * f32::EPSILON) + f32::MIN_POSITIVE;
            let held = power + lanes(penalties);
            let stays = first.simd_gt(held + slack);
            let rival = stays.select(first, lanes(&self.second).min(held - slack));
            lanes(rivals).min(rival).store_slice(&mut rivals[start..][..S::f32s::LEN]);
            stay |= stays.to_bitmask() << start;
        }
        stay
    }
}
