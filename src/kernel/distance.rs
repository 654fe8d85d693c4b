//! Squared distances: differences, squared and summed in coordinate order, with no fused
//! multiply-add. Every step is monotone, so the bound for a box needs no margin for rounding.

use fearless_simd::{f64x8, prelude::*};

use super::{Block, LANES, UNBOUNDED, axes, load, splat};

#[inline(always)]
pub(crate) fn square(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).fold(0.0, |sum, (a, b)| sum + (a - b) * (a - b))
}

#[inline(always)]
pub(crate) fn distance(a: &[f64], b: &[f64]) -> f64 {
    square(a, b).sqrt()
}

/// Unlike `f64::max`, which must allow for NaN, this is one instruction.
#[inline(always)]
fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// Along each axis, from a point to a box that is given as `[low, high]` for each.
#[inline(always)]
pub(crate) fn gaps_to_box(point: &[f64], sides: &[[f64; 2]]) -> impl Iterator<Item = f64> {
    point.iter().zip(sides).map(|(x, [low, high])| larger(larger(low - x, x - high), 0.0))
}

/// At most the square to any point in the box, rounding included.
#[inline(always)]
pub(crate) fn square_to_box(point: &[f64], sides: &[[f64; 2]]) -> f64 {
    gaps_to_box(point, sides).fold(0.0, |sum, gap| sum + gap * gap)
}

/// From a point to up to eight long rows. The terms are made along each row, where vectors can
/// make them, and then the eight sums run side by side.
#[inline(always)]
pub(crate) fn squares_to_rows<'a, T: Copy + Into<f64> + 'a>(
    point: &[f64],
    rows: impl Iterator<Item = &'a [T]> + Clone,
) -> Block {
    const AXES: usize = 64;
    let (mut sums, mut terms) = ([0.0; LANES], [[0.0; AXES]; LANES]);
    for (number, part) in point.chunks(AXES).enumerate() {
        for (terms, row) in terms.iter_mut().zip(rows.clone()) {
            for ((term, x), &y) in terms.iter_mut().zip(part).zip(&row[number * AXES..]) {
                *term = (x - y.into()) * (x - y.into());
            }
        }
        for axis in 0..part.len().min(AXES) {
            sums.iter_mut().zip(&terms).for_each(|(sum, terms)| *sum += terms[axis]);
        }
    }
    sums
}

/// The largest square whose rounded root is at most `radius`, which is not negative.
pub(crate) fn largest_square_within(radius: f64) -> f64 {
    let mut square = (radius * radius).min(UNBOUNDED);
    while square < UNBOUNDED && square.next_up().sqrt() <= radius {
        square = square.next_up();
    }
    while square.sqrt() > radius {
        square = square.next_down();
    }
    square
}

/// At least every square that has the same rounded root as `square`.
#[inline(always)]
pub(crate) fn with_equal_roots(square: f64) -> f64 {
    square * (1.0 + 4.0 * f64::EPSILON)
}

/// Euclidean space. `D` is the dimension, or 0 for any; only then may axes be periodic.
#[derive(Clone, Copy)]
pub(crate) struct Space<'a, const D: usize> {
    dim: usize,
    /// The period of each axis, infinite for an open one.
    periods: Option<&'a [f64]>,
}

impl<'a, const D: usize> Space<'a, D> {
    #[inline(always)]
    pub fn new(dim: usize, periods: Option<&'a [f64]>) -> Self {
        debug_assert!(D == 0 || (D == dim && periods.is_none()));
        Self { dim, periods }
    }

    #[inline(always)]
    pub fn dim(self) -> usize {
        axes::<D>(self.dim)
    }

    #[inline(always)]
    fn period(self, axis: usize) -> Option<f64> {
        self.periods.filter(|_| D == 0).map(|periods| periods[axis])
    }

    #[inline(always)]
    fn squared_gap<S: Simd>(self, axis: usize, a: f64x8<S>, b: f64) -> f64x8<S> {
        let mut gap = a - b;
        if let Some(period) = self.period(axis) {
            gap = gap.abs().min(splat(a.simd, period) - gap.abs());
        }
        gap * gap
    }

