//! A cloud in parts gives the bits of a cloud in memory, whoever its workers are.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use nearmass::ndarray::{Array2, Axis, concatenate, s};
use nearmass::parts::{Answer, Cloud, Kept, Room, Table, Task, Workers};
use nearmass::{Fit, Keep, Kind, Marking, Result, Run, Score};
use proptest::prelude::*;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

/// Keeps each table as bytes, as another machine would get it.
#[derive(Default)]
struct Distant {
    /// The most bytes that one task has read.
    most_read: AtomicUsize,
}

impl Workers for Distant {
    fn keep(&self, table: Arc<Table>) -> Result<Kept> {
        let mut bytes = Vec::new();
        table.write(&mut bytes).unwrap();
        Ok(Arc::new(bytes))
    }

    fn fetch(&self, table: &Kept) -> Result<Arc<Table>> {
        Ok(Arc::new(Table::read(&table.downcast_ref::<Vec<u8>>().unwrap()[..]).unwrap()))
    }

    fn answer(&self, _: &'static str, tasks: Vec<Task>, run: &Run) -> Result<Vec<Answer>> {
        let answer = |task: Task| {
            let tables: Vec<_> = task.tables.iter().map(|one| self.fetch(one).unwrap()).collect();
            self.most_read.fetch_max(tables.iter().map(|table| table.size()).sum(), Relaxed);
            let (reply, made) = nearmass::answer(&task.request, tables, run)?;
            Ok((reply, made.into_iter().map(|table| self.keep(table).unwrap()).collect()))
        };
        tasks.into_iter().map(answer).collect()
    }
}

fn cloud(points: &Array2<f64>, workers: Arc<Distant>, part_size: usize, chunk: usize) -> Cloud {
    let mut cloud = Cloud::on(workers, Room { bytes: f64::INFINITY, part_size }, Vec::new());
    for rows in points.axis_chunks_iter(Axis(0), chunk) {
        cloud.push(rows, &Run::new()).unwrap();
    }
    cloud
}

/// A sheet with haze, clumps, far strays and copies. A coarse `grid` makes ties.
fn survey(seed: u64, len: usize, dim: usize, grid: f64) -> Array2<f64> {
    let mut random = Pcg64::seed_from_u64(seed);
    let mut points = Array2::from_shape_fn((len, dim), |(_, axis)| {
        random.random_range(0.0..if axis == dim - 1 && dim > 1 { 0.1 } else { 100.0 })
    });
    let (haze, copies) = (random.random_range(0.0..0.3), random.random_range(0.0..0.3));
    for row in 1..len {
        let (kind, other) =
            (random.random::<f64>(), points.row(random.random_range(0..row)).to_owned());
        match kind {
            _ if kind < haze => points[[row, dim - 1]] = random.random_range(-50.0..50.0),
            _ if kind < haze + copies => points.row_mut(row).assign(&other),
            0.97.. => points
                .row_mut(row)
                .map_inplace(|x| *x = 700.0 * (row % 2) as f64 + *x / 50.0 + 400.0),
            0.968.. => points.row_mut(row).map_inplace(|x| *x *= 10f64.powi(row as i32 % 40)),
            _ => {}
        }
    }
    points.map(|x| (x / grid).round() * grid)
}

fn bits(values: impl IntoIterator<Item = f64>) -> Vec<u64> {
    values.into_iter().map(|value| if value.is_nan() { 0 } else { value.to_bits() }).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, failure_persistence: None, rng_seed: proptest::test_runner::RngSeed::Fixed(0), ..Default::default() })]

    #[test]
    fn scores_and_marks_have_the_same_bits(
        seed in any::<u64>(),
        (len, dim, parts, chunks) in (30usize..5000, 1usize..5, 1usize..14, 1usize..5),
        grid in prop::sample::select(vec![1e-6, 0.5, 7.0]),
        (q, kind) in (prop::sample::select(vec![1, 3, 20]), 0..4),
    ) {
        let (mut points, run) = (survey(seed, len, dim, grid), Run::new());
        points.slice_mut(s![3..;97, 0]).fill(f64::NAN);
        let marking = match kind {
            0 => Marking::new(q).score(Score::Dtm).keep(Keep::Share(0.7)),
            1 => Marking::new(q).keep(Keep::Share(0.5)),
            2 if dim == 3 => Marking::new(q).likely_viewpoint([50.0, 50.0, 300.0]),
            _ => Marking::new(q),
        };
        let whole = marking.apply(points.view(), &run).unwrap();

        let chunk = len.div_ceil(chunks);
        let marks = marking.apply_in_parts(cloud(&points, Arc::default(), len.div_ceil(parts), chunk), &run).unwrap();
        let found: Vec<_> = (0..len.div_ceil(chunk)).map(|number| marks.chunk(number).unwrap()).collect();
        prop_assert_eq!(bits(found.iter().flat_map(|one| one.scores.clone())), bits(whole.scores));
        prop_assert_eq!(found.iter().flat_map(|one| one.reasons.clone()).collect::<Vec<_>>(), whole.reasons);
        prop_assert_eq!(marks.threshold, whole.threshold);
    }

    #[test]
    fn measures_have_the_same_bits(
        seed in any::<u64>(),
        (len, dim, parts, q) in (30usize..1500, 1usize..5, 1usize..14, 1usize..30),
        grid in prop::sample::select(vec![1e-6, 7.0, 200.0]),
    ) {
        let (points, run) = (survey(seed, len, dim, grid), Run::new());
        let cloud = cloud(&points, Arc::default(), len.div_ceil(parts), len);
        let values = cloud.clone().dtm(q, &run).unwrap().chunk(0).unwrap();
        prop_assert_eq!(bits(values), bits(nearmass::dtm(points.view(), q, &run).unwrap()));

        let shape = nearmass::local_geometry(points.view(), q, None, None, &run).unwrap();
        let features = nearmass::ndarray::stack![Axis(1), shape.linearity(), shape.planarity(), shape.scattering()];
        let columns = concatenate![Axis(1), shape.normals, features];
        let values = cloud.local_geometry(q, None, &run).unwrap().chunk(0).unwrap();
        prop_assert_eq!(bits(values), bits(columns));
    }
}

