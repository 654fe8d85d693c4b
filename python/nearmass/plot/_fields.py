"""A function's values: on the points, and over the plane."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from .._convert import Floats, as_count, as_points, as_vector
from ..shape._models import Balls, Ellipsoids, Model
from ._axes import (
    as_marks,
    axes_for,
    axis_count,
    color_bar,
    dot_size,
    dots,
    finish,
    legend,
    thinned,
)


def values(
    X: ArrayLike,
    values: ArrayLike | Model | None = None,
    *,
    trimmed: ArrayLike | None = None,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The points, coloured by their values. A large cloud is thinned to a sample.

    Parameters
    ----------
    X : (n, d) array
        The points.
    values : (n,) array or Model, optional
        A model shows its values, its means, and the points above its threshold.
    trimmed : (n,) bool array, optional
        The points to draw as red crosses.
    label : str, optional
        The title of the colour bar.
    ax : matplotlib Axes, optional
        Where to draw; by default on a new figure.

    Returns
    -------
    matplotlib Axes
    """
    points = as_points("X", X)
    rows, ax = thinned(points), axes_for(ax, points.shape[1])
    marks, colors = as_marks(trimmed, len(points))[rows], None
    if isinstance(values, Model):
        colors = values(points[rows])
        marks = colors > values.threshold if trimmed is None else marks
    elif values is not None:
        colors = as_vector("values", values)
        if len(colors) != len(points):
            raise ValueError(f"values must have one entry for each of {len(points)} points")
        colors = colors[rows]
    points, size = points[rows], dot_size(len(rows))

    if marks.any():
        name = "trimmed" if isinstance(values, Model) else "outliers"
        dots(
            ax,
            points[marks],
            s=max(0.7 * size, 1.5),
            c="tab:red",
            marker="x",
            linewidths=min(0.7, size / 3),
            label=name,
        )
    if colors is None or marks.all():
        dots(ax, points[~marks], s=size, c="0.2")
    else:
        # A few extreme values must not use up the colours.
        low, high = np.nanpercentile(colors[~marks], [0, 99.5])
        cloud = dots(ax, points[~marks], s=size, c=colors[~marks], vmin=low, vmax=high)
        color_bar(ax, cloud, label or _name(values), extend="max", ticks=MaxNLocator(5))
    if isinstance(values, Model):
        size = 1.2 * dot_size(len(values.means))
        dots(
            ax, values.means, s=size, c="black", marker="+", linewidths=0.6, label="means", zorder=5
        )
    legend(ax)
    return finish(ax)


def field(
    function: Callable[[Floats], ArrayLike],
    X: ArrayLike | None = None,
    *,
    kind: str = "contour",
    negate: bool = False,
    max_value: float | None = None,
    resolution: int = 300,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A function of the plane.

    Parameters
    ----------
    function : callable
        A model, or such as `lambda grid: nm.dtm(X, 20, grid)`.
    X : (n, 2) array, optional
        The box around these points is drawn; by default that around the model's means.
    kind : "contour" or "surface"
    negate : bool
        Turns the valley along the shape into a ridge.
    max_value : float, optional
        Where values are cut off. A k-PLM climbs steeply, and by default shows its lower third.
    resolution : int
        The grid's points along each axis.
    label : str, optional
        The title of the colour bar.
    ax : matplotlib Axes, optional
        Where to draw; by default on a new figure.

    Returns
    -------
    matplotlib Axes
    """
    if kind not in ("contour", "surface"):
        raise ValueError(f"kind must be 'contour' or 'surface', got {kind!r}")
    if X is None and not isinstance(function, Model):
        raise ValueError("give X, the points whose surroundings are drawn")
    points = getattr(function, "means", None) if X is None else X
    points = as_points("X", np.asarray(points))
    if points.shape[1] != 2:
        raise ValueError(f"a field is drawn over the plane, but the dimension is {points.shape[1]}")
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    margin = (0.2 if X is None else 0.03) * ((high - low).max() or 1)
    x, y = np.meshgrid(
        *np.linspace(low - margin, high + margin, as_count("resolution", resolution, 2)).T
    )
    heights = np.reshape(function(np.column_stack([x.ravel(), y.ravel()])), x.shape)
    if max_value is None and isinstance(function, Ellipsoids):
        max_value = float(np.quantile(heights, 1 / 3))
    is_cut = max_value is not None and heights.max() > max_value
    heights = np.minimum(heights, np.inf if max_value is None else max_value) * (
        -1 if negate else 1
    )
    label = ("\N{MINUS SIGN} " if negate else "") + (label or _name(function))
    colors = "viridis" if negate else "viridis_r"
    extend = ("min" if negate else "max") if is_cut else "neither"

    axes: Any = axes_for(ax, 3 if kind == "surface" else 2)
    if (axis_count(axes) == 3) != (kind == "surface"):
        raise ValueError("a surface needs axes with projection='3d', and contours need flat ones")
    if kind == "contour":
        levels = MaxNLocator(20, steps=[1, 2, 2.5, 5, 10]).tick_values(heights.min(), heights.max())
        color_bar(
            axes,
            axes.contourf(x, y, heights, levels, cmap=colors),
            label,
            extend=extend,
            ticks=MaxNLocator(5),
        )
        return finish(axes)
    surface = axes.plot_surface(
        x, y, heights, cmap=colors, rcount=150, ccount=150, antialiased=False, rasterized=True
    )
    color_bar(axes, surface, label, extend=extend)
    axes.set(xlabel="x", ylabel="y")
    axes.locator_params(nbins=4)
    axes.set_box_aspect((np.ptp(x), np.ptp(y), 0.35 * np.ptp(x)), zoom=0.92)
    axes.view_init(elev=45)
    drawn: Axes = axes
    return drawn


def _name(function: object) -> str:
    return (
        "k-PDTM"
        if isinstance(function, Balls)
        else "k-PLM"
        if isinstance(function, Model)
        else "value"
    )
