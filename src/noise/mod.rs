//! The noise rule: a point is noise when no surface, line or crown accounts for it.
//!
//! A point's *radius* is its distance to measure without itself. A large radius alone proves
//! nothing, since spacing grows with range, and water and wires return few points. So each test
//! compares one distance to measure with another, and is divided by its limit. The highest is the
//! point's score, and above 1 it is noise.
//!
//! | a point is | when its radius is large beside | read |
//! |---|---|---|
//! | alone | the radii of its neighbours | `evidence` |
//! | apart | those of its neighbours in a thinned sample, where a group is a few strays | `apart` |
//! | in clutter | nothing: it is that of a place with no point | `clutter` |
//! | in the air | the spacing of the scanner's rays | `air` |
//!
//! Start with `rule`, which has the order of the steps, and `limits`, which has every constant.

pub(crate) mod air;
mod apart;
mod clutter;
mod draw;
pub(crate) mod evidence;
mod form;
mod graph;
mod limits;
mod marking;
pub(crate) mod marks;
mod novelty;
mod rule;
mod sample;
pub(crate) mod score;
pub(crate) mod thinning;

pub use marking::{Keep, Marking, Score, outlier_scores, outliers};
pub use marks::{Marks, Outliers};
pub use novelty::Novelty;
pub use score::Reason;
