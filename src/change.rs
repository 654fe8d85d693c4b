//! The signed distance from an earlier scan to each point of a later one.
//!
//! Each scan's nearest points give a plane. The distance is measured along the earlier one's normal.
//! It is a change where it exceeds what the errors of both planes explain at 95% confidence, as with
//! the level of detection of M3C2 (Lague, Brodu and Leroux, 2013).

use std::sync::Arc;

use ndarray::{ArrayView1, ArrayView2};
use serde::{Deserialize, Serialize};

use crate::base::error::{Result, ensure};
use crate::base::points::{Points, VALUES_PER_TASK};
use crate::base::run::Run;
use crate::measure::{LocalGeometry, Size, geometry_in};
use crate::noise::Marking;
use crate::parts::divide::{Copies, Divided};
use crate::parts::halo::{Reach, Surroundings};
use crate::parts::survey::Surveyed;
use crate::parts::{Cloud, Request, Table, Tables, Values};

/// The points of a plane. More would blur edges and small changes.
const NEIGHBORS: usize = 12;
/// The standard deviations of 95% confidence.
const DEVIATIONS: f64 = 1.96;
/// No plane is surer than this share of its radius, since a surface bends between its points.
const LEAST_ERROR: f64 = 0.02;
/// Neighbours whose third eigenvalue is this share of the second show no surface to average over.
const ROUGH: f64 = 0.1;
/// So many of its radii to the side, a plane says nothing.
const MOST_OFFSET: f64 = 3.0;
/// The distance, its level of detection, and whether it is above that.
const COLUMNS: usize = 3;

/// What [`compare`] returns: one value for each point of the later scan.
#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    /// Along the earlier surface's normal, positive upwards. NaN where the earlier scan has no
    /// surface below or above, and in a row that is not finite.
    pub distances: Vec<f64>,
    /// The least distance that is a change.
    pub detection_levels: Vec<f64>,
    /// Whether the distance is larger than that.
    pub is_changed: Vec<bool>,
}

/// How far each point of `after` lies from the surface of `before`, whose noise is ignored.
///
/// ```
/// use nearmass::{Run, ndarray::Array2};
///
/// let floor = |z| Array2::from_shape_fn((400, 3), |(i, axis)| [(i / 20) as f64, (i % 20) as f64, z][axis]);
/// let change = nearmass::compare(floor(1.0).view(), floor(0.5).view(), &Run::new())?;
/// assert_eq!((change.distances[0], change.is_changed[0]), (-0.5, true));
/// # Ok::<(), nearmass::Error>(())
/// ```
///
/// # Errors
/// If a scan is not in 3-D or has too few points, they do not overlap, or the run is cancelled.
pub fn compare(before: ArrayView2<f64>, after: ArrayView2<f64>, run: &Run) -> Result<Change> {
    let mut clouds = [Cloud::in_memory(), Cloud::in_memory()];
    clouds[0].push(before, run)?;
    clouds[1].push(after, run)?;
    let [before, after] = clouds;
    let values = after.change_since(before, run)?.chunk(0)?;
    Ok(Change {
        distances: values.column(0).to_vec(),
        detection_levels: values.column(1).to_vec(),
        is_changed: values.column(2).iter().map(|&flag| flag == 1.0).collect(),
    })
}

impl Cloud {
    /// [`compare`] for clouds of any size that have the same workers. The columns are the fields of
    /// [`Change`], with 1 for a change.
    ///
    /// # Errors
    /// As for [`compare`], and those of the workers.
    pub fn change_since(self, mut before: Self, run: &Run) -> Result<Values> {
        let after = distinct_points("the later scan", self, run)?;
        check("the earlier scan", &before.clone().survey(true, run)?)?;
        let marks = Marking::new(None).apply_in_parts(before.clone(), run)?;
        before.chunks = marks.applied_to(before.chunks, true, run)?;
        let before = distinct_points("the earlier scan, without its noise,", before, run)?;
        ensure!(
            overlap(&before, &after),
            "the scans do not overlap, seen from above: both must be registered in one coordinate system"
        );

        let (Divided { parts, way_back, .. }, reach) = (after, Reach { count: NEIGHBORS, hops: 1 });
        let (workers, pieces) = (parts.workers.clone(), parts.with_halos(reach, run)?);
        drop(parts);
        let places = workers.make(pieces.into_iter().map(|pieces| (Smooth, pieces)), run)?;
        way_back.take(before.answer_queries(places, Gauge, (reach, COLUMNS), run)?, COLUMNS, run)
    }
}

fn check(name: &str, scan: &Surveyed) -> Result<()> {
    ensure!(scan.count >= NEIGHBORS, "{name} needs {NEIGHBORS} points or more, got {}", scan.count);
    ensure!(scan.dim == 3, "{name} must have 3 coordinates, got {}", scan.dim);
    Ok(())
}

/// Copies of a point span no plane.
fn distinct_points(name: &str, scan: Cloud, run: &Run) -> Result<Divided> {
    let scan = scan.survey(true, run)?;
    check(name, &scan)?;
    let scan = scan.divide(Copies::Merge { many: u64::MAX }, NEIGHBORS, run)?;
    ensure!(
        scan.count >= NEIGHBORS,
        "{name} needs {NEIGHBORS} distinct points or more, got {}",
        scan.count
    );
    Ok(scan)
}

