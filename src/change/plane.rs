//! The surface of a scan near one place, and how sure it is.

use crate::base::algebra::dot;
use crate::base::error::Result;
use crate::base::points::Points;
use crate::base::run::Run;
use crate::measure::{LocalGeometry, Size, geometry_in};
use crate::parts::halo::Surroundings;

/// The points of a plane, but on a scan line. More would blur edges and small changes.
pub(super) const NEIGHBORS: usize = 12;
/// No plane is surer than this share of its radius, since a surface bends between its points.
const LEAST_ERROR: f64 = 0.02;
/// Neighbours whose third eigenvalue is this share of the second show no surface to average over.
const ROUGH: f64 = 0.1;
/// So many of its radii to the side, a plane says nothing.
const MOST_OFFSET: f64 = 2.0;

/// What the neighbours of one place say of the surface there.
pub(super) struct Plane {
    pub normal: [f64; 3],
    /// Of the place above it.
    pub height: f64,
    /// From the place to the neighbours' mean.
    pub gap: f64,
    /// From 0 for a surface, whose roughness averages out, to 1 for foliage or an edge.
    pub roughness: f64,
    /// That of the surface's position along the normal.
    pub variance: f64,
    pub is_in_reach: bool,
}

impl Plane {
    pub fn at(place: &[f64], shapes: &LocalGeometry, row: usize) -> Self {
        let (normal, values) =
            ([0, 1, 2].map(|axis| shapes.normals[(row, axis)]), shapes.eigenvalues.row(row));
        let offset = [0, 1, 2].map(|axis| place[axis] - shapes.means[(row, axis)]);
        let height = dot(&offset, &normal);
        let aside = dot(&offset, &offset) - height * height;
        let (square_radius, roughness) =
            (values[0] + values[1], (values[2] / (ROUGH * values[1])).min(1.0));
        // A plane takes up three of its points' degrees of freedom, and is less sure off its middle.
        let scatter = values[2] * NEIGHBORS as f64 / (NEIGHBORS - 3) as f64;
        let averaging = ((1.0 + aside / values[1]) / NEIGHBORS as f64).max(roughness);
        Self {
            normal,
            height,
            gap: dot(&offset, &offset).sqrt(),
            roughness,
            variance: scatter * averaging + LEAST_ERROR.powi(2) * square_radius,
            is_in_reach: aside <= MOST_OFFSET.powi(2) * square_radius,
        }
    }
}

pub(super) fn planes_in(
    around: &Surroundings,
    queries: Option<&Points>,
    run: &Run,
) -> Result<LocalGeometry> {
    let (points, queries) = (around.index().searched_points(run)?, queries.map(Points::view));
    let row_of = |place: usize| around.table.row(place);
    geometry_in(around.index(), &points, Size::Widening(NEIGHBORS, &row_of), queries, None, run)
}
