//! Clusters as the components that stay apart while the pieces grow (after Brécheteau, 2020).
//!
//! Only the edges of the minimum spanning tree ever join two components. A clustering cuts some.

use super::filtration::Components;
use super::meeting::Meetings;
use super::prominence::joins;
use super::ranking::Ranking;
use super::spanning::spanning_tree;
use crate::base::error::{Result, check_count, ensure};
use crate::base::run::Run;
use crate::fit::Model;

/// Which components stay apart.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Merge {
    /// Those that stand out from the sampling.
    #[default]
    Auto,
    /// This many: those whose pieces grow by the largest factor before they join another, with
    /// some weight for their number of points. Where plainly fewer exist, outlying scraps make up
    /// the count.
    Into(usize),
    /// Those that live longer than this.
    Persistence(f64),
}

/// The clusters of a model's pieces.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Clustering {
    /// The cluster of each piece, numbered from the oldest; -1 if it is born after `max_birth`.
    pub of_piece: Vec<i64>,
    /// Where the count was left open and is a close call, the other count.
    pub rival_count: Option<usize>,
}

impl Clustering {
    /// The cluster of each of these cells, which are from [`Model::labels`] or [`Model::predict`].
    /// It is -1 for a number that is no piece.
    pub fn of_cells(&self, cells: &[i64]) -> Vec<i64> {
        let cluster = |cell: i64| self.of_piece.get(usize::try_from(cell).ok()?).copied();
        cells.iter().map(|&cell| cluster(cell).unwrap_or(-1)).collect()
    }
}

impl Model {
    /// The cluster of each fitted point, numbered from the oldest; -1 where the point was
    /// trimmed or its piece is born after `max_birth`.
    ///
    /// # Errors
    /// If the count is not between 1 and the pieces born, the persistence is negative, a level is
    /// NaN, the model has no labels, or the run is cancelled.
    pub fn clusters(&self, merge: Merge, max_birth: f64, run: &Run) -> Result<Vec<i64>> {
        self.clusters_of_at_least(0, merge, max_birth, run)
    }

    /// [`Model::clusters`], in which a component of fewer than `min_size` points always joins the
    /// first that it meets.
    ///
    /// # Errors
    /// As [`Model::clusters`], and if there are too few clusters of that size.
    pub fn clusters_of_at_least(
        &self,
        min_size: usize,
        merge: Merge,
        max_birth: f64,
        run: &Run,
    ) -> Result<Vec<i64>> {
        Ok(self.clustering(min_size, merge, max_birth, run)?.of_cells(self.labels()))
    }

    /// [`Model::clusters_of_at_least`] for the pieces, and so for any point.
    ///
    /// # Errors
    /// As [`Model::clusters_of_at_least`].
    pub fn clustering(
        &self,
        min_size: usize,
        merge: Merge,
        max_birth: f64,
        run: &Run,
    ) -> Result<Clustering> {
        ensure!(
            !self.labels().is_empty(),
            "this model has no labels, as after a distributed fit, so it has no points to cluster"
        );
        let born = self.born_by("max_birth", max_birth)?;
        if let Merge::Into(count) = merge {
            check_count("n_clusters", count, born.len(), "the pieces born by max_birth")?;
        }
        if let Merge::Persistence(level) = merge {
            ensure!(level >= 0.0, "persistence must be at least 0, got {level}");
        }
        let meetings = Meetings::new(self);
        let births: Vec<f64> = born.iter().map(|&piece| meetings.birth(piece)).collect();
        let sizes = self.cell_sizes(&born);
        let kept: usize = sizes.iter().sum();
        ensure!(min_size <= kept, "min_size must be at most {kept} (the points), got {min_size}");

        let edges = spanning_tree(&meetings, &born, run)?;
        let joins = joins(self, &births, &sizes, &edges, run)?;
        let (large, small): (Vec<_>, Vec<_>) =
            joins.into_iter().partition(|join| join.size >= min_size);
        let mut rival_count = None;
        let uncut = match merge {
            Merge::Auto => {
                let ranking = Ranking::new(large);
                rival_count = ranking.rival().map(|cuts| cuts + 1);
                ranking.without_clear_cuts()
            }
            Merge::Into(count) => {
                check_count("n_clusters", count, large.len() + 1, "the clusters of min_size")?;
                Ranking::new(large).without_cuts(count - 1)
            }
            Merge::Persistence(level) => {
                large.into_iter().filter(|join| join.lifetime <= level).collect()
            }
        };
        let mut components = Components::new(&births);
        for join in small.into_iter().chain(uncut) {
            components.join(join.edge.pair);
        }

        let mut by_age: Vec<usize> = (0..born.len()).collect();
        by_age.sort_by(|&a, &b| births[a].total_cmp(&births[b]));
        let (mut of_piece, mut count) = (vec![-1; self.weights().len()], 0);
        for vertex in by_age {
            let oldest = born[components.oldest(vertex)];
            if of_piece[oldest] < 0 {
                (of_piece[oldest], count) = (count, count + 1);
            }
            of_piece[born[vertex]] = of_piece[oldest];
        }
        Ok(Clustering { of_piece, rival_count })
    }

    pub(super) fn cell_sizes(&self, pieces: &[usize]) -> Vec<usize> {
        let mut sizes = vec![0; self.weights().len()];
        let cells = self.labels().iter().filter_map(|&label| usize::try_from(label).ok());
        cells.for_each(|piece| sizes[piece] += 1);
        pieces.iter().map(|&piece| sizes[piece]).collect()
    }
}
