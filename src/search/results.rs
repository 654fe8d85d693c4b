//! Gathers the answers of a search into arrays.

use std::iter::repeat_n;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ndarray::Array2;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use super::batch::{Engine, Scratch, Search};
use super::metric::Metric;
use super::want::{Found, Want};
use crate::base::error::{Result, check_count};
use crate::base::memory::{Scatter, check_fits, fits, zeroed};
use crate::base::points::{Points, matrix};
use crate::base::run::Run;
use crate::kernel::pool::sort_neighbors;
use crate::tree::Tree;

/// The nearest neighbours of each query, sorted by distance and then index.
#[derive(Debug, Clone, PartialEq)]
pub struct Neighbors {
    /// One row of distances for each query.
    pub distances: Array2<f64>,
    /// The rows of the cloud at those distances.
    pub indices: Array2<usize>,
}

/// The neighbours within a radius, in compressed rows sorted by distance and then index.
#[derive(Debug, Clone, PartialEq)]
pub struct RadiusNeighbors {
    /// All distances, query after query.
    pub distances: Vec<f64>,
    /// The rows of the cloud at those distances.
    pub indices: Vec<usize>,
    /// Query `i` owns the places `offsets[i]..offsets[i + 1]`.
    pub offsets: Vec<usize>,
}

impl Neighbors {
    /// Turns the chords that a search gives into the metric's distances.
    pub(super) fn measure(&mut self, metric: Metric, run: &Run) -> Result<()> {
        let (queries, k) = self.indices.dim();
        let all = self.distances.as_slice_mut().zip(self.indices.as_slice_mut());
        metric.measure(all.expect("results are in standard layout"), repeat_n(k, queries), run)
    }
}

impl RadiusNeighbors {
    /// Turns the chords that a search gives into the metric's distances.
    pub(super) fn measure(&mut self, metric: Metric, run: &Run) -> Result<()> {
        let lengths = self.offsets.array_windows().map(|[start, end]| end - start);
        metric.measure((&mut self.distances, &mut self.indices), lengths, run)
    }
}

/// Pairs, each with a value such as its length.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Edges {
    /// The two ends of each edge, the lower first.
    pub pairs: Vec<[usize; 2]>,
    /// The value of each edge.
    pub values: Vec<f64>,
}

/// Gives the value of the pair of rows at a distance, or `None` to leave the pair out.
pub(crate) trait EdgeValue: Fn(usize, usize, f64) -> Option<f64> + Sync {}
impl<F: Fn(usize, usize, f64) -> Option<f64> + Sync> EdgeValue for F {}

/// Refuses a `k` that is out of range, or whose result cannot fit.
pub(crate) fn check_nearest(len: usize, k: usize, queries: Option<&Points>) -> Result<()> {
    let limit =
        if queries.is_none() { "the number of other points" } else { "the number of points" };
    check_count("k", k, len - usize::from(queries.is_none()), limit)?;
    check_fits(
        16.0 * queries.map_or(len, Points::len) as f64 * k as f64,
        "lower k, or query in batches",
    )
}

/// Refuses, from a sample of pairs and before any search, edges that are far too many to fit.
pub(crate) fn check_pairs(
    len: usize,
    is_edge: impl Fn(usize, usize) -> bool,
    advice: &str,
) -> Result<()> {
    const SAMPLES: usize = 1 << 15;
    let complete = BYTES_PER_ENTRY * (len as f64).powi(2) / 2.0;
    if fits(complete) {
        return Ok(());
    }
    let mut random = Pcg64::seed_from_u64(0);
    let pairs =
        std::iter::repeat_with(|| (random.random_range(0..len), random.random_range(0..len)));
    let hits =
        pairs.take(SAMPLES).filter(|&(a, b)| a != b && is_edge(a.min(b), a.max(b))).count() as f64;
    // Five deviations low, so that chance cannot condemn a result that fits.
    check_fits(complete * (hits - 5.0 * hits.sqrt()) / SAMPLES as f64, advice)
}