/// Whether the boxes round both are no farther apart along x and y than a tenth of the smaller's
/// size. Two scans of one wall need not touch.
fn overlap(a: &Divided, b: &Divided) -> bool {
    let [a, b] = [a, b].map(|scan| {
        let sides = |axis: usize| scan.parts.boxes.iter().flatten().map(move |sides| sides[axis]);
        [0, 1, 2].map(|axis| {
            sides(axis).fold([f64::MAX, f64::MIN], |[low, high], side| {
                [low.min(side[0]), high.max(side[1])]
            })
        })
    });
    let size =
        |sides: [[f64; 2]; 3]| sides.iter().map(|[low, high]| high - low).fold(0.0, f64::max);
    (0..2).all(|axis| {
        a[axis][0].max(b[axis][0]) - a[axis][1].min(b[axis][1]) <= size(a).min(size(b)) / 10.0
    })
}

/// What the neighbours of one place say of the surface there.
struct Plane<'a> {
    normal: ArrayView1<'a, f64>,
    /// Of the place above it.
    height: f64,
    /// From 0 for a surface, whose roughness averages out, to 1 for foliage or an edge.
    roughness: f64,
    /// That of the surface's position along the normal.
    variance: f64,
    is_in_reach: bool,
}

impl<'a> Plane<'a> {
    fn at(place: &[f64], shapes: &'a LocalGeometry, row: usize) -> Self {
        let (normal, values) = (shapes.normals.row(row), shapes.eigenvalues.row(row));
        let offset = [0, 1, 2].map(|axis| place[axis] - shapes.means[(row, axis)]);
        let height: f64 = (0..3).map(|axis| offset[axis] * normal[axis]).sum();
        let aside = offset.iter().map(|x| x * x).sum::<f64>() - height * height;
        let (square_radius, roughness) =
            (values[0] + values[1], (values[2] / (ROUGH * values[1])).min(1.0));
        // A plane takes up three of its points' degrees of freedom, and is less sure off its middle.
        let scatter = values[2] * NEIGHBORS as f64 / (NEIGHBORS - 3) as f64;
        let averaging = ((1.0 + 4.0 * aside / square_radius) / NEIGHBORS as f64).max(roughness);
        Self {
            normal,
            height,
            roughness,
            variance: scatter * averaging + LEAST_ERROR.powi(2) * square_radius,
            is_in_reach: aside <= MOST_OFFSET.powi(2) * square_radius,
        }
    }
}

fn planes_in(around: &Surroundings, queries: Option<&Points>, run: &Run) -> Result<LocalGeometry> {
    let (points, queries) = (around.index().searched_points(run)?, queries.map(Points::view));
    geometry_in(around.index(), &points, Size::Exactly(NEIGHBORS), queries, None, run)
}

/// Reads a part of the later scan and its halo. Makes its points, moved onto their surface as far as
/// there is one, each with its variance.
#[derive(Serialize, Deserialize)]
pub(crate) struct Smooth;

impl Request for Smooth {
    const STAGE: &'static str = "finding surfaces";
    type Reply = ();

    fn answer(self, tables: Tables, run: &Run) -> Result<((), Tables)> {
        let (mut places, mut variances) = (Vec::new(), Vec::new());
        if tables[0].len() > 0 {
            let around = Surroundings::of(tables, run)?;
            let (points, shapes) = (around.table.points(run)?, planes_in(&around, None, run)?);
            for row in around.own((0..points.len()).collect()) {
                let (point, plane) = (points.row(row), Plane::at(points.row(row), &shapes, row));
                let step = (1.0 - plane.roughness) * plane.height;
                places.extend((0..3).map(|axis| point[axis] - step * plane.normal[axis]));
                variances.push(plane.variance.to_bits());
            }
        }
        let mut table = Table::of_points(Points::trusted(places, 3));
        table.words = variances;
        Ok(((), vec![Arc::new(table)]))
    }
}

/// Reads some of those places, and pieces of the earlier scan. Makes their columns.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Gauge;

impl Request for Gauge {
    const STAGE: &'static str = "comparing";
    type Reply = ();

    fn answer(self, mut tables: Tables, run: &Run) -> Result<((), Tables)> {
        let later = tables.remove(0);
        let (places, variances) = (later.points(run)?, later.values::<f64>());
        let shapes = planes_in(&Surroundings::of(tables, run)?, Some(&places), run)?;
        let mut columns = vec![[f64::NAN, f64::NAN, 0.0]; places.len()];
        run.fill(&mut columns, VALUES_PER_TASK, |row| {
            let plane = Plane::at(places.row(row), &shapes, row);
            let level = DEVIATIONS * (plane.variance + variances[row]).sqrt();
            let is_changed = f64::from(plane.height.abs() > level);
            if plane.is_in_reach {
                [plane.height, level, is_changed]
            } else {
                [f64::NAN, f64::NAN, 0.0]
            }
        })?;
        Ok(((), vec![Arc::new(Table::of_values(columns.into_flattened()))]))
    }
}
