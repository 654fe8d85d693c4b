"""The cost curve and the persistence diagram."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from .._convert import Floats, as_vector
from .._filtration import Filtration
from ._axes import axes_for

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


def cost_curve(keeps: ArrayLike, costs: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """The result of `nearmass.cost_curve`. Choose the `keep` at which it starts to climb."""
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

    `diagram` is a `Filtration` (its components), a `gudhi.SimplexTree`, the list that GUDHI's
    `persistence()` returns, a (b, 2) array, or a list of such arrays by dimension.
    """
    diagrams, axes = _by_dimension(diagram), axes_for(ax)
    levels = np.concatenate([bars[np.isfinite(bars)] for bars in diagrams] or [np.empty(0)])
    low, high = (levels.min(), levels.max()) if len(levels) else (0.0, 1.0)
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
                marker=marker,
                alpha=0.75,
                linewidths=0,
                label=label,
                zorder=3,
            )
    axes.set(xlim=(low, high), ylim=(low, high), xlabel="birth", ylabel="death", aspect="equal")
    axes.set_yticks([tick for tick in axes.get_yticks() if low <= tick < never - 0.05 * span])
    if len(levels):
        axes.legend(loc="lower right")
    drawn: Axes = axes
    return drawn


def _by_dimension(diagram: Any) -> list[Floats]:
    if isinstance(diagram, Filtration):
        return [diagram.persistence0()]
    if hasattr(diagram, "persistence"):
        diagram = diagram.persistence()
    if len(diagram) and isinstance(diagram[0], tuple) and isinstance(diagram[0][1], tuple):
        dimensions = range(max(dimension for dimension, _ in diagram) + 1)
        diagram = [[bar for own, bar in diagram if own == dimension] for dimension in dimensions]
    elif len(diagram) and np.shape(diagram[0]) == (2,):
        diagram = [diagram]
    return [np.asarray(bars, dtype=np.float64).reshape(-1, 2) for bars in diagram]
