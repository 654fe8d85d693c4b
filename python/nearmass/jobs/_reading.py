"""Turns the rows of files into points, and tells which of them take part."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from .. import _core, io
from .._convert import Bools, Bytes, Floats, finite_rows, how
from .._workers import Advance, Answer
from ._results import Block, packed, stacked
from ._survey import Span

# The classes of the LAS specification for low and high noise.
NOISE_CLASSES = (7, 18)
# Height over width. No mast is this slender, and in degrees even ground that rises 0.3% is.
_STEEPEST_CLOUD = 300
# In degrees. In metres, no survey with a coordinate system is this narrow.
_WIDEST_TILE = 2
# About so many rows of a file, evenly spread, tell whether it holds degrees.
_SAMPLE = 1000


class State(IntEnum):
    """What a job makes of a row."""

    KEPT = 0
    MARKED = 1
    WITHOUT_COORDINATES = 2
    ALREADY_NOISE = 3
    IGNORED = 4


@dataclass(frozen=True)
class Found:
    """What the coordinator learns of a batch."""

    points: int
    """The rows that take part."""
    at_origin: int
    samples: list[Floats]
    """For each span, some points as the file has them."""


@dataclass(frozen=True)
class Reading:
    in_metres: bool
    least_at_origin: int = _core.DEFAULT_Q
    """From this many on, the rows at (0, 0, 0) are rays without a return, and no points."""
    leaves_noise_alone: bool = True
    ignored_classes: Sequence[int] = ()
    rotation: Floats | None = None
    """Turns coordinates from the Earth's centre into east, north and up."""

    def batch(
        self, spans: Sequence[Span], holds: bool, n_jobs: int | None, _: object, advance: Advance
    ) -> Answer[_core.Table]:
        """The points, with NaN in the rows that take no part, and the `state` and `classes` of all.

        If it `holds` them, the spans are whole files, which need no second decoding to be written.
        """
        blocks, samples = [], []
        for span in spans:
            source, step = span.source, max(span.source.count // _SAMPLE, 1)
            source.n_jobs = n_jobs
            chunks = [source.load(advance)] if holds else list(source.chunks(span.start, span.stop))
            blocks += [self.rows(source, chunk) for chunk in chunks]
            samples.append(
                np.concatenate([one.points[-one.start % step :: step] for one in chunks])
            )
        rows = stacked(blocks)
        points, at_origin = rows.pop("points"), rows.pop("at_origin")
        if np.count_nonzero(at_origin) >= self.least_at_origin:
            rows["state"][at_origin] = State.WITHOUT_COORDINATES
        left_out = np.flatnonzero(rows["state"])
        points[left_out] = np.nan
        found = Found(len(points) - len(left_out), int(np.count_nonzero(at_origin)), samples)
        return found, [_core.Table.of_chunk(points, how(n_jobs)), packed(rows)]

    def placed(self, source: io.Source, points: Floats) -> Floats:
        points = source.in_metres(points) if self.in_metres else points
        # Not through BLAS, whose sums may depend on the size of the block.
        return points if self.rotation is None else np.einsum("ij,nj->ni", self.rotation, points)

    def rows(self, source: io.Source, chunk: io.Chunk) -> Block:
        points = self.placed(source, chunk.points)
        state, at_origin = np.zeros(len(points), np.uint8), np.zeros(len(points), bool)
        if not np.isfinite(points).all():
            state[~finite_rows(points)] = State.WITHOUT_COORDINATES
        classes: Bytes = np.zeros_like(state) if chunk.classes is None else chunk.classes
        if chunk.withheld is not None and self.leaves_noise_alone:
            state[_is_any(classes, self.ignored_classes)] = State.IGNORED
            state[_is_any(classes, NOISE_CLASSES) | chunk.withheld] = State.ALREADY_NOISE
        if chunk.points.shape[1] == 3:
            level = np.flatnonzero(chunk.points[:, 2] == 0)
            at_origin[level] = (chunk.points[level] == 0).all(axis=1) & (state[level] == State.KEPT)
        return {"points": points, "state": state, "classes": classes, "at_origin": at_origin}


def _is_any(classes: Bytes, codes: Sequence[int]) -> Bools:
    return np.isin(np.arange(256), codes).take(classes)


def check_not_degrees(source: io.Source, sample: Floats) -> None:
    """Beside heights, degrees squeeze the ground into a line, and the marks are arbitrary."""
    sample, system = sample[finite_rows(sample)], source.system
    if len(sample) == 0 or sample.shape[1] < 2:
        return
    low, middle, high = np.quantile(sample, [0.1, 0.5, 0.9], axis=0)
    if system.is_geographic:
        if system.wkt is None and "y" in source._axes:
            latitude = middle[source._axes.index("y")]
            if abs(latitude * system.horizontal_unit) > np.pi / 2:
                raise ValueError(
                    f"{source.path} has a latitude of {latitude:.6g}: "
                    "swap the names of its axes, or call them x and y if they are no angles"
                )
        return
    width, place = (high - low)[:2].max(), np.abs(middle[:2])
    if not (place.min() <= 90 and 0 < 10 * width < place.max() <= 360):
        return
    x, y, *others = source.columns
    is_on_earth = system.wkt is not None and not system.crs.is_engineering
    if is_on_earth and width < _WIDEST_TILE and source.columns[:2] == ["x", "y"]:
        raise ValueError(
            f"{source.path} seems to hold degrees, since x and y vary by {width:.2g} around "
            f"{middle[0]:.4g} and {middle[1]:.4g}, but its coordinate system, {system}, does not "
            "fit that: state the right one, with the longitude as x"
        )
    if len(others) == 1 and len(sample) >= 100 and _STEEPEST_CLOUD * width < (high - low)[2]:
        raise ValueError(
            f"{source.path} seems to hold degrees beside heights, since {x} and {y} vary by "
            f"{width:.2g} and {others[0]} by {(high - low)[2]:.2g}, but it states no such system: "
            "project it to metres first, name the columns lon and lat, or use a LAS file that "
            "states its system"
        )
