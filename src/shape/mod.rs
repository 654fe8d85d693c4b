//! From functions to topology: when pieces meet, and which belong together.

mod clusters;
mod filtrations;
mod meeting;

pub use clusters::Merge;
pub use filtrations::{Growth, dtm_filtration};
