//! A binary tree of boxes over blocks of eight points. The kd-tree and the cover tree both
//! take this form to be searched.
//!
//! ```text
//! nodes, in preorder:  [root] [left subtree ...] [right subtree ...]
//! coords:              leaf 0: [x0..x7] [y0..y7] [z0..z7]   leaf 1: [x8..x15] ...
//! ids:                 leaf 0: [rows of its eight points]   leaf 1: ...
//! ```
//! Empty lanes come last in a leaf, with the row `NONE` and the coordinates `FAR`.

mod kd;
pub(crate) mod planes;
pub(crate) mod walk;
pub(crate) mod wide;

use std::ops::Range;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use crate::base::error::Result;
use crate::base::memory::{Blocks, Scatter, zeroed};
use crate::base::points::{Coordinate, Points, VALUES_PER_TASK};
use crate::base::run::{Run, ranges};
use crate::kernel::{Block, FAR, Ids, LANES, NONE};

/// `[low, high]` along one axis.
pub(crate) type Side = [f64; 2];

#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Node {
    first_leaf: u32,
    leaves: u32,
    /// The right child, or 0 where a search need not descend: at a leaf, and at copies of one
    /// point in ascending row order, of which only the first few can matter.
    right: u32,
    /// The axis along which the right child lies above the left.
    axis: u32,
}

impl Node {
    #[inline(always)]
    pub fn leaves(self) -> Range<usize> {
        self.first_leaf as usize..self.first_leaf as usize + self.leaves as usize
    }
}

#[derive(Debug)]
pub(crate) struct Tree {
    len: usize,
    dim: usize,
    coords: Blocks,
    ids: Vec<Ids>,
    nodes: Vec<Node>,
    boxes: Vec<Side>,
}

impl Tree {
    /// The bytes of a kd-tree, and of the scratch that builds it.
    pub fn bytes(len: usize, dim: usize) -> f64 {
        let node = size_of::<Node>() + dim * size_of::<Side>();
        let leaf = (dim + 1) * size_of::<Block>() + size_of::<Ids>() + 2 * node;
        len.div_ceil(LANES) as f64 * leaf as f64
    }

    /// A tree with these leaves, whose other arrays are yet to be filled.
    pub fn zeroed(len: usize, dim: usize, ids: Vec<Ids>) -> Result<Self> {
        let (leaves, nodes) = (ids.len(), 2 * ids.len() - 1);
        Ok(Self {
            len,
            dim,
            coords: Blocks::zeroed(leaves * dim)?,
            ids,
            nodes: zeroed(nodes)?,
            boxes: zeroed(nodes * dim)?,
        })
    }

    /// The tree with these leaves. `sizes` counts the leaves under each node, in preorder.
    pub fn from_leaves(
        points: &Points<impl Coordinate>,
        leaves: Vec<Ids>,
        sizes: &[u32],
    ) -> Result<Self> {
        let mut tree = Self::zeroed(points.len(), points.dim(), leaves)?;
        let dim = tree.dim;
        for (coords, ids) in tree.coords.chunks_mut(dim).zip(&tree.ids) {
            fill_leaf(points, ids, coords);
        }

        let mut first_leaf = tree.ids.len() as u32;
        for (node, &leaves) in sizes.iter().enumerate().rev() {
            let (mut right, mut across, at) = (0, 0, node * dim);
            if leaves == 1 {
                first_leaf -= 1;
                let count = tree.count(first_leaf as usize);
                for axis in 0..dim {
                    let column = &tree.coords[first_leaf as usize * dim + axis][..count];
                    tree.boxes[at + axis] = column
                        .iter()
                        .fold([FAR, -FAR], |[low, high], &x| [low.min(x), high.max(x)]);
                }
            } else {
                right = node + 2 * sizes[node + 1] as usize;
                for axis in 0..dim {
                    let (a, b) = (tree.boxes[at + dim + axis], tree.boxes[right * dim + axis]);
                    tree.boxes[at + axis] = [a[0].min(b[0]), a[1].max(b[1])];
                }
                let lead = |axis: usize| tree.sides(right)[axis][0] - tree.sides(node + 1)[axis][0];
                across = (0..dim).max_by(|&a, &b| lead(a).total_cmp(&lead(b))).unwrap_or(0);
                let border = tree.nodes[right].first_leaf as usize;
                if tree.sides(node).iter().all(|[low, high]| low == high)
                    && tree.nodes[node + 1].right == 0
                    && tree.nodes[right].right == 0
                    && tree.ids[border - 1][tree.count(border - 1) - 1] < tree.ids[border][0]
                {
                    right = 0;
                }
            }
            tree.nodes[node] =
                Node { first_leaf, leaves, right: right as u32, axis: across as u32 };
        }
        Ok(tree)
    }

