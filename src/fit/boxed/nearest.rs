//! The neighbourhoods of probes, from the tree.

use std::ops::Range;

use crate::base::error::Result;
use crate::base::points::Points;
use crate::base::run::{Run, ranges};
use crate::fit::neighbor_sums::{NeighborRequest, NeighborSums};
use crate::fit::pieces::Shapes;
use crate::kernel::LANES;
use crate::search::mahalanobis::{Query, Searcher};
use crate::search::{Index, Search, Want};

pub(in crate::fit) fn neighborhoods(
    index: &Index,
    points: &Points,
    request: NeighborRequest,
    run: &Run,
) -> Result<Vec<NeighborSums>> {
    match &request.probes.shapes {
        Shapes::Round => of_balls(index, points, request, run),
        Shapes::Stretched(maps) => of_ellipsoids(index, points, request, maps, run),
    }
}

fn of_balls(
    index: &Index,
    points: &Points,
    request: NeighborRequest,
    run: &Run,
) -> Result<Vec<NeighborSums>> {
    let (want, places) = (Want::Nearest(request.q), request.probes.places());
    let search = Search::new(index.engine(want, Some(&places), run)?, Some(&places), want, run)?;
    let batches = search.gather(run, |batch: &mut Vec<_>, found| {
        let mut rows = found.rows.to_vec();
        rows.sort_unstable();
        batch.push((found.query, NeighborSums::of(rows, points, &request, found.query)));
        Ok(())
    })?;
    let mut by_probe = vec![None; places.len()];
    batches.into_iter().flatten().for_each(|(probe, found)| by_probe[probe] = Some(found));
    Ok(by_probe.into_iter().flatten().collect())
}

fn of_ellipsoids(
    index: &Index,
    points: &Points,
    request: NeighborRequest,
    maps: &[f64],
    run: &Run,
) -> Result<Vec<NeighborSums>> {
    let size = points.dim().pow(2);
    let around = |probe: usize| Query {
        place: request.probes.mean(probe),
        map: &maps[probe * size..][..size],
        bound: request.bound(probe, points),
    };
    let search = |searcher: &mut Searcher, probes: Range<usize>| {
        let queries: Vec<Query> = probes.clone().map(around).collect();
        let found = searcher.nearest(index.tree(), request.q, &queries, run)?;
        let describe = |(rows, probe)| NeighborSums::of(rows, points, &request, probe);
        Ok(found.into_iter().zip(probes).map(describe).collect::<Vec<_>>())
    };
    let batches = run.map_with(ranges(request.probes.len(), LANES), Searcher::default, search)?;
    Ok(batches.into_iter().flatten().collect())
}
