import matplotlib.pyplot as plt
import numpy as np
import pytest

import nearmass as nm
from nearmass import classic, plot
from support import powers, uniform

X, _ = nm.datasets.infinity(400, 60, 0.02, random_state=0)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def on_curve(path):
    """The ends of a path's Bezier segments, which lie on the curve itself."""
    return path.vertices[:-1:3]


def test_drawn_pieces_are_the_level_set(fit):
    model = fit(X, k=15, q=20, keep=400, random_state=0)
    level = np.median(model(X))
    paths = plot.sublevel(model, level).collections[0].get_paths()
    born = model.filtration(level).vertex_ids
    for piece, path in zip(born, paths, strict=True):
        np.testing.assert_allclose(
            powers(model, on_curve(path))[:, piece],
            level**2 if fit is nm.kpdtm else level,
            rtol=1e-6,
        )
    assert len(born) > 5


def test_drawn_solids_are_the_level_set(fit, monkeypatch):
    model, drawn = fit(uniform(300, 3) * [1, 2, 3], k=1, q=50), []
    real = plot._pieces.Poly3DCollection
    monkeypatch.setattr(
        plot._pieces,
        "Poly3DCollection",
        lambda faces, **style: drawn.append(faces) or real(faces, **style),
    )
    plot.sublevel(model, 6.0).figure.canvas.draw()
    np.testing.assert_allclose(model(drawn[0].reshape(-1, 3)), 6.0)


def test_classic_patches():
    Sigma, center = np.array([[2.0, -0.9], [-0.9, 1.0]]), np.array([3.0, 4.0])
    for patch, matrix in (
        (classic.Trace_ellipses(Sigma, center, 5), Sigma),
        (classic.Trace_balls(center, 5), np.eye(2)),
    ):
        offsets = on_curve(patch.get_patch_transform().transform_path(patch.get_path())) - center
        np.testing.assert_allclose(
            np.einsum("ni,ij,nj->n", offsets, np.linalg.inv(matrix), offsets), 5
        )


def test_values_and_fields(fit):
    model = fit(X, k=15, q=20, keep=400, random_state=0)
    ax = plot.values(X, model, label="$1 and $2")
    assert [len(dots.get_offsets()) for dots in ax.collections] == [60, 400, len(model.means)]
    assert ax.get_aspect() == 1 and not ax.child_axes[0].yaxis.label.get_parse_math()
    contours = plot.field(model, X, negate=True).collections[0]
    assert contours.zmax == pytest.approx(-model(model.means).min(), abs=0.1)
    assert plot.field(model, kind="surface", resolution=20).name == "3d"
    assert len(plot.values(uniform(400_000, 3)).collections[0].get_offsets()) == 150_000


def test_diagrams_from_every_source():
    filtration = nm.dtm_filtration(X[::8], 4)
    tree, bars = filtration.to_gudhi(), filtration.persistence0()
    for source in (filtration, bars, [bars], tree, tree.persistence()):
        births = plot.persistence(source).collections[0].get_offsets()[:, 0]
        assert sorted(births) == sorted(bars[:, 0])
    assert plot.cost_curve([3, 2], [5, 4]).lines[0].get_xydata().tolist() == [[2, 4], [3, 5]]


def test_the_slider_builds_levels_as_it_moves():
    tree = nm.CoverTree(X)
    ax = tree.plot(show_hulls=True)
    assert tree.levels_built == 1
    ax.level_slider.set_val(3)
    assert tree.levels_built == 4 and len(ax.collections) == 4
    np.testing.assert_array_equal(ax.collections[0].get_offsets(), X[tree[3].adults])
    ax.level_slider.set_val(99)
    assert ax.level_slider.val == len(tree) - 1
    heights = tree.plot_tree().collections[-1].get_offsets()[:, 1]
    np.testing.assert_array_equal(heights, tree.cohort[tree[-1].adults])
