//! The flag complex of a filtration: every clique is a simplex, and enters with its last edge.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::filtration::Filtration;
use crate::base::error::{Result, check_count};
use crate::base::memory::{check_fits, fits};
use crate::base::run::{Run, ranges};

/// The highest dimension of a simplex that is listed.
const MAX_SIMPLEX_DIMENSION: usize = 32;

/// The simplices of one dimension.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Simplices {
    /// The ascending vertices of each simplex, one simplex after another.
    pub vertices: Vec<usize>,
    /// The level of each simplex.
    pub values: Vec<f64>,
}

impl Filtration {
    /// The simplices of the flag complex, for each dimension up to `max_dimension`.
    ///
    /// # Errors
    /// If the fields do not agree with each other, `max_dimension` is above 32, the simplices do
    /// not fit in memory, or the run is cancelled.
    pub fn simplices(&self, max_dimension: usize, run: &Run) -> Result<Vec<Simplices>> {
        self.check_flag_complex(max_dimension, run)?;
        let cliques = Cliques::new(self, max_dimension, run)?;
        let parts = cliques.gather(|part: &mut Vec<Simplices>, simplex, value| {
            part.resize_with(max_dimension + 1, Simplices::default);
            part[simplex.len() - 1].vertices.extend(simplex.iter().map(|&vertex| vertex as usize));
            part[simplex.len() - 1].values.push(value);
            Next::Cofaces
        })?;
        let mut all = vec![Simplices::default(); max_dimension + 1];
        for (dimension, part) in parts.into_iter().flat_map(|part| part.into_iter().enumerate()) {
            all[dimension].vertices.extend(part.vertices);
            all[dimension].values.extend(part.values);
        }
        Ok(all)
    }

    /// Refuses a complex that cannot fit, before any of it is stored.
    pub(crate) fn check_flag_complex(&self, max_dimension: usize, run: &Run) -> Result<()> {
        let cliques = Cliques::new(self, max_dimension, run)?;
        // What a simplex costs in a list, and then in a simplex tree.
        let bytes = |count: f64| count * (8 * max_dimension + 88) as f64;
        if fits(bytes(cliques.upper_bound())) {
            return Ok(());
        }
        let count = cliques.count_while(|count| fits(bytes(count as f64)))?;
        check_fits(bytes(count as f64), "give a lower max_value or max_dimension")
    }
}

/// Whether a visit goes on to the simplices that extend the one just seen.
#[derive(PartialEq)]
enum Next {
    Cofaces,
    Skip,
}

/// A neighbour, and the level of the edge to it.
type Link = (u32, f64);

struct Cliques<'a> {
    births: &'a [f64],
    /// For each vertex, its lower neighbours in ascending order. In a sparse complex they are few.
    lower: Vec<Vec<Link>>,
    max_dimension: usize,
    run: &'a Run<'a>,
}

impl<'a> Cliques<'a> {
    fn new(graph: &'a Filtration, max_dimension: usize, run: &'a Run) -> Result<Self> {
        graph.check()?;
        let size = max_dimension.saturating_add(1);
        check_count("max_dimension + 1", size, MAX_SIMPLEX_DIMENSION + 1, "the limit")?;
        let mut lower = vec![Vec::<Link>::new(); graph.vertices.len()];
        for (&[a, b], &value) in graph.edges.pairs.iter().zip(&graph.edges.values) {
            lower[a.max(b)].push((a.min(b) as u32, value));
        }
        lower.iter_mut().for_each(|links| links.sort_unstable_by_key(|link| link.0));
        Ok(Self { births: &graph.vertices, lower, max_dimension, run })
    }

    /// The count if the lower neighbours of each vertex were all linked.
    fn upper_bound(&self) -> f64 {
        let mut total = 0.0;
        for links in &self.lower {
            let mut subsets = 1.0;
            for size in 0..=self.max_dimension.min(links.len()) {
                total += subsets;
                subsets *= (links.len() - size) as f64 / (size + 1) as f64;
            }
        }
        total
    }

