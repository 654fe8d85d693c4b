//! The k-means++ draw of Arthur and Vassilvitskii, pruned with a tree.

use fearless_simd::{dispatch, prelude::*};
use rand::RngExt;
use rand_pcg::Pcg64;

use crate::base::error::Result;
use crate::base::points::Points;
use crate::base::run::Run;
use crate::kernel::distance::{Space, square_to_box};
use crate::kernel::{Block, LANES, UNBOUNDED, load, splat};
use crate::tree::Tree;

/// Subtrees of at most this many leaves are updated whole.
const BUCKET: usize = 4;

/// Each point's squared distance to the nearest centre, with sums and maxima up the tree.
pub(super) struct Seeder {
    tree: Tree,
    squares: Vec<Block>,
    sums: Vec<f64>,
    maxima: Vec<f64>,
}

impl Seeder {
    pub fn new(pool: &Points, run: &Run) -> Result<Self> {
        let tree = Tree::kd(pool, run)?;
        let mut squares = vec![[0.0; LANES]; tree.leaf_count()];
        squares.as_flattened_mut()[..tree.len()].fill(UNBOUNDED);
        let unbounded = vec![f64::INFINITY; 2 * tree.leaf_count()];
        Ok(Self { tree, squares, sums: unbounded.clone(), maxima: unbounded })
    }

    /// Draws up to `count` rows, each in proportion to its square to the centres before it.
    pub fn draw(
        mut self,
        pool: &Points,
        count: usize,
        random: &mut Pcg64,
        run: &Run,
    ) -> Result<Vec<usize>> {
        let mut rows = Vec::with_capacity(count);
        while rows.len() < count && self.sums[0] > 0.0 {
            run.check()?;
            let is_first = self.sums[0] == f64::INFINITY;
            let row = if is_first {
                random.random_range(0..pool.len())
            } else {
                self.pick(random.random::<f64>() * self.sums[0])
            };
            self.add(pool.row(row), run);
            rows.push(row);
        }
        Ok(rows)
    }

    /// The row at which the running sum of squares passes `target`.
    fn pick(&self, mut target: f64) -> usize {
        let mut node = 0;
        while self.tree.node(node).leaves().len() > BUCKET {
            let [left, right] = self.tree.children(node);
            node = if target < self.sums[left] || self.sums[right] == 0.0 { left } else { right };
            target -= if node == right { self.sums[left] } else { 0.0 };
        }
        let (leaves, squares) = (self.tree.node(node).leaves(), self.squares.as_flattened());
        let mut picked = leaves.start * LANES;
        for position in (picked..leaves.end * LANES).filter(|&position| squares[position] > 0.0) {
            (picked, target) = (position, target - squares[position]);
            if target < 0.0 {
                break;
            }
        }
        self.tree.order()[picked] as usize
    }

    /// Makes the draws avoid this centre too.
    pub fn add(&mut self, center: &[f64], run: &Run) {
        self.add_below(0, center, run);
    }

    fn add_below(&mut self, node: usize, center: &[f64], run: &Run) {
        if square_to_box(center, self.tree.sides(node)) >= self.maxima[node] {
            return;
        }
        let leaves = self.tree.node(node).leaves();
        if leaves.len() > BUCKET {
            let [left, right] = self.tree.children(node);
            self.add_below(left, center, run);
            self.add_below(right, center, run);
            self.sums[node] = self.sums[left] + self.sums[right];
            self.maxima[node] = self.maxima[left].max(self.maxima[right]);
            return;
        }
        dispatch!(run.level, simd => self.add_to_bucket(simd, node, center));
    }

    #[inline(always)]
    fn add_to_bucket<S: Simd>(&mut self, simd: S, node: usize, center: &[f64]) {
        let space = Space::<0>::new(center.len(), None);
        let (mut sum, mut most) = (splat(simd, 0.0), splat(simd, 0.0));
        for leaf in self.tree.node(node).leaves() {
            let to_center = space.to_point(simd, self.tree.leaf(leaf), center);
            let squares = load(simd, &self.squares[leaf]).min(to_center);
            (self.squares[leaf], sum, most) = (*squares, sum + squares, most.max(squares));
        }
        (self.sums[node], self.maxima[node]) = (sum.reduce_sum(), most.reduce_max());
    }
}
