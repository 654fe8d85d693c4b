//! Which bars are features of the shape, and whether that is sure.
//!
//! Noise in many dimensions adds a constant to every squared level, so all is measured by
//! differences of squares. A bar's *score* is its length in units of the sampling's spacing, which is
//! taken to be wider where the bar is born late. The sampling's own scores have every size up to
//! their largest, and the features of a dimension lie a step above them.

use super::diagram::{Diagram, Dimension};
use super::filtration::{Bar, Edge, Scale, component_bars, longest_first};
use super::joins::{Side, sides_of};
use crate::base::algebra::quantile;

/// A feature's score is this many times that of any bar of the sampling.
const STEP: f64 = 1.6;
/// No component and no hole with a lower score is a feature.
const LEAST_COMPONENT: f64 = 1.0;
const LEAST_HOLE: f64 = 0.75;
/// A hole that closes this many times later than the sampling's last gap belongs to the space
/// around the shape, as between the ends of an arc.
const LATE: f64 = 2.0;
/// A component with a smaller share of the points must stand out more, in proportion.
const SOLID_SHARE: f64 = 0.02;
/// The gap to a component with a smaller share is no gap in the shape.
const STRAY_SHARE: f64 = 0.01;
/// An even sample has no hole with such a score.
const SUSPECT_SCORE: f64 = 2.0;
/// A count is a close call if it changes when the rule demands this much more or less.
const CLOSE: f64 = 1.25;
/// With fewer vertices chance is wider, and a count must hold against a yet stricter rule.
const FEW_VERTICES: f64 = 375.0;
/// Where the vertices are too few for the dimension, a hole with this share of the evidence is a doubt.
const HINT: f64 = 0.5;

/// The vertices of a filtration, and the ascending edges that join its components.
pub(super) struct Skeleton<'a> {
    pub births: &'a [f64],
    /// The points that each vertex stands for.
    pub sizes: &'a [usize],
    pub forest: &'a [Edge],
    pub scale: Scale,
    /// Whether the vertices are too few to resolve a shape of the cloud's dimension.
    pub is_coarse: bool,
    /// Vertices that lie farther apart than this do not sample one shape, however few they are.
    pub most_spacing: f64,
}

#[derive(Clone, Copy)]
struct Scored {
    bar: Bar,
    score: f64,
    /// Whether the shape's holes may wait for its death, if it is no feature.
    is_gap: bool,
}

/// The features of one dimension.
struct Verdict {
    features: Vec<Scored>,
    /// The other bars that are born by `max_birth`.
    others: Vec<Scored>,
    max_birth: f64,
}

struct Ruler {
    scale: Scale,
    /// The median square at which a vertex is born.
    usual_birth: f64,
    spacing: f64,
    least_component: f64,
    max_value: f64,
}

