//! Finds the surface of a point whose neighbours all lie on its own scan line.
//!
//! Its neighbours in a thinned cloud reach the next lines. They show a surface if they lie in a plane
//! through the point, and twice as many still do. Those of a wire, or of a few side by side, do not.

use super::axes::{Tables, axes_in_3d};
use super::distinct::hash;
use super::neighborhoods::{DEFAULT_Q, Neighborhoods};
use crate::base::error::Result;
use crate::base::points::Points;
use crate::base::run::Run;
use crate::search::{Index, Method};

/// The thinned cloud has one of so many rows.
const THINNING: u32 = 8;
/// The nearest points among which all the thinned neighbours lie, but for a chance of 1e-12.
pub(crate) const WIDEST: usize = 800;
/// A neighbourhood whose second eigenvalue is a smaller share of the first is a line.
const LEAST_WIDTH: f64 = 0.2;
/// One whose third is a smaller share of the second is flat.
const MOST_THICKNESS: f64 = 0.1;

/// Replaces the rows of `tables`, which describe the `q` neighbours of these 3-D `places`, where it can.
pub(super) fn widen_scan_lines(
    tables: &mut Tables,
    points: &Points,
    places: &Points,
    q: usize,
    row_of: &dyn Fn(usize) -> u64,
    run: &Run,
) -> Result<()> {
    // Fewer neighbours are more often narrow by chance.
    let least_width = LEAST_WIDTH * (q as f64 / DEFAULT_Q as f64).powi(2);
    let is_line = |&query: &usize| tables[1][3 * query + 1] < least_width * tables[1][3 * query];
    let lines: Vec<usize> = (0..places.len()).filter(is_line).collect();
    let is_drawn =
        |&place: &usize| hash([row_of(place) as f64].into_iter()).is_multiple_of(THINNING);
    let thinned = points.select((0..points.len()).filter(is_drawn));
    if lines.is_empty() || thinned.len() < 2 * DEFAULT_Q {
        return Ok(());
    }
    let index = Index::of(&thinned, Method::Auto, run)?;
    let shapes_at = |queries: &Points, q| {
        axes_in_3d(&thinned, &Neighborhoods::of(&index, q, Some(queries)), run)
    };

    let queries = places.select(lines.iter().copied());
    let wide = shapes_at(&queries, DEFAULT_Q)?;
    let hopeful: Vec<usize> =
        (0..lines.len()).filter(|&row| is_surface(&wide, row, queries.row(row))).collect();
    let wider = shapes_at(&queries.select(hopeful.iter().copied()), 2 * DEFAULT_Q)?;
    for (number, &row) in hopeful.iter().enumerate() {
        if is_surface(&wider, number, queries.row(row)) {
            for (table, wide) in tables.iter_mut().zip(&wide) {
                table[3 * lines[row]..][..3].copy_from_slice(&wide[3 * row..][..3]);
            }
        }
    }
    Ok(())
}

/// Whether a row describes a plane through this place.
fn is_surface(tables: &Tables, row: usize, place: &[f64]) -> bool {
    let [mean, values, normal] = tables.each_ref().map(|table| &table[3 * row..][..3]);
    let height: f64 = (0..3).map(|axis| (place[axis] - mean[axis]) * normal[axis]).sum();
    values[1] >= LEAST_WIDTH * values[0]
        && values[2].max(height * height) < MOST_THICKNESS * values[1]
}
