//! A persistence diagram, with the bars that count.

use super::filtration::Bar;

/// The components, loops and voids that come and go as the level rises.
#[derive(Debug, Clone, PartialEq)]
pub struct Diagram {
    /// From dimension 0.
    pub dimensions: Vec<Dimension>,
    /// The level up to which bars were followed. Those alive there have an infinite death.
    pub max_value: f64,
    /// Why the counts may be wrong. They are clear if there is no reason.
    pub doubts: Vec<String>,
}

/// The bars of one dimension, longest first.
#[derive(Debug, Clone, PartialEq)]
pub struct Dimension {
    /// All of them.
    pub bars: Vec<Bar>,
    /// Those that belong to the shape.
    pub features: Vec<Bar>,
    /// The sampling's longest lifetime below those of the features.
    pub noise: f64,
    /// What is born later belongs to the space around the shape.
    pub max_birth: f64,
}

impl Diagram {
    /// The number of features in each dimension. See [`Self::doubts`].
    pub fn betti_numbers(&self) -> Vec<usize> {
        self.dimensions.iter().map(|dimension| dimension.features.len()).collect()
    }
}
