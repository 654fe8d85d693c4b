//! The distance to measure over many points, in time that grows with the surface of each ball.
//!
//! A ball's radius changes no faster than its centre moves, so earlier queries bracket it. Nodes
//! inside the bracket add their sums at once, and only the shell is searched point by point.
//!
//! That gives an estimate with a bound on its error. If all within the bound is [`shorten`]ed to
//! one value, that is the result; if not, the nodes are opened (Ziv's rounding test). Either way
//! the bits are those of the plain sum over all neighbours.

use std::collections::VecDeque;

use fearless_simd::{dispatch, prelude::*};

use super::boundary::{Boundary, BoundaryPoints, Weights};
use super::means::shorten;
use super::node_sums::{MOST_DIMENSIONS, NodeSums};
use super::units::{Units, total, weighted_select};
use crate::base::error::Result;
use crate::base::points::Points;
use crate::base::run::{Run, ranges};
use crate::kernel::distance::{Space, distance};
use crate::kernel::sum::OrderFreeSum;
use crate::kernel::{LANES, NONE, UNBOUNDED, axes, load, splat, with_dimension};
use crate::tree::Tree;
use crate::tree::wide::{Shell, WideTree};

/// The earlier queries whose radii bracket the next.
const REMEMBERED: usize = 16;
/// A walk tightens its bound when it has more nodes than this to open,
const MANY_OPEN: usize = 96;
/// and they hold this many times what the ball lacks.
const FAR_TOO_MUCH: u64 = 8;
/// Points of the cloud that a thread may pass between two looks at the watcher.
const POINTS_PER_CHECK: usize = 1 << 22;
/// What underflow can take from a mean square.
const UNDERFLOW: f64 = 1e-300;

type Place = [f64; MOST_DIMENSIONS];

/// A tree, made ready for balls of one mass.
pub(super) struct BallSearch<'a> {
    tree: &'a Tree,
    wide: WideTree,
    weights: Weights,
    units: Units,
    sums: NodeSums,
}

#[derive(Default)]
struct Scratch {
    shell: Shell,
    boundary: BoundaryPoints,
    open: Vec<(f64, u64)>,
}

/// An answered query.
#[derive(Clone, Copy)]
struct Ball {
    center: Place,
    radius: f64,
    value: f64,
}

impl<'a> BallSearch<'a> {
    pub fn new(tree: &'a Tree, weights: Weights, run: &Run) -> Result<Self> {
        let (units, sums) = match &weights {
            Weights::Equal { count, .. } => {
                (Units::counted(tree, *count), NodeSums::new(tree, |_| [1.0; LANES], run)?)
            }
            Weights::Shares(shares) => {
                (Units::weighed(tree, shares), NodeSums::new(tree, |leaf| shares[leaf], run)?)
            }
        };
        Ok(Self { tree, wide: WideTree::of(tree)?, weights, units, sums })
    }

    /// Gives `output` the row and the value of each query, or of each point.
    pub fn evaluate(
        &self,
        queries: Option<&Points>,
        output: impl Fn(usize, f64) + Sync,
        run: &Run,
    ) -> Result<()> {
        let own_tree = queries.map(|queries| Tree::kd(queries, run)).transpose()?;
        let queries = own_tree.as_ref().unwrap_or(self.tree);
        let order = queries.order();
        let stage = run.stage("searching", order.len());
        let tasks = ranges(order.len(), (order.len() / 16).clamp(LANES, 512));
        let queries_per_check = POINTS_PER_CHECK.div_ceil(self.tree.len());
        run.map_with(tasks, Scratch::default, |scratch, positions| {
            let mut earlier = VecDeque::<Ball>::new();
            let filled = positions.clone().filter(|&position| order[position] != NONE);
            for (done, position) in filled.enumerate() {
                if done % queries_per_check == 0 {
                    run.check()?;
                }
                let mut center = Place::default();
                center.iter_mut().zip(queries.point(position)).for_each(|(slot, x)| *slot = x);
                let copy = earlier.iter().find(|ball| ball.center == center).copied();
                let ball = copy.unwrap_or_else(|| self.ball(center, &earlier, scratch, run));
                output(order[position] as usize, ball.value);
                earlier.truncate(REMEMBERED - 1);
                earlier.push_front(ball);
            }
            stage.advance(positions.len());
            Ok(())
        })?;
        Ok(())
    }

    fn ball(
        &self,
        center: Place,
        earlier: &VecDeque<Ball>,
        scratch: &mut Scratch,
        run: &Run,
    ) -> Ball {
        let query = &center[..self.tree.dim()];
        let known = bracket(query, earlier);
        let (mean, edge) = with_dimension!(query.len(), D => {
            dispatch!(run.level, simd => self.search::<_, D>(simd, query, known, scratch))
        });
        Ball { center, radius: edge.sqrt(), value: mean.sqrt() }
    }

