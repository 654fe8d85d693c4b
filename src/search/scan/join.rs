//! The scan of a cloud for its own points, which filters each pair once instead of twice.
//!
//! The points are cut into groups, and a task is a meeting of two. Threads fill the shortlists in
//! any order, but the answers are exact, so no order can change them.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::coded::Scan;
use super::shortlist::{self, Refiner, Shortlists};
use super::sweep::{PANEL, Scratch};
use crate::base::error::Result;
use crate::base::memory::fits;
use crate::base::run::{Run, lock, ranges};
use crate::kernel::codes::TILE;
use crate::search::want::{Sink, Want};

/// In fewer dimensions the products cost less than keeping every point's shortlist at once.
const LEAST_DIMENSION: usize = 12;
const BLOCKS_PER_THREAD: usize = 8;
/// Products of coordinates in one meeting. A thread that waits for a group waits this long.
const MOST_PRODUCTS: usize = 1 << 32;
const TILES_PER_PANEL: usize = PANEL / TILE;

/// Some tiles of one region, and the shortlists of their points.
struct TileGroup {
    tiles: Range<usize>,
    region: usize,
    shortlists: Mutex<Shortlists>,
}

/// Up to a panel of points that have met all others.
pub(crate) struct Joined(Shortlists);

/// Whether [`join`] is the way to answer a cloud's own points.
pub(crate) fn is_joined(len: usize, dim: usize, want: Want) -> bool {
    dim >= LEAST_DIMENSION
        && want.count() <= 2 * dim
        && fits(4.0 * len as f64 * shortlist::bytes(want) as f64)
}

/// Lets every point meet every other. The parts do not depend on the thread count.
pub(crate) fn join(scan: &Scan, want: Want, run: &Run) -> Result<Vec<Joined>> {
    let refiner = || Refiner::new(scan, None, want, run.level);
    let groups = run.map(tile_groups(scan, run).into_iter(), |tiles| {
        let shortlists = refiner().open(scan.rows[tiles.clone()].as_flattened());
        Ok(TileGroup {
            region: scan.region_of(tiles.start),
            tiles,
            shortlists: Mutex::new(shortlists),
        })
    })?;

    let meetings = meetings(&groups);
    let stage = run.stage("searching", meetings.len());
    let scratch = || (refiner(), Scratch::default());
    run.map_with(meetings.into_iter(), scratch, |(refiner, scratch), [first, second]| {
        if first == second {
            meet_within(&groups[first], refiner, scratch, run)?;
        } else {
            meet(&groups[first], &groups[second], refiner, scratch, run)?;
        }
        stage.advance(1);
        Ok(())
    })?;

    let mut parts = Vec::new();
    for group in groups {
        let shortlists = group.shortlists.into_inner().unwrap_or_else(PoisonError::into_inner);
        let mut lists = shortlists.lists.into_iter();
        for cuts in shortlists.cuts.chunks(PANEL) {
            let lists = lists.by_ref().take(PANEL).collect();
            parts.push(Joined(Shortlists { lists, cuts: cuts.to_vec() }));
        }
    }
    Ok(parts)
}

impl Joined {
    pub fn answer(&mut self, scan: &Scan, want: Want, run: &Run, sink: Sink) -> Result<()> {
        let mut refiner = Refiner::new(scan, None, want, run.level);
        let mut lists = self.0.lists.drain(..).zip(self.0.cuts.drain(..));
        lists.try_for_each(|(list, cut)| refiner.finish(list, cut, sink))
    }
}

/// The tiles of each group: whole panels, but for the last of a region.
fn tile_groups(scan: &Scan, run: &Run) -> Vec<Range<usize>> {
    let shared_out = scan.rows.len() / (BLOCKS_PER_THREAD * run.thread_count());
    let most = (MOST_PRODUCTS / scan.points.dim()).isqrt() / TILE;
    let size = shared_out.max(4 * TILES_PER_PANEL).min(most).next_multiple_of(TILES_PER_PANEL);
    let cut = |tiles: &Range<usize>| {
        let start = tiles.start;
        ranges(tiles.len(), size).map(move |part| start + part.start..start + part.end)
    };
    scan.regions.iter().flat_map(cut).collect()
}

/// Every pair of groups, the lower first. Near pairs come early, so that the cuts fall soon, and
/// then the rounds of a round-robin tournament, so that threads seldom want the same group.
fn meetings(groups: &[TileGroup]) -> Vec<[usize; 2]> {
    let count = groups.len();
    let pairs = (0..count).flat_map(|first| (first..count).map(move |second| [first, second]));
    let mut pairs: Vec<_> = pairs.collect();
    pairs.sort_unstable_by_key(|&[a, b]| {
        (a != b, groups[a].region != groups[b].region, (a + b) % count, a)
    });
    pairs
}

fn meet(
    first: &TileGroup,
    second: &TileGroup,
    refiner: &mut Refiner,
    scratch: &mut Scratch,
    run: &Run,
) -> Result<()> {
    // The lower group is always locked first, so no two threads wait for each other.
    let (asking, answering) = (&mut *lock(&first.shortlists), &mut *lock(&second.shortlists));
    for (lists, cuts) in asking.lists.chunks_mut(PANEL).zip(asking.cuts.chunks_mut(PANEL)) {
        scratch.encode(refiner, lists, second.region, run);
        let answering = (&mut *answering.lists, &mut *answering.cuts);
        scratch.sweep(refiner, (lists, cuts), second.tiles.clone(), Some(answering), run)?;
    }
    Ok(())
}

fn meet_within(
    group: &TileGroup,
    refiner: &mut Refiner,
    scratch: &mut Scratch,
    run: &Run,
) -> Result<()> {
    let shortlists = &mut *lock(&group.shortlists);
    for own in ranges(group.tiles.len(), TILES_PER_PANEL) {
        let (lists, later_lists) =
            shortlists.lists[own.start * TILE..].split_at_mut(own.len() * TILE);
        let (cuts, later_cuts) = shortlists.cuts[own.start * TILE..].split_at_mut(own.len() * TILE);
        let own = group.tiles.start + own.start..group.tiles.start + own.end;
        let later = own.end..group.tiles.end;
        scratch.encode(refiner, lists, group.region, run);
        scratch.sweep(refiner, (lists, cuts), own, None, run)?;
        scratch.sweep(refiner, (lists, cuts), later, Some((later_lists, later_cuts)), run)?;
    }
    Ok(())
}
