//! A panel of queries on its way through tiles of points.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, prelude::*};

use super::coded::Scan;
use super::shortlist::{Candidate, Refiner, Shortlist};
use crate::base::error::Result;
use crate::base::points::Points;
use crate::base::run::Run;
use crate::kernel::codes::{GROUP, Header, Pair, TILE, lower_bounds};
use crate::kernel::{NONE, set_bits};
use crate::search::want::{Sink, Want};

/// Queries that pass a tile while it is in the nearest cache.
pub(crate) const PANEL: usize = 64;
/// Coordinates of the points that a panel passes between two looks at the watcher.
const VALUES_PER_CHECK: usize = 1 << 19;

/// The rows of some queries that are all nearest to the centre of one region.
pub(crate) struct Panel {
    rows: Vec<u32>,
    home: usize,
}

/// A panel's codes, by group, as offsets from one region's centre.
#[derive(Default)]
pub(crate) struct Scratch {
    codes: Vec<[Pair; GROUP]>,
    headers: Vec<[Header; GROUP]>,
    pairs: Vec<Pair>,
}

/// Shortlists with their cuts.
pub(super) type Lists<'a> = (&'a mut [Shortlist], &'a mut [f32]);

/// Deals the queries, or else the scan's own points, into panels.
pub(crate) fn panels(scan: &Scan, queries: Option<&Points>, run: &Run) -> Result<Vec<Panel>> {
    let own = |tiles: &Range<usize>| {
        let rows = scan.rows[tiles.clone()].as_flattened().iter().copied();
        rows.filter(|&row| row != NONE).collect()
    };
    let members = match queries {
        Some(queries) => scan.centers.members(queries, run)?,
        None => scan.regions.iter().map(own).collect(),
    };
    let by_region = members.iter().enumerate().flat_map(|(home, rows)| {
        rows.chunks(PANEL).map(move |rows| Panel { rows: rows.to_vec(), home })
    });
    Ok(by_region.collect())
}

impl Panel {
    pub fn answer(
        &self,
        (scan, queries): (&Scan, Option<&Points>),
        want: Want,
        scratch: &mut Scratch,
        run: &Run,
        sink: Sink,
    ) -> Result<()> {
        let mut refiner = Refiner::new(scan, queries, want, run.level);
        let mut shortlists = refiner.open(&self.rows);
        // Home comes first: from afar, the filter cannot tell a region's points apart.
        for region in (self.home..scan.regions.len()).chain(0..self.home) {
            scratch.encode(&mut refiner, &shortlists.lists, region, run);
            let (asking, tiles) =
                ((&mut *shortlists.lists, &mut *shortlists.cuts), &scan.regions[region]);
            scratch.sweep(&mut refiner, asking, tiles.clone(), None, run)?;
        }
        let mut lists = shortlists.lists.into_iter().zip(shortlists.cuts);
        lists.try_for_each(|(list, cut)| run.check().and_then(|()| refiner.finish(list, cut, sink)))
    }
}

impl Scratch {
    /// Codes the queries of these shortlists for the tiles of a region.
    pub(super) fn encode(
        &mut self,
        refiner: &mut Refiner,
        lists: &[Shortlist],
        region: usize,
        run: &Run,
    ) {
        let (groups, pairs) = (lists.len().div_ceil(GROUP), refiner.scan.pairs());
        self.pairs.resize(pairs, 0);
        self.codes.resize(groups * pairs, [0; GROUP]);
        self.headers.clear();
        self.headers.resize(groups, [Header::EMPTY; GROUP]);
        for (place, list) in lists.iter().enumerate().filter(|(_, list)| list.query != NONE) {
            dispatch!(run.level, _simd => self.encode_one(refiner, list.query, region, place));
        }
    }

    #[inline(always)]
    fn encode_one(&mut self, refiner: &mut Refiner, row: u32, region: usize, place: usize) {
        let (scan, group, lane) = (refiner.scan, place / GROUP, place % GROUP);
        let center = scan.centers.places.row(region);
        self.headers[group][lane] = scan.coder.encode(refiner.query(row), center, &mut self.pairs);
        let codes = &mut self.codes[group * self.pairs.len()..];
        codes.iter_mut().zip(&self.pairs).for_each(|(line, &pair)| line[lane] = pair);
    }

