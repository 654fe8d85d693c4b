//! The sums over the kept points of each piece: its cell.
//!
//! A cell is summed in the layout's order, as offsets from its own first point. Its mean thus
//! depends on its points alone, and an unchanged cell gives an unchanged centre.

use serde::{Deserialize, Serialize};

use super::pieces::{Kind, Pieces};
use crate::kernel::NONE;

pub(super) struct Cell {
    pub mean: Vec<f64>,
    /// For the cell of an ellipsoid.
    pub covariance: Option<Vec<f64>>,
}

/// Each piece with a point has one record: `[count, anchor.., offsets.., products..]`.
#[derive(Serialize, Deserialize)]
pub(crate) struct CellSums {
    dim: usize,
    /// The length of a record. Those of balls have no products.
    width: usize,
    /// For each piece, the number of its record, or `NONE`.
    slots: Vec<u32>,
    records: Vec<f64>,
    /// The sum of the powers of all these points, and the largest of them.
    pub power: f64,
    pub largest_power: f64,
}

/// One cell's sums.
pub(super) struct Record<'a> {
    pub count: &'a mut f64,
    pub anchor: &'a [f64],
    pub offsets: &'a mut [f64],
    /// A row-major matrix, of which only the lower triangle counts.
    pub products: &'a mut [f64],
}

impl CellSums {
    pub fn new(pieces: &Pieces) -> Self {
        let dim = pieces.dim;
        let products = if pieces.kind() == Kind::Ellipsoids { dim * dim } else { 0 };
        Self {
            dim,
            width: 1 + 2 * dim + products,
            slots: vec![NONE; pieces.len()],
            records: Vec::new(),
            power: 0.0,
            largest_power: f64::NEG_INFINITY,
        }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// Where the record of a piece starts. A new one is anchored at `point`.
    #[inline(always)]
    pub fn locate(&mut self, piece: usize, point: impl Iterator<Item = f64>) -> usize {
        if self.slots[piece] == NONE {
            self.open(piece, point);
        }
        self.slots[piece] as usize * self.width
    }

    /// The record that starts there. Callers pass `dim` since it may be a constant to them.
    #[inline(always)]
    pub(super) fn record(&mut self, start: usize, dim: usize) -> Record<'_> {
        let record = &mut self.records[start..][..self.width];
        let (count, rest) = record.split_at_mut(1);
        let (anchor, rest) = rest.split_at_mut(dim);
        let (offsets, products) = rest.split_at_mut(dim);
        Record { count: &mut count[0], anchor, offsets, products }
    }

    #[cold]
    fn open(&mut self, piece: usize, anchor: impl Iterator<Item = f64>) {
        let start = self.records.len();
        self.slots[piece] = (start / self.width) as u32;
        self.records.push(0.0);
        self.records.extend(anchor);
        self.records.resize(start + self.width, 0.0);
    }

    /// The count, anchor, offsets and products of a piece that has points.
    fn read(&self, piece: usize) -> Option<(f64, [&[f64]; 3])> {
        let slot = Some(self.slots[piece]).filter(|&slot| slot != NONE)? as usize;
        let record = &self.records[slot * self.width..][..self.width];
        let (anchor, rest) = record[1..].split_at(self.dim);
        let (offsets, products) = rest.split_at(self.dim);
        Some((record[0], [anchor, offsets, products]))
    }

    /// The sums of several sets of points, added in this order.
    pub fn total(pieces: &Pieces, shares: &[Self]) -> Self {
        let mut total = Self::new(pieces);
        shares.iter().for_each(|share| total.absorb(share));
        total
    }

    fn absorb(&mut self, other: &Self) {
        let dim = self.dim;
        self.power += other.power;
        self.largest_power = self.largest_power.max(other.largest_power);
        for piece in 0..self.slots.len() {
            let Some((count, [anchor, offsets, products])) = other.read(piece) else { continue };
            let start = self.locate(piece, anchor.iter().copied());
            let total = self.record(start, dim);
            let shift = |axis: usize| anchor[axis] - total.anchor[axis];
            *total.count += count;
            for (axis, sum) in total.offsets.iter_mut().enumerate() {
                *sum += offsets[axis] + count * shift(axis);
            }
            for (row, sums) in total.products.chunks_exact_mut(dim).enumerate() {
                for (axis, sum) in sums[..=row].iter_mut().enumerate() {
                    *sum += products[row * dim + axis]
                        + shift(row) * offsets[axis]
                        + offsets[row] * shift(axis)
                        + count * shift(row) * shift(axis);
                }
            }
        }
    }

    /// The cell of a piece, unless it is empty.
    pub(super) fn cell(&self, piece: usize) -> Option<Cell> {
        let (dim, (count, [anchor, offsets, products])) = (self.dim, self.read(piece)?);
        let offset = |axis: usize| offsets[axis] / count;
        let entry = |entry: usize| {
            let (row, axis) = ((entry / dim).max(entry % dim), (entry / dim).min(entry % dim));
            products[row * dim + axis] / count - offset(row) * offset(axis)
        };
        Some(Cell {
            mean: (0..dim).map(|axis| anchor[axis] + offset(axis)).collect(),
            covariance: (!products.is_empty()).then(|| (0..dim * dim).map(entry).collect()),
        })
    }
}
