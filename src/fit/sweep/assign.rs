//! Gives each point to the piece of least power, trying only the pieces that have changed.
//!
//! As in Hamerly's k-means, each point keeps one lower bound for all pieces but its own: its
//! rival bound. Most pieces stay as they are from pass to pass, so the bound holds for them as it
//! is. A point is settled once its power is below its rival bound. Three steps get it there:
//!
//! 1. Bound the changed pieces, and compute the most promising one exactly.
//! 2. Where that leaves doubt, do the same with all pieces.
//! 3. Where float32 cannot tell the best two apart, compute every piece that might win.

use fearless_simd::{dispatch, prelude::*};

use super::bounds::{Bounds, TILE, load_pair, open_lanes, pair_starts};
use super::exact::{Meeting, compute_powers};
use super::sketch::{Column, GROUP, Group, Sketch};
use super::two_lowest::TwoLowest;
use crate::base::error::Result;
use crate::base::points::Points;
use crate::base::run::{Run, ranges};
use crate::fit::assignment::Assignment;
use crate::fit::pieces::Pieces;
use crate::kernel::set_bits;

/// The rows of one task, which stay in cache through the three steps.
const ROWS_PER_TASK: usize = 32 * GROUP;
/// Where a larger share of the pieces has changed, the first step settles too few points.
const MOST_CHANGED: f64 = 0.7;

/// What all tasks share.
struct Pass<'a> {
    sketch: &'a Sketch,
    points: &'a Points<'a>,
    pieces: &'a Pieces,
    all: Bounds,
    /// `None` where every point starts afresh.
    changes: Option<Changes>,
    run: &'a Run<'a>,
}

struct Changes {
    /// By piece: infinite if it has changed, and 0 if not.
    penalties: Vec<f32>,
    pieces: Vec<usize>,
    bounds: Bounds,
}

/// The part of an assignment that belongs to one task.
struct Output<'a> {
    first_row: usize,
    powers: &'a mut [f64],
    labels: &'a mut [u32],
    /// In whole groups.
    rivals: &'a mut [f32],
}

#[derive(Default)]
struct Scratch {
    /// The pairs whose exact power is wanted next.
    meetings: Vec<Meeting>,
    powers: Vec<f64>,
    /// The rows that are not settled.
    doubtful: Vec<usize>,
    columns: Vec<Column>,
    two_lowest: TwoLowest,
}

pub(in crate::fit) fn assign(
    sketch: &Sketch,
    points: &Points,
    pieces: &Pieces,
    previous: Option<&Pieces>,
    assignment: &mut Assignment,
    run: &Run,
) -> Result<()> {
    let all = Bounds::new(sketch, pieces, &Vec::from_iter(0..pieces.len()), run)?;
    let changes = match previous {
        Some(previous) => Changes::between(previous, pieces, sketch, run)?,
        None => None,
    };
    let pass = Pass { sketch, points, pieces, all, changes, run };

    let len = points.len();
    assignment.rivals.resize(len.next_multiple_of(GROUP), 0.0);
    let mut powers = assignment.powers.as_flattened_mut();
    let (mut labels, mut rivals) =
        (assignment.labels.as_flattened_mut(), &mut assignment.rivals[..]);
    let outputs = ranges(len, ROWS_PER_TASK).map(|rows| Output {
        first_row: rows.start,
        powers: powers.split_off_mut(..rows.len()).unwrap_or_default(),
        labels: labels.split_off_mut(..rows.len()).unwrap_or_default(),
        rivals: rivals.split_off_mut(..rows.len().next_multiple_of(GROUP)).unwrap_or_default(),
    });
    let stage = run.stage("evaluating", len);
    run.map_with(outputs, Scratch::default, |scratch, mut output| {
        pass.settle(&mut output, scratch)?;
        stage.advance(output.powers.len());
        Ok(())
    })?;
    Ok(())
}

impl Changes {
    fn between(old: &Pieces, new: &Pieces, sketch: &Sketch, run: &Run) -> Result<Option<Self>> {
        if (old.len(), old.kind()) != (new.len(), new.kind()) {
            return Ok(None);
        }
        let pieces: Vec<usize> = (0..new.len()).filter(|&i| !new.is_unchanged(i, old)).collect();
        if pieces.is_empty() || pieces.len() as f64 > MOST_CHANGED * new.len() as f64 {
            return Ok(None);
        }
        let mut penalties = vec![0.0; new.len()];
        pieces.iter().for_each(|&piece| penalties[piece] = f32::INFINITY);
        Ok(Some(Self { bounds: Bounds::new(sketch, new, &pieces, run)?, penalties, pieces }))
    }
}

