//! Builds a kd-tree: each node is halved across its widest side by a vector partition.
//!
//! The partition is stable, so the rows in a leaf, and those of equal points, ascend.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use super::{Node, Side, Tree, fill_leaf};
use crate::base::error::Result;
use crate::base::memory::{Blocks, zeroed};
use crate::base::points::{Coordinate, Points, VALUES_PER_TASK};
use crate::base::run::Run;
use crate::kernel::select::select;
use crate::kernel::{
    Block, FAR, Ids, LANES, NONE, axes, bits, load, pack, pack_ids, splat, with_dimension,
};

/// Subtrees with fewer blocks are not worth another thread, or a look at the watcher.
const SMALL: usize = 400;
/// Up to this many leaves, a copy of two or three columns stays in the cache.
const FITS_IN_CACHE: usize = 1024;

/// The storage of a node and all below it.
struct Subtree<'a> {
    first_node: usize,
    first_leaf: usize,
    coords: &'a mut [Block],
    ids: &'a mut [Ids],
    nodes: &'a mut [Node],
    boxes: &'a mut [Side],
}

#[derive(Default)]
struct Scratch {
    column: Blocks,
    /// For each leaf, the lanes that go to the left child.
    goes_left: Vec<u8>,
}

impl Tree {
    /// The kd-tree of at least one point.
    pub fn kd(points: &Points<impl Coordinate>, run: &Run) -> Result<Self> {
        let (len, dim) = (points.len(), points.dim());
        let rows_of = |leaf: usize| {
            std::array::from_fn(|lane| leaf * LANES + lane)
                .map(|row| if row < len { row as u32 } else { NONE })
        };
        if len <= LANES {
            return Self::from_leaves(points, vec![rows_of(0)], &[1]);
        }
        let mut tree = Self::zeroed(len, dim, zeroed(len.div_ceil(LANES))?)?;
        let stage = run.stage("indexing", tree.ids.len());

        let step = (VALUES_PER_TASK / LANES / dim).max(1);
        let parts = tree.coords.chunks_mut(step * dim).zip(tree.ids.chunks_mut(step)).enumerate();
        let boxes = run.map(parts, |(part, (coords, ids))| {
            for (leaf, (ids, coords)) in
                (part * step..).zip(ids.iter_mut().zip(coords.chunks_mut(dim)))
            {
                *ids = rows_of(leaf);
                fill_leaf(points, ids, coords);
            }
            let column = |axis: usize| coords[axis..].iter().step_by(dim);
            let side = |axis| dispatch!(run.level, simd => extent(simd, column(axis)));
            Ok((0..dim).map(side).collect::<Vec<_>>())
        })?;
        for (axis, side) in tree.boxes[..dim].iter_mut().enumerate() {
            *side = boxes.iter().fold([FAR, -FAR], |[low, high], part| {
                [low.min(part[axis][0]), high.max(part[axis][1])]
            });
        }

        let Self { coords, ids, nodes, boxes, .. } = &mut tree;
        let mut subtrees =
            vec![Subtree { first_node: 0, first_leaf: 0, coords, ids, nodes, boxes }];
        while subtrees[0].coords.len() > SMALL
            && subtrees[0].ids.len() > 3
            && !is_even_share(subtrees.len(), run)
        {
            let halves =
                run.map_with(subtrees.into_iter(), Scratch::default, |scratch, subtree| {
                    subtree.split(run.level, scratch)
                })?;
            subtrees = halves.into_iter().flatten().flatten().collect();
        }
        run.map_with(subtrees.into_iter(), Scratch::default, |scratch, subtree| {
            let mut pending = vec![subtree];
            let mut finished = 0;
            while let Some(subtree) = pending.pop() {
                if subtree.coords.len() > SMALL {
                    stage.advance(std::mem::take(&mut finished));
                    run.check()?;
                }
                match subtree.split(run.level, scratch)? {
                    Some([left, right]) => pending.extend([right, left]),
                    None => finished += 1,
                }
            }
            Ok(())
        })?;
        Ok(tree)
    }
}