/// The `k` nearest points of each query; without queries, of each point, itself left out.
pub(crate) fn nearest(
    engine: Engine,
    k: usize,
    queries: Option<&Points>,
    run: &Run,
) -> Result<Neighbors> {
    check_nearest(engine.len(), k, queries)?;
    let (own, rows) = (queries.is_none(), queries.map_or(engine.len(), Points::len));
    let search = Search::new(engine, queries, Want::Nearest(k + usize::from(own)), run)?;
    let (mut distances, mut indices) = (zeroed::<f64>(rows * k)?, zeroed::<usize>(rows * k)?);
    let (distance_rows, index_rows) =
        (Scatter::new(&mut distances).rows_of(k), Scatter::new(&mut indices).rows_of(k));
    search.fill(&[&distance_rows, &index_rows], run, |found| {
        let Found { query: row, values, rows: ids } = found;
        // A point is first among its neighbours unless it has copies; the last one then makes way.
        let skipped =
            if own { ids.iter().position(|&id| id as usize == row).unwrap_or(k) } else { k };
        for (from, to) in [(0..skipped, 0), (skipped + 1..ids.len(), skipped)] {
            if !from.is_empty() {
                distance_rows.set_from(row * k + to, values[from.clone()].iter().copied());
                index_rows.set_from(row * k + to, ids[from].iter().map(|&id| id as usize));
            }
        }
    })?;
    Ok(Neighbors { distances: matrix(distances, k), indices: matrix(indices, k) })
}

/// What one task keeps of a radius search: a run of entries for each query.
#[derive(Default)]
struct Runs {
    /// Each query's row and number of entries.
    rows: Vec<(u32, u32)>,
    values: Vec<f64>,
    ids: Vec<u32>,
    /// Entries that the running total of all tasks already holds.
    reported: usize,
}

impl Runs {
    #[inline(always)]
    fn push(&mut self, found: Found, value: &impl EdgeValue) {
        let start = self.ids.len();
        for (&distance, &id) in found.values.iter().zip(found.rows) {
            if let Some(value) = value(found.query, id as usize, distance) {
                self.values.push(value);
                self.ids.push(id);
            }
        }
        self.rows.push((found.query as u32, (self.ids.len() - start) as u32));
    }

    fn entries(&mut self) -> impl Iterator<Item = (usize, &mut [f64], &mut [u32])> {
        let (mut values, mut ids) = (&mut self.values[..], &mut self.ids[..]);
        self.rows.iter().filter_map(move |&(row, len)| {
            Some((
                row as usize,
                values.split_off_mut(..len as usize)?,
                ids.split_off_mut(..len as usize)?,
            ))
        })
    }
}

/// Bytes of an entry while it is gathered, and then in the result.
const BYTES_PER_ENTRY: f64 = 40.0;

/// Runs a radius search, and gives up as soon as the result is seen to be too large.
fn gather_runs(
    search: &Search,
    advice: &str,
    run: &Run,
    keep: impl Fn(&mut Runs, Found) + Sync,
) -> Result<Vec<Runs>> {
    const SAMPLES: usize = 5;
    let units = search.unit_count();
    if units > SAMPLES
        && !fits(BYTES_PER_ENTRY * search.query_count() as f64 * search.engine.len() as f64)
    {
        let mut counts = [0; SAMPLES];
        let mut scratch = Scratch::default();
        for (sample, count) in counts.iter_mut().enumerate() {
            let (unit, mut runs) = ((2 * sample + 1) * units / (2 * SAMPLES), Runs::default());
            search.answer(unit..unit + 1, &mut scratch, run, &mut |found| {
                keep(&mut runs, found);
                *count += runs.ids.drain(..).len();
                runs.values.clear();
                Ok(())
            })?;
        }
        // The median, halved, so that a dense spot cannot condemn a result that fits.
        counts.sort_unstable();
        check_fits(BYTES_PER_ENTRY * counts[SAMPLES / 2] as f64 * units as f64 / 2.0, advice)?;
    }
    let total = AtomicUsize::new(0);
    search.gather(run, |runs: &mut Runs, found| {
        keep(runs, found);
        let fresh = runs.ids.len() - runs.reported;
        if fresh > 4096 {
            runs.reported += fresh;
            check_fits(BYTES_PER_ENTRY * total.fetch_add(fresh, Relaxed) as f64, advice)?;
        }
        Ok(())
    })
}

