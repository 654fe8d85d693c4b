//! Keeps the lowest values of all parts, exactly, while no machine sees them all.
//!
//! This is radix selection. A value and its row make one integer key. In each round every part
//! counts its keys in the bins of a window, and the window shrinks to the bin that holds the cut.

use crate::base::error::{Error, Result, ensure};

const BIN_BITS: u32 = 12;
const SIGN: u64 = 1 << 63;

/// The last value that stays, and the last row that stays with that value.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Cut {
    /// The largest value that stays.
    pub value: f64,
    /// Of the rows with that value, the last that stays.
    pub last_row: u64,
}

impl Cut {
    /// Whether the value in this row stays. NaN never does.
    pub fn keeps(self, value: f64, row: u64) -> bool {
        value < self.value || (value == self.value && row <= self.last_row)
    }

    /// An integer that sorts as `(value, last_row)` does.
    fn key(self) -> u128 {
        // Adding zero turns -0 into 0.
        let bits = (self.value + 0.0).to_bits();
        let ordered = if bits & SIGN == 0 { bits | SIGN } else { !bits };
        u128::from(ordered) << 64 | u128::from(self.last_row)
    }

    fn from_key(key: u128) -> Self {
        let ordered = (key >> 64) as u64;
        let bits = if ordered & SIGN == 0 { !ordered } else { ordered ^ SIGN };
        Self { value: f64::from_bits(bits), last_row: key as u64 }
    }
}

/// The keys from `first` to `last`, both included.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Window {
    /// The lowest key.
    pub first: u128,
    /// The highest key.
    pub last: u128,
}

/// Some keys that lie close together.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bin {
    /// How many they are.
    pub count: u64,
    /// The smallest window that holds them.
    pub keys: Window,
}

impl Window {
    /// One part's step: the bins of this window that its `(value, row)` pairs fall in. NaN is
    /// left out.
    pub fn tally(self, values: impl IntoIterator<Item = (f64, u64)>) -> Vec<Bin> {
        let numbers = values.into_iter().filter(|(value, _)| !value.is_nan());
        let keys = numbers.map(|(value, last_row)| Cut { value, last_row }.key());
        self.merged(keys.map(|key| Bin { count: 1, keys: Self { first: key, last: key } }))
    }

    /// Those of `bins` that start in this window, added up by its own bins, in ascending order.
    fn merged(self, bins: impl Iterator<Item = Bin>) -> Vec<Bin> {
        let width = self.last.saturating_sub(self.first);
        let shift = width.bit_width().saturating_sub(BIN_BITS);
        let empty = Bin { count: 0, keys: Self { first: u128::MAX, last: 0 } };
        let mut totals = vec![empty; 1 << BIN_BITS];
        for bin in bins.filter(|bin| (self.first..=self.last).contains(&bin.keys.first)) {
            let total = &mut totals[((bin.keys.first - self.first) >> shift) as usize];
            total.count += bin.count;
            total.keys.first = total.keys.first.min(bin.keys.first);
            total.keys.last = total.keys.last.max(bin.keys.last);
        }
        totals.retain(|total| total.count > 0);
        totals
    }
}

/// The search for a [`Cut`]. At a tie the lower row stays.
///
/// ```
/// use nearmass::parts::{Narrowed, Selection};
///
/// let parts = [[(0.5, 0), (0.25, 1)], [(0.5, 2), (9.0, 3)]];
/// let mut selection = Selection::lowest(2);
/// let cut = loop {
///     match selection.narrow(parts.iter().flat_map(|&part| selection.window.tally(part)))? {
///         Narrowed::Found(cut) => break cut,
///         Narrowed::Open(narrower) => selection = narrower,
///     }
/// };
/// assert!(cut.keeps(0.5, 0) && !cut.keeps(0.5, 2));
/// # Ok::<(), nearmass::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Selection {
    /// Where the cut lies.
    pub window: Window,
    /// How many keys of the window stay.
    pub count: u64,
}

/// How far a [`Selection`] has come after a round.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Narrowed {
    /// It needs another round.
    Open(Selection),
    /// It is over.
    Found(Cut),
}

impl Selection {
    /// Starts to look for the `count` lowest values.
    pub fn lowest(count: u64) -> Self {
        Self { window: Window { first: 0, last: u128::MAX }, count }
    }

    /// Ends a round, with what [`Window::tally`] gave for all parts.
    ///
    /// # Errors
    /// If the count is 0 or more than the parts hold, or a row occurs twice.
    pub fn narrow(self, bins: impl IntoIterator<Item = Bin>) -> Result<Narrowed> {
        ensure!(self.count > 0, "at least one value must stay");
        let mut count = self.count;
        for bin in self.window.merged(bins.into_iter()) {
            if count == bin.count {
                return Ok(Narrowed::Found(Cut::from_key(bin.keys.last)));
            }
            if count < bin.count {
                ensure!(bin.keys.first < bin.keys.last, "a row occurs twice");
                return Ok(Narrowed::Open(Self { window: bin.keys, count }));
            }
            count -= bin.count;
        }
        Err(Error::Invalid(format!("the parts hold {count} values fewer than are to stay")))
    }
}
