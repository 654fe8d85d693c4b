//! Finds a part's halo: the points of other parts that its own results depend on.
//!
//! A point's neighbours can lie in another part only where its ball of neighbours meets that
//! part's box. There the point becomes a *question*, and that part sends its nearest points. For
//! the neighbours of those, they become questions in turn. So a stray brings in the few points
//! nearest to it, and no more.
//!
//! A part knows only its own points, so its balls may be too large but never too small. A halo may
//! thus hold a few points too many, which changes no result.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::groups::Groups;
use super::routes::union;
use super::table::Table;
use super::workers::{Kept, Request, Tables, Workers};
use crate::base::error::Result;
use crate::base::points::Points;
use crate::base::run::Run;
use crate::kernel::distance::square_to_box;
use crate::measure::Neighborhoods;
use crate::search::Index;
use crate::tree::Side;

/// Widens a ball against rounding.
const MARGIN: f64 = 1.0 + 1e-9;

/// The indexed parts of one cloud.
pub(crate) struct Parts {
    pub workers: Arc<dyn Workers>,
    pub tables: Vec<Kept>,
    /// An empty part has none.
    pub boxes: Vec<Option<Vec<Side>>>,
}

/// What a result depends on: the `count` nearest points, and with each further hop theirs too.
#[derive(Clone, Copy)]
pub(crate) struct Reach {
    pub count: usize,
    pub hops: usize,
}

impl Parts {
    pub fn on(workers: Arc<dyn Workers>) -> Self {
        Self { workers, tables: Vec::new(), boxes: Vec::new() }
    }

    pub fn push(&mut self, table: Kept, bounds: Option<Vec<Side>>) {
        self.tables.push(table);
        self.boxes.push(bounds);
    }

    /// Each part, followed by the pieces of its halo.
    pub fn with_halos(&self, reach: Reach, run: &Run) -> Result<Vec<Vec<Kept>>> {
        let own: Vec<_> = self.tables.iter().map(|table| vec![table.clone()]).collect();
        let halos = self.follow(own.iter().cloned().enumerate().collect(), true, reach, run)?;
        Ok(own.into_iter().zip(halos).map(|(own, halo)| [own, halo].concat()).collect())
    }

    /// Queries, each given with the part where they lie, followed by pieces of the cloud that hold
    /// all that is within their reach.
    pub fn near(
        &self,
        queries: Vec<(usize, Kept)>,
        reach: Reach,
        run: &Run,
    ) -> Result<Vec<Vec<Kept>>> {
        let with_home = |(part, queries): &(usize, Kept)| {
            (*part, vec![self.tables[*part].clone(), queries.clone()])
        };
        let mut pieces = self.follow(queries.iter().map(with_home).collect(), false, reach, run)?;
        if self.tables.len() == 1 {
            pieces[0].clone_from(&self.tables);
        }
        let each = |(part, queries): (usize, Kept)| [vec![queries], pieces[part].clone()].concat();
        Ok(queries.into_iter().map(each).collect())
    }

    /// [`Self::near`] for about as many queries as points, and one hop. Each part's queries get all of
    /// that part, so only those near its border need to ask.
    pub fn around(
        &self,
        queries: Vec<(usize, Kept)>,
        reach: Reach,
        run: &Run,
    ) -> Result<Vec<Vec<Kept>>> {
        let home = |part: usize| self.tables[part].clone();
        let askers =
            queries.iter().map(|(part, queries)| (*part, vec![home(*part), queries.clone()]));
        let halos = self.follow(askers.collect(), true, reach, run)?;
        let each = |(part, queries): (usize, Kept)| {
            [vec![queries, home(part)], halos[part].clone()].concat()
        };
        Ok(queries.into_iter().map(each).collect())
    }