impl Skeleton<'_> {
    /// With these bars from dimension 1 up. A death after `max_value` is infinite in the result.
    pub fn diagram(&self, holes: Vec<Vec<Bar>>, max_value: f64) -> Diagram {
        let ruler = Ruler::of(self, max_value);
        let mut bars = vec![component_bars(self.births, self.forest)];
        bars.extend(holes);
        let bars: Vec<Vec<Bar>> = bars
            .iter()
            .map(|some| longest_first(some.iter().filter_map(|&bar| ruler.seen(bar)).collect()))
            .collect();
        let mut scored = vec![self.components(&ruler)];
        scored
            .extend(bars[1..].iter().map(|some| some.iter().map(|&bar| ruler.hole(bar)).collect()));

        let widening = (FEW_VERTICES / self.births.len() as f64).powf(0.25).max(1.0);
        let demands = [1.0, CLOSE * widening, CLOSE.recip(), HINT];
        let [verdicts, strict, lenient, hints] =
            demands.map(|demand| ruler.verdicts(&scored, demand));
        let doubt = |number: usize| {
            verdicts[number].doubt(number, [&strict[number], &lenient[number]], max_value)
        };
        let mut doubts: Vec<String> = (0..bars.len()).filter_map(doubt).collect();
        let has_holes =
            |verdicts: &[Verdict]| verdicts[1..].iter().any(|one| !one.features.is_empty());
        if self.is_coarse && !has_holes(&verdicts) && has_holes(&hints) {
            let count = self.births.len();
            doubts.push(format!(
                "{count} pieces are too few for this cloud's dimension, and may hide holes"
            ));
        }
        let dimensions =
            verdicts.iter().zip(bars).map(|(verdict, bars)| verdict.dimension(bars, max_value));
        Diagram { dimensions: dimensions.collect(), max_value, doubts }
    }

    /// A join is scored by its weaker side, from the mean birth of that side's points.
    fn components(&self, ruler: &Ruler) -> Vec<Scored> {
        let vertex = |(&birth, &size)| Side { size, height: ruler.square(birth), birth };
        let (sides, left) =
            sides_of(self.births.iter().zip(self.sizes).map(vertex).collect(), self.forest);
        let total = self.sizes.iter().sum::<usize>().max(1) as f64;
        let share = |side: &Side| side.size as f64 / total;
        let score = |side: &Side, level| {
            ruler.score(side.height, level) * (share(side) / SOLID_SHARE).min(1.0)
        };
        let is_no_stray = |side: &Side| share(side) >= STRAY_SHARE;
        let join = |(edge, [a, b]): (&Edge, [Side; 2])| {
            let (bar, level) = (ruler.seen([a.birth.max(b.birth), edge.level])?, edge.level);
            Some(Scored {
                bar,
                score: score(&a, level).min(score(&b, level)),
                is_gap: is_no_stray(&a) && is_no_stray(&b),
            })
        };
        let oldest = left.iter().min_by(|a, b| a.birth.total_cmp(&b.birth));
        let lasting = |side: &Side| {
            let is_oldest = oldest.is_some_and(|oldest| std::ptr::eq(oldest, side));
            let bar = ruler
                .seen([side.birth, f64::INFINITY])
                .filter(|_| is_oldest || is_no_stray(side))?;
            Some(Scored {
                bar,
                score: if is_oldest { f64::INFINITY } else { score(side, f64::INFINITY) },
                is_gap: true,
            })
        };
        self.forest
            .iter()
            .zip(sides)
            .filter_map(join)
            .chain(left.iter().filter_map(lasting))
            .collect()
    }
}

impl Ruler {
    fn of(skeleton: &Skeleton, max_value: f64) -> Self {
        let Skeleton { births, sizes, forest, scale, .. } = *skeleton;
        // A fit spaces few pieces evenly, while a vertex for each point has the gaps of chance.
        let per_point = births.len() as f64 / sizes.iter().sum::<usize>().max(1) as f64;
        let least_component = LEAST_COMPONENT * (1.0 + per_point);
        let mut ruler = Self { scale, usual_birth: 0.0, spacing: 0.0, least_component, max_value };
        ruler.usual_birth = quantile(births.iter().map(|&birth| ruler.square(birth)), 0.5);
        let rise = |&Edge { level, pair: [a, b] }: &Edge| {
            ruler.square(level) - ruler.square(births[a]).midpoint(ruler.square(births[b]))
        };
        // Two balls meet when each has grown by half the gap between them.
        ruler.spacing = 2.0 * quantile(forest.iter().map(rise), 0.75).max(0.0).sqrt();
        ruler.spacing = ruler.spacing.min(skeleton.most_spacing);
        ruler
    }

    fn square(&self, level: f64) -> f64 {
        if self.scale == Scale::Power { level } else { level * level.abs() }
    }

    /// How far a usual vertex has grown at this square.
    fn radius(&self, square: f64) -> f64 {
        (square - self.usual_birth).max(0.0).sqrt()
    }

    /// The level at which a usual vertex has this radius.
    fn level(&self, radius: f64) -> f64 {
        let square = self.usual_birth + radius * radius;
        if self.scale == Scale::Power { square } else { square.abs().sqrt().copysign(square) }
    }

