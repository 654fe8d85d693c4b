//! Checked input: rows of finite coordinates whose squared distances cannot overflow.

use std::borrow::Cow;

use ndarray::{Array2, ArrayView2};

use crate::base::error::{Result, ensure};
use crate::base::memory::{check_fits, zeroed};
use crate::base::run::Run;

/// The largest magnitude of a coordinate. Sums of squared distances stay finite below it.
pub const MAX_COORDINATE: f64 = 1e145;
/// The most points in one cloud, or queries in one call.
pub const MAX_POINTS: usize = 2_000_000_000;
/// The most coordinates of a point.
pub const MAX_DIMENSION: usize = 100_000;

/// Coordinates that one task of a plain pass over the input handles.
pub(crate) const VALUES_PER_TASK: usize = 1 << 17;

/// A type in which coordinates can be given: `f64`, or `f32`, which widens without loss.
pub trait Coordinate: Copy + Into<f64> + Send + Sync + sealed::Sealed + 'static {}
impl Coordinate for f64 {}
impl Coordinate for f32 {}

mod sealed {
    use std::borrow::Cow;

    pub enum Values<'a> {
        Float64(Cow<'a, [f64]>),
        Float32(Cow<'a, [f32]>),
    }

    pub trait Sealed: bytemuck::Pod {
        fn tagged(values: Cow<[Self]>) -> Values;
    }

    impl Sealed for f64 {
        fn tagged(values: Cow<[Self]>) -> Values {
            Values::Float64(values)
        }
    }

    impl Sealed for f32 {
        fn tagged(values: Cow<[Self]>) -> Values {
            Values::Float32(values)
        }
    }
}

/// Row-major points, borrowed where the caller's layout allows it.
#[derive(Debug, Clone)]
pub(crate) struct Points<'a, T: Clone = f64> {
    values: Cow<'a, [T]>,
    dim: usize,
}

impl<'a, T: Coordinate> Points<'a, T> {
    /// A cloud of at least one point.
    pub fn cloud(array: ArrayView2<'a, T>, run: &Run) -> Result<Self> {
        ensure!(array.nrows() > 0, "X is empty: it needs at least one point");
        Self::checked("X", array, run)
    }

    /// Any number of queries for a cloud of dimension `dim`.
    pub fn queries(array: ArrayView2<'a, T>, dim: usize, run: &Run) -> Result<Self> {
        Self::in_dimension("queries", array, dim, run)
    }

    pub fn in_dimension(
        name: &str,
        array: ArrayView2<'a, T>,
        dim: usize,
        run: &Run,
    ) -> Result<Self> {
        let got = array.ncols();
        ensure!(got == dim, "{name} must have dimension {dim}, as the points do, got {got}");
        Self::checked(name, array, run)
    }

    pub fn checked(name: &str, array: ArrayView2<'a, T>, run: &Run) -> Result<Self> {
        check_shape_of::<T>(name, array.dim())?;
        let values =
            array.to_slice().map_or_else(|| array.iter().copied().collect(), Cow::Borrowed);
        let points = Self { values, dim: array.ncols() };
        if !points.are_usable(run)? {
            for (position, &value) in points.values.iter().enumerate() {
                check_coordinate(name, position / points.dim, value.into())?;
            }
        }
        Ok(points)
    }

    /// Whether every coordinate is finite and within the limit.
    pub fn are_usable(&self, run: &Run) -> Result<bool> {
        // There is no early exit, so that the loop is vectorised.
        let are_usable =
            |values: &[T]| Ok(values.iter().fold(true, |all, &x| all & usable(x.into())));
        Ok(!run.map(self.values.chunks(VALUES_PER_TASK), are_usable)?.contains(&false))
    }

    pub fn len(&self) -> usize {
        self.values.len() / self.dim
    }

    pub fn dim(&self) -> usize {
        self.dim
    }

    pub fn values(&self) -> &[T] {
        &self.values
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[T] {
        &self.values[row * self.dim..][..self.dim]
    }

    pub fn rows(&self) -> std::slice::ChunksExact<'_, T> {
        self.values.chunks_exact(self.dim)
    }

    /// A copy of the given rows.
    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Points<'static> {
        let mut values = Vec::<f64>::new();
        rows.into_iter().for_each(|row| values.extend(self.row(row).iter().map(|&x| x.into())));
        Points::trusted(values, self.dim)
    }

    pub fn borrowed(&self) -> Points<'_, T> {
        Points { values: Cow::Borrowed(&self.values), dim: self.dim }
    }

    /// The points in float64, copied only if they are not.
    pub fn widened(self, run: &Run) -> Result<Points<'a>> {
        self.tagged().widened(run)
    }

    /// The points in their own width and owned, copied only if they are not.
    pub fn kept(self, run: &Run) -> Result<AnyPoints<'static>> {
        let values = match self.values {
            Cow::Owned(values) => values,
            Cow::Borrowed(values) => copy::<T, T>(values, run)?,
        };
        Ok(Points::<T> { values: values.into(), dim: self.dim }.tagged())
    }

    fn tagged(self) -> AnyPoints<'a> {
        let dim = self.dim;
        match T::tagged(self.values) {
            sealed::Values::Float64(values) => AnyPoints::Float64(Points { values, dim }),
            sealed::Values::Float32(values) => AnyPoints::Float32(Points { values, dim }),
        }
    }
}

