//! One part's side of a fit. Each request reads that part.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::error::Result;
use crate::base::run::{Run, lock, ranges};
use crate::fit::cells::CellSums;
use crate::fit::cloud::{Cloud, Counts, Member};
use crate::fit::in_memory::InMemory;
use crate::fit::layout::Layout;
use crate::fit::neighbor_sums::{Detail, NeighborRequest, NeighborSums};
use crate::fit::pieces::Pieces;
use crate::kernel::distance::with_equal_roots;
use crate::measure::Cut;
use crate::parts::{Request, Table, Tables};

/// A part is laid out before the number of pieces is known.
const ASSUMED_PIECES: usize = 1000;

/// Works on the part as on a cloud in memory, which a worker keeps for the next request if it can.
fn with_cloud<T>(
    part: &Table,
    run: &Run,
    work: impl FnOnce(&mut InMemory) -> Result<T>,
) -> Result<(T, Tables)> {
    let earlier = lock(&part.derived).take().and_then(|derived| derived.downcast().ok());
    let mut cloud: Box<InMemory<'static>> = match earlier {
        Some(cloud) => cloud,
        None => {
            let points = part.points(run)?.into_owned();
            let layout = Layout::new(&points, part.index().cloned(), ASSUMED_PIECES, run)?;
            let marks = part.words.iter().map(|&mark| mark != 0).collect();
            Box::new(InMemory::new(
                points,
                layout,
                Some(marks).filter(|marks: &Vec<_>| !marks.is_empty()),
            )?)
        }
    };
    let reply = work(&mut cloud)?;
    *lock(&part.derived) = Some(cloud);
    Ok((reply, Vec::new()))
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Count;

impl Request for Count {
    const STAGE: &'static str = "fitting";
    type Reply = Counts;

    fn answer(self, tables: Tables, _: &Run) -> Result<(Counts, Tables)> {
        let (dim, points) = (tables[0].dim(), tables[0].len());
        let marked = tables[0].words.iter().filter(|&&mark| mark != 0).count();
        Ok((Counts { dim, points, unmarked: points - marked }, Vec::new()))
    }
}

/// Replies with the part's points among these rows, each with its place in the list.
#[derive(Serialize, Deserialize)]
pub(crate) struct LookUp(pub Vec<usize>);

impl Request for LookUp {
    const STAGE: &'static str = "fitting";
    type Reply = Vec<(usize, Member)>;

    fn answer(self, tables: Tables, run: &Run) -> Result<(Self::Reply, Tables)> {
        with_cloud(&tables[0], run, |cloud| {
            let member = |(number, &row): (usize, &usize)| {
                let place = tables[0].rows_before(row as u64);
                let is_here = place < tables[0].len() && tables[0].row(place) == row as u64;
                is_here.then(|| (number, cloud.member(place)))
            };
            Ok(self.0.iter().enumerate().filter_map(member).collect())
        })
    }
}

/// Replies with the sums of each probe's `q` nearest points, and the largest square among them.
/// That is infinite where the part has fewer points.
#[derive(Serialize, Deserialize)]
pub(crate) struct Sums {
    pub probes: Pieces,
    pub q: usize,
    pub detail: Detail,
}

impl Request for Sums {
    const STAGE: &'static str = "fitting";
    type Reply = Vec<(NeighborSums, f64)>;

    fn answer(self, tables: Tables, run: &Run) -> Result<(Self::Reply, Tables)> {
        let (len, mut reply) = (tables[0].len(), Vec::new());
        with_cloud(&tables[0], run, |cloud| {
            // The lists of a batch are about as long as the part.
            for batch in ranges(self.probes.len(), len.div_ceil(self.q)) {
                let probes = self.probes.select(&batch.collect::<Vec<_>>());
                let request = NeighborRequest::new(&probes, self.q.min(len), self.detail);
                let all = cloud.neighborhoods(request, run)?.into_iter().enumerate();
                reply.extend(run.map(all, |(probe, mut found)| {
                    let squares = squares(cloud, &probes, probe, &found).into_iter();
                    let reach =
                        with_equal_roots(squares.map(|(square, _)| square).fold(0.0, f64::max));
                    found.rows = Vec::new();
                    Ok((found, if self.q > len { f64::INFINITY } else { reach }))
                })?);
            }
            Ok(reply)
        })
    }
}

