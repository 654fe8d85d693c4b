import pickle
from functools import partial
from itertools import groupby

import gudhi
import matplotlib.pyplot as plt
import numpy as np
import pytest

import nearmass as nm
import shape_cases
import shapes
from nearmass.shape._persistence import _suits_alpha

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


def assert_bars_of_gudhi(diagram, graph, field):
    tree = graph.to_gudhi(len(diagram))
    tree.compute_persistence(field)
    for dimension, bars in enumerate(diagram):
        expected = tree.persistence_intervals_in_dimension(dimension)
        assert sorted(bars.tolist()) == sorted(expected.tolist())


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
    for diagram in (model.persistence(), model.filtration().persistence(2)):
        assert len(diagram) == 3 and diagram.max_value == np.inf
        assert_bars_of_gudhi(diagram, model.filtration(), 2)


@pytest.mark.parametrize("seed", range(40))
def test_the_bars_of_any_graph_are_those_of_gudhi(seed):
    """Half are random graphs with many ties, and half have the long bars of a sphere."""
    random = np.random.default_rng(seed)
    count, field, top = random.integers(5, 40), (2, 3, 7)[seed % 3], random.integers(1, 4)
    pairs = np.transpose(np.triu_indices(count, 1))
    if seed % 2:
        pairs = pairs[random.random(len(pairs)) < 0.7]
        levels = random.integers(0, (5, 1000)[seed % 4 // 2], len(pairs))
    else:
        X = random.normal(size=(count, top + 1))
        X /= np.linalg.norm(X, axis=1, keepdims=True)
        levels = np.linalg.norm(X[pairs[:, 0]] - X[pairs[:, 1]], axis=1)
    ids = np.arange(count)
    graph = nm.Filtration(0 * ids, ids, ids + np.inf, pairs, levels, "radius")
    assert_bars_of_gudhi(graph.persistence(top, coefficients=field), graph, field)


def test_so_are_those_of_a_large_sparse_graph():
    graph = nm.dtm_filtration(sphere(9000), 5, max_value=0.085)
    assert len(graph.vertices) > 8192
    diagram = graph.persistence(2)
    assert len(diagram[1]) > 100
    assert_bars_of_gudhi(diagram, graph, 2)


def test_an_edge_that_is_given_twice_enters_once():
    ids, edges = np.arange(3), [(0, 1), (1, 0), (1, 2)]
    graph = nm.Filtration(0 * ids, ids, ids + np.inf, edges, [2, 1, 3], "radius")
    assert len(graph.persistence()[1]) == 0


@pytest.mark.parametrize("dimension", [2, 5])
def test_bars_that_are_cut_off_early_are_in_doubt(dimension):
    model = nm.kpdtm(lifted(CIRCLE, dimension), random_state=0)
    late, early = model.persistence(max_value=0.5), model.persistence(max_value=0.025)
    assert late.is_clear and late.features[1].tolist() == [[model.persistence()[1][0, 0], np.inf]]
    assert np.allclose(np.linalg.norm(late.loops()[0], axis=1), 1, atol=0.1)
    with pytest.warns(UserWarning, match="unsure: max_value is too early"):
        early.betti_numbers()
    assert not early.is_clear and "max_value=0.025, unsure" in repr(early)


def test_so_are_those_of_a_filtration_that_was_cut():
    model = nm.kpdtm(CIRCLE, random_state=0)
    for graph in (
        model.filtration(0.02),
        nm.dtm_filtration(CIRCLE, 10, max_value=0.02),
        nm.sparse_complex(CIRCLE, max_value=0.02),
    ):
        diagram = pickle.loads(pickle.dumps(graph)).persistence()
        assert diagram.max_value == 0.02 and "too early" in diagram.doubts[-1]


def test_a_limit_of_ones_own_keeps_the_cut_and_the_loops():
    diagram = nm.persistence(CIRCLE, max_value=0.3)
    assert nm.Diagram(diagram, noise=0.5).betti_numbers() == (1, 0)
    assert len(nm.Diagram(diagram, noise=0.1).loops()) == 1


@pytest.mark.parametrize(("spread", "k"), [(1, 10), (1, 20), (1, 30), (0, 10)])
def test_far_clusters_of_a_few_pieces_each_are_apart(spread, k):
    X = spread * np.random.default_rng(0).normal(size=(600, 2))
    X[:, 0] += 1000 * (np.arange(600) % 10)
    assert nm.kpdtm(X, k=k, random_state=0).persistence().betti_numbers() == (10, 0)
    assert nm.kplm(X, k=k, random_state=0).persistence().betti_numbers() == (10, 0)


def test_too_few_pieces_for_the_dimension_are_a_doubt():
    noise = np.random.default_rng(0).normal(0, 0.24, (1000, 50))
    assert nm.persistence(noise).is_clear
    diagram = nm.persistence(lifted(CIRCLE[:1000], 50) + noise)
    with pytest.warns(UserWarning, match=r"\(1, 0, 0\) are unsure: .*\d+ pieces are too few"):
        diagram.betti_numbers()
    assert "Unsure: " in nm.plot.persistence(diagram).texts[-1].get_text()
    plt.close("all")


def test_an_arc_that_closes_is_in_doubt_before_it_is_a_loop():
    verdicts = []
    for gap in np.geomspace(1, 0.003, 40):
        angles = np.linspace(gap, 2 * np.pi, 1000)
        diagram = nm.persistence(np.c_[np.cos(angles), np.sin(angles)])
        verdicts.append((len(diagram.features[1]), diagram.is_clear))
    assert [verdict for verdict, _ in groupby(verdicts)] == [(0, True), (0, False), (1, True)]


@pytest.mark.parametrize("seed", [0, 1])
def test_hard_shapes_are_right_or_in_doubt(seed):
    diagrams = [
        (nm.persistence(X, random_state=0), truth) for _, X, truth in shape_cases.hard(seed)
    ]
    is_right = [tuple(map(len, one.features[: len(truth)])) == truth for one, truth in diagrams]
    is_clear = np.array([one.is_clear for one, _ in diagrams])
    assert np.mean(is_right) > 0.88 and np.mean(is_clear & ~np.array(is_right)) < 0.03


def turns(loop, plane):
    around = loop @ plane @ [1, 1j]
    return round(np.angle(np.roll(around, 1) / around).sum() / (2 * np.pi))


@pytest.mark.parametrize("field", [2, 3])
def test_the_loops_of_a_torus_go_once_round_each_way(field):
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, (2, 5000))
    X = np.column_stack(
        [np.cos(angles[0]), np.sin(angles[0]), *(0.6 * f(angles[1]) for f in (np.cos, np.sin))]
    )
    loops = nm.persistence(X, 1, coefficients=field, random_state=0).loops()
    planes = np.eye(4)[:, :2], np.eye(4)[:, 2:]
    assert [[abs(turns(loop, plane)) for plane in planes] for loop in loops] == [[1, 0], [0, 1]]


@pytest.mark.parametrize("dimension", [2, 3, 10])
def test_each_cell_of_a_grid_has_a_loop_of_its_own(fit, dimension):
    X = lifted(shapes.make(shapes.grid, 6000, 0, 0.01, 0), dimension)
    diagram = pickle.loads(pickle.dumps(fit(X, random_state=0).persistence(1)))
    loops = [loop @ lifted(np.eye(2), dimension).T for loop in diagram.loops()]
    middles = np.indices((3, 3)).reshape(2, -1).T * 2 / 3 - 2 / 3
    inside = np.abs([[turns(loop - middle, np.eye(2)) for middle in middles] for loop in loops])
    assert sorted(inside.tolist()) == sorted(np.eye(9).tolist())
    assert len(nm.plot.loops(diagram, X).lines) == 9
    plt.close("all")


def test_only_a_model_knows_where_its_loops_lie():
    with pytest.raises(ValueError, match="no coordinates"):
        nm.sparse_complex(CIRCLE[:100]).persistence().loops()
    assert nm.persistence(CIRCLE, 0).loops() == nm.persistence(CIRCLE[:, :1]).loops() == []


def test_skew_lines_do_without_their_huge_alpha_complex():
    along = np.linspace(-1, 1, 5000)[:, None]
    model = nm.kpdtm(np.vstack([along * [1, 0, 0], along * [0, 1, 0] + [0, 0, 1]]), random_state=0)
    assert not _suits_alpha(model._model) and _suits_alpha(nm.kpdtm(sphere(3000))._model)
    assert model.persistence().betti_numbers() == (2, 0, 0)


@pytest.mark.parametrize(
    "call",
    [
        nm.kpdtm,
        nm.kplm,
        nm.persistence,
        nm.sparse_complex,
        partial(nm.dtm_filtration, q=3),
        partial(nm.cost_curve, keeps=[0.9]),
    ],
)
def test_a_matrix_of_distances_is_warned_of(call):
    distances = np.linalg.norm(CIRCLE[:40, None] - CIRCLE[:40], axis=2)
    with pytest.warns(UserWarning, match="seems to hold distances") as caught:
        call(distances)
    assert [one.filename for one in caught] == [__file__]
    call(np.triu(distances))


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


def test_a_plot_shades_each_band_and_rings_the_features():
    diagram = nm.persistence(nm.datasets.circle(2000, 0, 0.1, random_state=0)[0])
    axes = nm.plot.persistence(diagram)
    _, loops, *bands = axes.collections
    heights = [np.diff(band.get_paths()[0].vertices).max() for band in bands]
    assert heights == pytest.approx(diagram.bands) and heights[1] == pytest.approx(diagram.noise)
    np.testing.assert_array_equal(loops.get_offsets(), diagram[1])
    np.testing.assert_array_equal(axes.lines[-1].get_xydata(), diagram.features[1])
    assert (np.diff(diagram[1]) > diagram.noise).sum() == 1
    plt.close("all")
