//! Moves the points from their chunks to parts that are compact in space, and results back.
//!
//! ```text
//! chunks ──ShareOut──> shares ──Join──> parts
//! chunks <──GoBack─── results <──GoBack── results
//! ```

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::cloud::Values;
use super::halo::Parts;
use super::partition::Partition;
use super::routes::{GoBack, NOWHERE, Routes, merge_copies, union};
use super::survey::{Surveyed, is_finite};
use super::table::Table;
use super::workers::{Kept, Request, Tables, Workers};
use crate::base::error::Result;
use crate::base::memory::zeroed;
use crate::base::points::{Points, VALUES_PER_TASK};
use crate::base::run::Run;
use crate::tree::Side;

/// What becomes of the copies of a point.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Copies {
    /// They stay, and may lie in several parts.
    Stay,
    /// The first stands for all. A point with more than so many rows is *frequent*.
    Merge { many: u64 },
}

pub(crate) struct Divided {
    pub parts: Parts,
    /// The points of all parts.
    pub count: usize,
    /// For each part, the places of its frequent points.
    pub frequent: Vec<Vec<u32>>,
    pub way_back: WayBack,
    partition: Partition,
}

pub(crate) struct WayBack {
    workers: Arc<dyn Workers>,
    /// For each chunk, its routes and its number of rows.
    chunks: Vec<(Kept, usize)>,
    /// For each part, its routes, and the chunk and the size of each share that it got.
    parts: Vec<(Kept, Vec<(usize, usize)>)>,
}

impl Surveyed {
    /// Makes indexed parts that have room for a search of `q` neighbours.
    pub fn divide(mut self, copies: Copies, q: usize, run: &Run) -> Result<Divided> {
        let (partition, divider) = self.partition(copies == Copies::Stay, q, run)?;
        let merges_copies = divider.is_crowded && copies != Copies::Stay;
        let (workers, dim, parts) = (self.cloud.workers, self.dim, divider.count);
        let requests = self.chunks.iter().zip(self.cloud.chunks).map(|(chunk, table)| {
            let (partition, first_row) = (partition.clone(), chunk.first_row);
            (ShareOut { partition, parts, first_row, merges_copies }, vec![table])
        });
        let mut way_back =
            WayBack { workers: workers.clone(), chunks: Vec::new(), parts: Vec::new() };
        let (mut shares, mut senders) = (vec![Vec::new(); parts], vec![Vec::new(); parts]);
        for (chunk, (sizes, mut tables)) in workers.ask(requests, run)?.into_iter().enumerate() {
            way_back.chunks.push((tables.remove(0), self.chunks[chunk].len));
            for ((part, size), share) in sizes.into_iter().zip(tables) {
                shares[part].push(share);
                senders[part].push((chunk, size));
            }
        }

        let joined =
            workers.ask(shares.into_iter().map(|shares| (Join { copies, dim }, shares)), run)?;
        let (mut parts, mut count, mut frequent) = (Parts::on(workers), 0, Vec::new());
        for ((part, tables), senders) in joined.into_iter().zip(senders) {
            way_back.parts.push((tables[0].clone(), senders));
            parts.push(tables[1].clone(), part.bounds);
            frequent.push(part.frequent);
            count += part.len;
        }
        Ok(Divided { parts, count, frequent, way_back, partition })
    }
}

impl WayBack {
    /// Takes each part's results, of so many `columns`, to the rows that its points came from.
    pub fn take(self, results: Vec<Kept>, columns: usize, run: &Run) -> Result<Values> {
        let mut receivers = Vec::new();
        let requests = self.parts.into_iter().zip(results).map(|((routes, shares), results)| {
            receivers.extend(shares.iter().map(|&(chunk, _)| chunk));
            let sizes = shares.iter().map(|&(_, size)| size).collect();
            (GoBack { sizes, columns }, vec![routes, results])
        });
        let shares = self.workers.make(requests, run)?;

        let start = |(routes, len)| (GoBack { sizes: vec![len], columns }, vec![routes]);
        let mut requests: Vec<_> = self.chunks.into_iter().map(start).collect();
        receivers.into_iter().zip(shares).for_each(|(chunk, share)| requests[chunk].1.push(share));
        Ok(Values { chunks: self.workers.make(requests, run)?, workers: self.workers, columns })
    }
}

