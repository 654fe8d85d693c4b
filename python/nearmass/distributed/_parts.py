"""Moves points from chunks, in any order, to parts that are compact in space, and results back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from dask.delayed import Delayed

from .. import _core
from .._convert import Floats, Ints, as_points
from ._work import Mail, Sized, Work, task

type Sides = list[list[float]]

_LEAST_SAMPLE = 1024
_ROWS_PER_SAMPLE = 512
_PLAINLY_USABLE = 1e144


@dataclass
class Part(Sized):
    """Some finite points of the cloud."""

    points: Floats
    rows: Ints
    """Their rows in the whole cloud, ascending."""


@dataclass
class Values(Sized):
    """A value for some rows of the cloud, which ascend."""

    values: Floats
    rows: Ints


@dataclass
class Parts:
    """A cloud's finite points, in parts that the workers hold. None is empty."""

    parts: list[Delayed]
    sizes: list[int]
    boxes: list[Sides]
    chunk_rows: list[int]
    """The rows of each chunk that the points came from."""
    dim: int

    @property
    def count(self) -> int:
        return sum(self.sizes)

    @property
    def chunk_starts(self) -> list[int]:
        """The first row of each chunk, and then the number of rows."""
        return [0, *accumulate(self.chunk_rows)]


@dataclass
class _Sample:
    points: Floats
    weight: float
    chunk_rows: int


def divide(chunks: Sequence[Delayed], work: Work, must_be_finite: bool) -> Parts:
    """Shares out the rows of (m, d) chunks. Each chunk is computed twice."""
    samples: list[_Sample] = work.fetch("sampling", [task(_sample, chunk) for chunk in chunks])
    chunk_rows = [sample.chunk_rows for sample in samples]
    points = np.concatenate([sample.points for sample in samples])
    weights = np.concatenate([np.full(len(sample.points), sample.weight) for sample in samples])
    count, dim = round(weights.sum()), points.shape[1]
    splits = _core.partition(points, weights, math.ceil(count / work.part_size(count, dim)))

    senders = [
        task(_share_out, chunk, splits, first_row, must_be_finite)
        for chunk, first_row in zip(chunks, accumulate([0, *chunk_rows]), strict=False)
    ]
    foreseen = [list(_share_out(one.points, splits, 0, False).letters) for one in samples]
    inboxes = work.exchange("dividing", senders, foreseen)
    joins = [task(joined, *inboxes[number]) for number in sorted(inboxes)]
    parts, extents = work.keep_and_describe("joining", joins, _extent)
    return Parts(parts, [size for size, _ in extents], [box for _, box in extents], chunk_rows, dim)


def by_chunk(values: Sequence[Delayed], parts: Parts, work: Work) -> list[Delayed]:
    """Each part's `Values`, as an array for each chunk. Rows that are in no part get NaN."""
    starts = parts.chunk_starts
    inboxes = work.exchange("sorting", [task(_to_chunks, each, starts) for each in values])
    return [
        task(_in_row_order, start, stop, *inboxes[number])
        for number, (start, stop) in enumerate(pairwise(starts))
    ]


def joined(*shares: Part) -> Part:
    return Part(
        np.concatenate([share.points for share in shares]),
        np.concatenate([share.rows for share in shares]),
    )


def _sample(chunk: Any) -> _Sample:
    rows = len(chunk)
    size = min(rows, max(_LEAST_SAMPLE, rows // _ROWS_PER_SAMPLE))
    points = as_points("X", chunk[np.random.default_rng(0).choice(rows, size, replace=False)])
    # A coordinate that is not finite, or is too large, is dealt with where its row is known.
    return _Sample(
        points[(np.abs(points) < _PLAINLY_USABLE).all(axis=1)], rows / max(size, 1), rows
    )


def _share_out(chunk: Any, splits: Any, first_row: int, must_be_finite: bool) -> Mail:
    shares = _core.share_out(splits, as_points("X", chunk), first_row, must_be_finite)
    return Mail({number: Part(*share) for number, share in enumerate(shares) if len(share[1])})


def _extent(part: Part) -> tuple[int, Sides]:
    return len(part.rows), _core.bounds(part.points)


def _to_chunks(each: Values, starts: list[int]) -> Mail:
    spans = enumerate(pairwise(np.searchsorted(each.rows, starts)))
    # Copies, since a view would keep the whole part in memory.
    return Mail(
        {
            number: Values(each.values[first:last].copy(), each.rows[first:last].copy())
            for number, (first, last) in spans
            if first < last
        }
    )


def _in_row_order(start: int, stop: int, *letters: Values) -> Floats:
    values = np.full(stop - start, np.nan)
    for letter in letters:
        values[letter.rows - start] = letter.values
    return values
