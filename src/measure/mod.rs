//! Measures of the cloud around each query.

mod axes;
mod covariance;
mod distinct;
mod dtm;
mod geometry;
mod moments;
mod neighborhoods;
mod others;
mod scan_lines;
mod trim;

pub(crate) use distinct::{Distinct, hash};
pub use dtm::{Dtm, dtm};
pub use geometry::{LocalGeometry, local_geometry};
pub(crate) use geometry::{Size, geometry_in};
pub use moments::{LocalMoments, local_moments};
pub(crate) use neighborhoods::usable_q;
pub use neighborhoods::{DEFAULT_Q, Neighborhood, Neighborhoods};
pub use others::dtm_of_others;
pub(crate) use scan_lines::WIDEST;
pub(crate) use trim::Cut;
