//! Where a loop lies: a short cycle of the class that is born and dies with its bar.
//!
//! The shortest paths from one vertex make a tree, and every other edge closes a cycle with it. The
//! sums of the edges tell each cycle's class.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::classes::Sum;
use super::{Homology, Simplex};
use crate::base::error::Result;
use crate::base::points::Points;
use crate::base::run::Run;
use crate::kernel::distance::square;
use crate::topology::filtration::Bar;

/// The share of its life after which a loop is traced. At its birth it may have only a long way round.
const AGE: f64 = 0.25;

/// A vertex in the tree of shortest paths.
#[derive(Clone)]
struct Reached {
    parent: u32,
    length: f64,
    /// That of the path from the root.
    sum: Sum,
}

impl Homology {
    /// For each wanted bar, the vertices in order round the loop whose own bar is nearest to it.
    pub fn loops(mut self, wanted: &[Bar], places: &Points, run: &Run) -> Result<Vec<Vec<u32>>> {
        let mut left: Vec<(u32, Bar)> = self.lasting(1).collect();
        let (mut chosen, last) = (Vec::new(), self.graph.levels.last().copied().unwrap_or(0.0));
        for (number, bar) in wanted.iter().enumerate() {
            let gap = |(_, other): &(u32, Bar)| -> f64 {
                other.iter().zip(bar).map(|(a, b)| (a.min(last) - b.min(last)).abs()).sum()
            };
            let nearest = (0..left.len()).min_by(|&a, &b| gap(&left[a]).total_cmp(&gap(&left[b])));
            chosen.extend(nearest.map(|place| (number, left.swap_remove(place))));
        }

        // Sums only ever move on in time, so the loops are traced in the order of their deaths.
        self.rewind();
        chosen.sort_by_key(|&(_, (class, _))| self.death_of(class));
        let mut loops = Vec::new();
        for (number, (class, [birth, death])) in chosen {
            run.check()?;
            self.classes.now = self.death_of(class);
            let end = death.min(last);
            let edges =
                self.graph.levels.partition_point(|&one| one <= birth + AGE * (end - birth));
            let edges = (edges as u32).min(self.classes.now);
            let root = self.graph.ends[self.classes.all[class as usize].birth as usize][0];
            let first = self.shortest_cycle(class, root, edges, places);
            // From the far side, the root's own detour is not needed.
            loops.push((number, self.shortest_cycle(class, first[first.len() / 2], edges, places)));
        }
        loops.sort_unstable();
        Ok(loops.into_iter().map(|(_, cycle)| cycle).collect())
    }

    fn death_of(&self, class: u32) -> u32 {
        self.classes.all[class as usize].death.as_ref().map_or(u32::MAX, |&(edge, _)| edge)
    }

    /// Forgets all sums but those with which the critical edges entered.
    fn rewind(&mut self) {
        let joining = self.forest.iter().map(|&edge| (edge, Sum::new()));
        let bearing = (0..).zip(&self.classes.all).filter(|(_, class)| class.dimension == 1);
        let bearing = bearing.map(|(number, class)| (class.birth, Sum::from(&[(number, 1)][..])));
        let simplex = |edge: u32| Simplex::from(&self.graph.ends[edge as usize][..]);
        self.sums = joining.chain(bearing).map(|(edge, sum)| (simplex(edge), sum)).collect();
    }

    /// Among so many first edges. A cycle that dies with the class wins over one that only holds it.
    fn shortest_cycle(&mut self, class: u32, root: u32, edges: u32, places: &Points) -> Vec<u32> {
        let tree = self.shortest_paths(root, edges, places);
        let mut best: Option<((bool, f64), [u32; 2])> = None;
        for edge in 0..edges as usize {
            let [a, b] = self.graph.ends[edge];
            let (Some(to_a), Some(to_b)) = (&tree[a as usize], &tree[b as usize]) else { continue };
            let length = to_a.length + step(places, a, b) + to_b.length;
            if best.is_some_and(|(key, _)| key <= (false, length)) {
                continue;
            }
            let mut sum = self.extended(&to_a.sum, a, b);
            self.classes.add(&mut sum, self.classes.sign(1), &to_b.sum);
            if sum.iter().any(|&(other, _)| other == class) {
                let key = (!self.dies_with(class, sum), length);
                best = best.filter(|&(least, _)| least <= key).or(Some((key, [a, b])));
            }
        }
        let (_, ends) = best.expect("the cycles of a tree span all classes of its component");
        let [mut down, mut up] = ends.map(|end| {
            let parent =
                |&vertex: &u32| (vertex != root).then_some(tree[vertex as usize].as_ref()?.parent);
            std::iter::successors(Some(end), parent).collect::<Vec<u32>>()
        });
        let shared = down.iter().rev().zip(up.iter().rev()).take_while(|(a, b)| a == b).count();
        down.truncate(down.len() + 1 - shared);
        up.truncate(up.len() - shared);
        down.into_iter().rev().chain(up).collect()
    }

    /// Whether a sum that holds the class is zero once the class has died or, if it never does, is it alone.
    fn dies_with(&self, class: u32, mut sum: Sum) -> bool {
        let (youngest, factor) = sum.pop().expect("it holds the class");
        if let Some((_, equal)) = &self.classes.all[class as usize].death {
            self.classes.add(&mut sum, factor, equal);
        }
        youngest == class && sum.is_empty()
    }

    /// Dijkstra's algorithm.
    fn shortest_paths(&mut self, root: u32, edges: u32, places: &Points) -> Vec<Option<Reached>> {
        let mut tree: Vec<Option<Reached>> = vec![None; places.len()];
        let mut lengths = vec![f64::INFINITY; places.len()];
        // Lengths are not negative, so their bits sort as they do.
        let mut queue = BinaryHeap::from([Reverse((0u64, root, root))]);
        while let Some(Reverse((bits, vertex, parent))) = queue.pop() {
            if tree[vertex as usize].is_some() {
                continue;
            }
            let before = tree[parent as usize].as_ref();
            let sum = before.map_or(Sum::new(), |path| self.extended(&path.sum, parent, vertex));
            let length = f64::from_bits(bits);
            tree[vertex as usize] = Some(Reached { parent, length, sum });
            for next in self.graph.neighbors_before(vertex, edges) {
                let longer = length + step(places, vertex, next);
                if longer < lengths[next as usize] {
                    lengths[next as usize] = longer;
                    queue.push(Reverse((longer.to_bits(), next, vertex)));
                }
            }
        }
        tree
    }

    /// The sum of a path with one more step.
    fn extended(&mut self, path: &Sum, from: u32, to: u32) -> Sum {
        let (mut sum, edge) =
            (path.clone(), self.sum_of(Simplex::from(&[from.min(to), from.max(to)][..])));
        self.classes.add(&mut sum, self.classes.sign(usize::from(from > to)), &edge);
        sum
    }
}

/// Squares make many short steps cheaper than a chord, so a loop follows the points.
fn step(places: &Points, a: u32, b: u32) -> f64 {
    square(places.row(a as usize), places.row(b as usize))
}