    /// Offers the points of `tiles` to the coded queries, whose lists are `asking`. If the points
    /// have lists too, `answering`, each product serves both ends of its pair.
    pub(super) fn sweep(
        &self,
        refiner: &mut Refiner,
        asking: Lists,
        tiles: Range<usize>,
        answering: Option<Lists>,
        run: &Run,
    ) -> Result<()> {
        let is_single = asking.0.len() == 1;
        let mut sweep = Sweep { coded: self, refiner, asking, first_tile: tiles.start, answering };
        let step = VALUES_PER_CHECK.div_ceil(2 * TILE * self.pairs.len());
        for first in tiles.clone().step_by(step) {
            run.check()?;
            let part = first..tiles.end.min(first + step);
            if is_single {
                dispatch!(run.level, simd => sweep.filter::<_, 1>(simd, part));
            } else {
                dispatch!(run.level, simd => sweep.filter::<_, GROUP>(simd, part));
            }
        }
        Ok(())
    }
}

struct Sweep<'a, 'j, 'q, 'p> {
    coded: &'a Scratch,
    refiner: &'a mut Refiner<'j>,
    asking: Lists<'q>,
    first_tile: usize,
    answering: Option<Lists<'p>>,
}

impl Sweep<'_, '_, '_, '_> {
    #[inline(always)]
    fn filter<S: Simd, const Q: usize>(&mut self, simd: S, tiles: Range<usize>) {
        let (scan, coded) = (self.refiner.scan, self.coded);
        for tile in tiles {
            let (points, first_point) = (scan.tile(tile), (tile - self.first_tile) * TILE);
            let groups = coded.codes.chunks_exact(coded.pairs.len()).zip(&coded.headers);
            for (number, group) in groups.enumerate() {
                scan.prefetch(tile + 1, number);
                let bounds = lower_bounds::<S, Q>(simd, points, group);
                let point_cuts = match &self.answering {
                    Some((_, cuts)) => f32x16::from_slice(simd, &cuts[first_point..][..TILE]),
                    None => f32x16::splat(simd, f32::NEG_INFINITY),
                };
                let (mut for_queries, mut for_points) = (0, 0);
                for (member, bounds) in bounds.iter().enumerate() {
                    let cut = self.asking.1.get(number * GROUP + member).unwrap_or(&f32::MIN);
                    for_queries |= bounds.simd_le(*cut).to_bitmask() << (member * TILE);
                    for_points |= bounds.simd_le(point_cuts).to_bitmask() << (member * TILE);
                }
                if for_queries | for_points != 0 {
                    let bounds = bounds.map(SimdBase::to_array);
                    self.offer(tile, number, bounds.as_flattened(), [for_queries, for_points]);
                }
            }
        }
    }

    /// Enters the pairs that passed in the lists of their queries, and in those of their points.
    #[inline(always)]
    fn offer(&mut self, tile: usize, group: usize, bounds: &[f32], passed: [u64; 2]) {
        let (scan, [for_queries, for_points]) = (self.refiner.scan, passed);
        let (of_points, of_queries) = (scan.tile(tile).1, &self.coded.headers[group]);
        let candidate = |pair: usize, row| {
            let doubt = of_queries[pair / TILE].doubt + of_points.doubt[pair % TILE];
            Candidate { lower: bounds[pair], upper: bounds[pair] + doubt, row }
        };
        let (queries, query_cuts) = &mut self.asking;
        for pair in set_bits(for_queries) {
            let (query, row) = (group * GROUP + pair / TILE, scan.rows[tile][pair % TILE]);
            self.refiner.offer(&mut queries[query], &mut query_cuts[query], candidate(pair, row));
        }
        let Some((points, point_cuts)) = &mut self.answering else { return };
        for pair in set_bits(for_points) {
            let point = (tile - self.first_tile) * TILE + pair % TILE;
            let row = queries[group * GROUP + pair / TILE].query;
            self.refiner.offer(&mut points[point], &mut point_cuts[point], candidate(pair, row));
        }
    }
}