impl<'a> Points<'a> {
    /// Points that were computed from checked ones.
    pub fn trusted(values: impl Into<Cow<'a, [f64]>>, dim: usize) -> Self {
        Self { values: values.into(), dim }
    }

    pub fn into_owned(self) -> Points<'static> {
        Points::trusted(self.values.into_owned(), self.dim)
    }

    pub fn view(&self) -> ArrayView2<'_, f64> {
        ArrayView2::from_shape((self.len(), self.dim), &self.values).expect("rows are whole")
    }

    pub fn into_values(self) -> Vec<f64> {
        self.values.into_owned()
    }

    pub fn into_matrix(self) -> Array2<f64> {
        matrix(self.values.into_owned(), self.dim)
    }
}

/// Points whose width is known only at run time.
#[derive(Debug)]
pub(crate) enum AnyPoints<'a> {
    Float64(Points<'a>),
    Float32(Points<'a, f32>),
}

impl<'a> AnyPoints<'a> {
    pub fn len(&self) -> usize {
        match self {
            Self::Float64(points) => points.len(),
            Self::Float32(points) => points.len(),
        }
    }

    #[inline(always)]
    pub fn dim(&self) -> usize {
        match self {
            Self::Float64(points) => points.dim,
            Self::Float32(points) => points.dim,
        }
    }

    /// A row in float64, for which `buffer` may be used.
    #[inline(always)]
    pub fn row<'r>(&'r self, row: usize, buffer: &'r mut Vec<f64>) -> &'r [f64] {
        match self {
            Self::Float64(points) => points.row(row),
            Self::Float32(points) => {
                buffer.resize(points.dim, 0.0);
                buffer.iter_mut().zip(points.row(row)).for_each(|(slot, &x)| *slot = x.into());
                buffer
            }
        }
    }

    pub fn borrowed(&self) -> AnyPoints<'_> {
        match self {
            Self::Float64(points) => AnyPoints::Float64(points.borrowed()),
            Self::Float32(points) => AnyPoints::Float32(points.borrowed()),
        }
    }

    /// The points in float64, copied only if they are not.
    pub fn widened(self, run: &Run) -> Result<Points<'a>> {
        match self {
            Self::Float64(points) => Ok(points),
            Self::Float32(points) => Ok(Points::trusted(copy(&points.values, run)?, points.dim)),
        }
    }
}

fn copy<T, U>(values: &[T], run: &Run) -> Result<Vec<U>>
where
    T: Copy + Into<U> + Sync,
    U: Coordinate,
{
    let mut copy = zeroed::<U>(values.len())?;
    run.fill(&mut copy, VALUES_PER_TASK, |place| values[place].into())?;
    Ok(copy)
}

/// Refuses an array past the limits before anything reads or copies it.
pub(crate) fn check_shape(name: &str, shape: (usize, usize)) -> Result<()> {
    check_shape_of::<f64>(name, shape)
}

/// The array must fit with one copy, the least that any job makes. Larger needs are checked
/// where they arise.
fn check_shape_of<T>(name: &str, (len, dim): (usize, usize)) -> Result<()> {
    ensure!(
        (1..=MAX_DIMENSION).contains(&dim),
        "{name} must have between 1 and {MAX_DIMENSION} columns, got {dim}"
    );
    ensure!(len <= MAX_POINTS, "{name} may have at most {MAX_POINTS} rows, got {len}");
    check_fits(2.0 * len as f64 * (dim * size_of::<T>()) as f64, "work on tiles of the cloud")
}

fn usable(value: f64) -> bool {
    value.abs() <= MAX_COORDINATE
}

#[inline]
pub(crate) fn check_coordinate(name: &str, row: usize, value: f64) -> Result<()> {
    ensure!(value.is_finite(), "{name} must be finite, but row {row} holds {value}");
    ensure!(
        usable(value),
        "{name} holds {value:e} in row {row}, and squared distances would overflow: \
         rescale so that no magnitude exceeds {MAX_COORDINATE:e}"
    );
    Ok(())
}

/// Shapes row-major values as a matrix.
pub(crate) fn matrix<T>(values: Vec<T>, columns: usize) -> Array2<T> {
    Array2::from_shape_vec((values.len() / columns, columns), values).expect("rows are whole")
}