    /// The number of simplices, or any number that `is_wanted` refuses on the way there.
    fn count_while(&self, is_wanted: impl Fn(usize) -> bool + Sync) -> Result<usize> {
        const BATCH: usize = 1024;
        #[derive(Default)]
        struct SimplexCount {
            unreported: usize,
            has_stopped: bool,
        }
        let total = AtomicUsize::new(0);
        let tallies = self.gather(|tally: &mut SimplexCount, _, _| {
            tally.unreported += 1;
            if tally.unreported == BATCH {
                tally.has_stopped = !is_wanted(total.fetch_add(BATCH, Relaxed) + BATCH);
                tally.unreported = 0;
            }
            if tally.has_stopped { Next::Skip } else { Next::Cofaces }
        })?;
        Ok(total.into_inner() + tallies.iter().map(|tally| tally.unreported).sum::<usize>())
    }

    /// Shows every simplex and its level to `each`, with a state for each task.
    fn gather<T: Default + Send>(
        &self,
        each: impl Fn(&mut T, &[u32], f64) -> Next + Sync,
    ) -> Result<Vec<T>> {
        let count = self.births.len();
        self.run.map(ranges(count, 1 + count / 256), |vertices| {
            let mut state = T::default();
            let mut visit = |simplex: &[u32], value| each(&mut state, simplex, value);
            for vertex in vertices {
                let (birth, links) = (self.births[vertex], &self.lower[vertex]);
                self.grow(&mut vec![vertex as u32], birth, links, &mut visit)?;
            }
            Ok(state)
        })
    }

    /// `common` are the lower neighbours of the whole simplex, each with its latest edge to it.
    fn grow(
        &self,
        simplex: &mut Vec<u32>,
        value: f64,
        common: &[Link],
        visit: &mut impl FnMut(&[u32], f64) -> Next,
    ) -> Result<()> {
        if visit(simplex, value) == Next::Skip || simplex.len() > self.max_dimension {
            return Ok(());
        }
        self.run.check()?;
        let mut shared = Vec::new();
        for (place, &(vertex, edge)) in common.iter().enumerate() {
            shared.clear();
            if simplex.len() < self.max_dimension {
                shared.extend(intersection(&common[..place], &self.lower[vertex as usize]));
            }
            simplex.insert(0, vertex);
            self.grow(simplex, value.max(edge), &shared, visit)?;
            simplex.remove(0);
        }
        Ok(())
    }
}

/// The neighbours in both ascending lists, each with its later edge.
fn intersection(some: &[Link], others: &[Link]) -> impl Iterator<Item = Link> {
    let mut others = others.iter().peekable();
    some.iter().filter_map(move |&(neighbor, level)| {
        while others.next_if(|other| other.0 < neighbor).is_some() {}
        others.next_if(|other| other.0 == neighbor).map(|other| (neighbor, level.max(other.1)))
    })
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;
    use crate::topology::sparse::sparse_complex;

    #[test]
    fn triangles_are_the_cliques_of_three() -> Result<()> {
        let run = Run::new();
        let points = Array2::from_shape_fn((40, 2), |(row, axis)| ((row + axis) as f64).sin());
        let graph = sparse_complex(points.view(), 1.0, f64::INFINITY, &run)?;
        let level = |a: usize, b: usize| {
            let edge = graph.edges.pairs.iter().position(|&pair| pair == [a, b]);
            edge.map(|edge| graph.edges.values[edge])
        };
        let triples =
            (0..40).flat_map(|c| (0..c).flat_map(move |b| (0..b).map(move |a| [a, b, c])));
        let with_level = |[a, b, c]: [usize; 3]| {
            Some(([a, b, c], level(a, b)?.max(level(a, c)?).max(level(b, c)?)))
        };
        let expected: Vec<_> = triples.filter_map(with_level).collect();

        let Simplices { vertices, values } = graph.simplices(2, &run)?.swap_remove(2);
        let found: Vec<_> = vertices.as_chunks::<3>().0.iter().copied().zip(values).collect();
        assert!(found.len() > 100);
        assert_eq!(found, expected);
        Ok(())
    }
}