    /// What is known of a bar at `max_value`.
    fn seen(&self, [birth, death]: Bar) -> Option<Bar> {
        (birth <= self.max_value && birth < death)
            .then_some([birth, if death > self.max_value { f64::INFINITY } else { death }])
    }

    /// Of what is born at this square, and dies at this level.
    fn score(&self, born: f64, death: f64) -> f64 {
        let length = (self.square(death.min(self.max_value)) - born).max(0.0).sqrt();
        length / self.spacing.hypot(self.radius(born)).max(f64::MIN_POSITIVE)
    }

    fn hole(&self, bar: Bar) -> Scored {
        Scored { bar, score: self.score(self.square(bar[0]), bar[1]), is_gap: true }
    }

    /// For each dimension, by a rule that demands this many times the usual evidence.
    fn verdicts(&self, scored: &[Vec<Scored>], demand: f64) -> Vec<Verdict> {
        let (mut verdicts, mut last_gap, mut max_birth) =
            (Vec::new(), self.spacing / 2.0, f64::INFINITY);
        for (dimension, all) in scored.iter().enumerate() {
            let mut others: Vec<Scored> =
                all.iter().filter(|one| one.bar[0] <= max_birth).copied().collect();
            others.sort_by(|a, b| a.score.total_cmp(&b.score));
            // A large hole means a fine sampling, with many places for a chance one.
            let largest = others.iter().map(|one| one.score).rfind(|score| score.is_finite());
            let least = match dimension {
                0 => self.least_component,
                _ => LEAST_HOLE * largest.map_or(1.0, |score| score.ln().max(1.0)),
            };
            // The widest gaps of a curve often stand a little apart, which is no cause for doubt.
            let step = STEP.powf(if dimension == 0 { demand.max(1.0) } else { demand });
            // The limit rises through the sampling's scores until the next is a step above them.
            let (mut limit, mut count) = (demand * least, 0);
            while let Some(next) = others.get(count).filter(|next| next.score <= limit) {
                (limit, count) = (limit.max(next.score * step), count + 1);
            }
            let features = others.split_off(count);
            for gap in others.iter().filter(|one| one.is_gap) {
                last_gap = last_gap.max(self.radius(self.square(gap.bar[1].min(self.max_value))));
            }
            verdicts.push(Verdict { features, others, max_birth });
            // A single gap decides this, so a milder rule allows more than it does elsewhere.
            max_birth = self.level(LATE / demand.min(1.0).powi(2) * last_gap);
        }
        verdicts
    }
}

impl Verdict {
    fn dimension(&self, bars: Vec<Bar>, max_value: f64) -> Dimension {
        let lifetime = |one: &Scored| one.bar[1].min(max_value) - one.bar[0];
        let shortest = self.features.iter().map(lifetime).fold(f64::INFINITY, f64::min);
        let noise =
            self.others.iter().map(lifetime).filter(|&one| one < shortest).fold(0.0, f64::max);
        let features = longest_first(self.features.iter().map(|one| one.bar).collect());
        Dimension { bars, features, noise, max_birth: self.max_birth }
    }

    /// Why this dimension's count is unsure, beside the verdicts of slightly different rules.
    fn doubt(&self, dimension: usize, rivals: [&Self; 2], max_value: f64) -> Option<String> {
        let name = match dimension {
            0..3 => ["components", "loops", "voids"][dimension].to_string(),
            _ => format!("holes of dimension {dimension}"),
        };
        let is_cut_off = |one: &Scored| one.is_gap && one.bar[1] == f64::INFINITY;
        let mut counts = rivals.iter().map(|rival| rival.features.len());
        if self.others.iter().any(is_cut_off) || (dimension > 0 && self.max_birth > max_value) {
            Some(format!("max_value is too early to tell the {name}"))
        } else if let Some(count) = counts.find(|&count| count != self.features.len()) {
            Some(format!("the count of {name} is a close call, and could be {count}"))
        } else if dimension > 0
            && self.others.last().is_some_and(|longest| longest.score > SUSPECT_SCORE)
        {
            Some(format!("some {name} are long, but no step parts them from the sampling's own"))
        } else {
            None
        }
    }
}
