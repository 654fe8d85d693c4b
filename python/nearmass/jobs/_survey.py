"""Several files as one cloud, whose rows follow each other in the order of the files."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from .. import io
from .._convert import Floats, Keep, as_keep, finite_rows
from .._core import DEFAULT_Q
from .._files import PathLike

type Inputs = PathLike | Iterable[PathLike]
type Columns = Sequence[str | int] | str | None
type Bytes = np.ndarray[Any, np.dtype[np.uint8]]

# The classes of the LAS specification for low and high noise.
NOISE_CLASSES = (7, 18)
# Height over width. No mast is this slender, and in degrees even ground that rises 0.3% is.
_STEEPEST_CLOUD = 300


class State(IntEnum):
    """What a job makes of a row."""

    KEPT = 0
    MARKED = 1
    WITHOUT_COORDINATES = 2
    ALREADY_NOISE = 3
    IGNORED = 4
    AT_ORIGIN = 5
    """Until all files are read: many such rows are rays without a return, and a few are points."""


@dataclass(frozen=True)
class Span:
    """Rows of one file."""

    source: io.Source
    start: int
    stop: int


@dataclass(frozen=True)
class Reading:
    """How a job turns the rows of a file into points."""

    in_metres: bool
    least_at_origin: int = DEFAULT_Q
    """From this many on, the rows at (0, 0, 0) have no coordinates."""
    leaves_noise_alone: bool = True
    ignored_classes: Sequence[int] = ()

    def rows(self, source: io.Source, chunk: io.Chunk) -> dict[str, Any]:
        """The columns `points`, `state` and, where the file has them, `classes`."""
        if chunk.start == 0 and source.system.wkt is None and not source.system.is_geographic:
            _check_not_degrees(source, chunk.points)
        points = source.in_metres(chunk.points) if self.in_metres else chunk.points
        state = np.zeros(len(points), np.uint8)
        if not np.isfinite(points).all():
            state[~finite_rows(points)] = State.WITHOUT_COORDINATES
        if chunk.points.shape[1] == 3:
            level = np.flatnonzero(chunk.points[:, 2] == 0)
            state[level[(chunk.points[level] == 0).all(axis=1)]] = State.AT_ORIGIN
        classes = np.zeros(len(points), np.uint8) if chunk.classes is None else chunk.classes
        if chunk.withheld is not None and self.leaves_noise_alone:
            state[np.isin(classes, self.ignored_classes)] = State.IGNORED
            state[np.isin(classes, NOISE_CLASSES) | chunk.withheld] = State.ALREADY_NOISE
        return {"points": points, "state": state, "classes": classes}


def _check_not_degrees(source: io.Source, points: Floats) -> None:
    """Beside heights, degrees squeeze the ground into a line, and the marks are arbitrary."""
    sample = points[:: max(len(points) // 1000, 1)]
    sample = sample[finite_rows(sample)]
    if sample.shape[1] != 3 or len(sample) < 100:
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


def count_at_origin(state: Bytes) -> int:
    return int(np.count_nonzero(state == np.uint8(State.AT_ORIGIN)))


def settled(state: Bytes, origin_is_missing: bool) -> Bytes:
    """The states, once it is known what the rows at the origin are."""
    meaning = State.WITHOUT_COORDINATES if origin_is_missing else State.KEPT
    return np.where(state == np.uint8(State.AT_ORIGIN), np.uint8(meaning), state)


def taking_part(points: Floats, state: Bytes) -> Floats:
    """The points, with NaN in the rows that are nobody's neighbours."""
    return np.where(state[:, None] == 0, points, np.nan) if state.any() else points


class Survey:
    """Opens the files, and checks that they can be one cloud."""

    def __init__(self, inputs: Inputs, columns: Columns, n_jobs: int | None) -> None:
        listed = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
        paths = [Path(path) for path in listed]
        _check_paths(paths)
        self.sources = [io.open(path, columns, n_jobs=n_jobs) for path in paths]
        filled = [source for source in self.sources if source.count] or self.sources[:1]
        io.check_same_system(self.sources)
        self.first = filled[0]
        self.dim = len(self.first.columns)
        for source in filled:
            if len(source.columns) != self.dim:
                raise ValueError(
                    f"all inputs must have the same dimension, but the coordinates of "
                    f"{self.first.path} are {self.first.columns} and those of {source.path} are "
                    f"{source.columns}"
                )
        self.starts = [0, *accumulate(source.count for source in self.sources)]
        self.count = self.starts[-1]
        self.has_classes = all(source.has_classes for source in filled)

    def batches(self, rows: int) -> list[list[Span]]:
        """All rows in order, about `rows` at a time. Small files share a batch."""
        batches: list[list[Span]] = []
        room = 0
        for source in self.sources:
            for start, stop in source.ranges(rows) if source.count else ():
                if stop - start > room:
                    batches.append([])
                    room = rows
                batches[-1].append(Span(source, start, stop))
                room -= stop - start
        return batches

    def chunks(self, advance: Callable[[int], None]) -> Iterator[tuple[int, Floats]]:
        """All points in the files' own units, a few at a time, each with its first row."""
        for source, first_row in zip(self.sources, self.starts, strict=False):
            for chunk in source.chunks() if source.count else ():
                yield first_row + chunk.start, chunk.points
                advance(len(chunk.points))

    def check_keep(self, keep: Keep) -> None:
        """A percentage that is taken for a count would mark, or drop, nearly all."""
        count = as_keep(keep)
        if isinstance(count, int) and count <= 100 and self.count > 100 * count:
            raise ValueError(
                f"keep={count} is a count, and would leave {count} of {self.count:,} points: "
                f"for {count}% give {count / 100}"
            )

    def check_spared(self, path: PathLike, what: str) -> None:
        if Path(path).resolve() in {source.path.resolve() for source in self.sources}:
            raise ValueError(f"the {what} would replace its own input, {path}")


def _check_paths(paths: Sequence[Path]) -> None:
    if not paths:
        raise ValueError("inputs must name at least one file")
    seen = set()
    for path in paths:
        if path.is_dir():
            raise IsADirectoryError(f"{path} is a folder: name its files, as in {path / '*.laz'}")
        if not path.is_file():
            raise FileNotFoundError(f"{path} is not a file")
        if path.resolve() in seen:
            raise ValueError(f"{path} is given twice")
        seen.add(path.resolve())
