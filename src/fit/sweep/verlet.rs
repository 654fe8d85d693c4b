//! How near each point came to the probes of a sweep, which spares the next sweeps most points.
//!
//! Centres move little from pass to pass. By the triangle inequality, the neighbours of a probe
//! near an old one are among the points that were near the old one, as in Verlet's lists.

use fearless_simd::{dispatch, prelude::*};

use super::bounds::{Pair, TILE, ceiling, load_pair, open_lanes, pair_starts};
use super::sketch::{Column, GROUP, Sketch};
use crate::base::run::Run;
use crate::fit::pieces::Pieces;
use crate::kernel::distance::distance;
use crate::kernel::set_bits;

/// Copying out more than one point in so many is slower than making a new list.
pub(super) const POINTS_PER_CANDIDATE: usize = 16;
/// Far more than rounding can add to a sum of two distances.
const ROUNDING: f64 = 1e-9;

pub(in crate::fit) struct VerletList {
    /// Round ones.
    probes: Pieces,
    /// The unit of the bounds.
    unit: f64,
    /// By tile, positive and finite factors that bring the bounds of neighbours to about 1.
    factors: Vec<[f32; TILE]>,
    /// For each point, the least product of a probe's bound and its factor.
    remoteness: Vec<Column>,
}

/// The part of a list that one task fills in.
pub(super) struct VerletSlice<'a> {
    factors: &'a [[f32; TILE]],
    first_group: usize,
    remoteness: &'a mut [Column],
}

impl VerletList {
    /// For a sweep over `len` points, yet to be made. Neighbours lie within the `known` squares.
    pub(super) fn new(sketch: &Sketch, probes: &Pieces, known: &[f64], len: usize) -> Self {
        let unit = sketch.scale().powi(2);
        let mut factors = vec![[1.0; TILE]; known.len().div_ceil(TILE)];
        for (factor, &square) in factors.as_flattened_mut().iter_mut().zip(known) {
            *factor = ceiling(square, unit).recip().clamp(f32::MIN_POSITIVE, f32::MAX);
        }
        let remoteness = vec![[f32::INFINITY; GROUP]; len.div_ceil(GROUP)];
        Self { probes: probes.clone(), unit, factors, remoteness }
    }

    /// Parts of so many groups each.
    pub(super) fn slices(&mut self, groups: usize) -> impl Iterator<Item = VerletSlice<'_>> {
        let (factors, slices) = (&self.factors, self.remoteness.chunks_mut(groups).enumerate());
        slices.map(move |(part, remoteness)| VerletSlice {
            factors,
            first_group: part * groups,
            remoteness,
        })
    }

    /// Ascending rows, below `len`, that hold every point within the `known` square of any of
    /// these round probes. `None` if they would be too many.
    pub(super) fn candidates(
        &self,
        probes: &Pieces,
        known: &[f64],
        len: usize,
        run: &Run,
    ) -> Option<Vec<usize>> {
        let limits = known.iter().enumerate().map(|(i, &known)| self.limit(probes.mean(i), known));
        let limit = limits.fold(0.0, f32::max);
        dispatch!(run.level, simd => self.rows_up_to(simd, limit, len))
    }

    /// No point within this square of the place is more remote. Each old probe proves a limit,
    /// since rounded products keep their order.
    fn limit(&self, place: &[f64], square: f64) -> f32 {
        let by_probe = |(probe, factor): (usize, &f32)| {
            let step = distance(place, self.probes.mean(probe));
            let reach = (square.sqrt() + step) * (1.0 + ROUNDING);
            ceiling(reach * reach, self.unit) * factor
        };
        let factors = &self.factors.as_flattened()[..self.probes.len()];
        factors.iter().enumerate().map(by_probe).fold(f32::INFINITY, f32::min)
    }

    #[inline(always)]
    fn rows_up_to<S: Simd>(&self, simd: S, limit: f32, len: usize) -> Option<Vec<usize>> {
        let (mut rows, limits) = (Vec::new(), [S::f32s::splat(simd, limit); 2]);
        for (group, remoteness) in self.remoteness.iter().enumerate() {
            let mut lanes = 0;
            for first in pair_starts::<S>() {
                lanes |= open_lanes::<S>(load_pair(simd, remoteness, first), limits) << first;
            }
            for row in set_bits(lanes).map(|lane| group * GROUP + lane).filter(|&row| row < len) {
                rows.push(row);
            }
            if rows.len() > len / POINTS_PER_CANDIDATE {
                return None;
            }
        }
        Some(rows)
    }
}

impl VerletSlice<'_> {
    /// Takes in the bounds of one tile at the points of a group from the lane `first` on.
    #[inline(always)]
    pub fn note<S: Simd>(
        &mut self,
        simd: S,
        (tile, bounds): (usize, &[Pair<S>; TILE]),
        group: usize,
        first: usize,
    ) {
        let column = &mut self.remoteness[group - self.first_group];
        let [mut low, mut high] = load_pair(simd, column, first);
        for (bounds, &factor) in bounds.iter().zip(&self.factors[tile]) {
            (low, high) = (low.min(bounds[0] * factor), high.min(bounds[1] * factor));
        }
        low.store_slice(&mut column[first..][..S::f32s::LEN]);
        high.store_slice(&mut column[first + S::f32s::LEN..][..S::f32s::LEN]);
    }
}
