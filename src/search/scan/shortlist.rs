//! What a scan keeps for one query: candidates known by their bounds, and a few known exactly.

use fearless_simd::{Level, dispatch, prelude::*};

use super::coded::Scan;
use crate::base::error::Result;
use crate::base::points::{AnyPoints, Points};
use crate::kernel::distance::squares_to_rows;
use crate::kernel::select::select;
use crate::kernel::{Block, LANES, NONE};
use crate::search::want::{Found, Sink, Want};

/// A point that passed the filter, with the bounds on its square.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub lower: f32,
    pub upper: f32,
    pub row: u32,
}

pub(super) struct Shortlist {
    /// The query's row, or `NONE` for an empty place.
    pub query: u32,
    /// Once enough copies of the query are known, no row after theirs can enter.
    last_row: u32,
    waiting: Vec<Candidate>,
    /// The bits of an answer's value, which sort as the values do, and its row.
    exact: Vec<(u64, u32)>,
}

/// The shortlists of some queries, and the highest lower bound that each still admits.
#[derive(Default)]
pub(super) struct Shortlists {
    pub lists: Vec<Shortlist>,
    pub cuts: Vec<f32>,
}

/// Fills, thins and finishes the shortlists of one search.
pub(super) struct Refiner<'a> {
    pub scan: &'a Scan,
    /// `None` stands for the scan's own points.
    queries: Option<&'a Points<'a>>,
    want: Want,
    largest_square: f64,
    /// The length at which a shortlist is thinned.
    full: usize,
    level: Level,
    uppers: Vec<f64>,
    widened: Vec<f64>,
    answer: (Vec<f64>, Vec<u32>),
}

impl<'a> Refiner<'a> {
    pub fn new(scan: &'a Scan, queries: Option<&'a Points<'a>>, want: Want, level: Level) -> Self {
        let (largest_square, full) = (want.bound(), full_length(want));
        let (uppers, widened, answer) = Default::default();
        Self { scan, queries, want, largest_square, full, level, uppers, widened, answer }
    }

    pub fn open(&self, queries: &[u32]) -> Shortlists {
        let first_cut = self.scan.coder.cut(self.largest_square);
        let cut = |&query: &u32| if query == NONE { f32::NEG_INFINITY } else { first_cut };
        let list = |&query: &u32| {
            let waiting = Vec::with_capacity(self.full);
            Shortlist { query, last_row: NONE, waiting, exact: Vec::new() }
        };
        Shortlists {
            lists: queries.iter().map(list).collect(),
            cuts: queries.iter().map(cut).collect(),
        }
    }

    #[inline(always)]
    pub fn query(&mut self, row: u32) -> &[f64] {
        match self.queries {
            Some(queries) => queries.row(row as usize),
            None => self.scan.points.row(row as usize, &mut self.widened),
        }
    }

    #[inline(always)]
    pub fn offer(&mut self, list: &mut Shortlist, cut: &mut f32, candidate: Candidate) {
        if candidate.row <= list.last_row {
            list.waiting.push(candidate);
            if list.waiting.len() >= self.full {
                self.thin(list, cut);
            }
        }
    }

    #[inline(never)]
    fn thin(&mut self, list: &mut Shortlist, cut: &mut f32) {
        dispatch!(self.level, simd => self.drop_beaten(simd, list, cut));
        if 4 * list.waiting.len() >= 3 * self.full {
            // The filter cannot tell these apart.
            dispatch!(self.level, _simd => self.compute(list, cut));
        }
    }

    /// Drops the candidates that enough others surely beat.
    #[inline(always)]
    fn drop_beaten<S: Simd>(&mut self, simd: S, list: &mut Shortlist, cut: &mut f32) {
        let (waiting, count) = (&mut list.waiting, self.want.count());
        if waiting.len() > count {
            self.uppers.clear();
            self.uppers.extend(waiting.iter().map(|candidate| f64::from(candidate.upper)));
            self.uppers.extend([0.0; LANES]);
            *cut = cut.min(select(simd, &mut self.uppers, waiting.len(), count - 1).0 as f32);
        }
        let mut kept = 0;
        for place in 0..waiting.len() {
            let candidate = waiting[place];
            waiting[kept] = candidate;
            kept += usize::from(candidate.lower <= *cut);
        }
        waiting.truncate(kept);
    }

    /// Computes the waiting candidates exactly, and keeps the best.
    #[inline(always)]
    fn compute(&mut self, list: &mut Shortlist, cut: &mut f32) {
        let (scan, count, largest_square) = (self.scan, self.want.count(), self.largest_square);
        let takes_roots = !matches!(self.want, Want::Squares(_));
        let query = self.query(list.query);
        list.exact.reserve(list.waiting.len());
        for batch in list.waiting.chunks(LANES) {
            for (candidate, square) in batch.iter().zip(squares(&scan.points, batch, query)) {
                if square <= largest_square {
                    let value = if takes_roots { square.sqrt() } else { square };
                    list.exact.push((value.to_bits(), candidate.row));
                }
            }
        }
        list.waiting.clear();
        if list.exact.len() >= count {
            let (bits, row) = *list.exact.select_nth_unstable(count - 1).1;
            list.exact.truncate(count);
            let last = f64::from_bits(bits);
            *cut = cut.min(scan.coder.cut(if takes_roots { last * last } else { last }));
            list.last_row = if last == 0.0 { row } else { NONE };
        }
    }

    /// Hands on the answer of a query that has met every point.
    pub fn finish(&mut self, mut list: Shortlist, mut cut: f32, sink: Sink) -> Result<()> {
        if list.query == NONE {
            return Ok(());
        }
        dispatch!(self.level, simd => self.drop_beaten(simd, &mut list, &mut cut));
        dispatch!(self.level, _simd => self.compute(&mut list, &mut cut));
        if let Want::Nearest(_) = self.want {
            list.exact.sort_unstable();
        }
        let (values, ids) = &mut self.answer;
        values.clear();
        values.extend(list.exact.iter().map(|entry| f64::from_bits(entry.0)));
        ids.clear();
        ids.extend(list.exact.iter().map(|entry| entry.1));
        sink(Found { query: list.query as usize, values, rows: ids })
    }
}

#[inline(always)]
fn squares(points: &AnyPoints, batch: &[Candidate], query: &[f64]) -> Block {
    let rows = batch.iter().map(|candidate| candidate.row as usize);
    match points {
        AnyPoints::Float64(points) => squares_to_rows(query, rows.map(|row| points.row(row))),
        AnyPoints::Float32(points) => squares_to_rows(query, rows.map(|row| points.row(row))),
    }
}

fn full_length(want: Want) -> usize {
    if let Want::Within(_) = want { 256 } else { 2 * want.count() + 2 * LANES }
}

/// The bytes of one query's shortlist while the filter tells its candidates apart.
pub(super) fn bytes(want: Want) -> usize {
    size_of::<Shortlist>() + full_length(want) * size_of::<Candidate>()
}
