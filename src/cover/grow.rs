//! Builds one level from the last, through the friends.
//!
//! Only cells that can still change are carried along, so a level costs what happens in it.
//! With R the next radius, two cells are friends here when their adults are within
//! 2R/(1 - θ) plus the two cells' actual radii. That is at most T₃, holds every adult that the
//! next level must look at, and passes from predecessors to successors as type 3 does.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::{dispatch, prelude::*};

use super::orphans::{Child, sort_by_mean};
use super::roster::{Roster, Succession, blocks_of};
use super::{CoverOptions, PointCloud};
use crate::kernel::distance::{distance, largest_square_within};
use crate::kernel::{LANES, set_bits, with_dimension};
use crate::points::Points;
use crate::run::ranges;
use crate::tree::Tree;
use crate::{Result, Run};

/// Entries of friend lists that may be stored for each point, and in any case.
const FRIENDS_PER_POINT: usize = 64;
const LEAST_FRIENDS: usize = 1 << 24;

/// A point that is not an adult, and its distance to its guardian.
#[derive(Clone, Copy)]
struct Member {
    gap: f64,
    slot: u32,
}

#[derive(Default)]
struct Cell {
    slot: u32,
    /// The adult's place in the order of birth.
    rank: u32,
    /// The largest gap.
    radius: f64,
    members: Vec<Member>,
    /// Blocks of the roster that hold all friends. Siblings share one list.
    friends: Arc<[u32]>,
}

/// What changed from one level to the next, in rows of the cloud.
#[derive(Default)]
pub(super) struct Changes {
    /// Each new adult and its predecessor, in order of birth.
    pub births: Vec<[u32; 2]>,
    /// Each other point that has a new guardian, and that guardian.
    pub moves: Vec<[u32; 2]>,
}

/// A member on its way to the adult at a place in the roster.
type Move = (Member, u32);

/// The births of one level. Newborns follow the cells in the roster.
struct Births {
    /// For each cell, the places of its newborns.
    ranges: Vec<Range<u32>>,
    /// Each newborn's slot, and the cell that it left.
    newborns: Vec<(u32, u32)>,
    adoptions: Vec<Move>,
}

pub(super) struct Grower {
    options: CoverOptions,
    /// The points by *slot*: in kd-tree order, so that a cell's points are close in memory.
    points: Points<'static>,
    rows: Vec<u32>,
    /// Label and mass by slot.
    weights: Vec<(usize, f64)>,
    /// Siblings are adjacent.
    cells: Vec<Cell>,
    roster: Roster,
    adults: u32,
    /// The largest radius of a cell. At 0 the tree is complete.
    pub widest: f64,
}

impl Grower {
    /// Level 0.
    pub fn new(cloud: &PointCloud, root: usize, options: CoverOptions, run: &Run) -> Result<Self> {
        let rows = Tree::kd(&cloud.points, run)?.order()[..cloud.points.len()].to_vec();
        let points = cloud.points.select(rows.iter().map(|&row| row as usize));
        let weights = rows
            .iter()
            .map(|&row| (cloud.labels()[row as usize], cloud.masses()[row as usize]))
            .collect();
        let center = cloud.points.row(root);
        let mut members: Vec<Member> = points
            .rows()
            .zip(0..)
            .map(|(point, slot)| Member { gap: distance(point, center), slot })
            .collect();
        let slot =
            members.remove(rows.iter().position(|&row| row as usize == root).unwrap_or(0)).slot;
        let radius = largest_gap(&members);
        let mut roster = Roster::new(points.dim());
        roster.push(center, root as u32, radius);
        let cells = vec![Cell { slot, rank: 0, radius, members, friends: Arc::new([0]) }];
        Ok(Self { options, points, rows, weights, cells, roster, adults: 1, widest: radius })
    }

