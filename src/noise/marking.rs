//! From scores to marks.

use std::str::FromStr;

use ndarray::{Array2, ArrayView2};

use super::marks::{Marks, Outliers};
use super::rule::Rule;
use crate::base::error::{Error, Result, check_count, ensure};
use crate::base::points::{Points, check_coordinate, check_shape};
use crate::base::run::Run;
use crate::measure::{Cut, usable_q};
use crate::parts::measures::Measure;
use crate::parts::{Cloud, cut};
use crate::search::Metric;

/// How many points are signal.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Keep {
    /// Exactly this many.
    Count(usize),
    /// This share in (0, 1], rounded to the nearest count of at least 1.
    Share(f64),
    /// All but those that the noise rule marks; see [`outlier_scores`].
    Auto,
}

impl Keep {
    /// The count among `len` points, or `None` where it depends on their scores.
    ///
    /// # Errors
    /// If a count is not between 1 and `len`, or a share is not in (0, 1].
    pub fn count(self, len: usize) -> Result<Option<usize>> {
        match self {
            Self::Count(count) => {
                check_count("keep", count, len, "the number of points").map(|()| Some(count))
            }
            Self::Share(share) => {
                ensure!(
                    share > 0.0 && share <= 1.0,
                    "keep must be a share in (0, 1] or a whole count, got {share}"
                );
                Ok(Some(((share * len as f64 + 0.5) as usize).max(1)))
            }
            Self::Auto => Ok(None),
        }
    }
}

/// What points are ranked by.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Score {
    /// The noise rule of [`outlier_scores`], which has no unit.
    #[default]
    Local,
    /// The distance to measure, in the unit of the coordinates.
    Dtm,
}

impl FromStr for Score {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "local" => Ok(Self::Local),
            "dtm" => Ok(Self::Dtm),
            _ => Err(Error::Invalid(format!("score must be 'local' or 'dtm', got '{name}'"))),
        }
    }
}

/// How surely each point is noise: above 1 is an outlier, and a row that is not finite gets NaN.
///
/// A point scores high if it stands alone, lies apart with a small group, or lies in formless
/// clutter, as told from its `q` nearest others. Sparse surfaces and wires score low.
///
/// # Errors
/// As [`Marking::apply`].
pub fn outlier_scores(
    points: ArrayView2<f64>,
    q: impl Into<Option<usize>>,
    run: &Run,
) -> Result<Vec<f64>> {
    Ok(Marking::new(q).apply(points, run)?.scores)
}

/// Marks the points of highest [`outlier_scores`]. Short for [`Marking`].
///
/// # Errors
/// As [`Marking::apply`].
pub fn outliers(
    points: ArrayView2<f64>,
    q: impl Into<Option<usize>>,
    keep: Keep,
    run: &Run,
) -> Result<Outliers> {
    Marking::new(q).keep(keep).apply(points, run)
}

/// Which points to mark, in full: by either score, with a threshold and in any metric.
///
/// ```
/// use nearmass::{Marking, Run, Score, ndarray::array};
///
/// let points = array![[0.0], [1.0], [2.0], [50.0]];
/// let marks = Marking::new(2).score(Score::Dtm).threshold(5.0).apply(points.view(), &Run::new())?;
/// assert_eq!(marks.is_outlier, [false, false, false, true]);
/// # Ok::<(), nearmass::Error>(())
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Marking {
    q: Option<usize>,
    keep: Keep,
    threshold: Option<f64>,
    score: Score,
    metric: Metric,
    viewpoint: Option<[f64; 3]>,
    /// Whether a viewpoint that the cloud contradicts is an error.
    insists: bool,
}

impl Marking {
    /// From `q` neighbours. With `None` that is [`DEFAULT_Q`](crate::DEFAULT_Q), or all the points
    /// of a smaller cloud. By default, it marks the points whose [`Score::Local`] is above 1.
    pub fn new(q: impl Into<Option<usize>>) -> Self {
        Self {
            q: q.into(),
            keep: Keep::Auto,
            threshold: None,
            score: Score::Local,
            metric: Metric::Euclidean,
            viewpoint: None,
            insists: false,
        }
    }

    /// Keeps this many of the lowest scores, the lower row at a tie.
    pub fn keep(self, keep: Keep) -> Self {
        Self { keep, ..self }
    }

    /// Marks the scores above this one.
    pub fn threshold(self, threshold: f64) -> Self {
        Self { threshold: Some(threshold), ..self }
    }

    /// What the points are ranked by.
    pub fn score(self, score: Score) -> Self {
        Self { score, ..self }
    }

    /// How distances are measured.
    pub fn metric(self, metric: Metric) -> Self {
        Self { metric, ..self }
    }

    /// The place from which the points were taken, in one scan in three dimensions. The rule then
    /// also marks what hangs in the air. A viewpoint that the cloud contradicts is an error.
    pub fn viewpoint(self, viewpoint: [f64; 3]) -> Self {
        Self { viewpoint: Some(viewpoint), insists: true, ..self }
    }

    /// [`Self::viewpoint`] for one that is left unused if the cloud contradicts it.
    pub fn likely_viewpoint(self, viewpoint: [f64; 3]) -> Self {
        Self { viewpoint: Some(viewpoint), insists: false, ..self }
    }

