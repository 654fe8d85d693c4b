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

    def rows(self, source: io.Source, chunk: io.Chunk) -> Block:
        points = source.in_metres(chunk.points) if self.in_metres else chunk.points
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
    if system.wkt is not None or system.is_geographic or sample.shape[1] != 3 or len(sample) < 100:
        return
    low, middle, high = np.quantile(sample, [0.1, 0.5, 0.9], axis=0)
    width, height = (high - low)[:2].max(), (high - low)[2]
    place = np.abs(middle[:2])
    could_be_angles = place.min() <= 90 and 10 * width < place.max() <= 360
    if could_be_angles and 0 < _STEEPEST_CLOUD * width < height:
        x, y, z = source.columns
        raise ValueError(
            f"{source.path} seems to hold degrees beside heights, since {x} and {y} vary by "
            f"{width:.2g} and {z} by {height:.2g}, but it states no coordinate system: "
            "project it to metres first, or use a LAS file that states its system"
        )
