//! The index that owns a cloud and picks a search method for it.

use std::sync::Arc;

use ndarray::{Array2, ArrayView2};
use once_cell::race::OnceBox;

use super::batch::Engine;
use super::method::{Method, Trial, is_tree_useless};
use super::metric::Metric;
use super::periodic::{checked_periods, wrap};
use super::results::{self, Neighbors, RadiusNeighbors};
use super::scan::Scan;
use super::single::{self, Neighbor};
use super::want::Want;
use crate::base::error::{Result, check_count, ensure};
use crate::base::memory::check_fits;
use crate::base::points::{Coordinate, Points, check_coordinate, matrix};
use crate::base::run::Run;
use crate::cover::{CoverOptions, CoverTree, PointCloud};
use crate::tree::Tree;
use crate::tree::planes::Planes;

const SMALLER_CLOUD: &str = "work on tiles of the cloud";

/// Exact neighbour searches in one cloud, which it copies.
///
/// Where `queries` is `None`, the points are the queries and each leaves itself out by index.
///
/// ```
/// use nearmass::{Index, Method, Run, ndarray::array};
///
/// let run = Run::new();
/// let index = Index::new(array![[0.0], [1.0], [3.0]].view(), Method::Auto, &run)?;
/// let found = index.nearest(2, Some(array![[2.5]].view()), &run)?;
/// assert_eq!(found.indices, array![[2, 1]]);
/// assert_eq!(found.distances, array![[0.5, 1.5]]);
/// # Ok::<(), nearmass::Error>(())
/// ```
#[derive(Debug)]
pub struct Index {
    method: Method,
    metric: Metric,
    len: usize,
    dim: usize,
    periods: Option<Vec<f64>>,
    /// An index starts with a tree or a scan, and adds a scan where its tree loses a trial.
    tree: Option<Arc<Tree>>,
    scan: OnceBox<Scan>,
    trial: Trial,
    /// For single queries, where the tree is a kd-tree with open axes.
    planes: Option<Planes>,
}

/// The `k` nearest points of each query, or of each point. Short for [`Index::nearest`].
///
/// # Errors
/// Those of [`Index::new`] and [`Index::nearest`].
pub fn knn(
    points: ArrayView2<f64>,
    k: usize,
    queries: Option<ArrayView2<f64>>,
    run: &Run,
) -> Result<Neighbors> {
    Index::new(points, Method::Auto, run)?.nearest(k, queries, run)
}

impl Index {
    /// Indexes the rows of `points`.
    ///
    /// # Errors
    /// If the cloud is empty, is past the limits or holds a value that is not finite, if the index
    /// does not fit in memory, or if the run is cancelled.
    pub fn new(points: ArrayView2<f64>, method: Method, run: &Run) -> Result<Self> {
        Self::with_metric(points, Metric::Euclidean, method, run)
    }

    /// Indexes rows of float64 or float32 under any [`Metric`].
    ///
    /// ```
    /// use nearmass::{Index, Method, Metric, Run, ndarray::array};
    ///
    /// let (run, rows) = (Run::new(), array![[3.0f32, 0.0], [0.0, 1.0], [-2.0, 0.0]]);
    /// let index = Index::with_metric(rows.view(), Metric::Cosine, Method::Auto, &run)?;
    /// let found = index.nearest(1, Some(array![[-9.0, 0.0]].view()), &run)?;
    /// assert_eq!((found.indices[[0, 0]], found.distances[[0, 0]]), (2, 0.0));
    /// # Ok::<(), nearmass::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Self::new`], and for a row that the metric does not allow.
    pub fn with_metric<T: Coordinate>(
        points: ArrayView2<T>,
        metric: Metric,
        method: Method,
        run: &Run,
    ) -> Result<Self> {
        let points = Points::cloud(points, run)?;
        match metric {
            Metric::Euclidean => Self::of_mapped(points, metric, method, run),
            _ => Self::of_mapped(metric.map("X", points, run)?, metric, method, run),
        }
    }

    /// Indexes points in a box whose axes wrap around; a period of 0 or infinity leaves its axis
    /// open. Coordinates outside the box are wrapped. The search is always the kd-tree's.
    ///
    /// # Errors
    /// As for [`Self::new`], and unless each axis has one period of at least 0.
    pub fn periodic(points: ArrayView2<f64>, periods: &[f64], run: &Run) -> Result<Self> {
        let points = Points::cloud(points, run)?;
        let periods = checked_periods(periods, points.dim())?;
        let index = Self::of(&wrap(&points, &periods), Method::KdTree, run)?;
        Ok(Self { periods: Some(periods), planes: None, ..index })
    }

