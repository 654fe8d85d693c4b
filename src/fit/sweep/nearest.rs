//! The neighbourhoods of probes, from one sweep over the points for each batch of probes.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use super::bounds::{Bounds, TILE, open_lanes, pair_starts};
use super::exact::{Meeting, compute_powers};
use super::sketch::{GROUP, Sketch};
use super::verlet::{POINTS_PER_CANDIDATE, VerletList, VerletSlice};
use crate::base::algebra::overflow;
use crate::base::error::Result;
use crate::base::points::Points;
use crate::base::run::{Run, ranges};
use crate::fit::neighbor_sums::{NeighborRequest, NeighborSums};
use crate::fit::pieces::Kind;
use crate::kernel::distance::with_equal_roots;
use crate::kernel::{UNBOUNDED, set_bits};

/// The probes of a batch, whose coefficients then stay in cache.
const BATCH: usize = 16 * TILE;
/// With fewer batches than this for each thread, the points are shared out too.
const BATCHES_PER_THREAD: usize = 4;
/// So many open pairs are gathered before their exact squares tighten the ceilings.
const MEETINGS_AT_ONCE: usize = 64;
const GROUPS_PER_CHECK: usize = 64;

/// The nearest points that one probe has seen, as `(square, row)`.
struct NearestSoFar {
    found: Vec<(f64, u32)>,
    /// A point with a larger square is of no use.
    bound: f64,
}

/// A query among some points.
#[derive(Clone, Copy)]
struct NeighborSearch<'a> {
    sketch: &'a Sketch,
    points: &'a Points<'a>,
    query: NeighborRequest<'a>,
    /// For every probe, a square within which its neighbours lie.
    known: &'a [f64],
}

/// A batch of probes on its way through some groups of points.
struct ProbeBatch<'a> {
    search: NeighborSearch<'a>,
    first_probe: usize,
    bounds: Bounds,
    shortlists: Vec<NearestSoFar>,
    /// By tile, the ceiling of each shortlist's bound. NaN where there is no probe.
    ceilings: Vec<[f32; TILE]>,
    meetings: Vec<Meeting>,
    squares: Vec<f64>,
}

/// `verlet_list` is from an earlier call on these points, and is renewed once it is stale.
pub(in crate::fit) fn neighborhoods(
    sketch: &Sketch,
    verlet_list: &mut Option<Box<VerletList>>,
    points: &Points,
    query: NeighborRequest,
    run: &Run,
) -> Result<Vec<NeighborSums>> {
    let bound = |probe: usize| Ok(query.bound(probe, points).min(UNBOUNDED));
    let known = run.map(0..query.probes.len(), bound)?;
    if !suits_a_verlet_list(query, &known, points.len()) {
        return NeighborSearch { sketch, points, query, known: &known }.answer(None, run);
    }
    let candidates = |old: &VerletList| old.candidates(query.probes, &known, points.len(), run);
    let Some(rows) = verlet_list.as_deref().and_then(candidates) else {
        let mut new = VerletList::new(sketch, query.probes, &known, points.len());
        let found =
            NeighborSearch { sketch, points, query, known: &known }.answer(Some(&mut new), run)?;
        *verlet_list = Some(Box::new(new));
        return Ok(found);
    };
    // The candidates keep their order, so ties and sums come out as among all points.
    let points = &points.select(rows.iter().copied());
    let sketch = &Sketch::new(points, run)?;
    let mut found = NeighborSearch { sketch, points, query, known: &known }.answer(None, run)?;
    for row in found.iter_mut().flat_map(|neighbors| &mut neighbors.rows) {
        *row = rows[*row as usize] as u32;
    }
    Ok(found)
}

/// Whether the probes are one batch of round ones, with few neighbours within known squares.
fn suits_a_verlet_list(query: NeighborRequest, known: &[f64], len: usize) -> bool {
    query.probes.kind() == Kind::Balls
        && known.len() <= BATCH
        && known.len() * query.q.max(GROUP) <= len / POINTS_PER_CANDIDATE
        && known.iter().all(|&square| square < UNBOUNDED)
}

impl NeighborSearch<'_> {
    /// Sweeps over all points. A single batch of probes can fill in its Verlet list on the way.
    fn answer(self, verlet_list: Option<&mut VerletList>, run: &Run) -> Result<Vec<NeighborSums>> {
        // The result is exact, however the points are shared out.
        let Self { points, query, .. } = self;
        let (count, groups) = (query.probes.len(), points.len().div_ceil(GROUP));
        let shares = run.thread_count().div_ceil(count.div_ceil(BATCH * BATCHES_PER_THREAD));
        let share_len = groups.div_ceil(shares);
        let shares: Vec<_> = ranges(groups, share_len).collect();
        let mut parts =
            verlet_list.into_iter().flat_map(|verlet_list| verlet_list.slices(share_len));
        let tasks: Vec<_> = ranges(count, BATCH)
            .flat_map(|probes| shares.iter().map(move |groups| (probes.clone(), groups.clone())))
            .map(|(probes, groups)| (probes, groups, parts.next()))
            .collect();
        let swept = run.map(tasks.into_iter(), |(probes, groups, part)| {
            ProbeBatch::new(self, probes, run)?.through(groups, part, run)
        })?;

        run.map(0..count, |probe| {
            let shares = &swept[probe / BATCH * shares.len()..][..shares.len()];
            let found = shares.iter().flat_map(|share| &share[probe % BATCH].found);
            let shortlist = NearestSoFar { found: found.copied().collect(), bound: UNBOUNDED };
            Ok(NeighborSums::of(shortlist.rows(query.q)?, points, &query, probe))
        })
    }
}