    /// Carries the questions of these askers and the answers, and returns what each part gets.
    fn follow(
        &self,
        askers: Vec<(usize, Vec<Kept>)>,
        askers_have_own: bool,
        Reach { count, hops }: Reach,
        run: &Run,
    ) -> Result<Vec<Vec<Kept>>> {
        let mut halos = vec![Vec::new(); self.tables.len()];
        let mut inputs = if self.tables.len() > 1 { askers } else { Vec::new() };
        for hop in 0..=hops {
            let request = |(part, tables)| {
                let (boxes, is_first, is_last) = (self.boxes.clone(), hop == 0, hop == hops);
                (Follow { part, boxes, count, askers_have_own, is_first, is_last }, tables)
            };
            let mut asked = BTreeMap::new();
            for (receivers, tables) in self.workers.ask(inputs.into_iter().map(request), run)? {
                for (receiver, table) in receivers.into_iter().zip(tables) {
                    match receiver {
                        Receiver::Asker(part) => halos[part].push(table),
                        Receiver::Asked(part) => {
                            asked
                                .entry(part)
                                .or_insert(vec![self.tables[part].clone()])
                                .push(table);
                        }
                    }
                }
            }
            inputs = asked.into_iter().collect();
        }
        Ok(halos)
    }
}

/// The values of a question, whose point is the centre of its ball.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Question {
    radius: f64,
    asker: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Receiver {
    /// Gets points for its halo.
    Asker(usize),
    /// Gets questions.
    Asked(usize),
}

/// Reads a part, and then the questions to it or, at first, its queries if it has any. Makes a
/// table for each receiver that the reply names.
#[derive(Serialize, Deserialize)]
pub(crate) struct Follow {
    part: usize,
    boxes: Vec<Option<Vec<Side>>>,
    count: usize,
    /// Whether an asker has its own part anyway.
    askers_have_own: bool,
    is_first: bool,
    is_last: bool,
}

impl Request for Follow {
    const STAGE: &'static str = "finding halos";
    type Reply = Vec<Receiver>;

    fn answer(self, tables: Tables, run: &Run) -> Result<(Vec<Receiver>, Tables)> {
        let (own, given) = (&tables[0], &tables[1..]);
        let reached = match given.first() {
            None => vec![(self.part, self.near_border(own, own, run)?)],
            Some(queries) if self.is_first && self.askers_have_own => {
                vec![(self.part, self.near_border(&*queries.clone().indexed(run)?, own, run)?)]
            }
            Some(queries) if self.is_first => vec![(self.part, queries.clone())],
            Some(_) => self.answers(own, given, run)?,
        };
        let mut made = Vec::new();
        if !self.is_last {
            let questions = self.questions(own, &reached, run)?.into_iter();
            made.extend(questions.map(|(part, table)| (Receiver::Asked(part), Arc::new(table))));
        }
        if !self.is_first {
            made.extend(reached.into_iter().map(|(asker, table)| (Receiver::Asker(asker), table)));
        }
        Ok(made.into_iter().unzip())
    }
}

impl Follow {
    /// For each asker, the part's points that its questions reach.
    fn answers(
        &self,
        own: &Table,
        given: &[Arc<Table>],
        run: &Run,
    ) -> Result<Vec<(usize, Arc<Table>)>> {
        let index = own.index().expect("only a part with a box is asked");
        let mut reached: Vec<(u32, u32)> = Vec::new();
        for table in given {
            let (centers, questions) = (table.points(run)?, table.values::<Question>());
            let pass = Neighborhoods::of(index, self.count.min(own.len()), Some(&centers));
            let batches = pass.gather(run, |batch: &mut Vec<(u32, u32)>, found| {
                let Question { radius, asker } = questions[found.query];
                let inside = found.values.partition_point(|&distance| distance <= radius * MARGIN);
                batch.extend(found.rows[..inside].iter().map(|&place| (asker as u32, place)));
            })?;
            for mut batch in batches {
                batch.sort_unstable();
                batch.dedup();
                reached.append(&mut batch);
            }
        }
        reached.sort_unstable();
        reached.dedup();
        let answer = |pairs: &[(u32, u32)]| {
            let places: Vec<u32> = pairs.iter().map(|&(_, place)| place).collect();
            Ok((pairs[0].0 as usize, Arc::new(own.select(&places, run)?)))
        };
        reached.chunk_by(|a, b| a.0 == b.0).map(answer).collect()
    }

