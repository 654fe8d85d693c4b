//! What every other module stands on: errors, checked points, threads, memory and algebra.

pub(crate) mod algebra;
pub(crate) mod error;
mod helpers;
pub(crate) mod memory;
pub(crate) mod points;
pub(crate) mod run;
pub(crate) mod vectors;
