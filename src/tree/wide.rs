//! The same tree with up to eight children for each node, whose boxes fill the lanes.
//!
//! It serves one large ball whose radius is roughly known. The walk goes level by level and packs
//! each node's children into lists, so that hardly a branch depends on the data.

use fearless_simd::prelude::*;

use super::Tree;
use crate::base::error::Result;
use crate::base::memory::Blocks;
use crate::kernel::stretch::add_interval;
use crate::kernel::{FAR, Ids, LANES, NONE, axes, bits, load, pack_ids, splat};

#[derive(Clone, Copy)]
struct WideNode {
    /// The node of the binary tree that this one stands for.
    own: u32,
    /// The children as nodes of the binary tree.
    nodes: Ids,
    /// The children as leaves in the lanes of `is_leaf`, and as wide nodes in the others.
    targets: Ids,
    is_leaf: u8,
}

pub(crate) struct WideTree {
    nodes: Vec<WideNode>,
    /// For each node and axis, the children's low sides and then their high ones.
    sides: Blocks,
}

/// Numbers that are written eight at a time, of which only some count.
#[derive(Default)]
pub(crate) struct List {
    values: Vec<u32>,
    len: usize,
}

/// How a ball divides the tree, as far as the walk has come.
#[derive(Default)]
pub(crate) struct Shell {
    /// Nodes of the binary tree that lie wholly inside.
    pub inner: List,
    /// Leaves that may lie across the ball's edge.
    pub leaves: List,
    /// Wide nodes that may lie across it, and are yet to be opened.
    open: List,
    next: List,
}

impl List {
    #[inline(always)]
    pub fn as_slice(&self) -> &[u32] {
        &self.values[..self.len]
    }

    #[inline(always)]
    fn make_room(&mut self, blocks: usize) {
        self.values.resize(self.values.len().max(self.len + blocks * LANES), 0);
    }

    #[inline(always)]
    fn push<S: Simd>(&mut self, simd: S, ids: &Ids, chosen: u8) {
        pack_ids(simd, ids, chosen, &mut self.values[self.len..]);
        self.len += chosen.count_ones() as usize;
    }
}

impl Shell {
    /// Starts a walk at the root.
    pub fn reset(&mut self) {
        (self.inner.len, self.leaves.len, self.open.len) = (0, 0, 0);
        self.open.make_room(1);
        (self.open.values[0], self.open.len) = (0, 1);
    }

    pub fn open_count(&self) -> usize {
        self.open.len
    }
}

impl WideTree {
    pub fn of(tree: &Tree) -> Result<Self> {
        let unfilled =
            |own| WideNode { own, nodes: [NONE; LANES], targets: [NONE; LANES], is_leaf: 0 };
        let (mut nodes, mut done) = (vec![unfilled(0)], 0);
        while done < nodes.len() {
            let mut wide = nodes[done];
            for (lane, child) in descendants(tree, wide.own as usize).into_iter().enumerate() {
                let node = tree.nodes[child];
                wide.nodes[lane] = child as u32;
                if node.leaves == 1 {
                    wide.targets[lane] = node.first_leaf;
                    wide.is_leaf |= 1 << lane;
                } else {
                    wide.targets[lane] = nodes.len() as u32;
                    nodes.push(unfilled(child as u32));
                }
            }
            nodes[done] = wide;
            done += 1;
        }

        let mut sides = Blocks::zeroed(nodes.len() * 2 * tree.dim)?;
        for (wide, sides) in nodes.iter().zip(sides.chunks_mut(2 * tree.dim)) {
            for (place, side) in sides.iter_mut().enumerate() {
                *side = wide.nodes.map(|child| match child {
                    NONE => FAR,
                    _ => tree.sides(child as usize)[place / 2][place % 2],
                });
            }
        }
        Ok(Self { nodes, sides })
    }

    /// The nodes of the binary tree that the shell has yet to open.
    pub fn open_nodes(&self, shell: &Shell) -> impl Iterator<Item = usize> {
        shell.open.as_slice().iter().map(|&wide| self.nodes[wide as usize].own as usize)
    }

    /// Opens one level, for a ball whose square radius is above `inside` and at most `bound`.
    #[inline(always)]
    pub fn descend<S: Simd, const D: usize>(
        &self,
        simd: S,
        query: &[f64],
        [inside, bound]: [f64; 2],
        shell: &mut Shell,
    ) {
        let (dim, Shell { inner, leaves, open, next }) = (axes::<D>(query.len()), shell);
        let (query, all_sides) = (&query[..dim], &*self.sides);
        next.len = 0;
        [&mut *inner, leaves, next].into_iter().for_each(|list| list.make_room(open.len));
        for &wide in open.as_slice() {
            let sides = &all_sides[wide as usize * 2 * dim..][..2 * dim];
            let mut range = [splat(simd, -0.0); 2];
            for axis in 0..dim {
                let (low, high) = (load(simd, &sides[2 * axis]), load(simd, &sides[2 * axis + 1]));
                add_interval(&mut range, [low - query[axis], high - query[axis]]);
            }
            let [nearest, farthest] = range;
            let (node, is_inner) = (&self.nodes[wide as usize], bits(farthest.simd_lt(inside)));
            let is_across = bits(nearest.simd_le(bound)) & !is_inner;
            inner.push(simd, &node.nodes, is_inner);
            // Most nodes have children of one kind only, and a level's nodes the same kind.
            if node.is_leaf != 0 {
                leaves.push(simd, &node.targets, is_across & node.is_leaf);
            }
            if is_across & !node.is_leaf != 0 {
                next.push(simd, &node.targets, is_across & !node.is_leaf);
            }
        }
        std::mem::swap(open, next);
    }
}

/// Up to eight nodes that share out a node's leaves. They stop at a power of eight leaves, so
/// that the many wide nodes at the bottom are the full ones.
fn descendants(tree: &Tree, node: usize) -> Vec<usize> {
    let size = |node: usize| tree.nodes[node].leaves;
    let small_enough = 8u32.pow((size(node) - 1).max(1).ilog(8));
    let mut parts = Vec::with_capacity(LANES);
    parts.push(node);
    while parts.len() < LANES
        && let Some(place) = (0..parts.len()).max_by_key(|&place| size(parts[place]))
        && size(parts[place]) > small_enough
    {
        let [left, right] = tree.children(parts[place]);
        parts[place] = left;
        parts.insert(place + 1, right);
    }
    parts
}
