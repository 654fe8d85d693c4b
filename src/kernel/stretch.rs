//! Squared lengths under a linear map, for ellipsoids: `|W u|²`.
//!
//! The arguments are closures, so that the lanes may hold eight points for one map, or eight
//! maps for one point. Both functions round in the same order, so the bounds need no margin.

use fearless_simd::{f64x8, prelude::*};

use super::splat;

/// `entry(row, axis)` is the map and `offset(axis)` the vector.
#[inline(always)]
pub(crate) fn square<S: Simd>(
    simd: S,
    dim: usize,
    entry: impl Fn(usize, usize) -> f64x8<S>,
    offset: impl Fn(usize) -> f64x8<S>,
) -> f64x8<S> {
    let mut sum = splat(simd, -0.0);
    // Four rows at a time share each offset, and do not wait on one another.
    for first in (0..dim / 4).map(|four| 4 * four) {
        let mut along = [splat(simd, -0.0); 4];
        for axis in 0..dim {
            let offset = offset(axis);
            for (row, along) in along.iter_mut().enumerate() {
                *along += entry(first + row, axis) * offset;
            }
        }
        for along in along {
            sum += along * along;
        }
    }
    for row in dim / 4 * 4..dim {
        let mut along = splat(simd, -0.0);
        for axis in 0..dim {
            along += entry(row, axis) * offset(axis);
        }
        sum += along * along;
    }
    sum
}

/// A lower and an upper bound on [`square`] over the box `offsets(axis) = [low, high]`.
#[inline(always)]
pub(crate) fn bounds<S: Simd>(
    simd: S,
    dim: usize,
    entry: impl Fn(usize, usize) -> f64x8<S>,
    offsets: impl Fn(usize) -> [f64x8<S>; 2],
) -> [f64x8<S>; 2] {
    let mut sums = [splat(simd, -0.0); 2];
    for row in 0..dim {
        let (mut least, mut most) = (splat(simd, -0.0), splat(simd, -0.0));
        for axis in 0..dim {
            let (entry, [low, high]) = (entry(row, axis), offsets(axis));
            least += (entry * low).min(entry * high);
            most += (entry * low).max(entry * high);
        }
        add_interval(&mut sums, [least, most]);
    }
    sums
}

/// Adds the least and the greatest square in an interval.
#[inline(always)]
pub(crate) fn add_interval<S: Simd>(
    [lower, upper]: &mut [f64x8<S>; 2],
    [low, high]: [f64x8<S>; 2],
) {
    let (nearest, farthest) = (low.max(-high).max(0.0), high.max(-low));
    *lower += nearest * nearest;
    *upper += farthest * farthest;
}
