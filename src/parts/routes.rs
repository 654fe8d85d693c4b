//! Rearranges points, and remembers how, so that their results can find the way back.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::table::Table;
use super::workers::{Request, Tables};
use crate::base::error::Result;
use crate::base::memory::zeroed;
use crate::base::points::VALUES_PER_TASK;
use crate::base::run::Run;
use crate::kernel::set_bits;
use crate::measure::Distinct;

/// The route of a point that went nowhere.
pub(super) const NOWHERE: u64 = u64::MAX;

/// The new place of each point. Empty if none has moved.
#[derive(Default)]
pub(crate) struct Routes(pub Vec<u64>);

/// Where the point at this place went, by the words of [`Routes`].
fn route_of(routes: &[u64], place: usize) -> u64 {
    routes.get(place).copied().unwrap_or(place as u64)
}

impl Routes {
    /// The routes of two moves in a row.
    pub(super) fn then(mut self, next: Self) -> Self {
        for route in self.0.iter_mut().filter(|route| **route != NOWHERE) {
            *route = route_of(&next.0, *route as usize);
        }
        if self.0.is_empty() { next } else { self }
    }

    pub(super) fn into_table(self) -> Arc<Table> {
        Arc::new(Table::of_words(self.0))
    }
}

/// Sorts places below `len`, each once.
pub(crate) fn ascending(places: impl Iterator<Item = u32>, len: usize) -> Vec<u32> {
    let mut blocks = vec![0u8; len.div_ceil(8)];
    places.for_each(|place| blocks[place as usize / 8] |= 1 << (place % 8));
    let starts = blocks.into_iter().zip((0..).step_by(8));
    starts
        .flat_map(|(block, start): (u8, u32)| set_bits(block).map(move |bit| start + bit as u32))
        .collect()
}

/// The points of at least one table in the order of their rows, each row once. The routes are those
/// of the tables' points, one table after the other.
pub(crate) fn union(mut tables: Tables, run: &Run) -> Result<(Arc<Table>, Routes)> {
    if tables.len() == 1 {
        return Ok((tables.remove(0), Routes::default()));
    }
    let tables: Vec<&Table> = tables.iter().map(Arc::as_ref).collect();
    let (mut entries, mut starts) = (Vec::new(), Vec::new());
    for (table, number) in tables.iter().zip(0u32..) {
        starts.push(entries.len());
        entries.extend((0..table.len()).map(|place| (table.row(place), number, place as u32)));
    }
    // This sort merges runs that already ascend.
    entries.sort_by_key(|&(row, ..)| row);
    let mut routes = zeroed::<u64>(entries.len())?;
    for (alike, route) in entries.chunk_by(|a, b| a.0 == b.0).zip(0..) {
        for &(_, number, place) in alike {
            routes[starts[number as usize] + place as usize] = route;
        }
    }
    entries.dedup_by_key(|&mut (row, ..)| row);
    let source = |place: usize| (entries[place].1 as usize, entries[place].2 as usize);
    Ok((Arc::new(Table::assemble(&tables, entries.len(), source, run)?), Routes(routes)))
}

/// The first row of each distinct point, and how many rows each stands for. Where a table has
/// values, they are such counts. No counts are given where it has neither those nor copies.
pub(super) fn merge_copies(table: Arc<Table>, run: &Run) -> Result<(Arc<Table>, Vec<u64>, Routes)> {
    let Some(distinct) = Distinct::of(&table.points(run)?, run)? else {
        let counts = table.words.clone();
        return Ok((table, counts, Routes::default()));
    };
    let mut counts = zeroed::<u64>(distinct.firsts.len())?;
    for (place, &route) in distinct.places.iter().enumerate() {
        counts[route as usize] += table.words.get(place).unwrap_or(&1);
    }
    Ok((Arc::new(table.select(&distinct.firsts, run)?), counts, Routes(distinct.places)))
}

/// Takes results one step back.
///
/// Reads routes and the results at their ends. Makes tables of the given sizes, which together have
/// a result for each route.
#[derive(Serialize, Deserialize)]
pub(crate) struct GoBack {
    pub(super) sizes: Vec<usize>,
    /// The numbers of one result. They are NaN for a point that went nowhere.
    pub(super) columns: usize,
}

impl Request for GoBack {
    const STAGE: &'static str = "sorting";
    type Reply = ();

    fn answer(self, mut tables: Tables, run: &Run) -> Result<((), Tables)> {
        let (routes, columns) = (tables.remove(0), self.columns);
        if routes.words.is_empty() && tables.len() == 1 && self.sizes.len() == 1 {
            return Ok(((), tables));
        }
        let results = match &tables[..] {
            [only] => only.clone(),
            all => {
                Arc::new(Table::of_words(all.iter().flat_map(|one| &one.words).copied().collect()))
            }
        };
        drop(tables);
        let (mut start, mut made) = (0, Vec::new());
        for size in self.sizes {
            let mut words = zeroed::<u64>(size * columns)?;
            let shares = words.chunks_mut(VALUES_PER_TASK * columns).enumerate();
            run.map(shares, |(share, words)| {
                for (result, place) in
                    words.chunks_mut(columns).zip(start + share * VALUES_PER_TASK..)
                {
                    match route_of(&routes.words, place) {
                        NOWHERE => result.fill(f64::NAN.to_bits()),
                        route => {
                            let found = &results.words[route as usize * columns..];
                            result.iter_mut().zip(found).for_each(|(slot, &word)| *slot = word);
                        }
                    }
                }
                Ok(())
            })?;
            made.push(Arc::new(Table::of_words(words)));
            start += size;
        }
        Ok(((), made))
    }
}

/// Reads points and a table of values for them. Makes one table of both.
#[derive(Serialize, Deserialize)]
pub(crate) struct Attach;

impl Request for Attach {
    const STAGE: &'static str = "sorting";
    type Reply = ();

    fn answer(self, tables: Tables, _: &Run) -> Result<((), Tables)> {
        Ok(((), vec![Arc::new(tables[0].with_words(tables[1].words.clone()))]))
    }
}
