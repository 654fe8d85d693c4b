//! The steps of a pass in many dimensions, where boxes rule out too little.
//!
//! Every point meets every piece in float32, which gives a proven lower bound on the power. Only
//! the few pairs that the bounds leave open are computed exactly.

mod assign;
mod bounds;
mod coefficients;
mod exact;
mod nearest;
mod sketch;
mod sums;
mod two_lowest;
mod verlet;

pub(super) use assign::assign;
pub(super) use nearest::neighborhoods;
pub(super) use sketch::Sketch;
pub(super) use sums::add_up;
pub(super) use verlet::VerletList;