/// Whether this many equal tasks keep every thread busy.
fn is_even_share(tasks: usize, run: &Run) -> bool {
    let threads = run.thread_count();
    tasks.is_multiple_of(threads) || tasks >= 4 * threads
}

impl<'a> Subtree<'a> {
    /// Finishes the top node, whose box is known, and returns its children with their boxes.
    #[inline(always)]
    fn split(self, level: Level, scratch: &mut Scratch) -> Result<Option<[Self; 2]>> {
        let Self { first_node, first_leaf, coords, ids, nodes, boxes } = self;
        let leaves = ids.len();
        let (node, nodes) = nodes.split_first_mut().expect("a subtree has a node");
        *node = Node { first_leaf: first_leaf as u32, leaves: leaves as u32, right: 0, axis: 0 };
        if leaves == 1 {
            return Ok(None);
        }
        let (dim, half) = (coords.len() / leaves, leaves / 2);
        let (sides, boxes) = boxes.split_at_mut(dim);
        let (left_boxes, right_boxes) = boxes.split_at_mut((2 * half - 1) * dim);
        let (mut axis, mut widest) = (0, 0.0);
        for (other, [low, high]) in sides.iter().enumerate() {
            if high - low > widest {
                (axis, widest) = (other, high - low);
            }
        }
        if widest > 0.0 {
            (node.right, node.axis) = ((first_node + 2 * half) as u32, axis as u32);
        }

        let halves = [&mut left_boxes[..dim], &mut right_boxes[..dim]];
        let moved_together = if leaves <= FITS_IN_CACHE { dim } else { 0 };
        scratch.column.grow_to(moved_together.clamp(1, 3) * (leaves + 2))?;
        dispatch!(level, simd => mark_left_half(simd, coords, dim, axis, scratch));
        with_dimension!(moved_together, D => partition::<D>(level, coords, ids, scratch, halves));

        let (left_coords, right_coords) = coords.split_at_mut(half * dim);
        let (left_ids, right_ids) = ids.split_at_mut(half);
        let (left_nodes, right_nodes) = nodes.split_at_mut(2 * half - 1);
        Ok(Some([
            Self {
                first_node: first_node + 1,
                first_leaf,
                coords: left_coords,
                ids: left_ids,
                nodes: left_nodes,
                boxes: left_boxes,
            },
            Self {
                first_node: first_node + 2 * half,
                first_leaf: first_leaf + half,
                coords: right_coords,
                ids: right_ids,
                nodes: right_nodes,
                boxes: right_boxes,
            },
        ]))
    }
}

/// Marks the lowest points along `axis`, as many as fill half the leaves; earlier ones at a tie.
#[inline(always)]
fn mark_left_half<S: Simd>(
    simd: S,
    coords: &[Block],
    dim: usize,
    axis: usize,
    scratch: &mut Scratch,
) {
    let leaves = coords.len() / dim;
    let column = &mut scratch.column[..leaves + 2];
    for leaf in 0..leaves {
        column[leaf] = coords[leaf * dim + axis];
    }
    let left_len = leaves / 2 * LANES;
    let (median, less) = select(simd, column.as_flattened_mut(), leaves * LANES, left_len);
    let mut ties_to_take = left_len - less;
    scratch.goes_left.resize(scratch.goes_left.len().max(leaves), 0);
    for (leaf, goes_left) in scratch.goes_left[..leaves].iter_mut().enumerate() {
        let values = load(simd, &coords[leaf * dim + axis]);
        *goes_left = bits(values.simd_lt(median));
        if ties_to_take > 0 {
            let mut ties = bits(values.simd_eq(median));
            while ties.count_ones() as usize > ties_to_take {
                ties ^= ties.isolate_highest_one();
            }
            *goes_left |= ties;
            ties_to_take -= ties.count_ones() as usize;
        }
    }
}

