//! A cloud of any size, and the one protocol by which it is worked on.
//!
//! A coordinator sends requests, and [`Workers`] answer them. A request names the [`Table`]s that
//! it reads. Its answer is a small reply, and new tables that stay with the workers. No table ever
//! changes, so one that is lost can be made again.
//!
//! | a [`Cloud`] | keeps its tables |
//! |---|---|
//! | [`Cloud::in_memory`] | as they are; the cloud is one part |
//! | [`Cloud::in_folder`] | in a private temporary folder |
//! | [`Cloud::on`] | wherever your [`Workers`] do, such as on other machines |
//!
//! The results are the same in all three. `examples/in_parts.rs` is a whole program.
//!
//! ```
//! use nearmass::{Marking, Run, ndarray::Array2, parts::Cloud};
//!
//! let run = Run::new();
//! let mut cloud = Cloud::in_folder(&std::env::temp_dir(), 100e6, &run)?;
//! for first in [0, 500] {
//!     cloud.push(Array2::from_shape_fn((500, 2), |(row, _)| (first + row) as f64).view(), &run)?;
//! }
//! cloud.push(Array2::from_elem((1, 2), -400.0).view(), &run)?;
//! let marks = Marking::new(None).apply_in_parts(cloud, &run)?;
//! assert_eq!(marks.chunk(2)?.is_outlier, [true]);
//! # Ok::<(), nearmass::Error>(())
//! ```

mod cloud;
mod table;
mod workers;

mod local;

mod partition;
pub(crate) mod survey;

pub(crate) mod divide;

pub(crate) mod groups;
pub(crate) mod halo;

pub(crate) mod cut;
pub(crate) mod measures;
pub(crate) mod routes;

pub use cloud::{Cloud, Room, Values};
pub use table::Table;
pub use workers::{Answer, Kept, Task, Workers};
pub(crate) use workers::{Request, Tables, answer_as, decode, name_of};
