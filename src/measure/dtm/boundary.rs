//! Finds where a ball ends among the points of its shell, and sums those inside.

use fearless_simd::{f64x8, i64x8, prelude::*};

use super::units::{MASS, to_share, to_units, weighted_select};
use crate::kernel::distance::Space;
use crate::kernel::select::select;
use crate::kernel::sum::OrderFreeSum;
use crate::kernel::{Block, FAR, LANES, bits, load, pack, pack_if, set_bits, splat};
use crate::tree::Tree;

/// Each round of [`narrow`] aims this share of the remaining weight to each side of the edge.
const AIM: f64 = 1.0 / 32.0;
/// Selecting among so few squares is cheaper than another round.
const FEW: usize = 200;
/// More than a plain sum of weights can err by.
const SUM_ERROR: f64 = 1e-6;

/// What fills a ball.
pub(super) enum Weights {
    /// `count` points of weight 1, but for the farthest.
    Equal { count: usize, last_weight: f64 },
    /// For each leaf, its points' shares of the mass.
    Shares(Vec<Block>),
}

/// Where a ball ends.
pub(super) struct Boundary {
    pub square: f64,
    /// The weighted squares of the boundary's points in the ball.
    pub sum: OrderFreeSum,
    /// The weight of the whole ball.
    pub mass: f64,
}

/// The points of a shell that are within its bound. Their last block is filled up with `FAR²`.
#[derive(Default)]
pub(super) struct BoundaryPoints {
    squares: Vec<f64>,
    shares: Vec<f64>,
    blocks: usize,
    bound: f64,
    close_squares: Vec<f64>,
    close_entries: Vec<(f64, u64)>,
}

impl BoundaryPoints {
    #[inline(always)]
    pub fn fill<S: Simd, const D: usize>(
        &mut self,
        simd: S,
        (tree, weights): (&Tree, &Weights),
        query: &[f64],
        leaves: &[u32],
        bound: f64,
    ) {
        let room = self.squares.len().max((leaves.len() + 1) * LANES);
        self.squares.resize(room, 0.0);
        self.shares.resize(room, 0.0);
        let (space, mut len) = (Space::<D>::new(query.len(), None), 0);
        let (all_leaves, squares, shares) = (tree.leaves(), &mut *self.squares, &mut *self.shares);
        for &leaf in leaves {
            let points = &all_leaves[leaf as usize * space.dim()..][..space.dim()];
            let chosen = pack_if(
                simd,
                space.to_point(simd, points, query),
                &mut squares[len..],
                #[inline(always)]
                |part, _| part.simd_le(bound),
            );
            if let Weights::Shares(by_leaf) = weights {
                pack(simd, load(simd, &by_leaf[leaf as usize]), chosen, &mut shares[len..]);
            }
            len += chosen.count_ones() as usize;
        }
        squares[len..][..LANES].fill(FAR * FAR);
        shares[len..][..LANES].fill(0.0);
        (self.blocks, self.bound) = (len.div_ceil(LANES), bound);
    }

    /// The edge of a ball of `count` points, of which `inner` are not on the boundary.
    #[inline(always)]
    pub fn edge_by_count<S: Simd>(
        &mut self,
        simd: S,
        inside: f64,
        (count, inner): (usize, usize),
        last_weight: f64,
    ) -> Boundary {
        let (squares, needed) = (&self.squares.as_chunks().0[..self.blocks], count - inner);
        let [low, high] = narrow(
            [inside, self.bound.next_up()],
            (needed as f64 - 0.5, squares.len() * LANES),
            #[inline(always)]
            |limit| count_below(simd, squares, limit) as f64,
        );
        let close = &mut self.close_squares;
        close.resize(self.squares.len() + LANES, 0.0);
        let mut len = 0;
        for block in squares {
            let chosen = pack_if(
                simd,
                load(simd, block),
                &mut close[len..],
                #[inline(always)]
                |part, _| part.simd_ge(low) & part.simd_lt(high),
            );
            len += chosen.count_ones() as usize;
        }
        let rank = needed - count_below(simd, squares, low) - 1;
        let (edge, nearer) = select(simd, close, len, rank);

        let mut sum = OrderFreeSum::new(count, edge * count as f64);
        for block in squares {
            sum.add_vector(if_below(load(simd, block), edge, load(simd, block)));
        }
        (nearer..rank).for_each(|_| sum.add(edge));
        sum.add(edge * last_weight);
        Boundary { square: edge, sum, mass: (count - 1) as f64 + last_weight }
    }