    /// Goes on to the level of this radius. After an error the grower is of no more use.
    pub fn step(&mut self, radius: f64, run: &Run) -> Result<Changes> {
        if self.widest <= radius {
            return Ok(Changes::default());
        }
        with_dimension!(self.points.dim(), D => {
            let queues = run.map(self.cells.chunks(self.cells_per_task()), |cells| {
                Ok(cells.iter().map(|cell| self.queue(cell, radius)).collect::<Vec<_>>())
            })?;
            let queues: Vec<Vec<u32>> = queues.into_iter().flatten().collect();
            let mut births = dispatch!(run.level, simd => self.give_birth::<_, D>(simd, queues, radius, run))?;
            let moves = if self.options.exchange_teens {
                self.exchange_teens::<D>(&births, radius, run)?
            } else {
                vec![std::mem::take(&mut births.adoptions)]
            };
            let changes = self.changes(&births, &moves);
            self.regroup::<D>(births, moves, radius, run)?;
            Ok(changes)
        })
    }

    fn cells_per_task(&self) -> usize {
        self.cells.len().div_ceil(64)
    }

    fn point(&self, slot: u32) -> &[f64] {
        self.points.row(slot as usize)
    }

    /// The places of a cell's orphans among its members, in the order of their turns.
    fn queue(&self, cell: &Cell, radius: f64) -> Vec<u32> {
        if cell.radius <= radius {
            return Vec::new();
        }
        let count = cell.members.len() as u32;
        let mut orphans: Vec<u32> =
            (0..count).filter(|&place| cell.members[place as usize].gap > radius).collect();
        let child = |place: u32| {
            let slot = cell.members.get(place as usize).map_or(cell.slot, |member| member.slot);
            let (label, mass) = self.weights[slot as usize];
            Child { point: self.point(slot), row: self.rows[slot as usize], label, mass }
        };
        if self.options.sort_orphans_by_mean {
            sort_by_mean(&mut orphans, count + 1, child, self.point(cell.slot));
        } else {
            orphans.sort_unstable_by_key(|&place| child(place).row);
        }
        orphans
    }

    /// Each orphan in turn becomes an adult, unless one is within the radius. This is the only
    /// step whose result depends on its order, so it runs on one thread.
    #[inline(always)]
    fn give_birth<S: Simd, const D: usize>(
        &mut self,
        simd: S,
        queues: Vec<Vec<u32>>,
        radius: f64,
        run: &Run,
    ) -> Result<Births> {
        let mut births = Births {
            ranges: vec![0..0; self.cells.len()],
            newborns: Vec::new(),
            adoptions: Vec::new(),
        };
        let mut by_age: Vec<usize> =
            (0..queues.len()).filter(|&cell| !queues[cell].is_empty()).collect();
        by_age.sort_unstable_by_key(|&cell| self.cells[cell].rank);
        let (square, mut near, mut work) = (largest_square_within(radius), Vec::new(), 0);
        for place in by_age {
            let cell = &mut self.cells[place];
            let (center, reach) = (self.points.row(cell.slot as usize), cell.radius + radius);
            let succession = Succession {
                elders: &self.roster,
                heirs: &self.roster,
                ranges: &births.ranges,
                overhang: 0.0,
            };
            succession.gather::<S, D>(simd, &cell.friends, center, reach, &mut near);
            if !self.options.exchange_teens {
                // Guardians need not be nearest, so an older adult may adopt too.
                for &block in cell.friends.iter() {
                    near.extend(
                        (self.roster.near::<S, D>(simd, block, center, reach) != 0)
                            .then_some(block),
                    );
                }
            }
            let first = self.roster.len() as u32;
            for &orphan in &queues[place] {
                let member = &mut cell.members[orphan as usize];
                let (point, own) = (
                    self.points.row(member.slot as usize),
                    blocks_of(first..self.roster.len() as u32),
                );
                work += (near.len() + own.len() + 1) * point.len();
                if work > 1 << 20 {
                    work = 0;
                    run.check()?;
                }
                if self.options.exchange_teens {
                    // Who adopts does not matter: the exchange finds the nearest adult.
                    if self.roster.any_within::<S, D>(simd, own.rev(), point, square)
                        || self.roster.any_within::<S, D>(simd, near.iter().copied(), point, square)
                    {
                        continue;
                    }
                } else {
                    let known = near.len();
                    near.extend(own);
                    let (gap, adult) = self.roster.nearest::<S, D>(simd, &near, point);
                    near.truncate(known);
                    if gap <= radius {
                        births.adoptions.push((Member { gap, slot: member.slot }, adult as u32));
                        member.gap = f64::NAN;
                        continue;
                    }
                }
                self.roster.push(point, self.rows[member.slot as usize], 0.0);
                births.newborns.push((member.slot, place as u32));
                member.gap = f64::NAN;
            }
            if !queues[place].is_empty() {
                cell.members.retain(|member| !member.gap.is_nan());
            }
            births.ranges[place] = first..self.roster.len() as u32;
        }
        Ok(births)
    }

