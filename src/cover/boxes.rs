//! Lays boxes over the branches of a finished cover tree. Searches walk these boxes with the
//! kd-tree's traversal, and use neither the levels' balls nor their friends.
//!
//! A box holds a set of sibling branches, each an adult with all that descends from it. Siblings
//! are halved until one is left, which then opens into its successors of the next level.

use super::history::History;
use crate::base::error::Result;
use crate::base::points::Points;
use crate::base::run::Run;
use crate::kernel::{Ids, LANES, NONE};
use crate::tree::Tree;

/// Branches with at most this many points in all are dealt into full leaves.
const DISSOLVE_AT: usize = 16 * LANES;

/// A point with its descendants through `offspring[next..]`.
#[derive(Clone, Copy)]
struct Branch {
    row: u32,
    next: u32,
    size: u32,
}

/// A newborn under its predecessor, or a copy of an adult under that adult.
#[derive(Clone, Copy, Default)]
struct Offspring {
    row: u32,
    /// The level of birth. Copies come after the final level.
    cohort: u32,
}

/// Who descends from whom, by row, as [`Tree`] names points.
struct Lineage {
    /// The offspring of row `r` are `offspring[starts[r]..starts[r + 1]]`, oldest first.
    starts: Vec<u32>,
    offspring: Vec<Offspring>,
    /// The points in each row's branch.
    sizes: Vec<u32>,
}

pub(super) fn over_branches(points: &Points, history: &History, run: &Run) -> Result<Tree> {
    let lineage = Lineage::new(history, points.len(), run)?;
    let root = history.level(0).births[0].adult;
    let mut pending = vec![vec![lineage.branch(root.0)]];
    let mut preorder =
        Preorder { points, leaves: Vec::new(), is_leaf: Vec::new(), extent: Vec::new() };
    let mut rows = Vec::new();
    while let Some(mut branches) = pending.pop() {
        run.check()?;
        if branches.iter().map(|branch| branch.size as usize).sum::<usize>() <= DISSOLVE_AT {
            rows.clear();
            while let Some(branch) = branches.pop() {
                rows.push(branch.row);
                branches.extend(
                    lineage.offspring_of(branch).iter().map(|child| lineage.branch(child.row)),
                );
            }
            preorder.deal(&mut rows);
        } else if let [branch] = branches[..] {
            pending.push(lineage.open(branch));
        } else {
            preorder.is_leaf.push(false);
            let half = branches.len() / 2;
            preorder.halve(&mut branches, half, |branch| branch.row);
            pending.push(branches.split_off(half));
            pending.push(branches);
        }
    }

    // The leaves under each node. A left child with n leaves takes up 2n - 1 nodes.
    let mut sizes = vec![1; preorder.is_leaf.len()];
    for node in (0..sizes.len()).rev().filter(|&node| !preorder.is_leaf[node]) {
        sizes[node] = sizes[node + 1] + sizes[node + 2 * sizes[node + 1] as usize];
    }
    Tree::from_leaves(points, preorder.leaves, &sizes)
}

impl Lineage {
    fn new(history: &History, len: usize, run: &Run) -> Result<Self> {
        let depth = history.depth();
        let mut links = Vec::with_capacity(len);
        for cohort in 1..depth as u32 {
            for birth in &history.level(cohort as usize).births {
                links.push((birth.predecessor.index(), Offspring { row: birth.adult.0, cohort }));
            }
        }
        if history.level(depth - 1).adult_count() < len {
            for (guardian, row) in history.guardians(depth - 1).into_iter().zip(0..) {
                if guardian != row as usize {
                    links.push((guardian, Offspring { row, cohort: depth as u32 }));
                }
            }
        }
        run.check()?;
        // A counting sort by parent. Youngest first, so that a size is whole before it is added.
        let (mut starts, mut sizes) = (vec![0; len + 1], vec![1; len]);
        for &(parent, child) in links.iter().rev() {
            starts[parent] += 1;
            sizes[parent] += sizes[child.row as usize];
        }
        (1..=len).for_each(|row| starts[row] += starts[row - 1]);
        run.check()?;
        let mut offspring = vec![Offspring::default(); links.len()];
        for &(parent, child) in links.iter().rev() {
            starts[parent] -= 1;
            offspring[starts[parent] as usize] = child;
        }
        Ok(Self { starts, offspring, sizes })
    }

    fn branch(&self, row: u32) -> Branch {
        Branch { row, next: self.starts[row as usize], size: self.sizes[row as usize] }
    }

    fn offspring_of(&self, branch: Branch) -> &[Offspring] {
        &self.offspring[branch.next as usize..self.starts[branch.row as usize + 1] as usize]
    }

    /// The branch's next cohort of successors, and what is left of it.
    fn open(&self, branch: Branch) -> Vec<Branch> {
        let offspring = self.offspring_of(branch);
        let cohort = offspring.iter().take_while(|child| child.cohort == offspring[0].cohort);
        let mut branches: Vec<Branch> = cohort.map(|child| self.branch(child.row)).collect();
        let size = branch.size - branches.iter().map(|child| child.size).sum::<u32>();
        branches.push(Branch { next: branch.next + branches.len() as u32, size, ..branch });
        branches
    }
}

/// The nodes so far, in preorder.
struct Preorder<'a> {
    points: &'a Points<'a>,
    leaves: Vec<Ids>,
    is_leaf: Vec<bool>,
    extent: Vec<f64>,
}

impl Preorder<'_> {
    /// Halves the rows until they are leaves, all but one of them full.
    fn deal(&mut self, rows: &mut [u32]) {
        self.is_leaf.push(rows.len() <= LANES);
        if rows.len() <= LANES {
            rows.sort_unstable();
            self.leaves.push(std::array::from_fn(|lane| rows.get(lane).copied().unwrap_or(NONE)));
        } else {
            let half = rows.len().div_ceil(LANES) / 2 * LANES;
            self.halve(rows, half, |&row| row);
            let (left, right) = rows.split_at_mut(half);
            self.deal(left);
            self.deal(right);
        }
    }

    /// Moves the `count` lowest items along the widest axis to the front; lower rows at a tie.
    fn halve<T>(&mut self, items: &mut [T], count: usize, row: impl Fn(&T) -> u32) {
        let (points, dim) = (self.points, self.points.dim());
        self.extent.clear();
        self.extent.resize(dim, f64::INFINITY);
        self.extent.resize(2 * dim, f64::NEG_INFINITY);
        let (lows, highs) = self.extent.split_at_mut(dim);
        for item in &*items {
            let point = points.row(row(item) as usize);
            for ((low, high), &x) in lows.iter_mut().zip(highs.iter_mut()).zip(point) {
                *low = if x < *low { x } else { *low };
                *high = if x > *high { x } else { *high };
            }
        }
        let axis = (0..dim)
            .max_by(|&a, &b| (highs[a] - lows[a]).total_cmp(&(highs[b] - lows[b])))
            .unwrap_or(0);
        items.select_nth_unstable_by_key(count, |item| {
            let offset = points.values()[row(item) as usize * dim + axis] - lows[axis];
            u128::from(offset.abs().to_bits()) << 64 | u128::from(row(item))
        });
    }
}
