//! How clearly two components stand apart where they join.
//!
//! A lifetime is in the coordinates' unit, so by lifetime a stray bit of a sparse cluster outranks
//! a whole dense one, and it rests on a single piece. A *dip* has neither fault. It is the log of
//! the factor by which the density has fallen from a component's points to the join: the growth of
//! its pieces beyond what any piece needs to touch the next, to the power of the dimension. Its
//! *prominence* is that times the fourth root of the number of neighbourhoods that its points fill.

use super::filtration::Edge;
use super::joins::{Side, sides_of};
use crate::base::algebra::quantile;
use crate::base::error::Result;
use crate::base::run::Run;
use crate::fit::{Kind, Model};
use crate::search::knn;

/// So few pieces tell nothing of the sampling: any gap between them may be real.
pub(super) const FEW_PIECES: usize = 24;

/// What an edge of the spanning tree does to the two components that it joins.
#[derive(Clone, Copy)]
pub(super) struct Join {
    pub edge: Edge,
    /// How long the younger has lived.
    pub lifetime: f64,
    /// The lower of their prominences.
    pub prominence: f64,
    /// The lower of their dips.
    pub dip: f64,
    /// The points in the smaller.
    pub size: usize,
    /// Whether those are fewer than a neighbourhood.
    pub is_scrap: bool,
}

/// The join of each of the ascending `edges`, whose vertices have these births and points.
pub(super) fn joins(
    model: &Model,
    births: &[f64],
    sizes: &[usize],
    edges: &[Edge],
    run: &Run,
) -> Result<Vec<Join>> {
    let (has_many, heights) = (births.len() > FEW_PIECES, heights(model, births, edges));
    let sides_with = |size: &dyn Fn(usize) -> usize| {
        let vertex = |number: usize| Side {
            size: size(number),
            height: heights[number],
            birth: births[number],
        };
        sides_of((0..births.len()).map(vertex).collect(), edges).0
    };
    // Copies of one point are no evidence of a dense place round it.
    let are_copies =
        |vertex: usize| has_many && model.kind() == Kind::Balls && births[vertex] == 0.0;
    let sides = sides_with(&|vertex| if are_copies(vertex) { 1 } else { sizes[vertex] });
    let smaller = sides_with(&|vertex| sizes[vertex]).into_iter().map(|[a, b]| a.size.min(b.size));
    let growths =
        |(edge, sides): (&Edge, &[Side; 2])| sides.map(|side| growth(model, side, edge.level));
    let growths: Vec<[f64; 2]> = edges.iter().zip(&sides).map(growths).collect();
    let usual = if has_many { quantile(growths.iter().map(|&[a, b]| a.min(b)), 0.5) } else { 0.0 };

    let dimension = intrinsic_dimension(model, run)?;
    let neighborhood = match model.sizes() {
        Some(sizes) => sizes.q as f64,
        None => model.labels().len() as f64 / model.weights().len() as f64,
    };
    let weight = |side: Side| (side.size as f64 / neighborhood).powf(0.25);
    let join = |(number, size): (usize, usize)| {
        let (edge, [a, b]) = (edges[number], sides[number]);
        let [dip_a, dip_b] = growths[number].map(|growth| dimension * (growth - usual).max(0.0));
        Join {
            edge,
            lifetime: edge.level - a.birth.max(b.birth),
            prominence: (dip_a * weight(a)).min(dip_b * weight(b)),
            dip: dip_a.min(dip_b),
            size,
            is_scrap: (size as f64) < neighborhood,
        }
    };
    Ok(smaller.enumerate().map(join).collect())
}

/// The births, on the scale on which they are averaged: for balls their logs.
///
/// A ball on copies of one point has no size, and any gap would be infinitely many times that. So no
/// ball counts as born before half the level of its first meeting, or of the usual first meeting.
fn heights(model: &Model, births: &[f64], edges: &[Edge]) -> Vec<f64> {
    if model.kind() == Kind::Ellipsoids {
        return births.to_vec();
    }
    let mut firsts = vec![0.0; births.len()];
    for edge in edges.iter().rev().filter(|edge| edge.level > 0.0) {
        edge.pair.iter().for_each(|&vertex| firsts[vertex] = edge.level);
    }
    let usual = quantile(firsts.iter().copied(), 0.5);
    let height = |(&birth, first): (&f64, f64)| {
        birth.max(first.min(usual) / 2.0).max(f64::MIN_POSITIVE).ln()
    };
    births.iter().zip(firsts).map(height).collect()
}

/// The log of the factor by which a component's pieces have grown at this level.
fn growth(model: &Model, side: Side, level: f64) -> f64 {
    match model.kind() {
        _ if side.size == 0 => 0.0,
        Kind::Balls => (level.ln() - side.height).max(0.0),
        // A level is a square in the ellipsoid's own metric, in which its points lie at about `dim`.
        Kind::Ellipsoids => {
            ((level - side.height).max(0.0) / model.means().ncols() as f64).ln_1p() / 2.0
        }
    }
}

/// That of the shape, from how much farther away a centre's 24th neighbour typically is than its 6th.
pub(super) fn intrinsic_dimension(model: &Model, run: &Run) -> Result<f64> {
    const NEAR: usize = FEW_PIECES / 4;
    let (centers, ambient) = (model.arrays().centers.view(), model.means().ncols() as f64);
    if centers.nrows() <= FEW_PIECES {
        return Ok(ambient.min(2.0));
    }
    let distances = knn(centers, FEW_PIECES, None, run)?.distances;
    let ratios = distances
        .outer_iter()
        .map(|row| row[NEAR - 1] / row[FEW_PIECES - 1].max(f64::MIN_POSITIVE));
    Ok((0.25f64.ln() / quantile(ratios, 0.5).ln()).abs().clamp(1.0, ambient))
}
