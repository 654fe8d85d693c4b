//! The two components on the sides of each edge of a spanning forest.

use super::filtration::{Components, Edge};

#[derive(Clone, Copy)]
pub(super) struct Side {
    /// Its points.
    pub size: usize,
    /// The mean, over its points, of the height of their vertex.
    pub height: f64,
    /// That of its oldest vertex.
    pub birth: f64,
}

impl Side {
    fn with(self, other: Self) -> Self {
        let size = self.size + other.size;
        let height =
            self.height + (other.height - self.height) * other.size as f64 / size.max(1) as f64;
        Self { size, height, birth: self.birth.min(other.birth) }
    }
}

/// From the vertices and the ascending edges: the sides of each edge, and the components that are left.
pub(super) fn sides_of(mut vertices: Vec<Side>, forest: &[Edge]) -> (Vec<[Side; 2]>, Vec<Side>) {
    let births: Vec<f64> = vertices.iter().map(|vertex| vertex.birth).collect();
    let mut components = Components::new(&births);
    let join = |edge: &Edge| {
        let [a, b] = edge.pair.map(|vertex| vertices[components.oldest(vertex)]);
        components.join(edge.pair);
        vertices[components.oldest(edge.pair[0])] = a.with(b);
        [a, b]
    };
    let sides = forest.iter().map(join).collect();
    let left = (0..births.len()).filter(|&vertex| components.oldest(vertex) == vertex);
    (sides, left.map(|vertex| vertices[vertex]).collect())
}
