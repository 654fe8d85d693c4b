//! The persistent homology of a flag complex, which is never built.
//!
//! The edges enter one by one, and [`matching`] pairs off nearly all their simplices. Each simplex
//! stands for a sum of classes, as in the annotations of Dey, Fan and Wang (2014), but that is worked
//! out only where a critical simplex needs it. One whose boundary is zero gives birth to a class.
//! Any other ends the youngest class in its boundary.

mod classes;
mod graph;
mod loops;
mod matching;

use std::ops::Range;

use fearless_simd::dispatch;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::classes::{Classes, Sum};
use self::graph::Graph;
use self::matching::{Choice, Matcher, pivot_of};
use super::filtration::{Bar, Components, Filtration, longest_first};
use crate::base::error::Result;
use crate::base::memory::check_fits;
use crate::base::run::{Run, ranges};

/// Its vertices, which ascend once it is stored.
type Simplex = SmallVec<u32, 4>;

pub(super) const MOST_DIMENSIONS: usize = 31;
const EDGES_PER_TASK: usize = 512;
/// Each round takes this share more edges, so that little is matched past the limit of work.
const ROUND_SHARE: usize = 8;
/// How much more memory, and about how much more time, a sum takes than a choice.
const CHOICES_PER_SUM: usize = 8;

struct Entry {
    /// Where an edge's choices start.
    start: usize,
    /// Whether no hole of the top dimension was alive, so that its simplices of that dimension are zero.
    was_glanced: bool,
}

/// How far a computation has got.
pub(super) struct Homology {
    graph: Graph,
    classes: Classes,
    /// The highest dimension of a hole that is followed.
    top: usize,
    choices: Vec<Choice>,
    /// For each edge that has entered.
    entries: Vec<Entry>,
    /// What the critical simplices stand for, and the others that were needed.
    sums: FxHashMap<Simplex, Sum>,
    /// The edges that joined two components.
    forest: Vec<u32>,
    /// The level up to which all edges have entered.
    pub reached: f64,
}

impl Homology {
    /// Follows the holes up to `max_dimension`, until all edges have entered or the work is spent.
    pub fn of(
        filtration: &Filtration,
        max_dimension: usize,
        field: u32,
        most_work: usize,
        run: &Run,
    ) -> Result<Self> {
        filtration.check()?;
        let mut homology = Self {
            graph: Graph::of(filtration, run)?,
            classes: Classes::new(field),
            top: max_dimension,
            choices: Vec::new(),
            entries: Vec::new(),
            sums: FxHashMap::default(),
            forest: Vec::new(),
            reached: f64::INFINITY,
        };
        let total = if max_dimension == 0 { 0 } else { homology.graph.ends.len() };
        let mut components = Components::new(&filtration.vertices);
        let stage = run.stage("finding holes", total);
        while homology.entries.len() < total {
            let (first, levels) = (homology.entries.len(), &homology.graph.levels);
            if homology.work() > most_work {
                // Some edges of the next one's level may have entered, but not all.
                homology.reached = levels[first].next_down();
                break;
            }
            let bytes =
                (homology.work() - homology.classes.terms_added.get()) * size_of::<Choice>();
            check_fits(2.0 * bytes as f64, "give a lower max_value or max_dimension")?;
            let count = (first / ROUND_SHARE + EDGES_PER_TASK).min(total - first);
            homology.round(count, most_work, &mut components, run)?;
            stage.advance(homology.entries.len() - first);
        }
        Ok(homology)
    }

    /// Those of a dimension above 0, longest first.
    pub fn bars(&self, dimension: usize) -> Vec<Bar> {
        longest_first(self.lasting(dimension).map(|(_, bar)| bar).collect())
    }

    /// The classes of a dimension that outlive their birth, each with its bar.
    fn lasting(&self, dimension: usize) -> impl Iterator<Item = (u32, Bar)> {
        let level = |edge: u32| self.graph.levels[edge as usize];
        let classes =
            (0..).zip(&self.classes.all).filter(move |(_, one)| one.dimension == dimension);
        let bars = classes.map(move |(number, class)| {
            let death = class.death.as_ref().map_or(f64::INFINITY, |&(edge, _)| level(edge));
            (number, [level(class.birth), death])
        });
        bars.filter(|(_, [birth, death])| birth < death)
    }

