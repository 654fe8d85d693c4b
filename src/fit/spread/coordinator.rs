//! The iteration's side of a fit in parts: it asks the parts, and merges their sums.

use std::sync::Arc;

use super::part::{Cells, Count, LookUp, Powers, Reaches};
use crate::base::error::Result;
use crate::base::run::Run;
use crate::fit::cells::CellSums;
use crate::fit::cloud::{Cloud, Counts, Member};
use crate::fit::neighbor_sums::{NeighborRequest, NeighborSums};
use crate::fit::pieces::Pieces;
use crate::measure::Cut;
use crate::parts::halo::Parts;
use crate::parts::{Kept, Request, Workers, cut};
use crate::tree::Side;

pub(in crate::fit) struct Spread {
    workers: Arc<dyn Workers>,
    /// Those that are not empty. If they have values, these are 1 for a marked point.
    parts: Vec<Kept>,
    pub(super) boxes: Vec<Vec<Side>>,
    counts: Counts,
    /// How many points the parts may send in one round.
    pub(super) most_neighbors: usize,
}

impl Spread {
    pub fn of(parts: Parts, most_neighbors: usize, run: &Run) -> Result<Self> {
        let Parts { workers, tables, boxes } = parts;
        let filled = tables.into_iter().zip(boxes).filter_map(|(part, sides)| Some((part, sides?)));
        let (parts, boxes) = filled.unzip();
        let mut spread = Self { workers, parts, boxes, counts: Counts::default(), most_neighbors };
        for Counts { dim, points, unmarked } in spread.ask_all(|| Count, run)? {
            let total = spread.counts;
            spread.counts =
                Counts { dim, points: total.points + points, unmarked: total.unmarked + unmarked };
        }
        Ok(spread)
    }

    /// One round, of requests to the parts with these numbers.
    pub(super) fn ask<R: Request>(
        &self,
        requests: impl Iterator<Item = (usize, R)>,
        run: &Run,
    ) -> Result<Vec<R::Reply>> {
        let requests = requests.map(|(part, request)| (request, vec![self.parts[part].clone()]));
        Ok(self.workers.ask(requests, run)?.into_iter().map(|(reply, _)| reply).collect())
    }

    fn ask_all<R: Request>(&self, request: impl Fn() -> R, run: &Run) -> Result<Vec<R::Reply>> {
        self.ask((0..self.parts.len()).map(|part| (part, request())), run)
    }
}

impl Cloud for Spread {
    fn counts(&self) -> Counts {
        self.counts
    }

    fn look_up(&mut self, rows: &[usize], run: &Run) -> Result<Vec<Member>> {
        let found = self.ask_all(|| LookUp(rows.to_vec()), run)?;
        let mut members: Vec<(usize, Member)> = found.into_iter().flatten().collect();
        members.sort_by_key(|&(place, _)| place);
        Ok(members.into_iter().map(|(_, member)| member).collect())
    }

    fn neighborhoods(&mut self, request: NeighborRequest, run: &Run) -> Result<Vec<NeighborSums>> {
        self.search(request, run)
    }

    fn largest_powers(&mut self, pieces: &Pieces, run: &Run) -> Result<Vec<f64>> {
        let larger =
            |a: Vec<f64>, b: Vec<f64>| a.into_iter().zip(b).map(|(a, b)| a.max(b)).collect();
        Ok(self
            .ask_all(|| Reaches(pieces.clone()), run)?
            .into_iter()
            .reduce(larger)
            .unwrap_or_default())
    }

    fn cells(&mut self, pieces: &Pieces, keep: usize, run: &Run) -> Result<CellSums> {
        let mut cut = Cut::NONE;
        if keep < self.counts.unmarked {
            let requests =
                self.parts.iter().map(|part| (Powers(pieces.clone()), vec![part.clone()]));
            let powers: Vec<_> =
                self.workers.make(requests, run)?.into_iter().map(|table| (table, 0)).collect();
            cut = cut::lowest(&*self.workers, &powers, 1, keep as u64, run)?;
        }
        Ok(CellSums::total(pieces, &self.ask_all(|| Cells(pieces.clone(), cut), run)?))
    }
}