/// The square and the place of each of a probe's neighbours.
fn squares(
    cloud: &InMemory,
    probes: &Pieces,
    probe: usize,
    found: &NeighborSums,
) -> Vec<(f64, u32)> {
    let square = |place: u32| probes.power(probe, cloud.points.row(place as usize));
    found.rows.iter().map(|&place| (square(place), place)).collect()
}

/// Replies with those of each probe's `q` nearest points that lie within its reach, a square.
#[derive(Serialize, Deserialize)]
pub(crate) struct Nearest {
    pub probes: Pieces,
    pub q: usize,
    pub reaches: Vec<f64>,
}

/// Points that may be among a probe's nearest.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Candidates {
    /// Each with its row, which breaks ties.
    pub distances: Vec<(f64, u64)>,
    /// Row-major.
    pub coordinates: Vec<f64>,
}

impl Request for Nearest {
    const STAGE: &'static str = "fitting";
    type Reply = Vec<Candidates>;

    fn answer(self, tables: Tables, run: &Run) -> Result<(Self::Reply, Tables)> {
        with_cloud(&tables[0], run, |cloud| {
            let request =
                NeighborRequest::new(&self.probes, self.q.min(tables[0].len()), Detail::Trace);
            run.map(cloud.neighborhoods(request, run)?.iter().enumerate(), |(probe, found)| {
                let mut within = Candidates::default();
                for (square, place) in squares(cloud, &self.probes, probe, found) {
                    if square <= self.reaches[probe] {
                        within.distances.push((square.sqrt(), tables[0].row(place as usize)));
                        within.coordinates.extend(cloud.points.row(place as usize));
                    }
                }
                Ok(within)
            })
        })
    }
}

/// Makes a table of each point's least power, with its row.
#[derive(Serialize, Deserialize)]
pub(crate) struct Powers(pub Pieces);

impl Request for Powers {
    const STAGE: &'static str = "fitting";
    type Reply = ();

    fn answer(self, tables: Tables, run: &Run) -> Result<((), Tables)> {
        let (powers, _) = with_cloud(&tables[0], run, |cloud| {
            cloud.assign(&self.0, run)?;
            let mut powers = Table::of_values(cloud.powers().to_vec());
            powers.rows = (0..tables[0].len()).map(|at| tables[0].row(cloud.row(at))).collect();
            Ok(powers)
        })?;
        Ok(((), vec![Arc::new(powers)]))
    }
}

/// Replies with the sums of the unmarked points that the cut keeps.
#[derive(Serialize, Deserialize)]
pub(crate) struct Cells(pub Pieces, pub Cut);

impl Request for Cells {
    const STAGE: &'static str = "fitting";
    type Reply = CellSums;

    fn answer(self, tables: Tables, run: &Run) -> Result<(CellSums, Tables)> {
        let Self(pieces, cut) = self;
        let early = tables[0].rows_before(cut.last_row.saturating_add(1));
        with_cloud(&tables[0], run, |cloud| {
            cloud.assign(&pieces, run)?;
            cloud.sums(&pieces, cut.in_part(early as u64), run)
        })
    }
}

/// Replies with the largest power in each cell.
#[derive(Serialize, Deserialize)]
pub(crate) struct Reaches(pub Pieces);

impl Request for Reaches {
    const STAGE: &'static str = "fitting";
    type Reply = Vec<f64>;

    fn answer(self, tables: Tables, run: &Run) -> Result<(Vec<f64>, Tables)> {
        with_cloud(&tables[0], run, |cloud| cloud.largest_powers(&self.0, run))
    }
}
