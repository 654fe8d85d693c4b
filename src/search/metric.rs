//! Other distances, as maps in front of the one Euclidean search.
//!
//! Directions and places on the globe both go to the unit sphere. There the chord between two
//! points grows with their distance, so the nearest by chord are the nearest.

use std::f64::consts::FRAC_PI_2;
use std::str::FromStr;

use crate::base::error::{Error, Result, ensure};
use crate::base::memory::zeroed;
use crate::base::points::{Coordinate, Points, VALUES_PER_TASK};
use crate::base::run::Run;

/// A pole that was saved as float32 lies this far out.
const LARGEST_LATITUDE: f64 = FRAC_PI_2 as f32 as f64;

/// How the distance between two rows is measured.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Metric {
    /// The length of the straight line.
    #[default]
    Euclidean,
    /// One minus the cosine of the angle between the rows. No row may be zero.
    Cosine,
    /// The angle along the globe, in radians, between rows of latitude and longitude in radians.
    Haversine,
}

impl FromStr for Metric {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "euclidean" => Ok(Self::Euclidean),
            "cosine" => Ok(Self::Cosine),
            "haversine" => Ok(Self::Haversine),
            _ => Err(Error::Invalid(format!(
                "metric must be 'euclidean', 'cosine' or 'haversine', got '{name}'"
            ))),
        }
    }
}

impl Metric {
    /// The points that the Euclidean search sees. `name` is the argument's, for errors.
    pub(crate) fn map<'a, T: Coordinate>(
        self,
        name: &str,
        points: Points<'a, T>,
        run: &Run,
    ) -> Result<Points<'a>> {
        let dim = points.dim();
        let mapped_dim = match self {
            Self::Euclidean => return points.widened(run),
            Self::Cosine => dim,
            Self::Haversine => {
                ensure!(
                    dim == 2,
                    "{name} must have 2 columns, latitude and longitude, for metric 'haversine', \
                     got {dim}"
                );
                3
            }
        };
        let mut values = zeroed::<f64>(points.len() * mapped_dim)?;
        let step = VALUES_PER_TASK.div_ceil(dim);
        let faults =
            run.map(values.chunks_mut(step * mapped_dim).enumerate(), |(task, part)| {
                let mut rows = (task * step..).zip(part.chunks_mut(mapped_dim));
                // Faults are values here, so that any number of threads names the first row.
                Ok(rows.try_for_each(|(row, mapped)| {
                    mapped.iter_mut().zip(points.row(row)).for_each(|(slot, &x)| *slot = x.into());
                    match self {
                        Self::Haversine => place_on_globe(name, row, mapped),
                        _ => normalize(name, row, mapped),
                    }
                }))
            })?;
        faults.into_iter().collect::<Result<()>>()?;
        Ok(Points::trusted(values, mapped_dim))
    }

    /// The distance between two rows whose mapped points are `chord` apart.
    #[inline]
    pub(crate) fn distance(self, chord: f64) -> f64 {
        match self {
            Self::Euclidean => chord,
            Self::Cosine => (0.5 * chord * chord).min(2.0),
            Self::Haversine => 2.0 * (0.5 * chord).min(1.0).asin(),
        }
    }

    /// The longest chord whose [`Self::distance`] is at most `radius`, which is not negative.
    pub(crate) fn chord(self, radius: f64) -> f64 {
        if self == Self::Euclidean {
            return radius;
        }
        // Bisection over the floats themselves, as an inverse formula would round differently.
        let (mut inside, mut outside) = (0, 4f64.to_bits());
        while outside - inside > 1 {
            let middle = u64::midpoint(inside, outside);
            if self.distance(f64::from_bits(middle)) <= radius {
                inside = middle;
            } else {
                outside = middle;
            }
        }
        f64::from_bits(inside)
    }

    /// Turns sorted chords into distances. `lengths` gives the number that each query has.
    pub(super) fn measure(
        self,
        (mut chords, mut indices): (&mut [f64], &mut [usize]),
        lengths: impl Iterator<Item = usize>,
        run: &Run,
    ) -> Result<()> {
        const QUERIES_PER_TASK: usize = 1024;
        if self == Self::Euclidean {
            return Ok(());
        }
        let next = |len| chords.split_off_mut(..len).zip(indices.split_off_mut(..len));
        let mut answers: Vec<_> = lengths.filter_map(next).collect();
        run.map(answers.chunks_mut(QUERIES_PER_TASK), |answers| {
            answers.iter_mut().for_each(|(chords, indices)| self.measure_one(chords, indices));
            Ok(())
        })?;
        Ok(())
    }

    fn measure_one(self, chords: &mut [f64], indices: &mut [usize]) {
        chords.iter_mut().for_each(|chord| *chord = self.distance(*chord));
        // Two chords may round to one distance, and then go by index.
        let mut start = 0;
        for tie in chords.chunk_by(|a, b| a == b) {
            indices[start..][..tie.len()].sort_unstable();
            start += tie.len();
        }
    }
}

fn normalize(name: &str, row: usize, point: &mut [f64]) -> Result<()> {
    // Dividing by the largest magnitude first keeps the squares from underflowing.
    let size = point.iter().map(|x| x.abs()).fold(0.0, f64::max);
    ensure!(size > 0.0, "{name} is zero in row {row}, which has no direction for metric 'cosine'");
    point.iter_mut().for_each(|x| *x /= size);
    let shrink = point.iter().map(|x| x * x).sum::<f64>().sqrt().recip();
    point.iter_mut().for_each(|x| *x *= shrink);
    Ok(())
}

fn place_on_globe(name: &str, row: usize, point: &mut [f64]) -> Result<()> {
    let (latitude, longitude) = (point[0], point[1]);
    ensure!(
        latitude.abs() <= LARGEST_LATITUDE,
        "{name} holds the latitude {latitude} in row {row}, beyond a quarter turn: metric \
         'haversine' takes rows of (latitude, longitude) in radians"
    );
    let (height, ring) = latitude.sin_cos();
    point.copy_from_slice(&[ring * longitude.cos(), ring * longitude.sin(), height]);
    Ok(())
}
