//! The trimmed k-PDTM and k-PLM: two models of one iteration.
//!
//! | to see | read |
//! |---|---|
//! | the algorithm | `iteration`, then `center`, `start` and `stop` |
//! | what it asks of the points | `cloud` |
//! | how points in memory answer | `in_memory`, by `boxed` in few dimensions and `sweep` in many |
//! | how a cloud in parts answers | `spread` |

mod assignment;
mod balls;
mod boxed;
mod cells;
mod center;
mod cloud;
mod ellipsoids;
mod fitting;
mod in_memory;
mod iteration;
mod layout;
mod limits;
mod model;
mod neighbor_sums;
mod pieces;
mod seeder;
mod settings;
mod sizes;
pub(crate) mod spread;
mod start;
mod stop;
mod sweep;

pub use balls::{Balls, BallsAt};
pub use ellipsoids::{Ellipsoids, EllipsoidsAt};
pub use model::{Model, ModelArrays, Sizes};
pub use pieces::Kind;
pub use settings::{Fit, Init};