impl Divided {
    /// Answers the points of some tables from this cloud's points near each.
    ///
    /// The `request` reads some of those queries and the pieces that `near` adds, and makes so many
    /// `columns` for each query. The results come as one table for each of `queries`.
    pub fn answer_queries<R: Request<Reply = ()> + Clone>(
        &self,
        queries: Vec<Kept>,
        request: R,
        columns: usize,
        near: impl Fn(Vec<(usize, Kept)>) -> Result<Vec<Vec<Kept>>>,
        run: &Run,
    ) -> Result<Vec<Kept>> {
        let (workers, parts) = (&self.parts.workers, self.parts.tables.len());
        let share_out = |table| {
            let partition = self.partition.clone();
            (ShareOut { partition, parts, first_row: 0, merges_copies: false }, vec![table])
        };
        let shared_out = workers.ask(queries.into_iter().map(share_out), run)?;
        // In one wave each part gets one share, so that no task holds the questions of many.
        let (mut waves, mut shares_of_part) = (Vec::<Vec<_>>::new(), vec![0; parts]);
        let mut ways_back = Vec::new();
        for (number, (sizes, tables)) in shared_out.into_iter().enumerate() {
            // A lone part gets a share even if it is empty.
            for (slot, &(part, _)) in (1..).zip(&sizes).filter(|(_, (_, size))| *size > 0) {
                waves.resize_with(waves.len().max(shares_of_part[part] + 1), Vec::new);
                waves[shares_of_part[part]].push(((part, tables[slot].clone()), (number, slot)));
                shares_of_part[part] += 1;
            }
            let len = sizes.iter().map(|&(_, size)| size).sum();
            ways_back.push((GoBack { sizes: vec![len], columns }, tables));
        }
        for wave in waves {
            let (shares, slots): (Vec<_>, Vec<_>) = wave.into_iter().unzip();
            let requests = near(shares)?.into_iter().map(|pieces| (request.clone(), pieces));
            for (results, (number, slot)) in workers.make(requests, run)?.into_iter().zip(slots) {
                ways_back[number].1[slot] = results;
            }
        }
        workers.make(ways_back, run)
    }
}

/// Reads a chunk. Makes its routes, and a share for each part that the reply names with its size.
#[derive(Serialize, Deserialize)]
pub(crate) struct ShareOut {
    partition: Partition,
    parts: usize,
    first_row: u64,
    /// Where copies would crowd a part, those of a chunk are merged before they travel.
    merges_copies: bool,
}

impl Request for ShareOut {
    const STAGE: &'static str = "dividing";
    type Reply = Vec<(usize, usize)>;

    fn answer(self, mut tables: Tables, run: &Run) -> Result<(Self::Reply, Tables)> {
        let (mut chunk, mut routes) = without_missing(tables.remove(0), run)?;
        if self.merges_copies {
            let (distinct, counts, merging) = merge_copies(chunk, run)?;
            let counts = if counts.is_empty() { vec![1; distinct.len()] } else { counts };
            (chunk, routes) = (Arc::new(distinct.with_words(counts)), routes.then(merging));
        }
        if self.parts == 1 && self.first_row == 0 {
            return Ok((vec![(0, chunk.len())], vec![routes.into_table(), chunk]));
        }

        let (points, mut moves) = (chunk.points(run)?, zeroed::<u64>(chunk.len())?);
        run.fill(&mut moves, VALUES_PER_TASK, |place| {
            self.partition.part_of(points.row(place), self.first_row + chunk.row(place)) as u64
        })?;
        let mut members = vec![Vec::new(); self.parts];
        moves.iter().zip(0..).for_each(|(&part, place)| members[part as usize].push(place));
        members.iter().flatten().zip(0..).for_each(|(&place, route)| moves[place as usize] = route);

        let (mut sizes, mut made) = (Vec::new(), vec![routes.then(Routes(moves)).into_table()]);
        for (part, places) in members.iter().enumerate().filter(|(_, places)| !places.is_empty()) {
            let mut share = chunk.select(places, run)?;
            share.rows.iter_mut().for_each(|row| *row += self.first_row);
            sizes.push((part, places.len()));
            made.push(Arc::new(share));
        }
        Ok((sizes, made))
    }
}

/// The finite points of a chunk. Unless it has rows of its own, they are numbered without gaps.
fn without_missing(chunk: Arc<Table>, run: &Run) -> Result<(Arc<Table>, Routes)> {
    let points = chunk.points(run)?;
    if points.are_usable(run)? {
        return Ok((chunk, Routes::default()));
    }
    let places = points.rows().zip(0..).filter(|(point, _)| is_finite(point));
    let places: Vec<u32> = places.map(|(_, place)| place).collect();
    let (mut finite, mut routes) = (chunk.select(&places, run)?, vec![NOWHERE; chunk.len()]);
    places.iter().zip(0..).for_each(|(&place, route)| routes[place as usize] = route);
    if chunk.rows.is_empty() {
        finite.rows = Vec::new();
    }
    Ok((Arc::new(finite), Routes(routes)))
}

/// Reads the shares of a part. Makes their routes, and the indexed part.
#[derive(Serialize, Deserialize)]
pub(crate) struct Join {
    copies: Copies,
    dim: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Joined {
    len: usize,
    bounds: Option<Vec<Side>>,
    frequent: Vec<u32>,
}

impl Request for Join {
    const STAGE: &'static str = "indexing";
    type Reply = Joined;

    fn answer(self, mut shares: Tables, run: &Run) -> Result<(Joined, Tables)> {
        if shares.is_empty() {
            shares.push(Arc::new(Table::of_points(Points::trusted(Vec::new(), self.dim))));
        }
        let (mut part, mut routes) = union(shares, run)?;
        let mut frequent = Vec::new();
        if let Copies::Merge { many } = self.copies {
            let (distinct, counts, merging) = merge_copies(part, run)?;
            let counted = counts.into_iter().zip(0..);
            frequent.extend(counted.filter(|&(count, _)| count > many).map(|(_, place)| place));
            (part, routes) = (distinct, routes.then(merging));
            if !part.words.is_empty() {
                part = Arc::new(part.with_words(Vec::new()));
            }
        }
        let part = part.indexed(run)?;
        let joined = Joined { len: part.len(), bounds: part.bounds(), frequent };
        Ok((joined, vec![routes.into_table(), part]))
    }
}
