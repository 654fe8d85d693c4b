//! Finds the lowest values of a long list by selection, without sorting or copying it.

use fearless_simd::{dispatch, f64x8, prelude::*, u32x8};
use serde::{Deserialize, Serialize};

use crate::base::error::Result;
use crate::base::run::{Run, ranges};
use crate::kernel::select::select;
use crate::kernel::{Ids, LANES, bits, first_lanes, pack};

const VALUES_PER_TASK: usize = 1 << 16;
/// Values sampled to bracket the cut.
const SAMPLE: usize = 4096;

/// The last value that stays, and the last row that stays with that value.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Cut {
    pub value: f64,
    pub last_row: u64,
}

impl Cut {
    /// Keeps everything.
    pub const NONE: Self = Self { value: f64::INFINITY, last_row: u64::MAX };

    /// Keeps the values up to this one.
    pub fn at(value: f64) -> Self {
        Self { value, ..Self::NONE }
    }

    /// Keeps the `count` lowest values; at a tie, those of the lower `row(position)`.
    pub fn lowest(
        values: &[f64],
        count: usize,
        row: impl Fn(usize) -> u32,
        run: &Run,
    ) -> Result<Self> {
        if count >= values.len() {
            return Ok(Self::NONE);
        }
        let (value, less, is_last_of_its_kind) = ranked(values, count - 1, run)?;
        if is_last_of_its_kind {
            return Ok(Self::at(value));
        }
        let mut tied: Vec<u32> =
            (0..values.len()).filter(|&position| values[position] == value).map(row).collect();
        Ok(Self { value, last_row: (*tied.select_nth_unstable(count - 1 - less).1).into() })
    }

    /// The same cut for a part of the rows, of which `early` are no later than the last row.
    pub fn in_part(self, early: u64) -> Self {
        match early.checked_sub(1) {
            Some(last_row) => Self { last_row, ..self },
            None => Self::at(self.value.next_down()),
        }
    }

    /// NaN never stays.
    #[inline(always)]
    pub fn keeps(self, value: f64, row: u32) -> bool {
        (value < self.value) | ((value == self.value) & (u64::from(row) <= self.last_row))
    }

    /// [`Self::keeps`] for eight values.
    #[inline(always)]
    pub fn kept_lanes<S: Simd>(self, values: f64x8<S>, rows: &Ids) -> u8 {
        let last_row = u32::try_from(self.last_row).unwrap_or(u32::MAX);
        let is_early =
            u32x8::load_array_ref(values.simd, rows).simd_le(last_row).to_bitmask() as u8;
        bits(values.simd_lt(self.value)) | (bits(values.simd_eq(self.value)) & is_early)
    }
}

/// The value at `rank`, how many are less, and whether all its equals come before it.
fn ranked(values: &[f64], rank: usize, run: &Run) -> Result<(f64, usize, bool)> {
    let mut bracket = bracket(values, rank, run);
    loop {
        let parts = run.map(ranges(values.len(), VALUES_PER_TASK), |range| {
            Ok(dispatch!(run.level, simd => sift(simd, &values[range], bracket)))
        })?;
        let below: usize = parts.iter().map(|part| part.0).sum();
        let inside = parts.into_iter().map(|part| part.1).collect::<Vec<_>>().concat();
        if (below..below + inside.len()).contains(&rank) {
            let (value, less) = value_at(&inside, rank - below, run);
            let equal = inside.iter().filter(|&&other| other == value).count();
            return Ok((value, below + less, below + less + equal == rank + 1));
        }
        bracket = [f64::NEG_INFINITY, f64::INFINITY];
    }
}

/// Two sample quantiles that very probably enclose the rank.
fn bracket(values: &[f64], rank: usize, run: &Run) -> [f64; 2] {
    let mut bracket = [f64::NEG_INFINITY, f64::INFINITY];
    if values.len() >= 4 * SAMPLE {
        // An odd step meets every lane of a leaf.
        let sample: Vec<f64> =
            values.iter().copied().step_by((values.len() / SAMPLE) | 1).collect();
        let share = rank as f64 / values.len() as f64;
        let (middle, count) = (share * sample.len() as f64, sample.len() as f64);
        let margin = 4.0 * (count * share * (1.0 - share)).sqrt() + 4.0;
        for (end, place) in bracket.iter_mut().zip([middle - margin, middle + margin]) {
            if (0.0..count).contains(&place) {
                *end = value_at(&sample, place as usize, run).0;
            }
        }
    }
    bracket
}

fn value_at(values: &[f64], rank: usize, run: &Run) -> (f64, usize) {
    let mut buffer = [values, &[0.0; LANES]].concat();
    dispatch!(run.level, simd => select(simd, &mut buffer, values.len(), rank))
}

/// How many values lie below the bracket, and those that lie in it.
#[inline(always)]
fn sift<S: Simd>(simd: S, values: &[f64], [low, high]: [f64; 2]) -> (usize, Vec<f64>) {
    let (blocks, rest) = values.as_chunks::<LANES>();
    let mut last = [0.0; LANES];
    last[..rest.len()].copy_from_slice(rest);
    let (mut below, mut inside, mut len) = (0, Vec::new(), 0);
    for (block, lanes) in
        blocks.iter().map(|block| (block, u8::MAX)).chain([(&last, first_lanes(rest.len()))])
    {
        if inside.len() < len + LANES {
            inside.resize(2 * len + 1024, 0.0);
        }
        let block = f64x8::load_array_ref(simd, block);
        let is_below = bits(block.simd_lt(low)) & lanes;
        let chosen = bits(block.simd_le(high)) & lanes & !is_below;
        pack(simd, block, chosen, &mut inside[len..]);
        below += is_below.count_ones() as usize;
        len += chosen.count_ones() as usize;
    }
    inside.truncate(len);
    (below, inside)
}
