//! Shares out space among parts, as the top of a kd-tree that is built from a sample.

use serde::{Deserialize, Serialize};

/// A point of the sample.
#[derive(Serialize, Deserialize)]
pub(super) struct Sampled {
    pub point: Vec<f64>,
    pub row: u64,
    /// How many points of the cloud it stands for.
    pub weight: f64,
}

/// Cells that fill all of space, one for each part.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Partition {
    Part(usize),
    /// A point on the plane lies above it, so copies stay together.
    Plane {
        axis: usize,
        at: f64,
        sides: Box<[Self; 2]>,
    },
    /// Copies of one point that are too many for one part.
    Rows {
        first_above: u64,
        sides: Box<[Self; 2]>,
    },
}

/// Divides a sample into cells.
pub(super) struct Divider {
    pub part_size: usize,
    pub spreads_copies: bool,
    /// The parts so far.
    pub count: usize,
    /// Whether copies make some cell too large.
    pub is_crowded: bool,
}

impl Divider {
    pub fn divide(&mut self, cell: &mut [Sampled]) -> Partition {
        let weight: f64 = cell.iter().map(|sampled| sampled.weight).sum();
        let parts = (weight.round() / self.part_size as f64).ceil();
        if parts > 1.0 {
            if let Some(axis) = widest_axis(cell) {
                cell.sort_by(|a, b| a.point[axis].total_cmp(&b.point[axis]));
                let place = step_nearest(cell, axis, weight * (parts / 2.0).floor() / parts);
                let at = cell[place].point[axis];
                return Partition::Plane { axis, at, sides: self.sides(cell, place) };
            }
            self.is_crowded = true;
            if self.spreads_copies && cell.len() > 1 {
                cell.sort_by_key(|sampled| sampled.row);
                let (place, first_above) = (cell.len() / 2, cell[cell.len() / 2].row);
                return Partition::Rows { first_above, sides: self.sides(cell, place) };
            }
        }
        self.count += 1;
        Partition::Part(self.count - 1)
    }

    fn sides(&mut self, cell: &mut [Sampled], place: usize) -> Box<[Partition; 2]> {
        let (below, above) = cell.split_at_mut(place);
        Box::new([self.divide(below), self.divide(above)])
    }
}

impl Partition {
    pub fn part_of(&self, point: &[f64], row: u64) -> usize {
        let mut cell = self;
        loop {
            cell = match cell {
                Self::Part(part) => return *part,
                Self::Plane { axis, at, sides } => &sides[usize::from(point[*axis] >= *at)],
                Self::Rows { first_above, sides } => &sides[usize::from(row >= *first_above)],
            };
        }
    }

    /// Calls `each` with every part whose planes are within `radius` of a sampled point.
    pub fn parts_near(&self, sampled: &Sampled, radius: f64, each: &mut impl FnMut(usize)) {
        match self {
            Self::Part(part) => each(*part),
            Self::Plane { axis, at, sides } => {
                let offset = sampled.point[*axis] - at;
                for (side, is_near) in sides.iter().zip([offset < radius, offset >= -radius]) {
                    if is_near {
                        side.parts_near(sampled, radius, each);
                    }
                }
            }
            Self::Rows { first_above, sides } => {
                sides[usize::from(sampled.row >= *first_above)].parts_near(sampled, radius, each);
            }
        }
    }
}

/// The axis along which the middle four fifths spread most, so that strays have no say. The whole
/// range breaks a tie. `None` if the cell holds only copies of one point.
fn widest_axis(cell: &[Sampled]) -> Option<usize> {
    let spreads = (0..cell.first()?.point.len()).map(|axis| {
        let mut values: Vec<f64> = cell.iter().map(|sampled| sampled.point[axis]).collect();
        values.sort_unstable_by(f64::total_cmp);
        let spread = |trimmed: usize| values[values.len() - 1 - trimmed] - values[trimmed];
        (axis, spread(values.len() / 10), spread(0))
    });
    let varying = spreads.filter(|&(_, _, range)| range > 0.0);
    varying.max_by(|a, b| a.1.total_cmp(&b.1).then(a.2.total_cmp(&b.2))).map(|widest| widest.0)
}

/// In a cell that is sorted along `axis`: of the places where the coordinate rises, the one that
/// has nearest to this `weight` below it.
fn step_nearest(cell: &[Sampled], axis: usize, weight: f64) -> usize {
    let mut below = 0.0;
    let steps = (1..cell.len()).filter_map(|place| {
        below += cell[place - 1].weight;
        let rises = cell[place - 1].point[axis] < cell[place].point[axis];
        rises.then_some((place, (below - weight).abs()))
    });
    steps.min_by(|a, b| a.1.total_cmp(&b.1)).expect("the cell varies along this axis").0
}
