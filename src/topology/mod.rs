//! From functions to topology: when pieces meet, and which belong together.

mod clusters;
mod diagram;
mod features;
mod filtration;
mod flag;
mod homology;
mod joins;
mod landmarks;
mod meeting;
mod of_pieces;
mod persistence;
mod prominence;
mod ranking;
mod spanning;
mod sparse;

pub use clusters::{Clustering, Merge};
pub use diagram::{Diagram, Dimension};
pub use filtration::{Bar, Filtration, Scale};
pub use flag::Simplices;
pub use landmarks::{Landmarks, landmarks};
pub use of_pieces::{Growth, dtm_filtration};
pub use persistence::Persistence;
pub use sparse::sparse_complex;
