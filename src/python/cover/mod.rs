//! The cover tree, its levels and CDER.

pub mod cder;
pub mod level;
pub mod tree;
