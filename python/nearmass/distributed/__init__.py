"""The measures and fits of a cloud that is larger than one machine, on Dask.

Each function takes an (n, d) Dask array in any chunking and any order of rows, and gives the
result of one machine. The points are cut into parts that are compact in space. That and the
search are done at once, on the current scheduler.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._convert import Bools, Floats, Keep, Size, as_count, as_points
from .._extras import needs
from .._outliers import choice
from ..shape._models import Model

with needs("distributed"):
    import dask.array as da
    import distributed as _  # noqa: F401

from ._arrays import like_rows_of, on_workers, whole_rows
from ._fit import kpdtm, kplm
from ._workers import task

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
    with on_workers(X, n_jobs, progress, part_size, q) as (workers, chunks, lengths):
        values = workers.core.dtm(chunks, q, workers.how())
    return like_rows_of(X, [task(_floats, table) for table in values], lengths, np.float64)


def outliers(
    X: da.Array,
    q: Size = "auto",
    *,
    keep: Keep = "auto",
    threshold: float | None = None,
    score: str = "local",
    viewpoint: ArrayLike | None = None,
    part_size: int | None = None,
    n_jobs: int | None = 1,
    progress: bool = False,
) -> da.Array:
    """`nearmass.outliers(X, q, ...)`.

    Parameters
    ----------
    X : Dask array of shape (n, d)
    q, keep, threshold, score, viewpoint
        As in `nearmass.outliers`.
    part_size, n_jobs, progress
        As in `dtm`.

    Returns
    -------
    Dask array of shape (n,)
        True for each outlier, and for each row that is not finite.
    """
    chosen = choice(q, keep, threshold, score, viewpoint=viewpoint)
    planned = chosen["q"] or _core.DEFAULT_Q
    with on_workers(X, n_jobs, progress, part_size, planned) as (workers, chunks, lengths):
        scores, cuts, *_ = workers.core.outliers(chunks, chosen, workers.how())
    marks = [task(_marks, *pair) for pair in zip(scores, cuts, strict=True)]
    return like_rows_of(X, marks, lengths, np.bool_)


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


def _floats(table: _core.Table) -> Floats:
    return table.to_bytes().view(np.float64)


def _marks(scores: _core.Table, cut: tuple[int, float, int]) -> Bools:
    return scores.marks(cut)[1] != 0
