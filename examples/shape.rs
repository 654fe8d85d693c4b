//! Cleans two noisy rings, fits ellipsoids to them, and tells the rings apart.
//!
//! Run it with `cargo run --release --example shape`.

use std::f64::consts::TAU;

use nearmass::ndarray::Array2;
use nearmass::{Fit, Keep, Merge, Run};

fn main() -> nearmass::Result<()> {
    // Multiples of an irrational number, modulo 1, stand in for random numbers.
    let jitter =
        |row: usize, axis: usize| ((row * row) as f64 * (2.0 + axis as f64).sqrt()).fract() - 0.5;
    let points = Array2::from_shape_fn((2100, 2), |(row, axis)| {
        let angle = row as f64 * TAU / 1000.0;
        let shift = if row < 1000 { -1.5 } else { 1.5 };
        let on_ring = [angle.cos() + shift, angle.sin()][axis];
        if row < 2000 { on_ring + 0.05 * jitter(row, axis) } else { 6.0 * jitter(row, axis) }
    });

    let run = Run::new();
    let marks = nearmass::outliers(points.view(), None, Keep::Auto, &run)?;
    let signal = marks.is_outlier.iter().filter(|&&is_outlier| !is_outlier).count();
    println!("{signal} of {} points are signal", points.nrows());

    let fit = Fit::new(24, 30).keep(Keep::Count(signal)).seed(1);
    let balls = fit.balls(points.view(), &run)?;
    println!("{} balls, at a cost of {:.4}", balls.variances().len(), balls.cost());
    let ellipsoids = fit.ellipsoids(points.view(), &run)?;
    println!("{} ellipsoids, at a cost of {:.2}", ellipsoids.weights().len(), ellipsoids.cost());

    let clusters = ellipsoids.clusters(Merge::Into(2), f64::INFINITY, &run)?;
    for cluster in 0..2 {
        println!(
            "ring {cluster}: {} points",
            clusters.iter().filter(|&&label| label == cluster).count()
        );
    }
    Ok(())
}
