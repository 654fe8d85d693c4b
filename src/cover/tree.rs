//! The tree as a whole: levels on demand, searches and edges.

use std::sync::Arc;

use ndarray::ArrayView2;
use once_cell::race::OnceBox;

use super::boxes;
use super::claim::Claim;
use super::cloud::PointCloud;
use super::level::Level;
use super::options::CoverOptions;
use super::shared::SharedTree;
use crate::base::error::{Result, ensure};
use crate::base::points::Points;
use crate::base::run::Run;
use crate::kernel::distance::distance;
use crate::search::{self, EdgeValue, Edges, Engine, Neighbors};
use crate::tree::Tree;

/// A cover tree whose levels are built when first needed. Clones share all that is built.
///
/// It may be read and grown from any thread at any time, also from a watcher, from rayon's workers
/// and in a forked child. Threads that need the same level leave the work to one of them.
///
/// A cancelled call keeps the levels that it finished. The call that next needs a new level starts
/// again at the root, and so repeats their work.
#[derive(Clone)]
pub struct CoverTree {
    shared: Arc<SharedTree>,
    boxes: Arc<LazyBoxes>,
}

#[derive(Default)]
struct LazyBoxes {
    tree: OnceBox<Arc<Tree>>,
    claim: Claim,
}

impl CoverTree {
    /// Finds the root. Deeper levels wait until they are asked for.
    ///
    /// # Errors
    /// If the ratio is not strictly between 0 and 1, or the run is cancelled.
    pub fn new(
        cloud: impl Into<Arc<PointCloud>>,
        options: CoverOptions,
        run: &Run,
    ) -> Result<Self> {
        let shared = Arc::new(SharedTree::new(cloud.into(), options, run)?);
        Ok(Self { shared, boxes: Arc::default() })
    }

    /// The points with their labels and masses.
    pub fn cloud(&self) -> &Arc<PointCloud> {
        &self.shared.cloud
    }

    /// How the tree is built.
    pub fn options(&self) -> CoverOptions {
        self.shared.options
    }

    /// The one adult of level 0.
    pub fn root(&self) -> usize {
        self.shared.root.index()
    }

    /// The radius of a level.
    pub fn radius(&self, exponent: usize) -> f64 {
        self.shared.radius(exponent)
    }

    /// The number of adults in each level that is built so far.
    pub fn adult_counts(&self) -> Vec<usize> {
        let history = &self.shared.history;
        history.through(history.depth() - 1).map(|level| level.adult_count()).collect()
    }

    /// The level at which each point became an adult; -1 for those that have not, so far.
    pub fn cohorts(&self) -> Vec<i64> {
        let history = &self.shared.history;
        let mut cohorts = vec![-1; self.cloud().points.len()];
        for (level, exponent) in history.through(history.depth() - 1).zip(0..) {
            level.births.iter().for_each(|birth| cohorts[birth.adult.index()] = exponent);
        }
        cohorts
    }

    /// The number of levels. This builds them all.
    ///
    /// # Errors
    /// As [`Self::level`].
    pub fn level_count(&self, run: &Run) -> Result<usize> {
        self.shared.build_through(usize::MAX, run)?;
        Ok(self.shared.history.depth())
    }

    /// The level with this exponent, or `None` past the final one.
    ///
    /// # Errors
    /// If the ratio is so near 1 that this takes a million levels, memory runs short, or the run
    /// is cancelled.
    pub fn level(&self, exponent: usize, run: &Run) -> Result<Option<Level>> {
        self.shared.build_through(exponent, run)?;
        let exists = exponent < self.shared.history.depth();
        Ok(exists.then(|| Level::new(self.shared.clone(), exponent)))
    }

