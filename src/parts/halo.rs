//! Finds a part's halo: the points of other parts that its own results depend on.
//!
//! Link each distinct point to its nearest ones. The halo holds all that a few such links lead to
//! from the part. A link can leave a part only where a point's ball of neighbours meets another
//! part's box, and there the point becomes a [`Question`] to that part. The other part follows the
//! links through its own points, sends back all that it reached, and refers to third parts where
//! the balls meet theirs. So a stray brings in the few points nearest to it, and no more.
//!
//! A part knows only its own points, so its balls may be too large but never too small. The halo
//! may thus hold a few points too many, which changes no result.
//!
//! A referral repeats one of its part's first questions, with fewer hops. So the points in a part's
//! answers to the first questions, its skin, are all that it needs for the referrals.

use std::collections::BTreeMap;

use ndarray::ArrayView2;

use super::bounds::Bounds;
use crate::base::error::{Result, ensure};
use crate::base::points::Points;
use crate::base::run::Run;
use crate::kernel::distance::distance;
use crate::measure::Distinct;
use crate::search::{Index, Method};

/// Neighbours that are held at once.
const BATCH: usize = 1 << 19;
/// Points in a row of the kd-tree's order that share one search, in the hunt for the border.
const GROUP: usize = 32;
/// Neighbours sought beyond the count, to see whether they tie with the last.
const SPARE: usize = 3;

/// What a point's result depends on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Reach {
    /// The most links between the point and one that it depends on.
    pub hops: u8,
    /// The links of each point: to this many nearest others, and to all that tie with the last.
    pub count: usize,
}

/// Asks a part for its points among the neighbours of a point that lies outside it.
#[derive(Debug, Clone, PartialEq)]
pub struct Question {
    /// The point.
    pub center: Vec<f64>,
    /// No neighbour is farther than this.
    pub radius: f64,
    /// How many links to follow from the point.
    pub hops: u8,
}

/// Questions, by the number of the part that must answer them.
pub type Referrals = BTreeMap<usize, Vec<Question>>;

/// What a part says to the questions of one other part.
#[derive(Debug, Clone, PartialEq)]
pub struct Answer {
    /// Which of its points belong to the asker's halo, ascending.
    pub rows: Vec<usize>,
    /// What third parts must tell the asker. These have fewer hops than the questions had.
    pub referrals: Referrals,
}

/// One part, ready to ask and to answer. All copies of a point must lie in the same part.
#[derive(Debug)]
pub struct Border<'a> {
    number: usize,
    boxes: &'a [Bounds],
    reach: Reach,
    distinct: Points<'static>,
    /// For each row, which of the distinct points it is.
    originals: Vec<u32>,
    index: Index,
}

impl<'a> Border<'a> {
    /// Indexes the `points` of the part with this `number`. `boxes` are those of all parts.
    ///
    /// # Errors
    /// If the points are none or not finite, or the boxes have another dimension.
    pub fn new(
        points: ArrayView2<f64>,
        number: usize,
        boxes: &'a [Bounds],
        reach: Reach,
        run: &Run,
    ) -> Result<Self> {
        let points = Points::cloud(points, run)?;
        let dim = points.dim();
        let is_alike = |bounds: &Bounds| bounds.0.len() == dim;
        ensure!(boxes.iter().all(is_alike), "every box must have dimension {dim}");
        let merged = Distinct::of(&points, run)?;
        let originals = merged.copies.places();
        let distinct = merged.points.into_owned();
        let index = Index::of(&distinct, Method::Auto, run)?;
        Ok(Self { number, boxes, reach, distinct, originals, index })
    }

    /// What this part must ask the others first.
    ///
    /// # Errors
    /// If the run is cancelled.
    pub fn questions(&self, run: &Run) -> Result<Referrals> {
        let mut referrals = Referrals::new();
        let near_border = self.distinct.select(self.near_border(run)?);
        self.each_ball(&near_border, run, |place, radius, _, _| {
            self.refer(near_border.row(place), radius, self.reach.hops, self.number, &mut referrals)
        })?;
        Ok(referrals)
    }

