import numpy as np
import pytest
from gudhi.point_cloud.dtm import DistanceToMeasure
from hypothesis import given
from hypothesis import strategies as st

import nearmass as nm
from support import brute_dtm, brute_knn, clouds, distances, line, uniform


@given(X=clouds(), data=st.data())
def test_dtm_equals_brute_force(method, X, data):
    q = data.draw(st.integers(1, len(X)))
    index = nm.NeighborIndex(X, method=method)
    np.testing.assert_allclose(index.dtm(q), brute_dtm(X, q), rtol=1e-13)
    np.testing.assert_allclose(index.dtm(q, X / 3), brute_dtm(X, q, X / 3), rtol=1e-13)


@pytest.mark.parametrize("q", [20, 100, 1500])
@pytest.mark.parametrize("exponent", [1, 2, 3.5])
def test_dtm_equals_gudhi(q, exponent):
    X, _ = nm.datasets.torus(2500, 500, random_state=0)
    queries = uniform(400, 3) * 10 - 5
    expected = DistanceToMeasure(q, q=exponent).fit(X)
    np.testing.assert_allclose(nm.dtm(X, q, exponent=exponent), expected.transform(X), rtol=1e-12)
    found = nm.dtm(X, q, queries, exponent=exponent)
    np.testing.assert_allclose(found, expected.transform(queries), rtol=1e-12)


@given(X=clouds(dimensions=(1, 3, 9)), mass=st.floats(0.001, 1), weighted=st.booleans())
def test_mass_is_the_integral_of_the_quantile_function(X, mass, weighted):
    weights = np.random.default_rng(len(X)).exponential(size=len(X)) ** 4
    weights[1::3] = 0
    shares = weights / weights.sum() if weighted else np.full(len(X), 1 / len(X))
    lengths, order = brute_knn(X, len(X), X)
    taken = np.diff(np.minimum(np.cumsum(shares[order], axis=1), mass), axis=1, prepend=0)
    taken[taken < 1e-12 * mass] = 0
    expected = ((taken * lengths**3).sum(axis=1) / mass) ** (1 / 3)
    found = nm.dtm(X, mass=mass, weights=weights if weighted else None, exponent=3)
    np.testing.assert_allclose(found, expected, rtol=1e-7)


def test_integer_weights_count_as_copies():
    X, counts = uniform(200, 2), np.arange(200) % 4
    copies = np.repeat(X, counts, axis=0)
    np.testing.assert_allclose(nm.dtm(X, 20, weights=counts), nm.dtm(copies, 30, X), rtol=1e-12)


def test_a_rounded_mass_takes_no_speck_of_a_far_point():
    X = line(0, 1, 2, 3, 4, 5, 6, *[1e12] * 93)
    assert 0.07 * 100 > 7
    assert nm.dtm(X, queries=[[0]], mass=0.07)[0] == pytest.approx(13**0.5)


def test_extreme_exponents():
    X = uniform(50, 2) * 1e10
    farthest = nm.knn(X, 5, X)[0][:, -1]
    np.testing.assert_array_equal(nm.dtm(X, 5, exponent=np.inf), farthest)
    np.testing.assert_allclose(nm.dtm(X, 5, exponent=1e6), farthest, rtol=1e-5)


def test_local_moments_decompose_the_dtm():
    X, queries = uniform(500, 3), uniform(40, 3, seed=1)
    means, variances = nm.local_moments(X, 12, queries)
    np.testing.assert_allclose(means, X[brute_knn(X, 12, queries)[1]].mean(axis=1), rtol=1e-13)
    squares = np.diag(distances(queries, means)) ** 2 + variances
    np.testing.assert_allclose(squares, nm.dtm(X, 12, queries) ** 2, rtol=1e-12)


@pytest.mark.parametrize("n", [300, 40_000])
@pytest.mark.parametrize("share", [1e-9, 0.333, 0.9, 1.0])
def test_outliers_keep_the_lowest_dtm_and_the_lower_index(n, share):
    X = np.round(uniform(n, 2) * n**0.5)
    kept = np.argsort(nm.dtm(X, 4), kind="stable")[: max(1, int(share * n + 0.5))]
    np.testing.assert_array_equal(
        np.flatnonzero(~nm.outliers(X, 4, keep=share, score="dtm")), np.sort(kept)
    )