    /// The mean square of a query's ball, and the square of its radius.
    #[inline(always)]
    fn search<S: Simd, const D: usize>(
        &self,
        simd: S,
        query: &[f64],
        [inside, mut bound]: [f64; 2],
        Scratch { shell, boundary, open }: &mut Scratch,
    ) -> (f64, f64) {
        let query = &query[..axes::<D>(query.len())];
        shell.reset();
        while shell.open_count() > 0 {
            if shell.open_count() > MANY_OPEN {
                bound = bound.min(self.bound_by_boxes(query, shell, open));
            }
            self.wide.descend::<S, D>(simd, query, [inside, bound], shell);
        }
        boundary.fill::<S, D>(
            simd,
            (self.tree, &self.weights),
            query,
            shell.leaves.as_slice(),
            bound,
        );
        let inner_units = self.inner_units(shell);
        let Boundary { square, sum, mass } = match self.weights {
            Weights::Equal { count, last_weight } => {
                boundary.edge_by_count(simd, inside, (count, inner_units as usize), last_weight)
            }
            Weights::Shares(_) => boundary.edge_by_weight(
                simd,
                inside,
                (self.units.needed, inner_units),
                self.tree.len(),
            ),
        };
        let inner = shell.inner.as_slice();
        match self.estimate(query, inner, sum.clone(), mass) {
            Some(mean) => (mean, square),
            None => (shorten(self.plain_sum::<S, D>(simd, query, inner, sum) / mass), square),
        }
    }

    fn inner_units(&self, shell: &Shell) -> u64 {
        total(shell.inner.as_slice().iter().map(|&node| self.units.by_node[node as usize]))
    }

    /// A square within which the open nodes surely fill the ball, if they hold far too much.
    fn bound_by_boxes(&self, query: &[f64], shell: &Shell, open: &mut Vec<(f64, u64)>) -> f64 {
        let missing = self.units.needed - self.inner_units(shell);
        let units = |node: usize| self.units.by_node[node];
        if total(self.wide.open_nodes(shell).map(units)) < missing.saturating_mul(FAR_TOO_MUCH) {
            return UNBOUNDED;
        }
        let space = Space::<0>::new(query.len(), None);
        let farthest = |node| space.box_range(query, self.tree.sides(node))[1];
        open.clear();
        open.extend(self.wide.open_nodes(shell).map(|node| (farthest(node), units(node))));
        weighted_select(open, missing).map_or(UNBOUNDED, |(edge, _)| edge)
    }

    /// The shortened mean of `sum` and the squares under the `inner` nodes, if their sums prove it.
    #[inline(always)]
    fn estimate(
        &self,
        query: &[f64],
        inner: &[u32],
        mut sum: OrderFreeSum,
        mass: f64,
    ) -> Option<f64> {
        // Both this sum and the plain one are rounded to their grids.
        let mut error = 2.0 * sum.largest_error();
        for &node in inner {
            let (node_sum, node_error) = self.sums.squares_to(node as usize, query);
            sum.add(node_sum);
            error += node_error;
        }
        let mean = sum.total() / mass;
        let error = error / mass + 4.0 * f64::EPSILON * mean + UNDERFLOW;
        let (low, high) = (shorten((mean - error).max(0.0)), shorten(mean + error));
        (low == high).then_some(low)
    }

    /// `sum` with the weighted square of each point under the `inner` nodes.
    #[inline(always)]
    fn plain_sum<S: Simd, const D: usize>(
        &self,
        simd: S,
        query: &[f64],
        inner: &[u32],
        mut sum: OrderFreeSum,
    ) -> f64 {
        let space = Space::<D>::new(query.len(), None);
        for &node in inner {
            for leaf in self.tree.node(node as usize).leaves() {
                let squares = space.to_point(simd, self.tree.leaf(leaf), query);
                let terms = match &self.weights {
                    Weights::Shares(shares) => squares * load(simd, &shares[leaf]),
                    _ => squares.simd_le(UNBOUNDED).select(squares, splat(simd, 0.0)),
                };
                sum.add_vector(terms);
            }
        }
        sum.total()
    }
}

/// A square below that of the query's radius, or 0, and one above.
fn bracket(query: &[f64], earlier: &VecDeque<Ball>) -> [f64; 2] {
    let (mut low, mut high) = (0.0, f64::INFINITY);
    for Ball { center, radius, .. } in earlier {
        let step = distance(center, query);
        // Far more than rounding and underflow can do to either.
        let reach = step + 1e-12 * (radius + step) + 1e-150;
        (low, high) = (f64::max(low, radius - reach), f64::min(high, radius + reach));
    }
    [low * low, (high * high).min(UNBOUNDED)]
}