#[test]
fn a_scan_with_a_viewpoint_has_the_same_bits() {
    let (mut random, run) = (Pcg64::seed_from_u64(0), Run::new());
    let mut points = Array2::zeros((100 * 100, 3));
    for (pixel, mut point) in points.outer_iter_mut().enumerate() {
        let depth = if pixel % 100 / 4 == 9 { random.random_range(1.0..3.0) } else { 3.0 };
        let ray = [(pixel / 100) as f64 / 100.0, (pixel % 100) as f64 / 100.0, 1.0];
        point.assign(&nearmass::ndarray::aview1(&ray.map(|x| x * depth)));
    }
    let marking = Marking::new(None).viewpoint([0.0; 3]);
    let whole = marking.apply(points.view(), &run).unwrap();
    assert!(whole.reasons.contains(&Some(nearmass::Reason::InTheAir)));
    let marks = marking.apply_in_parts(cloud(&points, Arc::default(), 900, 10_000), &run).unwrap();
    assert_eq!(marks.chunk(0).unwrap(), whole);
}

#[test]
fn no_stray_and_no_crowd_of_copies_makes_a_task_read_much_more_than_a_part() {
    let most_read = |points: &Array2<f64>, score: Score| {
        let workers = Arc::<Distant>::default();
        let marking = Marking::new(None).score(score).threshold(1.0);
        marking.apply_in_parts(cloud(points, workers.clone(), 5000, 5000), &Run::new()).unwrap();
        workers.most_read.load(Relaxed)
    };
    let mut random = Pcg64::seed_from_u64(0);
    let tidy = Array2::from_shape_fn((80_000, 3), |(_, axis)| {
        random.random_range(0.0..[100.0, 100.0, 0.1][axis])
    });
    let (mut strays, mut copies) = (tidy.clone(), tidy.clone());
    strays.slice_mut(s![..;5000, 2]).fill(3000.0);
    strays.row_mut(1).fill(f32::MAX.into());
    copies.slice_mut(s![..;2, ..]).fill(5.0);
    for score in [Score::Local, Score::Dtm] {
        for awkward in [&strays, &copies] {
            assert!(most_read(awkward, score) < 3 * most_read(&tidy, score) / 2);
        }
    }
}

#[test]
fn a_fit_in_a_folder_is_that_in_memory_and_leaves_no_file() {
    let (points, run) = (survey(0, 6000, 3, 1e-6).map(|x| x.min(2000.0)), Run::new());
    let parent = tempfile::tempdir().unwrap();
    let mut cloud = Cloud::in_folder(parent.path(), 400e3, &run).unwrap();
    cloud.push(points.view(), &run).unwrap();

    let fit = Fit::new(12, 30).keep(Keep::Auto).max_iter(4);
    let whole = fit.model(Kind::Balls, points.view(), &run).unwrap();
    let (model, kept) = fit.model_in_parts(Kind::Balls, cloud.clone(), false, &run).unwrap();
    assert!((model.cost() / whole.cost() - 1.0).abs() < 1e-9);
    assert_eq!(kept, whole.labels().iter().filter(|&&label| label >= 0).count());

    let values = whole.apply_in_parts(cloud, &run).unwrap().chunk(0).unwrap();
    assert_eq!(values.column(0).to_vec(), whole.values(points.view(), &run).unwrap());
    assert_eq!(parent.path().read_dir().unwrap().count(), 0);
}
