//! The power at which two growing pieces first touch: the least over x of the larger score.

use crate::base::algebra::{Axes, dot, mean, stretched_square};
use crate::base::error::Result;
use crate::fit::{Kind, Model};
use crate::kernel::distance::distance;

/// For two balls with these weights whose middles are `gap` apart.
pub(super) fn of_balls(a: f64, b: f64, gap: f64) -> f64 {
    let (low, high) = (a.min(b), a.max(b));
    if gap * gap <= high - low {
        return high;
    }
    high + ((gap - (high - low) / gap) / 2.0).powi(2)
}

/// Shortens a gap, so that rounding cannot part two pieces that touch.
pub(super) const SLACK: f64 = 1.0 - 1e-9;

/// A ball that holds a piece at every power p: its radius is `stretch * sqrt(p - weight)`.
#[derive(Clone, Copy)]
pub(super) struct Envelope {
    weight: f64,
    stretch: f64,
}

impl Envelope {
    /// One that is at least as large as both.
    pub fn union(self, other: Self) -> Self {
        Self { weight: self.weight.min(other.weight), stretch: self.stretch.max(other.stretch) }
    }
}

/// The meeting levels of one model's pieces, on the scale of its values.
pub(super) struct Meetings<'a> {
    model: &'a Model,
    dim: usize,
    /// For each ellipsoid, its axes scaled by their standard deviations.
    spreads: Vec<Vec<f64>>,
}

impl<'a> Meetings<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self {
            model,
            dim: model.means().ncols(),
            spreads: model.axes().iter().map(|axes| axes.scaled(f64::sqrt)).collect(),
        }
    }

    pub fn mean(&self, piece: usize) -> &[f64] {
        &self.model.pieces().means[piece * self.dim..][..self.dim]
    }

    pub fn birth(&self, piece: usize) -> f64 {
        self.model.level_of(self.model.weights()[piece])
    }

    pub fn envelope(&self, piece: usize) -> Envelope {
        let stretch = self.model.axes().get(piece).map_or(1.0, |axes| axes.values[0].sqrt());
        Envelope { weight: self.model.weights()[piece], stretch }
    }

    /// How far from its middle a piece with this envelope extends at `level`; minus infinity
    /// before its birth.
    pub fn reach(&self, Envelope { weight, stretch }: Envelope, level: f64) -> f64 {
        let power = match self.model.kind() {
            Kind::Balls => level * level * (1.0 + 1e-12),
            Kind::Ellipsoids => level + 1e-12 * level.abs(),
        };
        if power < weight { f64::NEG_INFINITY } else { stretch * (power - weight).sqrt() }
    }

    /// Whether a plane across the line between two ellipsoids separates them at `level`.
    fn are_apart(&self, a: usize, b: usize, gap: f64, level: f64) -> bool {
        let reach_towards_the_other = |piece: usize| {
            let along = |axis: &[f64]| {
                let offsets = self.mean(a).iter().zip(self.mean(b)).map(|(from, to)| to - from);
                axis.iter().zip(offsets).map(|(x, offset)| x * (offset / gap)).sum::<f64>()
            };
            let axes = self.spreads[piece].chunks_exact(self.dim);
            let stretch = axes.map(|axis| along(axis).powi(2)).sum::<f64>().sqrt();
            self.reach(Envelope { stretch, ..self.envelope(piece) }, level)
        };
        gap > 0.0 && gap * SLACK > reach_towards_the_other(a) + reach_towards_the_other(b)
    }

    /// The level at which two pieces meet, or `None` if that is above `limit`.
    pub fn level(&self, a: usize, b: usize, limit: f64) -> Result<Option<f64>> {
        self.level_across(a, b, distance(self.mean(a), self.mean(b)), limit)
    }

    /// [`Self::level`] for pieces whose middles are `gap` apart.
    pub fn level_across(&self, a: usize, b: usize, gap: f64, limit: f64) -> Result<Option<f64>> {
        let (a, b, weights) = (a.min(b), a.max(b), self.model.weights());
        let level = if self.model.kind() == Kind::Balls {
            of_balls(weights[a], weights[b], gap).sqrt()
        } else if self.are_apart(a, b, gap, limit) {
            return Ok(None);
        } else {
            self.of_ellipsoids(a, b)?
        };
        Ok((level <= limit).then_some(level))
    }

    /// The level by which the piece nearest to the middle has met all others. No hole outlives that.
    pub fn level_of_cone(&self) -> Result<f64> {
        let pieces = 0..self.model.weights().len();
        let middle = mean(pieces.clone().map(|piece| self.mean(piece)));
        let gap = |&piece: &usize| distance(self.mean(piece), &middle);
        let apex =
            pieces.clone().min_by(|a, b| gap(a).total_cmp(&gap(b))).expect("there are pieces");
        pieces.filter(|&piece| piece != apex).try_fold(self.birth(apex), |last, piece| {
            Ok(self.level(apex, piece, f64::INFINITY)?.map_or(last, |level| last.max(level)))
        })
    }

    fn of_ellipsoids(&self, a: usize, b: usize) -> Result<f64> {
        let (dim, pieces) = (self.dim, self.model.pieces());
        let whitening = |piece: usize| pieces.whitening(piece).expect("these are ellipsoids");
        for (host, guest) in [(a, b), (b, a)] {
            if stretched_square(whitening(host), self.mean(guest), self.mean(host))
                + pieces.weights[host]
                <= pieces.weights[guest]
            {
                return Ok(pieces.weights[guest]);
            }
        }
        // In coordinates where `a` is round and `b` has the coordinate axes for its own.
        let rows = || whitening(a).chunks_exact(dim);
        let root: Vec<f64> = rows()
            .flat_map(|row| self.spreads[b].chunks_exact(dim).map(move |axis| dot(row, axis)))
            .collect();
        let axes = Axes::of_root(&root, dim)?;
        let offset: Vec<f64> =
            self.mean(b).iter().zip(self.mean(a)).map(|(to, from)| to - from).collect();
        let offset: Vec<f64> = rows().map(|row| dot(row, &offset)).collect();
        let terms: Vec<_> = axes
            .directions
            .chunks_exact(dim)
            .map(|axis| dot(axis, &offset).powi(2))
            .zip(axes.values)
            .collect();
        let power = highest_blend(pieces.weights[a], pieces.weights[b], &terms);
        if power.is_finite() { Ok(power) } else { Err(crate::base::algebra::overflow()) }
    }
}

/// The maximum of the concave `s·a + (1 - s)·b + s(1 - s)·Σ z²/(1 - s + sλ)`, for terms `(z², λ)`.
///
/// It is sought over the odds `r = (1 - s)/s`, whose bits are bisected: the best `s` can lie
/// closer to 0 or 1 than a float can tell.
fn highest_blend(a: f64, b: f64, terms: &[(f64, f64)]) -> f64 {
    let slope = |odds: f64| {
        a - b
            + terms
                .iter()
                .map(|(square, value)| square * (odds * odds - value) / (odds + value).powi(2))
                .sum::<f64>()
    };
    let (mut low, mut high) = (1e-100f64.to_bits(), 1e100f64.to_bits());
    // The top is flat, so 30 bits of the odds give all those of the maximum.
    while high - low > 1 << 22 {
        let middle = low + (high - low) / 2;
        if slope(f64::from_bits(middle)) > 0.0 { high = middle } else { low = middle }
    }
    let odds = f64::from_bits(low);
    let spread: f64 = terms.iter().map(|(square, value)| square * (odds / (odds + value))).sum();
    ((a + spread) / (1.0 + odds) + b * (odds / (1.0 + odds))).max(a).max(b)
}