    /// Scores and marks the points. Rows that are not finite are marked, and are nobody's
    /// neighbours.
    ///
    /// # Errors
    /// If no row is finite, a number is out of range, the settings are refused by
    /// [`Self::fixed_threshold`], the cloud contradicts the viewpoint, or the run is cancelled.
    pub fn apply(&self, points: ArrayView2<f64>, run: &Run) -> Result<Outliers> {
        // Bad settings are refused before the points are copied.
        self.fixed_threshold()?;
        let mut cloud = Cloud::in_memory();
        match self.metric {
            Metric::Euclidean => cloud.push(points, run)?,
            metric => cloud.push(on_sphere(points, metric, run)?.view(), run)?,
        }
        self.apply_to_mapped(cloud, run)?.chunk(0)
    }

    /// [`Self::apply`] for a cloud of any size, with the same result. The metric must be Euclidean.
    ///
    /// # Errors
    /// As for [`Self::apply`], and those of the cloud's workers.
    pub fn apply_in_parts(&self, cloud: Cloud, run: &Run) -> Result<Marks> {
        ensure!(self.metric == Metric::Euclidean, "a cloud in parts has the Euclidean metric");
        self.apply_to_mapped(cloud, run)
    }

    fn apply_to_mapped(&self, cloud: Cloud, run: &Run) -> Result<Marks> {
        let fixed_threshold = self.fixed_threshold()?;
        let cloud = cloud.survey(true, run)?;
        let (q, count) = (usable_q(self.q, cloud.count)?, self.keep.count(cloud.count)?);
        let dim = cloud.dim;
        ensure!(
            self.viewpoint.is_none() || dim == 3,
            "a viewpoint needs points of dimension 3, got {dim}"
        );
        let first_rows: Vec<u64> = cloud.chunks.iter().map(|chunk| chunk.start).collect();

        let (values, uses_viewpoint) = match self.score {
            Score::Dtm => (cloud.measure(Measure::Dtm(self.metric), Some(q), run)?, false),
            Score::Local => {
                let is_on_sphere = self.metric != Metric::Euclidean;
                let (values, figures) =
                    Rule { q, viewpoint: self.viewpoint, is_on_sphere }.judge(cloud, run)?;
                (values, figures.is_some_and(|figures| figures.has_viewpoint))
            }
        };
        if let Some(viewpoint) = self.viewpoint.filter(|_| self.insists) {
            ensure!(
                uses_viewpoint,
                "the points do not look like one scan from the viewpoint {viewpoint:?}: give the \
                 scanner's own place in their coordinates, or no viewpoint"
            );
        }

        let tables: Vec<_> =
            values.chunks.iter().cloned().zip(first_rows.iter().copied()).collect();
        let cut = match count {
            Some(count) => {
                cut::lowest(&*values.workers, &tables, values.columns, count as u64, run)?
            }
            None => Cut::at(fixed_threshold.unwrap_or(f64::INFINITY)),
        };
        let in_chunk = |&first_row: &u64| {
            cut.in_part(cut.last_row.saturating_add(1).saturating_sub(first_row))
        };
        Ok(Marks {
            values,
            cuts: first_rows.iter().map(in_chunk).collect(),
            threshold: cut.value,
            uses_viewpoint,
        })
    }

    /// The score above which points are marked, or `None` where a count or a share decides.
    ///
    /// # Errors
    /// If a threshold is negative, comes with a count or a share, or is missing for the DTM; or if
    /// a viewpoint is not finite, or comes with the DTM or another metric.
    pub fn fixed_threshold(&self) -> Result<Option<f64>> {
        if let Some(viewpoint) = self.viewpoint {
            let is_usable = viewpoint.iter().all(|&x| check_coordinate("", 0, x).is_ok());
            ensure!(is_usable, "viewpoint must have 3 finite coordinates, got {viewpoint:?}");
            ensure!(
                self.score == Score::Local && self.metric == Metric::Euclidean,
                "a viewpoint needs the score 'local' and the metric 'euclidean'"
            );
        }
        let Some(threshold) = self.threshold else {
            ensure!(
                self.keep != Keep::Auto || self.score == Score::Local,
                "score 'dtm' has the coordinates' unit, so it needs a threshold, or a count or \
                 share to keep"
            );
            return Ok((self.keep == Keep::Auto).then_some(1.0));
        };
        ensure!(threshold >= 0.0, "threshold must be at least 0, got {threshold}");
        ensure!(self.keep == Keep::Auto, "give a threshold or a count or share to keep, not both");
        Ok(Some(threshold))
    }
}

/// The points as the metric maps them, with NaN in the rows that are not finite.
fn on_sphere(points: ArrayView2<f64>, metric: Metric, run: &Run) -> Result<Array2<f64>> {
    check_shape("X", points.dim())?;
    // Such rows hold a harmless point during the checks, so that errors name the right row.
    let (mut filled, mut missing) = (points.as_standard_layout().into_owned(), Vec::new());
    for (row, mut point) in filled.outer_iter_mut().enumerate() {
        if !point.iter().all(|x| x.is_finite()) {
            point.fill(1.0);
            missing.push(row);
        }
    }
    let mut mapped = metric.map("X", Points::checked("X", filled.view(), run)?, run)?.into_matrix();
    missing.into_iter().for_each(|row| mapped.row_mut(row).fill(f64::NAN));
    Ok(mapped)
}