    /// The edge of a ball of `needed` units, of which `inner` are not on the boundary.
    #[inline(always)]
    pub fn edge_by_weight<S: Simd>(
        &mut self,
        simd: S,
        inside: f64,
        (needed, inner): (u64, u64),
        cloud_len: usize,
    ) -> Boundary {
        let squares = &self.squares.as_chunks().0[..self.blocks];
        let points = || squares.iter().zip(self.shares.as_chunks::<LANES>().0);
        let [low, high] = narrow(
            [inside, self.bound.next_up()],
            (to_share(needed - inner), squares.len() * LANES),
            #[inline(always)]
            |limit| {
                let mut weight = splat(simd, 0.0);
                for (squares, shares) in points() {
                    weight += if_below(load(simd, squares), limit, load(simd, shares));
                }
                weight.iter().sum()
            },
        );
        // Shares are whole units, and this sum's fine grid is finer, so it is exact.
        let mut below = OrderFreeSum::new(cloud_len, 1.0);
        self.close_entries.clear();
        for (squares, shares) in points() {
            let values = load(simd, squares);
            below.add_vector(if_below(values, low, load(simd, shares)));
            let close = set_bits(bits(values.simd_ge(low) & values.simd_lt(high)));
            self.close_entries.extend(close.map(|lane| (squares[lane], to_units(shares[lane]))));
        }
        let within = below.parts().map(to_units).into_iter().fold(inner, u64::wrapping_add);
        let (edge, [nearer, on_edge]) = weighted_select(&mut self.close_entries, needed - within)
            .expect("the bracket holds the edge");
        let within = within + nearer;
        let on_edge = on_edge.min(MASS - within);

        let mut sum = OrderFreeSum::new(cloud_len + 1, edge);
        for (squares, shares) in points() {
            let squares = load(simd, squares);
            sum.add_vector(if_below(squares, edge, squares * load(simd, shares)));
        }
        sum.add(edge * to_share(on_edge));
        Boundary { square: edge, sum, mass: to_share(within + on_edge) }
    }
}

/// Narrows a range of squares that holds the one at which `len` points come to weigh `needed`.
///
/// Weight grows smoothly with the square, so interpolation aims well; and a pass that only
/// weighs is far cheaper than one that moves the points.
#[inline(always)]
fn narrow(
    range: [f64; 2],
    (needed, len): (f64, usize),
    weight_below: impl Fn(f64) -> f64,
) -> [f64; 2] {
    let ([mut low, mut high], mut expected) = (range, len);
    let (mut low_weight, mut high_weight) = (weight_below(low), weight_below(high));
    while expected > FEW {
        let margin = AIM * (high_weight - low_weight);
        for target in [needed - margin, needed + margin] {
            let along = (target - low_weight) / (high_weight - low_weight);
            if !(0.0..1.0).contains(&along) {
                continue;
            }
            let limit = low + along * (high - low);
            let weight = weight_below(limit);
            if weight < needed * (1.0 - SUM_ERROR) {
                (low, low_weight) = (limit, weight);
            } else if weight > needed * (1.0 + SUM_ERROR) {
                (high, high_weight) = (limit, weight);
            }
        }
        expected /= 8;
    }
    [low, high]
}

#[inline(always)]
fn count_below<S: Simd>(simd: S, squares: &[Block], limit: f64) -> usize {
    // A lane of a mask is -1 where it is set.
    let mut counts = i64x8::splat(simd, 0);
    for block in squares {
        counts -= load(simd, block).simd_lt(limit).to_vector();
    }
    counts.iter().sum::<i64>() as usize
}

/// The values in the lanes whose squares are below the limit, and 0 in the others.
#[inline(always)]
fn if_below<S: Simd>(squares: f64x8<S>, limit: f64, values: f64x8<S>) -> f64x8<S> {
    squares.simd_lt(limit).select(values, splat(squares.simd, 0.0))
}
