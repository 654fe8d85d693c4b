//! What workers keep and send to each other.

use std::any::Any;
use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex};

use bytemuck::{Pod, bytes_of_mut, cast_slice, cast_slice_mut};
use ndarray::ArrayView2;
use once_cell::race::OnceBox;

use crate::base::error::Result;
use crate::base::memory::zeroed;
use crate::base::points::{Points, VALUES_PER_TASK, check_shape};
use crate::base::run::Run;
use crate::kernel::LANES;
use crate::measure::Neighborhoods;
use crate::search::{Index, Method};
use crate::tree::{Side, Tree};

/// Some points of a cloud, values for them, or both.
///
/// A point's *place* is its position in the table, and its *row* is its position in the cloud.
#[derive(Default)]
pub struct Table {
    dim: usize,
    /// Empty where the index holds the points.
    coordinates: Vec<f64>,
    index: Option<Arc<Index>>,
    /// Those of points ascend, so that ties fall as in the whole cloud. Empty where the rows are
    /// the places.
    pub(crate) rows: Vec<u64>,
    /// As many words for each point.
    pub(crate) words: Vec<u64>,
    positions: OnceBox<Vec<u32>>,
    /// What a worker has derived from the table, for as long as it stays in its memory.
    pub(crate) derived: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Table {
    /// A copy of a chunk of a cloud. Its rows need not be finite.
    ///
    /// # Errors
    /// If it is past the limits of one array, or the run is cancelled.
    pub fn of_chunk(points: ArrayView2<f64>, run: &Run) -> Result<Self> {
        check_shape("X", points.dim())?;
        let (dim, standard) = (points.ncols(), points.as_standard_layout());
        let values = standard.as_slice().expect("the layout is standard");
        let mut copy = zeroed::<f64>(values.len())?;
        run.fill(&mut copy, VALUES_PER_TASK, |place| values[place])?;
        Ok(Self::of_points(Points::trusted(copy, dim)))
    }

    pub(crate) fn of_points(points: Points) -> Self {
        Self { dim: points.dim(), coordinates: points.into_values(), ..Self::default() }
    }

    pub(crate) fn of_words(words: Vec<u64>) -> Self {
        Self { words, ..Self::default() }
    }

    pub(crate) fn of_values<T: Pod>(values: Vec<T>) -> Self {
        Self::of_words(bytemuck::cast_vec(values))
    }

    /// The same points with other values.
    pub(crate) fn with_words(&self, words: Vec<u64>) -> Self {
        let (coordinates, index) = (self.coordinates.clone(), self.index.clone());
        Self { dim: self.dim, coordinates, index, rows: self.rows.clone(), ..Self::of_words(words) }
    }

    /// The number of points.
    pub(crate) fn len(&self) -> usize {
        self.index().map_or(self.coordinates.len() / self.dim.max(1), |index| index.shape().0)
    }

    pub(crate) fn dim(&self) -> usize {
        self.dim
    }

    pub(crate) fn row(&self, place: usize) -> u64 {
        self.rows.get(place).copied().unwrap_or(place as u64)
    }

    /// How many of the points have a lower row than this.
    pub(crate) fn rows_before(&self, row: u64) -> usize {
        if self.rows.is_empty() {
            self.len().min(row as usize)
        } else {
            self.rows.partition_point(|&own| own < row)
        }
    }

    pub(crate) fn values<T: Pod>(&self) -> &[T] {
        cast_slice(&self.words)
    }

    pub(crate) fn points(&self, run: &Run) -> Result<Points<'_>> {
        match self.index() {
            Some(index) => index.tree().points(run),
            None => Ok(Points::trusted(&self.coordinates, self.dim)),
        }
    }

    /// Only an indexed table with at least one point has one.
    pub(crate) fn index(&self) -> Option<&Arc<Index>> {
        self.index.as_ref()
    }

    /// The box round the points of the index.
    pub(crate) fn bounds(&self) -> Option<Vec<Side>> {
        self.index().map(|index| index.tree().sides(0).to_vec())
    }

    /// The place of the point at each position in the index's tree.
    pub(crate) fn places(&self) -> &[u32] {
        self.index().map_or(&[], |index| &index.tree().order()[..self.len()])
    }

    /// The position of each point in the index's tree.
    pub(crate) fn positions(&self) -> &[u32] {
        self.positions.get_or_init(|| {
            let mut positions = vec![0; self.places().len()];
            self.places().iter().zip(0..).for_each(|(&place, at)| positions[place as usize] = at);
            Box::new(positions)
        })
    }

    /// The distance from each centre to the last of its `count` nearest indexed points; infinite if
    /// those are too few.
    pub(crate) fn reaches(&self, centers: &Points, count: usize, run: &Run) -> Result<Vec<f64>> {
        match self.index().filter(|_| self.len() >= count) {
            Some(index) => Neighborhoods::of(index, count, Some(centers)).radii(run),
            None => Ok(vec![f64::INFINITY; centers.len()]),
        }
    }

