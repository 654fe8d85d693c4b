//! What a tree and its levels share: the cloud, the levels so far, and the means to add more.

use std::sync::{Arc, Mutex};

use super::claim::Claim;
use super::cloud::PointCloud;
use super::grow::LevelBuilder;
use super::history::{History, MAX_LEVELS};
use super::ids::Row;
use super::options::CoverOptions;
use super::orphans;
use crate::base::error::{Result, ensure};
use crate::base::run::{Run, Stage};
use crate::kernel::distance::distance;

pub(super) struct SharedTree {
    pub cloud: Arc<PointCloud>,
    pub options: CoverOptions,
    pub root: Row,
    root_radius: f64,
    pub history: History,
    claim: Claim,
    /// The builder between calls. The lock is only ever tried: a builder can be made again.
    idle_builder: Mutex<Option<LevelBuilder>>,
}

impl SharedTree {
    /// Level 0: the point nearest to the mean guards everybody.
    pub fn new(cloud: Arc<PointCloud>, options: CoverOptions, run: &Run) -> Result<Self> {
        let ratio = options.ratio;
        ensure!(ratio > 0.0 && ratio < 1.0, "ratio must be strictly between 0 and 1, got {ratio}");
        let root = orphans::nearest_to_mean(&cloud.points, cloud.masses());
        run.check()?;
        let center = cloud.points.row(root.index());
        let gaps = cloud.points.rows().map(|point| distance(point, center));
        let root_radius = gaps.fold(0.0, f64::max);
        let history = History::new(cloud.points.len(), root, root_radius == 0.0);
        let (claim, idle_builder) = Default::default();
        Ok(Self { cloud, options, root, root_radius, history, claim, idle_builder })
    }

    pub fn radius(&self, exponent: usize) -> f64 {
        self.root_radius * self.options.ratio.powf(exponent as f64)
    }

    /// Sees to it that the history has this level, or else the final one.
    pub fn build_through(&self, exponent: usize, run: &Run) -> Result<()> {
        let is_built = || exponent < self.history.depth() || self.history.is_complete();
        if is_built() {
            return Ok(());
        }
        let stage = run.stage("building levels", self.cloud.points.len());
        self.claim.do_or_await(is_built, |run| self.grow(exponent, &stage, run), run)
    }

    /// An error loses the builder. The next one starts at the root, and passes through the levels
    /// that are already recorded.
    fn grow(&self, exponent: usize, stage: &Stage, run: &Run) -> Result<()> {
        let mut builder = match self.swap_builder(None) {
            Some(builder) => builder,
            None => LevelBuilder::new(&self.cloud, self.root, self.options, run)?,
        };
        while builder.exponent() < exponent && !builder.is_finished() {
            let (next, ratio) = (builder.exponent() + 1, self.options.ratio);
            ensure!(
                next < MAX_LEVELS,
                "ratio {ratio} is so close to 1 that the tree has over {MAX_LEVELS} levels"
            );
            run.check()?;
            let record = builder.next_level(self.radius(next), run)?;
            stage.advance(record.births.len());
            self.history.record(next, record);
        }
        self.swap_builder((!self.history.is_complete()).then_some(builder));
        Ok(())
    }

    fn swap_builder(&self, builder: Option<LevelBuilder>) -> Option<LevelBuilder> {
        std::mem::replace(&mut *self.idle_builder.try_lock().ok()?, builder)
    }
}
