"""A map of the rises and falls between two scans."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._convert import Bools, Floats
from ._axes import color_bar, dot_size, dots, finish, legend


def draw_change(
    ax: Any,
    points: Floats,
    distances: Floats,
    is_changed: Bools,
    names: Sequence[str],
    scales: Floats,
) -> None:
    """From above, or for a wall from the front. `scales` are the metres in a unit of each axis."""
    lengths = np.ptp(points, axis=0) * scales
    is_wall = lengths[:2].min() < lengths[2] / 3
    shown = [int(lengths[:2].argmax()), 2] if is_wall else [0, 1]
    places, is_known = points[:, shown], np.isfinite(distances)
    size = max(dot_size(len(points)), 2)
    dots(ax, places[is_known & ~is_changed], s=size, color="0.85", label="no change")
    dots(ax, places[~is_known], s=size, color="0.45", label="out of reach")
    changes = distances[is_changed]
    # A few far points must not pale all the others.
    most = float(np.quantile(np.abs(changes), 0.95)) if len(changes) else 1.0
    colors = dots(ax, places[is_changed], s=size, c=changes, cmap="coolwarm", vmin=-most, vmax=most)
    color_bar(ax, colors, "fall or rise, in metres", extend="both")
    for axis, place in zip((ax.xaxis, ax.yaxis), shown, strict=True):
        axis.set_label_text(names[place], parse_math=False)
    finish(ax).set_aspect(scales[shown[1]] / scales[shown[0]])
    ax.set_title(
        f"{is_changed.sum() / max(is_known.sum(), 1):.1%} of the points changed", loc="left"
    )
    legend(ax)
