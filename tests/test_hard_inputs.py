"""Inputs that break similar tools. The file cases are in test_cli.py."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import nearmass as nm
from support import assert_same, brute_knn, line, uniform

FIT = {"k": 6, "q": 5, "max_iter": 5, "init": "random", "random_state": 0}


def answers(X):
    """What every entry point makes of a cloud."""
    indexes = [nm.NeighborIndex(X, method=method) for method in ("kd_tree", "brute", "cover_tree")]
    return [
        *(
            array
            for index in indexes
            for array in (*index.query(3, X), index.dtm(4), *index.query_radius(2))
        ),
        *nm.local_moments(X, 4),
        nm.outliers(X, 4),
        nm.kpdtm(X, **FIT)(X),
        nm.kplm(X, **FIT).predict(X),
        nm.CoverTree(X)[2].guardians,
        nm.dtm_filtration(X, 3).persistence0(),
    ]


@pytest.mark.parametrize("others", [0, 1000])
def test_duplicates(method, others):
    X = np.vstack([np.full((200_000 if method != "brute" else 20_000, 3), 0.5), uniform(others, 3)])
    index, copies = nm.NeighborIndex(X, method=method), len(X) - others
    indices = index.query(3)[1]
    assert (
        indices[:3].tolist() == [[1, 2, 3], [0, 2, 3], [0, 1, 3]]
        and (indices[3:copies] == [0, 1, 2]).all()
    )
    assert not index.dtm(20)[:copies].any() and not index.dtm(500)[:copies].any()
    assert_same(index.query(5, [[0.501, 0.5, 0.5]]), brute_knn(X, 5, np.array([[0.501, 0.5, 0.5]])))


def test_duplicates_in_fits_and_trees(fit):
    X = np.full((200_000, 3), 0.5)
    model = fit(X, k=50, q=20, keep=1000)
    assert model.means.tolist() == [[0.5] * 3] and (model.labels[:1000] == 0).all()
    assert len(nm.CoverTree(X)) == 1 and not nm.outliers(X).any()


def test_lattice_ties(method):
    X = np.indices((30, 30)).reshape(2, -1).T
    index = nm.NeighborIndex(X, method=method)
    np.testing.assert_allclose(index.dtm(5).reshape(30, 30)[1:-1, 1:-1], 0.8**0.5, rtol=1e-15)
    assert_same(index.query(10), brute_knn(X, 10))


def test_far_outlier(method):
    X = uniform(2000, 3)
    plain, spoilt = (
        nm.NeighborIndex(cloud, method=method) for cloud in (X, np.vstack([X, [[1e12] * 3]]))
    )
    assert_same([array[:-1] for array in spoilt.query(8)], plain.query(8))
    np.testing.assert_allclose(spoilt.dtm(8)[:-1], plain.dtm(8), rtol=1e-14)
    assert_same(
        plain.query(8, [[1e12] * 3, [-1e140] * 3]),
        brute_knn(X, 8, np.array([[1e12] * 3, [-1e140] * 3])),
    )


def test_large_offset(method, fit):
    X = np.round(uniform(1500, 3) * 1024) / 1024
    near, far = (nm.NeighborIndex(X + shift, method=method) for shift in (0, 2.0**30))
    assert_same((*far.query(8), far.dtm(8)), (*near.query(8), near.dtm(8)))
    near, far = (fit(X + shift, **FIT | {"q": 30}) for shift in (0, 2.0**30))
    np.testing.assert_allclose(far.means - 2.0**30, near.means, atol=1e-6)
    assert far.cost == pytest.approx(near.cost, abs=1e-6) and (far.labels == near.labels).all()


@pytest.mark.parametrize("scale", [2.0**200, 2.0**-200])
def test_extreme_scale(method, fit, scale):
    X = uniform(400, 3)
    (distances, indices), index = nm.knn(X, 8), nm.NeighborIndex(X * scale, method=method)
    assert_same(index.query(8), (distances * scale, indices))
    np.testing.assert_allclose(index.dtm(8), nm.dtm(X, 8) * scale, rtol=1e-14)
    np.testing.assert_array_equal(fit(X * scale, **FIT).clusters(2), fit(X, **FIT).clusters(2))
    with pytest.raises(ValueError, match="overflow"):
        nm.knn(X * 2.0**600, 8, method=method)


def test_mixed_scale(method):
    X = uniform(1500, 2) * [1e6, 1e-6]
    X[:, 0] = np.round(X[:, 0], -4)
    assert_same(nm.knn(X, 8, method=method), brute_knn(X, 8))


def test_small_examples(method):
    index = nm.NeighborIndex(line(0, 1, 3), method=method)
    assert nm.knn(line(0, 0, 0, 5), 1, method=method)[1].tolist() == [[1], [0], [0], [0]]
    np.testing.assert_allclose(index.dtm(2), [0.70711, 0.70711, 1.41421], atol=1e-5)
    np.testing.assert_allclose(index.dtm(queries=[[0]], mass=0.5), [0.57735], atol=1e-5)
    np.testing.assert_allclose(
        nm.dtm(line(0.05, 0.95, 0.5), 2, boxsize=1), [0.07071, 0.07071, 0.3182], atol=1e-5
    )


def test_radius_edge(method):
    assert nm.NeighborIndex(line(0, 1, 2), method=method).query_radius(1, [[0]])[1].tolist() == [
        0,
        1,
    ]
    X = np.round(uniform(500, 3), 2) + 6e6
    index = nm.NeighborIndex(X, method=method)
    for r, neighbor in zip(*(array[0] for array in index.query(60, X[:1])), strict=True):
        assert neighbor in index.query_radius(r, X[:1])[1]


@pytest.mark.parametrize("d", [3, 40])
def test_batch_size(method, d):
    index, queries = nm.NeighborIndex(uniform(2000, d), method=method), uniform(10_000, d, seed=1)
    assert_same(index.query(9, queries[77:78]), [array[77:78] for array in index.query(9, queries)])


def test_ties_at_the_cut(fit):
    X = np.tile([[1.0, 0], [-1, 0], [0, 1], [0, -1]], (10_000, 1))
    model = fit(X, k=1, q=len(X), keep=12_345, max_iter=1)
    assert np.flatnonzero(model.labels == 0).tolist() == list(range(12_345))
    assert np.flatnonzero(~nm.outliers(X, 3, keep=12_345)).tolist() == list(range(12_345))


def unaligned(X):
    return np.frombuffer(b"." + X.tobytes(), offset=1).reshape(X.shape)


LAYOUTS = {
    "int32": lambda X: X.astype(np.int32),
    "uint8": lambda X: X.astype(np.uint8),
    "float16": lambda X: X.astype(np.float16),
    "Fortran": np.asfortranarray,
    "negative strides": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": unaligned,
    "big-endian": lambda X: X.astype(">f8"),
    "read-only": lambda X: np.broadcast_to(X, X.shape),
    "masked, but nothing is": np.ma.masked_invalid,
    "lists": np.ndarray.tolist,
    "pandas": lambda X: pd.DataFrame(X).astype({0: "Int64"}),
    "polars": lambda X: pl.DataFrame(X, orient="row"),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_layout(layout):
    X = np.round(uniform(60, 3) * 255)
    assert_same(answers(layout(X)), answers(X))


def test_memory_mapped(tmp_path):
    np.save(tmp_path / "X.npy", X := uniform(60, 3))
    assert_same(answers(np.load(tmp_path / "X.npy", mmap_mode="r")), answers(X))


@pytest.mark.parametrize(
    "X", [np.outer(np.arange(50), [1, 2]), uniform(50, 2) @ uniform(2, 3), np.ones((50, 2))]
)
@pytest.mark.parametrize("q", [1, 2, 10])
def test_flat_data(X, q):
    model = nm.kplm(X, k=8, q=q, random_state=0)
    assert np.isfinite(model(X + 1)).all() and np.isfinite(model.filtration().edge_values).all()
    assert (np.linalg.eigvalsh(model.covariances) > 0).all()


def test_tiny_input(method, fit):
    index, nothing = nm.NeighborIndex([[1, 2]], method=method), np.empty((0, 2))
    assert_same(index.query(1, [[4, 6]]), ([[5.0]], [[0]]))
    assert [array.shape for array in index.query(1, nothing)] == [(0, 1), (0, 1)]
    assert index.dtm(1).tolist() == [0] and index.dtm(1, nothing).shape == (0,)
    assert index.query_radius(1, nothing)[2].tolist() == [0]
    model = fit([[1, 2]], k=1, q=1)
    assert model.means.tolist() == [[1, 2]] and model.predict(nothing).shape == (0,)
    assert nm.local_moments([[1, 2]], 1, nothing)[0].shape == (0, 2)
    assert len(nm.CoverTree([[1, 2]]).sparse_complex().edges) == 0


ENTRY_POINTS = [
    lambda X: nm.knn(X, 1, method="brute"),
    lambda X: nm.dtm(X, 1),
    lambda X: nm.local_moments(X, 1),
    lambda X: nm.kpdtm(X, k=1, q=1),
    lambda X: nm.kplm(X, k=1, q=1),
    lambda X: nm.cost_curve(X, k=1, q=1, keeps=[1.0]),
    lambda X: nm.dtm_filtration(X, 1),
    nm.CoverTree,
]


@pytest.mark.parametrize("call", ENTRY_POINTS)
@pytest.mark.parametrize(
    ("X", "error", "cause"),
    [
        (np.empty((0, 2)), ValueError, "empty"),
        (np.empty((3, 0)), ValueError, "columns"),
        ([[0, 0], [1, np.nan], [np.inf, 0]], ValueError, "row 1"),
        ([1, 2, 3], ValueError, "reshape"),
        ([[1, 2], [3]], ValueError, "equal length"),
        (np.ma.masked_equal([[1, 2], [3, 4]], 3), ValueError, "masked"),
        ([["1", "2"]], TypeError, "real numbers"),
        ([[1j, 2]], TypeError, "complex"),
        (None, TypeError, "NoneType"),
        (np.broadcast_to(0.0, (3 * 10**9, 3)), ValueError, "at most"),
        (np.broadcast_to(0.0, (10**9, 10**4)), MemoryError, "GB"),
    ],
)
def test_impossible_points(call, X, error, cause):
    with pytest.raises(error, match=cause):
        call(X)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("nm.knn(X, 10)", r"k must be between 1 and 9 .*got 10"),
        ("nm.knn(X, 0)", "k must be at least 1, got 0"),
        ("nm.knn(X, 1, X[:, :1])", "dimension 2"),
        ("nm.knn(X, 1, [[0, np.nan]])", "queries must be finite"),
        ("nm.knn(X, 1, method='ball')", "'kd_tree'"),
        ("nm.knn(X, 1, boxsize=-1)", "boxsize"),
        ("nm.knn(X, 1, n_jobs=0)", "n_jobs"),
        ("nm.dtm(X, 11)", "q must be"),
        ("nm.dtm(X)", "exactly one"),
        ("nm.dtm(X, mass=1.5)", "mass"),
        ("nm.dtm(X, 2, weights=-X[:, 0])", "weights"),
        ("nm.dtm(X, 2, exponent=0)", "exponent"),
        ("nm.outliers(X, 2, keep=1)", "ambiguous"),
        ("nm.outliers(X, 2, keep=11)", "keep"),
        ("nm.outliers(X * np.nan, 2)", "finite"),
        ("nm.kpdtm(X, k=11, q=2)", "k must be"),
        ("nm.kplm(X, k=2, q=2, keep=0.0)", "keep"),
        ("nm.kplm(X, k=2, q=2, init=X)", "init"),
        ("nm.kpdtm(X, k=2, q=2)(X[:, :1])", "dimension"),
        ("nm.kpdtm(X, k=2, q=2).clusters(3)", "n_clusters"),
        ("nm.CoverTree(X, 1.0)", "ratio"),
        ("len(nm.CoverTree(X, 1 - 1e-12))", "levels"),
        ("nm.dtm_filtration(X, 2, p=3)", "p must be"),
    ],
)
def test_impossible_requests(call, cause):
    with pytest.raises(ValueError, match=cause):
        eval(call, {"nm": nm, "np": np, "X": uniform(10, 2)})


def test_input_lifetime(method, fit):
    X, queries = uniform(300, 2), uniform(20, 2, seed=1)
    index, model, tree = nm.NeighborIndex(X, method=method), fit(X, **FIT), nm.CoverTree(X)
    expected = (*brute_knn(X, 4, queries), model(queries), X.copy())
    X[:] = np.nan
    assert_same((*index.query(4, queries), model(queries), tree.coords), expected)
    assert tree.check()


def every_object():
    X = uniform(80, 2)
    tree = nm.CoverTree(nm.PointCloud(X, X[:, 0] > 0.5))
    return [
        nm.NeighborIndex(X, boxsize=1),
        nm.kpdtm(X, **FIT),
        nm.kplm(X, **FIT),
        tree,
        tree[2],
        tree.pointcloud,
        tree.sparse_complex(),
        nm.CDER().fit(tree),
    ]


def ask(thing):
    X = uniform(9, 2, seed=1)
    questions = {
        nm.NeighborIndex: lambda: thing.query(3, X),
        nm.Balls: lambda: thing(X),
        nm.Ellipsoids: lambda: thing(X),
        nm.CoverTree: lambda: (thing.cohort, thing.level_pointer),
        nm.CoverLevel: lambda: dict(thing.friends1),
        nm.PointCloud: lambda: thing.label_info,
        nm.Filtration: lambda: thing.persistence0(),
        nm.CDER: lambda: thing.evaluate(X),
    }
    assert "object at" not in repr(thing)
    return repr(thing), questions[type(thing)]()


def test_pickle_and_copy():
    import multiprocessing

    import joblib

    things = every_object()
    expected = [ask(thing) for thing in things]
    for clone in (copy.copy, copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing))):
        np.testing.assert_equal([ask(clone(thing)) for thing in things], expected)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        np.testing.assert_equal(pool.map(ask, things), expected)
    clones = joblib.Parallel(2)(joblib.delayed(copy.copy)(thing) for thing in things)
    np.testing.assert_equal([ask(clone) for clone in clones], expected)
