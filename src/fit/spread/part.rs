//! One part's side of a fit.

use std::ops::Range;

use ndarray::ArrayView2;

use super::messages::{Candidates, Rank, Request, Survey, Tally, decode, encode};
use crate::base::error::{Result, ensure};
use crate::base::points::{Points, VALUES_PER_TASK};
use crate::base::run::{Run, ranges};
use crate::fit::cloud::{Cloud, Counts, Member};
use crate::fit::in_memory::InMemory;
use crate::fit::neighbor_sums::{Detail, NeighborRequest, NeighborSums};
use crate::fit::pieces::Pieces;
use crate::kernel::distance::with_equal_roots;
use crate::measure::Cut;
use crate::parts::{Bounds, Window};

/// A part is laid out before the number of pieces is known.
const ASSUMED_PIECES: usize = 1000;

/// Some points of a larger cloud with their index, for
/// [`Fit::model_in_parts`](crate::Fit::model_in_parts).
pub struct FitPart {
    cloud: InMemory<'static>,
    /// The row of each point in the whole cloud. They ascend, so ties fall as they do there.
    rows: Vec<u64>,
    /// The same rows by position, once a cut needs them.
    rows_by_position: Vec<u64>,
}

impl FitPart {
    /// Copies and indexes points. `rows` are their ascending rows in the whole cloud, which no
    /// other part may have. `marks` says which are outliers, for [`Keep::Auto`](crate::Keep::Auto).
    ///
    /// # Errors
    /// If the points are none or not finite, the lengths differ, the rows do not ascend, or the
    /// run is cancelled.
    pub fn new(
        points: ArrayView2<f64>,
        rows: Vec<u64>,
        marks: Option<Vec<bool>>,
        run: &Run,
    ) -> Result<Self> {
        let points = Points::cloud(points, run)?.into_owned();
        let len = points.len();
        for (name, got) in [("rows", rows.len()), ("marks", marks.as_ref().map_or(len, Vec::len))] {
            ensure!(got == len, "{name} must have one entry for each of {len} points, got {got}");
        }
        ensure!(rows.is_sorted_by(|a, b| a < b), "rows must ascend");
        Ok(Self {
            cloud: InMemory::new(points, marks, ASSUMED_PIECES, run)?,
            rows,
            rows_by_position: Vec::new(),
        })
    }

    /// Answers the bytes of a [`FitRequest`](crate::FitRequest).
    ///
    /// # Errors
    /// If the bytes cannot be read as a request, a power overflows, or the run is cancelled.
    pub fn answer(&mut self, request: &[u8], run: &Run) -> Result<Vec<u8>> {
        Ok(match decode(request)? {
            Request::Survey => encode(&self.survey()),
            Request::Members { rows } => encode(&self.members(&rows)),
            Request::Neighborhoods { probes, counts, detail } => {
                encode(&self.neighborhoods(&probes, &counts, detail, run)?)
            }
            Request::Candidates { probes, q, reaches, with_coordinates } => {
                encode(&self.candidates(&probes, q, &reaches, with_coordinates, run)?)
            }
            Request::Tally { pieces, first, last } => {
                encode(&self.tally(&pieces, Window { first, last }, run)?)
            }
            Request::Cells { pieces, cut } => {
                self.cloud.assign(&pieces, run)?;
                encode(&self.cloud.sums(&pieces, self.local(cut), run)?)
            }
        })
    }

    fn survey(&self) -> Survey {
        let rows = self.rows.last().map_or(0, |&last| last as usize + 1);
        let counts = Counts { rows, ..self.cloud.counts() };
        let Bounds(sides) = Bounds::of(self.cloud.points.view());
        Survey { counts, sides, has_marks: self.cloud.has_marks() }
    }

    fn members(&self, rows: &[usize]) -> Vec<(usize, Member)> {
        let member = |(place, &row): (usize, &usize)| {
            let own_row = self.rows.binary_search(&(row as u64)).ok()?;
            Some((place, self.cloud.member(own_row)))
        };
        rows.iter().enumerate().filter_map(member).collect()
    }

