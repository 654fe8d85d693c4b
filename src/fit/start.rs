//! Where centres start, and where lost ones start again. Both are drawn from a sample.

use rand::seq::index;
use rand_pcg::Pcg64;

use super::cells::Cell;
use super::cloud::{Cloud, points_of};
use super::layout::Layout;
use super::pieces::Pieces;
use super::seeder::Seeder;
use crate::base::error::Result;
use crate::base::points::Points;
use crate::base::run::Run;
use crate::measure::Cut;

/// A pool has about this many kept points for each centre.
const SAMPLE_PER_CENTER: usize = 12;
const LEAST_SAMPLE: usize = 2048;
/// However few points are kept, a pool has at most this many for each of them.
const MOST_PER_KEPT: f64 = 64.0;

/// Unmarked points, among them enough of the `keep` kept ones to choose `k` centres from.
pub(super) fn pool(
    cloud: &mut dyn Cloud,
    keep: usize,
    k: usize,
    random: &mut Pcg64,
    run: &Run,
) -> Result<Points<'static>> {
    let counts = cloud.counts();
    let per_kept = (counts.points as f64 / keep as f64).min(MOST_PER_KEPT);
    let count = (LEAST_SAMPLE + SAMPLE_PER_CENTER * k) as f64 * per_kept;
    let members = cloud.sample(count as usize, random, run)?;
    Ok(points_of(members.into_iter().filter(|member| !member.is_marked), counts.dim))
}

/// The points of lowest DTM in a pool: the share that the fit keeps, and at least `k`.
pub(super) fn dense_pool(
    cloud: &mut dyn Cloud,
    [k, q, keep]: [usize; 3],
    random: &mut Pcg64,
    run: &Run,
) -> Result<Points<'static>> {
    let pool = pool(cloud, keep, k, random, run)?;
    let share = keep as f64 / cloud.counts().unmarked as f64;
    let count = k.max((share * pool.len() as f64).round() as usize);
    if count >= pool.len() {
        return Ok(pool);
    }
    let squares = cloud.squared_dtm(&pool, q, run)?;
    let cut = Cut::lowest(&squares, count, |row| row as u32, run)?;
    Ok(pool.select((0..pool.len()).filter(|&row| cut.keeps(squares[row], row as u32))))
}

/// Up to `k` points by k-means++, or the whole of a pool that has no more.
pub(super) fn spread_over(
    pool: &Points,
    k: usize,
    random: &mut Pcg64,
    run: &Run,
) -> Result<Points<'static>> {
    if k >= pool.len() {
        return Ok(pool.borrowed().into_owned());
    }
    Ok(pool.select(Seeder::new(pool, run)?.draw(pool, k, random, run)?))
}

/// Up to `k` points, drawn uniformly.
pub(super) fn any_of(pool: &Points, k: usize, random: &mut Pcg64) -> Points<'static> {
    pool.select(index::sample(random, pool.len(), k.min(pool.len())))
}

/// The kept points of a pool, and the cell of each.
pub(super) struct Kept {
    points: Points<'static>,
    cells: Vec<usize>,
}

impl Kept {
    pub fn among(pool: Points, pieces: &Pieces, largest_power: f64, run: &Run) -> Result<Self> {
        let (mut rows, mut cells) = (Vec::new(), Vec::new());
        if pool.len() > 0 {
            let (layout, assignment) = Layout::assigned(&pool, pieces, run)?;
            let powers = &assignment.powers.as_flattened()[..pool.len()];
            for position in (0..pool.len()).filter(|&position| powers[position] <= largest_power) {
                rows.push(layout.row(position));
                cells.push(assignment.labels.as_flattened()[position] as usize);
            }
        }
        Ok(Self { points: pool.select(rows), cells })
    }

    /// Up to `count` points with their cells, by going on with k-means++ from the cells' means.
    pub fn draw(
        &self,
        count: usize,
        cells: &[Cell],
        random: &mut Pcg64,
        run: &Run,
    ) -> Result<Vec<(Vec<f64>, usize)>> {
        if self.cells.is_empty() {
            return Ok(Vec::new());
        }
        let mut seeder = Seeder::new(&self.points, run)?;
        for cell in cells {
            run.check()?;
            seeder.add(&cell.mean, run);
        }
        let rows = seeder.draw(&self.points, count, random, run)?;
        Ok(rows.into_iter().map(|row| (self.points.row(row).to_vec(), self.cells[row])).collect())
    }
}
