//! A worker's side of the protocol: every request that it can be sent.

use std::sync::Arc;

use crate::base::error::{Error, Result};
use crate::base::run::Run;
use crate::change::steps;
use crate::fit::spread::{evaluate, part};
use crate::noise::{air, evidence, marks, score, thinning};
use crate::parts::{
    Answer, Table, answer_as, cut, decode, divide, halo, measures, name_of, routes, survey,
};

/// Answers the request of a [`Task`](crate::parts::Task), on any machine that has its tables.
///
/// # Errors
/// If the request is not of this version of the crate, its work fails, or the run is cancelled.
pub fn answer(request: &[u8], tables: Vec<Arc<Table>>, run: &Run) -> Result<Answer<Arc<Table>>> {
    let name: String = decode(request)?;
    macro_rules! answer_any_of {
        ($($kind:ty),+ $(,)?) => {$(
            if name == name_of::<$kind>() {
                return answer_as::<$kind>(request, tables, run);
            }
        )+};
    }
    answer_any_of! {
        survey::Survey, divide::ShareOut, divide::Join, halo::Follow, measures::Search, cut::Tally,
        routes::Attach, routes::GoBack,
        air::Look, air::Trace, evidence::Weigh, thinning::Thin, thinning::Compare, score::Judge,
        marks::Mark,
        part::Count, part::LookUp, part::Sums, part::Nearest, part::Powers, part::Cells,
        part::Reaches, evaluate::Evaluate,
        steps::Smooth, steps::Gauge, steps::LookFurther, steps::Choose,
    }
    let advice = "every machine needs the same version of nearmass";
    Err(Error::Invalid(format!("the request {name} is unknown: {advice}")))
}