    /// Answers questions that were put for the part `asker`.
    ///
    /// # Errors
    /// If a question has another dimension or too many hops, or the run is cancelled.
    pub fn answer(&self, asker: usize, questions: &[Question], run: &Run) -> Result<Answer> {
        let dim = self.distinct.dim();
        for Question { center, hops, .. } in questions {
            ensure!(center.len() == dim, "every question must have dimension {dim}");
            ensure!(*hops <= self.reach.hops, "a question has {hops} hops, which is out of reach");
        }
        // A point is visited with the most hops left when it is first reached, since those with
        // more hops go first.
        let mut is_reached = vec![false; self.distinct.len()];
        let (mut frontier, mut referrals) = (Vec::new(), Referrals::new());
        for hops in (1..=self.reach.hops).rev() {
            let own = self.distinct.select(frontier.drain(..));
            let mut visit = |ids: &[usize]| {
                let is_new = |&id: &usize| !std::mem::replace(&mut is_reached[id], true);
                frontier.extend(ids.iter().copied().filter(is_new));
            };
            self.each_ball(&own, run, |place, radius, _, ids| {
                visit(ids);
                self.refer(own.row(place), radius, hops, asker, &mut referrals);
            })?;

            let asked: Vec<&Question> = questions.iter().filter(|one| one.hops == hops).collect();
            let centers: Vec<f64> = asked.iter().flat_map(|one| &one.center).copied().collect();
            self.each_ball(&Points::trusted(centers, dim), run, |place, _, distances, ids| {
                visit(&ids[..distances.partition_point(|&far| far <= asked[place].radius)]);
            })?;
        }
        let is_wanted = |&row: &usize| is_reached[self.originals[row] as usize];
        Ok(Answer { rows: (0..self.originals.len()).filter(is_wanted).collect(), referrals })
    }

    /// The distinct points whose balls may meet another box. A point's ball lies inside that of any
    /// other point, widened by the distance between the two, so one search serves a whole group.
    fn near_border(&self, run: &Run) -> Result<Vec<usize>> {
        let order = &self.index.tree().order()[..self.distinct.len()];
        let groups: Vec<&[u32]> = order.chunks(GROUP).collect();
        let pivots = self.distinct.select(groups.iter().map(|ids| ids[ids.len() / 2] as usize));
        let mut near = Vec::new();
        self.each_ball(&pivots, run, |place, radius, _, _| {
            let pivot = pivots.row(place);
            let members = groups[place].iter().map(|&id| id as usize);
            let offset = |id: usize| distance(self.distinct.row(id), pivot);
            let spread = members.clone().map(offset).fold(0.0, f64::max);
            let others: Vec<usize> = self.others_met(pivot, radius + 2.0 * spread).collect();
            near.extend(members.filter(|&id| {
                let point = self.distinct.row(id);
                others.iter().any(|&other| self.boxes[other].meets(point, radius + offset(id)))
            }));
        })?;
        Ok(near)
    }

    /// Passes a point on to the parts that its ball meets. The asker has all its own points.
    fn refer(&self, center: &[f64], radius: f64, hops: u8, asker: usize, to: &mut Referrals) {
        for other in self.others_met(center, radius).filter(|&other| other != asker) {
            to.entry(other).or_default().push(Question { center: center.to_vec(), radius, hops });
        }
    }

    fn others_met(&self, center: &[f64], radius: f64) -> impl Iterator<Item = usize> {
        (0..self.boxes.len())
            .filter(move |&other| other != self.number && self.boxes[other].meets(center, radius))
    }

    /// Calls `each` with a centre's place, the radius of its ball among this part's points, and
    /// the ascending distances and the ids of the points in the ball. The radius is infinite if
    /// the part has too few points.
    fn each_ball(
        &self,
        centers: &Points,
        run: &Run,
        mut each: impl FnMut(usize, f64, &[f64], &[usize]),
    ) -> Result<()> {
        // A centre may be one of the points, and is then its own nearest.
        let (last, len) = (self.reach.count, self.distinct.len());
        let mut open: Vec<usize> = (0..centers.len()).collect();
        let mut sought = last.saturating_add(1 + SPARE).min(len);
        while !open.is_empty() {
            let mut still_tied = Vec::new();
            for places in open.chunks(BATCH.div_ceil(sought)) {
                let queries = centers.select(places.iter().copied());
                let found = self.index.nearest(sought, Some(queries.view()), run)?;
                let distances = found.distances.as_slice().expect("the layout is standard");
                let ids = found.indices.as_slice().expect("the layout is standard");
                let rows = distances.chunks(sought).zip(ids.chunks(sought));
                for (&place, (distances, ids)) in places.iter().zip(rows) {
                    let radius = distances.get(last).copied().unwrap_or(f64::INFINITY);
                    let inside = distances.partition_point(|&far| far <= radius);
                    if inside == sought && sought < len {
                        still_tied.push(place);
                    } else {
                        each(place, radius, &distances[..inside], &ids[..inside]);
                    }
                }
            }
            (open, sought) = (still_tied, (2 * sought).min(len));
        }
        Ok(())
    }
}
