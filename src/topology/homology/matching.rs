//! Pairs off the simplices that enter with one edge, without listing them.
//!
//! They are the edge with any clique of its ends' common neighbours. Choose one of those as the
//! *pivot*. A clique of the pivot's neighbours pairs with itself plus the pivot, and such a pair
//! changes no homology. Every other clique has a first *stranger* to the pivot, and is paired in
//! the same way among that stranger's neighbours. Only the *critical* simplices find no partner.
//! For most edges the pivot has no strangers, and nothing is left to do.

use std::ops::Range;

use super::Simplex;
use super::graph::Graph;
use crate::kernel::set_bits;

/// Up to so many vertices, one matrix of bits holds the whole graph.
const MOST_IN_MATRIX: usize = 1 << 13;
const NO_PIVOT: u32 = u32::MAX;

/// One choice of a pivot. The choices for its strangers follow it, each with all its own.
#[derive(Clone, Copy)]
pub(super) struct Choice {
    stranger: u32,
    pivot: u32,
    /// How many choices follow for its strangers.
    following: u32,
}

pub(super) enum Partner {
    /// The simplex with this vertex added.
    With(u32),
    /// One of its own faces.
    Face,
}

/// The partner of a simplex that is not critical, from its last edge's choices and its other vertices.
pub(super) fn partner(choices: &[Choice], others: &[u32]) -> Partner {
    let Choice { pivot, following, .. } = choices[0];
    let mut next = 1;
    while next <= following as usize {
        if others.contains(&choices[next].stranger) {
            return partner(&choices[next..], others);
        }
        next += 1 + choices[next].following as usize;
    }
    if others.contains(&pivot) { Partner::Face } else { Partner::With(pivot) }
}

/// What became of a run of edges.
#[derive(Default)]
pub(super) struct Matched {
    /// Those of each edge in turn, for the simplices below the largest size.
    pub choices: Vec<Choice>,
    /// For each edge, where its choices start.
    pub starts: Vec<usize>,
    /// Each with its last edge, in the order of those edges and then of size.
    pub critical: Vec<(u32, Simplex)>,
}

/// One thread's means to match edges, in ascending order.
pub(super) struct Matcher<'a> {
    graph: &'a Graph,
    largest_size: usize,
    matrix: Matrix,
    /// The edges in the matrix, if it holds the whole graph.
    entered: usize,
}

impl<'a> Matcher<'a> {
    /// For simplices of up to so many vertices, which are at least three.
    pub fn new(graph: &'a Graph, largest_size: usize) -> Self {
        let count = graph.links.len();
        let matrix = Matrix::new(if count <= MOST_IN_MATRIX {
            (0..count as u32).collect()
        } else {
            Vec::new()
        });
        Self { graph, largest_size, matrix, entered: 0 }
    }

    pub fn run(&mut self, edges: Range<usize>) -> Matched {
        let (mut matched, mut sets) = (Matched::default(), Vec::new());
        for edge in edges {
            self.common_neighbors(edge, &mut sets);
            sets.resize(self.largest_size * self.matrix.width, 0);
            let (edge, first) = (edge as u32, matched.critical.len());
            matched.starts.push(matched.choices.len());
            let mut simplex = Simplex::from(&self.graph.ends[edge as usize][..]);
            self.choose(edge, &mut simplex, &mut sets, &mut matched);
            matched.critical[first..].sort_by_key(|(_, simplex)| simplex.len());
        }
        matched
    }

    /// Those of an edge's ends before it enters, as a set of the matrix's rows.
    fn common_neighbors(&mut self, edge: usize, set: &mut Vec<u64>) {
        let (graph, [a, b]) = (self.graph, self.graph.ends[edge]);
        set.clear();
        if graph.links.len() <= MOST_IN_MATRIX {
            for &[a, b] in &graph.ends[self.entered..edge] {
                self.matrix.link(a as usize, b as usize);
            }
            self.entered = edge;
            let rows = self.matrix.row(a as usize).iter().zip(self.matrix.row(b as usize));
            return set.extend(rows.map(|(a, b)| a & b));
        }
        let before = |vertex: u32| graph.neighbors_before(vertex, edge as u32);
        let of_a: Vec<u32> = before(a).collect();
        self.matrix =
            Matrix::new(before(b).filter(|one| of_a.binary_search(one).is_ok()).collect());
        set.resize(self.matrix.width, 0);
        for row in 0..self.matrix.vertices.len() {
            set[row / 64] |= 1 << (row % 64);
            for neighbor in before(self.matrix.vertices[row]) {
                if let Ok(column) = self.matrix.vertices[..row].binary_search(&neighbor) {
                    self.matrix.link(row, column);
                }
            }
        }
    }

