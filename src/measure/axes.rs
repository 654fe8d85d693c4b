//! The mean and the principal axes of each neighbourhood.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fearless_simd::{Simd, dispatch};

use super::covariance::{eigen, second_moments};
use super::neighborhoods::{Neighborhoods, in_row_order};
use crate::base::algebra::{Axes, mean, overflow, scatter};
use crate::base::error::Result;
use crate::base::memory::{Scatter, zeroed};
use crate::base::points::Points;
use crate::base::run::Run;
use crate::kernel::{LANES, splat};
use crate::search::Found;

/// The means, the eigenvalues and the normals of either sign, row after row.
pub(super) type Tables = [Vec<f64>; 3];

/// Three tables with a row of `dim` values for each query, which `reducer` writes.
fn tabulate(
    pass: &Neighborhoods,
    dim: usize,
    run: &Run,
    reducer: impl Fn(Found, &[Scatter; 3]) + Sync,
) -> Result<Tables> {
    let table = || zeroed::<f64>(pass.query_count() * dim);
    let mut tables = [table()?, table()?, table()?];
    let rows = tables.each_mut().map(|table| Scatter::new(table).rows_of(dim));
    pass.fill(&rows.each_ref(), run, |near| reducer(near, &rows))?;
    Ok(tables)
}

pub(super) fn axes(points: &Points, pass: &Neighborhoods, run: &Run) -> Result<Tables> {
    let (dim, has_overflowed) = (points.dim(), AtomicBool::new(false));
    let tables = tabulate(pass, dim, run, |near, [means, eigenvalues, normals]| {
        let neighbors = in_row_order(near.rows, points);
        let mean = mean(neighbors.iter().copied());
        let Ok(axes) = Axes::of(&scatter(neighbors, &mean, near.rows.len() as f64), dim) else {
            return has_overflowed.store(true, Relaxed);
        };
        let start = near.query * dim;
        means.set_from(start, mean);
        eigenvalues.set_from(start, axes.values.iter().map(|value| value.max(0.0)));
        normals.set_from(start, axes.directions[(dim - 1) * dim..].iter().copied());
    })?;
    if has_overflowed.into_inner() { Err(overflow()) } else { Ok(tables) }
}

/// [`axes`] for scans. The six entries of each covariance wait in the last two tables, and are
/// then diagonalised eight at a time.
pub(super) fn axes_in_3d(points: &Points, pass: &Neighborhoods, run: &Run) -> Result<Tables> {
    let (cloud, _) = points.values().as_chunks::<3>();
    let mut tables = tabulate(pass, 3, run, |near, [means, diagonals, others]| {
        let neighbors = || near.rows.iter().map(|&row| &cloud[row as usize]);
        let (anchor, share) = (cloud[near.rows[0] as usize], (near.rows.len() as f64).recip());
        let offsets = neighbors().fold([0.0; 3], |sum, point| {
            std::array::from_fn(|axis| sum[axis] + (point[axis] - anchor[axis]))
        });
        let mean: [f64; 3] = std::array::from_fn(|axis| anchor[axis] + offsets[axis] * share);
        let moments = second_moments(&mean, neighbors().map(|point| &point[..]));
        means.set_from(3 * near.query, mean);
        diagonals.set_from(3 * near.query, moments[..3].iter().map(|sum| sum * share));
        others.set_from(3 * near.query, moments[3..].iter().map(|sum| sum * share));
    })?;
    let [_, diagonals, others] = tables.each_mut().map(|table| table.as_chunks_mut::<3>().0);
    let step = 512 * LANES;
    run.map(diagonals.chunks_mut(step).zip(others.chunks_mut(step)), |(diagonals, others)| {
        for (diagonals, others) in diagonals.chunks_mut(LANES).zip(others.chunks_mut(LANES)) {
            dispatch!(run.level, simd => diagonalize(simd, diagonals, others));
        }
        Ok(())
    })?;
    Ok(tables)
}

/// Replaces up to eight covariances by their eigenvalues and normals.
#[inline(always)]
fn diagonalize<S: Simd>(simd: S, diagonals: &mut [[f64; 3]], others: &mut [[f64; 3]]) {
    let mut moments = [splat(simd, 0.0); 6];
    for lane in 0..diagonals.len() {
        for axis in 0..3 {
            moments[axis][lane] = diagonals[lane][axis];
            moments[3 + axis][lane] = others[lane][axis];
        }
    }
    let (values, vectors) = eigen(simd, moments);
    for lane in 0..diagonals.len() {
        let mut order = [0, 1, 2];
        order.sort_by(|&a, &b| values[b][lane].total_cmp(&values[a][lane]));
        diagonals[lane] = order.map(|axis| values[axis][lane].max(0.0));
        others[lane] = vectors[order[2]].map(|coordinate| coordinate[lane]);
    }
}
