//! The sums over the points nearest to a probe.
//!
//! They run in row order, so that equal sets give equal bits. A fit could cycle otherwise.

use serde::{Deserialize, Serialize};

use super::pieces::Pieces;
use crate::base::algebra::scatter;
use crate::base::points::Points;

/// Whether second moments are wanted as a matrix too, or only by their trace.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Detail {
    Trace,
    Matrix,
}

/// A search for the `q` nearest points of each probe, the lower row at a tie.
#[derive(Clone, Copy)]
pub(super) struct NeighborRequest<'a> {
    pub probes: &'a Pieces,
    pub q: usize,
    pub detail: Detail,
    /// For the first probes, the [`NeighborSums::rows`] of an earlier search near by.
    pub earlier: &'a [&'a [u32]],
}

impl<'a> NeighborRequest<'a> {
    pub fn new(probes: &'a Pieces, q: usize, detail: Detail) -> Self {
        Self { probes, q, detail, earlier: &[] }
    }

    /// A square within which the probe has `q` points: any `q` points give one.
    pub fn bound(&self, probe: usize, points: &Points) -> f64 {
        match self.earlier.get(probe) {
            Some(rows) if rows.len() >= self.q => {
                let powers = rows.iter().map(|&row| self.probes.power(probe, points.row(row as _)));
                powers.fold(0.0, f64::max) * (1.0 + 1e-9)
            }
            _ => f64::INFINITY,
        }
    }
}

/// At least one point. The mean is an offset from the first, so that large coordinates cancel.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct NeighborSums {
    anchor: Vec<f64>,
    offset: Vec<f64>,
    /// The mean square from the mean, as the probe measures it.
    pub variance: f64,
    /// For [`Detail::Matrix`], the mean of `(x - probe)(x - probe)ᵀ`.
    pub scatter: Option<Vec<f64>>,
    /// Ascending. They do not leave the machine that holds the points.
    #[serde(skip)]
    pub rows: Vec<u32>,
}

impl NeighborSums {
    pub(super) fn of(
        rows: Vec<u32>,
        points: &Points,
        query: &NeighborRequest,
        probe: usize,
    ) -> Self {
        debug_assert!(!rows.is_empty() && rows.is_sorted());
        let (probes, count) = (query.probes, rows.len() as f64);
        let members = || rows.iter().map(|&row| points.row(row as usize));
        let anchor = points.row(rows[0] as usize).to_vec();
        let mut offset = vec![0.0; anchor.len()];
        for point in members() {
            for ((sum, x), origin) in offset.iter_mut().zip(point).zip(&anchor) {
                *sum += x - origin;
            }
        }
        offset.iter_mut().for_each(|sum| *sum /= count);
        let mean = moved(&anchor, &offset);
        let variance = members().map(|x| probes.square(probe, x, &mean)).sum::<f64>() / count;
        let scatter =
            (query.detail == Detail::Matrix).then(|| scatter(members(), probes.mean(probe), count));
        Self { anchor, offset, variance, scatter, rows }
    }

    pub fn mean(&self) -> Vec<f64> {
        moved(&self.anchor, &self.offset)
    }

    /// The squared distance to measure at the place of a round probe.
    pub fn mean_square_from(&self, place: &[f64]) -> f64 {
        let gap = |axis: usize| (self.anchor[axis] - place[axis]) + self.offset[axis];
        self.variance + (0..place.len()).map(|axis| gap(axis).powi(2)).sum::<f64>()
    }
}

fn moved(point: &[f64], offset: &[f64]) -> Vec<f64> {
    point.iter().zip(offset).map(|(x, offset)| x + offset).collect()
}
