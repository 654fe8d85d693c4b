//! Nearest neighbours where each query has a metric of its own.

use fearless_simd::{dispatch, f64x8, mask64x8, prelude::*};

use super::iteration::Sample;
use crate::algebra::overflow;
use crate::kernel::pool::{Pool, Want};
use crate::kernel::{
    Block, LANES, UNBOUNDED, axes, bits, first_lanes, load, set_bits, splat, stretch,
    with_dimension,
};
use crate::run::ranges;
use crate::tree::walk::{Pending, Probe, Walk};
use crate::tree::{Side, Tree};
use crate::{Result, Run};

/// A place, and the map under which distances from it are Euclidean.
pub(super) type Metric<'a> = (&'a [f64], &'a [f64]);

#[derive(Default)]
struct Scratch {
    places: Vec<Block>,
    maps: Vec<Block>,
    pools: [Pool; LANES],
    stack: Vec<Pending>,
}

/// Eight queries, each with its metric in one lane.
struct Group<'a, const D: usize> {
    tree: &'a Tree,
    places: &'a [Block],
    maps: &'a [Block],
    pools: &'a mut [Pool; LANES],
    bound: Block,
    run: &'a Run<'a>,
}

/// Calls `each` with every query's number and its `q` nearest points, in row order.
pub(super) fn map_neighborhoods<T: Send>(
    sample: &Sample,
    queries: &[Metric],
    run: &Run,
    each: impl Fn(usize, &[&[f64]]) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    // Centres lie far apart and share no nodes, unless the dimension is too high to prune.
    let width = if sample.points.dim() <= 4 { 1 } else { LANES };
    let groups =
        run.map_with(ranges(queries.len(), LANES), Scratch::default, |scratch, task| {
            let (mut results, mut neighbors) = (Vec::with_capacity(task.len()), Vec::new());
            for group in queries[task.clone()].chunks(width) {
                for ids in search(sample, group, scratch, run)? {
                    neighbors.clear();
                    neighbors.extend(ids.iter().map(|&id| sample.points.row(id as usize)));
                    results.push(each(task.start + results.len(), &neighbors)?);
                }
            }
            Ok(results)
        })?;
    Ok(groups.into_iter().flatten().collect())
}

fn search(
    sample: &Sample,
    queries: &[Metric],
    scratch: &mut Scratch,
    run: &Run,
) -> Result<Vec<Vec<u32>>> {
    let (tree, q, Scratch { places, maps, pools, stack }) =
        (sample.index.tree(), sample.q, scratch);
    let dim = tree.dim();
    places.resize(dim, [0.0; LANES]);
    maps.resize(dim * dim, [0.0; LANES]);
    for (lane, (place, map)) in queries.iter().enumerate() {
        places.iter_mut().zip(*place).for_each(|(block, &x)| block[lane] = x);
        maps.iter_mut().zip(*map).for_each(|(block, &x)| block[lane] = x);
        pools[lane].reset(Want::Nearest(q), UNBOUNDED);
    }
    let walk = Walk {
        lanes: first_lanes(queries.len()),
        count: q,
        first_leaf: 0,
        slack: if queries.len() == 1 { f64::INFINITY } else { 0.0 },
    };
    with_dimension!(dim, D => {
        let mut group = Group::<D> { tree, places, maps, pools, bound: [UNBOUNDED; LANES], run };
        dispatch!(run.level, simd => tree.walk(simd, walk, &mut group, stack))
    })?;
    let finish = |pool: &mut Pool| {
        let mut ids = dispatch!(run.level, simd => pool.finish(simd).1.to_vec());
        ids.sort_unstable();
        if ids.len() == q { Ok(ids) } else { Err(overflow()) }
    };
    pools[..queries.len()].iter_mut().map(finish).collect()
}

impl<S: Simd, const D: usize> Probe<S> for Group<'_, D> {
    #[inline(always)]
    fn to_box(&self, simd: S, sides: &[Side]) -> f64x8<S> {
        let dim = axes::<D>(self.tree.dim());
        let (sides, places, maps) = (&sides[..dim], &self.places[..dim], &self.maps[..dim * dim]);
        stretch::bounds(
            simd,
            dim,
            #[inline(always)]
            |row, axis| load(simd, &maps[row * dim + axis]),
            #[inline(always)]
            |axis| {
                let place = load(simd, &places[axis]);
                [splat(simd, sides[axis][0]) - place, splat(simd, sides[axis][1]) - place]
            },
        )[0]
    }

    #[inline(always)]
    fn middle(&self, axis: usize) -> f64 {
        self.places[axis][0]
    }

    #[inline(always)]
    fn bound(&self, simd: S) -> f64x8<S> {
        load(simd, &self.bound)
    }

    #[inline(always)]
    fn visit(&mut self, simd: S, leaf: usize, lanes: mask64x8<S>) -> Result<()> {
        let dim = axes::<D>(self.tree.dim());
        if D == 0 && leaf.is_multiple_of(64) {
            self.run.check()?;
        }
        let (points, places, maps) =
            (&self.tree.leaf(leaf)[..dim], &self.places[..dim], &self.maps[..dim * dim]);
        let filled = first_lanes(self.tree.len() - leaf * LANES);
        for lane in set_bits(bits(lanes)) {
            let squares = stretch::square(
                simd,
                dim,
                #[inline(always)]
                |row, axis| splat(simd, maps[row * dim + axis][lane]),
                #[inline(always)]
                |axis| load(simd, &points[axis]) - places[axis][lane],
            );
            self.pools[lane].offer(simd, squares, self.tree.ids(leaf), filled);
            self.bound[lane] = self.pools[lane].bound;
        }
        Ok(())
    }
}