    /// Takes from each cell the members that are nearer to a newborn. Guardians were nearest
    /// before, so no older adult can gain.
    fn exchange_teens<const D: usize>(
        &mut self,
        births: &Births,
        radius: f64,
        run: &Run,
    ) -> Result<Vec<Vec<Move>>> {
        let step = self.cells_per_task();
        let Self { cells, roster, points, rows, .. } = self;
        let succession =
            Succession { elders: roster, heirs: roster, ranges: &births.ranges, overhang: 0.0 };
        run.map_with(cells.chunks_mut(step), Vec::new, |near, cells| {
            let mut moves = Vec::new();
            for cell in cells.iter_mut().filter(|cell| cell.radius > radius / 2.0) {
                dispatch!(run.level, simd => {
                    succession.gather::<_, D>(simd, &cell.friends, points.row(cell.slot as usize), cell.radius + radius, near);
                    let mut kept = if near.is_empty() { cell.members.len() } else { 0 };
                    for place in kept..cell.members.len() {
                        if place % 1024 == 1023 {
                            run.check()?;
                        }
                        let member = cell.members[place];
                        if member.gap > radius / 2.0 {
                            let (gap, adult) = roster.nearest::<_, D>(simd, near, points.row(member.slot as usize));
                            if gap < member.gap || (gap == member.gap && roster.row(adult) < rows[cell.slot as usize]) {
                                moves.push((Member { gap, slot: member.slot }, adult as u32));
                                continue;
                            }
                        }
                        cell.members[kept] = member;
                        kept += 1;
                    }
                    cell.members.truncate(kept);
                    Ok(())
                })?;
            }
            Ok(moves)
        })
    }

    fn changes(&self, births: &Births, moves: &[Vec<Move>]) -> Changes {
        let pair =
            |slot: u32, adult: u32| [self.rows[slot as usize], self.roster.row(adult as usize)];
        let mut changes = Changes {
            births: births.newborns.iter().map(|&(slot, cell)| pair(slot, cell)).collect(),
            moves: Vec::with_capacity(moves.iter().map(Vec::len).sum()),
        };
        moves.iter().for_each(|part| {
            changes.moves.extend(part.iter().map(|&(member, adult)| pair(member.slot, adult)))
        });
        changes
    }

