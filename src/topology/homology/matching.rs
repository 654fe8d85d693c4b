//! Pairs off the simplices that enter with one edge, without listing them.
//!
//! They are the edge with any clique of its ends' common neighbours. Choose one of those as the
//! *pivot*. A clique of the pivot's neighbours pairs with itself plus the pivot, and such a pair
//! changes no homology. Every other clique has a first *stranger* to the pivot, and is paired in
//! the same way among that stranger's neighbours. Only the *critical* simplices find no partner.
//! For most edges the pivot has no strangers, and nothing is left to do.

use std::ops::Range;

use fearless_simd::Simd;

use super::Simplex;
use super::graph::Graph;
use crate::base::error::Result;
use crate::base::memory::check_fits;
use crate::base::run::Run;
use crate::kernel::set_bits;

/// Up to so many vertices, one matrix of bits holds the whole graph.
const MOST_IN_MATRIX: usize = 1 << 13;
const CHOICES_PER_CHECK: usize = 1 << 16;
/// The choices of so many tasks may be held at once.
const MANY_TASKS: f64 = 16.0;

/// One choice of a pivot. The choices for its strangers follow it, each with all its own.
#[derive(Clone, Copy)]
pub(super) struct Choice {
    stranger: u32,
    pivot: u32,
    /// How many choices follow for its strangers.
    following: u32,
}

/// From the choices of its last edge: the vertex that its partner adds to a simplex that is not
/// critical, unless that partner is one of its own faces.
pub(super) fn pivot_of(choices: &[Choice], simplex: &[u32]) -> Option<u32> {
    let Choice { pivot, following, .. } = choices[0];
    let mut next = 1;
    while next <= following as usize {
        if simplex.contains(&choices[next].stranger) {
            return pivot_of(&choices[next..], simplex);
        }
        next += 1 + choices[next].following as usize;
    }
    (!simplex.contains(&pivot)).then_some(pivot)
}

/// What became of a run of edges.
#[derive(Default)]
pub(super) struct Matched {
    /// Those of each edge in turn.
    pub choices: Vec<Choice>,
    /// For each edge, where its choices start.
    pub starts: Vec<usize>,
    /// So many first edges were only glanced at.
    pub glanced: usize,
    /// Each with its last edge, in the order of those edges and then of size.
    pub critical: Vec<(u32, Simplex)>,
}

/// One thread's means to match edges, in ascending order.
pub(super) struct Matcher<'a> {
    graph: &'a Graph,
    run: &'a Run<'a>,
    matrix: Matrix,
    /// The edges in the matrix, if it holds the whole graph.
    entered: usize,
}

impl<'a> Matcher<'a> {
    pub fn new(graph: &'a Graph, run: &'a Run) -> Self {
        let count = graph.links.len();
        let rows = if count <= MOST_IN_MATRIX { count } else { 0 };
        Self { graph, run, matrix: Matrix::new((0..rows as u32).collect()), entered: 0 }
    }

    /// Matches the simplices up to one dimension above the `top` one, whose holes are the last wanted.
    ///
    /// The largest simplices can only fill such holes. If there are none to begin with, a *glance*
    /// at the others is enough until one may be born.
    pub fn run<S: Simd>(
        &mut self,
        simd: S,
        edges: Range<usize>,
        top: usize,
        mut may_glance: bool,
    ) -> Result<Matched> {
        let (mut matched, mut sets) = (Matched::default(), Vec::new());
        for edge in edges {
            let (start, first) = (matched.choices.len(), matched.critical.len());
            let mut simplex = Simplex::from(&self.graph.ends[edge][..]);
            let mut match_up_to = |size: usize, matched: &mut Matched| {
                self.common_neighbors(edge, &mut sets);
                sets.resize((size + 1) * self.matrix.width, 0);
                let task = Task {
                    matrix: &self.matrix,
                    edge: edge as u32,
                    largest_size: size,
                    run: self.run,
                };
                task.choose(simd, &mut simplex, &mut sets, matched)
            };
            if may_glance {
                match_up_to(top + 1, &mut matched)?;
                may_glance = matched.critical[first..].iter().all(|(_, one)| one.len() <= top);
                matched.glanced += usize::from(may_glance);
            }
            if !may_glance {
                matched.choices.truncate(start);
                matched.critical.truncate(first);
                match_up_to(top + 2, &mut matched)?;
            }
            matched.starts.push(start);
            matched.critical[first..].sort_by_key(|(_, simplex)| simplex.len());
        }
        Ok(matched)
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
}

/// The matching of one edge.
#[derive(Clone, Copy)]
struct Task<'a> {
    matrix: &'a Matrix,
    edge: u32,
    largest_size: usize,
    run: &'a Run<'a>,
}

