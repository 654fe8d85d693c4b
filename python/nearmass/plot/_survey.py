"""Where the marks of a survey are: from above, from the side, and in a section.

The picture is built chunk by chunk, so its cost in memory does not grow with the survey. Points are
counted in pixels. A pixel with a mark gets a dot in the colour of its reason, and a kept point with
no others around gets a black dot on top, so that a missed stray shows among the marks.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator
from scipy import ndimage

from .._convert import Bytes, Floats
from ._overview import COLORS, Chunks, Overview, in_three_axes, overview

# The lowest corner and the highest.
type _Box = tuple[Floats, Floats]

_SECTION = "#e69f00"
_GREYS = LinearSegmentedColormap.from_list("kept", ["#a9b0b7", "#3f464d"])
_WIDTH_INCHES, _SIDE_INCHES, _PIXELS_PER_INCH = 11.0, 3.2, 80
# The section lies in the cell with the most marks, of a grid with so many along each side.
_CELLS = 25
_SAMPLE = 200_000
# A kept point stands alone if at most so many lie in the square of pixels around it, and that is
# far fewer than around most.
_FEW_KEPT, _AROUND = 3, np.ones((7, 7), int)


class _View:
    """Counts points in the pixels of one panel."""

    def __init__(self, box: _Box, axes: Sequence[int], height_inches: float, count: int) -> None:
        self.axes = list(axes)
        self.low, self.high = box[0][self.axes], box[1][self.axes]
        # Few points get larger pixels, so that they can be seen.
        fineness = np.clip(np.sqrt(count / 100_000), 0.4, 1.0)
        inches = _WIDTH_INCHES, height_inches
        self.shape = np.maximum(np.multiply(inches, _PIXELS_PER_INCH * fineness), 8).astype(int)
        self.kept = np.zeros(self.shape.prod(), np.int64)
        # The reason of a mark in each pixel, and of one that lies beyond the edge there.
        self.marked, self.beyond = np.zeros((2, self.shape.prod()), np.uint8)

    def add(self, points: Floats, reasons: Bytes) -> None:
        pixels, marks = self._pixels(points), np.flatnonzero(reasons)
        self.kept += np.bincount(pixels[reasons == 0], minlength=len(self.kept))
        shown = points[marks][:, self.axes]
        is_inside = ((shown >= self.low) & (shown <= self.high)).all(axis=1)
        for layer, rows in ((self.marked, marks[is_inside]), (self.beyond, marks[~is_inside])):
            layer[pixels[rows]] = reasons[rows]

    def _pixels(self, points: Floats) -> Any:
        across, up = (
            ((points[:, axis] - low) * (size / (high - low))).clip(0, size - 1).astype(np.int64)
            for axis, low, high, size in zip(
                self.axes, self.low, self.high, self.shape, strict=True
            )
        )
        return across * self.shape[1] + up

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
        size = float(np.clip(150 / np.sqrt(1 + np.count_nonzero(self.marked)), 1, 16))
        style = {"linewidths": 0, "clip_on": False, "zorder": 3, "rasterized": True}
        for reason, color in COLORS.items():
            ax.scatter(*self._centers(self.marked == reason), s=size, color=color, **style)
            ax.scatter(
                *self._centers(self.beyond == reason), s=45, marker="^", color=color, **style
            )
        around = ndimage.convolve(counts.T, _AROUND, mode="constant").ravel()
        few = min(_FEW_KEPT, np.median(around[self.kept > 0]) / 10) if counts.any() else 0
        ax.scatter(*self._centers((self.kept > 0) & (around <= few)), s=5, color="k", **style)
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
    seen = overview(chunks, _SAMPLE, _SAMPLE)
    frame, lengths, count = (seen.low, seen.high), seen.high - seen.low, int(seen.counts[0])
    # The longer side of the survey runs across the page.
    along, across = (1, 0) if has_height and lengths[1] > 1.5 * lengths[0] else (0, 1)
    true_inches = _WIDTH_INCHES * lengths[across] / lengths[along]
    top_inches = float(np.clip(true_inches, 2.5 if has_height else 5, 9))
    cutout = _busiest_cutout(seen, along, across)
    top = _View(frame, (along, across), top_inches, count)
    side = _View(frame, (along, 2), _SIDE_INCHES, count)
    section = _View(cutout, (along, 2), _SIDE_INCHES, 0)
    for points, reasons in in_three_axes(chunks):
        top.add(points, reasons)
        side.add(points, reasons)
        is_cut = _is_in(cutout, points)
        section.add(points[is_cut], reasons[is_cut])

    heights = [top_inches, *[_SIDE_INCHES] * (2 * has_height)]
    figure = Figure((_WIDTH_INCHES + 1, sum(heights) + 0.8 * len(heights)), layout="constrained")
    axes = figure.subplots(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    # A profile, or a long and narrow strip, would be a sliver at its true scale.
    is_true = 2 < true_inches < 60
    scale = "true scale" if is_true else "stretched"
    top.draw(axes[0], names, f"From above, {scale}" if has_height else scale.capitalize())
    axes[0].set_aspect("equal" if is_true else "auto")
    if has_height:
        corner, sides = cutout[0][top.axes], (cutout[1] - cutout[0])[top.axes]
        axes[0].add_patch(Rectangle(tuple(corner), *sides, fill=False, color=_SECTION, zorder=4))
        stretch = _SIDE_INCHES / _WIDTH_INCHES * lengths[along] / lengths[2]
        side.draw(axes[1], names, f"From the side, vertical exaggeration about {stretch:.2g}")
        section.draw(
            axes[2],
            names,
            "Section through the yellow box, where the marks are densest, true scale",
        )
        axes[2].set_aspect("equal")
    _legend(figure, seen, has_beyond=top.beyond.any() or side.beyond.any())
    return figure


def _busiest_cutout(seen: Overview, along: int, across: int) -> _Box:
    """A narrow box round the most marks, as long as its height allows at the true scale."""
    axes, frame = [along, across], (seen.low, seen.high)
    points = np.vstack([seen.marks.rows[:, :3], seen.kept.rows]).clip(*frame)
    marks = points[: len(seen.marks.rows)] if len(seen.marks.rows) else points
    spans = np.column_stack(frame)[axes]
    counts, *edges = np.histogram2d(marks[:, along], marks[:, across], _CELLS, spans)
    low, high = seen.low.copy(), seen.high.copy()
    for axis, ends, cell in zip(
        axes, edges, np.unravel_index(counts.argmax(), counts.shape), strict=True
    ):
        low[axis], high[axis] = ends[cell : cell + 2]
    # A longer box takes in more heights, so its shape is found in a few steps.
    shape, middle = _WIDTH_INCHES / _SIDE_INCHES, (low[along] + high[along]) / 2
    for _ in range(3 if len(points) else 0):
        heights = points[_is_in((low, high), points), 2]
        height = max(1.2 * np.ptp(heights), (high[along] - low[along]) / shape)
        low[along], high[along] = middle + np.array([-0.5, 0.5]) * shape * height
        low[2], high[2] = (heights.min() + heights.max()) / 2 + np.array([-0.5, 0.5]) * height
    low[along], high[along] = max(low[along], seen.low[along]), min(high[along], seen.high[along])
    return low, high


def _is_in(box: _Box, points: Floats) -> Any:
    """Whether each point lies in the box when seen from above."""
    x, y = (
        (points[:, axis] >= box[0][axis]) & (points[:, axis] <= box[1][axis]) for axis in (0, 1)
    )
    return x & y


def _legend(figure: Figure, seen: Overview, has_beyond: bool) -> None:
    entries = [("s", "#8a929a", seen.label(0)), (".", "k", "kept, with few around")]
    entries += [("o", COLORS[reason], seen.label(reason)) for reason in seen.reasons()]
    if has_beyond:
        entries.append(("^", "#8a929a", "marked, beyond this edge"))
    handles = [
        Line2D([], [], marker=marker, color=color, label=label, linestyle="")
        for marker, color, label in entries
    ]
    figure.legend(handles=handles, loc="outside upper right", ncols=4, frameon=False)


def _in_full(value: float) -> str:
    """Survey coordinates are read whole, not as an offset and a remainder."""
    return f"{value + 0.0:,.12g}"