    /// A Euclidean index that has a [`Self::tree`], unless the method is [`Method::Brute`].
    pub(crate) fn of(points: &Points, method: Method, run: &Run) -> Result<Self> {
        Self::build(points.borrowed(), method, run)
    }

    /// The index that [`Self::of`] gave, from its tree.
    pub(crate) fn of_tree(tree: Arc<Tree>) -> Self {
        let (len, dim, tree) = (tree.len(), tree.dim(), Some(tree));
        let (method, metric, scan, trial) = Default::default();
        Self { method, metric, len, dim, periods: None, tree, scan, trial, planes: None }
    }

    /// The same tree, whose points this metric has mapped.
    pub(crate) fn measuring(&self, metric: Metric) -> Self {
        Self { metric, ..Self::of_tree(self.tree.clone().expect("the index has a tree")) }
    }

    /// Indexes points that [`Metric::map`] gave.
    pub(crate) fn of_mapped(
        points: Points<impl Coordinate>,
        metric: Metric,
        method: Method,
        run: &Run,
    ) -> Result<Self> {
        let skips_tree = method == Method::Auto && is_tree_useless(&points, run)?;
        let method = if skips_tree { Method::Brute } else { method };
        Ok(Self { metric, ..Self::build(points, method, run)? })
    }

    fn build<T: Coordinate>(points: Points<T>, method: Method, run: &Run) -> Result<Self> {
        let (len, dim) = (points.len(), points.dim());
        let own_bytes = if method == Method::Brute {
            Scan::bytes::<T>(len, dim)
        } else {
            Tree::bytes(len, dim)
        };
        check_fits(size_of_val(points.values()) as f64 + own_bytes, SMALLER_CLOUD)?;
        let (mut tree, mut planes, mut scan) = (None, None, OnceBox::new());
        match method {
            Method::Auto | Method::KdTree => {
                let kd = Tree::kd(&points, run)?;
                (planes, tree) = (Some(Planes::of(&kd)), Some(Arc::new(kd)));
            }
            Method::Brute => scan = OnceBox::with_value(Box::new(Scan::new(points, run)?)),
            Method::CoverTree => {
                let cloud = PointCloud::of(points.widened(run)?);
                tree = Some(CoverTree::new(cloud, CoverOptions::default(), run)?.hierarchy(run)?);
            }
        }
        let (metric, trial) = Default::default();
        Ok(Self { method, metric, len, dim, periods: None, tree, scan, trial, planes })
    }

    /// The number of points and their dimension.
    pub fn shape(&self) -> (usize, usize) {
        (self.len, if self.metric == Metric::Haversine { 2 } else { self.dim })
    }

    /// How distances are measured.
    pub fn metric(&self) -> Metric {
        self.metric
    }

    /// A copy of the points as they are searched: wrapped if the index is periodic, and on the
    /// unit sphere if the metric is not Euclidean.
    ///
    /// # Errors
    /// If the copy does not fit in memory, or the run is cancelled.
    pub fn points(&self, run: &Run) -> Result<Array2<f64>> {
        Ok(self.searched_points(run)?.into_matrix())
    }

