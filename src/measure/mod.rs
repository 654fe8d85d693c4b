//! Measures of the cloud around each query, and the outliers that they reveal.

mod dtm;
mod moments;
mod outliers;
mod trim;

#[cfg(feature = "python")]
pub(crate) use dtm::root_mean;
pub use dtm::{Dtm, dtm};
pub(crate) use moments::moments_in;
pub use moments::{LocalMoments, local_moments};
#[cfg(feature = "python")]
pub(crate) use outliers::threshold_of_histogram;
pub use outliers::{Keep, Outliers, outliers};
pub(crate) use trim::Cut;