impl Task<'_> {
    /// Pairs off the simplices that extend this one by members of the first of the `sets`. The
    /// others are room to work in.
    fn choose<S: Simd>(
        self,
        simd: S,
        simplex: &mut Simplex,
        sets: &mut [u64],
        matched: &mut Matched,
    ) -> Result<()> {
        simd.vectorize(
            #[inline(always)]
            || {
                let (members, rest) = sets.split_at_mut(self.matrix.width);
                if members.iter().all(|&word| word == 0) {
                    let mut sorted = simplex.clone();
                    sorted.sort_unstable();
                    matched.critical.push((self.edge, sorted));
                } else if simplex.len() < self.largest_size {
                    self.choose_among(simd, simplex, members, rest, matched)?;
                }
                Ok(())
            },
        )
    }

    #[inline(always)]
    fn choose_among<S: Simd>(
        self,
        simd: S,
        simplex: &mut Simplex,
        members: &mut [u64],
        rest: &mut [u64],
        matched: &mut Matched,
    ) -> Result<()> {
        let Self { matrix, largest_size, .. } = self;
        let (pivot, strangers) = matrix.pivot(members, &mut rest[..matrix.width]);
        let (place, stranger) = (matched.choices.len(), simplex[simplex.len() - 1]);
        // In a high dimension, one edge alone can have very many.
        if place % CHOICES_PER_CHECK == CHOICES_PER_CHECK - 1 {
            self.run.check()?;
            check_fits(
                MANY_TASKS * (place * size_of::<Choice>()) as f64,
                "give a lower max_dimension",
            )?;
        }
        matched.choices.push(Choice { stranger, pivot: matrix.vertices[pivot], following: 0 });
        for word in 0..if strangers > 0 { matrix.width } else { 0 } {
            let rows =
                set_bits(members[word] & !matrix.row(pivot)[word]).map(|bit| 64 * word + bit);
            for row in rows.filter(|&row| row != pivot) {
                members[word] &= !(1 << (row % 64));
                let within = || members.iter().zip(matrix.row(row)).map(|(a, b)| a & b);
                if simplex.len() + 1 == largest_size && within().any(|word| word != 0) {
                    continue;
                }
                rest.iter_mut().zip(within()).for_each(|(slot, word)| *slot = word);
                simplex.push(matrix.vertices[row]);
                self.choose(simd, simplex, rest, matched)?;
                simplex.pop();
            }
        }
        matched.choices[place].following = (matched.choices.len() - place - 1) as u32;
        Ok(())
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

    #[inline(always)]
    fn row(&self, row: usize) -> &[u64] {
        &self.bits[row * self.width..][..self.width]
    }

    /// Of at least one member, one with few strangers, and their number.
    ///
    /// One with none would know the last one's stranger, so each try leaves fewer `candidates`.
    #[inline(always)]
    fn pivot(&self, members: &[u64], candidates: &mut [u64]) -> (usize, u32) {
        candidates.copy_from_slice(members);
        let mut best = (0, u32::MAX);
        while let Some(tried) = first_of(candidates.iter().copied(), usize::MAX) {
            let unknown =
                members.iter().zip(self.row(tried)).map(|(member, known)| member & !known);
            let Some(stranger) = first_of(unknown.clone(), tried) else { return (tried, 0) };
            let count = unknown.map(u64::count_ones).sum::<u32>() - 1;
            best = if count < best.1 { (tried, count) } else { best };
            candidates.iter_mut().zip(self.row(stranger)).for_each(|(word, known)| *word &= known);
        }
        best
    }
}

/// The first row of a set but for one.
#[inline(always)]
fn first_of(set: impl Iterator<Item = u64>, except: usize) -> Option<usize> {
    for (place, word) in set.enumerate() {
        let word = if place == except / 64 { word & !(1 << (except % 64)) } else { word };
        if word != 0 {
            return Some(64 * place + word.trailing_zeros() as usize);
        }
    }
    None
}
