//! One level of the tree. Everything in it is computed when first asked for.

use std::sync::Arc;

use once_cell::race::OnceBox;

use super::cloud::entropy;
use super::history::Record;
use super::ids::Rank;
use super::shared::SharedTree;
use crate::base::error::{Result, ensure};
use crate::base::run::Run;
use crate::kernel::distance::distance;
use crate::search::{self, Engine};
use crate::tree::Tree;

/// The three kinds of friends: adults within a multiple of the level's radius.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Friends {
    /// Within 2 + θ radii: their successors can adopt this adult's orphans.
    Type1,
    /// Within 2 + 2θ radii: their successors can take the teens of this adult's successors.
    Type2,
    /// Within 2 / (1 - θ) radii: their successors hold the friends of this adult's successors.
    Type3,
}

/// A net of the cloud at one radius. Adults and points are named by their rows in the cloud.
pub struct Level {
    shared: Arc<SharedTree>,
    exponent: usize,
    adults: OnceBox<Vec<usize>>,
    guardians: OnceBox<Vec<usize>>,
    children: OnceBox<Groups>,
    successors: OnceBox<Groups>,
    adult_tree: OnceBox<Tree>,
    /// Over the adults of the level before.
    elder_tree: OnceBox<Tree>,
}

/// Rows grouped by the rank of an adult, each group in the order given.
struct Groups {
    starts: Vec<usize>,
    rows: Vec<usize>,
}

impl Groups {
    fn new(count: usize, entries: impl DoubleEndedIterator<Item = (Rank, usize)> + Clone) -> Self {
        let mut starts = vec![0; count + 1];
        entries.clone().for_each(|(group, _)| starts[group.index()] += 1);
        (1..=count).for_each(|group| starts[group] += starts[group - 1]);
        let mut rows = vec![0; starts[count]];
        for (group, row) in entries.rev() {
            starts[group.index()] -= 1;
            rows[starts[group.index()]] = row;
        }
        Self { starts, rows }
    }

    fn get(&self, group: Rank) -> &[usize] {
        &self.rows[self.starts[group.index()]..self.starts[group.index() + 1]]
    }
}

impl Level {
    /// A level that is in the history.
    pub(super) fn new(shared: Arc<SharedTree>, exponent: usize) -> Self {
        let (adults, guardians, children, successors, adult_tree, elder_tree) = Default::default();
        Self { shared, exponent, adults, guardians, children, successors, adult_tree, elder_tree }
    }

    /// The level's number; the root's level is 0.
    pub fn exponent(&self) -> usize {
        self.exponent
    }

    /// Guardians lie within this distance, and adults are farther apart.
    pub fn radius(&self) -> f64 {
        self.shared.radius(self.exponent)
    }

    /// The distance within which adults are friends of this kind.
    pub fn reach(&self, kind: Friends) -> f64 {
        let (radius, ratio) = (self.radius(), self.shared.options.ratio);
        match kind {
            Friends::Type1 => radius * (2.0 + ratio),
            Friends::Type2 => radius * (2.0 + 2.0 * ratio),
            Friends::Type3 => (radius * 2.0) / (1.0 - ratio),
        }
    }

    /// The number of adults.
    pub fn adult_count(&self) -> usize {
        self.record().adult_count()
    }

    /// The adults in order of birth.
    pub fn adults(&self) -> &[usize] {
        self.adults.get_or_init(|| Box::new(self.shared.history.adults(self.exponent))).as_slice()
    }

    /// The guardian of each point.
    pub fn guardians(&self) -> &[usize] {
        let find = || Box::new(self.shared.history.guardians(self.exponent));
        self.guardians.get_or_init(find).as_slice()
    }

    /// Whether this row is an adult here.
    pub fn is_adult(&self, row: usize) -> bool {
        self.shared.history.rank(row).index() < self.adult_count()
    }

    /// The points that an adult guards, itself included, ascending.
    ///
    /// # Errors
    /// If the row is not an adult of this level.
    pub fn children(&self, adult: usize) -> Result<&[usize]> {
        let rank = self.rank(adult)?;
        let children = self.children.get_or_init(|| {
            let by_guardian = |(row, &guardian)| (self.shared.history.rank(guardian), row);
            let entries = self.guardians().iter().enumerate().map(by_guardian);
            Groups::new(self.adult_count(), entries).into()
        });
        Ok(children.get(rank))
    }

    /// An adult's friends, itself included, ascending.
    ///
    /// # Errors
    /// If the row is not an adult of this level, or the run is cancelled.
    pub fn friends(&self, kind: Friends, adult: usize, run: &Run) -> Result<Vec<usize>> {
        self.rank(adult)?;
        let adults = self.search_tree(&self.adult_tree, self.exponent, run)?;
        self.adults_near(adult, adults, self.reach(kind), run)
    }

    /// The adults of the level before that lie within that level's radius, ascending.
    ///
    /// # Errors
    /// If the row is not an adult of this level, or the run is cancelled.
    pub fn elders(&self, adult: usize, run: &Run) -> Result<Vec<usize>> {
        self.rank(adult)?;
        let Some(before) = self.exponent.checked_sub(1) else { return Ok(Vec::new()) };
        let elders = self.search_tree(&self.elder_tree, before, run)?;
        self.adults_near(adult, elders, self.shared.radius(before), run)
    }

