//! A cloud in this machine's memory.

use super::assignment::{Assignment, Trimmed};
use super::cells::CellSums;
use super::cloud::{Cloud, Counts, Member, squared_dtm};
use super::layout::Layout;
use super::neighbor_sums::{NeighborRequest, NeighborSums};
use super::pieces::Pieces;
use super::{boxed, sweep};
use crate::base::error::Result;
use crate::base::memory::zeroed;
use crate::base::points::Points;
use crate::base::run::{Run, ranges};
use crate::kernel::{LANES, first_lanes};
use crate::measure::{Cut, Dtm};

/// Cells are summed in this many shares of at least so many blocks, whatever the threads.
const SHARES: usize = 32;
const LEAST_SHARE: usize = 1024;
/// Numbers that are added between two looks at the watcher.
const SUMS_PER_CHECK: usize = 1 << 16;

pub(super) struct InMemory<'a> {
    pub points: Points<'a>,
    layout: Layout,
    /// By row.
    marks: Option<Vec<bool>>,
    /// For each block of positions, the bits of those with an unmarked point.
    unmarked_lanes: Vec<u8>,
    counts: Counts,
    assignment: Assignment,
    /// The pieces of the assignment, once it is complete.
    assigned: Option<Pieces>,
}

impl<'a> InMemory<'a> {
    pub fn new(points: Points<'a>, layout: Layout, marks: Option<Vec<bool>>) -> Result<Self> {
        let len = points.len();
        let mut unmarked_lanes: Vec<u8> =
            ranges(len, LANES).map(|block| first_lanes(block.len())).collect();
        if let Some(marks) = &marks {
            for position in (0..len).filter(|&position| marks[layout.row(position)]) {
                unmarked_lanes[position / LANES] &= !(1 << (position % LANES));
            }
        }
        let unmarked = unmarked_lanes.iter().map(|lanes| lanes.count_ones() as usize).sum();
        let counts = Counts { dim: points.dim(), points: len, unmarked };
        let assignment = Assignment::for_points(len)?;
        Ok(Self { points, layout, marks, unmarked_lanes, counts, assignment, assigned: None })
    }

    pub fn assign(&mut self, pieces: &Pieces, run: &Run) -> Result<()> {
        if self.assigned.as_ref() != Some(pieces) {
            let previous = self.assigned.take();
            self.layout.assign(
                &self.points,
                pieces,
                previous.as_ref(),
                &mut self.assignment,
                run,
            )?;
            self.assigned = Some(pieces.clone());
        }
        Ok(())
    }

    /// The assigned power of each point, by position.
    pub fn powers(&self) -> &[f64] {
        &self.assignment.powers.as_flattened()[..self.counts.points]
    }

    pub fn row(&self, position: usize) -> usize {
        self.layout.row(position)
    }

    /// Assigns the points, and finds the cut that keeps `keep` of them.
    fn trim(&mut self, pieces: &Pieces, keep: usize, run: &Run) -> Result<Cut> {
        self.assign(pieces, run)?;
        if self.marks.is_some() {
            debug_assert_eq!(keep, self.counts.unmarked, "marks and a cut exclude each other");
            return Ok(Cut::NONE);
        }
        Cut::lowest(self.powers(), keep, |position| self.row(position) as u32, run)
    }

    /// Sums up the unmarked points that the cut keeps, once they are assigned to these pieces.
    pub fn sums(&self, pieces: &Pieces, cut: Cut, run: &Run) -> Result<CellSums> {
        debug_assert!(self.assigned.as_ref() == Some(pieces));
        let (assignment, lanes) = (&self.assignment, &self.unmarked_lanes);
        let shares =
            run.map(ranges(lanes.len(), LEAST_SHARE.max(lanes.len() / SHARES)), |share| {
                let mut sums = CellSums::new(pieces);
                for step in ranges(share.len(), 1 + SUMS_PER_CHECK / sums.width()) {
                    run.check()?;
                    let blocks = share.start + step.start..share.start + step.end;
                    let trimmed = Trimmed { assignment, lanes, cut, blocks };
                    match &self.layout {
                        Layout::Boxed(index) => {
                            boxed::add_up(index.tree(), trimmed, &mut sums, run)
                        }
                        Layout::Swept(..) => sweep::add_up(&self.points, trimmed, &mut sums, run),
                    }
                }
                Ok(sums)
            })?;
        Ok(CellSums::total(pieces, &shares))
    }

    /// The piece of each row, or -1 where it is trimmed.
    pub fn labels(&mut self, pieces: &Pieces, keep: usize, run: &Run) -> Result<Vec<i64>> {
        let cut = self.trim(pieces, keep, run)?;
        let mut labels = zeroed(self.counts.points)?;
        let assigned = self.powers().iter().zip(self.assignment.labels.as_flattened());
        for (position, (&power, &label)) in assigned.enumerate() {
            let row = self.row(position);
            labels[row] = if self.is_unmarked(position) && cut.keeps(power, row as u32) {
                label.into()
            } else {
                -1
            };
        }
        Ok(labels)
    }

    fn is_unmarked(&self, position: usize) -> bool {
        self.unmarked_lanes[position / LANES] >> (position % LANES) & 1 == 1
    }

    pub fn member(&self, row: usize) -> Member {
        let is_marked = self.marks.as_ref().is_some_and(|marks| marks[row]);
        Member { point: self.points.row(row).to_vec(), is_marked }
    }
}

impl Cloud for InMemory<'_> {
    fn counts(&self) -> Counts {
        self.counts
    }

    fn look_up(&mut self, rows: &[usize], _: &Run) -> Result<Vec<Member>> {
        Ok(rows.iter().map(|&row| self.member(row)).collect())
    }

    fn neighborhoods(&mut self, query: NeighborRequest, run: &Run) -> Result<Vec<NeighborSums>> {
        self.layout.neighborhoods(&self.points, query, run)
    }

    fn squared_dtm(&mut self, places: &Points, q: usize, run: &Run) -> Result<Vec<f64>> {
        let Layout::Boxed(index) = &self.layout else { return squared_dtm(self, places, q, run) };
        // An index finds the DTM without listing the neighbours.
        let values = Dtm::neighbors(q).evaluate(index, Some(places.view()), run)?;
        Ok(values.into_iter().map(|value| value * value).collect())
    }

    fn largest_powers(&mut self, pieces: &Pieces, run: &Run) -> Result<Vec<f64>> {
        self.assign(pieces, run)?;
        let (mut largest, labels) = (pieces.weights.clone(), self.assignment.labels.as_flattened());
        for position in (0..self.counts.points).filter(|&position| self.is_unmarked(position)) {
            let slot = &mut largest[labels[position] as usize];
            *slot = slot.max(self.powers()[position]);
        }
        Ok(largest)
    }

    fn cells(&mut self, pieces: &Pieces, keep: usize, run: &Run) -> Result<CellSums> {
        let cut = self.trim(pieces, keep, run)?;
        self.sums(pieces, cut, run)
    }
}