impl<'a> ProbeBatch<'a> {
    fn new(search: NeighborSearch<'a>, probes: Range<usize>, run: &Run) -> Result<Self> {
        let NeighborSearch { sketch, query, known, .. } = search;
        let bounds = Bounds::new(sketch, query.probes, &Vec::from_iter(probes.clone()), run)?;
        let empty = |&bound: &f64| NearestSoFar { found: Vec::new(), bound };
        let shortlists: Vec<_> = known[probes.clone()].iter().map(empty).collect();
        let mut ceilings = vec![[f32::NAN; TILE]; bounds.tile_count()];
        for (ceiling, shortlist) in ceilings.as_flattened_mut().iter_mut().zip(&shortlists) {
            *ceiling = bounds.ceiling(shortlist.bound);
        }
        let (first_probe, meetings, squares) = (probes.start, Vec::new(), Vec::new());
        Ok(Self { search, first_probe, bounds, shortlists, ceilings, meetings, squares })
    }

    fn through(
        mut self,
        groups: Range<usize>,
        mut verlet_list: Option<VerletSlice>,
        run: &Run,
    ) -> Result<Vec<NearestSoFar>> {
        for group in groups {
            if group % GROUPS_PER_CHECK == 0 { run.check() } else { self.bounds.check(run) }?;
            dispatch!(run.level, simd => self.list_open(simd, group, &mut verlet_list));
            if self.meetings.len() >= MEETINGS_AT_ONCE {
                self.compute_listed(run);
            }
        }
        self.compute_listed(run);
        Ok(self.shortlists)
    }

    /// Lists the pairs whose bound is at most the probe's ceiling.
    #[inline(always)]
    fn list_open<S: Simd>(&mut self, simd: S, group: usize, verlet_list: &mut Option<VerletSlice>) {
        let points = self.search.sketch.group(group);
        for first in pair_starts::<S>() {
            for (tile, ceilings) in self.ceilings.iter().enumerate() {
                let bounds = self.bounds.tile(simd, tile, points, first);
                if let Some(verlet_list) = verlet_list {
                    verlet_list.note(simd, (tile, &bounds), group, first);
                }
                let mut is_open = bounds[0][0].min(bounds[0][1]).simd_le(ceilings[0]);
                for place in 1..TILE {
                    is_open |= bounds[place][0].min(bounds[place][1]).simd_le(ceilings[place]);
                }
                if !is_open.any_true() {
                    continue;
                }
                let mut open = [0; TILE];
                for place in 0..TILE {
                    let ceiling = S::f32s::splat(simd, ceilings[place]);
                    open[place] = open_lanes::<S>(bounds[place], [ceiling; 2]);
                }
                let rows = group * GROUP + first..self.search.points.len();
                list_pairs(open, rows, self.first_probe + tile * TILE, &mut self.meetings);
            }
        }
    }

    fn compute_listed(&mut self, run: &Run) {
        let NeighborSearch { points, query, .. } = self.search;
        let (q, ceilings) = (query.q, self.ceilings.as_flattened_mut());
        compute_powers(points, query.probes, &self.meetings, &mut self.squares, run);
        for ((row, probe), &square) in self.meetings.drain(..).zip(&self.squares) {
            let place = probe as usize - self.first_probe;
            let shortlist = &mut self.shortlists[place];
            if square <= shortlist.bound {
                shortlist.found.push((square, row));
                if shortlist.found.len() > q + q / 2 {
                    shortlist.keep_nearest(q);
                    ceilings[place] = self.bounds.ceiling(shortlist.bound);
                }
            }
        }
    }
}

/// `open` has, for each probe of a tile, one bit for each of the first `rows`.
fn list_pairs(
    open: [u64; TILE],
    rows: Range<usize>,
    first_probe: usize,
    meetings: &mut Vec<Meeting>,
) {
    for (probe, lanes) in (first_probe..).zip(open) {
        let open_rows = set_bits(lanes).map(|lane| rows.start + lane).filter(|&row| row < rows.end);
        meetings.extend(open_rows.map(|row| (row as u32, probe as u32)));
    }
}

impl NearestSoFar {
    /// Keeps the first `q` of at least as many, by distance and then row.
    fn keep_nearest(&mut self, q: usize) {
        // Distances are not negative, so their bits sort as they do.
        let key = |&(square, row): &(f64, u32)| (square.sqrt().to_bits(), row);
        self.bound = with_equal_roots(self.found.select_nth_unstable_by_key(q - 1, key).1.0);
        self.found.truncate(q);
    }

    /// The rows of the `q` nearest, ascending.
    fn rows(mut self, q: usize) -> Result<Vec<u32>> {
        if self.found.len() < q {
            return Err(overflow());
        }
        self.keep_nearest(q);
        let mut rows: Vec<u32> = self.found.iter().map(|&(_, row)| row).collect();
        rows.sort_unstable();
        Ok(rows)
    }
}
