"""Axes in which distances look true, and points on them."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable

from .._convert import Bools, Floats, Ints, finite_rows

# More dots than this add time, but nothing that can be seen.
_MOST_DOTS = 150_000


def axes_for(ax: Axes | None, dimension: int = 2) -> Any:
    if ax is not None:
        return ax
    return plt.figure(layout="constrained").add_subplot(projection="3d" if dimension == 3 else None)


def axis_count(ax: Axes) -> int:
    return 3 if ax.name == "3d" else 2


def shown(ax: Axes, points: Floats) -> Floats:
    """The coordinates that these axes show; missing ones are 0."""
    count = axis_count(ax)
    return np.pad(points[:, :count], [(0, 0), (0, max(count - points.shape[1], 0))])


def thinned(points: Floats) -> Ints:
    """The finite rows, or a fixed random sample of them."""
    rows = np.flatnonzero(finite_rows(points))
    if len(rows) <= _MOST_DOTS:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, _MOST_DOTS, replace=False))


def dot_size(count: int) -> float:
    return float(np.clip(400 / np.sqrt(max(count, 1)), 0.6, 16))


def dots(ax: Any, points: Floats, **style: Any) -> Any:
    style = {"s": dot_size(len(points)), "linewidths": 0, "rasterized": len(points) > 5000, **style}
    if axis_count(ax) == 3:
        style["depthshade"] = False
    return ax.scatter(*shown(ax, points).T, **style)


def as_marks(trimmed: Any, count: int) -> Bools:
    marks = np.zeros(count, dtype=bool) if trimmed is None else np.asarray(trimmed, dtype=bool)
    if marks.shape != (count,):
        raise ValueError(
            f"there must be one mark or label for each of {count} points, got {marks.shape}"
        )
    return marks


def finish(ax: Any) -> Axes:
    """Equal aspect and named axes."""
    ax.autoscale_view()
    ax.set_aspect("equal")
    for name in "xyz"[: axis_count(ax)]:
        axis = getattr(ax, f"{name}axis")
        axis.set_label_text(axis.get_label_text() or name)
        ax.locator_params(axis=name, nbins=4 if axis_count(ax) == 3 else 5)
    ax.ticklabel_format(useOffset=False, scilimits=(-5, 9))
    if axis_count(ax) == 3:
        ax.set_box_aspect(ax.get_box_aspect(), zoom=0.95)
    finished: Axes = ax
    return finished


def color_bar(ax: Any, colors: ScalarMappable, label: str, **options: Any) -> None:
    """As tall as the axes are drawn, which equal aspect can make less than their slot."""
    is_3d = axis_count(ax) == 3
    slot = ax.inset_axes([1.12, 0.2, 0.03, 0.6] if is_3d else [1.03, 0, 0.035, 1])
    ax.figure.colorbar(colors, cax=slot, **options).set_label(label, parse_math=False)


def legend(ax: Any) -> None:
    """Inside the top right corner, with dots large enough to tell apart."""
    handles, labels = ax.get_legend_handles_labels()
    if handles:
        key = ax.legend(
            handles, labels, loc="upper right", fontsize="small", framealpha=0.9, handletextpad=0.1
        )
        for handle in key.legend_handles:
            if hasattr(handle, "set_sizes"):
                handle.set_sizes([22])
