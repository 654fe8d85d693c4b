//! Marks the noise of a cloud that is never in memory as a whole.
//!
//! `cargo run --release --example in_parts`

use nearmass::ndarray::Array2;
use nearmass::parts::Cloud;
use nearmass::{Marking, Run};

const STRIPS: usize = 40;
const SIDE: usize = 500;

/// Rolling ground, of which every thousandth point lies 20 m too high. A real program reads a file.
fn strip(number: usize) -> Array2<f64> {
    let mut points = Array2::zeros((SIDE * SIDE, 3));
    for (row, mut point) in points.outer_iter_mut().enumerate() {
        let (x, y) = ((number * SIDE + row / SIDE) as f64, (row % SIDE) as f64);
        let error = if row % 1009 == 0 { 20.0 } else { 0.0 };
        (point[0], point[1], point[2]) = (x, y, 5.0 * (x / 40.0).sin() * (y / 30.0).cos() + error);
    }
    points
}

fn main() -> nearmass::Result<()> {
    let run = Run::new();
    let mut cloud = Cloud::in_folder(&std::env::temp_dir(), 200e6, &run)?;
    for number in 0..STRIPS {
        cloud.push(strip(number).view(), &run)?;
    }

    let marks = Marking::new(None).apply_in_parts(cloud, &run)?;
    let mut marked = 0;
    for number in 0..STRIPS {
        marked += marks.chunk(number)?.is_outlier.iter().filter(|&&mark| mark).count();
    }
    println!("{marked} of {} points are noise", STRIPS * SIDE * SIDE);
    Ok(())
}
