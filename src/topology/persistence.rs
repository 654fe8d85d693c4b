//! Persistence diagrams of models and of filtrations.

use super::diagram::Diagram;
use super::features::Skeleton;
use super::filtration::{Bar, Filtration};
use super::homology::{Homology, MOST_DIMENSIONS};
use super::meeting::Meetings;
use super::prominence::{FEW_PIECES, intrinsic_dimension};
use super::spanning::spanning_tree;
use crate::base::algebra::quantile;
use crate::base::error::{Result, ensure};
use crate::base::points::Points;
use crate::base::run::Run;
use crate::fit::{Kind, Model};
use ndarray::Array2;

/// The largest prime whose square fits in 31 bits.
const LARGEST_FIELD: u32 = 46_337;
/// Without a `max_value`, a model's holes are followed for a few seconds and some 300 MB.
const MOST_WORK: usize = 20_000_000;
/// A hole is hardly seen with fewer pieces along each dimension of the shape.
const LEAST_PIECES_ACROSS: f64 = 5.0;

/// The cells of an even curve lie √12 times their root mean square radius apart.
const SPACING_PER_SIZE: f64 = 4.0;
/// In its own metric, an ellipsoid holds its cell within so many standard deviations.
const ELLIPSOID_SIZE: f64 = 3.0;

/// What to compute of a diagram.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Persistence {
    max_dimension: usize,
    max_value: Option<f64>,
    field: u32,
}

impl Persistence {
    /// The bars up to this dimension: 1 for loops, 2 for voids.
    pub fn up_to(max_dimension: usize) -> Self {
        Self { max_dimension, max_value: None, field: 2 }
    }

    /// Follows them up to this level. By default there is no limit, unless a model's holes would take
    /// more than some seconds; [`Diagram::max_value`] then says where they end.
    pub fn max_value(self, level: impl Into<Option<f64>>) -> Self {
        Self { max_value: level.into(), ..self }
    }

    /// Takes the coefficients modulo this prime, and not 2.
    pub fn coefficients(self, field: u32) -> Self {
        Self { field, ..self }
    }

    /// Returns the highest level that is wanted.
    pub(crate) fn check(self) -> Result<f64> {
        let Self { max_dimension, max_value, field } = self;
        ensure!(
            max_dimension <= MOST_DIMENSIONS,
            "max_dimension must be at most {MOST_DIMENSIONS}, got {max_dimension}"
        );
        ensure!(
            (2..=LARGEST_FIELD).contains(&field) && (2..field).all(|n| !field.is_multiple_of(n)),
            "coefficients must be a prime up to {LARGEST_FIELD}, got {field}"
        );
        ensure!(!max_value.is_some_and(f64::is_nan), "max_value must be a number, got NaN");
        Ok(max_value.unwrap_or(f64::INFINITY))
    }

    /// The bars from dimension 1 up, and the level up to which they hold.
    fn holes(
        self,
        graph: &Filtration,
        most_work: usize,
        run: &Run,
    ) -> Result<(Vec<Vec<Bar>>, f64)> {
        let limit = self.check()?;
        let homology = Homology::of(graph, self.max_dimension, self.field, most_work, run)?;
        let bars = (1..=self.max_dimension).map(|dimension| homology.bars(dimension));
        Ok((bars.collect(), homology.reached.min(limit)))
    }
}

impl Filtration {
    /// The diagram of the flag complex. If the edges were cut at a `max_value`, give that again.
    ///
    /// # Errors
    /// If the fields do not agree with each other, the dimension is above 31, the coefficients are
    /// no prime up to 46,337, the work does not fit in memory, or the run is cancelled.
    pub fn persistence(&self, wanted: Persistence, run: &Run) -> Result<Diagram> {
        let (holes, max_value) = wanted.holes(self, usize::MAX, run)?;
        let (sizes, forest) = (&vec![1; self.vertices.len()], &self.spanning_forest(run)?);
        Ok(Skeleton {
            births: &self.vertices,
            sizes,
            forest,
            scale: self.scale,
            is_coarse: false,
            most_spacing: f64::INFINITY,
        }
        .diagram(holes, max_value))
    }
}

impl Model {
    /// The diagram of the flag complex of [`Model::filtration`].
    ///
    /// # Errors
    /// As for [`Model::filtration`] and [`Filtration::persistence`].
    pub fn persistence(&self, wanted: Persistence, run: &Run) -> Result<Diagram> {
        let limit = wanted.check()?;
        if wanted.max_dimension == 0 {
            return self.diagram_with(Vec::new(), limit, run);
        }
        let most_work = if wanted.max_value.is_some() { usize::MAX } else { MOST_WORK };
        let graph = self.filtration(limit.min(Meetings::new(self).level_of_cone()?), run)?;
        let (holes, max_value) = wanted.holes(&graph, most_work, run)?;
        self.diagram_with(holes, max_value, run)
    }

