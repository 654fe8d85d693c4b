//! A filtered graph whose edges are numbered in the order in which they enter.

use crate::base::error::Result;
use crate::base::run::Run;
use crate::topology::filtration::Filtration;

/// A neighbour, and the number of the edge to it.
pub(super) type Link = (u32, u32);

pub(super) struct Graph {
    pub ends: Vec<[u32; 2]>,
    pub levels: Vec<f64>,
    /// For each vertex, by ascending neighbour.
    pub links: Vec<Vec<Link>>,
}

impl Graph {
    /// From a checked filtration. It ends where a vertex is linked to all others: from there on the
    /// complex is a cone, and has no holes.
    pub fn of(filtration: &Filtration, run: &Run) -> Result<Self> {
        let (count, edges) = (filtration.vertices.len(), &filtration.edges);
        let mut higher = vec![Vec::new(); count];
        for (&[a, b], &level) in edges.pairs.iter().zip(&edges.values) {
            higher[a.min(b)].push((a.max(b) as u32, level));
        }
        run.map(higher.chunks_mut(1 + count / 64), |rows| {
            for row in rows {
                row.sort_unstable_by_key(|&(neighbor, level)| (neighbor, sortable(level)));
                row.dedup_by_key(|&mut (neighbor, _)| neighbor);
            }
            Ok(())
        })?;
        let all = || {
            (0..)
                .zip(&higher)
                .flat_map(|(a, row)| row.iter().map(move |&(b, level)| ([a, b], level)))
        };
        let last = level_of_cone(all(), count);
        let entries: Vec<([u32; 2], f64)> = all().filter(|&(_, level)| level <= last).collect();

        let order = by_level(&entries, run)?;
        let mut numbers = vec![0; entries.len()];
        order.iter().zip(0..).for_each(|(&(_, place), number)| numbers[place as usize] = number);
        let mut links = vec![Vec::new(); count];
        for (&([a, b], _), number) in entries.iter().zip(numbers) {
            links[a as usize].push((b, number));
            links[b as usize].push((a, number));
        }
        let (ends, levels) = order.into_iter().map(|(_, place)| entries[place as usize]).unzip();
        Ok(Self { ends, levels, links })
    }

    /// The number of the edge between two linked vertices.
    pub fn edge(&self, a: u32, b: u32) -> u32 {
        let links = &self.links[a as usize];
        links[links.partition_point(|&(neighbor, _)| neighbor < b)].1
    }

    /// The edge with which a clique enters.
    pub fn last_edge(&self, clique: &[u32]) -> u32 {
        let with_earlier = |(place, &a): (usize, &u32)| {
            clique[..place].iter().map(|&b| self.edge(a, b)).max().unwrap_or(0)
        };
        clique.iter().enumerate().map(with_earlier).max().unwrap_or(0)
    }

    /// The ascending neighbours of a vertex just before this edge enters.
    pub fn neighbors_before(&self, vertex: u32, edge: u32) -> impl Iterator<Item = u32> {
        let links = self.links[vertex as usize].iter();
        links.filter(move |&&(_, number)| number < edge).map(|&(neighbor, _)| neighbor)
    }
}

/// The places of the entries, each after its level, in ascending order.
fn by_level(entries: &[([u32; 2], f64)], run: &Run) -> Result<Vec<(i64, u32)>> {
    let mut order: Vec<_> =
        entries.iter().zip(0..).map(|(&(_, level), place)| (sortable(level), place)).collect();
    let half = order.len().div_ceil(2).max(1);
    if half < order.len() {
        order.select_nth_unstable(half);
    }
    run.map(order.chunks_mut(half), |some| {
        some.sort_unstable();
        Ok(())
    })?;
    Ok(order)
}

fn level_of_cone(entries: impl Iterator<Item = ([u32; 2], f64)>, count: usize) -> f64 {
    let mut stars = vec![(0, f64::NEG_INFINITY); count];
    for (ends, level) in entries {
        for end in ends {
            let (degree, last) = &mut stars[end as usize];
            (*degree, *last) = (*degree + 1, last.max(level));
        }
    }
    let whole = stars.into_iter().filter(|&(degree, _)| degree + 1 == count);
    whole.map(|(_, last)| last).fold(f64::INFINITY, f64::min)
}

/// An integer that sorts as the level does.
fn sortable(level: f64) -> i64 {
    let bits = level.to_bits() as i64;
    if bits < 0 { bits ^ i64::MAX } else { bits }
}