    /// Passes each asker's points on to the parts that their balls meet.
    fn questions(
        &self,
        own: &Table,
        reached: &[(usize, Arc<Table>)],
        run: &Run,
    ) -> Result<Vec<(usize, Table)>> {
        let mut asked: BTreeMap<usize, (Vec<f64>, Vec<Question>)> = BTreeMap::new();
        for (asker, table) in reached {
            let centers = table.points(run)?;
            for (center, radius) in centers.rows().zip(own.reaches(&centers, self.count, run)?) {
                // Where all neighbours coincide, those of this part serve as well as any.
                let is_needed = |&part: &usize| {
                    (radius > 0.0 || part == self.part) && !(self.askers_have_own && part == *asker)
                };
                for part in self.parts_met(center, radius).filter(is_needed) {
                    let (centers, questions) = asked.entry(part).or_default();
                    centers.extend(center);
                    questions.push(Question { radius, asker: *asker as u64 });
                }
            }
        }
        let table = |(centers, questions): (Vec<f64>, Vec<Question>)| {
            let mut table = Table::of_points(Points::trusted(centers, own.dim()));
            table.words = bytemuck::cast_slice(&questions).to_vec();
            table
        };
        Ok(asked.into_iter().map(|(part, asked)| (part, table(asked))).collect())
    }

    /// Those of some indexed points whose balls may meet another box. A point's ball lies inside that
    /// of any other point, widened by twice their distance, so one search serves a whole group.
    fn near_border(&self, points: &Table, own: &Table, run: &Run) -> Result<Arc<Table>> {
        let groups = Groups::of(points, run)?;
        let radii = own.reaches(&groups.pivots, self.count, run)?;
        let least_offset = |group: usize| {
            let others = self.boxes.iter().enumerate().filter(|&(part, _)| part != self.part);
            let squares = others.filter_map(|(_, sides)| {
                Some(square_to_box(groups.pivots.row(group), sides.as_ref()?))
            });
            let gap = squares.fold(f64::INFINITY, f64::min).sqrt();
            if radii[group].is_finite() { (gap / MARGIN - radii[group]) / 2.0 } else { 0.0 }
        };
        points.select(&groups.beyond(least_offset, run)?, run).map(Arc::new)
    }

    fn parts_met(&self, center: &[f64], radius: f64) -> impl Iterator<Item = usize> {
        let is_met = move |sides: &Vec<Side>| meets(center, radius, sides);
        (0..self.boxes.len()).filter(move |&part| self.boxes[part].as_ref().is_some_and(is_met))
    }
}

/// Whether the box may hold a point of the closed ball.
pub(crate) fn meets(center: &[f64], radius: f64, sides: &[Side]) -> bool {
    square_to_box(center, sides).sqrt() <= radius * MARGIN
}

/// Pieces of a cloud as one indexed table, which has all that some results depend on.
pub(crate) struct Surroundings {
    pub table: Arc<Table>,
    /// The places of the first piece's points; `None` if there are no others.
    own: Option<Vec<u64>>,
}

impl Surroundings {
    /// From at least one piece.
    pub fn of(pieces: Tables, run: &Run) -> Result<Self> {
        let (own_len, has_halo) = (pieces[0].len(), pieces.len() > 1);
        let (table, mut routes) = union(pieces, run)?;
        routes.0.truncate(own_len);
        Ok(Self { table: table.indexed(run)?, own: has_halo.then_some(routes.0) })
    }

    /// For pieces that hold a point.
    pub fn index(&self) -> &Index {
        self.table.index().expect("the pieces hold a point")
    }

    /// Of the same number of `values` for each point, those of the first piece.
    pub fn own<T: Copy>(&self, mut values: Vec<T>) -> Vec<T> {
        let Some(own) = &self.own else { return values };
        let width = values.len() / self.table.len().max(1);
        // The places ascend, so no value is overwritten before it has moved.
        for (to, &from) in own.iter().enumerate() {
            values.copy_within(from as usize * width..(from as usize + 1) * width, to * width);
        }
        values.truncate(own.len() * width);
        values
    }
}
