//! Measures of the cloud around each query.

mod covariance;
mod distinct;
mod dtm;
mod geometry;
mod moments;
mod neighborhoods;
mod others;
mod trim;

pub(crate) use distinct::{Distinct, hash};
pub use dtm::{Dtm, dtm};
pub(crate) use geometry::geometry_in;
pub use geometry::{LocalGeometry, local_geometry};
pub use moments::{LocalMoments, local_moments};
pub(crate) use neighborhoods::usable_q;
pub use neighborhoods::{DEFAULT_Q, Neighborhood, Neighborhoods};
pub use others::dtm_of_others;
pub(crate) use trim::Cut;
