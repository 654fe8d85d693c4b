//! What a point's surroundings say about it, before anything is known of the whole cloud.
//!
//! A neighbour *supports* a point by its own radius over their distance. The point's *isolation* is
//! one over the mean support: about 0.8 inside any surface, dense or sparse.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use fearless_simd::{dispatch, prelude::*};
use serde::{Deserialize, Serialize};

use super::air::{Sight, Stretches};
use super::draw::sampled;
use super::form::thicknesses;
use super::graph::{Graph, LEAST_DISTANCE, Masses, Size};
use super::limits::{LEAST_SHARE_OF_DIMENSION, LEAST_THICKNESS, MOST_APARTNESS, MOST_ISOLATION};
use crate::base::error::Result;
use crate::base::memory::{Scatter, zeroed};
use crate::base::run::{Run, ranges};
use crate::kernel::{Block, LANES, axes, load, splat, with_dimension};
use crate::parts::halo::Surroundings;
use crate::parts::{Request, Table, Tables};

const WORDS: usize = size_of::<Evidence>() / size_of::<u64>();

#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Evidence {
    pub radius: f64,
    /// See [`Size::clutter_share`].
    clutter_share: f32,
    /// The least radius among the point and its neighbours, as a share of its own.
    least_share: f32,
    isolation: f32,
    /// One over the mean growth of its neighbours.
    pub dimension: f32,
    /// Off a line, and off a plane.
    thicknesses: [f32; 2],
    /// With a viewpoint: its own stretch, and that of its neighbourhood.
    pub stretches: [f32; 2],
}

impl Evidence {
    /// For eight points, one in each lane of the `columns`, with their sizes and their neighbours in
    /// the graph. `D` is the number of coordinates, or 0 for any.
    #[inline(always)]
    pub fn of_block<S: Simd, const D: usize>(
        simd: S,
        columns: &[Block],
        (sizes, neighbors): ([Size; LANES], [&[u32]; LANES]),
        graph: &Graph,
        offsets: &mut Vec<Block>,
    ) -> [Self; LANES] {
        let (dim, q) = (axes::<D>(columns.len()), neighbors[0].len());
        let (columns, leaves) = (&columns[..dim], graph.index.tree().leaves());
        offsets.resize(q * dim, [0.0; LANES]);

        let zero = splat(simd, 0.0);
        let (mut support, mut growth) = (zero, [0f32; LANES]);
        let mut least_radius = load(simd, &sizes.map(|size| size.radius));
        for (rank, offset) in offsets.chunks_exact_mut(dim).enumerate() {
            let mut radii = [0.0; LANES];
            for lane in 0..LANES {
                let position = neighbors[lane][rank] as usize;
                let (theirs, leaf) =
                    (graph.sizes[position], &leaves[position / LANES * dim..][..dim]);
                (0..dim).for_each(|axis| offset[axis][lane] = leaf[axis][position % LANES]);
                radii[lane] = theirs.radius;
                growth[lane] += theirs.growth;
            }
            let (radii, mut square) = (load(simd, &radii), zero);
            for axis in 0..dim {
                let along = load(simd, &offset[axis]) - load(simd, &columns[axis]);
                (offset[axis], square) = (*along, square + along * along);
            }
            support += radii / (square.sqrt() + LEAST_DISTANCE);
            least_radius = least_radius.min(radii);
        }
        let [off_line, off_plane] = thicknesses(simd, offsets, dim);
        std::array::from_fn(|lane| Self {
            radius: sizes[lane].radius,
            clutter_share: sizes[lane].clutter_share,
            least_share: (least_radius[lane] / sizes[lane].radius) as f32,
            isolation: q as f32 / support[lane] as f32,
            dimension: q as f32 / growth[lane].max(0.0),
            thicknesses: [off_line[lane] as f32, off_plane[lane] as f32],
            stretches: [0.0; 2],
        })
    }

    /// For a point that is not in the graph.
    pub fn of_query(
        point: &[f64],
        size: Size,
        neighbors: &[u32],
        graph: &Graph,
        run: &Run,
    ) -> Self {
        let columns: Vec<Block> = point.iter().map(|&x| [x; LANES]).collect();
        let lanes = ([size; LANES], [neighbors; LANES]);
        dispatch!(run.level, simd => Self::of_block::<_, 0>(simd, &columns, lanes, graph, &mut Vec::new()))
            [0]
    }