    fn work(&self) -> usize {
        self.entries.len()
            + self.choices.len()
            + CHOICES_PER_SUM * self.sums.len()
            + self.classes.terms_added.get()
    }

    /// Lets up to so many more edges enter.
    fn round(
        &mut self,
        count: usize,
        most_work: usize,
        components: &mut Components,
        run: &Run,
    ) -> Result<()> {
        let (first, top) = (self.entries.len(), self.top);
        let may_glance = self.classes.living[top] == 0;
        let work = |matcher: &mut Matcher, edges: Range<usize>| {
            let edges = first + edges.start..first + edges.end;
            dispatch!(run.level, simd => matcher.run(simd, edges, top, may_glance))
        };
        for matched in
            run.map_with(ranges(count, EDGES_PER_TASK), || Matcher::new(&self.graph, run), work)?
        {
            if (matched.glanced > 0 && self.classes.living[top] > 0) || self.work() > most_work {
                break;
            }
            let entry = |(number, start): (usize, &usize)| Entry {
                start: self.choices.len() + start,
                was_glanced: number < matched.glanced,
            };
            self.entries.extend(matched.starts.iter().enumerate().map(entry));
            self.choices.extend(matched.choices);
            for (edge, simplex) in matched.critical {
                run.check()?;
                if simplex.len() == 2
                    && components.join([simplex[0] as usize, simplex[1] as usize]).is_some()
                {
                    self.sums.insert(simplex, Sum::new());
                    self.forest.push(edge);
                } else {
                    self.enter(edge, simplex);
                }
            }
        }
        Ok(())
    }

    /// A critical simplex that joins no components.
    fn enter(&mut self, edge: u32, simplex: Simplex) {
        let (dimension, mut boundary) = (simplex.len() - 1, Sum::new());
        if dimension > 1 && self.classes.living[dimension - 1] > 0 {
            for (place, face) in faces(&simplex) {
                let sum = self.sum_of(face);
                self.classes.add(&mut boundary, self.classes.sign(place), &sum);
            }
        }
        if dimension <= self.top {
            let own =
                if boundary.is_empty() { self.classes.bear(dimension, edge) } else { Sum::new() };
            self.sums.insert(simplex, own);
        }
        self.classes.kill(boundary, edge);
    }

    /// What a simplex stands for. The boundary of its partner is zero, so it equals that partner's
    /// other faces.
    fn sum_of(&mut self, simplex: Simplex) -> Sum {
        // A stack in place of recursion, which could be as deep as the graph is large.
        let mut waiting = vec![simplex.clone()];
        while let Some(next) = waiting.last().cloned() {
            if self.sums.contains_key(&next) {
                waiting.pop();
                continue;
            }
            let (mut sum, before) = (Sum::new(), waiting.len());
            if let Some(pivot) = self.pivot_of(&next) {
                let (mut coface, own) = (next.clone(), next.partition_point(|&one| one < pivot));
                coface.insert(own, pivot);
                for (place, face) in faces(&coface).filter(|&(place, _)| place != own) {
                    match self.sums.get_mut(&face) {
                        Some(known) => {
                            self.classes.update(known);
                            self.classes.add(&mut sum, self.classes.sign(place + own + 1), known);
                        }
                        None => waiting.push(face),
                    }
                }
            }
            if waiting.len() == before {
                self.sums.insert(next, sum);
            }
        }
        let sum = self.sums.get_mut(&simplex).expect("it has just been worked out");
        self.classes.update(sum);
        sum.clone()
    }

    /// The vertex that its partner adds to a simplex. Without one, the simplex is zero.
    fn pivot_of(&self, simplex: &[u32]) -> Option<u32> {
        let Entry { start, was_glanced } = self.entries[self.graph.last_edge(simplex) as usize];
        if was_glanced && simplex.len() > self.top {
            None
        } else {
            pivot_of(&self.choices[start..], simplex)
        }
    }
}

/// Each face, with the place of the vertex that it lacks.
fn faces(simplex: &Simplex) -> impl Iterator<Item = (usize, Simplex)> {
    (0..simplex.len()).map(|place| {
        let mut face = simplex.clone();
        face.remove(place);
        (place, face)
    })
}
