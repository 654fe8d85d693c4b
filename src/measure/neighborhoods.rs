//! The one pass over neighbourhoods: each goes to a reducer while it is still in cache.

use ndarray::ArrayView2;

use crate::base::error::{Result, check_count, ensure};
use crate::base::memory::{Scatter, zeroed};
use crate::base::points::Points;
use crate::base::run::Run;
use crate::search::{Found, Index, Search, Want};

/// The number of neighbours for noise and normals where none is given, if the cloud has so many.
pub const DEFAULT_Q: usize = 20;

/// The given `q`, checked against a cloud of `len` finite points, or else the default.
pub(crate) fn usable_q(q: Option<usize>, len: usize) -> Result<usize> {
    ensure!(len > 0, "X is empty or has no finite row: it needs at least one finite point");
    let q = q.unwrap_or(DEFAULT_Q.min(len));
    check_count("q", q, len, "the number of finite points").map(|()| q)
}

/// The nearest points of one query, sorted by distance and then row.
#[derive(Debug, Clone, Copy)]
pub struct Neighborhood<'a> {
    /// The row of the query.
    pub query: usize,
    /// The Euclidean distances. Under another metric they are chords of the unit sphere.
    pub distances: &'a [f64],
    /// The rows of the cloud at those distances.
    pub rows: &'a [usize],
}

/// The `q` nearest points of every query, for measures that need no table of all of them.
///
/// ```
/// use nearmass::{Index, Method, Neighborhoods, Run, ndarray::array};
///
/// let run = Run::new();
/// let index = Index::new(array![[0.0], [1.0], [3.0]].view(), Method::Auto, &run)?;
/// let pass = Neighborhoods::new(&index, 2, None, &run)?;
/// assert_eq!(pass.reduce(&run, |near| near.distances[1])?, [1.0, 1.0, 2.0]);
/// # Ok::<(), nearmass::Error>(())
/// ```
#[derive(Debug)]
pub struct Neighborhoods<'a> {
    index: &'a Index,
    q: usize,
    queries: Option<Points<'a>>,
}

impl<'a> Neighborhoods<'a> {
    /// Without `queries` the points are the queries, and each counts itself among its `q`.
    ///
    /// # Errors
    /// If `q` is not between 1 and the number of points, or the queries do not suit the index.
    pub fn new(
        index: &'a Index,
        q: usize,
        queries: Option<ArrayView2<'a, f64>>,
        run: &Run,
    ) -> Result<Self> {
        check_count("q", q, index.shape().0, "the number of points")?;
        Ok(Self { index, q, queries: index.queries(queries, run)? })
    }

    /// [`Self::new`] for a count and queries that are already checked.
    pub(crate) fn of(index: &'a Index, q: usize, queries: Option<&'a Points>) -> Self {
        Self { index, q, queries: queries.map(Points::borrowed) }
    }

    /// The number of queries.
    pub fn query_count(&self) -> usize {
        self.queries.as_ref().map_or(self.index.shape().0, Points::len)
    }

    /// What `reducer` makes of each neighbourhood, in the order of the queries. It is called from
    /// several threads, in no set order.
    ///
    /// # Errors
    /// If the neighbourhoods in progress would not fit in memory, or the run is cancelled.
    pub fn reduce<T: Send>(
        &self,
        run: &Run,
        reducer: impl Fn(Neighborhood) -> T + Sync,
    ) -> Result<Vec<T>> {
        let batches = self.gather(run, |(batch, rows): &mut (Vec<_>, Vec<_>), found| {
            rows.clear();
            rows.extend(found.rows.iter().map(|&row| row as usize));
            let near = Neighborhood { query: found.query, distances: found.values, rows };
            batch.push((found.query, reducer(near)));
        })?;
        let mut values: Vec<Option<T>> = (0..self.query_count()).map(|_| None).collect();
        for (query, value) in batches.into_iter().flat_map(|(batch, _)| batch) {
            values[query] = Some(value);
        }
        Ok(values.into_iter().flatten().collect())
    }

    /// [`Self::reduce`] for a reducer that writes its own results. The query's row of each of the
    /// `outputs` is fetched ahead.
    pub(crate) fn fill(
        &self,
        outputs: &[&Scatter],
        run: &Run,
        reducer: impl Fn(Found) + Sync,
    ) -> Result<()> {
        let search = self.search(Want::Nearest(self.q), run)?;
        search.fill(outputs, run, reducer)
    }

    /// [`Self::fill`] for a reducer that needs only the query's row and its squared distances, in
    /// any order. That search is faster.
    pub(crate) fn fill_from_squares(
        &self,
        outputs: &[&Scatter],
        run: &Run,
        reducer: impl Fn(usize, &[f64]) + Sync,
    ) -> Result<()> {
        let search = self.search(Want::Squares(self.q), run)?;
        search.fill(outputs, run, |found| reducer(found.query, found.values))
    }

    /// The distance from each query to the last of its neighbours.
    pub(crate) fn radii(&self, run: &Run) -> Result<Vec<f64>> {
        let mut radii = zeroed::<f64>(self.query_count())?;
        let output = Scatter::new(&mut radii);
        self.fill_from_squares(&[&output], run, |query, squares| {
            output.set(query, squares.iter().copied().fold(0.0, f64::max).sqrt());
        })?;
        Ok(radii)
    }

    /// [`Self::fill`] for a reducer that adds to a state, of which each task has its own.
    pub(crate) fn gather<T: Default + Send>(
        &self,
        run: &Run,
        reducer: impl Fn(&mut T, Found) + Sync,
    ) -> Result<Vec<T>> {
        self.search(Want::Nearest(self.q), run)?.gather(run, |state, found| {
            reducer(state, found);
            Ok(())
        })
    }

    fn search(&self, want: Want, run: &Run) -> Result<Search<'_>> {
        let queries = self.queries.as_ref();
        Search::new(self.index.engine(want, queries, run)?, queries, want, run)
    }
}

/// The coordinates of the neighbours by ascending row. Sums in this order depend on the set
/// alone, so equal neighbourhoods give equal bits; otherwise a fit could cycle.
pub(super) fn in_row_order<'p>(rows: &[u32], points: &'p Points) -> Vec<&'p [f64]> {
    let mut rows = rows.to_vec();
    rows.sort_unstable();
    rows.iter().map(|&row| points.row(row as usize)).collect()
}
