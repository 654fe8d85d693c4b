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

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Counts {
    pub dim: usize,
    pub points: usize,
    /// The points that may join a cell. Marked ones count as neighbours only.
    pub unmarked: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Member {
    pub point: Vec<f64>,
    pub is_marked: bool,
}

pub(super) trait Cloud {
    fn counts(&self) -> Counts;

    /// The point in each of these rows.
    fn look_up(&mut self, rows: &[usize], run: &Run) -> Result<Vec<Member>>;

    /// One neighbourhood for each probe.
    fn neighborhoods(&mut self, query: NeighborRequest, run: &Run) -> Result<Vec<NeighborSums>>;

    /// Gives each unmarked point to the piece of least power, and sums up the `keep` points of
    /// least power: the lower row at a tie.
    fn cells(&mut self, pieces: &Pieces, keep: usize, run: &Run) -> Result<CellSums>;

    /// For each piece, the largest power among the unmarked points that it gets.
    fn largest_powers(&mut self, pieces: &Pieces, run: &Run) -> Result<Vec<f64>>;

    /// `count` points drawn uniformly, or all of them if they are not many more.
    fn sample(&mut self, count: usize, random: &mut Pcg64, run: &Run) -> Result<Vec<Member>> {
        let points = self.counts().points;
        let drawn = if count >= points / 2 {
            (0..points).collect()
        } else {
            index::sample(random, points, count).into_vec()
        };
        self.look_up(&drawn, run)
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
