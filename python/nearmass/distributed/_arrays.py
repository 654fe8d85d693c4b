"""Between Dask arrays and the chunks of a cloud."""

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

from .. import _core
from .._convert import as_count, as_points, how
from .._progress import Meter
from .._workers import Advance, Answer, Call, Kept, batched
from ._workers import DaskWorkers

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
def on_workers(
    X: da.Array, n_jobs: int | None, progress: bool, part_size: int | None, q: int = _core.DEFAULT_Q
) -> Iterator[tuple[DaskWorkers, list[Kept], list[int]]]:
    """The workers, the array as chunks that they keep, and the rows of each chunk."""
    how(n_jobs)  # Checks it before the work.
    size = None if part_size is None else as_count("part_size", part_size)
    rows = whole_rows(X)
    blocks = list(rows.to_delayed().ravel())
    groups = [[block] for block in blocks]
    if _has_known_rows(rows):
        most_rows = min(_CHUNK_VALUES // max(rows.shape[1], 1), size or math.inf)
        groups = batched(zip(blocks, rows.chunks[0], strict=True), most_rows)
    with Meter(progress) as meter:
        workers = DaskWorkers(n_jobs, meter)
        read = workers.run("reading", [Call(_chunk, group) for group in groups])
        lengths, chunks = [length for length, _ in read], [chunk for _, (chunk,) in read]
        del read
        workers.plan(sum(lengths), rows.shape[1], q, part_size=size)
        yield workers, chunks, lengths


def like_rows_of(
    X: da.Array, chunks: Sequence[Delayed], lengths: Sequence[int], dtype: type
) -> da.Array:
    """The results for the chunks of `on_workers`, as one array with the chunks of X."""
    sizes = X.chunks[0] if _has_known_rows(X) else tuple(lengths)
    name, starts, slices = f"nearmass-{uuid.uuid4().hex}", [0, *accumulate(lengths)], {}
    # Each chunk of X lies within one of those, so a slice serves, at half the cost of `rechunk`.
    for number, (start, stop) in enumerate(pairwise([0, *accumulate(sizes)])):
        holder = bisect_right(starts, start, hi=len(chunks)) - 1
        rows = slice(start - starts[holder], stop - starts[holder])
        slices[name, number] = (operator.getitem, chunks[holder].key, rows)
    graph = HighLevelGraph.from_collections(name, slices, dependencies=chunks)
    return da.Array(graph, name, (sizes,), meta=np.empty(0, dtype))


def _has_known_rows(X: da.Array) -> bool:
    return not math.isnan(X.shape[0])


def _chunk(blocks: Sequence[Any], _: Advance) -> Answer[_core.Table]:
    points = np.concatenate([as_points("X", block) for block in blocks])
    return len(points), [_core.Table.of_chunk(points, how(1))]
