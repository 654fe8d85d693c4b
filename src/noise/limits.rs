//! The limits of the rule. The counts of neighbours follow from q, in `Masses`.
//! `benches/noise.py` shows what a change to one of them costs.

// Alone.

/// The isolation of a point about three and a half spacings off a surface.
pub const MOST_ISOLATION: f64 = 2.2;

// Apart.

/// A crown or a lamp lies within so many of its surroundings' radii.
pub const MOST_APARTNESS: f64 = 7.0;
/// Each sample has this many times fewer points, so a group that is too large for one is small in
/// the next.
pub const THINNING: usize = 4;
/// With so many samples, a group of a few thousand is still noise. A larger one is an object.
pub const SAMPLES: usize = 4;
/// A group with a larger share of the cloud is likelier a cluster, and must lie farther off in
/// proportion. One point with such a share of the rows is signal.
pub const LARGEST_MASS: f64 = 0.02;
/// The dimension that the neighbourhoods of a round clump show. Its edge keeps it below 3.
pub const CLUMP_DIMENSION: f64 = 2.5;
/// The quantile of the radii that is *usual*. A group is never apart merely because its
/// surroundings are denser than that, as they are near a scanner.
pub const USUAL_QUANTILE: f64 = 0.75;

// Form.

/// Neighbourhoods tell no more dimensions than these apart.
pub const MOST_DIMENSIONS: usize = 15;
/// A thinner neighbourhood is a surface.
pub const LEAST_THICKNESS: f64 = 0.3;
/// Neighbours whose own dimension is below this share of the space's lie along lines.
pub const LEAST_SHARE_OF_DIMENSION: f64 = 0.7;
/// A cloud that is thinner than this share of its usual radius lies in a plane, or on a line. That
/// is rounding: a scanned surface is rougher.
pub const MOST_ROUNDING: f64 = 0.01;

// In clutter.

/// No point counts as having more room than at this quantile, or a few strays would have it all.
pub const ROOMIEST_QUANTILE: f64 = 0.998;
/// Signal begins where there are this many times the points that clutter explains: there a point
/// is as likely to be the one as the other.
pub const LEAST_CONTRAST: f64 = 2.0;
/// In even clutter, the sparser half of the room has at least this share of the other half's points.
pub const LEAST_EVENNESS: f64 = 0.7;
/// Above three dimensions, clutter has at least this many times the radius of the usual signal.
pub const LEAST_WIDENING: f64 = 1.5;
/// So many standard deviations are within chance, and within the clutter's own spread.
pub const DEVIATIONS: f64 = 2.0;

// In the air.

/// The stretch is 1 to 3 on a surface, however far, and about 9 in falling snow.
pub const MOST_STRETCH: f64 = 5.5;

/// How finely the whole cloud is measured; more would only cost time. The room is divided into this
/// many shares, and the sample of a cloud in the plane has up to twice as many points for each.
pub const RESOLUTION: usize = 256;
