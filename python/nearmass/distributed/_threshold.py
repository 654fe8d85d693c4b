"""The cut between signal and outliers, from histograms: no process sees all the values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import dask
import numpy as np
from dask.delayed import Delayed, delayed

from .. import _core
from .._convert import Bools, Floats, Ints
from ._halo import Extents, tile_scores

# A bin holds the floats that differ only in these low bits: 3e-5 of their value.
_BIN_BITS = 37
_FAN_IN = 8


def tile_marks(
    tiles: Sequence[Delayed], extents: Extents, q: int, keep: int | float | None, n_jobs: int | None
) -> tuple[list[Delayed], list[Delayed], float]:
    """The marks and the values of each tile, and the largest value that stays."""
    total = int(extents.counts.sum())
    count = _core.keep_count(keep, total) if total >= q else None
    scores = dask.persist(*tile_scores(tiles, extents, q, n_jobs))
    bins, sizes = _histogram(scores, _bins)
    if count is None:
        middles = np.where(bins == 0, 0, (bins << _BIN_BITS) + (1 << (_BIN_BITS - 1))).view(
            np.float64
        )
        limit = _core.auto_threshold(middles, sizes.astype(np.float64))
        count = int(sizes[middles <= limit].sum())

    last = np.searchsorted(np.cumsum(sizes), count)
    bits, copies = _histogram(scores, _bits_in, bins[last])
    place = np.searchsorted(np.cumsum(copies), count - sizes[:last].sum())
    threshold = float(bits.view(np.float64)[place])
    # Of the points at the threshold, the earliest stay.
    tied = dask.compute(*(delayed(_equal)(part, threshold) for part in scores))
    quotas = count - sizes[:last].sum() - copies[:place].sum() - np.cumsum([0, *tied[:-1]])
    marks = [
        delayed(_marks)(part, threshold, max(int(quota), 0))
        for part, quota in zip(scores, quotas, strict=True)
    ]
    return marks, list(scores), threshold


def _histogram(
    scores: Sequence[Delayed], keys: Callable[..., Ints], *arguments: Any
) -> tuple[Ints, Ints]:
    """The distinct keys of all tiles, ascending, and how often each occurs."""
    parts = [delayed(_tally)(part, keys, *arguments) for part in scores]
    while len(parts) > 1:
        parts = [delayed(_add)(*parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)]
    distinct, counts = parts[0].compute()
    return distinct, counts


def _tally(scores: Floats, keys: Callable[..., Ints], *arguments: Any) -> tuple[Ints, Ints]:
    # These floats are not negative, so their bits sort as they do.
    return np.unique(keys(scores[~np.isnan(scores)].view(np.int64), *arguments), return_counts=True)


def _add(*parts: tuple[Ints, Ints]) -> tuple[Ints, Ints]:
    keys, counts = map(np.concatenate, zip(*parts, strict=True))
    distinct, places = np.unique(keys, return_inverse=True)
    return distinct, np.bincount(places, counts, len(distinct)).astype(np.int64)


def _bins(bits: Ints) -> Ints:
    return bits >> _BIN_BITS


def _bits_in(bits: Ints, number: int) -> Ints:
    return bits[bits >> _BIN_BITS == number]


def _equal(scores: Floats, value: float) -> int:
    return int((scores == value).sum())


def _marks(scores: Floats, threshold: float, quota: int) -> Bools:
    marks = ~(scores < threshold)
    marks[np.flatnonzero(scores == threshold)[:quota]] = False
    return marks
