import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nearmass as nm
from nearmass import classic
from support import assert_same, clouds, golden, powers, uniform


@golden("fits")
def test_golden(case):
    X, expected = np.array(case["X"]), case["expected"]
    fit = nm.kpdtm if case["method"] == "kPDTM" else nm.kplm
    options = {"keep": case["sig"], "max_iter": case["iter_max"], "init": X[case["init"]]}
    model = fit(X, k=case["k"], q=case["q"], **options)
    found = {"values": model(case["queries"]), "dtm": nm.dtm(X, case["q"], case["queries"])}
    for name, value in expected.items():
        attribute = {"colors": "labels", "Sigma": "covariances"}.get(name, name)
        got = found[name] if name in found else getattr(model, attribute)
        np.testing.assert_allclose(got, value, rtol=1e-9, atol=1e-9, err_msg=name)


@pytest.mark.parametrize(
    ("n", "d", "k"), [(20_000, 2, 150), (9000, 3, 200), (3000, 5, 40), (3000, 20, 30)]
)
def test_assignment_equals_trying_every_piece(fit, n, d, k):
    X = uniform(n, d) ** 3
    model = fit(X, k=k, q=30, keep=0.9, max_iter=4, random_state=0)
    table, kept = powers(model, X), model.labels >= 0
    values = model(X) ** (2 if fit is nm.kpdtm else 1)
    np.testing.assert_allclose(values, table.min(axis=1), rtol=1e-8, atol=1e-8)
    np.testing.assert_array_equal(model.labels[kept], table.argmin(axis=1)[kept])
    np.testing.assert_array_equal(model.predict(X), model.labels)
    assert kept.sum() == 0.9 * n and model.threshold == model(X)[kept].max()
    assert model.cost == pytest.approx(values[kept].mean(), rel=1e-12)


def test_ellipsoids_take_their_neighbors_in_their_own_metric():
    X, _ = nm.datasets.torus(4000, 200, 0.01, random_state=0)
    model = nm.kplm(X, k=60, q=25, keep=4000, max_iter=5, random_state=0)
    for center, matrix, mean in zip(model.centers, model.covariances, model.means, strict=True):
        squares = np.einsum("ni,ij,nj->n", X - center, np.linalg.inv(matrix), X - center)
        np.testing.assert_allclose(mean, X[np.argsort(squares)[:25]].mean(axis=0), atol=1e-12)


@given(X=clouds(dimensions=(1, 2, 3, 7)), data=st.data())
def test_cost_never_rises(fit, X, data):
    k, q, keep = (data.draw(st.integers(low, len(X))) for low in (1, 1, 2))
    options = {"k": k, "q": q, "keep": keep, "init": "random", "random_state": 0}
    models = [fit(X, max_iter=passes, **options) for passes in range(1, 7)]
    assert all((model.labels >= 0).sum() == keep for model in models)
    if fit is nm.kplm:
        # The guarantee holds from pass 2, while no matrix is at its largest condition number.
        models = models[1:]
        if max(np.linalg.cond(model.covariances).max() for model in models) > 1e11:
            return
    costs = np.array([model.cost for model in models])
    assert (np.diff(costs) <= 1e-12 * np.abs(costs[:-1]) + (1e-4 if fit is nm.kplm else 0)).all()


@given(X=clouds(dimensions=(1, 2, 3, 9)), data=st.data())
def test_kpdtm_bounds_the_dtm_and_meets_it_with_all_centres(X, data):
    q = data.draw(st.integers(1, len(X)))
    for passes in (1, 100):
        model = nm.kpdtm(X, k=len(X), q=q, init=X, max_iter=passes)
        np.testing.assert_allclose(model(X), nm.dtm(X, q), rtol=1e-9)
    assert (model(X / 2 + 0.1) >= nm.dtm(X, q, X / 2 + 0.1) * (1 - 1e-9)).all()


def test_scaling_and_rigid_motions(fit):
    X, _ = nm.datasets.infinity(400, 60, 0.02, random_state=0)
    turn = np.array([[0.6, 0.8], [-0.8, 0.6]])
    options = {"k": 12, "q": 15, "keep": 400, "init": "random", "random_state": 1, "max_iter": 8}
    model, moved = fit(X, **options), fit(5 * X @ turn + 3, **options)
    np.testing.assert_array_equal(model.labels, moved.labels)
    expected = 5 * model(X) if fit is nm.kpdtm else model(X) + 4 * np.log(5)
    np.testing.assert_allclose(moved(5 * X @ turn + 3), expected, rtol=1e-8, atol=1e-8)


