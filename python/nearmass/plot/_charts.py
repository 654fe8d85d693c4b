"""The cost curve and the persistence diagram."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from .._convert import Floats, as_vector
from ..shape._diagram import Diagram
from ..shape._filtration import Filtration
from ..shape._models import Model
from ._axes import axes_for


def cost_curve(keeps: ArrayLike, costs: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """The result of `nearmass.cost_curve`. Choose the `keep` at which it starts to climb.

    Parameters
    ----------
    keeps, costs : (m,) arrays
        The counts or shares that were tried, and their costs.
    ax : matplotlib Axes, optional
        Where to draw; by default on a new figure.

    Returns
    -------
    matplotlib Axes
    """
    x, y = as_vector("keeps", keeps), as_vector("costs", costs)
    if len(x) != len(y):
        raise ValueError(f"costs must have one entry for each of {len(x)} keeps, got {len(y)}")
    axes: Axes = axes_for(ax)
    axes.plot(np.sort(x), y[np.argsort(x)], marker="o", markersize=4)
    axes.set(
        xlabel="points kept" if x.max(initial=0) > 1 else "share of points kept", ylabel="cost"
    )
    axes.grid(alpha=0.3)
    return axes


def persistence(diagram: Any, *, ax: Axes | None = None) -> Axes:
    """Death against birth; what never dies lies on the dashed line.

    Parameters
    ----------
    diagram : Diagram, Filtration, gudhi.SimplexTree, list or (b, 2) array
        A `Diagram` also shows each dimension's band, a ring round each feature, and its doubts.
        A `Filtration` shows its components. A simplex tree shows the persistence that was computed
        on it, or else that of a copy. A list is GUDHI's, or has an array for each dimension.
    ax : matplotlib Axes, optional
        Where to draw; by default on a new figure.

    Returns
    -------
    matplotlib Axes
    """
    diagrams, axes = _by_dimension(diagram), axes_for(ax)
    levels = np.concatenate([bars[np.isfinite(bars)] for bars in diagrams] or [np.empty(0)])
    low, high = (levels.min(), levels.max()) if len(levels) else (0.0, 1.0)
    if isinstance(diagram, Diagram):
        high = max(high, low + 2 * max(diagram.bands, default=0))
    span = (high - low) or 1.0
    low, never, high = low - 0.05 * span, high + 0.1 * span, high + 0.17 * span
    axes.fill([low, high, high], [low, low, high], color="0.93", zorder=0)
    axes.plot([low, high], [low, high], color="0.5", linewidth=0.8)
    axes.axhline(never, color="0.5", linewidth=0.8, linestyle="--")
    axes.text(low, never, "\N{INFINITY} ", ha="right", va="center")
    for dimension, bars in enumerate(diagrams):
        if len(bars):
            marker, label = "o^sD"[dimension % 4], f"$H_{{{dimension}}}$"
            deaths = np.minimum(bars[:, 1], never)
            axes.scatter(
                bars[:, 0],
                deaths,
                s=22,
                color=f"C{dimension}",
                marker=marker,
                alpha=0.75,
                linewidths=0,
                label=label,
                zorder=3,
            )
    if isinstance(diagram, Diagram):
        _draw_verdict(axes, diagram, np.array([low, high]), never)
    axes.set(xlim=(low, high), ylim=(low, high), xlabel="birth", ylabel="death", aspect="equal")
    axes.set_yticks([tick for tick in axes.get_yticks() if low <= tick < never - 0.05 * span])
    if len(levels):
        axes.legend(loc="lower right")
    drawn: Axes = axes
    return drawn


def _draw_verdict(axes: Axes, diagram: Diagram, ends: Floats, never: float) -> None:
    for dimension, (band, features) in enumerate(zip(diagram.bands, diagram.features, strict=True)):
        color = f"C{dimension}"
        axes.fill_between(ends, ends, ends + band, color=color, alpha=0.13, linewidth=0)
        births, deaths = np.minimum(features, never).T
        axes.plot(births, deaths, "o", color=color, fillstyle="none", markersize=11)
    if diagram.doubts:
        text = textwrap.fill(f"Unsure: {'; '.join(diagram.doubts)}", 52)
        place: dict[str, Any] = {
            "xy": (0.5, 0),
            "xycoords": axes.xaxis.label,
            "ha": "center",
            "va": "top",
        }
        axes.annotate(text, color="tab:red", fontsize="small", **place)


def _by_dimension(diagram: Any) -> list[Floats]:
    if isinstance(diagram, Filtration):
        return [diagram.persistence0()]
    if isinstance(diagram, Diagram):
        return list(diagram)
    if isinstance(diagram, Model):
        raise TypeError("diagram must be a diagram, not a model: give model.persistence()")
    if hasattr(diagram, "persistence_intervals_in_dimension"):
        return _of_simplex_tree(diagram)
    if len(diagram) and isinstance(diagram[0], tuple) and isinstance(diagram[0][1], tuple):
        dimensions = range(max(dimension for dimension, _ in diagram) + 1)
        diagram = [[bar for own, bar in diagram if own == dimension] for dimension in dimensions]
    elif len(diagram) and np.shape(diagram[0]) == (2,):
        diagram = [diagram]
    return [np.asarray(bars, dtype=np.float64).reshape(-1, 2) for bars in diagram]


def _of_simplex_tree(tree: Any) -> list[Floats]:
    # Asking for `dimension()` may change a tree.
    dimensions = range(tree.upper_bound_dimension() + 1)
    try:
        tree.betti_numbers()
    except RuntimeError:  # GUDHI's sign that no persistence was computed
        tree = tree.copy()
        tree.compute_persistence(persistence_dim_max=tree.dimension() == 0)
    return [np.reshape(tree.persistence_intervals_in_dimension(d), (-1, 2)) for d in dimensions]
