//! The trimmed iteration of Brécheteau and Levrard: describe, assign and trim, update, stop.

use rand_pcg::Pcg64;

use super::cells::Cell;
use super::center::{Center, Family, Form, Piece};
use super::cloud::Cloud;
use super::neighbor_sums::{Detail, NeighborRequest, NeighborSums};
use super::pieces::Pieces;
use super::start;
use super::stop::{Stop, Trend};
use crate::base::algebra::overflow;
use crate::base::error::Result;
use crate::base::run::{Run, Stage, ranges};

/// Covariances that one task diagonalises.
const FORMS_PER_TASK: usize = 16;

/// The record of the last pass. Every centre has a piece and a cell.
pub(super) struct Outcome {
    pub centers: Vec<Center>,
    pub cost: f64,
    /// The largest power among the kept points.
    pub largest_power: f64,
    pub passes: usize,
    pub converged: bool,
}

pub(super) struct Iteration<'a> {
    pub cloud: &'a mut dyn Cloud,
    pub family: Family,
    pub k: usize,
    pub q: usize,
    pub keep: usize,
    pub stop: Stop,
    /// In this many first passes, deleted centres are replaced.
    pub refill_passes: usize,
    pub random: Pcg64,
    pub run: &'a Run<'a>,
}

impl Iteration<'_> {
    pub fn run_from(&mut self, mut centers: Vec<Center>, stage: &Stage) -> Result<Outcome> {
        let (mut trend, mut passes) = (Trend::default(), 0);
        loop {
            passes += 1;
            self.run.check()?;
            self.describe(&mut centers)?;
            let pieces = self.family.pieces(&centers);
            let sums = self.cloud.cells(&pieces, self.keep, self.run)?;
            let (cost, largest_power) = (sums.power / self.keep as f64, sums.largest_power);
            if !cost.is_finite() {
                return Err(overflow());
            }

            let cells: Vec<Cell>;
            let numbered = centers.into_iter().enumerate();
            (centers, cells) =
                numbered.filter_map(|(piece, center)| Some((center, sums.cell(piece)?))).unzip();
            let forms = self.next_forms(&mut centers, &cells)?;
            let newcomers = if passes <= self.refill_passes && centers.len() < self.k {
                self.newcomers(&centers, &cells, &forms, largest_power)?
            } else {
                Vec::new()
            };
            stage.advance(usize::from(passes <= self.stop.planned_passes()));

            let is_fixed = (0..centers.len()).all(|i| centers[i].is(&cells[i].mean, &forms[i]));
            let has_settled = matches!(self.stop, Stop::WhenSettled)
                && trend.has_settled(passes, cost, pieces.kind(), pieces.dim);
            let converged = newcomers.is_empty() && (is_fixed || has_settled);
            if converged || passes == self.stop.most_passes() {
                stage.advance(self.stop.planned_passes().saturating_sub(passes));
                return Ok(Outcome { centers, cost, largest_power, passes, converged });
            }
            for ((center, cell), form) in centers.iter_mut().zip(cells).zip(forms) {
                center.change_to(cell.mean, form);
            }
            centers.extend(newcomers);
        }
    }

    /// Gives a piece to each centre that has changed.
    fn describe(&mut self, centers: &mut [Center]) -> Result<()> {
        let changed: Vec<_> = centers.iter_mut().filter(|center| center.piece.is_none()).collect();
        let searches = changed.iter().map(|center| (&center.place[..], &**center));
        let found = self.neighborhoods(searches, Detail::Trace)?;
        for (center, neighbors) in changed.into_iter().zip(found) {
            let weight = neighbors.variance + center.form.log_determinant();
            center.piece = Some(Piece { mean: neighbors.mean(), weight });
            center.neighbors = neighbors.rows;
        }
        Ok(())
    }

    /// An ellipsoid's next covariance is that of its cell, plus the scatter about the cell's mean
    /// of the points nearest to that mean under the old form.
    fn next_forms(&mut self, centers: &mut [Center], cells: &[Cell]) -> Result<Vec<Form>> {
        let Family::Ellipsoids { floor } = self.family else {
            return Ok(vec![Form::Round; centers.len()]);
        };
        let searches = cells.iter().map(|cell| &cell.mean[..]).zip(&*centers);
        let found = self.neighborhoods(searches, Detail::Matrix)?;
        let form = |piece: usize| {
            let within = cells[piece].covariance.iter().flatten();
            let around = found[piece].scatter.iter().flatten();
            let matrix = around.zip(within).map(|(around, within)| around + within).collect();
            Form::floored(matrix, cells[piece].mean.len(), floor)
        };
        let form_all =
            |pieces: std::ops::Range<usize>| pieces.map(form).collect::<Result<Vec<_>>>();
        let forms = self.run.map(ranges(cells.len(), FORMS_PER_TASK), form_all)?;
        for (center, neighbors) in centers.iter_mut().zip(found) {
            center.neighbors = neighbors.rows;
        }
        Ok(forms.into_iter().flatten().collect())
    }

    /// The neighbours of each place, as the centre beside it measures distance.
    fn neighborhoods<'c>(
        &mut self,
        searches: impl Iterator<Item = (&'c [f64], &'c Center)>,
        detail: Detail,
    ) -> Result<Vec<NeighborSums>> {
        let mut probes = Pieces::new(self.family.kind(), self.cloud.counts().dim);
        let mut earlier = Vec::new();
        for (place, center) in searches {
            probes.push(place, 0.0, center.form.whitening());
            earlier.push(&center.neighbors[..]);
        }
        let query = NeighborRequest { probes: &probes, q: self.q, detail, earlier: &earlier };
        self.cloud.neighborhoods(query, self.run)
    }

    /// Replacements for deleted centres, each with the next form of its point's cell.
    fn newcomers(
        &mut self,
        centers: &[Center],
        cells: &[Cell],
        forms: &[Form],
        largest_power: f64,
    ) -> Result<Vec<Center>> {
        let Self { k, keep, run, .. } = *self;
        let pool = start::pool(self.cloud, keep, k / 4, &mut self.random, run)?;
        let kept = start::Kept::among(pool, &self.family.pieces(centers), largest_power, run)?;
        let drawn = kept.draw(k - centers.len(), cells, &mut self.random, run)?;
        Ok(drawn.into_iter().map(|(place, cell)| Center::new(place, forms[cell].clone())).collect())
    }
}
