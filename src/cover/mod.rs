//! The cover tree with friends: nets of a cloud at every scale.
//!
//! At each level the *adults* are more than the level's radius apart, and every point lies
//! within that radius of its *guardian*. Nearby adults are *friends*, and each level is built
//! from the one before by looking only among friends.
//!
//! ```
//! use nearmass::cover::{CoverOptions, CoverTree, PointCloud};
//! use nearmass::{Run, ndarray::array};
//!
//! let run = Run::new();
//! let cloud = PointCloud::new(array![[0.0], [1.0], [10.0], [11.0]].view(), &run)?;
//! let tree = CoverTree::new(cloud, CoverOptions::default(), &run)?;
//! let level = tree.level(1, &run)?.expect("the tree goes deeper than its root");
//! assert_eq!(level.adults(), [1, 2]);
//! assert_eq!(level.guardians(), [1, 1, 2, 2]);
//! # Ok::<(), nearmass::Error>(())
//! ```

// To see how a level is built, start at `LevelBuilder::four_steps` in grow/mod.rs.
mod boxes;
mod cder;
mod claim;
mod cloud;
mod gaussian;
mod grow;
mod history;
mod ids;
mod level;
mod options;
mod orphans;
mod shared;
mod tree;

pub use cder::{Cder, CderOptions};
pub use cloud::PointCloud;
pub use gaussian::Gaussian;
pub use level::{Friends, Level};
pub use options::{CoverOptions, RATIO_AG, RATIO_AU};
pub use tree::{CoverTree, EdgeStream};
