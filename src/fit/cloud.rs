//! All that a fit asks of its points, wherever they are.

use rand::seq::index;
use rand_pcg::Pcg64;
use serde::{Deserialize, Serialize};

use super::cells::CellSums;
use super::neighbor_sums::{Detail, NeighborRequest, NeighborSums};
use super::pieces::Pieces;
use crate::base::error::Result;
use crate::base::points::Points;
use crate::base::run::Run;

/// Bounds the memory of one search for many probes.
const NEIGHBORS_AT_ONCE: usize = 1 << 23;

/// `unmarked <= points <= rows`.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Counts {
    pub dim: usize,
    /// One past the last row. A cloud in parts may lack some rows before it.
    pub rows: usize,
    pub points: usize,
    /// The points that may join a cell. Marked ones count as neighbours only.
    pub unmarked: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Member {
    pub point: Vec<f64>,
    pub is_marked: bool,
}

pub(super) trait Cloud {
    fn counts(&self) -> Counts;

    /// The point in each of these rows, where there is one.
    fn look_up(&mut self, rows: &[usize]) -> Result<Vec<Option<Member>>>;

    /// One neighbourhood for each probe.
    fn neighborhoods(&mut self, query: NeighborRequest, run: &Run) -> Result<Vec<NeighborSums>>;

    /// Gives each unmarked point to the piece of least power, and sums up the `keep` points of
    /// least power: the lower row at a tie.
    fn cells(&mut self, pieces: &Pieces, keep: usize, run: &Run) -> Result<CellSums>;

    /// About `count` points drawn uniformly, or all of them if they are not many more.
    fn sample(&mut self, count: usize, random: &mut Pcg64) -> Result<Vec<Member>> {
        let Counts { rows, points, .. } = self.counts();
        let draws = (count as f64 * rows as f64 / points as f64) as usize;
        let drawn = if draws >= rows / 2 {
            (0..rows).collect()
        } else {
            index::sample(random, rows, draws).into_vec()
        };
        Ok(self.look_up(&drawn)?.into_iter().flatten().collect())
    }

    /// The squared distance to measure at each place.
    fn squared_dtm(&mut self, places: &Points, q: usize, run: &Run) -> Result<Vec<f64>> {
        squared_dtm(self, places, q, run)
    }
}

/// [`Cloud::squared_dtm`], by way of the neighbourhoods.
pub(super) fn squared_dtm(
    cloud: &mut (impl Cloud + ?Sized),
    places: &Points,
    q: usize,
    run: &Run,
) -> Result<Vec<f64>> {
    let (dim, mut squares) = (places.dim(), Vec::with_capacity(places.len()));
    for batch in places.values().chunks(dim * NEIGHBORS_AT_ONCE.div_ceil(q + dim)) {
        let probes = Pieces::at(batch, dim);
        let found = cloud.neighborhoods(NeighborRequest::new(&probes, q, Detail::Trace), run)?;
        let each = found.iter().zip(batch.chunks_exact(dim));
        squares.extend(each.map(|(neighbors, place)| neighbors.mean_square_from(place)));
    }
    Ok(squares)
}

pub(super) fn points_of(members: impl IntoIterator<Item = Member>, dim: usize) -> Points<'static> {
    let values: Vec<f64> = members.into_iter().flat_map(|member| member.point).collect();
    Points::trusted(values, dim)
}
