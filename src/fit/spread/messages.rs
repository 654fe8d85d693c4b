//! What travels between the iteration and the parts.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::fit::cloud::Counts;
use crate::fit::neighbor_sums::Detail;
use crate::fit::pieces::Pieces;
use crate::tree::Side;

/// A message for one [`FitPart`](crate::FitPart). Both ends must run the same version of the crate.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FitRequest {
    /// The number of the part, from 0.
    pub part: usize,
    /// What to pass to [`FitPart::answer`](crate::FitPart::answer).
    pub bytes: Vec<u8>,
}

/// A distance or a power, and the row in the whole cloud that breaks its ties.
pub(super) type Rank = (f64, u64);
/// The count of a [`Bin`](crate::parts::Bin), and its first and last key.
pub(super) type Tally = (u64, u128, u128);

/// Each names the type of its answer.
#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// A [`Survey`].
    Survey,
    /// `Vec<(usize, Member)>`: the rows that the part has, each with its place in the list.
    Members { rows: Vec<usize> },
    /// `Vec<(NeighborSums, f64)>`: the sums of so many nearest points of each probe, and the
    /// largest square among them. It is infinite where the part has fewer points.
    Neighborhoods { probes: Pieces, counts: Vec<usize>, detail: Detail },
    /// `Vec<Candidates>`: those of each probe's `q` nearest points that lie within its square.
    Candidates { probes: Pieces, q: usize, reaches: Vec<f64>, with_coordinates: bool },
    /// `Vec<Tally>`: the powers in a [`Window`](crate::parts::Window).
    Tally { pieces: Pieces, first: u128, last: u128 },
    /// `CellSums` of the unmarked points up to this power and row.
    Cells { pieces: Pieces, cut: Rank },
}

#[derive(Serialize, Deserialize)]
pub(super) struct Survey {
    pub counts: Counts,
    pub sides: Vec<Side>,
    pub has_marks: bool,
}

/// Points that may be among a probe's nearest.
#[derive(Serialize, Deserialize)]
pub(super) struct Candidates {
    pub distances: Vec<Rank>,
    /// Row-major, if they were asked for.
    pub coordinates: Vec<f64>,
}

pub(super) fn encode(message: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(message).expect("a vector takes any message")
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|error| {
        let advice = "every machine needs the same version of nearmass";
        Error::Invalid(format!("a message of the fit cannot be read ({error}): {advice}"))
    })
}
