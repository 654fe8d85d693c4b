//! A filtered graph and its components.

use crate::base::error::{Result, ensure};
use crate::base::run::Run;
use crate::search::Edges;

/// A birth and a death.
pub type Bar = [f64; 2];

/// What the values of a [`Filtration`] measure.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scale {
    /// A distance from the data, as for the DTM and the k-PDTM.
    Radius,
    /// The value of a k-PLM.
    Power,
    /// The length of an edge, as in a Vietoris-Rips complex.
    Diameter,
}

/// Vertices and edges, each with the level at which it appears.
#[derive(Debug, Clone, PartialEq)]
pub struct Filtration {
    /// The birth level of each vertex.
    pub vertices: Vec<f64>,
    /// The piece or point that each vertex stands for.
    pub vertex_ids: Vec<usize>,
    /// The level after which each vertex gets no new edge.
    pub removal: Vec<f64>,
    /// Pairs of positions in `vertices`, with their levels.
    pub edges: Edges,
    /// What the levels measure.
    pub scale: Scale,
}

/// An edge of a spanning forest. Edges are ordered by level and then by pair, so no two tie.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) struct Edge {
    pub level: f64,
    pub pair: [usize; 2],
}

/// Disjoint sets whose representative is their oldest vertex, the lower at equal births.
pub(crate) struct Components<'a> {
    births: &'a [f64],
    parents: Vec<usize>,
}

impl<'a> Components<'a> {
    pub fn new(births: &'a [f64]) -> Self {
        Self { births, parents: (0..births.len()).collect() }
    }

    pub fn oldest(&mut self, mut vertex: usize) -> usize {
        while self.parents[vertex] != vertex {
            self.parents[vertex] = self.parents[self.parents[vertex]];
            vertex = self.parents[vertex];
        }
        vertex
    }

    /// Returns the oldest vertex of the component that dies, if the ends were apart.
    pub fn join(&mut self, [a, b]: [usize; 2]) -> Option<usize> {
        let (a, b) = (self.oldest(a), self.oldest(b));
        let (older, younger) =
            if (self.births[a], a) < (self.births[b], b) { (a, b) } else { (b, a) };
        self.parents[younger] = older;
        (a != b).then_some(younger)
    }
}

/// Those of vertices with these births, which the ascending edges of a forest join.
pub(super) fn component_bars(births: &[f64], forest: &[Edge]) -> Vec<Bar> {
    let (mut components, mut deaths) = (Components::new(births), vec![f64::INFINITY; births.len()]);
    for &Edge { level, pair } in forest {
        deaths[components.join(pair).expect("a forest has no cycle")] = level;
    }
    let bars = births.iter().zip(deaths).map(|(&birth, death)| [birth, death]);
    longest_first(bars.filter(|[birth, death]| birth < death).collect())
}

pub(super) fn longest_first(mut bars: Vec<Bar>) -> Vec<Bar> {
    bars.sort_by(|a, b| (b[1] - b[0]).total_cmp(&(a[1] - a[0])).then(a[0].total_cmp(&b[0])));
    bars
}

impl Filtration {
    /// One in which no vertex is ever removed.
    pub(crate) fn lasting(
        vertices: Vec<f64>,
        vertex_ids: Vec<usize>,
        edges: Edges,
        scale: Scale,
    ) -> Self {
        Self { removal: vec![f64::INFINITY; vertices.len()], vertices, vertex_ids, edges, scale }
    }

    /// The `[birth, death]` of each component, longest first. Those that never die end at
    /// infinity, and those that die at birth are left out.
    ///
    /// # Errors
    /// If the fields do not agree with each other, or the run is cancelled.
    pub fn persistence0(&self, run: &Run) -> Result<Vec<Bar>> {
        Ok(component_bars(&self.vertices, &self.spanning_forest(run)?))
    }

    /// The ascending edges that join two components.
    pub(super) fn spanning_forest(&self, run: &Run) -> Result<Vec<Edge>> {
        self.check()?;
        let Edges { pairs, values } = &self.edges;
        let by_level = |&a: &usize, &b: &usize| {
            values[a].total_cmp(&values[b]).then_with(|| pairs[a].cmp(&pairs[b]))
        };
        let mut components = Components::new(&self.vertices);
        let mut forest = Vec::new();
        // Kruskal's algorithm in batches: most late edges are dropped without ever being sorted.
        let mut waiting: Vec<usize> = (0..pairs.len()).collect();
        let mut batch = (2 * self.vertices.len()).max(1024);
        while !waiting.is_empty() {
            run.check()?;
            let count = batch.min(waiting.len());
            waiting.select_nth_unstable_by(count - 1, by_level);
            waiting[..count].sort_unstable_by(by_level);
            for edge in waiting.drain(..count) {
                if components.join(pairs[edge]).is_some() {
                    forest.push(Edge { level: values[edge], pair: pairs[edge] });
                }
            }
            waiting.retain(|&edge| {
                components.oldest(pairs[edge][0]) != components.oldest(pairs[edge][1])
            });
            batch *= 2;
        }
        Ok(forest)
    }

    /// The fields are public, so they are checked where they are used.
    pub(super) fn check(&self) -> Result<()> {
        let (count, Edges { pairs, values }) = (self.vertices.len(), &self.edges);
        ensure!(
            self.removal.len() == count && self.vertex_ids.len() == count,
            "removal and vertex_ids must have one entry for each of the {count} vertices"
        );
        ensure!(
            pairs.len() == values.len(),
            "edge_values must have one entry for each of the {} edges",
            pairs.len()
        );
        ensure!(
            pairs.iter().all(|&[a, b]| a != b && a.max(b) < count),
            "edges must join two different positions below {count}"
        );
        ensure!(
            !self.vertices.iter().chain(values).chain(&self.removal).any(|level| level.is_nan()),
            "levels must be numbers, not NaN"
        );
        Ok(())
    }
}
