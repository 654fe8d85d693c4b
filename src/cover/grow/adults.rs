//! The adults that still matter, in blocks of eight, and the vector searches among them.
//!
//! ```text
//! columns:  block 0: [x0..x7] [y0..y7] [radius0..radius7]   block 1: [x8..x15] ...
//! ```
//! The radius is that of the adult's cell. Empty lanes have the coordinates `FAR`.

use fearless_simd::{f64x8, prelude::*, u64x8};

use crate::cover::ids::{BlockId, Place, Row};
use crate::kernel::distance::{Space, with_equal_roots};
use crate::kernel::{Block, FAR, LANES, NONE, UNBOUNDED, bits, load, set_bits, splat};

/// The bounds on where friends lie are tight, so they are padded against rounding.
const PADDING: f64 = 1.0 + 1e-9;
/// Distances below this lose their digits to underflow.
pub(super) const TINY: f64 = 1e-150;

#[derive(Default)]
pub(super) struct Adults {
    dim: usize,
    columns: Vec<Block>,
    rows: Vec<Row>,
}

impl Adults {
    pub fn new(dim: usize) -> Self {
        Self { dim, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// The place that the next adult will get.
    #[inline(always)]
    pub fn next_place(&self) -> Place {
        Place::new(self.len())
    }

    /// The places from `first` to the last.
    #[inline(always)]
    pub fn places_from(&self, first: Place) -> Places {
        Places { first, end: self.next_place() }
    }

    pub fn push(&mut self, point: &[f64], row: Row, radius: f64) {
        let (block, lane) = (self.next_place().block(), self.len() % LANES);
        if lane == 0 {
            self.columns.resize(self.columns.len() + self.dim, [FAR; LANES]);
            self.columns.push([0.0; LANES]);
        }
        let columns = &mut self.columns[block.index() * (self.dim + 1)..];
        columns.iter_mut().zip(point).for_each(|(column, &x)| column[lane] = x);
        columns[self.dim][lane] = radius;
        self.rows.push(row);
    }

    #[inline(always)]
    pub fn row(&self, adult: Place) -> Row {
        self.rows[adult.index()]
    }

    #[inline(always)]
    fn squares<S: Simd, const D: usize>(&self, simd: S, block: BlockId, point: &[f64]) -> f64x8<S> {
        let space = Space::<D>::new(self.dim, None);
        space.to_point(simd, &self.columns[block.index() * (space.dim() + 1)..], point)
    }

    /// The lanes of a block whose cells may come within `reach` of a point.
    #[inline(always)]
    pub fn near<S: Simd, const D: usize>(
        &self,
        simd: S,
        block: BlockId,
        point: &[f64],
        reach: f64,
    ) -> u8 {
        let radii = load(simd, &self.columns[block.index() * (self.dim + 1) + self.dim]);
        let limit = (radii + (reach + TINY)) * PADDING;
        bits(self.squares::<S, D>(simd, block, point).simd_le((limit * limit).min(UNBOUNDED)))
    }

    /// Keeps the blocks for which [`Self::near`] finds an adult.
    #[inline(always)]
    pub fn retain_near<S: Simd, const D: usize>(
        &self,
        simd: S,
        blocks: &mut Vec<BlockId>,
        point: &[f64],
        reach: f64,
    ) {
        let mut kept = 0;
        for position in 0..blocks.len() {
            let block = blocks[position];
            blocks[kept] = block;
            kept += usize::from(self.near::<S, D>(simd, block, point, reach) != 0);
        }
        blocks.truncate(kept);
    }

    /// Whether any adult of these blocks has a square of at most `square` to the point.
    #[inline(always)]
    pub fn any_within<S: Simd, const D: usize>(
        &self,
        simd: S,
        blocks: impl Iterator<Item = BlockId>,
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
        blocks: &[BlockId],
        point: &[f64],
    ) -> (f64, Place) {
        // In each lane: the least square, the block that has it, and the next least.
        let (mut first, mut second) = (splat(simd, f64::INFINITY), splat(simd, f64::INFINITY));
        let mut winners = u64x8::splat(simd, 0);
        for &block in blocks {
            let squares = self.squares::<S, D>(simd, block, point);
            winners = squares.simd_lt(first).select(u64x8::splat(simd, block.0.into()), winners);
            (first, second) = (first.min(squares), second.min(first.max(squares)));
        }
        let least = first.reduce_min();
        let tied_up_to = with_equal_roots(least);
        let lanes = bits(first.simd_le(tied_up_to));
        if lanes.is_power_of_two() && !second.simd_le(tied_up_to).any_true() {
            let lane = lanes.trailing_zeros() as usize;
            return (least.sqrt(), BlockId::new(winners[lane] as usize).place(lane));
        }

        let mut best = (f64::INFINITY, Row(NONE), Place(0));
        for &block in blocks {
            let squares = self.squares::<S, D>(simd, block, point);
            for lane in set_bits(bits(squares.simd_le(tied_up_to))) {
                let adult = block.place(lane);
                let candidate = (squares[lane].sqrt(), self.row(adult), adult);
                best = if candidate < best { candidate } else { best };
            }
        }
        let (distance, _, adult) = best;
        (distance, adult)
    }
}

/// The way from the members of one [`Adults`] to their successors in another, or in the same.
#[derive(Clone, Copy)]
pub(super) struct Succession<'a> {
    pub elders: &'a Adults,
    /// For each elder, the places of its successors.
    pub successors: &'a [Places],
    /// The most by which a successor's cell sticks out of its elder's.
    pub overhang: f64,
}

impl Succession<'_> {
    /// Lists the blocks of successors whose cells may come within `reach` of a point, looking only
    /// at the successors of the elders in `friends`.
    #[inline(always)]
    pub fn gather<S: Simd, const D: usize>(
        self,
        simd: S,
        friends: &[BlockId],
        point: &[f64],
        reach: f64,
        blocks: &mut Vec<BlockId>,
    ) {
        blocks.clear();
        let mut previous = BlockId(NONE);
        for &friend in friends {
            let near = self.elders.near::<S, D>(simd, friend, point, reach + self.overhang);
            for elder in friend.places(near) {
                // The last block of elders is filled up with newborns, who have no successors.
                let Some(successors) = self.successors.get(elder.index()) else { continue };
                for block in successors.blocks() {
                    if block != previous {
                        blocks.push(block);
                    }
                    previous = block;
                }
            }
        }
    }
}

/// Adjacent places.
#[derive(Clone, Copy)]
pub(super) struct Places {
    first: Place,
    end: Place,
}

impl Places {
    pub const NOBODY: Self = Self { first: Place(0), end: Place(0) };

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.first == self.end
    }

    pub fn iter(self) -> impl Iterator<Item = Place> {
        (self.first.0..self.end.0).map(Place)
    }

    /// The blocks that hold these places.
    #[inline(always)]
    pub fn blocks(self) -> impl DoubleEndedIterator<Item = BlockId> + ExactSizeIterator {
        let first = self.first.block().0;
        let end = if self.is_empty() { first } else { self.end.0.div_ceil(LANES as u32) };
        (first..end).map(BlockId)
    }
}

impl Place {
    #[inline(always)]
    pub(super) fn block(self) -> BlockId {
        BlockId::new(self.index() / LANES)
    }
}

impl BlockId {
    #[inline(always)]
    fn place(self, lane: usize) -> Place {
        Place::new(self.index() * LANES + lane)
    }

    /// The places of the lanes whose bits are set.
    #[inline(always)]
    pub(super) fn places(self, lanes: u8) -> impl Iterator<Item = Place> {
        set_bits(lanes).map(move |lane| self.place(lane))
    }
}