def test_results_do_not_depend_on_threads(fit):
    X, _ = nm.datasets.torus(40_000, 4000, 0.02, random_state=0)
    options = {"k": 150, "q": 20, "keep": "auto", "max_iter": 8, "n_init": 2, "random_state": 3}
    models = [fit(X, n_jobs=jobs, **options) for jobs in (1, 3)]
    assert_same(*[(model.means, model.labels, model.cost, model(X)) for model in models])
    assert (models[0].labels < 0).sum() == nm.outliers(X, 20).sum()


def test_restarts_and_the_automatic_start_lower_the_cost(fit):
    X, _ = nm.datasets.infinity(1000, 300, 0.02, random_state=0)

    def costs(**options):
        return np.array(
            [fit(X, k=30, q=15, keep=1000, random_state=s, **options).cost for s in range(8)]
        )

    once, restarted = costs(init="random"), costs(init="random", n_init=4)
    assert (restarted <= once).all() and restarted.mean() < once.mean()
    assert costs().mean() < once.mean()


def test_a_converged_fit_is_a_fixed_point():
    X = uniform(2000, 2)
    model = nm.kpdtm(X, k=10, q=10, max_iter=1000, random_state=0)
    again = nm.kpdtm(X, k=len(model.centers), q=10, init=model.centers)
    assert model.converged and model.threshold == np.inf
    assert (again.n_iter, again.cost) == (1, model.cost)


def test_the_floor():
    X = np.column_stack([np.arange(100.0), np.zeros(100)])
    model = nm.kplm(X, k=5, q=3, random_state=0)
    assert model.floored.all()
    np.testing.assert_allclose(model.covariances[:, 1, 1], 1e-8 * np.median(nm.dtm(X, 3) ** 2))


def test_sublevel_sets_end_at_their_level(fit):
    X, _ = nm.datasets.torus(2000, noise=0.02, random_state=0)
    model = fit(X, k=30, q=20, random_state=0)
    births = np.sqrt(model.variances) if fit is nm.kpdtm else model.weights
    level = np.median(births)
    centers, *sizes = model.sublevel(level)
    steps = np.outer(sizes[0], [0, 1, 0]) if fit is nm.kpdtm else sizes[0][:, 1:2] * sizes[1][:, 1]
    own = powers(model, centers + steps)[np.arange(len(centers)), np.flatnonzero(births <= level)]
    np.testing.assert_allclose(own, level**2 if fit is nm.kpdtm else level)
    np.testing.assert_array_equal(model.contains(X, level), model(X) <= level)


@pytest.mark.parametrize("model", ["kpdtm", "kplm"])
def test_the_cost_curve_climbs_past_the_signal(model):
    X, _ = nm.datasets.infinity(1500, 500, 0.02, random_state=0)
    keeps = [1500, 1000, 1.0, 1250]
    costs = nm.cost_curve(X, k=30, q=50, keeps=keeps, model=model, random_state=0)
    assert costs[1] <= costs[3] <= costs[0] < costs[2]
    assert costs[2] - costs[0] > 1.5 * (costs[0] - costs[1])


def test_classic_forms():
    X = classic.SampleOnCircle(150, 100, random_state=0)
    np.testing.assert_allclose(np.linalg.norm(X[:150], axis=1), 1)
    assert_same([classic.DTM(X, X[:9], 5)], [nm.dtm(X, 5)[:9]])
    assert_same(classic.mean_var(X, X[:9], 5, kdt="ignored"), nm.local_moments(X, 5, X[:9]))
    options = {"k": 20, "q": 8, "keep": 150, "max_iter": 10, "init": "random", "random_state": 2}
    m = nm.kpdtm(X, **options)
    expected = (m(X), m.centers, m.means, m.variances, m.labels, m.cost)
    assert_same(classic.kPDTM(X, X, 8, 20, 150, random_state=2), expected)
    assert_same(classic.optima_for_kPDTM(X, 8, 20, 150, random_state=2), expected[1:])
    m = nm.kplm(X, **options)
    expected = (m(X), m.centers, m.covariances, m.means, m.weights, m.labels, m.cost)
    assert_same(classic.kPLM(X, X, 8, 20, 150, random_state=2), expected)
    assert_same(classic.optima_for_kPLM(X, 8, 20, 150, random_state=2), expected[1:])
    assert (classic.optima_for_kPDTM(X, 8, 20, 1)[3] >= 0).sum() == 1


def test_datasets_lie_on_their_shapes():
    X, is_outlier = nm.datasets.infinity(300, 50, random_state=0)
    x, y = X[~is_outlier].T
    np.testing.assert_allclose(y**2, x**2 * (1 - x**2), atol=1e-14)
    X, is_outlier = nm.datasets.torus(20_000, 50, random_state=0)
    radius = np.hypot(*X[~is_outlier, :2].T)
    np.testing.assert_allclose(np.hypot(radius - 2, X[~is_outlier, 2]), 1)
    assert is_outlier.sum() == 50 and radius.mean() == pytest.approx(2.25, abs=0.02)
