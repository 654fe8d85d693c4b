"""The levels and the lineage of a cover tree."""

from collections.abc import Mapping
from typing import Any, Protocol

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, PolyCollection
from matplotlib.colors import BoundaryNorm, to_rgba
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation
from matplotlib.widgets import Slider

from .._convert import Floats, Ints
from .._extras import needs
from ..cover._cloud import PointCloud
from ._axes import axes_for, color_bar, dot_size, dots, finish, shown, thinned


class Level(Protocol):
    """What is drawn of a `CoverLevel`."""

    pointcloud: PointCloud
    exponent: int
    radius: float

    @property
    def adults(self) -> Ints: ...
    @property
    def children(self) -> Mapping[int, Ints]: ...
    @property
    def predecessor(self) -> Mapping[int, int | None]: ...


class Tree(Protocol):
    """What is drawn of a `CoverTree`."""

    pointcloud: PointCloud
    root: int
    level_pointer: int

    @property
    def cohort(self) -> Ints: ...
    @property
    def levels_built(self) -> int: ...
    def _level(self, exponent: int) -> Level | None: ...
    def _existing(self, index: int) -> Level: ...
    def __len__(self) -> int: ...


def draw_level(
    level: Level,
    ax: Axes | None,
    show_balls: bool,
    show_adults: bool,
    show_hulls: bool,
    color: str,
) -> Axes:
    axes = axes_for(ax)
    points = shown(axes, level.pointcloud.coords.values)
    adults = points[level.adults]
    if show_balls:
        _discs(
            axes,
            adults,
            np.full(len(adults), level.radius),
            facecolors=to_rgba(color, 0.1),
            edgecolors=to_rgba(color, 0.35),
        )
    if show_hulls:
        hulls = [
            _hull(points[children]) for children in level.children.values() if len(children) > 1
        ]
        axes.add_collection(
            PolyCollection(hulls, facecolors=to_rgba(color, 0.25), edgecolors=color, linewidths=0.6)
        )
    sample = points[thinned(points)]
    dots(axes, sample, s=dot_size(len(sample)) / 3, c="0.35")
    if show_adults:
        dots(axes, adults[thinned(adults)], color=color)
    axes.set_title(f"Level {level.exponent}: {len(adults)} adults, radius {level.radius:.3g}")
    return finish(axes)


def draw_with_slider(tree: Tree, ax: Axes | None, *style: Any) -> Axes:
    """The slider grows as it is moved, so that no level is built before it is wanted."""
    axes = axes_for(ax)
    first = max(tree.level_pointer, 0)
    below_labels = axes.transAxes + ScaledTranslation(0, -0.7, axes.figure.dpi_scale_trans)
    slot = axes.inset_axes([0.12, 0, 0.76, 0.05], transform=below_labels)
    slider = Slider(
        slot,
        "level",
        0,
        max(tree.levels_built, first + 6),
        valinit=first,
        valstep=1,
        valfmt="%d",
        initcolor="none",
    )
    for line in slot.lines:
        # A value that is set far past the end must not squeeze the axes.
        line.set_in_layout(False)
    drawn: list[Any] = []

    def show(position: float) -> None:
        level = tree._level(int(position))
        if level is None:
            slider.valmax = len(tree) - 1
            slider.set_val(slider.valmax)
            return
        if level.exponent == slider.valmax and tree._level(level.exponent + 1):
            slider.valmax += 1
        slot.set_xlim(0, max(slider.valmax, 1))
        for collection in drawn:
            collection.remove()
        before = len(axes.collections)
        draw_level(level, axes, *style)
        drawn[:] = axes.collections[before:]

    slider.on_changed(show)
    show(first)
    # A widget that nothing refers to stops responding.
    axes.level_slider = slider
    return finish(axes)


def draw_lineage(tree: Tree, ax: Axes | None, show_balls: bool) -> Axes:
    axes, depth = axes_for(ax), len(tree)
    levels = [tree._existing(exponent) for exponent in range(depth)]
    adults = levels[-1].adults
    cohorts = tree.cohort[adults]
    parents = np.array(
        [
            tree.root,
            *(levels[c].predecessor[a] for a, c in zip(adults[1:], cohorts[1:], strict=True)),
        ]
    )
    norm = BoundaryNorm(np.arange(depth + 1) - 0.5, depth)
    colors = mpl.colormaps["viridis"].resampled(depth)

    if show_balls:
        places = shown(axes, tree.pointcloud.coords.values)
        radii = np.array([level.radius for level in levels])[cohorts]
        _discs(
            axes,
            places[adults],
            radii,
            facecolors=colors(cohorts, 0.07),
            edgecolors=colors(cohorts, 0.5),
        )
    else:
        places = np.zeros((len(tree.pointcloud), 2))
        for cohort in np.unique(cohorts):
            # In the order of their predecessors, so that few arrows cross.
            row = adults[cohorts == cohort][
                np.argsort(places[parents[cohorts == cohort], 0], kind="stable")
            ]
            places[row] = np.column_stack(
                [np.arange(len(row)) - (len(row) - 1) / 2, np.full(len(row), cohort)]
            )
    if len(adults) > 1:
        starts, steps = places[parents[1:]], places[adults[1:]] - places[parents[1:]]
        arrows = {
            "angles": "xy",
            "scale_units": "xy",
            "scale": 1,
            "width": 0.002,
            "headwidth": 5,
            "headlength": 9,
            "headaxislength": 8,
        }
        axes.quiver(*starts.T, *steps.T, color="0.45", **arrows)
    nodes = dots(axes, places[adults], c=cohorts, cmap=colors, norm=norm, zorder=3)
    if show_balls:
        color_bar(axes, nodes, "cohort", ticks=MaxNLocator(integer=True))
        return finish(axes)
    axes.set(xticks=[], ylabel="cohort", ylim=(depth - 0.6, -0.4))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    drawn: Axes = axes
    return drawn


def _discs(ax: Axes, centers: Floats, radii: Floats, **style: Any) -> None:
    discs = EllipseCollection(
        2 * radii,
        2 * radii,
        0,
        units="xy",
        offsets=centers,
        offset_transform=ax.transData,
        linewidths=0.5,
        **style,
    )
    ax.add_collection(discs, autolim=False)
    ax.update_datalim(np.vstack([centers - radii[:, None], centers + radii[:, None]]))


def _hull(points: Floats) -> Floats:
    """The corners of the convex hull."""
    with needs("plot"):
        from scipy.spatial import ConvexHull

    # Joggling lets Qhull accept points that lie on a line.
    return (
        points[ConvexHull(points - points[0], qhull_options="QJ").vertices]
        if len(points) > 3
        else points
    )
