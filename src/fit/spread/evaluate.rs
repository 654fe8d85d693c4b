//! A model's values on a cloud in parts. Each chunk needs nothing but itself.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::error::Result;
use crate::base::run::Run;
use crate::fit::model::{Model, ModelArrays};
use crate::parts::survey::is_finite;
use crate::parts::{Cloud, Request, Table, Tables, Values};

impl Model {
    /// [`Self::values`] and [`Self::predict`] for a cloud of any size, in two columns. They are NaN
    /// and -1 in a row that is not finite.
    ///
    /// # Errors
    /// As for [`Self::values`], and those of the cloud's workers.
    pub fn apply_in_parts(&self, cloud: Cloud, run: &Run) -> Result<Values> {
        let arrays = self.arrays().without_labels();
        let requests =
            cloud.chunks.into_iter().map(|chunk| (Evaluate(arrays.clone()), vec![chunk]));
        Ok(Values {
            chunks: cloud.workers.make(requests, run)?,
            workers: cloud.workers,
            columns: 2,
        })
    }
}

/// Reads a chunk. Makes the value and the piece of each row.
#[derive(Serialize, Deserialize)]
pub(crate) struct Evaluate(ModelArrays);

impl Request for Evaluate {
    const STAGE: &'static str = "scoring";
    type Reply = ();

    fn answer(self, tables: Tables, run: &Run) -> Result<((), Tables)> {
        let (model, points) = (Model::from_arrays(self.0)?, tables[0].points(run)?);
        let rows: Vec<usize> =
            (0..points.len()).filter(|&row| is_finite(points.row(row))).collect();
        let mut results = vec![[f64::NAN, -1.0]; points.len()];
        let finite =
            if rows.len() == points.len() { points } else { points.select(rows.iter().copied()) };
        if !rows.is_empty() {
            let both = |value, piece| [value, model.cell(value, piece) as f64];
            let found = model.map_queries(finite.view(), run, both)?;
            rows.into_iter().zip(found).for_each(|(row, found)| results[row] = found);
        }
        Ok(((), vec![Arc::new(Table::of_values(results.into_flattened()))]))
    }
}
