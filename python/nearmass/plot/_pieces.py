"""Sublevel sets: discs and ellipses, balls and ellipsoids."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.colors import to_rgba, to_rgba_array
from matplotlib.patches import Ellipse
from mpl_toolkits.mplot3d.art3d import Poly3DCollection
from numpy.typing import ArrayLike

from .._convert import Floats, as_points, as_real
from ..shape._mesh import placed, shadows, unit_sphere
from ..shape._models import Balls, Ellipsoids
from ._axes import axes_for, axis_count, dot_size, dots, finish, thinned

# All the solids of one picture have about this many faces.
_FACES = 100_000


def sublevel(
    model: Balls | Ellipsoids,
    level: float,
    X: ArrayLike | None = None,
    *,
    color: Any = "tab:blue",
    ax: Axes | None = None,
) -> Axes:
    """The pieces whose union is where the model is at most `level`.

    Parameters
    ----------
    model : Balls or Ellipsoids
        In more dimensions than the axes have, each piece is drawn as its shadow.
    level : float
        On the scale of the model's values.
    X : (n, d) array, optional
        Points to draw with them.
    color : colour or list of colours
        One for all, or one for each piece of `model.sublevel(level)`.
    ax : matplotlib Axes, optional
        Where to draw; by default on a new figure.

    Returns
    -------
    matplotlib Axes
    """
    if not isinstance(model, Balls | Ellipsoids):
        raise TypeError(f"model must be Balls or Ellipsoids, got {type(model).__name__}")
    if not np.isfinite(as_real("level", level)):
        raise ValueError(f"level must be finite to be drawn, got {level}")
    axes = axes_for(ax, model.means.shape[1])
    centers, semi_axes, rotations = shadows(model.sublevel(level), axis_count(axes))

    if axis_count(axes) == 2:
        matrices = (rotations * semi_axes[:, None] ** 2) @ rotations.transpose(0, 2, 1)
        patches = [ellipse_patch(*piece) for piece in zip(centers, matrices, strict=True)]
        faces, edges = to_rgba_array(color, 0.25), to_rgba_array(color, 1.0)
        width = 0.8 if len(patches) < 500 else 0.2
        axes.add_collection(
            PatchCollection(patches, facecolors=faces, edgecolors=edges, linewidths=width)
        )
    elif len(centers):
        _add_solids(axes, centers, semi_axes, rotations, color)
    if X is not None:
        points = as_points("X", X)
        points = points[thinned(points)]
        dots(axes, points, s=dot_size(len(points)) / 3, color=to_rgba("0.25", 0.6))
    return finish(axes)


def ellipse_patch(center: Floats, matrix: Floats) -> Ellipse:
    """The set where `(x - center)' inv(matrix) (x - center) <= 1`."""
    (minor, major), directions = np.linalg.eigh(matrix)
    angle = np.degrees(np.arctan2(directions[1, 1], directions[0, 1]))
    width, height = 2 * np.sqrt(np.maximum([major, minor], 0))
    return Ellipse((center[0], center[1]), width, height, angle=angle)


def _add_solids(ax: Any, centers: Floats, semi_axes: Floats, rotations: Floats, color: Any) -> None:
    sphere, triangles = unit_sphere(int(np.clip(np.sqrt(_FACES / 4 / len(centers)), 3, 11)))
    faces = placed(sphere, centers, semi_axes, rotations)[:, triangles]
    # Lit by the true normals, so that a coarse mesh still looks round.
    proportions = np.maximum(semi_axes / (semi_axes.max() or 1), 1e-6)
    normals = placed(sphere[triangles].mean(axis=1), 0 * centers, 1 / proportions, rotations)
    light = (normals @ [0.3, -0.5, 0.81]) / np.linalg.norm(normals, axis=2)
    colors = np.broadcast_to(to_rgba_array(color)[:, None, :3], normals.shape) * (
        0.62 + 0.46 * light[..., None]
    )
    solids = Poly3DCollection(
        faces.reshape(-1, 3, 3),
        facecolors=colors.reshape(-1, 3).clip(0, 1),
        linewidths=0,
        antialiased=False,
        rasterized=True,
    )
    had_data = ax.has_data()
    ax.add_collection(solids, autolim=False)
    ax.auto_scale_xyz(*faces.reshape(-1, 3).T, had_data)
