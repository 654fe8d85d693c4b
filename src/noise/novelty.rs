//! Judges new points against a cloud.

use std::fmt;
use std::sync::Arc;

use ndarray::ArrayView2;

use super::apart::Suspect;
use super::evidence::{Evidence, Weigh};
use super::graph::{Graph, Masses};
use super::rule::Rule;
use super::score::{Figures, Reason, Verdict, raise};
use crate::base::error::{Result, check_count};
use crate::base::points::Points;
use crate::base::run::Run;
use crate::measure::{Neighborhood, Neighborhoods};
use crate::parts::{Cloud, Table, Tables};
use crate::search::Metric;

/// The noise rule, fitted to one cloud and kept for points that come later.
///
/// ```
/// use nearmass::{Metric, Novelty, Run, ndarray::{Array2, array}};
///
/// let run = Run::new();
/// let line = Array2::from_shape_fn((100, 2), |(row, axis)| (row * axis) as f64);
/// let rule = Novelty::new(line.view(), 20, Metric::Euclidean, &run)?;
/// let scores = rule.scores(array![[0.0, 50.5], [40.0, 50.0]].view(), &run)?;
/// assert!(scores[0] < 1.0 && scores[1] > 1.0);
/// # Ok::<(), nearmass::Error>(())
/// ```
pub struct Novelty {
    metric: Metric,
    columns: usize,
    scores: Vec<f64>,
    /// The distinct points, indexed, and the places of the frequent ones.
    distinct: Arc<Table>,
    frequent: Vec<u32>,
    /// Absent where all points coincide.
    learned: Option<(Figures, Graph, Tables)>,
}

impl fmt::Debug for Novelty {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Novelty({} points in {} dimensions)", self.scores.len(), self.columns)
    }
}

impl Novelty {
    /// Fits the rule to the points, with `q` neighbours.
    ///
    /// # Errors
    /// If the points are empty or not finite, `q` is not between 1 and their number, or the run
    /// is cancelled.
    pub fn new(points: ArrayView2<f64>, q: usize, metric: Metric, run: &Run) -> Result<Self> {
        let columns = points.ncols();
        let points = metric.map("X", Points::cloud(points, run)?, run)?;
        check_count("q", q, points.len(), "the number of points")?;
        let surveyed = || {
            let mut cloud = Cloud::in_memory();
            cloud.push(points.view(), run)?;
            cloud.survey(false, run)
        };
        let rule = Rule { q, viewpoint: None, is_on_sphere: metric != Metric::Euclidean };
        let (verdicts, figures) = rule.judge(surveyed()?, run)?;
        let scores =
            verdicts.table(0)?.values::<Verdict>().iter().map(|&[score, _]| score).collect();

        let mut cloud = rule.distinct_points(surveyed()?, run)?;
        let distinct = cloud.parts.workers.fetch(&cloud.parts.tables[0])?;
        let learn = |figures: Figures| {
            let masses = Masses::new(q, distinct.len());
            let graph = Graph::of(&distinct, masses, run)?;
            let words =
                Weigh { masses, sampled_share: 0.0, sight: None }.weigh(&distinct, &graph, run)?;
            let evidence: &[Evidence] = bytemuck::cast_slice(&words);
            let is_clutter = |place: u32| figures.is_clutter(&evidence[place as usize]);
            Ok((
                figures,
                graph.without_neighbors(),
                figures.thinning.samples(&distinct, is_clutter, run)?,
            ))
        };
        let learned = figures.map(learn).transpose()?;
        Ok(Self { metric, columns, scores, distinct, frequent: cloud.frequent.remove(0), learned })
    }

    /// The [`outlier_scores`](crate::outlier_scores) of the fitted points.
    ///
    /// # Errors
    /// If the run is cancelled.
    pub fn fitted_scores(&self, run: &Run) -> Result<Vec<f64>> {
        run.check().map(|()| self.scores.clone())
    }

    /// The score of each query, judged alone: queries are not each other's neighbours. A query
    /// that is a fitted point gets that point's score.
    ///
    /// # Errors
    /// If the queries are not finite or have another dimension, or the run is cancelled.
    pub fn scores(&self, queries: ArrayView2<f64>, run: &Run) -> Result<Vec<f64>> {
        let queries = Points::queries(queries, self.columns, run)?;
        let queries = self.metric.map("queries", queries, run)?;
        let index = self.distinct.index().expect("there are points");
        let Some((figures, graph, samples)) = &self.learned else {
            // All fitted points coincide, so anything else is as strange as can be.
            let strangeness =
                |near: Neighborhood| if near.distances[0] > 0.0 { f32::MAX.into() } else { 0.0 };
            return Neighborhoods::of(index, 1, Some(&queries)).reduce(run, strangeness);
        };
        let Figures { thinning, space, .. } = *figures;
        let (masses, positions) =
            (Masses::new(thinning.q, thinning.count), self.distinct.positions());
        let weighed =
            Neighborhoods::of(index, masses.q + 1, Some(&queries)).reduce(run, |near| {
                let is_fitted = near.distances[0] == 0.0;
                let others = usize::from(is_fitted)..usize::from(is_fitted) + masses.q;
                let neighbors: Vec<u32> =
                    near.rows[others.clone()].iter().map(|&at| positions[at]).collect();
                let size = masses.size(&near.distances[others]);
                let is_frequent = is_fitted && self.frequent.contains(&(near.rows[0] as u32));
                (!is_frequent).then(|| {
                    Evidence::of_query(queries.row(near.query), size, &neighbors, graph, run)
                })
            })?;

        let mut verdicts: Vec<Verdict> = weighed
            .iter()
            .map(|point| point.map_or([0.0; 2], |point| figures.verdict(&point)))
            .collect();
        for (level, sample) in thinning.levels().zip(samples) {
            for Suspect { query, ratio, .. } in thinning.suspects(sample, &queries, level, run)? {
                let point = weighed[query].filter(|point| !figures.is_clutter(point));
                let apart = |point| thinning.apartness(&point, ratio, level, space);
                raise(&mut verdicts[query], point.map_or(0.0, apart), Reason::Apart);
            }
        }
        Ok(verdicts.into_iter().map(|[score, _]| score).collect())
    }
}
