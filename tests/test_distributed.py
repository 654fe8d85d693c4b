import os
import signal

import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nearmass as nm
from nearmass import distributed
from nearmass.distributed._workers import DaskWorkers
from support import clouds, uniform
from workers import two_workers


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def client():
    with two_workers() as client, dask.config.set(scheduler="dask.distributed"):
        yield client


@pytest.fixture(scope="module")
def cloud():
    """A torus in clutter, with far strays, in chunks that all overlap."""
    X, _ = nm.datasets.torus(40_000, 3000, 0.01, random_state=0)
    X[::5000] *= 1000
    return np.random.default_rng(0).permutation(X), ((5, 15_000, 0, 12, 20_000, 7983), (3,))


def chunked(X, data):
    X = X[np.argsort(X[:, 0])] if data.draw(st.booleans()) else X
    cuts = sorted(data.draw(st.lists(st.integers(0, len(X)), max_size=4)))
    return X, da.from_array(X, chunks=(tuple(np.diff([0, *cuts, len(X)]).tolist()), 2))


@settings(max_examples=40)
@given(X=clouds(dimensions=(1, 2, 3, 9)), data=st.data())
def test_the_dtm_and_its_cut_are_exact(X, data):
    X, array = chunked(X, data)
    q, keep = data.draw(st.integers(1, len(X))), data.draw(st.integers(2, len(X)))
    size = {"part_size": 1 + len(X) // data.draw(st.integers(1, 6))}
    values = distributed.dtm(array, q, **size)
    assert values.chunks[0] == array.chunks[0]
    np.testing.assert_array_equal(values.compute(), nm.dtm(X, q))
    np.testing.assert_array_equal(
        distributed.outliers(array, q, keep=keep, score="dtm", **size).compute(),
        nm.outliers(X, q, keep=keep, score="dtm"),
    )


@settings(max_examples=25)
@given(X=clouds(dimensions=(1, 2, 3, 9), most=2500), data=st.data())
def test_the_noise_rule_is_that_of_one_machine(X, data):
    X, array = chunked(X, data)
    choice = data.draw(st.sampled_from([{}, {"keep": 0.8}, {"threshold": 0.5}]))
    np.testing.assert_array_equal(
        distributed.outliers(array, **choice, part_size=1 + len(X) // 5).compute(),
        nm.outliers(X, **choice),
    )


def test_chains_of_strays_across_borders_get_the_marks_of_one_machine():
    X, _ = nm.datasets.torus(20_000, 500, noise=0.01, random_state=0)
    marks = distributed.outliers(da.from_array(X, chunks=(5000, 3)), part_size=6000)
    np.testing.assert_array_equal(marks.compute(), nm.outliers(X))


@pytest.mark.parametrize("score", ["dtm", "local"])
def test_ties_on_a_lattice_fall_as_on_one_machine(score):
    grid = np.indices((60, 60)).reshape(2, -1).T * 0.1
    array, options = da.from_array(grid, chunks=(900, 2)), {"keep": 0.5, "score": score}
    marks = distributed.outliers(array, 100, **options, part_size=700)
    np.testing.assert_array_equal(marks.compute(), nm.outliers(grid, 100, **options))


def test_chunks_of_unknown_length():
    X = uniform(2000, 2)
    array = da.from_array(X, chunks=(300, 2))
    values = distributed.dtm(array[array[:, 0] > 0.4], 7, part_size=300)
    np.testing.assert_array_equal(values.compute(), nm.dtm(X[X[:, 0] > 0.4], 7))


def test_two_workers_agree_with_one_machine(client, cloud):
    X, chunks = cloud
    array = da.from_array(X, chunks=chunks)
    values = distributed.dtm(array, 20, part_size=9000)
    np.testing.assert_array_equal(values.compute(), nm.dtm(X, 20))
    marks = distributed.outliers(array, part_size=9000)
    np.testing.assert_array_equal(marks.compute(), nm.outliers(X))
    model = nm.kplm(X, k=30, q=20, max_iter=3, random_state=0)
    np.testing.assert_array_equal(distributed.evaluate(model, array).compute(), model(X))


def test_a_killed_worker_changes_nothing(client, cloud, monkeypatch):
    """One worker dies holding parts and halos, and later ones holding evidence and scores."""
    X, chunks = cloud
    keep, fatal_stages = DaskWorkers.run, ["searching", "thinning", "sorting"]

    def keep_after_a_death(work, stage, tasks):
        if stage in fatal_stages:
            fatal_stages.remove(stage)
            fullest = max(client.has_what().items(), key=lambda item: len(item[1]))[0]
            process = client.run(os.getpid, workers=[fullest])[fullest]
            os.kill(process, signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
        return keep(work, stage, tasks)

    monkeypatch.setattr(DaskWorkers, "run", keep_after_a_death)
    marks = distributed.outliers(da.from_array(X, chunks=chunks), keep=0.93, part_size=9000)
    np.testing.assert_array_equal(marks.compute(), nm.outliers(X, keep=0.93))
    assert not fatal_stages


def test_rows_that_are_not_finite(cloud):
    X = cloud[0][::10].copy()
    X[1500] = np.nan
    array = da.from_array(X, chunks=1000)
    np.testing.assert_array_equal(
        distributed.outliers(array, keep=0.9, part_size=1000).compute(), nm.outliers(X, keep=0.9)
    )
    with pytest.raises(ValueError, match="row 1500"):
        distributed.dtm(array, 5, part_size=1000)
    with pytest.raises(ValueError, match="q must be"):
        distributed.outliers(array, len(X))


@pytest.mark.parametrize(
    "options",
    [
        {"score": "lof"},
        {"score": "dtm"},
        {"keep": 0.9, "threshold": 2.0},
        {"threshold": float("nan")},
        {"keep": 1.5},
    ],
)
def test_bad_keywords_are_refused_as_on_one_machine(options):
    X = uniform(100, 2)
    with pytest.raises(ValueError) as expected:
        nm.outliers(X, **options)
    with pytest.raises(ValueError) as got:
        distributed.outliers(da.from_array(X), **options)
    assert str(got.value) == str(expected.value)
