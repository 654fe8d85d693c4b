//! Measures of a cloud in parts. Each part, with its halo, runs the code of a whole cloud.

use std::sync::Arc;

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
use crate::measure::{Dtm, Size, WIDEST, geometry_in, usable_q};
use crate::search::Metric;

impl Cloud {
    /// [`dtm`](crate::dtm), in one column.
    ///
    /// # Errors
    /// As for [`dtm`](crate::dtm), and those of the workers.
    pub fn dtm(self, q: usize, run: &Run) -> Result<Values> {
        self.survey(false, run)?.measure(Measure::Dtm(Metric::Euclidean), Some(q), run)
    }

    /// [`local_geometry`](crate::local_geometry) of each point. The columns are its normal, and
    /// then its linearity, planarity and scattering. They are NaN in a row that is not finite, which is nobody's neighbour.
    ///
    /// # Errors
    /// As for [`local_geometry`](crate::local_geometry), and those of the workers.
    pub fn local_geometry(
        self,
        q: impl Into<Option<usize>>,
        viewpoint: Option<&[f64]>,
        run: &Run,
    ) -> Result<Values> {
        let (q, viewpoint) = (q.into(), viewpoint.map(<[f64]>::to_vec));
        self.survey(true, run)?.measure(
            Measure::Geometry { viewpoint, widens: q.is_none() },
            q,
            run,
        )
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Measure {
    /// Of points that the metric has mapped.
    Dtm(Metric),
    Geometry {
        viewpoint: Option<Vec<f64>>,
        widens: bool,
    },
}

impl Surveyed {
    pub fn measure(self, measure: Measure, q: Option<usize>, run: &Run) -> Result<Values> {
        let q = usable_q(q, self.count)?;
        let (columns, count) = match measure {
            Measure::Dtm(_) => (1, q),
            Measure::Geometry { widens: true, .. } if self.dim == 3 => (6, WIDEST),
            Measure::Geometry { .. } => (self.dim + 3, q),
        };
        let Divided { parts, way_back, .. } = self.divide(Copies::Stay, q, run)?;
        let (workers, pieces) =
            (parts.workers.clone(), parts.with_halos(Reach { count, hops: 1 }, run)?);
        drop(parts);
        let request = |pieces| (Search { measure: measure.clone(), q, has_queries: false }, pieces);
        way_back.take(workers.make(pieces.into_iter().map(request), run)?, columns, run)
    }
}

impl Divided {
    /// The distance to measure at a few places that the coordinator holds.
    pub fn dtm_at(&self, places: Points, q: usize, run: &Run) -> Result<Vec<f64>> {
        let workers = &self.parts.workers;
        let queries = vec![workers.keep(Arc::new(Table::of_points(places)))?];
        let search = Search { measure: Measure::Dtm(Metric::Euclidean), q, has_queries: true };
        let near = |shares| self.parts.near(shares, Reach { count: q, hops: 1 }, run);
        let found = self.answer_queries(queries, search, 1, near, run)?;
        Ok(workers.fetch(&found[0])?.values().to_vec())
    }
}

/// Reads a part or some queries, and then the pieces of their halo. Makes their values.
#[derive(Clone, Serialize, Deserialize)]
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
            self.values(&around, Some(&queries.points(run)?), run)?
        } else {
            let around = Surroundings::of(tables, run)?;
            around.own(self.values(&around, None, run)?)
        };
        Ok(((), vec![Arc::new(Table::of_values(values))]))
    }
}

impl Search {
    fn values(
        &self,
        around: &Surroundings,
        queries: Option<&Points>,
        run: &Run,
    ) -> Result<Vec<f64>> {
        let (index, queries) = (around.index(), queries.map(Points::view));
        let (viewpoint, widens) = match &self.measure {
            Measure::Dtm(metric) => {
                return Dtm::neighbors(self.q).evaluate(&index.measuring(*metric), queries, run);
            }
            Measure::Geometry { viewpoint, widens } => (viewpoint, *widens),
        };
        let points = index.searched_points(run)?;
        let row_of = |place: usize| around.table.row(place);
        let size = if widens { Size::Widening(self.q, &row_of) } else { Size::Exactly(self.q) };
        let shape = geometry_in(index, &points, size, queries, viewpoint.as_deref(), run)?;
        let features = [shape.linearity(), shape.planarity(), shape.scattering()];
        let mut values = Vec::with_capacity(shape.normals.len() + 3 * features[0].len());
        for (row, normal) in shape.normals.outer_iter().enumerate() {
            values.extend(normal);
            values.extend(features.iter().map(|feature| feature[row]));
        }
        Ok(values)
    }
}
