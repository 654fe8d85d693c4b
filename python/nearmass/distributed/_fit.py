"""The fits on a Dask array."""

from typing import Any

import dask.array as da
from numpy.typing import ArrayLike

from .. import _core
from .._convert import Keep, Seed, Size, as_keep
from ..shape._fit import settings
from ..shape._models import Balls, Ellipsoids
from ._arrays import on_workers


def kpdtm(
    X: da.Array,
    *,
    k: Size = "auto",
    q: Size = "auto",
    keep: Keep = "auto",
    max_iter: int | None = None,
    n_init: int = 1,
    init: str | ArrayLike = "auto",
    random_state: Seed = None,
    n_jobs: int | None = 1,
    progress: bool = False,
    part_size: int | None = None,
) -> Balls:
    """`nearmass.kpdtm(X)`, up to rounding, with the points left on the workers.

    Parameters
    ----------
    X : (n, d) Dask array
        The points, in any order and chunking.
    k, q, keep, max_iter, n_init, init, random_state, progress
        As for `nearmass.kpdtm`.
    n_jobs : int or None
        The threads of each task.
    part_size : int or None
        The most points of a part; by default it follows from the workers' memory.

    Returns
    -------
    Balls
        An ordinary model whose `labels` are empty. `evaluate` applies it to the points.
    """
    chosen = settings("kpdtm", k, q, max_iter, n_init, init, random_state)
    return Balls(_fit(X, chosen, keep, n_jobs, progress, part_size))


def kplm(
    X: da.Array,
    *,
    k: Size = "auto",
    q: Size = "auto",
    keep: Keep = "auto",
    max_iter: int | None = None,
    n_init: int = 1,
    init: str | ArrayLike = "auto",
    random_state: Seed = None,
    n_jobs: int | None = 1,
    progress: bool = False,
    part_size: int | None = None,
) -> Ellipsoids:
    """`nearmass.kplm(X)`, up to rounding, with the points left on the workers.

    Parameters
    ----------
    X, k, q, keep, max_iter, n_init, init, random_state, n_jobs, progress, part_size
        As for `kpdtm`.

    Returns
    -------
    Ellipsoids
        An ordinary model whose `labels` are empty. `evaluate` applies it to the points.
    """
    chosen = settings("kplm", k, q, max_iter, n_init, init, random_state)
    return Ellipsoids(_fit(X, chosen, keep, n_jobs, progress, part_size))


def _fit(
    X: da.Array,
    chosen: dict[str, Any],
    keep: Keep,
    n_jobs: int | None,
    progress: bool,
    part_size: int | None,
) -> _core.Model:
    amount = as_keep(keep)
    with on_workers(X, n_jobs, progress, part_size) as (workers, chunks, _):
        return workers.core.fit(chunks, chosen, amount, False, workers.how())[0]
