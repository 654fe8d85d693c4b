import warnings

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import nearmass as nm
from nearmass.estimators import DTMClustering
from support import data_file, uniform


def blobs(centers, sizes, deviations, seed=0):
    truth = np.repeat(np.arange(len(centers)), sizes)
    offsets = np.random.default_rng(seed).standard_normal((len(truth), len(centers[0])))
    spread = np.broadcast_to(deviations, len(centers))[truth, None]
    return np.array(centers)[truth] + spread * offsets, truth


def spirals():
    t = np.linspace(2, 9, 120)
    arms = [t[:, None] * np.c_[np.cos(t + turn), np.sin(t + turn)] for turn in (0, np.pi)]
    return np.vstack(arms), np.repeat([0, 1], 120)


SETS = {
    "many": blobs(np.indices((5, 6)).reshape(2, -1).T, 80, 0.15),
    "unequal density": blobs([[0, 0], [1, 0], [9, 0]], 300, [0.12, 0.12, 1.2]),
    "large": blobs([[0, 0, 0], [1, 0, 0], [0, 1, 0]], 15_000, 0.13),
    "spirals": spirals(),
    "copies": blobs([[0, 0], [1, 0], [0, 3]], 100, 0.0),
}


@pytest.mark.parametrize("name", SETS)
def test_the_count_is_found(name):
    X, truth = SETS[name]
    model = nm.kpdtm(X, keep=1.0, random_state=0)
    found = model.clusters()
    assert found.max() == truth.max() and adjusted_rand_score(truth, found) > 0.97
    np.testing.assert_array_equal(model.clusters(truth.max() + 1), found)


@pytest.mark.filterwarnings("ignore:the count of clusters is a close call between 1 and")
@pytest.mark.parametrize("n", [1000, 30_000])
def test_an_even_shape_is_one_cluster(n):
    for X in (uniform(n, 2), nm.datasets.circle(n, 0, 0.0, 0)[0], nm.datasets.torus(n, 0, 0, 0)[0]):
        assert nm.kpdtm(X, random_state=0).clusters().max() == 0


@pytest.mark.parametrize("name", ["atom", "chainlink", "lsun", "tetra", "twodiamonds", "wingnut"])
def test_public_sets_come_out_the_same_for_every_seed(name):
    X, truth = (np.loadtxt(data_file(f"clusters/{name}.{end}.gz")) for end in ("data", "labels0"))
    for seed in range(3):
        assert adjusted_rand_score(truth, DTMClustering(random_state=seed).fit_predict(X)) > 0.95


def test_an_exact_coil_is_one_cluster():
    turn = np.linspace(0, 90, 20_000)
    X = np.c_[np.cos(turn), np.sin(turn), turn / 40]
    assert nm.kpdtm(X, random_state=0).clusters().max() == 0


@pytest.mark.parametrize(("places", "copies"), [(1, 1000), (4, 250), (60, 16)])
def test_repeated_rows_split_no_cluster_and_new_rows_find_theirs(places, copies):
    centers = [[0, 0], [80, 0], [0, 150], [200, 200]]
    X, truth = blobs(centers, 1000, 2.0)
    repeated, owners = (np.repeat(one, copies, 0) for one in blobs(centers, places, 1.0, seed=1))
    found = DTMClustering().fit(np.vstack([X, repeated]))
    assert adjusted_rand_score(np.r_[truth, owners], found.labels_) > 0.95
    np.testing.assert_array_equal(found.predict(repeated), found.labels_[len(X) :])
    assert found.predict([[500, 500]]).tolist() == [-1]


@pytest.mark.parametrize("dimension", [10, 50, 300])
def test_the_count_is_found_in_many_dimensions(dimension):
    X, truth = blobs(2.6 * dimension**0.25 * np.eye(6, dimension), 200, 1.0)
    assert adjusted_rand_score(truth, DTMClustering().fit_predict(X)) > 0.95
    assert DTMClustering().fit(X[truth == 0]).n_clusters_ == 1


def test_blobs_that_part_are_a_close_call_before_they_are_two():
    verdicts = []
    for gap in np.linspace(1, 7, 25):
        model = nm.kpdtm(blobs([[0, 0], [gap, 0]], 700, 1.0)[0], keep=1.0, random_state=0)
        with warnings.catch_warnings(record=True, action="always") as caught:
            verdicts.append((model.clusters().max() + 1, [str(one.message) for one in caught]))
            model.clusters(2)
        assert len(caught) == len(verdicts[-1][1])
    assert verdicts[0] == (1, []) and verdicts[-1] == (2, [])
    assert any("a close call between 2 and 1" in "".join(messages) for _, messages in verdicts)


def test_too_high_a_count_leaves_the_real_clusters_whole():
    X = np.vstack([uniform(600, 2), uniform(600, 2, 1) + 2])
    found = nm.kpdtm(X, keep=1.0, random_state=0).clusters(4)
    assert found.max() == 3 and np.sort(np.bincount(found))[-2] > 580


def test_no_cluster_is_below_the_least_size(fit):
    X, _ = blobs([[0, 0], [4, 0], [0, 4]], [400, 400, 60], 0.3)
    model = fit(X, keep=1.0, random_state=0)
    assert sorted(np.bincount(model.clusters(3))) == [60, 400, 400]
    assert sorted(np.bincount(model.clusters(min_size=61))) == [400, 460]
    assert np.bincount(model.clusters(persistence=0, min_size=30)).min() >= 30
    with pytest.raises(ValueError, match="n_clusters must be between 1 and 2"):
        model.clusters(3, min_size=300)
    with pytest.raises(ValueError, match="min_size must be at most 860"):
        model.clusters(min_size=861)


def test_threads_change_no_label(fit):
    model = fit(np.indices((50, 50)).reshape(2, -1).T, k=400, q=9, random_state=0)
    np.testing.assert_array_equal(model.clusters(7, n_jobs=1), model.clusters(7))


@parametrize_with_checks([DTMClustering()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)
