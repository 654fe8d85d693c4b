//! Fits and fitted models.

pub mod fits;
pub mod model;
