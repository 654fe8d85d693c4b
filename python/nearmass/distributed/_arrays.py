"""Between Dask arrays and parts."""

import math
import operator
import uuid
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, pairwise
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from .._convert import Floats, as_count, as_points, how
from .._core import DEFAULT_Q
from .._progress import Meter
from ._cluster import part_sizes
from ._parts import Parts, divide
from ._work import Work, task

# Chunks are joined up to this many coordinates: a task for each tiny one would cost more than
# the search.
_CHUNK_VALUES = 1_500_000


def whole_rows(X: da.Array) -> da.Array:
    if not isinstance(X, da.Array):
        raise TypeError(f"X must be a Dask array, got {type(X).__name__}")
    if X.ndim != 2:
        raise ValueError(f"X must have shape (n, d), got {X.shape}: reshape it")
    rows: da.Array = X if X.numblocks[1] == 1 else X.rechunk({1: -1})
    return rows


@contextmanager
def divided(
    X: da.Array,
    n_jobs: int | None,
    progress: bool,
    part_size: int | None,
    must_be_finite: bool = True,
    q: int = DEFAULT_Q,
) -> Iterator[tuple[Parts, Work]]:
    """The parts of an array, and how to work on them. Without a `part_size`, q helps to set it."""
    how(n_jobs)  # Checks it before the work.
    size = None if part_size is None else as_count("part_size", part_size)
    rows = whole_rows(X)
    chunks = list(rows.to_delayed().ravel())
    with Meter(progress) as meter:
        work = Work(n_jobs, part_sizes(q) if size is None else lambda *_: size, meter)
        if _has_known_rows(rows):
            most_rows = min(_CHUNK_VALUES // max(rows.shape[1], 1), size or math.inf)
            groups = _groups(chunks, rows.chunks[0], most_rows)
            # Joined chunks are kept, so that their many tasks are not done a second time.
            joins = [task(_stacked, *group) for group in groups if len(group) > 1]
            joined = work.keep("reading", joins)
            chunks = [joined.pop(0) if len(group) > 1 else group[0] for group in groups]
        parts = divide(chunks, work, must_be_finite)
        chunks.clear()
        yield parts, work


def like_rows_of(X: da.Array, chunks: Sequence[Delayed], parts: Parts, dtype: type) -> da.Array:
    """The results for the chunks that `divided` read, as one array with the chunks of X."""
    sizes = X.chunks[0] if _has_known_rows(X) else tuple(parts.chunk_rows)
    name, starts, slices = f"nearmass-{uuid.uuid4().hex}", parts.chunk_starts, {}
    # Each chunk of X lies within one of those, so a slice serves, at half the cost of `rechunk`.
    for number, (start, stop) in enumerate(pairwise([0, *accumulate(sizes)])):
        holder = bisect_right(starts, start, hi=len(chunks)) - 1
        rows = slice(start - starts[holder], stop - starts[holder])
        slices[name, number] = (operator.getitem, chunks[holder].key, rows)
    graph = HighLevelGraph.from_collections(name, slices, dependencies=chunks)
    return da.Array(graph, name, (sizes,), meta=np.empty(0, dtype))


def _has_known_rows(X: da.Array) -> bool:
    return not math.isnan(X.shape[0])


def _groups(chunks: list[Delayed], sizes: Sequence[int], most_rows: float) -> list[list[Delayed]]:
    """Runs of chunks that have at most so many rows together, or else are one chunk."""
    groups: list[list[Delayed]] = []
    room = -1.0
    for chunk, size in zip(chunks, sizes, strict=True):
        if size > room:
            groups.append([])
            room = most_rows
        groups[-1].append(chunk)
        room -= size
    return groups


def _stacked(*chunks: Any) -> Floats:
    return np.concatenate([as_points("X", chunk) for chunk in chunks])
