//! The one error type of the crate.

use std::fmt::Display;

/// Why a call gave no result.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument is outside what the call allows. The text names the argument.
    #[error("{0}")]
    Invalid(String),
    /// The result would not fit in memory. The text says what to ask for instead.
    #[error("{0}")]
    TooLarge(String),
    /// A temporary file could not be written or read. The text names its folder.
    #[error("{0}")]
    Storage(String),
    /// The watcher of the [`Run`](crate::Run) asked to stop.
    #[error("the call was cancelled")]
    Cancelled,
}

/// A result whose error is [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
macro_rules! ensure {
    ($holds:expr, $($message:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::base::error::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;

/// Checks that a count lies in `1..=most`, where `limit` says what `most` stands for.
pub(crate) fn check_count(
    name: &str,
    count: usize,
    most: usize,
    limit: impl Display,
) -> Result<()> {
    ensure!(
        (1..=most).contains(&count),
        "{name} must be between 1 and {most} ({limit}), got {count}"
    );
    Ok(())
}
