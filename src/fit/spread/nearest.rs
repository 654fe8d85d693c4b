//! The neighbourhoods of probes in a cloud in parts.
//!
//! 1. The part nearest to a probe sums up its own `q` nearest points, and says how far they reach.
//!    Most neighbourhoods meet no other part, and are then done.
//! 2. Otherwise each part within reach sends its nearest points, and the nearest `q` of all are
//!    summed up here, as one machine would.

use std::collections::BTreeMap;

use super::coordinator::Spread;
use super::part::{Candidates, Nearest, Sums};
use super::reach;
use crate::base::algebra::overflow;
use crate::base::error::Result;
use crate::base::points::Points;
use crate::base::run::Run;
use crate::fit::neighbor_sums::{NeighborRequest, NeighborSums};
use crate::parts::Request;

/// A probe, after the parts that it is put to.
type Question = (Vec<usize>, usize);

impl Spread {
    pub(super) fn search(&self, query: NeighborRequest, run: &Run) -> Result<Vec<NeighborSums>> {
        let NeighborRequest { probes, q, detail, .. } = query;
        let at_home = |probe| (vec![reach::home(probes.mean(probe), &self.boxes)], probe);
        let questions: Vec<Question> = (0..probes.len()).map(at_home).collect();
        let sums = |asked: &[usize]| Sums { probes: probes.select(asked), q, detail };
        let (mut found, reaches): (Vec<_>, Vec<_>) =
            self.ask_about(&questions, sums, run)?.into_iter().flatten().unzip();

        let within_reach = |probe| (reach::met(probes, probe, reaches[probe], &self.boxes), probe);
        let mut shared: Vec<Question> =
            (0..probes.len()).map(within_reach).filter(|(parts, _)| parts.len() > 1).collect();
        // A batch then needs few parts.
        shared.sort_unstable();
        let parts_asked: usize = shared.iter().map(|(parts, _)| parts.len()).sum();
        let batches = (parts_asked * q).div_ceil(self.most_neighbors).max(1);
        for batch in shared.chunks(shared.len().div_ceil(batches).max(1)) {
            let nearest = |asked: &[usize]| Nearest {
                probes: probes.select(asked),
                q,
                reaches: asked.iter().map(|&probe| reaches[probe]).collect(),
            };
            let answers = batch.iter().zip(self.ask_about(batch, nearest, run)?);
            let sum_up = |(&(_, probe), lists)| Ok((probe, nearest_of(lists, query, probe)?));
            for (probe, sums) in run.map(answers, sum_up)? {
                found[probe] = sums;
            }
        }
        Ok(found)
    }

    /// One round. For each question, the answers of its parts.
    fn ask_about<T, R: Request<Reply = Vec<T>>>(
        &self,
        questions: &[Question],
        request: impl Fn(&[usize]) -> R,
        run: &Run,
    ) -> Result<Vec<Vec<T>>> {
        let mut asked = BTreeMap::<usize, Vec<usize>>::new();
        for (parts, probe) in questions {
            parts.iter().for_each(|&part| asked.entry(part).or_default().push(*probe));
        }
        let replies = self.ask(asked.iter().map(|(&part, probes)| (part, request(probes))), run)?;
        let mut replies: BTreeMap<_, _> =
            asked.into_keys().zip(replies.into_iter().map(Vec::into_iter)).collect();
        let mut next_of = |part: &usize| replies.get_mut(part)?.next();
        Ok(questions
            .iter()
            .map(|(parts, _)| parts.iter().filter_map(&mut next_of).collect())
            .collect())
    }
}

/// The sums of the `q` nearest candidates, the lower row at a tie.
fn nearest_of(
    lists: Vec<Candidates>,
    query: NeighborRequest,
    probe: usize,
) -> Result<NeighborSums> {
    let dim = query.probes.dim;
    let mut chosen: Vec<(&(f64, u64), &[f64])> = lists
        .iter()
        .flat_map(|list| list.distances.iter().zip(list.coordinates.chunks(dim)))
        .collect();
    if chosen.len() < query.q {
        return Err(overflow());
    }
    // Distances are not negative, so their bits sort as they do.
    chosen
        .select_nth_unstable_by_key(query.q - 1, |((distance, row), _)| (distance.to_bits(), *row));
    chosen.truncate(query.q);
    chosen.sort_by_key(|((_, row), _)| row);
    let values: Vec<f64> = chosen.into_iter().flat_map(|(_, point)| point).copied().collect();
    Ok(NeighborSums::of(
        (0..query.q as u32).collect(),
        &Points::trusted(values, dim),
        &query,
        probe,
    ))
}
