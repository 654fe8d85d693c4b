import os
import pickle
import signal

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster

import nearmass as nm
from nearmass.distributed import _fit
from nearmass.distributed._workers import DaskWorkers
from support import uniform


def in_parts(fit):
    return getattr(_fit, fit.__name__)


def assert_alike(model, expected):
    assert model.cost == pytest.approx(expected.cost, rel=1e-9)
    assert model.threshold == pytest.approx(expected.threshold, rel=1e-7)
    assert (model.n_iter, len(model.labels)) == (expected.n_iter, 0)
    np.testing.assert_allclose(model.means, expected.means, rtol=0, atol=1e-7)


def torus_with_strays():
    X, _ = nm.datasets.torus(2000, 200, 0.03, random_state=0)
    X[::400] *= 300
    return X


CLOUDS = {
    "torus": torus_with_strays,
    "lattice": lambda: np.round(uniform(1500, 2) * 27) * [1.0, 1.5],
    "survey": lambda: np.round(uniform(1500, 3) * [200, 200, 20], 2) + np.array([5e5, 7e6, 0]),
    "many axes": lambda: uniform(1200, 9),
}


@pytest.fixture
def no_cluster():
    with dask.config.set(scheduler="sync"):
        yield


@pytest.mark.parametrize("name", CLOUDS)
@pytest.mark.parametrize(("q", "keep"), [(15, 0.9), (401, 1.0), (40, "auto")])
def test_the_same_centres_give_one_machines_model(no_cluster, fit, name, q, keep):
    X = CLOUDS[name]()
    options = {"q": q, "keep": keep, "init": X[1:26], "max_iter": 4}
    model = in_parts(fit)(da.from_array(X, chunks=1100), part_size=380, **options)
    assert_alike(model, fit(X, **options))


@pytest.mark.parametrize("options", [{}, {"keep": 0.8, "n_init": 2}, {"init": "random"}])
def test_the_same_seed_gives_one_machines_model(no_cluster, fit, options):
    X, options = torus_with_strays(), {"k": 30, "q": 25, "random_state": 1, **options}
    model = in_parts(fit)(da.from_array(X, chunks=2000), part_size=800, **options)
    assert_alike(model, fit(X, **options))


def test_a_tie_at_the_cut_falls_by_row(no_cluster):
    """Parts that interleave, and copies of two points whose powers are equal."""
    X = np.tile([[-1.0], [1.0], [1.0], [-1.0], [-1.0], [1.0]], (10, 1))
    for keep in (3, 5, 21, 45):
        options = {"q": len(X), "keep": keep, "max_iter": 2, "init": [[0.5]], "part_size": 12}
        model = _fit.kpdtm(da.from_array(X), **options)
        np.testing.assert_allclose(model.centers, [X[:keep].mean(axis=0)], atol=1e-15)


@pytest.mark.parametrize(
    ("X", "options", "cause"),
    [
        (np.empty((0, 2)), {}, "empty"),
        (np.array([[0.0], [np.nan]]), {}, "finite"),
        (uniform(30, 2), {"k": 31}, "k must be between 1 and 30"),
        (uniform(30, 2), {"keep": 31}, "keep must be between 1 and 30"),
        (uniform(30, 2), {"init": np.ones((2, 3))}, "dimension 2"),
    ],
)
def test_bad_input_names_its_cause(no_cluster, X, options, cause):
    with pytest.raises(ValueError, match=cause):
        _fit.kpdtm(da.from_array(X), **options)


def test_a_model_without_labels_is_stored(no_cluster, tmp_path):
    X = uniform(500, 2)
    model = _fit.kplm(da.from_array(X), k=5, q=9, keep=1.0, max_iter=3, random_state=0)
    model.save(tmp_path / "model.npz")
    for again in (nm.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(again(X), model(X))
        assert repr(again) == repr(model)


def test_a_killed_worker_changes_nothing(monkeypatch):
    X = torus_with_strays()
    options = {"q": 30, "keep": 0.9, "init": X[1:41], "max_iter": 5}
    points, rounds, exchange = da.from_array(X, chunks=1000), [], DaskWorkers.run
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None)
    with cluster, Client(cluster) as client:
        undisturbed = _fit.kplm(points, part_size=600, **options)
        victim = min(client.run(os.getpid).values())

        def kill_in_mid_run(workers, stage, tasks):
            rounds.append(len(tasks))
            if len(rounds) == 15:
                os.kill(victim, signal.SIGKILL)
            return exchange(workers, stage, tasks)

        monkeypatch.setattr(DaskWorkers, "run", kill_in_mid_run)
        disturbed = _fit.kplm(points, part_size=600, **options)
    assert len(rounds) > 20 and disturbed.cost == undisturbed.cost
    assert_alike(undisturbed, nm.kplm(X, **options))
