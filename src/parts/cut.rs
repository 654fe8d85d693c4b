//! Keeps the lowest values of all parts, exactly, while no machine sees them all.
//!
//! This is radix selection. A value and its row make one integer key. In each round every part
//! counts its keys in the bins of a window, and the window shrinks to the bin that holds the cut.

use serde::{Deserialize, Serialize};

use super::workers::{Kept, Request, Tables, Workers};
use crate::base::error::{Error, Result};
use crate::base::run::{Run, ranges};
use crate::measure::Cut;

const BIN_BITS: u32 = 12;
const SIGN: u64 = 1 << 63;
const KEYS_PER_TASK: usize = 1 << 18;

/// The cut after the `count` lowest values, which is at least 1. At a tie the lower row stays.
///
/// The values are the first of so many `columns`, and NaN is left out. Each table comes with what
/// is added to its rows.
pub(crate) fn lowest(
    workers: &(dyn Workers + 'static),
    tables: &[(Kept, u64)],
    columns: usize,
    mut count: u64,
    run: &Run,
) -> Result<Cut> {
    let mut window = Window { first: 0, last: u128::MAX };
    loop {
        let request = |(table, first_row): &(Kept, u64)| {
            (Tally { window, columns, first_row: *first_row }, vec![table.clone()])
        };
        let tallies = workers.ask(tables.iter().map(request), run)?;
        let mut bins = window.merged(tallies.into_iter().flat_map(|(bins, _)| bins)).into_iter();
        window = loop {
            match bins.next() {
                Some((size, keys)) if size == count => return Ok(cut_at(keys.last)),
                Some((size, keys)) if size > count => break keys,
                Some((size, _)) => count -= size,
                None => return Err(Error::Invalid(format!("the parts lack {count} values"))),
            }
        };
    }
}

/// An integer that sorts as `(value, row)` does.
fn key_of(value: f64, row: u64) -> u128 {
    // Adding zero turns -0 into 0.
    let bits = (value + 0.0).to_bits();
    let ordered = if bits & SIGN == 0 { bits | SIGN } else { !bits };
    u128::from(ordered) << 64 | u128::from(row)
}

fn cut_at(key: u128) -> Cut {
    let ordered = (key >> 64) as u64;
    let bits = if ordered & SIGN == 0 { !ordered } else { ordered ^ SIGN };
    Cut { value: f64::from_bits(bits), last_row: key as u64 }
}

/// The keys from `first` to `last`, both included.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Window {
    first: u128,
    last: u128,
}

/// How many keys lie close together, and the smallest window that holds them.
type Bin = (u64, Window);

impl Window {
    /// Those of `bins` that start in this window, added up by its own bins, in ascending order.
    fn merged(self, bins: impl Iterator<Item = Bin>) -> Vec<Bin> {
        let shift = (self.last - self.first).bit_width().saturating_sub(BIN_BITS);
        let mut totals = vec![(0, Self { first: u128::MAX, last: 0 }); 1 << BIN_BITS];
        for (size, keys) in bins.filter(|(_, keys)| (self.first..=self.last).contains(&keys.first))
        {
            let (total, all) = &mut totals[((keys.first - self.first) >> shift) as usize];
            *total += size;
            *all = Self { first: all.first.min(keys.first), last: all.last.max(keys.last) };
        }
        totals.retain(|&(total, _)| total > 0);
        totals
    }
}

/// Reads a table of values, and replies with its bins in the window.
#[derive(Serialize, Deserialize)]
pub(crate) struct Tally {
    window: Window,
    columns: usize,
    first_row: u64,
}

impl Request for Tally {
    const STAGE: &'static str = "ranking";
    type Reply = Vec<Bin>;

    fn answer(self, tables: Tables, run: &Run) -> Result<(Vec<Bin>, Tables)> {
        let values: &[f64] = tables[0].values();
        let shares = run.map(ranges(values.len() / self.columns, KEYS_PER_TASK), |places| {
            let numbers = places.filter(|place| !values[place * self.columns].is_nan());
            let row = |place: usize| self.first_row + tables[0].row(place);
            let keys = numbers.map(|place| key_of(values[place * self.columns], row(place)));
            Ok(self.window.merged(keys.map(|key| (1, Window { first: key, last: key }))))
        })?;
        Ok((self.window.merged(shares.into_iter().flatten()), Vec::new()))
    }
}
