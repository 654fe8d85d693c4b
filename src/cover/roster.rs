//! The adults that still matter, in blocks of eight, and the vector searches among them.
//! A list of friends is a list of such blocks.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*, u64x8};

use crate::kernel::distance::{Space, with_equal_roots};
use crate::kernel::{Block, FAR, LANES, NONE, UNBOUNDED, bits, load, set_bits, splat};

/// The bounds on where friends lie are tight, so they are padded against rounding.
const PADDING: f64 = 1.0 + 1e-9;
/// Distances below this lose their digits to underflow.
const TINY: f64 = 1e-150;

#[derive(Default)]
pub(super) struct Roster {
    dim: usize,
    len: usize,
    /// For each block, a column for each axis and then the radius of each adult's cell.
    columns: Vec<Block>,
    rows: Vec<u32>,
}

impl Roster {
    pub fn new(dim: usize) -> Self {
        Self { dim, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push(&mut self, point: &[f64], row: u32, radius: f64) {
        let (block, lane) = (self.len / LANES, self.len % LANES);
        if lane == 0 {
            self.columns.resize(self.columns.len() + self.dim, [FAR; LANES]);
            self.columns.push([0.0; LANES]);
            self.rows.extend([NONE; LANES]);
        }
        let columns = &mut self.columns[block * (self.dim + 1)..];
        columns.iter_mut().zip(point).for_each(|(column, &x)| column[lane] = x);
        columns[self.dim][lane] = radius;
        self.rows[self.len] = row;
        self.len += 1;
    }

    pub fn row(&self, adult: usize) -> u32 {
        self.rows[adult]
    }

    #[inline(always)]
    fn squares<S: Simd, const D: usize>(&self, simd: S, block: u32, point: &[f64]) -> f64x8<S> {
        let space = Space::<D>::new(self.dim, None);
        space.to_point(simd, &self.columns[block as usize * (space.dim() + 1)..], point)
    }

    /// The adults of a block whose cells may come within `reach` of a point.
    #[inline(always)]
    pub fn near<S: Simd, const D: usize>(
        &self,
        simd: S,
        block: u32,
        point: &[f64],
        reach: f64,
    ) -> u8 {
        let radii = load(simd, &self.columns[block as usize * (self.dim + 1) + self.dim]);
        let limit = (radii + (reach + TINY)) * PADDING;
        bits(self.squares::<S, D>(simd, block, point).simd_le((limit * limit).min(UNBOUNDED)))
    }

    /// Keeps the blocks for which [`Self::near`] finds an adult.
    #[inline(always)]
    pub fn retain_near<S: Simd, const D: usize>(
        &self,
        simd: S,
        blocks: &mut Vec<u32>,
        point: &[f64],
        reach: f64,
    ) {
        let mut kept = 0;
        for place in 0..blocks.len() {
            blocks[kept] = blocks[place];
            kept += usize::from(self.near::<S, D>(simd, blocks[place], point, reach) != 0);
        }
        blocks.truncate(kept);
    }

    /// Whether any adult of these blocks has a square of at most `square` to the point.
    #[inline(always)]
    pub fn any_within<S: Simd, const D: usize>(
        &self,
        simd: S,
        blocks: impl Iterator<Item = u32>,
        point: &[f64],
        square: f64,
    ) -> bool {
        for block in blocks {
            if self.squares::<S, D>(simd, block, point).simd_le(square).any_true() {
                return true;
            }
        }
        false
    }

    /// The distance to the nearest adult of these blocks, and that adult; the lowest row at a tie.
    #[inline(always)]
    pub fn nearest<S: Simd, const D: usize>(
        &self,
        simd: S,
        blocks: &[u32],
        point: &[f64],
    ) -> (f64, usize) {
        let (mut first, mut second) = (splat(simd, f64::INFINITY), splat(simd, f64::INFINITY));
        let mut winners = u64x8::splat(simd, 0);
        for &block in blocks {
            let squares = self.squares::<S, D>(simd, block, point);
            winners = squares.simd_lt(first).select(u64x8::splat(simd, block.into()), winners);
            (first, second) = (first.min(squares), second.min(first.max(squares)));
        }
        let least = first.reduce_min();
        let close = bits(first.simd_le(with_equal_roots(least)));
        if close.is_power_of_two() && !second.simd_le(with_equal_roots(least)).any_true() {
            let lane = close.trailing_zeros() as usize;
            return (least.sqrt(), winners[lane] as usize * LANES + lane);
        }
        let mut best = (f64::INFINITY, NONE, 0);
        for &block in blocks {
            let squares = self.squares::<S, D>(simd, block, point);
            for lane in set_bits(bits(squares.simd_le(with_equal_roots(least)))) {
                let adult = block as usize * LANES + lane;
                let candidate = (squares[lane].sqrt(), self.rows[adult], adult);
                best = if candidate < best { candidate } else { best };
            }
        }
        (best.0, best.2)
    }
}

/// The way from the adults of one roster to their successors in another, or in the same.
#[derive(Clone, Copy)]
pub(super) struct Succession<'a> {
    pub elders: &'a Roster,

    /// For each elder, the places of its successors among the heirs.
    pub ranges: &'a [Range<u32>],
    /// The most by which an heir's cell sticks out of its elder's.
    pub overhang: f64,
}

impl Succession<'_> {
    /// Lists the blocks of heirs whose cells may come within `reach` of a point, looking only at the
    /// successors of the elders in `friends`.
    #[inline(always)]
    pub fn gather<S: Simd, const D: usize>(
        self,
        simd: S,
        friends: &[u32],
        point: &[f64],
        reach: f64,
        blocks: &mut Vec<u32>,
    ) {
        blocks.clear();
        let mut previous = NONE;
        for &friend in friends {
            for lane in
                set_bits(self.elders.near::<S, D>(simd, friend, point, reach + self.overhang))
            {
                let Some(range) = self.ranges.get(friend as usize * LANES + lane) else { continue };
                for block in blocks_of(range.clone()) {
                    if block != previous {
                        blocks.push(block);
                    }
                    previous = block;
                }
            }
        }
    }
}

/// The blocks that hold these adults.
#[inline(always)]
pub(super) fn blocks_of(adults: Range<u32>) -> Range<u32> {
    if adults.is_empty() {
        0..0
    } else {
        adults.start / LANES as u32..adults.end.div_ceil(LANES as u32)
    }
}
