//! Merges the exact copies of each point.

use crate::base::error::Result;
use crate::base::memory::zeroed;
use crate::base::points::{Points, VALUES_PER_TASK};
use crate::base::run::Run;

/// Rows are sorted in classes by their hash, one class in each task, of about this many rows.
const ROWS_PER_CLASS: usize = 1 << 12;

/// The distinct points of a cloud.
pub(crate) struct Distinct {
    /// The first row of each, ascending.
    pub firsts: Vec<u32>,
    /// The place of each row's point among them.
    pub places: Vec<u64>,
}

impl Distinct {
    /// `None` if no point occurs twice.
    pub fn of(points: &Points, run: &Run) -> Result<Option<Self>> {
        let mut copies = find_copies(points, run)?;
        if copies.is_empty() {
            return Ok(None);
        }
        copies.sort_unstable();
        let mut firsts = Vec::with_capacity(points.len() - copies.len());
        let mut places = zeroed::<u64>(points.len())?;
        let mut copies = copies.into_iter().peekable();
        for row in 0..points.len() as u32 {
            places[row as usize] = match copies.next_if(|&(copy, _)| copy == row) {
                Some((_, first)) => places[first as usize],
                None => {
                    firsts.push(row);
                    firsts.len() as u64 - 1
                }
            };
        }
        Ok(Some(Self { firsts, places }))
    }
}

/// Each row that repeats an earlier one, with the first of them.
fn find_copies(points: &Points, run: &Run) -> Result<Vec<(u32, u32)>> {
    let step = VALUES_PER_TASK.div_ceil(points.dim());
    let mut hashes = zeroed::<u32>(points.len())?;
    run.fill(&mut hashes, step, |row| hash(points.row(row).iter().copied()))?;

    let class_count = (points.len() / ROWS_PER_CLASS).next_power_of_two().min(256);
    let class_of = |hash: u32| hash as usize & (class_count - 1);
    let mut sizes = vec![0; class_count];
    hashes.iter().for_each(|&hash| sizes[class_of(hash)] += 1);
    // One large buffer goes back to the system afterwards, where many small ones would not.
    let mut keys = zeroed::<u64>(points.len())?;
    let mut rest = &mut keys[..];
    let mut classes: Vec<&mut [u64]> =
        sizes.iter().map(|&size| rest.split_off_mut(..size).unwrap_or_default()).collect();
    for (row, hash) in hashes.into_iter().enumerate() {
        let class = class_of(hash);
        sizes[class] -= 1;
        classes[class][sizes[class]] = u64::from(hash) << 32 | row as u64;
    }

    let point = |key: u64| points.row(key as u32 as usize);
    let found = run.map(classes.into_iter(), |keys| {
        keys.sort_unstable();
        let mut copies = Vec::new();
        for alike in keys.chunk_by_mut(|a, b| a >> 32 == b >> 32).filter(|keys| keys.len() > 1) {
            // The sort is stable, so the first row of equal points stays first.
            alike.sort_by(|&a, &b| point(a).partial_cmp(point(b)).expect("points are finite"));
            for equal in alike.chunk_by(|&a, &b| point(a) == point(b)) {
                copies.extend(equal[1..].iter().map(|&key| (key as u32, equal[0] as u32)));
            }
        }
        Ok(copies)
    })?;
    Ok(found.concat())
}

/// Evenly spread, and the same for equal points.
#[inline(always)]
pub(crate) fn hash(point: impl Iterator<Item = f64>) -> u32 {
    const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
    let mix = |word: u64| (word ^ word >> 32).wrapping_mul(GOLDEN);
    // Adding 0 turns -0 into 0, which it equals.
    (mix(point.fold(GOLDEN, |state, x| mix(state ^ (x + 0.0).to_bits()))) >> 32) as u32
}
