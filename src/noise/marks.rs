//! The marks of a cloud, chunk by chunk.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::score::Reason;
use crate::base::error::Result;
use crate::base::run::Run;
use crate::measure::Cut;
use crate::parts::{Kept, Request, Table, Tables, Values};

/// What [`outliers`](crate::outliers) returns.
#[derive(Debug, Clone, PartialEq)]
pub struct Outliers {
    /// True for an outlier, and for a row that is not finite.
    pub is_outlier: Vec<bool>,
    /// The score of each row; NaN where the row is not finite.
    pub scores: Vec<f64>,
    /// Why each row is an outlier; `None` where it is not.
    pub reasons: Vec<Option<Reason>>,
    /// No point with a higher score stays. For a count or a share, the highest score that stays.
    pub threshold: f64,
}

impl Outliers {
    /// From a chunk's scores, each followed by its test if there are two `columns`.
    pub(crate) fn of(table: &Table, columns: usize, cut: Cut) -> Self {
        let rows = || table.values::<f64>().chunks_exact(columns);
        let reason = |(values, row): (&[f64], u32)| match *values {
            [score, ..] if cut.keeps(score, row) => None,
            [score, ..] if score.is_nan() => Some(Reason::WithoutCoordinates),
            [_, test] => Some(Reason::of_test(test)),
            _ => Some(Reason::Sparse),
        };
        let reasons: Vec<_> = rows().zip(0..u32::MAX).map(reason).collect();
        let (is_outlier, scores) =
            (reasons.iter().map(Option::is_some), rows().map(|values| values[0]));
        Self {
            is_outlier: is_outlier.collect(),
            scores: scores.collect(),
            reasons,
            threshold: cut.value,
        }
    }
}

/// What [`Marking::apply_in_parts`](crate::Marking::apply_in_parts) returns. The cloud's workers
/// keep the scores.
pub struct Marks {
    pub(crate) values: Values,
    /// For each chunk, in its own rows.
    pub(crate) cuts: Vec<Cut>,
    /// As [`Outliers::threshold`].
    pub threshold: f64,
    /// Whether a viewpoint was given, and fits the cloud.
    pub uses_viewpoint: bool,
}

impl Marks {
    /// Those of the chunk with this number, from 0.
    ///
    /// # Errors
    /// If there is no such chunk, or it cannot be fetched.
    pub fn chunk(&self, number: usize) -> Result<Outliers> {
        let table = self.values.table(number)?;
        let marks = Outliers::of(&table, self.values.columns, self.cuts[number]);
        Ok(Outliers { threshold: self.threshold, ..marks })
    }

    /// The cloud's chunks, with a value that is 1 for each marked point and else 0, or without
    /// those points if it `drops` them.
    pub(crate) fn applied_to(self, chunks: Vec<Kept>, drops: bool, run: &Run) -> Result<Vec<Kept>> {
        let Values { workers, chunks: scores, columns } = self.values;
        let each = chunks.into_iter().zip(scores).zip(self.cuts);
        workers.make(
            each.map(|((chunk, scores), cut)| (Mark { columns, cut, drops }, vec![chunk, scores])),
            run,
        )
    }
}

/// Reads a chunk and its scores. Makes the chunk with its marks as values, or its unmarked points.
#[derive(Serialize, Deserialize)]
pub(crate) struct Mark {
    columns: usize,
    cut: Cut,
    drops: bool,
}

impl Request for Mark {
    const STAGE: &'static str = "marking";
    type Reply = ();

    fn answer(self, tables: Tables, run: &Run) -> Result<((), Tables)> {
        let marks = Outliers::of(&tables[1], self.columns, self.cut).is_outlier;
        let made = if self.drops {
            let unmarked = (0..marks.len()).filter(|&row| !marks[row]);
            Table::of_points(tables[0].points(run)?.select(unmarked))
        } else {
            tables[0].with_words(marks.into_iter().map(u64::from).collect())
        };
        Ok(((), vec![Arc::new(made)]))
    }
}
