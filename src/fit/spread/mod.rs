//! Fits and models on a cloud in parts. The iteration runs in one place and sends them requests.

mod coordinator;
pub(crate) mod evaluate;
mod nearest;
pub(crate) mod part;
mod reach;

pub(super) use coordinator::Spread;