    pub(crate) fn searched_points(&self, run: &Run) -> Result<Points<'_>> {
        match self.scan.get() {
            Some(scan) => scan.points.borrowed().widened(run),
            None => self.tree().points(run),
        }
    }

    /// Fills `found` with the points nearest to one query, sorted by distance and then index.
    ///
    /// With a Euclidean kd-tree whose axes are open, and up to 128 neighbours, this allocates
    /// nothing. Many queries are still faster together, through [`Self::nearest`].
    ///
    /// ```
    /// use nearmass::{Index, Method, Neighbor, Run, ndarray::array};
    ///
    /// let run = Run::new();
    /// let index = Index::new(array![[0.0], [1.0], [3.0]].view(), Method::KdTree, &run)?;
    /// let mut found = [Neighbor::default(); 1];
    /// index.nearest_to(&[2.5], &mut found, &run)?;
    /// assert_eq!(found, [Neighbor { distance: 0.5, index: 2 }]);
    /// # Ok::<(), nearmass::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Self::nearest`], with the length of `found` as `k`.
    pub fn nearest_to(&self, query: &[f64], found: &mut [Neighbor], run: &Run) -> Result<()> {
        let Some(planes) = self.planes_for(found.len()).filter(|_| query.len() == self.dim) else {
            let row = ndarray::aview1(query).insert_axis(ndarray::Axis(0));
            let Neighbors { distances, indices } = self.nearest(found.len(), Some(row), run)?;
            for (slot, (&distance, &index)) in found.iter_mut().zip(distances.iter().zip(&indices))
            {
                *slot = Neighbor { distance, index };
            }
            return Ok(());
        };
        check_count("k", found.len(), self.len, "the number of points")?;
        query.iter().try_for_each(|&value| check_coordinate("queries", 0, value))?;
        single::nearest(self.tree(), planes, query, found, run)
    }

    /// The planes, if one query for `k` neighbours should go by them.
    pub(crate) fn planes_for(&self, k: usize) -> Option<&Planes> {
        self.planes.as_ref().filter(|_| k <= single::MOST && self.metric == Metric::Euclidean)
    }

    /// The `k` nearest points of each query.
    ///
    /// # Errors
    /// If `k` is 0 or more than there are, the queries have the wrong dimension or a value that is
    /// not allowed, the result does not fit in memory, or the run is cancelled.
    pub fn nearest(
        &self,
        k: usize,
        queries: Option<ArrayView2<f64>>,
        run: &Run,
    ) -> Result<Neighbors> {
        let queries = self.queries(queries, run)?;
        results::check_nearest(self.len, k, queries.as_ref())?;
        let query = queries.as_ref().filter(|queries| queries.len() == 1).map(Points::values);
        let mut found = if let Some((query, planes)) = query.zip(self.planes_for(k)) {
            let mut found = vec![Neighbor::default(); k];
            single::nearest(self.tree(), planes, query, &mut found, run)?;
            let (distances, indices) = found.iter().map(|one| (one.distance, one.index)).unzip();
            Neighbors { distances: matrix(distances, k), indices: matrix(indices, k) }
        } else {
            let engine = self.engine(Want::Nearest(k), queries.as_ref(), run)?;
            results::nearest(engine, k, queries.as_ref(), run)?
        };
        found.measure(self.metric, run)?;
        Ok(found)
    }

    /// The points at a distance of at most `radius` from each query.
    ///
    /// # Errors
    /// If the radius is negative or NaN, and otherwise as for [`Self::nearest`].
    pub fn within(
        &self,
        radius: f64,
        queries: Option<ArrayView2<f64>>,
        run: &Run,
    ) -> Result<RadiusNeighbors> {
        ensure!(radius >= 0.0, "r must be a radius of at least 0, got {radius}");
        let queries = self.queries(queries, run)?;
        let chord = self.metric.chord(radius);
        let engine = self.engine(Want::Within(chord), queries.as_ref(), run)?;
        let mut found = results::within(engine, chord, queries.as_ref(), run)?;
        found.measure(self.metric, run)?;
        Ok(found)
    }

    /// Checks queries, and brings them to where the points are searched.
    pub(crate) fn queries<'a>(
        &self,
        queries: Option<ArrayView2<'a, f64>>,
        run: &Run,
    ) -> Result<Option<Points<'a>>> {
        let Some(queries) = queries else { return Ok(None) };
        let queries = Points::queries(queries, self.shape().1, run)?;
        Ok(Some(match &self.periods {
            Some(periods) => wrap(&queries, periods),
            None => self.metric.map("queries", queries, run)?,
        }))
    }

    pub(crate) fn tree(&self) -> &Tree {
        self.tree.as_ref().expect("an index without a scan has a tree")
    }

    pub(crate) fn tree_if_any(&self) -> Option<&Tree> {
        self.tree.as_deref()
    }

    pub(crate) fn is_periodic(&self) -> bool {
        self.periods.is_some()
    }

    pub(crate) fn engine(
        &self,
        want: Want,
        queries: Option<&Points>,
        run: &Run,
    ) -> Result<Engine<'_>> {
        if let Some(tree) = &self.tree
            && !(self.method == Method::Auto
                && self.trial.scan_is_faster(tree, want, queries, run)?)
        {
            return Ok(Engine::Tree(tree, self.periods.as_deref()));
        }
        let scan = self.scan.get_or_try_init(|| {
            let bytes = Tree::bytes(self.len, self.dim) + Scan::bytes::<f64>(self.len, self.dim);
            check_fits(bytes, SMALLER_CLOUD)?;
            Scan::new(self.tree().points(run)?, run).map(Box::new)
        });
        scan.map(Engine::Scan)
    }
}