    /// Where the loops of this model's diagram lie: for each that counts, the means along it, in order.
    ///
    /// # Errors
    /// As for [`Model::persistence`].
    pub fn loops(
        &self,
        diagram: &Diagram,
        wanted: Persistence,
        run: &Run,
    ) -> Result<Vec<Array2<f64>>> {
        let bars = diagram.dimensions.get(1).map_or(&[][..], |loops| &loops.features);
        self.loops_in(None, bars, wanted.max_value(diagram.max_value), run)
    }

    /// The loops of these bars, in a graph on the pieces or else in [`Model::filtration`].
    pub(crate) fn loops_in(
        &self,
        graph: Option<Filtration>,
        bars: &[Bar],
        wanted: Persistence,
        run: &Run,
    ) -> Result<Vec<Array2<f64>>> {
        let last_death = bars.iter().map(|bar| bar[1]).fold(f64::NEG_INFINITY, f64::max);
        let limit = wanted.check()?.min(last_death);
        let graph = graph.map_or_else(|| self.filtration(limit, run), Ok)?;
        let means = Points::trusted(&self.pieces().means, self.means().ncols());
        let places = means.select(graph.vertex_ids.iter().copied());
        let cycles =
            Homology::of(&graph, 1, wanted.field, usize::MAX, run)?.loops(bars, &places, run)?;
        let along =
            |cycle: Vec<u32>| places.select(cycle.into_iter().map(|vertex| vertex as usize));
        Ok(cycles.into_iter().map(|cycle| along(cycle).into_matrix()).collect())
    }

    /// Pieces that cover one shape lie within a few times their cells' size of each other.
    fn most_spacing(&self) -> f64 {
        let usual_weight = quantile(self.weights().iter().copied(), 0.5);
        match self.kind() {
            Kind::Ellipsoids => SPACING_PER_SIZE * ELLIPSOID_SIZE,
            // Many places with copies alone are a rounded cloud, whose step is its spacing.
            Kind::Balls if usual_weight == 0.0 && self.weights().len() > FEW_PIECES => {
                f64::INFINITY
            }
            Kind::Balls => SPACING_PER_SIZE * self.cost().max(usual_weight).sqrt(),
        }
    }

    /// The diagram with these bars from dimension 1 up.
    pub(crate) fn diagram_with(
        &self,
        holes: Vec<Vec<Bar>>,
        max_value: f64,
        run: &Run,
    ) -> Result<Diagram> {
        let (meetings, pieces) = (Meetings::new(self), Vec::from_iter(0..self.weights().len()));
        let births = &pieces.iter().map(|&piece| meetings.birth(piece)).collect::<Vec<_>>();
        let sizes = &if self.labels().is_empty() {
            vec![1; pieces.len()]
        } else {
            self.cell_sizes(&pieces)
        };
        let forest = &spanning_tree(&meetings, &pieces, run)?;
        let are_fewer =
            |dimension: f64| (pieces.len() as f64) < LEAST_PIECES_ACROSS.powf(dimension);
        let is_coarse =
            are_fewer(self.means().ncols() as f64) && are_fewer(intrinsic_dimension(self, run)?);
        Ok(Skeleton {
            births,
            sizes,
            forest,
            scale: self.scale(),
            is_coarse,
            most_spacing: self.most_spacing(),
        }
        .diagram(holes, max_value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fit::Fit;

    fn circle() -> Result<Model> {
        let along = |(row, axis): (usize, usize)| [f64::cos, f64::sin][axis](row as f64);
        Fit::auto().model(Kind::Balls, Array2::from_shape_fn((300, 2), along).view(), &Run::new())
    }

    #[test]
    fn a_circle_has_one_loop_that_goes_round_it() -> Result<()> {
        let (model, wanted, run) = (circle()?, Persistence::up_to(1), Run::new());
        let diagram = model.persistence(wanted, &run)?;
        assert_eq!((diagram.betti_numbers(), diagram.doubts.len()), (vec![1, 1], 0));
        let means = model.loops(&diagram, wanted, &run)?.remove(0);
        let turn = |row: usize| {
            let (a, b) = (means.row(row), means.row((row + 1) % means.nrows()));
            (a[0] * b[1] - a[1] * b[0]).atan2(a.dot(&b))
        };
        let angle: f64 = (0..means.nrows()).map(turn).sum();
        assert!((angle.abs() - std::f64::consts::TAU).abs() < 1e-9);
        Ok(())
    }

    #[test]
    fn work_that_runs_out_ends_the_bars_at_a_level() -> Result<()> {
        let (model, wanted, run) = (circle()?, Persistence::up_to(2), Run::new());
        let (cut, level) = wanted.holes(&model.filtration(f64::INFINITY, &run)?, 5000, &run)?;
        assert!(level < 0.5 && cut[0][0][1] == f64::INFINITY);
        assert_eq!(cut, wanted.holes(&model.filtration(level, &run)?, usize::MAX, &run)?.0);
        Ok(())
    }
}
