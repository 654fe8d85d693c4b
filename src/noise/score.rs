//! Why a point is marked: its evidence, weighed against the figures of the whole cloud.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::apart::{Ratio, Thinning};
use super::evidence::Evidence;
use super::limits::MOST_STRETCH;
use crate::base::error::Result;
use crate::base::memory::zeroed;
use crate::base::run::Run;
use crate::parts::{Request, Table, Tables};

const SCORES_PER_TASK: usize = 1 << 14;

/// Why a point is marked. The numbers are those of `outlier_reason` in a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(u8)]
pub enum Reason {
    /// Its neighbours lie much closer to each other than to it.
    Alone = 1,
    /// It belongs to a small group far from all else.
    Apart = 2,
    /// It lies in an even, formless background.
    InClutter = 3,
    /// As the scanner saw it, it belongs to no surface.
    InTheAir = 4,
    /// Its distance to measure is high. That is the reason for [`Score::Dtm`](crate::Score::Dtm).
    Sparse = 5,
    /// Its row is not finite.
    WithoutCoordinates = 6,
}

impl Reason {
    /// The test that a [`Verdict`] names.
    pub(super) fn of_test(number: f64) -> Self {
        let tests = [Self::Apart, Self::InClutter, Self::InTheAir];
        tests.into_iter().find(|&test| f64::from(test as u8) == number).unwrap_or(Self::Alone)
    }
}

/// The few figures of the whole cloud.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Figures {
    /// The dimension that the cloud spans.
    pub space: usize,
    pub thinning: Thinning,
    /// A formless point with a larger radius is clutter. Infinite where there is none.
    pub clutter_radius: f64,
    pub has_viewpoint: bool,
}

/// A score, and the number of the [`Reason`] that it would be.
pub(super) type Verdict = [f64; 2];

impl Figures {
    /// By all but the thinned samples.
    #[inline]
    pub(super) fn verdict(&self, point: &Evidence) -> Verdict {
        let apart = self.thinning.apartness_in_cloud(point, self.space);
        let in_the_air = f64::from(point.stretches[1]) / MOST_STRETCH;

        let mut verdict = [0.0; 2];
        raise(&mut verdict, point.aloneness(), Reason::Alone);
        raise(&mut verdict, apart, Reason::Apart);
        raise(&mut verdict, self.in_clutter(point), Reason::InClutter);
        if self.has_viewpoint {
            raise(&mut verdict, in_the_air, Reason::InTheAir);
        }
        verdict
    }

    /// Clutter is both sparse and formless, so the weaker of the two decides.
    #[inline]
    fn in_clutter(&self, point: &Evidence) -> f64 {
        (point.clutter_radius() / self.clutter_radius).min(point.formlessness(self.space))
    }

    #[inline]
    pub(super) fn is_clutter(&self, point: &Evidence) -> bool {
        self.in_clutter(point) > 1.0
    }
}

/// The highest score counts.
#[inline]
pub(super) fn raise(verdict: &mut Verdict, score: f64, reason: Reason) {
    if score > verdict[0] {
        // A no-data value can make a ratio overflow.
        *verdict = [score.min(f32::MAX.into()), (reason as u8).into()];
    }
}

/// Reads a part's evidence, and then tables of its [`Ratio`]s. Makes the [`Verdict`]
/// of each point.
#[derive(Serialize, Deserialize)]
pub(crate) struct Judge {
    pub figures: Figures,
    /// The places of the points that fill so many rows that they are signal, wherever they lie.
    pub frequent: Vec<u32>,
}

impl Request for Judge {
    const STAGE: &'static str = "scoring";
    type Reply = ();

    fn answer(self, tables: Tables, run: &Run) -> Result<((), Tables)> {
        let evidence: &[Evidence] = tables[0].values();
        let Figures { thinning, space, .. } = self.figures;
        let mut verdicts = zeroed::<Verdict>(evidence.len())?;
        run.fill(&mut verdicts, SCORES_PER_TASK, |place| self.figures.verdict(&evidence[place]))?;
        for &Ratio { place, level, ratio } in tables[1..].iter().flat_map(|table| table.values()) {
            let apart = thinning.apartness(&evidence[place], ratio, level, space);
            raise(&mut verdicts[place], apart, Reason::Apart);
        }
        self.frequent.iter().for_each(|&place| verdicts[place as usize][0] = 0.0);
        Ok(((), vec![Arc::new(Table::of_values(verdicts.into_flattened()))]))
    }
}
