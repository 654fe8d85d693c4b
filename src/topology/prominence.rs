//! How clearly two components stand apart where they join.
//!
//! A lifetime is in the coordinates' unit, so by lifetime a stray bit of a sparse cluster outranks
//! a whole dense one, and it rests on a single piece. The *prominence* of a component has neither
//! fault. It is the log of the factor by which its pieces have grown, averaged over its points,
//! times the fourth root of the number of neighbourhoods that those points fill.

use super::filtration::Components;
use super::spanning::Edge;
use crate::fit::{Kind, Model};

/// What an edge of the spanning tree does to the two components that it joins.
pub(super) struct Join {
    pub edge: Edge,
    /// How long the younger has lived.
    pub lifetime: f64,
    /// The lower of their prominences.
    pub prominence: f64,
    /// The lower of their logs of growth.
    pub growth: f64,
    /// The points in the smaller.
    pub size: usize,
    /// Whether those are fewer than a neighbourhood.
    pub is_scrap: bool,
}

#[derive(Clone, Copy)]
struct Component {
    size: usize,
    /// The sum, over its points, of the height at which their piece was born.
    heights: f64,
}

/// The join of each of the ascending `edges`, whose vertices have these births and points.
pub(super) fn joins(model: &Model, births: &[f64], sizes: &[usize], edges: &[Edge]) -> Vec<Join> {
    let log_scale = LogScale::new(model, edges);
    let neighborhood = match model.sizes() {
        Some(sizes) => sizes.q as f64,
        None => model.labels().len() as f64 / model.weights().len() as f64,
    };
    let grown = |Component { size, heights }, level| match size {
        0 => 0.0,
        _ => log_scale.since(heights / size as f64, level),
    };
    let weight = |component: Component| (component.size as f64 / neighborhood).powf(0.25);

    let mut components = Components::new(births);
    let alone =
        |(&birth, &size)| Component { size, heights: size as f64 * log_scale.height(birth) };
    let mut of_oldest: Vec<Component> = births.iter().zip(sizes).map(alone).collect();
    let join = |&edge: &Edge| {
        let Edge { level, pair } = edge;
        let [a, b] = pair.map(|vertex| of_oldest[components.oldest(vertex)]);
        let younger = components.join(pair).expect("a tree has no cycle");
        of_oldest[components.oldest(younger)] =
            Component { size: a.size + b.size, heights: a.heights + b.heights };
        let (growth_a, growth_b, size) = (grown(a, level), grown(b, level), a.size.min(b.size));
        Join {
            edge,
            lifetime: level - births[younger],
            prominence: (growth_a * weight(a)).min(growth_b * weight(b)),
            growth: growth_a.min(growth_b),
            size,
            is_scrap: (size as f64) < neighborhood,
        }
    };
    edges.iter().map(join).collect()
}

/// Turns levels into the log of a factor of growth.
enum LogScale {
    /// A level is a length. A ball on copies of one point has none, and counts as born at half the
    /// level of the first meeting.
    Balls { first_meeting: f64 },
    /// A level is a square in the ellipsoid's own metric, in which its points lie at about `dim`.
    Ellipsoids { dim: f64 },
}

impl LogScale {
    fn new(model: &Model, edges: &[Edge]) -> Self {
        let first_meeting = edges.iter().map(|edge| edge.level).find(|&level| level > 0.0);
        match model.kind() {
            Kind::Balls => Self::Balls { first_meeting: first_meeting.unwrap_or(1.0) },
            Kind::Ellipsoids => Self::Ellipsoids { dim: model.means().ncols() as f64 },
        }
    }

    /// A level on the scale on which levels are averaged.
    fn height(&self, level: f64) -> f64 {
        match *self {
            Self::Balls { first_meeting } if level < 1e-6 * first_meeting => 0.5f64.ln(),
            Self::Balls { first_meeting } => (level / first_meeting).ln(),
            Self::Ellipsoids { .. } => level,
        }
    }

    fn since(&self, birth_height: f64, level: f64) -> f64 {
        let rise = (self.height(level) - birth_height).max(0.0);
        match *self {
            Self::Balls { .. } => rise,
            Self::Ellipsoids { dim } => (rise / dim).ln_1p() / 2.0,
        }
    }
}