/// Moves the marked points to the front, and measures both halves. In `D` dimensions the columns
/// go together, and share the work on the marks; otherwise one at a time, which needs less room.
fn partition<const D: usize>(
    level: Level,
    coords: &mut [Block],
    ids: &mut [Ids],
    scratch: &mut Scratch,
    [left, right]: [&mut [Side]; 2],
) {
    dispatch!(level, simd => partition_with::<_, D>(simd, coords, ids, scratch, left, right));
}

#[inline(always)]
fn partition_with<S: Simd, const D: usize>(
    simd: S,
    coords: &mut [Block],
    ids: &mut [Ids],
    scratch: &mut Scratch,
    left: &mut [Side],
    right: &mut [Side],
) {
    let (leaves, dim, together) = (ids.len(), axes::<D>(left.len()), D.max(1));
    let half = leaves / 2;
    let goes_left = &scratch.goes_left[..leaves];
    // One spare block after each half takes the rubbish that packing writes.
    let columns = &mut scratch.column[..together * (leaves + 2)];
    for first_axis in (0..dim).step_by(together) {
        let values = columns.as_flattened_mut();
        let (mut low, mut high) = (0, (half + 1) * LANES);
        for (leaf, &chosen) in coords.chunks_exact(dim).zip(goes_left) {
            for (number, block) in leaf[first_axis..][..together].iter().enumerate() {
                let (block, start) = (load(simd, block), number * (leaves + 2) * LANES);
                pack(simd, block, chosen, &mut values[start + low..]);
                pack(simd, block, !chosen, &mut values[start + high..]);
            }
            low += chosen.count_ones() as usize;
            high += chosen.count_zeros() as usize;
        }
        for (axis, column) in (first_axis..).zip(columns.chunks_exact(leaves + 2)) {
            let (left_coords, right_coords) = coords.split_at_mut(half * dim);
            left[axis] = put_back(simd, &column[..half], &mut left_coords[axis..], dim);
            right[axis] =
                put_back(simd, &column[half + 1..=leaves], &mut right_coords[axis..], dim);
        }
    }
    let rows: &mut [u32] = bytemuck::cast_slice_mut(columns);
    let (mut low, mut high) = (0, (half + 1) * LANES);
    for (block, &chosen) in ids.iter().zip(goes_left) {
        pack_ids(simd, block, chosen, &mut rows[low..]);
        pack_ids(simd, block, !chosen, &mut rows[high..]);
        low += chosen.count_ones() as usize;
        high += chosen.count_zeros() as usize;
    }
    let rows = rows.as_chunks().0;
    for (leaf, block) in ids.iter_mut().enumerate() {
        *block = rows[leaf + usize::from(leaf >= half)];
    }
}

/// Copies a column to every `dim`-th block, and returns its range.
#[inline(always)]
fn put_back<S: Simd>(simd: S, column: &[Block], coords: &mut [Block], dim: usize) -> Side {
    for (leaf, block) in column.iter().enumerate() {
        coords[leaf * dim] = *block;
    }
    // Only the last leaf of all has empty lanes.
    let (last, full) = column.split_last().expect("a half has a leaf");
    let last = load(simd, last);
    let (mut low, mut high) = (last, last.simd_lt(FAR).select(last, splat(simd, -FAR)));
    for block in full {
        (low, high) = (low.min(load(simd, block)), high.max(load(simd, block)));
    }
    [low.reduce_min(), high.reduce_max()]
}

/// The range of the values, empty lanes aside.
#[inline(always)]
fn extent<'a, S: Simd>(simd: S, blocks: impl Iterator<Item = &'a Block>) -> Side {
    let (mut low, mut high): (f64x8<S>, _) = (splat(simd, FAR), splat(simd, -FAR));
    for block in blocks {
        let values = load(simd, block);
        low = low.min(values);
        high = values.simd_lt(FAR).select(high.max(values), high);
    }
    [low.reduce_min(), high.reduce_max()]
}
