//! The homology classes that have been born, and what each dead one has become.

use std::cell::Cell;

use smallvec::SmallVec;

use super::MOST_DIMENSIONS;

/// A sum of classes, each with a factor that is not zero, the youngest last.
pub(super) type Sum = SmallVec<(u32, u32), 2>;

pub(super) struct Class {
    pub dimension: usize,
    /// The edge with which it is born.
    pub birth: u32,
    /// The edge with which it dies, and the sum of older classes that it equals from then on.
    pub death: Option<(u32, Sum)>,
}

pub(super) struct Classes {
    /// The prime modulo which factors are taken.
    pub field: u32,
    pub all: Vec<Class>,
    /// How many are alive in each dimension.
    pub living: [usize; MOST_DIMENSIONS + 1],
    /// Deaths from this edge on are yet to come.
    pub now: u32,
    /// A measure of the work so far.
    pub terms_added: Cell<usize>,
}

impl Classes {
    pub fn new(field: u32) -> Self {
        Self { field, all: Vec::new(), living: [0; _], now: u32::MAX, terms_added: Cell::new(0) }
    }

    pub fn bear(&mut self, dimension: usize, birth: u32) -> Sum {
        self.living[dimension] += 1;
        self.all.push(Class { dimension, birth, death: None });
        Sum::from(&[(self.all.len() as u32 - 1, 1)][..])
    }

    /// Makes a sum of living classes zero, which ends the youngest of them.
    pub fn kill(&mut self, mut sum: Sum, edge: u32) {
        let Some((youngest, factor)) = sum.pop() else { return };
        let mut equal = Sum::new();
        self.add(&mut equal, self.field - self.inverse(factor), &sum);
        self.living[self.all[youngest as usize].dimension] -= 1;
        self.all[youngest as usize].death = Some((edge, equal));
    }

    /// The same sum, in the classes that are alive now.
    pub fn update(&self, sum: &mut Sum) {
        let replacement = |&(class, _): &(u32, u32)| {
            self.all[class as usize].death.as_ref().filter(|&&(death, _)| death < self.now)
        };
        while let Some(place) = sum.iter().rposition(|term| replacement(term).is_some()) {
            let term = sum.remove(place);
            replacement(&term).into_iter().for_each(|(_, equal)| self.add(sum, term.1, equal));
        }
    }

    pub fn add(&self, sum: &mut Sum, factor: u32, other: &Sum) {
        self.terms_added.update(|count| count + other.len());
        for &(class, own) in other {
            let term = own * factor % self.field;
            match sum.binary_search_by_key(&class, |&(class, _)| class) {
                Ok(place) if sum[place].1 + term == self.field => drop(sum.remove(place)),
                Ok(place) => sum[place].1 = (sum[place].1 + term) % self.field,
                Err(place) => sum.insert(place, (class, term)),
            }
        }
    }

    /// 1 for an even number, and -1 for an odd one.
    pub fn sign(&self, number: usize) -> u32 {
        if number.is_multiple_of(2) { 1 } else { self.field - 1 }
    }

    fn inverse(&self, factor: u32) -> u32 {
        match factor {
            1 => 1,
            _ => {
                (self.field - self.field / factor) * self.inverse(self.field % factor) % self.field
            }
        }
    }
}
