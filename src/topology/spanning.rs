//! The minimum spanning tree of the pieces' meeting levels, by Borůvka's algorithm.
//!
//! In each round every component finds its lowest edge to another. A kd-tree on the middles passes
//! over boxes that lie within the component, or too far away to meet it first.

use std::sync::Mutex;

use super::filtration::{Components, Edge};
use super::meeting::{Envelope, Meetings, SLACK};
use crate::base::error::Result;
use crate::base::points::Points;
use crate::base::run::{Run, lock};
use crate::kernel::NONE;
use crate::kernel::distance::square_to_box;
use crate::tree::Tree;

const NO_EDGE: Edge = Edge { level: f64::INFINITY, pair: [usize::MAX; 2] };
const VERTICES_PER_TASK: usize = 64;

/// The tree's edges in ascending order. Vertex `i` is the piece `pieces[i]`.
pub(super) fn spanning_tree(meetings: &Meetings, pieces: &[usize], run: &Run) -> Result<Vec<Edge>> {
    let mut edges = Vec::new();
    if pieces.len() < 2 {
        return Ok(edges);
    }
    let stage = run.stage("clustering", pieces.len() - 1);
    let births: Vec<f64> = pieces.iter().map(|&piece| meetings.birth(piece)).collect();
    let middles: Vec<f64> =
        pieces.iter().flat_map(|&piece| meetings.mean(piece)).copied().collect();
    let tree = Tree::kd(&Points::trusted(middles, meetings.mean(0).len()), run)?;
    let envelopes = up_the_tree(&tree, |vertex| meetings.envelope(pieces[vertex]), Envelope::union);
    let mut components = Components::new(&births);
    // For each position in the tree, a level below which its vertex meets no other component.
    let mut floors = vec![f64::NEG_INFINITY; pieces.len()];

    while edges.len() + 1 < pieces.len() {
        let owners: Vec<usize> = (0..pieces.len()).map(|v| components.oldest(v)).collect();
        let if_same = |a, b| if a == b { a } else { None };
        let sole_owners = up_the_tree(&tree, |vertex| Some(owners[vertex]), if_same);
        let round =
            Round { meetings, pieces, tree: &tree, envelopes: &envelopes, owners, sole_owners };
        for edge in round.lowest_edges(&mut floors, run)? {
            if components.join(edge.pair).is_some() {
                edges.push(edge);
                stage.advance(1);
            }
        }
    }
    edges.sort_unstable_by(|a, b| a.level.total_cmp(&b.level).then(a.pair.cmp(&b.pair)));
    Ok(edges)
}

fn vertices_of(tree: &Tree, leaf: usize) -> impl Iterator<Item = usize> {
    tree.ids(leaf).iter().filter(|&&id| id != NONE).map(|&id| id as usize)
}

/// For each node, the values of the vertices under it, combined.
fn up_the_tree<T: Copy>(
    tree: &Tree,
    value: impl Fn(usize) -> T,
    join: impl Fn(T, T) -> T,
) -> Vec<T> {
    let mut values = vec![value(0); 2 * tree.leaf_count() - 1];
    for node in (0..values.len()).rev() {
        let leaves = tree.node(node).leaves();
        values[node] = if leaves.len() == 1 {
            vertices_of(tree, leaves.start).map(&value).reduce(&join).expect("no leaf is empty")
        } else {
            let [left, right] = tree.children(node);
            join(values[left], values[right])
        };
    }
    values
}

struct Round<'a> {
    meetings: &'a Meetings<'a>,
    pieces: &'a [usize],
    tree: &'a Tree,
    /// For each node, an envelope as large as that of any piece under it.
    envelopes: &'a [Envelope],
    /// The component of each vertex.
    owners: Vec<usize>,
    /// For each node, its component if it holds only one.
    sole_owners: Vec<Option<usize>>,
}

impl Round<'_> {
    /// The lowest edge out of each component.
    fn lowest_edges(&self, floors: &mut [f64], run: &Run) -> Result<Vec<Edge>> {
        let lowest: Vec<Mutex<Edge>> = self.owners.iter().map(|_| Mutex::new(NO_EDGE)).collect();
        let vertices = self.tree.order().chunks(VERTICES_PER_TASK);
        run.map(vertices.zip(floors.chunks_mut(VERTICES_PER_TASK)), |(vertices, floors)| {
            for (&vertex, floor) in vertices.iter().zip(floors) {
                let shared = &lowest[self.owners[vertex as usize]];
                let mut best = *lock(shared);
                if *floor <= best.level {
                    run.check()?;
                    self.search(vertex as usize, 0, 0.0, &mut best)?;
                    *floor = best.level;
                    let mut shared = lock(shared);
                    *shared = if best < *shared { best } else { *shared };
                }
            }
            Ok(())
        })?;
        Ok(lowest.iter().map(|edge| *lock(edge)).filter(|&edge| edge != NO_EDGE).collect())
    }

    /// Lowers `best` by the edges from `vertex` to other components under a node `gap` away.
    fn search(&self, vertex: usize, node: usize, gap: f64, best: &mut Edge) -> Result<()> {
        let Self { meetings, pieces, tree, owners, .. } = self;
        let reach = |envelope| meetings.reach(envelope, best.level);
        if self.sole_owners[node] == Some(owners[vertex])
            || gap * SLACK > reach(meetings.envelope(pieces[vertex])) + reach(self.envelopes[node])
        {
            return Ok(());
        }
        let leaves = tree.node(node).leaves();
        if leaves.len() > 1 {
            let gap_to =
                |child| square_to_box(meetings.mean(pieces[vertex]), tree.sides(child)).sqrt();
            let [left, right] = tree.children(node).map(|child| (gap_to(child), child));
            let nearer_first = if left <= right { [left, right] } else { [right, left] };
            return nearer_first
                .into_iter()
                .try_for_each(|(gap, child)| self.search(vertex, child, gap, best));
        }
        for other in vertices_of(tree, leaves.start).filter(|&v| owners[v] != owners[vertex]) {
            if let Some(level) = meetings.level(pieces[vertex], pieces[other], best.level)? {
                let edge = Edge { level, pair: [vertex.min(other), vertex.max(other)] };
                *best = if edge < *best { edge } else { *best };
            }
        }
        Ok(())
    }
}
