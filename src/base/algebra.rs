//! Means, covariances and their axes. Matrices are row-major slices.

use nalgebra::{DMatrix, Matrix2, Matrix3};

use crate::base::error::{Error, Result};

/// The most coordinates for which a covariance matrix is diagonalised.
pub(crate) const MAX_COVARIANCE_DIMENSION: usize = 512;

/// The weighted mean, summed as offsets from the first point so that large coordinates cancel.
pub(crate) fn weighted_mean<'a>(points: impl IntoIterator<Item = (&'a [f64], f64)>) -> Vec<f64> {
    let mut points = points.into_iter();
    let Some((anchor, mut total)) = points.next() else { return Vec::new() };
    let mut sums = vec![0.0; anchor.len()];
    for (point, weight) in points {
        total += weight;
        for ((sum, x), origin) in sums.iter_mut().zip(point).zip(anchor) {
            *sum += weight * (x - origin);
        }
    }
    sums.iter_mut().zip(anchor).for_each(|(sum, origin)| *sum = origin + *sum / total);
    sums
}

pub(crate) fn mean<'a>(points: impl IntoIterator<Item = &'a [f64]>) -> Vec<f64> {
    weighted_mean(points.into_iter().map(|point| (point, 1.0)))
}

/// The sum of `(x - center)(x - center)ᵀ`, divided by `divisor`.
pub(crate) fn scatter<'a>(
    points: impl IntoIterator<Item = &'a [f64]>,
    center: &[f64],
    divisor: f64,
) -> Vec<f64> {
    let dim = center.len();
    let mut sums = vec![0.0; dim * dim];
    for point in points {
        for (row, (x, origin)) in sums.chunks_exact_mut(dim).zip(point.iter().zip(center)) {
            for (sum, (y, other_origin)) in row.iter_mut().zip(point.iter().zip(center)) {
                *sum += (x - origin) * (y - other_origin);
            }
        }
    }
    sums.iter_mut().for_each(|sum| *sum /= divisor);
    sums
}

/// NaN if there are no values.
pub(crate) fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    let Some(last) = values.len().checked_sub(1) else { return f64::NAN };
    *values.select_nth_unstable_by((share * last as f64) as usize, f64::total_cmp).1
}

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The squared length of `matrix · (point - origin)`.
pub(crate) fn stretched_square(matrix: &[f64], point: &[f64], origin: &[f64]) -> f64 {
    let along =
        |row: &[f64]| row.iter().zip(point).zip(origin).map(|((a, x), o)| a * (x - o)).sum::<f64>();
    matrix.chunks_exact(point.len()).map(|row| along(row).powi(2)).sum()
}

/// The eigenvalues of a symmetric matrix, descending, and its eigenvectors as rows.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Axes {
    pub values: Vec<f64>,
    pub directions: Vec<f64>,
}

impl Axes {
    pub fn of(matrix: &[f64], dim: usize) -> Result<Self> {
        macro_rules! solve {
            ($matrix:expr) => {
                $matrix.try_symmetric_eigen(f64::EPSILON, 1000 * dim).map(|eigen| {
                    Self::sorted(eigen.eigenvalues.as_slice(), eigen.eigenvectors.as_slice())
                })
            };
        }
        if !matrix.iter().all(|value| value.is_finite()) {
            return Err(overflow());
        }
        let axes = match dim {
            2 => solve!(Matrix2::from_row_slice(matrix)),
            3 => solve!(Matrix3::from_row_slice(matrix)),
            _ => solve!(DMatrix::from_row_slice(dim, dim, matrix)),
        };
        let axes = axes.filter(Self::is_sound).unwrap_or_else(|| Self::by_jacobi(matrix, dim));
        if axes.is_sound() { Ok(axes) } else { Err(overflow()) }
    }

    /// Reflections that underflow leave NaN, or directions that are not of unit length.
    fn is_sound(&self) -> bool {
        let mut directions = self.directions.chunks_exact(self.values.len());
        self.values.iter().all(|value| value.is_finite())
            && directions.all(|direction| (dot(direction, direction) - 1.0).abs() < 1e-11)
    }