    /// Above 1 where its neighbours support it too little.
    pub fn aloneness(&self) -> f64 {
        f64::from(self.isolation) / MOST_ISOLATION
    }

    /// Whether its radius is far beyond a neighbour's.
    pub fn is_apart(&self) -> bool {
        f64::from(self.least_share) * MOST_APARTNESS < 1.0
    }

    /// Whether it is apart, and sees all its neighbours in one direction.
    pub fn is_far_off(&self) -> bool {
        self.is_apart() && f64::from(self.thicknesses[0]) < LEAST_THICKNESS
    }

    pub fn least_radius(&self) -> f64 {
        self.radius * f64::from(self.least_share)
    }

    pub fn clutter_radius(&self) -> f64 {
        self.radius * f64::from(self.clutter_share)
    }

    /// Above 1 where the neighbourhood is neither a surface nor made of lines, in a cloud that
    /// spans so many dimensions. In a plane a line is what a surface is in space.
    pub fn formlessness(&self, space: usize) -> f64 {
        let thickness = match space {
            ..=1 => 1.0,
            2 => self.thicknesses[0],
            _ => self.thicknesses[1],
        };
        let not_lines =
            f64::from(self.dimension) / (LEAST_SHARE_OF_DIMENSION * space.min(3) as f64);
        // Lines excuse a point only as far as it lies on them.
        (f64::from(thickness) / LEAST_THICKNESS).min(not_lines * f64::from(self.isolation).max(1.0))
    }
}

/// Reads a part and its halo. Makes the evidence of its points, and its share of the sample.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Weigh {
    pub masses: Masses,
    pub sampled_share: f64,
    pub sight: Option<Sight>,
}

impl Request for Weigh {
    const STAGE: &'static str = "searching";
    type Reply = ();

    fn answer(self, tables: Tables, run: &Run) -> Result<((), Tables)> {
        let places = sampled(&tables[0], self.sampled_share, run)?;
        let mut sample = tables[0].select(&places, run)?;
        let mut evidence = Vec::new();
        if tables[0].len() > 0 {
            let around = Surroundings::of(tables, run)?;
            let graph = Graph::of(&around.table, self.masses, run)?;
            evidence = around.own(self.weigh(&around.table, &graph, run)?);
        }
        let of_place = |&place: &u32| &evidence[place as usize * WORDS..][..WORDS];
        sample.words = places.iter().flat_map(of_place).copied().collect();
        Ok(((), vec![Arc::new(Table::of_words(evidence)), Arc::new(sample)]))
    }
}

impl Weigh {
    /// The [`Evidence`] of each point, as words.
    pub(super) fn weigh(&self, table: &Table, graph: &Graph, run: &Run) -> Result<Vec<u64>> {
        let places = table.places();
        let stretches = |sight: Sight| Stretches::of(table, graph, self.masses, sight, run);
        let stretches = self.sight.map(stretches).transpose()?;

        let mut words = zeroed::<u64>(table.len() * WORDS)?;
        let (output, stage) = (Scatter::new(&mut words), run.stage("weighing", table.len()));
        let tree = graph.index.tree();
        let tasks = ranges(tree.leaf_count(), graph.points_per_task().div_ceil(LANES));
        run.map_with(tasks, Vec::new, |offsets, leaves| {
            stage.advance(leaves.len() * LANES);
            for leaf in leaves {
                // Empty lanes repeat the last point.
                let positions =
                    std::array::from_fn(|lane| (leaf * LANES + lane).min(table.len() - 1));
                let lanes =
                    (positions.map(|at| graph.sizes[at]), positions.map(|at| graph.neighbors(at)));
                let block = with_dimension!(table.dim(), D => dispatch!(run.level, simd => {
                    Evidence::of_block::<_, D>(simd, tree.leaf(leaf), lanes, graph, offsets)
                }));
                for (mut evidence, position) in block.into_iter().zip(leaf * LANES..table.len()) {
                    if let Some(stretches) = &stretches {
                        evidence.stretches = stretches.around(position, graph.neighbors(position));
                    }
                    let words: [u64; WORDS] = bytemuck::cast(evidence);
                    output.set_from(places[position] as usize * WORDS, words);
                }
            }
            Ok(())
        })?;
        Ok(words)
    }
}
