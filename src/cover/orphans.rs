//! The order in which a guardian's orphans get their chance to become adults.

use crate::kernel::distance::square;

/// Masses and distances this close, relatively, are equal: rounding must not decide the order.
const TIE: f64 = 1e-9;

/// A point as the ordering sees it.
#[derive(Clone, Copy)]
pub(super) struct Child<'a> {
    pub point: &'a [f64],
    pub row: u32,
    pub label: usize,
    pub mass: f64,
}

/// The total mass of some points and their mean, as an offset from `origin`.
struct Heap {
    label: usize,
    mass: f64,
    offset: Vec<f64>,
}

impl Heap {
    fn of<'a>(children: impl Iterator<Item = Child<'a>>, origin: &[f64]) -> Self {
        let mut heap = Self { label: 0, mass: 0.0, offset: vec![0.0; origin.len()] };
        for child in children {
            (heap.label, heap.mass) = (child.label, heap.mass + child.mass);
            for ((sum, x), origin) in heap.offset.iter_mut().zip(child.point).zip(origin) {
                *sum += child.mass * (x - origin);
            }
        }
        heap.offset.iter_mut().for_each(|sum| *sum /= heap.mass);
        heap
    }

    fn distance(&self, point: &[f64], origin: &[f64], shifted: &mut Vec<f64>) -> f64 {
        shifted.clear();
        shifted.extend(point.iter().zip(origin).map(|(x, origin)| x - origin));
        square(shifted, &self.offset).sqrt()
    }
}

/// The row nearest to the mean of all points; the lowest at a tie.
pub(super) fn root<'a>(points: impl Iterator<Item = Child<'a>> + Clone, origin: &[f64]) -> usize {
    let (heap, mut shifted) = (Heap::of(points.clone(), origin), Vec::new());
    let distances: Vec<f64> =
        points.map(|child| heap.distance(child.point, origin, &mut shifted)).collect();
    let least = distances.iter().copied().fold(f64::INFINITY, f64::min);
    distances.iter().position(|&distance| distance <= least * (1.0 + TIE)).unwrap_or(0)
}

/// Sorts `orphans`, which are numbers below `count`, by turns: each label of the `count` children,
/// heaviest first, names the orphan nearest to its mean that has not been named.
pub(super) fn sort_by_mean<'a>(
    orphans: &mut [u32],
    count: u32,
    child: impl Fn(u32) -> Child<'a>,
    origin: &[f64],
) {
    if orphans.len() < 2 {
        return;
    }
    let first_label = child(0).label;
    let heaps = if (1..count).all(|number| child(number).label == first_label) {
        vec![Heap::of((0..count).map(&child), origin)]
    } else {
        let mut numbers: Vec<u32> = (0..count).collect();
        numbers.sort_by_key(|&number| child(number).label);
        let groups = numbers.chunk_by(|&a, &b| child(a).label == child(b).label);
        let mut heaps: Vec<Heap> = groups
            .map(|group| Heap::of(group.iter().map(|&number| child(number)), origin))
            .collect();
        heaps.sort_by(|a, b| b.mass.total_cmp(&a.mass));
        break_ties(&mut heaps, |heap| heap.mass, |heap| std::cmp::Reverse(heap.label));
        heaps
    };

    let mut shifted = Vec::with_capacity(origin.len());
    // Each label's first choice, second choice and so on; a point takes its earliest mention.
    let mut mentions = vec![usize::MAX; if heaps.len() > 1 { count as usize } else { 0 }];
    for (turn, heap) in heaps.iter().enumerate() {
        let key = |&number: &u32| {
            (heap.distance(child(number).point, origin, &mut shifted).to_bits(), number)
        };
        let mut ranking: Vec<(u64, u32)> = orphans.iter().map(key).collect();
        ranking.sort_unstable_by_key(|entry| entry.0);
        break_ties(&mut ranking, |entry| f64::from_bits(entry.0), |entry| child(entry.1).row);
        for (choice, (orphan, &(_, number))) in orphans.iter_mut().zip(&ranking).enumerate() {
            *orphan = number;
            if let Some(mention) = mentions.get_mut(number as usize) {
                *mention = (choice * heaps.len() + turn).min(*mention);
            }
        }
    }
    if heaps.len() > 1 {
        orphans.sort_unstable_by_key(|&number| mentions[number as usize]);
    }
}

/// In a list sorted by `value`, sorts each run of nearly equal values by `key`.
fn break_ties<T, K: Ord>(mut items: &mut [T], value: impl Fn(&T) -> f64, key: impl Fn(&T) -> K) {
    while let Some(first) = items.first().map(&value) {
        let is_tied = |item: &&T| (value(item) - first).abs() <= TIE * value(item).max(first);
        let (run, rest) = items.split_at_mut(items[1..].iter().take_while(is_tied).count() + 1);
        if run.len() > 1 {
            run.sort_unstable_by_key(&key);
        }
        items = rest;
    }
}
