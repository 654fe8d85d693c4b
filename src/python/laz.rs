//! The LAZ codec of the `laz` crate, one chunk a task.
//!
//! Its own Python binding holds the GIL, and its threads neither obey a cap nor survive a fork.

use std::cell::Cell;
use std::io::{self, Cursor};
use std::panic::{self, AssertUnwindSafe};

use laz::laszip::{ChunkTable, ChunkTableEntry};
use laz::record::{
    LayeredPointRecordCompressor, LayeredPointRecordDecompressor, RecordCompressor,
    RecordDecompressor, SequentialPointRecordCompressor, SequentialPointRecordDecompressor,
};
use laz::{LazItemRecordBuilder, LazItemType, LazVlr};
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use super::{How, Vector};
use crate::base::error::{Error, Result};

/// How the records of one file are compressed.
#[pyclass(frozen)]
pub struct LazCodec(LazVlr);

#[pymethods]
impl LazCodec {
    /// From the payload of a file's "laszip encoded" record.
    #[new]
    fn new(description: &[u8]) -> PyResult<Self> {
        Ok(Self(guarded(|| LazVlr::from_buffer(description))?))
    }

    #[staticmethod]
    fn for_format(point_format: u8, extra_bytes: u16) -> PyResult<Self> {
        let items = || LazItemRecordBuilder::default_for_point_format_id(point_format, extra_bytes);
        Ok(Self(LazVlr::from_laz_items(guarded(items)?)))
    }

    fn description(&self) -> PyResult<Vec<u8>> {
        let mut payload = Vec::new();
        self.0.write_to(&mut payload)?;
        Ok(payload)
    }

    #[getter]
    fn record_size(&self) -> usize {
        self.0.items().iter().map(|item| usize::from(item.size())).sum()
    }

    /// The points in a chunk, or `None` where the table gives them.
    #[getter]
    fn chunk_size(&self) -> Option<u32> {
        (!self.0.uses_variable_size_chunks()).then(|| self.0.chunk_size())
    }

    /// The points and bytes of each chunk. The caller has checked the table's count of chunks.
    fn read_table(&self, bytes: &[u8]) -> PyResult<Vec<(u64, u64)>> {
        let has_counts = self.0.uses_variable_size_chunks();
        let table = guarded(|| ChunkTable::read(&mut Cursor::new(bytes), has_counts))?;
        Ok(table.into_iter().map(|entry| (entry.point_count, entry.byte_count)).collect())
    }

    fn write_table(&self, sizes: Vec<u64>) -> PyResult<Vec<u8>> {
        let mut table = ChunkTable::default();
        for byte_count in sizes {
            table.push(ChunkTableEntry { point_count: 0, byte_count });
        }
        let mut bytes = Vec::new();
        table.write_to(&mut bytes, &self.0)?;
        Ok(bytes)
    }

    /// The records of the chunks, each given with the count that it should hold.
    /// The caller compares the length of the result with those counts.
    fn decompress<'py>(
        &self,
        py: Python<'py>,
        chunks: Vec<(PyBackedBytes, usize)>,
        how: How,
    ) -> PyResult<Vector<'py, u8>> {
        let decompress = |(chunk, count): &(PyBackedBytes, usize)| {
            guarded(|| self.decompress_chunk(chunk, *count))
        };
        let records = how.run(py, |run| Ok(run.map(chunks.iter(), decompress)?.concat()))?;
        Ok(records.into_pyarray(py))
    }

    /// One chunk for each `chunk_size` records.
    fn compress(
        &self,
        py: Python,
        records: PyReadonlyArray1<u8>,
        how: How,
    ) -> PyResult<Vec<Vec<u8>>> {
        let chunks = records.as_slice()?.chunks(self.0.chunk_size() as usize * self.record_size());
        how.run(py, |run| run.map(chunks, |chunk| guarded(|| self.compress_chunk(chunk))))
    }
}