impl Pass<'_> {
    fn settle(&self, output: &mut Output, scratch: &mut Scratch) -> Result<()> {
        if let Some(changes) = &self.changes {
            self.challenge(changes, output, scratch)?;
            self.compute_winners(output, scratch);
            self.rank_doubtful(output, scratch)?;
        } else {
            self.rank_all(output, scratch)?;
        }
        self.compute_winners(output, scratch);
        self.break_ties(output, scratch)
    }

    /// Step 1. A point stays if its piece is unchanged and no changed one can match it.
    fn challenge(
        &self,
        changes: &Changes,
        output: &mut Output,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let two_lowest = &mut scratch.two_lowest;
        for places in ranges(output.powers.len(), GROUP) {
            let first_row = output.first_row + places.start;
            two_lowest.rank(&changes.bounds, self.sketch.group(first_row / GROUP), self.run)?;
            let [mut powers, mut penalties] = [[0.0; GROUP]; 2];
            let (count, unit) = (places.len(), self.all.unit);
            for (scaled, power) in powers.iter_mut().zip(&output.powers[places.clone()]) {
                *scaled = (power * unit) as f32;
            }
            for (penalty, &label) in penalties.iter_mut().zip(&output.labels[places.clone()]) {
                *penalty = changes.penalties[label as usize];
            }
            let level = self.run.level;
            let rivals = &mut output.rivals.as_chunks_mut().0[places.start / GROUP];
            let stay =
                dispatch!(level, simd => two_lowest.defend(simd, &powers, &penalties, rivals));
            for lane in set_bits(!stay & ((1 << count) - 1)) {
                let winner = changes.pieces[two_lowest.winner[lane] as usize];
                scratch.meetings.push(((first_row + lane) as u32, winner as u32));
            }
        }
        Ok(())
    }

    /// Step 2 for all rows.
    fn rank_all(&self, output: &mut Output, scratch: &mut Scratch) -> Result<()> {
        let two_lowest = &mut scratch.two_lowest;
        for places in ranges(output.powers.len(), GROUP) {
            let first_row = output.first_row + places.start;
            two_lowest.rank(&self.all, self.sketch.group(first_row / GROUP), self.run)?;
            let winners = two_lowest.winner[..places.len()].iter().enumerate();
            let meeting = |(lane, &winner)| ((first_row + lane) as u32, winner);
            scratch.meetings.extend(winners.map(meeting));
            output.rivals[places.start..][..GROUP].copy_from_slice(&two_lowest.second);
        }
        Ok(())
    }

    /// Step 2 for the doubtful rows.
    fn rank_doubtful(&self, output: &mut Output, scratch: &mut Scratch) -> Result<()> {
        let two_lowest = &mut scratch.two_lowest;
        for rows in scratch.doubtful.chunks(GROUP) {
            let group = self.sketch.gather(rows, &mut scratch.columns);
            two_lowest.rank(&self.all, group, self.run)?;
            for (lane, &row) in rows.iter().enumerate() {
                scratch.meetings.push((row as u32, two_lowest.winner[lane]));
                output.rivals[row - output.first_row] = two_lowest.second[lane];
            }
        }
        Ok(())
    }

    /// Gives each listed point to its listed piece, and notes where a rival may be as good.
    fn compute_winners(&self, output: &mut Output, scratch: &mut Scratch) {
        let Scratch { meetings, doubtful, powers, .. } = scratch;
        compute_powers(self.points, self.pieces, meetings, powers, self.run);
        doubtful.resize(meetings.len(), 0);
        let (mut count, unit) = (0, self.all.unit);
        for (&(row, piece), &power) in meetings.iter().zip(&*powers) {
            let place = row as usize - output.first_row;
            (output.powers[place], output.labels[place]) = (power, piece);
            let is_settled = power * unit < f64::from(output.rivals[place]);
            doubtful[count] = row as usize;
            count += usize::from(!is_settled);
        }
        doubtful.truncate(count);
        meetings.clear();
    }

    /// Step 3.
    fn break_ties(&self, output: &mut Output, scratch: &mut Scratch) -> Result<()> {
        let Scratch { meetings, powers, doubtful, columns, .. } = scratch;
        for rows in doubtful.chunks(GROUP) {
            self.run.check()?;
            let group = self.sketch.gather(rows, columns);
            let mut ceilings = [f32::NAN; GROUP];
            for (ceiling, &row) in ceilings.iter_mut().zip(rows) {
                *ceiling = self.all.ceiling(output.powers[row - output.first_row]);
            }
            let level = self.run.level;
            dispatch!(level, simd => self.list_open(simd, rows, group, &ceilings, meetings));
            compute_powers(self.points, self.pieces, meetings, powers, self.run);
            for ((row, piece), &power) in meetings.drain(..).zip(&*powers) {
                let place = row as usize - output.first_row;
                let held = (output.powers[place], output.labels[place]);
                if (power, piece) < held {
                    (output.powers[place], output.labels[place]) = (power, piece);
                    let below = ((held.0 * self.all.unit) as f32).next_down();
                    output.rivals[place] = output.rivals[place].min(below);
                }
            }
        }
        Ok(())
    }

    /// Lists the pairs whose bound is at most the point's ceiling. NaN closes a lane.
    #[inline(always)]
    fn list_open<S: Simd>(
        &self,
        simd: S,
        rows: &[usize],
        group: Group,
        ceilings: &Column,
        meetings: &mut Vec<Meeting>,
    ) {
        for first in pair_starts::<S>().take_while(|&first| first < rows.len()) {
            let ceilings = load_pair(simd, ceilings, first);
            for tile in 0..self.all.tile_count() {
                let bounds = self.all.tile(simd, tile, group, first);
                for (piece, bounds) in (tile * TILE..self.pieces.len()).zip(bounds) {
                    for lane in set_bits(open_lanes::<S>(bounds, ceilings)) {
                        meetings.push((rows[first + lane] as u32, piece as u32));
                    }
                }
            }
        }
    }
}
