//! Carries out the test of `apart` on a cloud in parts.
//!
//! Each part first asks its own samples alone. Only a suspect that reaches another part stays *open*,
//! and is asked about again with all that it depends on.

use std::sync::Arc;

use bytemuck::cast_slice;
use serde::{Deserialize, Serialize};

use super::apart::{HOPS, Ratio, Suspect, Thinning};
use super::evidence::Evidence;
use super::score::Figures;
use crate::base::error::Result;
use crate::base::run::Run;
use crate::parts::groups::Groups;
use crate::parts::halo::{Parts, Reach, Surroundings, meets};
use crate::parts::{Kept, Request, Table, Tables};
use crate::tree::Side;

/// For each part, tables of [`Ratio`]s.
pub(super) fn ratios(
    parts: &Parts,
    evidence: &[Kept],
    figures: Figures,
    run: &Run,
) -> Result<Vec<Vec<Kept>>> {
    let (workers, thinning) = (&parts.workers, figures.thinning);
    let request = |part: usize| {
        let others = parts.boxes.iter().enumerate().filter(|&(other, _)| other != part);
        let others = others.filter_map(|(_, sides)| sides.clone()).collect();
        (Thin { figures, others }, vec![parts.tables[part].clone(), evidence[part].clone()])
    };
    let thinned = workers.ask((0..evidence.len()).map(request), run)?;
    let mut ratios: Vec<_> = thinned.iter().map(|(_, tables)| vec![tables[0].clone()]).collect();
    for (number, level) in thinning.levels().enumerate() {
        let (mut sample, mut open) = (Parts::on(workers.clone()), Vec::new());
        for (part, (replies, tables)) in thinned.iter().enumerate() {
            let (bounds, is_open) = replies[number].clone();
            sample.push(tables[2 * number + 1].clone(), bounds);
            open.extend(is_open.then(|| (part, tables[2 * number + 2].clone())));
        }
        let askers: Vec<usize> = open.iter().map(|&(part, _)| part).collect();
        let pieces = sample.near(open, Reach { count: thinning.q + 1, hops: HOPS }, run)?;
        let requests = pieces.into_iter().map(|pieces| (Compare { thinning, level }, pieces));
        for (part, table) in askers.into_iter().zip(workers.make(requests, run)?) {
            ratios[part].push(table);
        }
    }
    Ok(ratios)
}

/// Reads a part and its evidence. Makes the [`Ratio`]s that it can settle alone, and then for each
/// level its sample and its open suspects, whose rows are their places. The reply has each sample's
/// box, and whether any suspect is open.
#[derive(Serialize, Deserialize)]
pub(crate) struct Thin {
    figures: Figures,
    /// The boxes of the other parts.
    others: Vec<Vec<Side>>,
}

impl Request for Thin {
    const STAGE: &'static str = "thinning";
    type Reply = Vec<(Option<Vec<Side>>, bool)>;

    fn answer(self, tables: Tables, run: &Run) -> Result<(Self::Reply, Tables)> {
        let (thinning, part, evidence) =
            (self.figures.thinning, &tables[0], tables[1].values::<Evidence>());
        let is_clutter = |place: u32| self.figures.is_clutter(&evidence[place as usize]);
        let groups = Groups::of(part, run)?;
        let (mut settled, mut replies, mut made) = (Vec::new(), Vec::new(), Vec::new());
        for (level, sample) in thinning.levels().zip(thinning.samples(part, is_clutter, run)?) {
            // Other parts can only bring nearer neighbours, and one search bounds a whole group.
            let bounds = thinning.bounds(&sample, &groups.pivots, run)?;
            let mut places =
                groups.beyond(|group| thinning.least_suspect(level) - bounds[group], run)?;
            places.retain(|&place| !is_clutter(place));

            let (queries, mut open) = (part.select(&places, run)?, Vec::new());
            let queries = queries.points(run)?;
            for Suspect { query, ratio, reach } in
                thinning.suspects(&sample, &queries, level, run)?
            {
                if self.others.iter().any(|sides| meets(queries.row(query), reach, sides)) {
                    open.push(places[query]);
                } else {
                    settled.push(Ratio { place: places[query] as usize, level, ratio });
                }
            }
            open.sort_unstable();
            let mut suspects = part.select(&open, run)?;
            suspects.rows = open.iter().map(|&place| place.into()).collect();
            replies.push((sample.bounds(), !open.is_empty()));
            made.extend([sample, Arc::new(suspects)]);
        }
        made.insert(0, table_of(&settled));
        Ok((replies, made))
    }
}

/// Reads open suspects, and then the pieces of a sample near them. Makes their [`Ratio`]s.
#[derive(Serialize, Deserialize)]
pub(crate) struct Compare {
    thinning: Thinning,
    level: usize,
}

impl Request for Compare {
    const STAGE: &'static str = "thinning";
    type Reply = ();

    fn answer(self, mut tables: Tables, run: &Run) -> Result<((), Tables)> {
        let (Self { thinning, level }, open, mut ratios) = (self, tables.remove(0), Vec::new());
        if !tables.is_empty() {
            let (sample, queries) = (Surroundings::of(tables, run)?.table, open.points(run)?);
            for Suspect { query, ratio, .. } in thinning.suspects(&sample, &queries, level, run)? {
                ratios.push(Ratio { place: open.row(query) as usize, level, ratio });
            }
        }
        Ok(((), vec![table_of(&ratios)]))
    }
}

fn table_of(ratios: &[Ratio]) -> Arc<Table> {
    Arc::new(Table::of_words(cast_slice(ratios).to_vec()))
}