    /// Forms the next level's cells, drops those that can no longer matter, and finds friends.
    fn regroup<const D: usize>(
        &mut self,
        births: Births,
        moves: Vec<Vec<Move>>,
        radius: f64,
        run: &Run,
    ) -> Result<()> {
        let elders = std::mem::replace(&mut self.roster, Roster::new(self.points.dim()));
        let may_adopt = if self.options.exchange_teens {
            Vec::new()
        } else {
            self.near_open_cells::<D>(&elders, radius, run)
        };
        let mut all = std::mem::take(&mut self.cells);
        let count = all.len();
        let nobody: Arc<[u32]> = Arc::new([]);
        let mut arrivals = vec![0u32; elders.len()];
        moves.iter().flatten().for_each(|&(_, adult)| arrivals[adult as usize] += 1);
        all.extend(births.newborns.iter().zip(self.adults..).zip(&arrivals[count..]).map(
            |((&(slot, _), rank), &arrivals)| Cell {
                slot,
                rank,
                radius: 0.0,
                members: Vec::with_capacity(arrivals as usize),
                friends: nobody.clone(),
            },
        ));
        self.adults += births.newborns.len() as u32;
        moves
            .into_iter()
            .flatten()
            .for_each(|(member, adult)| all[adult as usize].members.push(member));

        let mut ranges = Vec::with_capacity(count);
        // For each family with a cell left: its elder's slot and friends, its cells, its radius.
        let mut families = Vec::new();
        for elder in 0..count {
            let (first, slot, friends) =
                (self.cells.len() as u32, all[elder].slot, all[elder].friends.clone());
            let mut family_radius = 0.0;
            for place in std::iter::once(elder)
                .chain(births.ranges[elder].clone().map(|place| place as usize))
            {
                let cell = &mut all[place];
                if place != elder || cell.radius > radius / 2.0 || arrivals[elder] > 0 {
                    cell.radius = largest_gap(&cell.members);
                }
                if cell.radius > 0.0 || may_adopt.get(elder) == Some(&true) {
                    if cell.members.capacity() > 4 * cell.members.len() {
                        cell.members.shrink_to_fit();
                    }
                    let point = self.points.row(cell.slot as usize);
                    self.roster.push(point, self.rows[cell.slot as usize], cell.radius);
                    family_radius = f64::max(
                        family_radius,
                        distance(point, self.points.row(slot as usize)) + cell.radius,
                    );
                    self.cells.push(Cell {
                        members: std::mem::take(&mut cell.members),
                        friends: nobody.clone(),
                        ..*cell
                    });
                }
            }
            ranges.push(first..self.cells.len() as u32);
            if !ranges[elder].is_empty() {
                families.push(Family {
                    slot,
                    friends,
                    cells: ranges[elder].clone(),
                    radius: family_radius,
                });
            }
        }
        self.widest = self.cells.iter().map(|cell| cell.radius).fold(0.0, f64::max);
        if self.widest > 0.0 {
            self.befriend::<D>(&elders, &ranges, &families, radius, run)
        } else {
            Ok(())
        }
    }

    /// Which cells are within the radius of a point that is not yet settled.
    fn near_open_cells<const D: usize>(
        &self,
        roster: &Roster,
        radius: f64,
        run: &Run,
    ) -> Vec<bool> {
        let mut is_near = vec![false; roster.len()];
        for cell in self.cells.iter().filter(|cell| cell.radius > 0.0) {
            dispatch!(run.level, simd => for &block in cell.friends.iter() {
                for lane in set_bits(roster.near::<_, D>(simd, block, self.point(cell.slot), cell.radius + radius)) {
                    is_near[block as usize * LANES + lane] = true;
                }
            });
        }
        is_near
    }

    /// Finds each family's friends among the successors of its elder's friends. A list that
    /// would be too long, as in high dimension, gives way to the one list of everybody.
    fn befriend<const D: usize>(
        &mut self,
        elders: &Roster,
        successors: &[Range<u32>],
        families: &[Family],
        radius: f64,
        run: &Run,
    ) -> Result<()> {
        let reach = 2.0 * radius * self.options.ratio / (1.0 - self.options.ratio);
        let everybody: Arc<[u32]> = blocks_of(0..self.cells.len() as u32).collect();
        let longest = (LEAST_FRIENDS + FRIENDS_PER_POINT * self.rows.len()) / families.len();
        let succession =
            Succession { elders, heirs: &self.roster, ranges: successors, overhang: radius };
        let lists = run.map_with(ranges(families.len(), 64), Vec::new, |near, part| {
            let list = |family: &Family| {
                dispatch!(run.level, simd => succession.gather::<_, D>(simd, &family.friends, self.point(family.slot), family.radius + reach, near));
                if near.len() > longest { everybody.clone() } else { Arc::from(&near[..]) }
            };
            Ok(families[part].iter().map(list).collect::<Vec<_>>())
        })?;
        for (family, list) in families.iter().zip(lists.into_iter().flatten()) {
            family.cells.clone().for_each(|cell| self.cells[cell as usize].friends = list.clone());
        }
        Ok(())
    }
}

/// The cells that succeed one elder.
struct Family {
    slot: u32,
    /// The elder's friends.
    friends: Arc<[u32]>,
    cells: Range<u32>,
    /// All the cells lie this close to the elder.
    radius: f64,
}

fn largest_gap(members: &[Member]) -> f64 {
    members.iter().map(|member| member.gap).fold(0.0, f64::max)
}
