//! A cloud as its user hands it over: in chunks, of any size and in any order.

use std::path::Path;
use std::sync::Arc;

use ndarray::{Array2, ArrayView2};

use super::local::Local;
use super::table::Table;
use super::workers::{Kept, Workers};
use crate::base::error::{Error, Result, ensure};
use crate::base::points::matrix;
use crate::base::run::Run;

/// How much one task may take.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Room {
    /// Its most bytes, which may be infinite. A cloud that cannot keep to them is refused.
    pub bytes: f64,
    /// About the most points of a part, if that is fewer than the bytes allow.
    pub part_size: usize,
}

impl Room {
    /// The whole cloud is one part.
    pub const UNLIMITED: Self = Self { bytes: f64::INFINITY, part_size: usize::MAX };
    /// Larger parts save next to nothing on halos, and are slow to stop.
    pub(crate) const LARGEST_PART: usize = 3_000_000;
    /// A task with less room is mostly halo.
    const USEFUL_BYTES: f64 = 60e6;
    /// The bytes that a coordinator asks for in one round, however much room it has.
    const MOST_SENT: f64 = 1e9;
    /// A part also holds its halo, and parts are not quite even.
    const SLACK: f64 = 1.25;

    /// The room of each task, and how many run at once, where all together have `memory` bytes.
    pub(crate) fn shared(memory: f64, run: &Run) -> (Self, usize) {
        let tasks = ((memory / Self::USEFUL_BYTES) as usize).clamp(1, run.thread_count());
        (Self { bytes: memory / tasks as f64, part_size: Self::LARGEST_PART }, tasks)
    }

    /// About the most bytes that the work holds for each point, the point included.
    pub(crate) fn bytes_per_point(dim: usize, q: usize) -> f64 {
        32.0 * dim as f64 + 4.0 * q as f64 + 80.0
    }

    /// How many points the coordinator may hold at once, if those are enough for `q` neighbours.
    pub(crate) fn listed_points(self, dim: usize, q: usize) -> Result<usize> {
        let each = Self::bytes_per_point(dim, 0);
        // A neighbourhood that lies across a border comes from both sides.
        let needed = 2.0 * q as f64 * each;
        if needed > self.bytes {
            let (needed, room) = (needed / 1e6, self.bytes / 1e6);
            return Err(Error::TooLarge(format!(
                "q = {q} neighbours take about {needed:.0} MB in a task that has {room:.0} MB"
            )));
        }
        Ok((self.bytes.min(Self::MOST_SENT) / each) as usize)
    }

    /// The points of a part, in a search for `q` neighbours.
    pub(crate) fn points(self, dim: usize, q: usize) -> usize {
        let fitting = self.bytes / Self::bytes_per_point(dim, q) / Self::SLACK;
        self.part_size.min(fitting as usize).max(1)
    }
}

/// Chunks of points that workers keep. Their rows follow each other. A clone shares the chunks.
#[derive(Clone)]
pub struct Cloud {
    pub(crate) workers: Arc<dyn Workers>,
    pub(crate) room: Room,
    pub(crate) chunks: Vec<Kept>,
}

impl Cloud {
    /// An empty cloud that is worked on in one piece.
    pub fn in_memory() -> Self {
        Self::on(Arc::new(Local::in_memory()), Room::UNLIMITED, Vec::new())
    }

    /// An empty cloud that is worked on in about `memory` bytes, however large it grows.
    ///
    /// Its parts lie in a new folder in `parent` that no other user may enter. The folder goes with
    /// the cloud and its results.
    ///
    /// # Errors
    /// If the memory is not positive, or the folder cannot be made.
    pub fn in_folder(parent: &Path, memory: f64, run: &Run) -> Result<Self> {
        ensure!(memory > 0.0, "memory must be a positive number of bytes, got {memory}");
        let (room, tasks) = Room::shared(memory, run);
        Ok(Self::on(Arc::new(Local::in_folder(parent, tasks)?), room, Vec::new()))
    }

    /// A cloud on any workers, who already keep these tables from [`Table::of_chunk`].
    pub fn on(workers: Arc<dyn Workers>, room: Room, chunks: Vec<Kept>) -> Self {
        Self { workers, room, chunks }
    }

    /// Adds a copy of some rows. A chunk should take no more than a tenth of the memory.
    ///
    /// # Errors
    /// As for [`Table::of_chunk`], and if the workers have no room for it.
    pub fn push(&mut self, points: ArrayView2<f64>, run: &Run) -> Result<()> {
        self.chunks.push(self.workers.keep(Arc::new(Table::of_chunk(points, run)?))?);
        Ok(())
    }
}

/// A few numbers for each row of a [`Cloud`], which its workers keep.
pub struct Values {
    pub(crate) workers: Arc<dyn Workers>,
    pub(crate) chunks: Vec<Kept>,
    pub(crate) columns: usize,
}

impl Values {
    /// Those of the chunk with this number, from 0.
    ///
    /// # Errors
    /// If there is no such chunk, or it cannot be fetched.
    pub fn chunk(&self, number: usize) -> Result<Array2<f64>> {
        Ok(matrix(self.table(number)?.values().to_vec(), self.columns))
    }

    pub(crate) fn table(&self, number: usize) -> Result<Arc<Table>> {
        let count = self.chunks.len();
        ensure!(number < count, "the cloud has {count} chunks, and so no chunk {number}");
        self.workers.fetch(&self.chunks[number])
    }
}