    /// Every level in turn, each built as it is reached. An error of [`Self::level`] ends them.
    pub fn levels<'a>(&'a self, run: &'a Run) -> impl Iterator<Item = Result<Level>> {
        let mut has_failed = false;
        (0..).map_while(move |exponent| {
            let level = (!has_failed).then(|| self.level(exponent, run).transpose()).flatten()?;
            has_failed = level.is_err();
            Some(level)
        })
    }

    /// The `k` nearest points of each query, as [`Index::nearest`](crate::Index::nearest) has them.
    ///
    /// The search builds the whole tree and then walks boxes that are laid over its branches.
    ///
    /// # Errors
    /// As [`Self::level`] and [`Index::nearest`](crate::Index::nearest).
    pub fn nearest(
        &self,
        k: usize,
        queries: Option<ArrayView2<f64>>,
        run: &Run,
    ) -> Result<Neighbors> {
        let queries = queries
            .map(|queries| Points::queries(queries, self.cloud().points.dim(), run))
            .transpose()?;
        search::check_nearest(self.cloud().points.len(), k, queries.as_ref())?;
        search::nearest(Engine::Tree(&*self.hierarchy(run)?, None), k, queries.as_ref(), run)
    }

    /// Every pair with `min_distance < length <= max_distance`, once.
    ///
    /// # Errors
    /// As [`Self::edge_stream`], and if the edges would not fit in memory.
    pub fn edges(&self, min_distance: f64, max_distance: f64, run: &Run) -> Result<Edges> {
        const ADVICE: &str = "lower max_distance, or stream the edges with make_edges";
        check_distances(min_distance, max_distance)?;
        let points = &self.cloud().points;
        let is_edge = |a, b| {
            (min_distance.next_up()..=max_distance)
                .contains(&distance(points.row(a), points.row(b)))
        };
        search::check_pairs(points.len(), is_edge, ADVICE)?;
        search::pairs(&*self.hierarchy(run)?, max_distance, longer_than(min_distance), ADVICE, run)
    }

    /// The pairs of [`Self::edges`] in batches, so that they are never all in memory.
    ///
    /// # Errors
    /// If `min_distance` is NaN or `max_distance` is not positive, and as [`Self::level`].
    pub fn edge_stream(
        &self,
        min_distance: f64,
        max_distance: f64,
        run: &Run,
    ) -> Result<EdgeStream> {
        check_distances(min_distance, max_distance)?;
        Ok(EdgeStream { tree: self.hierarchy(run)?, min_distance, max_distance, leaf: 0 })
    }

    /// The boxes over the whole tree's branches, which searches walk.
    pub(crate) fn hierarchy(&self, run: &Run) -> Result<Arc<Tree>> {
        let LazyBoxes { tree, claim } = &*self.boxes;
        let lay = |run: &Run| {
            let boxes = boxes::over_branches(&self.cloud().points, &self.shared.history, run)?;
            tree.get_or_init(|| Box::new(Arc::new(boxes)));
            Ok(())
        };
        if tree.get().is_none() {
            self.shared.build_through(usize::MAX, run)?;
            claim.do_or_await(|| tree.get().is_some(), lay, run)?;
        }
        Ok(tree.get().expect("this thread or another has laid the boxes").clone())
    }
}

impl std::fmt::Debug for CoverTree {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter
            .debug_struct("CoverTree")
            .field("options", &self.options())
            .field("adults", &self.adult_counts())
            .finish()
    }
}

/// The edges of a [`CoverTree`], a batch at a time.
#[derive(Debug, Clone)]
pub struct EdgeStream {
    tree: Arc<Tree>,
    min_distance: f64,
    max_distance: f64,
    leaf: usize,
}

impl EdgeStream {
    /// The next edges, or `None` after the last. A cancelled call loses none.
    ///
    /// # Errors
    /// If the run is cancelled.
    pub fn next_batch(&mut self, run: &Run) -> Result<Option<Edges>> {
        let edges = search::pairs_from(
            &self.tree,
            &mut self.leaf,
            self.max_distance,
            longer_than(self.min_distance),
            run,
        )?;
        Ok((!edges.values.is_empty()).then_some(edges))
    }
}

fn longer_than(min_distance: f64) -> impl EdgeValue {
    move |_, _, length| (length > min_distance).then_some(length)
}

fn check_distances(min_distance: f64, max_distance: f64) -> Result<()> {
    ensure!(!min_distance.is_nan(), "min_distance must be a number, got NaN");
    ensure!(max_distance > 0.0, "max_distance must be positive, got {max_distance}");
    Ok(())
}