    /// The adult's guardian in the level before; `None` in level 0.
    ///
    /// # Errors
    /// If the row is not an adult of this level.
    pub fn predecessor(&self, adult: usize) -> Result<Option<usize>> {
        let (rank, Record { first_rank, births, .. }) = (self.rank(adult)?, self.record());
        let birth = rank.index().checked_sub(first_rank.index()).map(|number| births[number]);
        let predecessor = birth.map_or(adult, |birth| birth.predecessor.index());
        Ok((self.exponent > 0).then_some(predecessor))
    }

    /// The adult itself, then the next level's newcomers whose predecessor it is.
    ///
    /// # Errors
    /// If the row is not an adult of this level, or the next level cannot be built.
    pub fn successors(&self, adult: usize, run: &Run) -> Result<Vec<usize>> {
        let (rank, history) = (self.rank(adult)?, &self.shared.history);
        if self.record().is_final {
            return Ok(vec![adult]);
        }
        self.shared.build_through(self.exponent + 1, run)?;
        let newcomers = self.successors.get_or_init(|| {
            let births = history.level(self.exponent + 1).births.iter();
            let entries =
                births.map(|birth| (history.rank(birth.predecessor.index()), birth.adult.index()));
            Groups::new(self.adult_count(), entries).into()
        });
        Ok([&[adult], newcomers.get(rank)].concat())
    }

    /// The mass of each label among an adult's children.
    ///
    /// # Errors
    /// If the row is not an adult of this level.
    pub fn label_weights(&self, adult: usize) -> Result<Vec<f64>> {
        Ok(self.shared.cloud.label_weights(self.children(adult)?))
    }

    /// The entropy of [`Self::label_weights`]: 0 for one label alone, 1 for all in equal parts.
    ///
    /// # Errors
    /// If the row is not an adult of this level.
    pub fn entropy(&self, adult: usize) -> Result<f64> {
        Ok(entropy(&self.label_weights(adult)?))
    }

    /// The number of copies of an adult among its children, itself included.
    ///
    /// # Errors
    /// If the row is not an adult of this level.
    pub fn multiplicity(&self, adult: usize) -> Result<usize> {
        let is_copy = |&&child: &&usize| self.distance(child, adult) == 0.0;
        Ok(self.children(adult)?.iter().filter(is_copy).count())
    }

    /// Verifies covering, separation and, after an exchange of teens, that guardians are nearest.
    ///
    /// # Errors
    /// With the first claim that does not hold, or if the run is cancelled.
    pub fn check(&self, run: &Run) -> Result<()> {
        let (radius, exponent) = (self.radius(), self.exponent);
        let adults = Engine::Tree(self.search_tree(&self.adult_tree, exponent, run)?, None);
        let nearest = search::nearest(adults, 1, Some(&self.shared.cloud.points), run)?.distances;
        for (row, &guardian) in self.guardians().iter().enumerate() {
            let gap = self.distance(row, guardian);
            let is_covered = self.guardians()[guardian] == guardian && gap <= radius;
            ensure!(is_covered, "level {exponent} does not cover point {row}");
            let is_settled = !self.shared.options.exchange_teens || gap == nearest[[row, 0]];
            ensure!(is_settled, "in level {exponent}, point {row} has a nearer adult");
        }
        if self.adult_count() > 1 {
            let gaps = search::nearest(adults, 1, None, run)?.distances;
            let are_apart = gaps.iter().all(|&gap| gap > radius);
            ensure!(are_apart, "two adults of level {exponent} are within its radius");
        }
        let mut guarded = 0;
        for &adult in self.adults() {
            guarded += self.children(adult)?.len();
            if let Some(parent) = self.predecessor(adult)? {
                let is_near = self.distance(adult, parent) <= self.shared.radius(exponent - 1);
                ensure!(is_near, "in level {exponent}, adult {adult} is far from its predecessor");
            }
        }
        let is_partition = guarded == self.guardians().len();
        ensure!(is_partition, "the children of level {exponent} do not partition the points");
        Ok(())
    }

    fn record(&self) -> &Record {
        self.shared.history.level(self.exponent)
    }

    fn distance(&self, a: usize, b: usize) -> f64 {
        let points = &self.shared.cloud.points;
        distance(points.row(a), points.row(b))
    }

    fn rank(&self, adult: usize) -> Result<Rank> {
        ensure!(self.is_adult(adult), "point {adult} is not an adult of level {}", self.exponent);
        Ok(self.shared.history.rank(adult))
    }

    /// A kd-tree over the adults of this level or an earlier one. It names them by rank.
    fn search_tree<'a>(
        &self,
        cache: &'a OnceBox<Tree>,
        exponent: usize,
        run: &Run,
    ) -> Result<&'a Tree> {
        cache.get_or_try_init(|| {
            let adults = self.shared.cloud.points.select(self.shared.history.adults(exponent));
            Tree::kd(&adults, run).map(Box::new)
        })
    }

    fn adults_near(&self, row: usize, adults: &Tree, reach: f64, run: &Run) -> Result<Vec<usize>> {
        let query = self.shared.cloud.points.select([row]);
        let ranks = search::within(Engine::Tree(adults, None), reach, Some(&query), run)?.indices;
        let mut rows: Vec<usize> = ranks.into_iter().map(|rank| self.adults()[rank]).collect();
        rows.sort_unstable();
        Ok(rows)
    }
}

impl std::fmt::Debug for Level {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter
            .debug_struct("Level")
            .field("exponent", &self.exponent)
            .field("adults", &self.adult_count())
            .finish()
    }
}
