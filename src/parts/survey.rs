//! The first look at a cloud: its rows are checked and counted, and a sample plans its parts.

use rand::SeedableRng;
use rand::seq::index;
use rand_pcg::Pcg64;
use serde::{Deserialize, Serialize};

use super::cloud::{Cloud, Room};
use super::partition::{Divider, Partition, Sampled};
use super::workers::{Kept, Request, Tables};
use crate::base::error::{Error, Result, ensure};
use crate::base::points::{Points, check_coordinate};
use crate::base::run::Run;
use crate::measure::Neighborhoods;
use crate::search::{Index, Method};

/// A chunk's sample has one of so many rows, and at least the second number.
const ROWS_PER_SAMPLE: usize = 512;
const LEAST_SAMPLE: usize = 1024;
/// To make room for halos, parts become up to this many times smaller.
const MOST_SHRINKING: usize = 8;

/// A cloud whose chunks have been checked and sampled.
pub(crate) struct Surveyed {
    pub cloud: Cloud,
    pub dim: usize,
    /// The finite rows. Parts number only these, so that a missing row changes nothing.
    pub count: usize,
    pub chunks: Vec<Chunk>,
    sample: Vec<Sampled>,
}

#[derive(Clone, Copy)]
pub(crate) struct Chunk {
    /// Its first row among all rows, finite or not.
    pub start: u64,
    pub len: usize,
    /// What its first finite point is numbered, unless its table has rows of its own.
    pub first_row: u64,
}

impl Cloud {
    /// Refuses rows that are not finite, unless they `may_be_missing`.
    pub(crate) fn survey(self, may_be_missing: bool, run: &Run) -> Result<Surveyed> {
        let wants_sample = self.room != Room::UNLIMITED;
        let request = |chunk: &Kept| (Survey { may_be_missing, wants_sample }, vec![chunk.clone()]);
        let replies = self.workers.ask(self.chunks.iter().map(request), run)?;
        let dim = replies.first().map_or(1, |(first, _)| first.dim);
        let (mut rows, mut count, mut chunks, mut sample) = (0, 0, Vec::new(), Vec::new());
        for (found, _) in replies {
            ensure!(
                found.dim == dim,
                "chunks must have one dimension, got {dim} and {}",
                found.dim
            );
            if let Some((place, value)) = found.fault {
                check_coordinate("X", rows + place, value)?;
            }
            let first_row = if found.has_rows { 0 } else { count as u64 };
            let numbered = |one: Sampled| Sampled { row: first_row + one.row, ..one };
            sample.extend(found.sample.into_iter().map(numbered));
            chunks.push(Chunk { start: rows as u64, len: found.len, first_row });
            (rows, count) = (rows + found.len, count + found.finite);
        }
        Ok(Surveyed { cloud: self, dim, count, chunks, sample })
    }
}

impl Surveyed {
    /// All finite points in one piece, for the coordinator.
    pub fn finite_points(self, run: &Run) -> Result<Points<'static>> {
        let mut values = Vec::with_capacity(self.count * self.dim);
        for chunk in self.cloud.chunks {
            let chunk = self.cloud.workers.fetch(&chunk)?;
            chunk
                .points(run)?
                .rows()
                .filter(|point| is_finite(point))
                .for_each(|point| values.extend(point));
        }
        Ok(Points::trusted(values, self.dim))
    }

    /// Cells that leave each task room for its halo, in a search for `q` neighbours.
    pub(super) fn partition(
        &mut self,
        spreads_copies: bool,
        q: usize,
        run: &Run,
    ) -> Result<(Partition, Divider)> {
        let (room, dim) = (self.cloud.room, self.dim);
        let (largest, most) = (room.points(dim, q), room.bytes / Room::bytes_per_point(dim, q));
        let mut part_size = largest;
        loop {
            let mut divider = Divider { part_size, spreads_copies, count: 0, is_crowded: false };
            let partition = divider.divide(&mut self.sample);
            // In few dimensions a halo is thin.
            if dim <= 3 || self.count as f64 <= most {
                return Ok((partition, divider));
            }
            let load = self.largest_load(&partition, divider.count, q, run)?;
            if load <= most {
                return Ok((partition, divider));
            }
            part_size /= 2;
            if part_size < largest.div_ceil(MOST_SHRINKING) {
                return Err(Error::TooLarge(format!(
                    "in {dim} dimensions, a part needs so many of its neighbours' points that it \
                     takes about {:.0} MB, where it has {:.0} MB",
                    load * Room::bytes_per_point(dim, q) / 1e6,
                    room.bytes / 1e6
                )));
            }
        }
    }

    /// About the most points of any part with its halo.
    fn largest_load(&self, cells: &Partition, parts: usize, q: usize, run: &Run) -> Result<f64> {
        let values: Vec<f64> = self.sample.iter().flat_map(|one| &one.point).copied().collect();
        let index = Index::of(&Points::trusted(values, self.dim), Method::Auto, run)?;
        let spacings = Neighborhoods::of(&index, self.sample.len().min(2), None).radii(run)?;
        let mut loads = vec![0.0; parts];
        for (one, spacing) in self.sample.iter().zip(spacings) {
            let radius = spacing * (q as f64 / one.weight).powf(1.0 / self.dim as f64);
            // A halo reaches to the neighbours of neighbours.
            cells.parts_near(one, 2.0 * radius, &mut |part| loads[part] += one.weight);
        }
        Ok(loads.into_iter().fold(0.0, f64::max))
    }
}

pub(crate) fn is_finite(point: &[f64]) -> bool {
    point.iter().all(|x| x.is_finite())
}

/// Reads a chunk.
#[derive(Serialize, Deserialize)]
pub(crate) struct Survey {
    may_be_missing: bool,
    wants_sample: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Findings {
    dim: usize,
    len: usize,
    finite: usize,
    has_rows: bool,
    /// The place and the value of the first coordinate that is refused.
    fault: Option<(usize, f64)>,
    sample: Vec<Sampled>,
}

impl Request for Survey {
    const STAGE: &'static str = "sampling";
    type Reply = Findings;

    fn answer(self, tables: Tables, run: &Run) -> Result<(Findings, Tables)> {
        let (chunk, points) = (&tables[0], tables[0].points(run)?);
        let (len, mut finite, mut fault) = (points.len(), points.len(), None);
        if !points.are_usable(run)? {
            finite = points.rows().filter(|point| is_finite(point)).count();
            let checked = points.rows().enumerate();
            fault = checked
                .filter(|(_, point)| !self.may_be_missing || is_finite(point))
                .flat_map(|(place, point)| point.iter().map(move |&x| (place, x)))
                .find(|&(place, x)| check_coordinate("X", place, x).is_err());
        }
        let size =
            if self.wants_sample { len.min(LEAST_SAMPLE.max(len / ROWS_PER_SAMPLE)) } else { 0 };
        let places = index::sample(&mut Pcg64::seed_from_u64(0), len, size).into_iter();
        let sampled = |place: usize| Sampled {
            point: points.row(place).to_vec(),
            row: chunk.row(place),
            weight: len as f64 / size as f64,
        };
        let sample = places.map(sampled).filter(|one| is_finite(&one.point)).collect();
        let has_rows = !chunk.rows.is_empty();
        Ok((Findings { dim: points.dim(), len, finite, has_rows, fault, sample }, Vec::new()))
    }
}
