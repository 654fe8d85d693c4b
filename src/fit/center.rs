//! A centre of the iteration, and the covariance that it learns for the k-PLM.

use ndarray::Array2;
use rand::SeedableRng;
use rand_pcg::Pcg64;

use super::cloud::{Cloud, points_of};
use super::pieces::{Kind, Pieces};
use crate::base::algebra::{Axes, mean, overflow};
use crate::base::error::Result;
use crate::base::run::Run;
use crate::kernel::distance::square;

/// The floor on eigenvalues, relative to the typical squared DTM and to the largest eigenvalue.
const FLOOR_BY_DTM: f64 = 1e-8;
const FLOOR_BY_LARGEST: f64 = 1e-12;

/// The typical DTM is that of all points up to this many, and of a fixed sample beyond.
const FLOOR_FROM_ALL: usize = 20_000;
const FLOOR_SAMPLE: usize = 2000;

/// Which model is fitted.
#[derive(Debug, Clone, Copy)]
pub(super) enum Family {
    Balls,
    /// No eigenvalue falls below the floor.
    Ellipsoids {
        floor: f64,
    },
}

/// How a centre measures distance.
#[derive(Clone, PartialEq)]
pub(super) enum Form {
    Round,
    Stretched(Covariance),
}

#[derive(Clone, PartialEq)]
pub(super) struct Covariance {
    pub matrix: Vec<f64>,
    pub is_floored: bool,
    whitening: Vec<f64>,
    log_determinant: f64,
}

/// The mean of a centre's neighbours, and the power there.
pub(super) struct Piece {
    pub mean: Vec<f64>,
    pub weight: f64,
}

pub(super) struct Center {
    pub place: Vec<f64>,
    pub form: Form,
    /// `None` until the neighbours of this place and form have been found.
    pub piece: Option<Piece>,
    /// The rows that its last search found, which bound the next.
    pub neighbors: Vec<u32>,
}

impl Center {
    pub fn new(place: Vec<f64>, form: Form) -> Self {
        Self { place, form, piece: None, neighbors: Vec::new() }
    }

    /// Moves and reshapes the centre. One that stays as it is keeps its piece.
    pub fn change_to(&mut self, place: Vec<f64>, form: Form) {
        if !self.is(&place, &form) {
            (self.place, self.form, self.piece) = (place, form, None);
        }
    }

    pub fn is(&self, place: &[f64], form: &Form) -> bool {
        self.place == place && self.form == *form
    }
}

impl Form {
    pub fn covariance(&self) -> Option<&Covariance> {
        match self {
            Self::Round => None,
            Self::Stretched(covariance) => Some(covariance),
        }
    }

    pub fn whitening(&self) -> Option<&[f64]> {
        self.covariance().map(|covariance| &covariance.whitening[..])
    }

    pub fn log_determinant(&self) -> f64 {
        self.covariance().map_or(0.0, |covariance| covariance.log_determinant)
    }

    /// The form of this covariance, with its eigenvalues raised to the floor.
    pub fn floored(mut matrix: Vec<f64>, dim: usize, floor: f64) -> Result<Self> {
        let mut axes = Axes::of(&matrix, dim)?;
        let least = floor.max(FLOOR_BY_LARGEST * axes.values[0]);
        let is_floored = axes.values[dim - 1] < least;
        if is_floored {
            axes.values.iter_mut().for_each(|value| *value = value.max(least));
            // Diagonalised afresh, so that a model read back from its matrices scores alike.
            matrix = axes.matrix();
            axes = Axes::of(&matrix, dim)?;
        }
        let log_determinant: f64 = axes.values.iter().map(|value| value.ln()).sum();

        let form = Covariance { matrix, whitening: axes.whitening(), log_determinant, is_floored };
        if log_determinant.is_finite() { Ok(Self::Stretched(form)) } else { Err(overflow()) }
    }
}

impl Family {
    pub fn new(kind: Kind, cloud: &mut dyn Cloud, q: usize, run: &Run) -> Result<Self> {
        Ok(match kind {
            Kind::Balls => Self::Balls,
            Kind::Ellipsoids => {
                let floor = FLOOR_BY_DTM * typical_square(cloud, q, run)?;
                Self::Ellipsoids { floor: floor.max(1e-300) }
            }
        })
    }

    pub fn kind(self) -> Kind {
        match self {
            Self::Balls => Kind::Balls,
            Self::Ellipsoids { .. } => Kind::Ellipsoids,
        }
    }

    /// Every centre starts with the identity.
    pub fn first_form(self, dim: usize) -> Result<Form> {
        match self {
            Self::Balls => Ok(Form::Round),
            Self::Ellipsoids { .. } => {
                Form::floored(Array2::eye(dim).into_raw_vec_and_offset().0, dim, 0.0)
            }
        }
    }

    /// The pieces of centres that have all been described.
    pub fn pieces(self, centers: &[Center]) -> Pieces {
        let mut pieces = Pieces::new(self.kind(), centers[0].place.len());
        for center in centers {
            let piece = center.piece.as_ref().expect("each pass describes every centre first");
            pieces.push(&piece.mean, piece.weight, center.form.whitening());
        }
        pieces
    }
}

/// The median of the positive squared DTM values; failing that the variance, or 1.
fn typical_square(cloud: &mut dyn Cloud, q: usize, run: &Run) -> Result<f64> {
    let counts = cloud.counts();
    let count = if counts.points <= FLOOR_FROM_ALL { counts.points } else { FLOOR_SAMPLE };
    let sample = points_of(cloud.sample(count, &mut Pcg64::seed_from_u64(0), run)?, counts.dim);
    let mut squares = cloud.squared_dtm(&sample, q.max(2).min(counts.points), run)?;
    squares.retain(|&square| square > 0.0);
    squares.sort_unstable_by(f64::total_cmp);
    if let len @ 1.. = squares.len() {
        return Ok(squares[(len - 1) / 2].midpoint(squares[len / 2]));
    }
    let middle = mean(sample.rows());
    let total: f64 = sample.rows().map(|point| square(point, &middle)).sum();
    Ok(if total > 0.0 { total / sample.len() as f64 } else { 1.0 })
}
