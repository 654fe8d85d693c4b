//! The crate as its users call it: errors, cancelling, and models that are stored.

use std::ops::ControlFlow;
use std::sync::Mutex;

use nearmass::cover::{Cder, CderOptions, CoverOptions, CoverTree, Friends, PointCloud};
use nearmass::ndarray::{Array2, array};
use nearmass::*;
use proptest::prelude::*;
use rand::{RngExt, SeedableRng};

fn uniform(len: usize, dim: usize) -> Array2<f64> {
    let mut random = rand_pcg::Pcg64::seed_from_u64(1);
    Array2::from_shape_fn((len, dim), |_| random.random())
}

#[test]
fn a_watcher_sees_progress_and_cancels() {
    let seen = Mutex::new(Vec::new());
    let run = Run::new().watch(|progress| {
        seen.lock().unwrap().push(progress);
        if progress.stage == "fitting" && progress.done > 0 {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    });
    let fit = Fit::new(20, 5).n_init(usize::MAX).balls(uniform(2000, 2).view(), &run);
    assert_eq!(fit, Err(Error::Cancelled));
    assert!(seen.lock().unwrap().iter().all(|progress| progress.done <= progress.total));
}

#[test]
fn a_reducer_sees_the_neighbors_of_each_query_once() {
    let (points, run) = (uniform(3000, 3), Run::new());
    let index = Index::new(points.view(), Method::Auto, &run).unwrap();
    let pass = Neighborhoods::new(&index, 7, None, &run).unwrap();
    let seen = pass.reduce(&run, |near| (near.query, near.rows[6], near.distances[6]));
    let all = index.nearest(7, Some(points.view()), &run).unwrap();
    let expected = (0..3000).map(|row| (row, all.indices[[row, 6]], all.distances[[row, 6]]));
    assert_eq!(seen, Ok(expected.collect()));
}

#[test]
fn result_sizes_do_not_wrap() {
    // 2^20 queries times 2^19 neighbours are 0 in 32 bits.
    let points = uniform(1 << 20, 1);
    assert!(matches!(knn(points.view(), 1 << 19, None, &Run::new()), Err(Error::TooLarge(_))));
}

#[test]
fn a_model_comes_back_from_its_arrays() {
    let (points, run) = (uniform(300, 3), Run::new());
    let fitted = Fit::new(8, 12).keep(Keep::Share(0.9)).ellipsoids(points.view(), &run).unwrap();
    let model = Model::from_arrays(fitted.arrays().clone()).unwrap();
    assert_eq!(model.predict(points.view(), &run).unwrap(), fitted.labels());
    assert!(Balls::try_from(model.clone()).is_err());
    assert_eq!(Ellipsoids::try_from(model), Ok(fitted));
}

#[test]
fn two_crossed_ellipses_meet_at_one() {
    let means = array![[0.0, 0.0], [3.0, 0.0]];
    let model = Model::from_arrays(ModelArrays {
        centers: means.clone(),
        means,
        weights: vec![0.0; 2],
        covariances: Some(array![[[4.0, 0.0], [0.0, 1.0]], [[1.0, 0.0], [0.0, 4.0]]]),
        floored: vec![false; 2],
        labels: vec![0, 1],
        cost: 0.0,
        threshold: f64::INFINITY,
        n_iter: 1,
        limits: None,
        converged: true,
    });
    let edges = model.unwrap().filtration(f64::INFINITY, &Run::new()).unwrap().edges;
    assert!((edges.values[0] - 1.0).abs() < 1e-14);
}

/// Every result is fine here but a panic, which overflow checks make more likely than in release.
fn call_everything(points: &Array2<f64>, counts: [usize; 3], level: f64, flag: bool) {
    let (view, run, [k, q, keep]) = (points.view(), Run::new(), counts);
    let keep = if flag { Keep::Count(keep) } else { Keep::Share(level) };
    let periodic = Index::periodic(view, &vec![level; points.ncols()], &run);
    for index in
        [Index::new(view, Method::Brute, &run), Index::new(view, Method::CoverTree, &run), periodic]
            .iter()
            .flatten()
    {
        let _ = (index.nearest(k, flag.then_some(view), &run), index.within(level, None, &run));
        let _ = Dtm::mass(level).weights(points.column(0)).evaluate(index, None, &run);
        let _ = Dtm::neighbors(q).exponent(level).evaluate(index, Some(view), &run);
    }
    let _ = (outliers(view, q, keep, &run), local_moments(view, q, None, &run));
    let _ = local_geometry(view, q, None, None, &run);
    let _ = Novelty::new(view, q, Metric::Cosine, &run).map(|rule| rule.scores(view, &run));
    if let Ok(filtration) = dtm_filtration(view, q, Growth::Power, level, &run) {
        let _ = (
            filtration.persistence0(&run),
            filtration.simplices(if k < 3 { k } else { usize::MAX }, &run),
        );
    }
    for kind in [Kind::Balls, Kind::Ellipsoids] {
        let fit = Fit::new(k, q).keep(keep).init(if flag { Init::Auto } else { Init::Random });
        let _ = fit.cost_curve(kind, view, &[keep, Keep::Share(1.0)], &run);
        if let Ok(model) = fit.model(kind, view, &run) {
            let _ = (model.contains(view, level, &run), model.filtration(level, &run));
            let _ = (
                model.clusters(Merge::Into(q), level, &run),
                model.clusters(Merge::Persistence(level), level, &run),
            );
        }
    }
    let options = CoverOptions {
        ratio: if flag { level.min(0.9) } else { 0.5 },
        exchange_teens: k % 2 == 0,
        ..CoverOptions::default()
    };
    let cloud = PointCloud::from_samples(&[view, view], &[0, q], flag, &run);
    let _ = cloud.clone().and_then(PointCloud::whitened);
    if let Ok(tree) = cloud.and_then(|cloud| CoverTree::new(cloud, options, &run)) {
        let _ = (tree.edges(-level, level, &run), tree.sparse_complex(Some(k), level, &run));
        let _ = Cder::fit(&tree, CderOptions { parsimonious: flag, stop_level: k }, &run)
            .map(|cder| cder.predict(view, &run));
        if let Ok(Some(net)) = tree.level(k, &run) {
            assert_eq!(net.check(&run), Ok(()));
            let _ = (
                net.friends(Friends::Type3, q, &run),
                net.elders(q, &run),
                net.successors(q, &run),
                net.entropy(q),
            );
        }
    }
}

fn any_number() -> impl Strategy<Value = f64> {
    prop_oneof![6 => 0.0..1.0, 3 => prop::sample::select(vec![0.0, 1.0, 5e-324, 1e-160, 1e145, -1e145]), 1 => -1e30..1e30]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1500,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_input_panics(
        values in prop::collection::vec(any_number(), 0..90),
        dim in 0..8usize,
        counts in prop::array::uniform3(prop_oneof![8 => 1..6usize, 1 => 0..40usize, 1 => Just(usize::MAX)]),
        level in prop_oneof![4 => any_number(), 1 => prop::num::f64::ANY],
        flag: bool,
    ) {
        let points = Array2::from_shape_fn((values.len() / dim.max(1), dim), |(row, axis)| values[row * dim + axis]);
        call_everything(&points, counts, level, flag);
    }
}