    fn nearest(
        &mut self,
        probes: &Pieces,
        q: usize,
        detail: Detail,
        run: &Run,
    ) -> Result<Vec<NeighborSums>> {
        self.cloud.neighborhoods(NeighborRequest::new(probes, q.min(self.rows.len()), detail), run)
    }

    /// The square and the row within the part of each of a probe's neighbours.
    fn squares(&self, probes: &Pieces, probe: usize, found: &NeighborSums) -> Vec<(f64, u32)> {
        let square = |row: u32| probes.power(probe, self.cloud.points.row(row as usize));
        found.rows.iter().map(|&row| (square(row), row)).collect()
    }

    fn neighborhoods(
        &mut self,
        probes: &Pieces,
        counts: &[usize],
        detail: Detail,
        run: &Run,
    ) -> Result<Vec<(NeighborSums, f64)>> {
        let most = counts.iter().copied().max().unwrap_or(1);
        let found = self.nearest(probes, most, detail, run)?;
        run.map(found.into_iter().enumerate(), |(probe, mut found)| {
            let (count, mut squares) = (counts[probe], self.squares(probes, probe, &found));
            if count > squares.len() {
                return Ok((found, f64::INFINITY));
            }
            let key = |&(square, row): &(f64, u32)| (square.sqrt().to_bits(), row);
            let reach = with_equal_roots(squares.select_nth_unstable_by_key(count - 1, key).1.0);
            if count < squares.len() {
                let mut rows: Vec<u32> = squares[..count].iter().map(|&(_, row)| row).collect();
                rows.sort_unstable();
                let query = NeighborRequest::new(probes, count, detail);
                found = NeighborSums::of(rows, &self.cloud.points, &query, probe);
            }
            Ok((found, reach))
        })
    }

    fn candidates(
        &mut self,
        probes: &Pieces,
        q: usize,
        reaches: &[f64],
        with_coordinates: bool,
        run: &Run,
    ) -> Result<Vec<Candidates>> {
        let found = self.nearest(probes, q, Detail::Trace, run)?;
        run.map(found.iter().enumerate(), |(probe, found)| {
            let mut within = Candidates { distances: Vec::new(), coordinates: Vec::new() };
            for (square, row) in self.squares(probes, probe, found) {
                if square <= reaches[probe] {
                    within.distances.push((square.sqrt(), self.rows[row as usize]));
                    if with_coordinates {
                        within.coordinates.extend(self.cloud.points.row(row as usize));
                    }
                }
            }
            Ok(within)
        })
    }

    fn tally(&mut self, pieces: &Pieces, window: Window, run: &Run) -> Result<Vec<Tally>> {
        self.cloud.assign(pieces, run)?;
        let powers = self.cloud.powers();
        if self.rows_by_position.is_empty() {
            let row = |position: usize| self.rows[self.cloud.row(position)];
            self.rows_by_position = (0..powers.len()).map(row).collect();
        }
        let rows = &self.rows_by_position;
        let tally = |share: Range<usize>| {
            let ranks = powers[share.clone()].iter().copied().zip(rows[share].iter().copied());
            Ok(window.tally(ranks))
        };
        let share = VALUES_PER_TASK.max(powers.len().div_ceil(run.thread_count()));
        let bins = run.map(ranges(powers.len(), share), tally)?;
        Ok(bins.iter().flatten().map(|bin| (bin.count, bin.keys.first, bin.keys.last)).collect())
    }

    /// The same cut, in the part's own rows.
    fn local(&self, (value, last_row): Rank) -> Cut {
        match self.rows.partition_point(|&row| row <= last_row) {
            0 => Cut { value: value.next_down(), ..Cut::NONE },
            count => Cut { value, last_row: count as u32 - 1 },
        }
    }
}