    /// All that the tree holds, to be stored.
    pub fn arrays(&self) -> [&[u8]; 4] {
        let Self { coords, ids, nodes, boxes, .. } = self;
        [cast_slice(coords), cast_slice(ids), cast_slice(nodes), cast_slice(boxes)]
    }

    pub fn arrays_mut(&mut self) -> [&mut [u8]; 4] {
        let Self { coords, ids, nodes, boxes, .. } = self;
        [cast_slice_mut(coords), cast_slice_mut(ids), cast_slice_mut(nodes), cast_slice_mut(boxes)]
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn dim(&self) -> usize {
        self.dim
    }

    pub fn leaf_count(&self) -> usize {
        self.ids.len()
    }

    #[inline(always)]
    pub fn node(&self, node: usize) -> Node {
        self.nodes[node]
    }

    /// The children of a node that is not a leaf.
    #[inline(always)]
    pub fn children(&self, node: usize) -> [usize; 2] {
        [node + 1, node + 2 * self.nodes[node + 1].leaves as usize]
    }

    #[inline(always)]
    pub fn sides(&self, node: usize) -> &[Side] {
        &self.boxes[node * self.dim..][..self.dim]
    }

    /// The blocks of all leaves, for a loop that should look them up only once.
    #[inline(always)]
    pub fn leaves(&self) -> &[Block] {
        &self.coords
    }

    /// One block for each axis.
    #[inline(always)]
    pub fn leaf(&self, leaf: usize) -> &[Block] {
        &self.coords[leaf * self.dim..][..self.dim]
    }

    #[inline(always)]
    pub fn ids(&self, leaf: usize) -> &Ids {
        &self.ids[leaf]
    }

    /// The points in a leaf.
    #[inline(always)]
    pub fn count(&self, leaf: usize) -> usize {
        self.ids[leaf].iter().filter(|&&id| id != NONE).count()
    }

    /// The row at each position, leaf after leaf. In a kd-tree no empty lane comes between.
    pub fn order(&self) -> &[u32] {
        self.ids.as_flattened()
    }

    /// The coordinates of the point at a position.
    #[inline(always)]
    pub fn point(&self, position: usize) -> impl Iterator<Item = f64> {
        self.leaf(position / LANES).iter().map(move |column| column[position % LANES])
    }

    /// The points in their original order.
    pub fn points(&self, run: &Run) -> Result<Points<'static>> {
        self.points_at(run, |_, row| row)
    }

    /// The points of a kd-tree, leaf after leaf.
    pub fn points_in_order(&self, run: &Run) -> Result<Points<'static>> {
        self.points_at(run, |position, _| position)
    }

    fn points_at(
        &self,
        run: &Run,
        place: impl Fn(usize, usize) -> usize + Sync,
    ) -> Result<Points<'static>> {
        let mut values = zeroed(self.len * self.dim)?;
        let (rows, order) = (Scatter::new::<f64>(&mut values), self.order());
        run.map(ranges(order.len(), VALUES_PER_TASK.div_ceil(self.dim)), |positions| {
            for position in positions.filter(|&position| order[position] != NONE) {
                rows.set_from(
                    place(position, order[position] as usize) * self.dim,
                    self.point(position),
                );
            }
            Ok(())
        })?;
        Ok(Points::trusted(values, self.dim))
    }
}

#[inline(always)]
fn fill_leaf(points: &Points<impl Coordinate>, ids: &Ids, coords: &mut [Block]) {
    for (lane, &id) in ids.iter().enumerate() {
        if id == NONE {
            coords.iter_mut().for_each(|column| column[lane] = FAR);
        } else {
            coords
                .iter_mut()
                .zip(points.row(id as usize))
                .for_each(|(column, &x)| column[lane] = x.into());
        }
    }
}
