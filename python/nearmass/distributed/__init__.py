"""The measures and fits of a cloud that is larger than one machine, on Dask.

Each function takes an (n, d) Dask array in any chunking and any order of rows, and gives the
result of one machine. The points are cut into parts that are compact in space. That and the
search are done at once, on the current scheduler, and a chunk may be computed twice.
"""

from typing import Any

import numpy as np

from .. import _core
from .._convert import Keep, Size, as_count, as_points, as_size
from .._extras import needs
from .._outliers import choice
from ..shape._models import Model

with needs("distributed"):
    import dask.array as da
    import distributed as _  # noqa: F401

from ._arrays import divided, like_rows_of, whole_rows
from ._fit import kpdtm, kplm
from ._parts import by_chunk
from ._scores import chunk_marks, dtm_values, scored
from ._work import task

__all__ = ["dtm", "evaluate", "kpdtm", "kplm", "outliers"]


def dtm(
    X: da.Array,
    q: int,
    *,
    part_size: int | None = None,
    n_jobs: int | None = 1,
    progress: bool = False,
) -> da.Array:
    """`nearmass.dtm(X, q)`.

    Parameters
    ----------
    X : Dask array of shape (n, d)
    q : int
        The neighbours of each point, itself included.
    part_size : int, optional
        About the most points of a part. By default it suits the workers' number and memory.
    n_jobs : int or None
        The threads of each task.
    progress : bool
        Whether to draw a bar.

    Returns
    -------
    Dask array of shape (n,)
        With the chunks of the rows of X.
    """
    q = as_count("q", q)
    with divided(X, n_jobs, progress, part_size, q=q) as (parts, work):
        values = by_chunk(dtm_values(parts, q, work), parts, work)
    return like_rows_of(X, values, parts, np.float64)


def outliers(
    X: da.Array,
    q: Size = "auto",
    *,
    keep: Keep = "auto",
    threshold: float | None = None,
    score: str = "local",
    part_size: int | None = None,
    n_jobs: int | None = 1,
    progress: bool = False,
) -> da.Array:
    """`nearmass.outliers(X, q, ...)`.

    Parameters
    ----------
    X : Dask array of shape (n, d)
    q, keep, threshold, score
        As in `nearmass.outliers`.
    part_size, n_jobs, progress
        As in `dtm`.

    Returns
    -------
    Dask array of shape (n,)
        True for each outlier, and for each row that is not finite.
    """
    planned = as_size("q", q) or _core.DEFAULT_Q
    _core.fixed_threshold(choice(keep, threshold, score))  # Checks them before the work.
    with divided(X, n_jobs, progress, part_size, must_be_finite=False, q=planned) as (parts, work):
        values, cut = scored(parts, q, keep, threshold, score, work)
        chunks = zip(by_chunk(values, parts, work), parts.chunk_starts, strict=False)
    marks = [task(chunk_marks, chunk, first_row, cut) for chunk, first_row in chunks]
    return like_rows_of(X, marks, parts, np.bool_)


def evaluate(model: Model, X: da.Array, *, n_jobs: int | None = 1) -> da.Array:
    """`model(X)`, computed only when asked for.

    Parameters
    ----------
    model : Balls or Ellipsoids
    X : Dask array of shape (n, d)
    n_jobs : int or None
        The threads of each task.

    Returns
    -------
    Dask array of shape (n,)
        With the chunks of the rows of X.
    """
    if not isinstance(model, Model):
        raise TypeError(f"model must be Balls or Ellipsoids, got {type(model).__name__}")
    rows = whole_rows(X)
    model(np.empty((0, rows.shape[1])))  # Checks the dimension now.
    values: da.Array = rows.map_blocks(_values, model, n_jobs, drop_axis=1, meta=np.empty(0))
    return values


def _values(block: Any, model: Model, n_jobs: int | None) -> Any:
    return model(as_points("X", block), n_jobs=n_jobs)
