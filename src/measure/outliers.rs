//! From scores to marks.

use std::str::FromStr;

use ndarray::ArrayView2;

use super::dtm::Dtm;
use super::neighborhoods::usable_q;
use super::noise;
use super::trim::Cut;
use crate::base::error::{Error, Result, check_count, ensure};
use crate::base::points::{Points, check_shape};
use crate::base::run::Run;
use crate::search::{Index, Method, Metric};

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

/// What [`outliers`] returns.
#[derive(Debug, Clone, PartialEq)]
pub struct Outliers {
    /// True for an outlier, and for a row that is not finite.
    pub is_outlier: Vec<bool>,
    /// The score of each row; NaN where the row is not finite.
    pub scores: Vec<f64>,
    /// No point with a higher score stays. For a count or a share, the highest score that stays.
    pub threshold: f64,
}

/// How surely each point is noise: above 1 is an outlier, and a row that is not finite gets NaN.
///
/// A point scores high if it stands alone, belongs to a small island, or lies in formless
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

    /// Scores and marks the points. Rows that are not finite are marked, and are nobody's
    /// neighbours.
    ///
    /// # Errors
    /// If no row is finite, a number is out of range, the settings are refused by
    /// [`Self::fixed_threshold`], or the run is cancelled.
    pub fn apply(&self, points: ArrayView2<f64>, run: &Run) -> Result<Outliers> {
        let fixed_threshold = self.fixed_threshold()?;
        let (finite, finite_rows) = finite_part(points, self.metric, run)?;
        let q = usable_q(self.q, finite.len())?;
        let count = self.keep.count(finite.len())?;

        let scores = match self.score {
            Score::Local => noise::scores(&finite, q, self.metric, run)?,
            Score::Dtm => {
                let index = Index::of_mapped(finite, self.metric, Method::Auto, run)?;
                Dtm::neighbors(q).evaluate(&index, None, run)?
            }
        };
        let cut = match fixed_threshold {
            Some(threshold) => Cut::at(threshold),
            None => Cut::lowest(&scores, count.unwrap_or(scores.len()), |row| row as u32, run)?,
        };
        let highest = || scores.iter().copied().fold(0.0, f64::max);
        let marks = Outliers {
            is_outlier: scores
                .iter()
                .zip(0..)
                .map(|(&score, row)| !cut.keeps(score, row))
                .collect(),
            threshold: fixed_threshold.unwrap_or_else(|| cut.value.min(highest())),
            scores,
        };
        Ok(match finite_rows {
            Some(rows) => marks.spread_over(&rows, points.nrows()),
            None => marks,
        })
    }

    /// The score above which points are marked, or `None` where a count or a share decides.
    ///
    /// # Errors
    /// If a threshold is negative, comes with a count or a share, or is missing for the DTM.
    pub fn fixed_threshold(&self) -> Result<Option<f64>> {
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

impl Outliers {
    /// The marks of `len` rows, of which only these `rows` had coordinates.
    fn spread_over(self, rows: &[usize], len: usize) -> Self {
        let (mut is_outlier, mut scores) = (vec![true; len], vec![f64::NAN; len]);
        for (place, &row) in rows.iter().enumerate() {
            (is_outlier[row], scores[row]) = (self.is_outlier[place], self.scores[place]);
        }
        Self { is_outlier, scores, ..self }
    }
}

/// The finite points as the metric maps them, and their rows unless that is all.
fn finite_part<'a>(
    points: ArrayView2<'a, f64>,
    metric: Metric,
    run: &Run,
) -> Result<(Points<'a>, Option<Vec<usize>>)> {
    check_shape("X", points.dim())?;
    if points.fold(true, |all, x| all & x.is_finite()) {
        return Ok((metric.map("X", Points::checked("X", points, run)?, run)?, None));
    }
    // The other rows hold a harmless point during the checks, so that errors name the right row.
    let (mut filled, mut rows) = (points.as_standard_layout().into_owned(), Vec::new());
    for (row, mut point) in filled.outer_iter_mut().enumerate() {
        if point.iter().all(|x| x.is_finite()) { rows.push(row) } else { point.fill(1.0) }
    }
    let mapped = metric.map("X", Points::checked("X", filled.view(), run)?, run)?;
    Ok((mapped.select(rows.iter().copied()), Some(rows)))
}