    /// Jacobi's cyclic rotations. They are slower than the QR algorithm, but do not break down
    /// where an eigenvalue is repeated many times, as in the covariance of 0/1 data.
    fn by_jacobi(matrix: &[f64], dim: usize) -> Self {
        const MOST_SWEEPS: usize = 60;
        let mut matrix = DMatrix::from_row_slice(dim, dim, matrix);
        let mut directions = DMatrix::identity(dim, dim);
        let negligible = f64::EPSILON * f64::EPSILON.sqrt() * matrix.amax();
        for _ in 0..MOST_SWEEPS {
            let mut is_diagonal = true;
            for (a, b) in (0..dim).flat_map(|b| (0..b).map(move |a| (a, b))) {
                let coupling = matrix[(a, b)];
                if coupling.abs() <= negligible {
                    continue;
                }
                is_diagonal = false;
                let angle = (2.0 * coupling / (matrix[(b, b)] - matrix[(a, a)])).atan() / 2.0;
                let (sin, cos) = angle.sin_cos();
                let turn = |x: f64, y: f64| (cos * x - sin * y, sin * x + cos * y);
                for i in 0..dim {
                    (matrix[(i, a)], matrix[(i, b)]) = turn(matrix[(i, a)], matrix[(i, b)]);
                    (directions[(i, a)], directions[(i, b)]) =
                        turn(directions[(i, a)], directions[(i, b)]);
                }
                for i in 0..dim {
                    (matrix[(a, i)], matrix[(b, i)]) = turn(matrix[(a, i)], matrix[(b, i)]);
                }
                (matrix[(a, b)], matrix[(b, a)]) = (0.0, 0.0);
            }
            if is_diagonal {
                break;
            }
        }
        Self::sorted(matrix.diagonal().as_slice(), directions.as_slice())
    }

    /// The axes of `root · rootᵀ`. Forming that product would lose its small eigenvalues.
    pub fn of_root(root: &[f64], dim: usize) -> Result<Self> {
        let is_finite = root.iter().all(|value| value.is_finite());
        let solve = || {
            DMatrix::from_row_slice(dim, dim, root).try_svd_unordered(
                true,
                false,
                5.0 * f64::EPSILON,
                1000 * dim,
            )
        };
        let svd = is_finite.then(solve).flatten().ok_or_else(overflow)?;
        let squares = svd.singular_values.map(|value| value * value);
        Ok(Self::sorted(squares.as_slice(), svd.u.ok_or_else(overflow)?.as_slice()))
    }

    fn sorted(values: &[f64], columns: &[f64]) -> Self {
        let dim = values.len();
        let mut order: Vec<usize> = (0..dim).collect();
        order.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
        let mut directions = Vec::with_capacity(dim * dim);
        order.iter().for_each(|&axis| directions.extend_from_slice(&columns[axis * dim..][..dim]));
        Self { values: order.iter().map(|&axis| values[axis]).collect(), directions }
    }

    /// The directions, each scaled by a function of its eigenvalue.
    pub fn scaled(&self, scale: impl Fn(f64) -> f64) -> Vec<f64> {
        let mut rows = self.directions.clone();
        for (row, &value) in rows.chunks_exact_mut(self.values.len()).zip(&self.values) {
            let factor = scale(value);
            row.iter_mut().for_each(|x| *x *= factor);
        }
        rows
    }

    /// The map under which the ellipsoid of these axes becomes the unit ball.
    pub fn whitening(&self) -> Vec<f64> {
        self.scaled(|value| 1.0 / value.sqrt())
    }

    /// The matrix that has these axes, exactly symmetric.
    pub fn matrix(&self) -> Vec<f64> {
        let dim = self.values.len();
        scatter(self.scaled(f64::sqrt).chunks_exact(dim), &vec![0.0; dim], 1.0)
    }
}

pub(crate) fn overflow() -> Error {
    Error::Invalid(
        "the coordinates span too many orders of magnitude: a squared distance overflowed float64"
            .into(),
    )
}