    /// The same table, with its points in an index.
    pub(crate) fn indexed(self: Arc<Self>, run: &Run) -> Result<Arc<Self>> {
        if self.index.is_some() || self.len() == 0 {
            return Ok(self);
        }
        let (dim, index) = (self.dim, Index::of(&self.points(run)?, Method::Auto, run)?);
        let (rows, words) = match Arc::try_unwrap(self) {
            Ok(table) => (table.rows, table.words),
            Err(shared) => (shared.rows.clone(), shared.words.clone()),
        };
        Ok(Arc::new(Self { dim, index: Some(Arc::new(index)), rows, ..Self::of_words(words) }))
    }

    /// The points at these places, with their rows and values.
    pub(crate) fn select(&self, places: &[u32], run: &Run) -> Result<Self> {
        Self::assemble(&[self], places.len(), |number| (0, places[number] as usize), run)
    }

    /// `len` points of these tables. `source` tells the table and the place of each.
    pub(crate) fn assemble(
        tables: &[&Self],
        len: usize,
        source: impl Fn(usize) -> (usize, usize) + Sync,
        run: &Run,
    ) -> Result<Self> {
        let dim = tables[0].dim;
        let widths = tables.iter().map(|table| table.words.len() / table.len().max(1));
        let width = widths.max().unwrap_or(0);
        let positions: Vec<&[u32]> = tables.iter().map(|table| table.positions()).collect();
        let (mut coordinates, mut rows) = (zeroed::<f64>(len * dim)?, zeroed::<u64>(len)?);

        let step = VALUES_PER_TASK.div_ceil(dim);
        let shares = coordinates.chunks_mut(step * dim).zip(rows.chunks_mut(step)).enumerate();
        let words = run.map(shares, |(share, (coordinates, rows))| {
            let mut words = Vec::with_capacity(rows.len() * width);
            for (offset, (point, row)) in coordinates.chunks_mut(dim).zip(rows).enumerate() {
                let (number, place) = source(share * step + offset);
                let table = tables[number];
                if let Some(index) = table.index() {
                    let stored = index.tree().point(positions[number][place] as usize);
                    point.iter_mut().zip(stored).for_each(|(slot, x)| *slot = x);
                } else {
                    let stored = &table.coordinates[place * dim..];
                    point.iter_mut().zip(stored).for_each(|(slot, &x)| *slot = x);
                }
                *row = table.row(place);
                words.extend(table.words[place * width..][..width].iter().copied());
            }
            Ok(words)
        })?;
        Ok(Self { dim, coordinates, rows, ..Self::of_words(words.concat()) })
    }

    /// All that is stored but for the lengths.
    fn arrays(&self) -> impl Iterator<Item = &[u8]> {
        let own = [cast_slice(&self.coordinates), cast_slice(&self.rows), cast_slice(&self.words)];
        own.into_iter().chain(self.index().into_iter().flat_map(|index| index.tree().arrays()))
    }

    /// About the bytes that the table takes, in memory or written.
    pub fn size(&self) -> usize {
        self.arrays().map(<[u8]>::len).sum()
    }

    /// Writes the table for the same version of the crate, on a machine of the same byte order.
    ///
    /// # Errors
    /// If the writer fails.
    pub fn write(&self, mut writer: impl Write) -> io::Result<()> {
        let indexed = self.index().map_or(0, |_| self.len());
        let lengths =
            [self.dim, self.coordinates.len(), self.rows.len(), self.words.len(), indexed];
        writer.write_all(cast_slice(&lengths))?;
        self.arrays().try_for_each(|array| writer.write_all(array))
    }

    /// Reads what [`Self::write`] wrote.
    ///
    /// # Errors
    /// If the reader fails or ends early, or memory is short.
    pub fn read(mut reader: impl Read) -> io::Result<Self> {
        fn array<T: Pod>(reader: &mut impl Read, len: usize) -> io::Result<Vec<T>> {
            let mut array = zeroed(len).map_err(io::Error::other)?;
            reader.read_exact(cast_slice_mut(&mut array)).map(|()| array)
        }
        let mut lengths = [0; 5];
        reader.read_exact(bytes_of_mut(&mut lengths))?;
        let [dim, coordinates, rows, words, indexed]: [usize; 5] = lengths;
        let mut table = Self {
            dim,
            coordinates: array(&mut reader, coordinates)?,
            rows: array(&mut reader, rows)?,
            ..Self::of_words(array(&mut reader, words)?)
        };
        if indexed > 0 {
            let tree =
                zeroed(indexed.div_ceil(LANES)).and_then(|ids| Tree::zeroed(indexed, dim, ids));
            let mut tree = tree.map_err(io::Error::other)?;
            tree.arrays_mut().into_iter().try_for_each(|array| reader.read_exact(array))?;
            table.index = Some(Arc::new(Index::of_tree(Arc::new(tree))));
        }
        Ok(table)
    }
}