def test_outliers_pass_over_rows_that_are_not_finite():
    X, _ = nm.datasets.circle(500, 30, 0.01, random_state=0)
    spoilt = np.insert(X, [0, 77], [[np.nan, 0], [1, -np.inf]], axis=0)
    for keep in ("auto", 0.9, 400):
        expected = np.insert(nm.outliers(X, keep=keep), [0, 77], True)
        np.testing.assert_array_equal(nm.outliers(spoilt, keep=keep), expected)


@pytest.mark.parametrize("d", [1, 2, 3, 5])
@pytest.mark.parametrize("scale", [1e-100, 1.0, 1e100])
def test_local_geometry_equals_numpy(d, scale):
    X, queries = uniform(400, d) * 0.1 ** np.arange(d), uniform(43, d, seed=1)
    X = X @ np.linalg.qr(uniform(d, d, seed=2))[0]
    shape = nm.local_geometry(X * scale, 12, queries * scale)
    near = X[brute_knn(X, 12, queries)[1]]
    offsets = near - near.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets / 12)
    np.testing.assert_allclose(shape.means / scale, near.mean(axis=1), atol=1e-14)
    np.testing.assert_allclose(shape.eigenvalues / scale**2, values[:, ::-1], atol=1e-16)
    np.testing.assert_allclose(
        shape.normals, vectors[..., 0] * np.sign(vectors[:, -1:, 0]), 0, 1e-7
    )
    first, second, third = np.pad(values[:, ::-1], [(0, 0), (0, 2)]).T[:3]
    features = shape.linearity, shape.planarity, shape.scattering
    np.testing.assert_allclose(features, [first - second, second - third, third] / first, 0, 1e-12)


@given(clouds(dimensions=(2, 3)), st.integers(1, 30))
def test_normals_are_unit_eigenvectors_however_degenerate(X, q):
    q = min(q, len(X))
    shape, near = nm.local_geometry(X, q), X[brute_knn(X, q, X)[1]]
    offsets = near - near[:, :1]
    offsets -= offsets.mean(axis=1, keepdims=True)
    spread = (np.einsum("nqd,nd->nq", offsets, shape.normals) ** 2).mean(axis=1)
    assert (abs(spread - shape.eigenvalues[:, -1]) <= 1e-9 * shape.eigenvalues[:, 0]).all()
    np.testing.assert_allclose(np.linalg.norm(shape.normals, axis=1), 1)


def test_normals_face_the_viewpoint_at_survey_coordinates():
    outwards = np.random.default_rng(0).normal(size=(5000, 3))
    outwards /= np.linalg.norm(outwards, axis=1, keepdims=True)
    scanner = np.array([7e6, 5e5, 300])
    normals = nm.local_geometry(scanner + 0.05 * outwards, viewpoint=scanner).normals
    assert ((normals * outwards).sum(axis=1) < -0.99).all()
    with pytest.raises(ValueError, match="viewpoint must have 3"):
        nm.local_geometry(outwards, viewpoint=[0, 0])


def test_the_last_nonzero_coordinate_of_a_normal_is_positive():
    wall = np.insert(uniform(200, 2), 1, 4.0, axis=1)
    np.testing.assert_array_equal(nm.local_geometry(wall).normals, np.tile([0, 1, 0], (200, 1)))


@pytest.mark.parametrize("measure", [nm.outliers, nm.outlier_scores, nm.local_geometry])
def test_only_auto_shrinks_to_a_small_cloud(measure):
    X = np.random.default_rng(0).random((10, 3))
    np.testing.assert_equal(*(getattr(r, "normals", r) for r in (measure(X), measure(X, 10))))
    for q in (19, 20, 21):
        with pytest.raises(ValueError, match=f"between 1 and 10 .* got {q}"):
            measure(X, q)