impl LazCodec {
    /// How many layers a chunk has: none before LAS 1.4's point formats.
    fn layer_count(&self) -> usize {
        let layers = |kind| match kind {
            LazItemType::Point14 => 9,
            LazItemType::RGB14 | LazItemType::WavePacket14 => 1,
            LazItemType::RGBNIR14 => 2,
            LazItemType::Byte14(count) => usize::from(count),
            _ => 0,
        };
        self.0.items().iter().map(|item| layers(item.item_type())).sum()
    }

    fn decompress_chunk(&self, chunk: &[u8], count: usize) -> laz::Result<Vec<u8>> {
        if self.layer_count() == 0 {
            self.decompress_pointwise(chunk, count)
        } else {
            self.decompress_layered(chunk)
        }
    }

    /// Such a chunk states no count, but its last record ends with its last byte.
    fn decompress_pointwise(&self, chunk: &[u8], count: usize) -> laz::Result<Vec<u8>> {
        let mut decoder = SequentialPointRecordDecompressor::new(chunk);
        decoder.set_fields_from(self.0.items())?;
        let (mut records, mut record) = (Vec::new(), vec![0; self.record_size()]);
        let promised = count.saturating_mul(record.len());
        while records.len() < promised || !decoder.get().is_empty() {
            if decoder.decompress_next(&mut record).is_err() {
                break;
            }
            append(&mut records, &record)?;
        }
        Ok(records)
    }

    /// Such a chunk holds its first record, its count, the size of each layer, and the layers.
    fn decompress_layered(&self, chunk: &[u8]) -> laz::Result<Vec<u8>> {
        let figures_end = self.record_size() + 4 * (1 + self.layer_count());
        let cut_short = || io::Error::other("a chunk is shorter than its layers");
        let figures = chunk.get(self.record_size()..figures_end).ok_or_else(cut_short)?;
        let mut figures = figures.as_chunks().0.iter().map(|bytes| u32::from_le_bytes(*bytes));
        let count = figures.next().ok_or_else(cut_short)?;
        // The decoder would allocate whatever these sizes say.
        if figures.map(u64::from).sum::<u64>() > (chunk.len() - figures_end) as u64 {
            return Err(cut_short().into());
        }
        let mut decoder = LayeredPointRecordDecompressor::new(Cursor::new(chunk));
        decoder.set_fields_from(self.0.items())?;
        let (mut records, mut record) = (Vec::new(), vec![0; self.record_size()]);
        for _ in 0..count {
            decoder.decompress_next(&mut record)?;
            append(&mut records, &record)?;
        }
        Ok(records)
    }

    fn compress_chunk(&self, records: &[u8]) -> laz::Result<Vec<u8>> {
        let mut encoder: Box<dyn RecordCompressor<Vec<u8>>> = if self.layer_count() == 0 {
            Box::new(SequentialPointRecordCompressor::new(Vec::new()))
        } else {
            Box::new(LayeredPointRecordCompressor::new(Vec::new()))
        };
        encoder.set_fields_from(self.0.items())?;
        encoder.compress_many(records)?;
        encoder.done()?;
        Ok(encoder.box_into_inner())
    }
}

/// Memory is taken as records appear, never on the word of a count.
fn append(records: &mut Vec<u8>, record: &[u8]) -> io::Result<()> {
    records.try_reserve(record.len())?;
    records.extend_from_slice(record);
    Ok(())
}

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Calls the codec, which panics on some damaged input. That becomes an error, and prints nothing.
fn guarded<T, E: std::fmt::Display>(call: impl FnOnce() -> std::result::Result<T, E>) -> Result<T> {
    IS_GUARDED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(call));
    IS_GUARDED.set(false);
    let cause = match outcome {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "they hold impossible values".to_string(),
    };
    Err(Error::Invalid(format!("its compressed points are damaged ({cause})")))
}

/// The hook belongs to this extension's own copy of the standard library.
pub(super) fn silence_guarded_panics() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |details| {
        if !IS_GUARDED.get() {
            report(details);
        }
    }));
}
