//! The iteration's side of a fit in parts: it asks the parts, and merges their sums.

use serde::de::DeserializeOwned;

use super::messages::{FitRequest, Rank, Request, Survey, Tally, decode, encode};
use crate::base::error::{Result, ensure};
use crate::base::run::Run;
use crate::fit::cells::CellSums;
use crate::fit::cloud::{Cloud, Counts, Member};
use crate::fit::neighbor_sums::{NeighborRequest, NeighborSums};
use crate::fit::pieces::Pieces;
use crate::parts::{Bin, Narrowed, Selection, Window};
use crate::tree::Side;

type Exchange<'a> = &'a mut dyn FnMut(Vec<FitRequest>) -> Result<Vec<Vec<u8>>>;

pub(in crate::fit) struct Spread<'a> {
    exchange: Exchange<'a>,
    counts: Counts,
    /// The box around each part.
    pub(super) boxes: Vec<Vec<Side>>,
}

impl<'a> Spread<'a> {
    pub fn survey(parts: usize, wants_marks: bool, exchange: Exchange<'a>) -> Result<Self> {
        ensure!(parts > 0, "X is empty: it needs at least one point");
        let mut spread =
            Self { exchange, counts: Counts::default(), boxes: vec![Vec::new(); parts] };
        let surveys: Vec<Survey> = spread.ask_all(&Request::Survey)?;
        let (total, dim) = (&mut spread.counts, surveys[0].counts.dim);
        for (sides, survey) in spread.boxes.iter_mut().zip(surveys) {
            let own = survey.counts;
            ensure!(own.dim == dim, "parts must have one dimension, got {dim} and {}", own.dim);
            ensure!(
                survey.has_marks == wants_marks,
                "parts must have marks if keep is automatic, and none otherwise"
            );
            *sides = survey.sides;
            *total = Counts {
                dim,
                rows: total.rows.max(own.rows),
                points: total.points + own.points,
                unmarked: total.unmarked + own.unmarked,
            };
        }
        ensure!(total.points <= total.rows, "a row occurs in two parts");
        Ok(spread)
    }

    /// One round trip.
    pub(super) fn ask<T: DeserializeOwned>(&mut self, requests: Vec<FitRequest>) -> Result<Vec<T>> {
        let count = requests.len();
        let answers = if count == 0 { Vec::new() } else { (self.exchange)(requests)? };
        ensure!(answers.len() == count, "{count} requests got {} answers", answers.len());
        answers.iter().map(|answer| decode(answer)).collect()
    }

    fn ask_all<T: DeserializeOwned>(&mut self, request: &Request) -> Result<Vec<T>> {
        let bytes = encode(request);
        self.ask(
            (0..self.boxes.len()).map(|part| FitRequest { part, bytes: bytes.clone() }).collect(),
        )
    }

    /// The power and row of the last of the `keep` points of least power.
    fn cut(&mut self, pieces: &Pieces, keep: usize) -> Result<Rank> {
        let mut selection = Selection::lowest(keep as u64);
        loop {
            let Window { first, last } = selection.window;
            let tallies: Vec<Vec<Tally>> =
                self.ask_all(&Request::Tally { pieces: pieces.clone(), first, last })?;
            let bin = |(count, first, last)| Bin { count, keys: Window { first, last } };
            match selection.narrow(tallies.into_iter().flatten().map(bin))? {
                Narrowed::Found(cut) => return Ok((cut.value, cut.last_row)),
                Narrowed::Open(narrower) => selection = narrower,
            }
        }
    }
}

impl Cloud for Spread<'_> {
    fn counts(&self) -> Counts {
        self.counts
    }

    fn look_up(&mut self, rows: &[usize]) -> Result<Vec<Option<Member>>> {
        let found: Vec<Vec<(usize, Member)>> =
            self.ask_all(&Request::Members { rows: rows.to_vec() })?;
        let mut members: Vec<_> = rows.iter().map(|_| None).collect();
        found.into_iter().flatten().for_each(|(place, member)| members[place] = Some(member));
        Ok(members)
    }

    fn neighborhoods(&mut self, query: NeighborRequest, _: &Run) -> Result<Vec<NeighborSums>> {
        self.search(query)
    }

    fn cells(&mut self, pieces: &Pieces, keep: usize, _: &Run) -> Result<CellSums> {
        let keeps_all = keep >= self.counts.unmarked;
        let cut = if keeps_all { (f64::INFINITY, u64::MAX) } else { self.cut(pieces, keep)? };
        let shares = self.ask_all(&Request::Cells { pieces: pieces.clone(), cut })?;
        Ok(CellSums::total(pieces, &shares))
    }
}
