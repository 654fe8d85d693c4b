"""The loops of a diagram, on their cloud."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from .._convert import as_points
from ..shape._diagram import Diagram
from ._axes import axes_for, axis_count, dots, finish, shown, thinned


def loops(diagram: Diagram, X: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Each of `diagram.loops()` as a closed line through the points.

    Parameters
    ----------
    diagram : Diagram
        From `nearmass.persistence`, or of a model.
    X : (n, d) array
        The points. Above three dimensions, they are seen along their first three principal axes.
    ax : matplotlib Axes, optional
        Where to draw; by default on a new figure.

    Returns
    -------
    matplotlib Axes
    """
    if not isinstance(diagram, Diagram):
        raise TypeError(f"diagram must be a Diagram, got {type(diagram).__name__}")
    points, cycles = as_points("X", X), diagram.loops()
    points, dimension = points[thinned(points)], points.shape[1]
    if cycles and cycles[0].shape[1] != dimension:
        raise ValueError(f"X must have the loops' dimension {cycles[0].shape[1]}, got {dimension}")
    axes = axes_for(ax, min(dimension, 3))
    if dimension > 3 and len(points):
        middle = points.mean(axis=0)
        directions = np.linalg.svd(points - middle, full_matrices=False).Vh[:3].T
        points, *cycles = ((some - middle) @ directions for some in (points, *cycles))
        for number, name in enumerate("xyz"[: axis_count(axes)], 1):
            axes.set(**{f"{name}label": f"principal axis {number}"})
    dots(axes, points, color="0.6", alpha=0.6)
    for cycle in cycles:
        axes.plot(*shown(axes, np.vstack([cycle, cycle[:1]])).T, linewidth=2, zorder=3)
    return finish(axes)
