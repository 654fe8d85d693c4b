//! Which points of a noisy cloud are signal, and what shape do they form?
//!
//! | you want | use |
//! |---|---|
//! | exact nearest neighbours | [`knn`], [`Index`] |
//! | the distance to measure (DTM) | [`dtm`], [`Dtm`], [`local_moments`] |
//! | normals, or a measure of your own | [`local_geometry`], [`Neighborhoods`] |
//! | to mark noise | [`outliers`], [`Marking`], [`Novelty`] |
//! | the shape as balls or ellipsoids | [`Fit`], which gives [`Balls`] or [`Ellipsoids`] |
//! | its topology and clusters | [`Model::filtration`], [`Model::clusters`], [`dtm_filtration`] |
//! | evenly spread points | [`landmarks`] |
//! | nets at every scale | [`cover::CoverTree`] |
//! | a cloud that is larger than memory | [`parts`] |
//!
//! Points are the rows of an [`ndarray`] view, and a row's number is a `usize`. Every call that can
//! take long has a [`Run`], which sets its threads and can watch or cancel it. Results do not
//! depend on the thread count.
//!
//! ```
//! use nearmass::ndarray::Array2;
//! use nearmass::{Fit, Keep, Run};
//!
//! // 200 points of a circle, and one far from it.
//! let mut points = Array2::from_shape_fn((201, 2), |(row, axis)| {
//!     let angle = row as f64 * std::f64::consts::TAU / 200.0;
//!     [angle.cos(), angle.sin()][axis]
//! });
//! points[[200, 0]] = 5.0;
//!
//! let run = Run::new();
//! let marks = nearmass::outliers(points.view(), 10, Keep::Auto, &run)?;
//! assert_eq!(marks.is_outlier.iter().position(|&mark| mark), Some(200));
//!
//! let balls = Fit::new(12, 10).keep(Keep::Count(200)).balls(points.view(), &run)?;
//! assert_eq!(balls.labels()[200], -1);
//! # Ok::<(), nearmass::Error>(())
//! ```

// docs/architecture.md draws which of these imports which.
mod base;
mod change;
pub mod cover;
mod fit;
mod kernel;
mod measure;
mod noise;
pub mod parts;
#[cfg(feature = "python")]
mod python;
mod requests;
mod search;
mod topology;
mod tree;

pub use ndarray;

pub use base::error::{Error, Result};
pub use base::points::{Coordinate, MAX_COORDINATE, MAX_DIMENSION, MAX_POINTS};
pub use base::run::{Progress, Run};
pub use base::vectors::Vectors;
pub use change::{Change, compare};
pub use fit::{
    Balls, BallsAt, Ellipsoids, EllipsoidsAt, Fit, Init, Kind, Model, ModelArrays, Sizes,
};
pub use measure::{
    DEFAULT_Q, Dtm, LocalGeometry, LocalMoments, Neighborhood, Neighborhoods, dtm, dtm_of_others,
    local_geometry, local_moments,
};
pub use noise::{Keep, Marking, Marks, Novelty, Outliers, Reason, Score, outlier_scores, outliers};
pub use requests::answer;
pub use search::{Edges, Index, Method, Metric, Neighbor, Neighbors, RadiusNeighbors, knn};
pub use topology::{
    Bar, Clustering, Diagram, Dimension, Filtration, Growth, Landmarks, Merge, Persistence, Scale,
    Simplices, dtm_filtration, landmarks, sparse_complex,
};

#[cfg(doctest)]
#[doc = include_str!("../docs/rust.md")]
struct Guide;
