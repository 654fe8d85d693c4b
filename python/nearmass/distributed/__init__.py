"""The exact distance to measure of a cloud that is larger than one machine, on Dask.

Each function takes an (n, d) Dask array in any chunking, and returns a Dask array with the same
chunks of rows. Chunks that are compact in space, such as tiles, exchange the fewest points.
`dtm` and `outliers` do most of their work at once, on the current scheduler. Each task uses
`n_jobs` threads.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._convert import Keep, as_count, as_keep, as_points
from .._extras import needs
from .._models import Model
from .._progress import steps

with needs("distributed"):
    import dask.array as da
    from dask.delayed import Delayed

from ._halo import survey, tile_scores
from ._threshold import tile_marks

__all__ = ["dtm", "evaluate", "outliers"]


def dtm(X: da.Array, q: int, *, n_jobs: int | None = 1, progress: bool = False) -> da.Array:
    """`nearmass.dtm(X, q)`."""
    tiles, q = _tiles(X), as_count("q", q)
    with steps(4, progress) as show:
        show("reading", 0)
        extents = survey(tiles, must_be_finite=True)
        show("searching", 1)
        return _joined(tile_scores(tiles, extents, q, n_jobs), extents.rows, np.float64)


def outliers(
    X: da.Array, q: int = 20, *, keep: Keep = "auto", n_jobs: int | None = 1, progress: bool = False
) -> da.Array:
    """`nearmass.outliers(X, q, keep=keep)`. The automatic threshold comes from a fine histogram."""
    tiles, q, amount = _tiles(X), as_count("q", q), as_keep(keep)
    with steps(4, progress) as show:
        show("reading", 0)
        extents = survey(tiles, must_be_finite=False)
        show("searching", 1)
        marks, _, _ = tile_marks(tiles, extents, q, amount, n_jobs)
    return _joined(marks, extents.rows, np.bool_)


def evaluate(model: Model, X: da.Array, *, n_jobs: int | None = 1) -> da.Array:
    """`model(X)`."""
    if not isinstance(model, Model):
        raise TypeError(f"model must be Balls or Ellipsoids, got {type(model).__name__}")
    rows = _whole_rows(X)
    model(np.empty((0, rows.shape[1])))  # Checks the dimension now.
    values: da.Array = rows.map_blocks(_values, model, n_jobs, drop_axis=1, meta=np.empty(0))
    return values


def _values(block: Any, model: Model, n_jobs: int | None) -> Any:
    return model(as_points("X", block), n_jobs=n_jobs)


def _whole_rows(X: da.Array) -> da.Array:
    if not isinstance(X, da.Array):
        raise TypeError(f"X must be a Dask array, got {type(X).__name__}")
    if X.ndim != 2:
        raise ValueError(f"X must have shape (n, d), got {X.shape}: reshape it")
    rows: da.Array = X if X.numblocks[1] == 1 else X.rechunk({1: -1})
    return rows


def _tiles(X: da.Array) -> list[Delayed]:
    return list(_whole_rows(X).to_delayed().ravel())


def _joined(parts: Sequence[Delayed], rows: Sequence[int], dtype: type) -> da.Array:
    arrays = [da.from_delayed(part, (size,), dtype) for part, size in zip(parts, rows, strict=True)]
    joined: da.Array = da.concatenate(arrays)
    return joined
