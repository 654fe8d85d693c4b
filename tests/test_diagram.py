import pickle

import gudhi
import matplotlib.pyplot as plt
import numpy as np
import pytest

import nearmass as nm

CIRCLE, _ = nm.datasets.circle(2000, 0, 0.02, random_state=0)


def lifted(X, dimension):
    turn = np.linalg.qr(np.random.default_rng(0).standard_normal((dimension, dimension)))[0]
    return X @ turn[: X.shape[1]]


def sphere(n):
    X = np.random.default_rng(0).standard_normal((n, 3))
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def projective_plane():
    """A flag filtration: the barycentric subdivision of the six-vertex triangulation."""
    triangles = ["123", "134", "145", "156", "162", "235", "346", "452", "563", "624"]
    tree = gudhi.SimplexTree()
    for triangle in triangles:
        tree.insert([int(corner) for corner in triangle])
    faces = [set(face) for face, _ in tree.get_simplices()]
    edges = [(a, b) for a, one in enumerate(faces) for b, other in enumerate(faces) if one < other]
    ids = np.arange(len(faces))
    return tree, nm.Filtration(0 * ids, ids, ids + np.inf, edges, np.zeros(len(edges)), "radius")


SHAPES = {
    "bare circle": (nm.datasets.circle(3000, random_state=0)[0], (1, 1)),
    "infinity in clutter": (nm.datasets.infinity(4000, 1000, 0.02, 0)[0], (1, 2)),
    "torus in clutter": (nm.datasets.torus(8000, 2000, 0.03, 0)[0], (1, 2, 1)),
    "square": (np.random.default_rng(0).random((4000, 2)), (1, 0)),
    "sphere": (sphere(3000), (1, 0, 1)),
    "flat circle in space": (np.c_[CIRCLE, np.zeros(2000)], (1, 1, 0)),
    "circle in 8-D": (lifted(CIRCLE, 8), (1, 1, 0)),
    "three rings apart": (np.vstack([CIRCLE + at for at in ([0, 0], [3, 0], [1.5, 2.6])]), (3, 3)),
    "two segments": (np.r_[np.linspace(0, 1, 300), np.linspace(2, 3, 300)][:, None], (2,)),
    "one place": (np.ones((50, 2)), (1, 0)),
}


@pytest.mark.parametrize("name", SHAPES)
def test_betti_numbers_need_only_the_points(name):
    X, expected = SHAPES[name]
    assert nm.kpdtm(X, random_state=0).persistence().betti_numbers() == expected


@pytest.mark.parametrize(("scale", "shift"), [(1e-100, 0), (1e100, 0), (1, 7e6)])
def test_the_unit_and_the_origin_do_not_matter(fit, scale, shift):
    assert fit(CIRCLE * scale + shift, random_state=0).persistence().betti_numbers() == (1, 1)


def test_the_bars_of_balls_are_those_of_the_function():
    model = nm.kpdtm(nm.datasets.infinity(1000, 0, 0.02, 0)[0], k=40, q=20, random_state=0)
    grid = np.dstack(np.meshgrid(np.arange(-1.2, 1.2, 0.004), np.arange(-0.7, 0.7, 0.004)))
    heights = model(grid.reshape(-1, 2)).reshape(grid.shape[:2])
    pixels = gudhi.CubicalComplex(top_dimensional_cells=heights)
    pixels.compute_persistence()
    for dimension, bars in enumerate(model.persistence()):
        expected = pixels.persistence_intervals_in_dimension(dimension)
        assert gudhi.bottleneck_distance(bars, expected) < 0.004
        assert (np.diff(bars[:, 0] - bars[:, 1]) >= 0).all()


def test_elsewhere_the_bars_are_those_of_the_flag_complex(fit):
    model = fit(lifted(sphere(1000), 4), k=35, q=20, random_state=0)
    tree = model.filtration().to_gudhi(3)
    tree.compute_persistence(2)
    for diagram in (model.persistence(), model.filtration().persistence(2)):
        assert len(diagram) == 3 and diagram.max_value == np.inf
        for dimension, bars in enumerate(diagram):
            expected = tree.persistence_intervals_in_dimension(dimension)
            assert sorted(bars.tolist()) == sorted(expected.tolist())


def test_a_flag_complex_that_grows_too_large_says_where_it_ends(monkeypatch):
    monkeypatch.setattr(nm.shape._filtration, "_MOST_SIMPLICES", 20_000)
    model = nm.kpdtm(lifted(sphere(3000), 5), k=200, random_state=0)
    cut = model.persistence()
    assert cut.max_value < 1 and cut[2][0, 1] == np.inf and "max_value" in repr(cut)
    for ours, asked in zip(cut, model.persistence(max_value=cut.max_value), strict=True):
        np.testing.assert_array_equal(ours, asked)


def test_only_early_long_bars_count():
    loops = [[0.1, 0.2], [0.1, 1.0], [0.9, 5.0], [0.3, np.inf]]
    diagram = nm.Diagram([[[0, np.inf]], loops], noise=0.5, max_birth=0.4)
    assert diagram.betti_numbers() == (1, 2) and diagram[1][0].tolist() == [0.3, np.inf]
    assert nm.Diagram(diagram, 0.5, 0.4, max_value=0.7).betti_numbers() == (1, 1)
    assert nm.Diagram([[[0, np.inf], [1, 9], [3, 9]]], max_component_birth=2).betti_numbers() == (
        2,
    )
    assert repr(pickle.loads(pickle.dumps(diagram))) == repr(diagram)


def test_filtrations_on_the_points_have_betti_numbers():
    X = nm.datasets.circle(300, 30, 0.03, random_state=0)[0]
    assert nm.dtm_filtration(X, 15, max_value=0.9).persistence().betti_numbers() == (1, 1)
    assert nm.sparse_complex(X[:300]).persistence().betti_numbers() == (1, 1)
    assert nm.dtm_filtration(X, 15, max_value=0).persistence().betti_numbers() == (0, 0)


def test_the_field_can_be_chosen():
    _, filtration = projective_plane()
    assert filtration.persistence(2).betti_numbers() == (1, 1, 1)
    assert filtration.persistence(2, coefficients=3).betti_numbers() == (1, 0, 0)
    with pytest.raises(ValueError, match="coefficients must be a prime"):
        filtration.persistence(coefficients=4)


def test_a_loop_with_no_triangle_reaches_gudhi():
    filtration = nm.kpdtm(CIRCLE, k=10, q=20, random_state=0).filtration(0.5)
    tree = filtration.to_gudhi(2)
    assert tree.num_simplices() == 20
    assert [dimension for dimension, _ in tree.persistence()].count(1) == 1
    assert filtration.persistence()[1][:, 1].tolist() == [np.inf]


def test_a_plot_leaves_a_simplex_tree_as_it_is():
    tree, _ = projective_plane()
    nm.plot.persistence(tree)
    with pytest.raises(RuntimeError):
        tree.betti_numbers()
    tree.compute_persistence(2, persistence_dim_max=True)
    assert len(nm.plot.persistence(tree).collections) == 3
    assert tree.betti_numbers() == [1, 1, 1]
    plt.close("all")


def test_a_plot_shades_the_noise():
    diagram = nm.kpdtm(CIRCLE, k=50, random_state=0).persistence()
    *_, loops, band = nm.plot.persistence(diagram).collections
    births, deaths = band.get_paths()[0].vertices.T
    assert (deaths - births).max() == pytest.approx(diagram.noise)
    np.testing.assert_array_equal(loops.get_offsets(), diagram[1])
    plt.close("all")
