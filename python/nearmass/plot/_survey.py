"""Where the marks of a survey are: from above, from the side, and in a section.

The picture is built chunk by chunk, so its cost in memory does not grow with the survey. Kept
points are counted in pixels. Every pixel that holds a mark gets a dot on top of them, and a mark
that lies too far out for the frame gets a triangle on its edge.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from .._convert import Floats

# Each call goes through the survey again, and gives the kept and the marked points of each chunk.
type Chunks = Callable[[], Iterable[tuple[Floats, Floats]]]
# The lowest corner and the highest.
type _Box = tuple[Floats, Floats]

_MARK, _SECTION = "#e4002b", "#0067c5"
_GREYS = LinearSegmentedColormap.from_list("kept", ["#a9b0b7", "#1f262d"])
_WIDTH_INCHES, _SIDE_INCHES, _PIXELS_PER_INCH = 11.0, 2.6, 80
# The section is one cell of a grid with so many cells along the survey, and across it.
_LENGTHS, _STRIPS = 3, 25
_MARKS_PER_CHUNK = 2000


@dataclass
class _Extent:
    """What the first pass over the survey finds."""

    low: Floats
    high: Floats
    kept: int
    marked: int
    marks: Floats
    """Some of them, to place the section."""
    weights: Floats


class _View:
    """Counts points in the pixels of one panel."""

    def __init__(self, box: _Box, axes: Sequence[int], height_inches: float, count: int) -> None:
        self.axes = list(axes)
        self.low, self.high = box[0][self.axes], box[1][self.axes]
        # Few points get larger pixels, so that they can be seen.
        fineness = np.clip(np.sqrt(count / 100_000), 0.4, 1.0)
        inches = _WIDTH_INCHES, height_inches
        self.shape = np.maximum(np.multiply(inches, _PIXELS_PER_INCH * fineness), 8).astype(int)
        self.kept, self.marked, self.beyond = np.zeros((3, self.shape.prod()), np.int64)

    def add(self, kept: Floats, marked: Floats) -> None:
        shown = marked[:, self.axes]
        is_inside = ((shown >= self.low) & (shown <= self.high)).all(axis=1)
        self.kept += self._counts(kept)
        self.marked += self._counts(marked[is_inside])
        self.beyond += self._counts(marked[~is_inside])

    def _counts(self, points: Floats) -> Any:
        across, up = (
            ((points[:, axis] - low) * (size / (high - low))).clip(0, size - 1).astype(np.int64)
            for axis, low, high, size in zip(
                self.axes, self.low, self.high, self.shape, strict=True
            )
        )
        return np.bincount(across * self.shape[1] + up, minlength=self.shape.prod())

    def draw(self, ax: Any, names: Sequence[str], title: str) -> None:
        counts = self.kept.reshape(self.shape).T
        densest = np.quantile(counts[counts > 0], 0.99) if counts.any() else 1
        ax.imshow(
            np.ma.masked_equal(counts, 0),
            cmap=_GREYS,
            norm=LogNorm(1, max(densest, 3)),
            extent=(self.low[0], self.high[0], self.low[1], self.high[1]),
            origin="lower",
            aspect="auto",
            interpolation="nearest",
        )
        size = float(np.clip(250 / np.sqrt(1 + np.count_nonzero(self.marked)), 2.5, 18))
        style = {"color": _MARK, "linewidths": 0, "clip_on": False, "zorder": 3}
        ax.scatter(*self._centers(self.marked), s=size, rasterized=True, **style)
        ax.scatter(*self._centers(self.beyond), s=45, marker="^", **style)
        ax.set(xlim=(self.low[0], self.high[0]), ylim=(self.low[1], self.high[1]))
        ax.set_title(title, loc="left", parse_math=False)
        for axis, place in zip((ax.xaxis, ax.yaxis), self.axes, strict=True):
            axis.set_label_text(names[place], parse_math=False)
            axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], min_n_ticks=2))
            axis.set_major_formatter(lambda value, _: _in_full(value))

    def _centers(self, counts: Any) -> Floats:
        pixels = np.column_stack(np.divmod(np.flatnonzero(counts), self.shape[1]))
        return (self.low + (pixels + 0.5) * (self.high - self.low) / self.shape).T


def survey_figure(chunks: Chunks, names: Sequence[str]) -> Figure:
    """The picture of a survey whose coordinates have these names. It shows the first three."""
    has_height = len(names) > 2
    names = [*names, "", ""][:3]
    extent = _extent(_in_three_axes(chunks))
    lengths = extent.high - extent.low
    # The longer side of the survey runs across the page.
    along, across = (1, 0) if has_height and lengths[1] > 1.5 * lengths[0] else (0, 1)
    top_inches = float(np.clip(_WIDTH_INCHES * lengths[across] / lengths[along], 2.5, 9))
    frame, cutout = (extent.low, extent.high), _busiest_cutout(extent, along, across)
    top = _View(frame, (along, across), top_inches, extent.kept)
    side = _View(frame, (along, 2), _SIDE_INCHES, extent.kept)
    section = _View(cutout, (along, 2), _SIDE_INCHES, extent.kept // _STRIPS)
    for groups in _in_three_axes(chunks):
        top.add(*groups)
        side.add(*groups)
        section.add(*(_over(cutout, points) for points in groups))

    heights = [top_inches, *[_SIDE_INCHES] * (2 * has_height)]
    figure = Figure((_WIDTH_INCHES + 1, sum(heights) + 0.8 * len(heights)), layout="constrained")
    axes = figure.subplots(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    top.draw(axes[0], names, "From above" if has_height else "")
    if 0.02 < lengths[across] / lengths[along] < 50:
        axes[0].set_aspect("equal")
    if has_height:
        corner, sides = cutout[0][top.axes], (cutout[1] - cutout[0])[top.axes]
        axes[0].add_patch(Rectangle(tuple(corner), *sides, fill=False, color=_SECTION, zorder=4))
        side.draw(axes[1], names, "From the side")
        section.draw(axes[2], names, "Section through the blue box, where most marks are")
    _legend(figure, extent, has_beyond=top.beyond.any() or side.beyond.any())
    return figure


def _in_three_axes(chunks: Chunks) -> Iterable[Sequence[Floats]]:
    for groups in chunks():
        missing = max(3 - groups[0].shape[1], 0)
        yield [np.pad(one, [(0, 0), (0, missing)]) if missing else one[:, :3] for one in groups]


def _extent(chunks: Iterable[Sequence[Floats]]) -> _Extent:
    """The frame holds all kept points, and the marks that would not squeeze them into a corner."""
    corners: list[list[Floats]] = [[], []]
    counts, marks, weights = [0, 0], [np.empty((0, 3))], [np.empty(0)]
    for groups in chunks:
        for kind, points in enumerate(groups):
            counts[kind] += len(points)
            if len(points):
                corners[kind] += [np.array([end(x) for x in points.T]) for end in (np.min, np.max)]
        step = 1 + len(groups[1]) // _MARKS_PER_CHUNK
        marks.append(groups[1][::step].copy())
        weights.append(np.full(len(marks[-1]), step))
    kept = np.array(corners[0] or corners[1] or [np.zeros(3)])
    everything = np.array([*kept, *corners[1]])
    lengths = np.ptp(kept, axis=0)
    allowance = np.array([*[lengths[:2].max() / 2] * 2, max(3 * lengths[2], lengths[:2].max())])
    low = np.maximum(everything.min(axis=0), kept.min(axis=0) - allowance)
    high = np.minimum(everything.max(axis=0), kept.max(axis=0) + allowance)
    margin = np.where(high > low, 0.02 * (high - low), np.maximum(1e-6 * np.abs(low), 0.5))
    frame = low - margin, high + margin
    return _Extent(*frame, counts[0], counts[1], np.vstack(marks), np.hstack(weights))


def _busiest_cutout(extent: _Extent, along: int, across: int) -> _Box:
    """Of a grid of narrow boxes, the one with the most marks, shortened to where they lie."""
    axes = [along, across]
    counts, *edges = np.histogram2d(
        extent.marks[:, along],
        extent.marks[:, across],
        bins=(_LENGTHS, _STRIPS),
        range=np.column_stack([extent.low[axes], extent.high[axes]]),
        weights=extent.weights,
    )
    busiest = np.unravel_index(counts.argmax() if counts.any() else counts.size // 2, counts.shape)
    low, high = extent.low.copy(), extent.high.copy()
    for axis, ends, place in zip(axes, edges, busiest, strict=True):
        low[axis], high[axis] = ends[place : place + 2]
    if len(marks := _over((low, high), extent.marks)[:, along]):
        margin = (high[along] - low[along]) / 10
        low[along], high[along] = marks.min() - margin, marks.max() + margin
    return low, high


def _over(box: _Box, points: Floats) -> Floats:
    """The points that lie in the box when seen from above."""
    for axis in (0, 1):
        points = points[(points[:, axis] >= box[0][axis]) & (points[:, axis] <= box[1][axis])]
    return points


def _legend(figure: Figure, extent: _Extent, has_beyond: bool) -> None:
    entries = [("s", "#6b737b", f"{extent.kept:,} kept"), ("o", _MARK, f"{extent.marked:,} marked")]
    if has_beyond:
        entries.append(("^", _MARK, "marked, beyond this edge"))
    handles = [
        Line2D([], [], marker=marker, color=color, label=label, linestyle="")
        for marker, color, label in entries
    ]
    figure.legend(handles=handles, loc="outside upper right", ncols=3, frameon=False)


def _in_full(value: float) -> str:
    """Survey coordinates are read whole, not as an offset and a remainder."""
    return f"{value + 0.0:,.12g}"
