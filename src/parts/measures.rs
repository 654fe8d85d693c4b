//! Measures of a cloud in parts. Each part, with its halo, runs the code of a whole cloud.

use std::collections::BTreeMap;
use std::sync::Arc;

use ndarray::{Axis, concatenate};
use serde::{Deserialize, Serialize};

use super::cloud::{Cloud, Values};
use super::divide::{Copies, Divided};
use super::halo::{Reach, Surroundings};
use super::survey::Surveyed;
use super::table::Table;
use super::workers::{Request, Tables};
use crate::base::error::Result;
use crate::base::points::Points;
use crate::base::run::Run;
use crate::measure::{Dtm, geometry_in, usable_q};
use crate::search::{Index, Metric};

impl Cloud {
    /// [`dtm`](crate::dtm), in one column.
    ///
    /// # Errors
    /// As for [`dtm`](crate::dtm), and those of the workers.
    pub fn dtm(self, q: usize, run: &Run) -> Result<Values> {
        self.survey(false, run)?.measure(Measure::Dtm(Metric::Euclidean), Some(q), run)
    }

    /// [`local_geometry`](crate::local_geometry) of each point. The columns are its mean, its eigenvalues and its normal.
    /// They are NaN in a row that is not finite, which is nobody's neighbour.
    ///
    /// # Errors
    /// As for [`local_geometry`](crate::local_geometry), and those of the workers.
    pub fn local_geometry(
        self,
        q: impl Into<Option<usize>>,
        viewpoint: Option<&[f64]>,
        run: &Run,
    ) -> Result<Values> {
        let measure = Measure::Geometry { viewpoint: viewpoint.map(<[f64]>::to_vec) };
        self.survey(true, run)?.measure(measure, q.into(), run)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Measure {
    /// Of points that the metric has mapped.
    Dtm(Metric),
    Geometry {
        viewpoint: Option<Vec<f64>>,
    },
}

impl Surveyed {
    pub fn measure(self, measure: Measure, q: Option<usize>, run: &Run) -> Result<Values> {
        let q = usable_q(q, self.count)?;
        let columns = if let Measure::Dtm(_) = measure { 1 } else { 3 * self.dim };
        let Divided { parts, way_back, .. } = self.divide(Copies::Stay, q, run)?;
        let (workers, pieces) =
            (parts.workers.clone(), parts.with_halos(Reach { count: q, hops: 1 }, run)?);
        drop(parts);
        let request = |pieces| (Search { measure: measure.clone(), q, has_queries: false }, pieces);
        way_back.take(workers.make(pieces.into_iter().map(request), run)?, columns, run)
    }
}

impl Divided {
    /// The distance to measure at a few places that the coordinator holds, in any order.
    pub fn dtm_at(&self, places: &Points, q: usize, run: &Run) -> Result<Vec<f64>> {
        let (workers, mut in_parts) = (&self.parts.workers, BTreeMap::<_, Vec<f64>>::new());
        for place in places.rows() {
            in_parts.entry(self.partition.part_of(place, 0)).or_default().extend(place);
        }
        let table = |values| Arc::new(Table::of_points(Points::trusted(values, places.dim())));
        let queries = in_parts.into_iter().map(|(part, all)| Ok((part, workers.keep(table(all))?)));
        let pieces =
            self.parts.near(queries.collect::<Result<_>>()?, Reach { count: q, hops: 1 }, run)?;
        let search = || Search { measure: Measure::Dtm(Metric::Euclidean), q, has_queries: true };
        let mut values = Vec::new();
        for table in workers.make(pieces.into_iter().map(|pieces| (search(), pieces)), run)? {
            values.extend(workers.fetch(&table)?.values::<f64>());
        }
        Ok(values)
    }
}

/// Reads a part or some queries, and then the pieces of their halo. Makes their values.
#[derive(Serialize, Deserialize)]
pub(crate) struct Search {
    measure: Measure,
    q: usize,
    has_queries: bool,
}

impl Request for Search {
    const STAGE: &'static str = "searching";
    type Reply = ();

    fn answer(self, mut tables: Tables, run: &Run) -> Result<((), Tables)> {
        let values = if tables[0].len() == 0 {
            Vec::new()
        } else if self.has_queries {
            let queries = tables.remove(0);
            let around = Surroundings::of(tables, run)?;
            self.values(around.index(), Some(&queries.points(run)?), run)?
        } else {
            let around = Surroundings::of(tables, run)?;
            around.own(self.values(around.index(), None, run)?)
        };
        Ok(((), vec![Arc::new(Table::of_values(values))]))
    }
}

impl Search {
    fn values(&self, index: &Index, queries: Option<&Points>, run: &Run) -> Result<Vec<f64>> {
        let queries = queries.map(Points::view);
        let viewpoint = match &self.measure {
            Measure::Dtm(metric) => {
                return Dtm::neighbors(self.q).evaluate(&index.measuring(*metric), queries, run);
            }
            Measure::Geometry { viewpoint } => viewpoint,
        };
        let points = index.searched_points(run)?;
        let shape = geometry_in(index, &points, self.q, queries, viewpoint.as_deref(), run)?;
        let columns = [shape.means.view(), shape.eigenvalues.view(), shape.normals.view()];
        Ok(concatenate(Axis(1), &columns)
            .expect("each has a row a query")
            .iter()
            .copied()
            .collect())
    }
}
