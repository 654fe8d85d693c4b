//! The signed distance from an earlier scan to each point of a later one.
//!
//! Each scan's nearest points give a plane. The distance is measured along the earlier one's normal.
//! It is a change where it exceeds what the errors of both planes explain at 95% confidence, as with
//! the level of detection of M3C2 (Lague, Brodu and Leroux, 2013).

mod plane;
pub(crate) mod steps;

use ndarray::ArrayView2;

use self::plane::NEIGHBORS;
use self::steps::{Choose, Gauge, LookFurther, READING_COLUMNS, Smooth};
use crate::base::error::{Result, ensure};
use crate::base::run::Run;
use crate::measure::WIDEST;
use crate::noise::Marking;
use crate::parts::divide::{Copies, Divided};
use crate::parts::halo::Reach;
use crate::parts::survey::Surveyed;
use crate::parts::{Cloud, Values};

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

        let (Divided { parts, way_back, .. }, reach) = (after, Reach { count: WIDEST, hops: 1 });
        let (workers, pieces) = (parts.workers.clone(), parts.with_halos(reach, run)?);
        drop(parts);
        let places = workers.make(pieces.into_iter().map(|pieces| (Smooth, pieces)), run)?;
        let near = |shares| before.parts.around(shares, reach, run);
        let gauge = |probes| before.answer_queries(probes, Gauge, READING_COLUMNS, near, run);
        let nearest = gauge(places.clone())?;
        let each = places
            .into_iter()
            .zip(&nearest)
            .map(|(places, readings)| (LookFurther, vec![places, readings.clone()]));
        let further = gauge(workers.make(each, run)?)?;
        let each = nearest
            .into_iter()
            .zip(further)
            .map(|(nearest, further)| (Choose, vec![nearest, further]));
        way_back.take(workers.make(each, run)?, 3, run)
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

/// Whether the boxes round both share more than an edge along x and y. Two scans of one wall need
/// only be near each other across it.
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
    let size = size(a).min(size(b));
    a.into_iter().zip(b).take(2).all(|(a, b)| {
        let (shared, width) = (a[1].min(b[1]) - a[0].max(b[0]), (a[1] - a[0]).min(b[1] - b[0]));
        if width < size / 10.0 { shared > -size } else { shared > width / 100.0 }
    })
}