    /// Pairs off the simplices that extend this one by members of the first of the `sets`. The
    /// others are room to work in.
    fn choose(&self, edge: u32, simplex: &mut Simplex, sets: &mut [u64], matched: &mut Matched) {
        let Self { matrix, largest_size, .. } = self;
        let (members, rest) = sets.split_at_mut(matrix.width);
        if members.iter().all(|&word| word == 0) {
            let mut sorted = simplex.clone();
            sorted.sort_unstable();
            matched.critical.push((edge, sorted));
        }
        if simplex.len() == *largest_size {
            return;
        }
        let (place, stranger) = (matched.choices.len(), simplex[simplex.len() - 1]);
        matched.choices.push(Choice { stranger, pivot: NO_PIVOT, following: 0 });
        let Some((pivot, strangers)) = matrix.pivot(members, &mut rest[..matrix.width]) else {
            return;
        };
        for word in 0..if strangers > 0 { matrix.width } else { 0 } {
            let rows =
                set_bits(members[word] & !matrix.row(pivot)[word]).map(|bit| 64 * word + bit);
            for row in rows.filter(|&row| row != pivot) {
                members[word] &= !(1 << (row % 64));
                let within = members.iter().zip(matrix.row(row)).map(|(a, b)| a & b);
                rest.iter_mut().zip(within).for_each(|(slot, word)| *slot = word);
                simplex.push(matrix.vertices[row]);
                self.choose(edge, simplex, rest, matched);
                simplex.pop();
            }
        }
        let following = (matched.choices.len() - place - 1) as u32;
        matched.choices[place] = Choice { stranger, pivot: matrix.vertices[pivot], following };
    }
}

/// Which of some vertices are linked. A set of them is `width` words of bits.
struct Matrix {
    vertices: Vec<u32>,
    width: usize,
    bits: Vec<u64>,
}

impl Matrix {
    fn new(vertices: Vec<u32>) -> Self {
        let width = vertices.len().div_ceil(64);
        Self { bits: vec![0; width * vertices.len()], vertices, width }
    }

    fn link(&mut self, a: usize, b: usize) {
        self.bits[a * self.width + b / 64] |= 1 << (b % 64);
        self.bits[b * self.width + a / 64] |= 1 << (a % 64);
    }

    fn row(&self, row: usize) -> &[u64] {
        &self.bits[row * self.width..][..self.width]
    }

    /// A member with few strangers, and their number. If any has none, it is such a one.
    ///
    /// A better pivot would have to know the last one's stranger, so each try leaves fewer `candidates`.
    fn pivot(&self, members: &[u64], candidates: &mut [u64]) -> Option<(usize, u32)> {
        candidates.copy_from_slice(members);
        let mut best: Option<(usize, u32)> = None;
        while let Some(tried) = first_of(candidates) {
            let unknown =
                || members.iter().zip(self.row(tried)).map(|(member, known)| member & !known);
            let Some(stranger) = rows_of(unknown()).find(|&row| row != tried) else {
                return Some((tried, 0));
            };
            let count = unknown().map(u64::count_ones).sum::<u32>() - 1;
            best = best.filter(|&(_, fewest)| fewest <= count).or(Some((tried, count)));
            candidates.iter_mut().zip(self.row(stranger)).for_each(|(word, known)| *word &= known);
        }
        best
    }
}

fn first_of(set: &[u64]) -> Option<usize> {
    rows_of(set.iter().copied()).next()
}

fn rows_of(set: impl Iterator<Item = u64>) -> impl Iterator<Item = usize> {
    set.enumerate().flat_map(|(place, word)| set_bits(word).map(move |bit| 64 * place + bit))
}