    /// From one point to the eight of a block.
    #[inline(always)]
    pub fn to_point<S: Simd>(self, simd: S, block: &[Block], point: &[f64]) -> f64x8<S> {
        let (block, point) = (&block[..self.dim()], &point[..self.dim()]);
        let mut sum = self.squared_gap(0, load(simd, &block[0]), point[0]);
        for (axis, column) in block.iter().enumerate().skip(1) {
            sum += self.squared_gap(axis, load(simd, column), point[axis]);
        }
        sum
    }

    /// From eight queries, one in each lane, to each of the eight points of a block.
    #[inline(always)]
    pub fn to_block<S: Simd>(
        self,
        simd: S,
        queries: &[Block],
        block: &[Block],
    ) -> [f64x8<S>; LANES] {
        let mut all = [splat(simd, 0.0); LANES];
        self.each_to_block(
            simd,
            queries,
            block,
            #[inline(always)]
            |point, squares| all[point] = squares,
        );
        all
    }

    /// [`Self::to_block`], which hands on each point's squares while they are in registers.
    #[inline(always)]
    pub fn each_to_block<S: Simd>(
        self,
        simd: S,
        queries: &[Block],
        block: &[Block],
        mut each: impl FnMut(usize, f64x8<S>),
    ) {
        let (queries, block) = (&queries[..self.dim()], &block[..self.dim()]);
        let mut sums = [splat(simd, 0.0); LANES];
        // So many points at a time that their sums fill eight registers, at any width.
        // In few dimensions the queries stay in registers instead.
        let step = if D == 0 { S::f64s::LEN } else { 1 };
        for first in (0..LANES).step_by(step) {
            let points = first..first + step;
            for point in points.clone() {
                sums[point] = self.squared_gap(0, load(simd, &queries[0]), block[0][point]);
            }
            for axis in 1..self.dim() {
                let query = load(simd, &queries[axis]);
                for point in points.clone() {
                    sums[point] += self.squared_gap(axis, query, block[axis][point]);
                }
            }
            for point in points {
                each(point, sums[point]);
            }
        }
    }

    /// From one point to the nearest and the farthest place in a box whose axes are open.
    #[inline(always)]
    pub fn box_range(self, point: &[f64], sides: &[[f64; 2]]) -> [f64; 2] {
        debug_assert!(self.periods.is_none());
        let (point, sides) = (&point[..self.dim()], &sides[..self.dim()]);
        let spans = point.iter().zip(sides).map(|(x, [low, high])| larger(x - low, high - x));
        [square_to_box(point, sides), spans.fold(0.0, |sum, span| sum + span * span)]
    }

    /// From eight queries to the nearest place in a box, given as `[low, high]` for each axis.
    #[inline(always)]
    pub fn to_box<S: Simd>(self, simd: S, queries: &[Block], sides: &[[f64; 2]]) -> f64x8<S> {
        let (queries, sides) = (&queries[..self.dim()], &sides[..self.dim()]);
        let mut sum = splat(simd, -0.0);
        for axis in 0..self.dim() {
            let (query, [low, high]) = (load(simd, &queries[axis]), sides[axis]);
            let mut gap = query - query.max(low).min(high);
            if let Some(period) = self.period(axis) {
                let farthest = (query - low).max(splat(simd, high) - query);
                gap = gap.abs().min(splat(simd, period) - farthest);
            }
            sum += gap * gap;
        }
        sum
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_square_is_the_last_with_its_root() {
        for radius in [0.0, 5e-324, 1e-160, 0.01, 0.1 + 0.2, 1.0, 2f64.sqrt(), 1e140] {
            let square = largest_square_within(radius);
            assert!(square.sqrt() <= radius && square.next_up().sqrt() > radius);
        }
        assert_eq!(largest_square_within(f64::INFINITY), UNBOUNDED);
    }
}
