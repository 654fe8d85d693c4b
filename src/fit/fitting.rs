//! From settings and points to a model: marks, starts, and the best of their outcomes.

use std::cmp::Reverse;

use ndarray::{Array3, ArrayView2};
use rand::SeedableRng;
use rand::seq::index;
use rand_pcg::Pcg64;

use super::balls::Balls;
use super::center::{Center, Family};
use super::cloud::{Cloud, points_of};
use super::ellipsoids::Ellipsoids;
use super::in_memory::InMemory;
use super::iteration::{Iteration, Outcome};
use super::layout::Layout;
use super::limits::local_limits;
use super::model::{Model, ModelArrays, Sizes};
use super::pieces::Kind;
use super::settings::{Fit, Init};
use super::spread::Spread;
use super::start;
use crate::base::error::{Error, Result, ensure};
use crate::base::points::{Points, matrix};
use crate::base::run::Run;
use crate::measure::DEFAULT_Q;
use crate::noise::{Keep, Marking, outliers};
use crate::parts::divide::Copies;
use crate::parts::{self, Room};

impl Fit<'_> {
    /// Fits the trimmed k-PDTM.
    ///
    /// # Errors
    /// As for [`Fit::model`].
    pub fn balls(&self, points: ArrayView2<f64>, run: &Run) -> Result<Balls> {
        self.model(Kind::Balls, points, run).map(Balls)
    }

    /// Fits the trimmed k-PLM.
    ///
    /// # Errors
    /// As for [`Fit::model`].
    pub fn ellipsoids(&self, points: ArrayView2<f64>, run: &Run) -> Result<Ellipsoids> {
        self.model(Kind::Ellipsoids, points, run).map(Ellipsoids)
    }

    /// Fits either kind.
    ///
    /// # Errors
    /// If the points are none or not finite, a setting is out of range for them, a power
    /// overflows, memory is short or the run is cancelled.
    pub fn model(&self, kind: Kind, points: ArrayView2<f64>, run: &Run) -> Result<Model> {
        let mut cloud = self.in_memory(kind, Points::cloud(points, run)?, run)?;
        let mut iteration = self.iteration(kind, &mut cloud, run)?;
        let outcome = self.best_start(&mut iteration)?;
        let limits = self.limits(&mut iteration, &outcome)?;
        let Iteration { family, k, q, keep, .. } = iteration;
        let labels = cloud.labels(&family.pieces(&outcome.centers), keep, run)?;
        model_of(&outcome, family, labels, limits)?.with_sizes(Sizes { k, q })
    }

    /// Fits a cloud of any size. Rows that are not finite are refused unless they `may_be_missing`.
    ///
    /// The model is that of [`Fit::model`] on the other rows, up to rounding. It has labels only if
    /// the cloud is [`in_memory`](parts::Cloud::in_memory). The count is of the points that it keeps.
    ///
    /// # Errors
    /// As for [`Fit::model`], and those of the cloud's workers.
    pub fn model_in_parts(
        &self,
        kind: Kind,
        cloud: parts::Cloud,
        may_be_missing: bool,
        run: &Run,
    ) -> Result<(Model, usize)> {
        let mut cloud = cloud.survey(may_be_missing, run)?;
        ensure!(cloud.count > 0, "X is empty: it needs at least one finite point");
        self.check(kind, cloud.count, cloud.dim, run)?;
        if cloud.cloud.room == Room::UNLIMITED {
            let model = self.model(kind, cloud.finite_points(run)?.view(), run)?;
            let kept = model.labels().iter().filter(|&&label| label >= 0).count();
            return Ok((model, kept));
        }
        let q = self.sizes(kind, cloud.count, cloud.dim).q;
        let most_neighbors = cloud.cloud.room.listed_points(cloud.dim, q)?;
        if self.keep == Keep::Auto {
            let marks = Marking::new(None).apply_in_parts(cloud.cloud.clone(), run)?;
            cloud.cloud.chunks = marks.applied_to(cloud.cloud.chunks, false, run)?;
        }
        let parts = cloud.divide(Copies::Stay, DEFAULT_Q, run)?.parts;
        let mut cloud = Spread::of(parts, most_neighbors, run)?;
        let mut iteration = self.iteration(kind, &mut cloud, run)?;
        let outcome = self.best_start(&mut iteration)?;
        let limits = self.limits(&mut iteration, &outcome)?;
        let Iteration { family, k, q, keep, .. } = iteration;
        Ok((model_of(&outcome, family, Vec::new(), limits)?.with_sizes(Sizes { k, q })?, keep))
    }

    /// The cost for each of `keeps`, to choose one where the slope changes.
    ///
    /// The largest is fitted first and each fit starts the next, so the costs rise with `keep`.
    ///
    /// # Errors
    /// As for [`Fit::model`], and if `keeps` is empty or holds [`Keep::Auto`].
    pub fn cost_curve(
        &self,
        kind: Kind,
        points: ArrayView2<f64>,
        keeps: &[Keep],
        run: &Run,
    ) -> Result<Vec<f64>> {
        let points = Points::cloud(points, run)?;
        let counts = keeps.iter().map(|keep| keep.count(points.len()));
        let counts = counts.collect::<Result<Option<Vec<usize>>>>()?.unwrap_or_default();
        let Some(&largest) = counts.iter().max() else {
            let fault = "keeps must hold at least one count or share, and no \"auto\"";
            return Err(Error::Invalid(fault.into()));
        };
        let fit = self.keep(Keep::Count(largest));
        let mut cloud = fit.in_memory(kind, points, run)?;
        let mut iteration = fit.iteration(kind, &mut cloud, run)?;

        let mut order: Vec<usize> = (0..counts.len()).collect();
        order.sort_by_key(|&place| Reverse(counts[place]));
        let stage = run.stage("fitting", counts.len().saturating_mul(fit.stop.planned_passes()));
        let mut outcome = fit.best_start(&mut iteration)?;
        let mut costs = vec![0.0; counts.len()];
        for place in order {
            if counts[place] < iteration.keep {
                iteration.keep = counts[place];
                outcome = iteration.run_from(outcome.centers, &stage)?;
            }
            costs[place] = outcome.cost;
        }
        Ok(costs)
    }

    fn in_memory<'p>(&self, kind: Kind, points: Points<'p>, run: &Run) -> Result<InMemory<'p>> {
        let (len, dim) = (points.len(), points.dim());
        self.check(kind, len, dim, run)?;
        let marks = match self.keep {
            Keep::Auto => Some(outliers(points.view(), None, Keep::Auto, run)?.is_outlier),
            _ => None,
        };
        let layout = Layout::new(&points, None, self.sizes(kind, len, dim).k, run)?;
        InMemory::new(points, layout, marks)
    }

    fn iteration<'i>(
        &self,
        kind: Kind,
        cloud: &'i mut dyn Cloud,
        run: &'i Run,
    ) -> Result<Iteration<'i>> {
        let counts = cloud.counts();
        let keep = self.keep.count(counts.points)?.unwrap_or(counts.unmarked);
        ensure!(keep > 0, "every point is an outlier: give keep as a count or a share");
        let Sizes { k, q } = self.sizes(kind, keep, counts.dim);
        let family = Family::new(kind, cloud, q, run)?;
        let (stop, random) = (self.stop, Pcg64::seed_from_u64(self.seed));
        // Where every point starts a centre, one that was lost would only be lost again.
        let refills = matches!(self.init, Init::Auto) && k < keep;
        let refill_passes = if refills { stop.planned_passes() / 2 } else { 0 };
        Ok(Iteration { cloud, family, k, q, keep, stop, refill_passes, random, run })
    }

    /// A count or a share of the points has the one threshold of the literature.
    fn limits(&self, iteration: &mut Iteration, outcome: &Outcome) -> Result<Option<Vec<f64>>> {
        if self.keep != Keep::Auto {
            return Ok(None);
        }
        let (pieces, run) = (iteration.family.pieces(&outcome.centers), iteration.run);
        let largest = iteration.cloud.largest_powers(&pieces, run)?;
        local_limits(&pieces, &largest, iteration.keep, run).map(Some)
    }

    /// The outcome of least cost: the earlier start at a tie.
    fn best_start(&self, iteration: &mut Iteration) -> Result<Outcome> {
        let starts = if let Init::Centers(_) = self.init { 1 } else { self.n_init };
        let stage =
            iteration.run.stage("fitting", starts.saturating_mul(self.stop.planned_passes()));
        let form = iteration.family.first_form(iteration.cloud.counts().dim)?;
        let mut best: Option<Outcome> = None;
        let mut dense_pool = None;
        for start in 0..starts {
            let places = self.places(start, iteration, &mut dense_pool)?;
            ensure!(places.len() > 0, "no drawn row can start a centre: give init as an array");
            let centers = places.rows().map(|place| Center::new(place.to_vec(), form.clone()));
            let outcome = iteration.run_from(centers.collect(), &stage)?;
            if best.as_ref().is_none_or(|best| outcome.cost < best.cost) {
                best = Some(outcome);
            }
        }
        Ok(best.expect("there is at least one start"))
    }

    /// Where the centres of one start lie. All automatic starts share one pool.
    fn places(
        &self,
        start: usize,
        iteration: &mut Iteration,
        dense_pool: &mut Option<Points<'static>>,
    ) -> Result<Points<'static>> {
        let Iteration { family, k, q, keep, run, .. } = *iteration;
        let Iteration { cloud, random, .. } = iteration;
        match self.init {
            Init::Centers(centers) => Ok(Points::checked("init", centers, run)?.into_owned()),
            Init::Random => {
                let counts = cloud.counts();
                let rows = index::sample(random, counts.points, k).into_vec();
                Ok(points_of(cloud.look_up(&rows, run)?, counts.dim))
            }
            Init::Auto => {
                let pool = match dense_pool {
                    Some(pool) => pool,
                    None => {
                        dense_pool.insert(start::dense_pool(*cloud, [k, q, keep], random, run)?)
                    }
                };
                // On very uneven densities, ellipsoids can do better from uniform draws.
                if pool.len() == 0 || (family.kind() == Kind::Ellipsoids && start % 2 == 1) {
                    Ok(start::any_of(pool, k, random))
                } else {
                    start::spread_over(pool, k, random, run)
                }
            }
        }
    }
}

fn model_of(
    outcome: &Outcome,
    family: Family,
    labels: Vec<i64>,
    limits: Option<Vec<f64>>,
) -> Result<Model> {
    let Outcome { ref centers, cost, largest_power, passes, converged } = *outcome;
    let pieces = family.pieces(centers);
    let (kind, dim) = (pieces.kind(), pieces.dim);
    let places = centers.iter().flat_map(|center| center.place.iter().copied()).collect();
    let learned = || centers.iter().map(|center| center.form.covariance());
    let covariances = (kind == Kind::Ellipsoids).then(|| {
        let entries = learned().flatten().flat_map(|form| form.matrix.iter().copied()).collect();
        Array3::from_shape_vec((centers.len(), dim, dim), entries).expect("matrices are whole")
    });
    Model::from_arrays(ModelArrays {
        centers: matrix(places, dim),
        means: matrix(pieces.means, dim),
        weights: pieces.weights,
        covariances,
        floored: learned().map(|form| form.is_some_and(|form| form.is_floored)).collect(),
        labels,
        cost,
        threshold: kind.level_of(largest_power),
        limits,
        n_iter: passes,
        converged,
    })
}