/// The points within `radius` of each query; without queries, of each point, itself left out.
pub(crate) fn within(
    engine: Engine,
    radius: f64,
    queries: Option<&Points>,
    run: &Run,
) -> Result<RadiusNeighbors> {
    let search = Search::new(engine, queries, Want::Within(radius), run)?;
    let value = |row, id, distance| (queries.is_some() || row != id).then_some(distance);
    let parts = gather_runs(&search, "lower r, or query in batches", run, |runs, found| {
        runs.push(found, &value)
    })?;

    let mut offsets = vec![0; search.query_count() + 1];
    for &(row, len) in parts.iter().flat_map(|runs| &runs.rows) {
        offsets[row as usize + 1] = len as usize;
    }
    (1..offsets.len()).for_each(|row| offsets[row] += offsets[row - 1]);
    let total = offsets[offsets.len() - 1];
    let (mut distances, mut indices) = (zeroed::<f64>(total)?, zeroed::<usize>(total)?);
    let (distance_rows, index_rows) = (Scatter::new(&mut distances), Scatter::new(&mut indices));
    run.map_with(parts.into_iter(), Vec::new, |spare, mut runs| {
        for (row, values, ids) in runs.entries() {
            sort_neighbors(values, ids, usize::MAX, spare);
            distance_rows.set_from(offsets[row], values.iter().copied());
            index_rows.set_from(offsets[row], ids.iter().map(|&id| id as usize));
        }
        Ok(())
    })?;
    Ok(RadiusNeighbors { distances, indices, offsets })
}

/// Each pair of the tree's points at most `reach` apart to which `value` gives a value.
pub(crate) fn pairs(
    tree: &Tree,
    reach: f64,
    value: impl EdgeValue,
    advice: &str,
    run: &Run,
) -> Result<Edges> {
    edges_of(&Search::of_pairs(tree, reach), 0, value, advice, run)
}

/// What a radius search finds and `value` keeps. Query `i` is the vertex `first_query + i`.
pub(crate) fn edges_of(
    search: &Search,
    first_query: usize,
    value: impl EdgeValue,
    advice: &str,
    run: &Run,
) -> Result<Edges> {
    to_edges(
        gather_runs(search, advice, run, |runs, found| runs.push(found, &value))?,
        first_query,
        run,
    )
}

/// The next batch of [`pairs`], from the leaf `*leaf` on, which moves past the batch.
pub(crate) fn pairs_from(
    tree: &Tree,
    leaf: &mut usize,
    reach: f64,
    value: impl EdgeValue,
    run: &Run,
) -> Result<Edges> {
    const BATCH: usize = 1 << 14;
    let search = Search::of_pairs(tree, reach);
    let (mut runs, mut scratch, mut next) = (Runs::default(), Scratch::default(), *leaf);
    while next < tree.leaf_count() && runs.ids.len() < BATCH {
        run.check()?;
        search.answer(next..next + 1, &mut scratch, run, &mut |found| {
            runs.push(found, &value);
            Ok(())
        })?;
        next += 1;
    }
    let edges = to_edges(vec![runs], 0, run)?;
    *leaf = next;
    Ok(edges)
}

fn to_edges(parts: Vec<Runs>, first_query: usize, run: &Run) -> Result<Edges> {
    let total = parts.iter().map(|runs| runs.ids.len()).sum();
    let mut edges = Edges { pairs: zeroed(total)?, values: zeroed(total)? };
    let (mut pairs, mut values) = (&mut edges.pairs[..], &mut edges.values[..]);
    let tasks = parts.into_iter().map(|runs| {
        let len = runs.ids.len();
        (
            runs,
            pairs.split_off_mut(..len).unwrap_or_default(),
            values.split_off_mut(..len).unwrap_or_default(),
        )
    });
    run.map(tasks, |(mut runs, pairs, values)| {
        values.copy_from_slice(&runs.values);
        let mut pairs = pairs.iter_mut();
        for (row, _, ids) in runs.entries() {
            let row = first_query + row;
            for (&id, pair) in ids.iter().zip(&mut pairs) {
                *pair = [row.min(id as usize), row.max(id as usize)];
            }
        }
        Ok(())
    })?;
    Ok(edges)
}
