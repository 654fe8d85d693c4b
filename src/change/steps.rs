//! What the parts of both scans are asked, in order.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::plane::{Plane, planes_in};
use crate::base::algebra::dot;
use crate::base::error::Result;
use crate::base::memory::zeroed;
use crate::base::points::{Points, VALUES_PER_TASK};
use crate::base::run::Run;
use crate::parts::halo::Surroundings;
use crate::parts::{Request, Table, Tables};

/// The standard deviations of 95% confidence.
const DEVIATIONS: f64 = 1.96;
/// Planes whose normals have a lower cosine are not one surface at two times.
const PARALLEL: f64 = 0.9;
/// Nor are they if the earlier has this many times the variance, as the underside of a crown does.
const ROUGHER: f64 = 4.0;
/// Where to look along the normal, in units of the gap to what was nearest.
const FURTHER: [f64; 4] = [-2.0, 2.0, -5.0, 5.0];

/// The values of a probe: what is known of the later scan's point for which it asks.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Later {
    /// Zero if the point lies on no surface.
    normal: [f32; 3],
    /// How far along the normal the probe lies from the point.
    step: f32,
    variance: f64,
}

/// What the earlier scan's plane at a probe says of the later point.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Reading {
    distance: f64,
    detection_level: f64,
    /// If the point has left a surface that is unlike its own, how far that is; else 0.
    gap: f64,
}

pub(super) const READING_COLUMNS: usize = size_of::<Reading>() / size_of::<f64>();

fn probes(places: Vec<f64>, values: Vec<Later>) -> ((), Tables) {
    let mut table = Table::of_points(Points::trusted(places, 3));
    table.words = bytemuck::cast_vec(values);
    ((), vec![Arc::new(table)])
}

fn moved(point: &[f64], direction: [f64; 3], step: f64) -> [f64; 3] {
    [0, 1, 2].map(|axis| point[axis] + step * direction[axis])
}

/// Reads a part of the later scan and its halo. Makes a probe of each point, moved onto its surface
/// as far as there is one.
#[derive(Serialize, Deserialize)]
pub(crate) struct Smooth;

impl Request for Smooth {
    const STAGE: &'static str = "finding surfaces";
    type Reply = ();

    fn answer(self, tables: Tables, run: &Run) -> Result<((), Tables)> {
        let (mut places, mut values) = (Vec::new(), Vec::new());
        if tables[0].len() > 0 {
            let around = Surroundings::of(tables, run)?;
            let (points, shapes) = (around.table.points(run)?, planes_in(&around, None, run)?);
            for row in around.own((0..points.len()).collect()) {
                let Plane { normal, height, roughness, variance, .. } =
                    Plane::at(points.row(row), &shapes, row);
                places.extend(moved(points.row(row), normal, (roughness - 1.0) * height));
                let normal = if roughness < 1.0 { normal.map(|x| x as f32) } else { [0.0; 3] };
                values.push(Later { normal, step: 0.0, variance });
            }
        }
        Ok(probes(places, values))
    }
}

/// Reads probes, and pieces of the earlier scan. Makes their readings.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Gauge;

impl Request for Gauge {
    const STAGE: &'static str = "comparing";
    type Reply = ();

    fn answer(self, mut tables: Tables, run: &Run) -> Result<((), Tables)> {
        let probes = tables.remove(0);
        let (places, values) = (probes.points(run)?, probes.values::<Later>());
        let shapes = planes_in(&Surroundings::of(tables, run)?, Some(&places), run)?;
        let mut readings = zeroed::<Reading>(places.len())?;
        run.fill(&mut readings, VALUES_PER_TASK, |row| {
            let Later { normal, step, variance } = values[row];
            let normal = normal.map(f64::from);
            let plane = Plane::at(&moved(places.row(row), normal, -f64::from(step)), &shapes, row);
            let detection_level = DEVIATIONS * (plane.variance + variance).sqrt();
            let is_alike = plane.is_in_reach
                && plane.roughness < 1.0
                && plane.variance < ROUGHER * variance
                && dot(&normal, &plane.normal).abs() > PARALLEL;
            let has_left = !plane.is_in_reach || plane.height.abs() > detection_level;
            let gap = if has_left && !is_alike && normal != [0.0; 3] { plane.gap } else { 0.0 };
            // Further along the normal, only a surface like the point's own is of use.
            if is_alike || (plane.is_in_reach && step == 0.0) {
                Reading { distance: plane.height, detection_level, gap }
            } else {
                Reading { distance: f64::NAN, detection_level: f64::NAN, gap }
            }
        })?;
        Ok(((), vec![Arc::new(Table::of_values(readings))]))
    }
}

/// Reads probes and their readings. Makes more probes for each with a gap: ground that has risen
/// under a tree is nearer to the branches than to where it was.
#[derive(Serialize, Deserialize)]
pub(crate) struct LookFurther;

impl Request for LookFurther {
    const STAGE: &'static str = "comparing";
    type Reply = ();

    fn answer(self, tables: Tables, run: &Run) -> Result<((), Tables)> {
        let (points, mut places, mut values) = (tables[0].points(run)?, Vec::new(), Vec::new());
        let each =
            points.rows().zip(tables[0].values::<Later>()).zip(tables[1].values::<Reading>());
        for ((point, &later), reading) in each.filter(|(_, reading)| reading.gap > 0.0) {
            for step in FURTHER.map(|factor| (factor * reading.gap).clamp(-1e30, 1e30) as f32) {
                places.extend(moved(point, later.normal.map(f64::from), step.into()));
                values.push(Later { step, ..later });
            }
        }
        Ok(probes(places, values))
    }
}

/// Reads the readings of both rounds. Makes each point's distance, its level of detection, and 1 if
/// it is a change.
#[derive(Serialize, Deserialize)]
pub(crate) struct Choose;

impl Request for Choose {
    const STAGE: &'static str = "comparing";
    type Reply = ();

    fn answer(self, tables: Tables, _: &Run) -> Result<((), Tables)> {
        let mut further = tables[1].values::<Reading>().chunks(FURTHER.len());
        let choose = |nearest: &Reading| {
            let others = if nearest.gap > 0.0 { further.next().unwrap_or_default() } else { &[] };
            let alike = others.iter().filter(|one| one.distance.is_finite());
            let best = alike.min_by(|a, b| a.distance.abs().total_cmp(&b.distance.abs()));
            let Reading { distance, detection_level, .. } = *best.unwrap_or(nearest);
            [distance, detection_level, f64::from(distance.abs() > detection_level)]
        };
        let columns: Vec<f64> = tables[0].values::<Reading>().iter().flat_map(choose).collect();
        Ok(((), vec![Arc::new(Table::of_values(columns))]))
    }
}
