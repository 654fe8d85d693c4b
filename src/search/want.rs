//! What a search looks for, and the form of its answers.

use crate::base::error::Result;
use crate::kernel::distance::largest_square_within;
use crate::kernel::{Quota, UNBOUNDED, Yield};

/// What a search looks for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Want {
    /// This many distances and rows, sorted by distance and then row.
    Nearest(usize),
    /// This many squared distances, in any order and without rows, so ties do not matter.
    Squares(usize),
    /// The distances and rows within this radius, in any order.
    Within(f64),
}

impl Want {
    /// The most points that an answer holds.
    pub fn count(self) -> usize {
        match self {
            Self::Nearest(count) | Self::Squares(count) => count,
            Self::Within(_) => usize::MAX,
        }
    }

    /// The largest square that an answer can hold.
    pub fn bound(self) -> f64 {
        match self {
            Self::Within(radius) => largest_square_within(radius),
            _ => UNBOUNDED,
        }
    }
}

impl From<Want> for Quota {
    #[inline(always)]
    fn from(want: Want) -> Self {
        let yields = if let Want::Squares(_) = want { Yield::Squares } else { Yield::Neighbors };
        Self { count: want.count(), yields }
    }
}

/// The answer for one query, in the form that the [`Want`] describes.
#[derive(Clone, Copy)]
pub(crate) struct Found<'a> {
    pub query: usize,
    pub values: &'a [f64],
    pub rows: &'a [u32],
}

/// Takes each answer while it is in the cache.
pub(super) type Sink<'s> = &'s mut dyn FnMut(Found) -> Result<()>;
