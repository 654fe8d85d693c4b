//! The crate's own times, for comparison with the same calls from Python in `growth.py`.

use std::time::Instant;

use nearmass::ndarray::{Array2, s};
use nearmass::{Fit, Init, Keep, Run};
use rand::{RngExt, SeedableRng};

fn report<T>(name: &str, work: impl Fn() -> nearmass::Result<T>) -> nearmass::Result<()> {
    let mut least = f64::INFINITY;
    for _ in 0..7 {
        let start = Instant::now();
        let result = work()?;
        least = least.min(start.elapsed().as_secs_f64());
        drop(std::hint::black_box(result));
    }
    println!("{name} {least}");
    Ok(())
}

fn main() -> nearmass::Result<()> {
    let mut random = rand_pcg::Pcg64::seed_from_u64(1);
    let points = Array2::from_shape_fn((1_000_000, 3), |_| random.random());
    let (points, run) = (points.view(), Run::new());
    let fit = Fit::new(1000, 20)
        .keep(Keep::Share(0.9))
        .max_iter(20)
        .init(Init::Centers(points.slice(s![..1000, ..])));
    report("knn", || nearmass::knn(points, 16, None, &run))?;
    report("dtm", || nearmass::dtm(points, 20, &run))?;
    report("kpdtm", || fit.balls(points, &run))
}
