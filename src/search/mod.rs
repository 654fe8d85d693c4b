//! Exact searches. A [`Search`] hands each query's answer to a callback, so that callers keep
//! only what they need.

mod batch;
mod collect;
mod groups;
mod index;
pub(crate) mod mahalanobis;
mod method;
mod metric;
mod periodic;
mod results;
mod scan;
mod single;
mod want;

pub(crate) use batch::{Engine, Search};
pub use index::{Index, knn};
pub use method::Method;
pub use metric::Metric;
pub(crate) use results::{
    EdgeValue, check_nearest, check_pairs, edges_of, nearest, pairs, pairs_from, within,
};
pub use results::{Edges, Neighbors, RadiusNeighbors};
pub use single::Neighbor;
pub(crate) use want::{Found, Want};
