import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import cKDTree

import nearmass as nm
from support import assert_same, brute_knn, clouds, distances, line, uniform


@given(X=clouds(), data=st.data())
def test_neighbors_equal_brute_force(method, X, data):
    k = data.draw(st.integers(1, len(X) - 1))
    index = nm.NeighborIndex(X, method=method)
    assert_same(index.query(k), brute_knn(X, k))
    queries = np.vstack([X[::3], (X[::2] + X[::-1][::2]) / 2])
    assert_same(index.query(k + 1, queries), brute_knn(X, k + 1, queries))


@pytest.mark.parametrize("k", [1, 16, 450, 2499])
@pytest.mark.parametrize("step", [None, 0.1])
def test_small_and_large_counts(method, k, step):
    X = uniform(2500, 3) if step is None else np.round(uniform(2500, 3) * 12) * step
    assert_same(nm.knn(X, k, method=method), brute_knn(X, k))


@given(X=clouds(), data=st.data())
def test_radius_equals_brute_force(method, X, data):
    table = distances(X, X)
    r = data.draw(st.sampled_from([0.0, np.inf, *table[0].tolist()]))
    for queries in (None, X):
        found, indices, offsets = nm.NeighborIndex(X, method=method).query_radius(r, queries)
        for row, lengths in enumerate(table):
            order = np.argsort(lengths, kind="stable")
            order = order[(lengths[order] <= r) & ((order != row) | (queries is not None))]
            part = slice(offsets[row], offsets[row + 1])
            assert_same((found[part], indices[part]), (lengths[order], order))


@pytest.mark.parametrize("boxsize", [1.0, [1.0, 2.0, 1.5], [1.0, 0.0, 1.0]])
@pytest.mark.parametrize("method", ["auto", "kd_tree", "brute"])
def test_periodic_searches_agree_with_scipy(boxsize, method):
    X, queries = uniform(3000, 3), uniform(500, 3, seed=1)
    index, tree = nm.NeighborIndex(X, boxsize=boxsize, method=method), cKDTree(X, boxsize=boxsize)
    for k in (7, 500):
        expected = tree.query(queries, k)
        found = index.query(k, queries - 3 * np.asarray(boxsize))
        np.testing.assert_array_equal(found[1], expected[1])
        np.testing.assert_allclose(found[0], expected[0], rtol=1e-11)
    _, indices, offsets = index.query_radius(0.2, queries)
    rows = [sorted(row) for row in np.split(indices, offsets[1:-1])]
    assert rows == list(tree.query_ball_point(queries, 0.2, return_sorted=True))


def test_graph_keeps_zero_distances():
    graph = nm.NeighborIndex(line(0, 0, 3)).graph(1)
    assert graph.format == "csr" and graph.shape == (3, 3)
    assert (graph.indices.tolist(), graph.data.tolist()) == ([1, 0, 0], [0, 0, 3])


def test_results_do_not_depend_on_threads(method):
    X = np.round(uniform(20_000, 3), 2)
    results = [
        (*index.query(9), *index.query_radius(0.03), index.dtm(9), index.dtm(150))
        for index in (nm.NeighborIndex(X, method=method, n_jobs=jobs) for jobs in (1, 2, 3))
    ]
    assert_same(results[0], results[1])
    assert_same(results[0], results[2])
