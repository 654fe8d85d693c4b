//! The neighbourhoods of probes in a cloud in parts.
//!
//! 1. The part nearest to a probe sums up its own `q` nearest points, and says how far they reach.
//!    Most neighbourhoods meet no other part, and are then done.
//! 2. Otherwise each part within reach lists its distances, and the least `q` of all are chosen.
//! 3. Each part sums up its chosen points, and the sums are merged.

use super::coordinator::Spread;
use super::part::{Candidates, Nearest, Sums};
use super::reach;
use crate::base::algebra::overflow;
use crate::base::error::Result;
use crate::base::points::Points;
use crate::base::run::Run;
use crate::fit::neighbor_sums::{NeighborRequest, NeighborSums};
use crate::parts::Request;

/// Up to this `q`, the second step brings coordinates too and the third is not needed. The sums
/// then have one machine's bits. That matters on a grid, where the means of few points often tie.
const FEW_NEIGHBORS: usize = 256;

/// For each part, the probes that it is asked about.
type Questions = Vec<Vec<usize>>;

/// One part's answer about one probe.
struct AboutProbe<T> {
    part: usize,
    probe: usize,
    value: T,
}

/// A point near a probe. They sort by distance and then row.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Neighbor {
    /// Distances are not negative, so their bits sort as they do.
    distance_bits: u64,
    row: u64,
    /// Which answer lists it, and where.
    answer: usize,
    place: usize,
}

impl Spread {
    pub(super) fn search(&self, query: NeighborRequest, run: &Run) -> Result<Vec<NeighborSums>> {
        let at_home = self.at_home(query, run)?;
        let (mut found, reaches): (Vec<_>, Vec<_>) =
            at_home.into_iter().map(|answer| answer.value).unzip();
        let candidates = self.candidates(query, &reaches, run)?;
        let chosen = choose(query, &candidates)?;
        let shared = if query.q <= FEW_NEIGHBORS {
            let sum_up = |(probe, chosen): (usize, Vec<Neighbor>)| {
                (!chosen.is_empty()).then(|| from_coordinates(query, probe, chosen, &candidates))
            };
            chosen.into_iter().enumerate().map(sum_up).collect()
        } else {
            self.merged_sums(query, chosen, &candidates, run)?
        };
        for (found, shared) in found.iter_mut().zip(shared) {
            if let Some(shared) = shared {
                *found = shared;
            }
        }
        Ok(found)
    }

    /// Asks each part about its probes. The answers come in the order of the parts.
    fn ask_about<T, R: Request<Reply = Vec<T>>>(
        &self,
        questions: &Questions,
        run: &Run,
        request: impl Fn(usize, &[usize]) -> R,
    ) -> Result<Vec<AboutProbe<T>>> {
        let asked = || questions.iter().enumerate().filter(|(_, probes)| !probes.is_empty());
        let lists = self.ask(asked().map(|(part, probes)| (part, request(part, probes))), run)?;
        let mut answers = Vec::new();
        for ((part, probes), values) in asked().zip(lists) {
            let each = probes.iter().zip(values);
            answers.extend(each.map(|(&probe, value)| AboutProbe { part, probe, value }));
        }
        Ok(answers)
    }

    /// Step 1, in the order of the probes.
    fn at_home(
        &self,
        query: NeighborRequest,
        run: &Run,
    ) -> Result<Vec<AboutProbe<(NeighborSums, f64)>>> {
        let NeighborRequest { probes, q, detail, .. } = query;
        let mut questions = vec![Vec::new(); self.boxes.len()];
        for probe in 0..probes.len() {
            questions[reach::home(probes.mean(probe), &self.boxes)].push(probe);
        }
        let mut answers = self.ask_about(&questions, run, |_, asked| Sums {
            probes: probes.select(asked),
            counts: vec![q; asked.len()],
            detail,
        })?;
        answers.sort_by_key(|answer| answer.probe);
        Ok(answers)
    }

    /// Step 2, for the probes whose reach meets several boxes.
    fn candidates(
        &self,
        NeighborRequest { probes, q, .. }: NeighborRequest,
        reaches: &[f64],
        run: &Run,
    ) -> Result<Vec<AboutProbe<Candidates>>> {
        let mut questions = vec![Vec::new(); self.boxes.len()];
        for (probe, &square) in reaches.iter().enumerate() {
            let met = reach::met(probes, probe, square, &self.boxes);
            if met.len() > 1 {
                met.into_iter().for_each(|part| questions[part].push(probe));
            }
        }
        self.ask_about(&questions, run, |_, asked| Nearest {
            probes: probes.select(asked),
            q,
            reaches: asked.iter().map(|&probe| reaches[probe]).collect(),
            with_coordinates: q <= FEW_NEIGHBORS,
        })
    }

    /// Step 3, for the probes that have chosen points.
    fn merged_sums(
        &self,
        NeighborRequest { probes, detail, .. }: NeighborRequest,
        chosen: Vec<Vec<Neighbor>>,
        candidates: &[AboutProbe<Candidates>],
        run: &Run,
    ) -> Result<Vec<Option<NeighborSums>>> {
        let mut chosen_of_answer = vec![0; candidates.len()];
        chosen.iter().flatten().for_each(|neighbor| chosen_of_answer[neighbor.answer] += 1);
        let mut questions = vec![Vec::new(); self.boxes.len()];
        let mut counts = vec![Vec::new(); self.boxes.len()];
        for (answer, count) in candidates.iter().zip(chosen_of_answer) {
            if count > 0 {
                questions[answer.part].push(answer.probe);
                counts[answer.part].push(count);
            }
        }
        let request = |part: usize, asked: &[usize]| {
            let (probes, counts) = (probes.select(asked), counts[part].clone());
            Sums { probes, counts, detail }
        };
        let mut merged: Vec<Option<NeighborSums>> = vec![None; probes.len()];
        for answer in self.ask_about(&questions, run, request)? {
            match &mut merged[answer.probe] {
                Some(total) => total.absorb(&answer.value.0, probes, answer.probe),
                none => *none = Some(answer.value.0),
            }
        }
        Ok(merged)
    }
}

/// For each probe the `q` nearest of its candidates, or none if no part was asked for any.
fn choose(
    query: NeighborRequest,
    candidates: &[AboutProbe<Candidates>],
) -> Result<Vec<Vec<Neighbor>>> {
    let mut chosen = vec![Vec::new(); query.probes.len()];
    for (answer, AboutProbe { probe, value, .. }) in candidates.iter().enumerate() {
        for (place, &(distance, row)) in value.distances.iter().enumerate() {
            chosen[*probe].push(Neighbor { distance_bits: distance.to_bits(), row, answer, place });
        }
    }
    for neighbors in chosen.iter_mut().filter(|neighbors| !neighbors.is_empty()) {
        if neighbors.len() < query.q {
            return Err(overflow());
        }
        neighbors.select_nth_unstable(query.q - 1);
        neighbors.truncate(query.q);
    }
    Ok(chosen)
}

fn from_coordinates(
    query: NeighborRequest,
    probe: usize,
    mut chosen: Vec<Neighbor>,
    candidates: &[AboutProbe<Candidates>],
) -> NeighborSums {
    let dim = query.probes.dim;
    chosen.sort_unstable_by_key(|neighbor| neighbor.row);
    let mut values = Vec::with_capacity(chosen.len() * dim);
    for Neighbor { answer, place, .. } in chosen {
        values.extend(&candidates[answer].value.coordinates[place * dim..][..dim]);
    }
    let points = Points::trusted(values, dim);
    NeighborSums::of((0..points.len() as u32).collect(), &points, &query, probe)
}
