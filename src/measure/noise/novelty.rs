//! Judges new points against a cloud.

use ndarray::ArrayView2;

use super::evidence::Evidence;
use super::figures::Figures;
use super::graph::Ruler;
use super::score::score;
use super::survey::Survey;
use crate::base::error::{Result, check_count};
use crate::base::points::Points;
use crate::base::run::Run;
use crate::measure::neighborhoods::{Neighborhood, Neighborhoods};
use crate::search::{Index, Method, Metric};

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
#[derive(Debug)]
pub struct Novelty {
    survey: Survey,
    figures: Figures,
    metric: Metric,
    columns: usize,
    /// Of the distinct points, by their positions in the graph.
    index: Index,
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
        let survey = Survey::of(&points, q, metric, run)?;
        let distinct = survey.graph.as_ref().map_or(&points, |graph| &graph.points);
        let index = Index::of(distinct, Method::Auto, run)?;
        Ok(Self { figures: survey.figures(run)?, survey, metric, columns, index })
    }

    /// The [`outlier_scores`](crate::outlier_scores) of the fitted points.
    ///
    /// # Errors
    /// If the run is cancelled.
    pub fn fitted_scores(&self, run: &Run) -> Result<Vec<f64>> {
        self.survey.scores(&self.figures, run)
    }

    /// The score of each query, judged alone: queries are not each other's neighbours, and make
    /// no islands. A query that is a fitted point is not its own neighbour.
    ///
    /// # Errors
    /// If the queries are not finite or have another dimension, or the run is cancelled.
    pub fn scores(&self, queries: ArrayView2<f64>, run: &Run) -> Result<Vec<f64>> {
        let queries = Points::queries(queries, self.columns, run)?;
        let queries = self.metric.map("queries", queries, run)?;
        let Some(graph) = &self.survey.graph else {
            // All fitted points coincide, so anything else is as strange as can be.
            let strangeness =
                |near: Neighborhood| if near.distances[0] > 0.0 { f32::MAX.into() } else { 0.0 };
            return Neighborhoods::of(&self.index, 1, Some(&queries)).reduce(run, strangeness);
        };
        let ruler = Ruler::new(graph.q);
        Neighborhoods::of(&self.index, graph.q + 1, Some(&queries)).reduce(run, |near| {
            let is_fitted = near.distances[0] == 0.0;
            let others = usize::from(is_fitted)..usize::from(is_fitted) + graph.q;
            let point = queries.row(near.query);
            let neighbors: &Vec<u32> =
                &near.rows[others.clone()].iter().map(|&row| row as u32).collect();
            let size = ruler.measure(&near.distances[others]);
            let mut evidence = Evidence::of::<0>(point, size, neighbors, graph, self.survey.space);
            if is_fitted {
                evidence.copies = self.survey.evidence[near.rows[0]].copies;
            }
            score(&evidence, &self.figures)
        })
    }
}
