//! How far a set of points is from lying in a plane, or in the plane on a line.
//!
//! No eigenvalue is computed. With e₂ and e₃ the sums of the products of two and of three of
//! them, e₃ / e₂ is what a thin set has beyond its two largest, and both follow from traces.

use fearless_simd::{f64x8, prelude::*};
use nalgebra::DMatrix;

use crate::kernel::{Block, LANES, load, splat};
use crate::measure::DEFAULT_Q;

/// How far the neighbours of eight points are from a line through each, and from a plane: 0 in it,
/// and about 1 if they lie all around. `offsets` has `dim` blocks for each neighbour.
#[inline(always)]
pub(super) fn thicknesses<S: Simd>(simd: S, offsets: &[Block], dim: usize) -> [f64x8<S>; 2] {
    let [squares, cubes] = if dim <= 3 {
        powers_in_space(simd, offsets, dim)
    } else {
        powers(offsets, dim).map(|one| load(simd, &one))
    };
    let one = splat(simd, 1.0);
    let pairs = ((one - squares) / 2.0).max(0.0);
    let triples = ((one - squares * 3.0 + cubes * 2.0) / 6.0).max(0.0);
    // On a line both are rounding errors.
    [pairs.sqrt() * 2.0, (triples / (pairs + 1e-9)).sqrt() * 3.0]
}

/// The sums of the squares and the cubes of the second moments' eigenvalues, scaled to add up to 1.
fn powers(offsets: &[Block], dim: usize) -> [Block; 2] {
    // The cost grows as the cube of the number of points, so a sample stands in for many.
    let step = (offsets.len() / dim).div_ceil(DEFAULT_Q);
    let count = (offsets.len() / dim).div_ceil(step);
    let mut powers = [[0.0; LANES]; 2];
    for lane in 0..LANES {
        let offsets = DMatrix::from_fn(dim, count, |axis, k| offsets[k * step * dim + axis][lane]);
        // Both products have the same eigenvalues, zeros aside.
        let moments =
            if dim < count { &offsets * offsets.transpose() } else { offsets.tr_mul(&offsets) };
        let scaled = &moments / moments.trace().max(f64::MIN_POSITIVE);
        [powers[0][lane], powers[1][lane]] =
            [scaled.norm_squared(), (&scaled * &scaled).dot(&scaled)];
    }
    powers
}

/// [`powers`] in up to three dimensions, for all lanes at once.
#[inline(always)]
fn powers_in_space<S: Simd>(simd: S, offsets: &[Block], dim: usize) -> [f64x8<S>; 2] {
    let mut sums = [splat(simd, 0.0); 6];
    for offset in offsets.chunks_exact(dim) {
        let along = |axis: usize| offset.get(axis).unwrap_or(&[0.0; LANES]);
        let (x, y, z) = (load(simd, along(0)), load(simd, along(1)), load(simd, along(2)));
        for (sum, product) in sums.iter_mut().zip([x * x, y * y, z * z, x * y, x * z, y * z]) {
            *sum += product;
        }
    }
    let scale = splat(simd, 1.0) / (sums[0] + sums[1] + sums[2]).max(f64::MIN_POSITIVE);
    for sum in &mut sums {
        *sum *= scale;
    }
    let [xx, yy, zz, xy, xz, yz] = sums;
    let across = xy * xy * (xx + yy) + xz * xz * (xx + zz) + yz * yz * (yy + zz);
    [
        xx * xx + yy * yy + zz * zz + (xy * xy + xz * xz + yz * yz) * 2.0,
        xx * xx * xx + yy * yy * yy + zz * zz * zz + across * 3.0 + xy * xz * yz * 6.0,
    ]
}
