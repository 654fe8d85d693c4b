//! Small groups that keep to themselves: birds, floaters, clumps of dust.
//!
//! A point is *linked* to a neighbour that is near by the radii of both. Its *island* is all that
//! its links lead to, if that is few points and all are near. Otherwise it is on the *mainland*.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::graph::{Graph, support_of};
use super::thickness::thickness;
use crate::base::algebra::mean;
use crate::base::error::Result;
use crate::base::run::{Run, ranges};
use crate::kernel::distance::distance;
use crate::measure::neighborhoods::{Neighborhood, Neighborhoods};
use crate::search::Index;

/// A larger group is an object.
pub(crate) const LARGEST_ISLAND: usize = 64;
/// A longer chain of strays that also leaves the sight of a point is not its island: where such a
/// chain ends is more than a part of the cloud can know.
const MOST_STEPS: usize = 3;
/// The longest link, in units of the smaller radius of its ends.
const LONGEST_LINK: f64 = 2.0;
/// A stranger's radius counts up to this many times the islander's own. Otherwise the strays
/// around a clump, whose radii are huge, would vouch for it.
const WIDEST_STRANGER: f64 = 2.0;
/// The thickness of a large, round clump. Three points are always flat.
const ROUND: f64 = 0.95;
/// The share of its isolation that counts for an island that is quite flat or straight.
const LEAST_ROUNDNESS: f64 = 0.1;

/// The positions on one point's island, that point first.
type Island = Vec<u32>;

/// A point that shares an island with others.
pub(super) struct Islander {
    pub position: usize,
    pub island_size: usize,
    /// From the points that are not on the island; less if the island is flat.
    pub isolation: f64,
}

/// `index` is the one that the graph was made from.
pub(super) fn islanders(
    graph: &Graph,
    index: &Index,
    space: usize,
    run: &Run,
) -> Result<Vec<Islander>> {
    let islands = find_islands(graph, run)?;
    let places = graph.points.select(islands.iter().map(|(island, _)| island[0] as usize));
    let count = (graph.q + LARGEST_ISLAND).min(graph.len());
    let found = Neighborhoods::of(index, count, Some(&places)).reduce(run, |near| {
        let (island, steps) = &islands[near.query];
        let is_compact = *steps <= MOST_STEPS || is_in_sight(island, near, graph);
        is_compact.then(|| Islander {
            position: island[0] as usize,
            island_size: island.len(),
            isolation: isolation_from_strangers(island, near, graph)
                * roundness(island, graph, space),
        })
    })?;
    Ok(found.into_iter().flatten().collect())
}

/// Whether the whole island is among the point's nearest.
fn is_in_sight(island: &Island, near: Neighborhood, graph: &Graph) -> bool {
    let is_member = |row: &&usize| island.contains(&graph.positions[**row]);
    near.rows.iter().filter(is_member).count() == island.len()
}

/// The island of each point that shares one, and the steps across it.
fn find_islands(graph: &Graph, run: &Run) -> Result<Vec<(Island, usize)>> {
    // Only a short cut: nearly every point has a link to one that is known to be on the mainland.
    let is_mainland: Vec<AtomicBool> = (0..graph.len()).map(|_| AtomicBool::new(false)).collect();
    let found = run.map(ranges(graph.len(), graph.points_per_task()), |positions| {
        let (mut islands, mut reached) = (Vec::new(), Vec::new());
        for position in positions {
            match steps_across_island(position, graph, &is_mainland, &mut reached) {
                None => is_mainland[position].store(true, Relaxed),
                Some(0) => {}
                Some(steps) => islands.push((reached.clone(), steps)),
            }
        }
        Ok(islands)
    })?;
    Ok(found.into_iter().flatten().collect())
}

/// Follows the links from `start`. If they lead to few points, these are left in `reached`, and the
/// result is the number of links to the last of them.
fn steps_across_island(
    start: usize,
    graph: &Graph,
    is_mainland: &[AtomicBool],
    reached: &mut Island,
) -> Option<usize> {
    let is_known = |position: u32| is_mainland[position as usize].load(Relaxed);
    // Positions are taken in order, so the earliest neighbour is the likeliest to be known.
    let earliest = graph.neighbors(start).iter().fold(u32::MAX, |least, &next| least.min(next));
    if is_known(earliest) && are_linked(start, earliest as usize, graph) {
        return None;
    }
    reached.clear();
    reached.push(start as u32);
    let (mut visited, mut steps, mut end_of_step) = (0, 0, 1);
    while let Some(&from) = reached.get(visited) {
        if visited == end_of_step {
            (steps, end_of_step) = (steps + 1, reached.len());
        }
        visited += 1;
        for &to in graph.neighbors(from as usize) {
            if reached.contains(&to) || !are_linked(from as usize, to as usize, graph) {
                continue;
            }
            if is_known(to) || reached.len() == LARGEST_ISLAND {
                return None;
            }
            reached.push(to);
        }
    }
    Some(steps)
}

fn are_linked(from: usize, to: usize, graph: &Graph) -> bool {
    let radius = graph.sizes[from].radius.min(graph.sizes[to].radius);
    distance(graph.points.row(from), graph.points.row(to)) <= LONGEST_LINK * radius
}

/// One over the mean support of the nearest points that are not on the island; 0 if there are none.
fn isolation_from_strangers(island: &Island, near: Neighborhood, graph: &Graph) -> f64 {
    let positions = near.rows.iter().map(|&row| graph.positions[row]);
    let strangers = positions.zip(near.distances).filter(|(other, _)| !island.contains(other));
    let widest = WIDEST_STRANGER * graph.sizes[island[0] as usize].radius;
    let (mut count, mut support) = (0.0, 0.0);
    for (stranger, &distance) in strangers.take(graph.q) {
        count += 1.0;
        support += support_of(graph.sizes[stranger as usize].radius.min(widest), distance);
    }
    if count > 0.0 { count / support } else { 0.0 }
}

/// 1 for a clump, and little for a patch of wall or a piece of wire that something cut off.
fn roundness(island: &Island, graph: &Graph, space: usize) -> f64 {
    let members = || island.iter().map(|&position| graph.points.row(position as usize));
    let expected = ROUND * (1.0 - space.min(3) as f64 / island.len() as f64);
    if expected <= 0.0 {
        return 1.0;
    }
    (thickness(&mean(members()), members(), space) / expected).powi(4).clamp(LEAST_ROUNDNESS, 1.0)
}
