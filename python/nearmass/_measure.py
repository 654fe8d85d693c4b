"""The distance to measure, and the outliers that it reveals."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import _core
from ._convert import Bools, Floats, Keep, as_count, as_keep, as_points, as_queries, how
from ._neighbors import NeighborIndex

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


def dtm(
    X: ArrayLike,
    q: int | None = None,
    queries: ArrayLike | None = None,
    *,
    mass: float | None = None,
    weights: ArrayLike | None = None,
    exponent: float = 2,
    boxsize: ArrayLike | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Floats:
    """The distance to measure: the root mean square distance to the q nearest points.

    With `queries=None` the queries are X, and a point counts itself among its q. Give `q`, or
    `mass`: a share in (0, 1] of the total weight, whose last neighbour counts in part. With
    `weights`, `q` means `mass = q / n`. `exponent` is that of the power mean.

    GUDHI calls our `q` k, and our `exponent` q.

    >>> dtm([[0.0], [1.0], [3.0]], 2).round(3).tolist()
    [0.707, 0.707, 1.414]
    """
    index = NeighborIndex(X, boxsize=boxsize, n_jobs=n_jobs, progress=progress)
    return index.dtm(q, queries, mass=mass, weights=weights, exponent=exponent, progress=progress)


def local_moments(
    X: ArrayLike,
    q: int,
    queries: ArrayLike | None = None,
    *,
    n_jobs: int | None = None,
    progress: bool = False,
) -> tuple[Floats, Floats]:
    """The mean (m, d) and the variance (m,) of the q points nearest to each query."""
    points, q = as_points("X", X), as_count("q", q)
    return _core.local_moments(points, q, as_queries(queries), how(n_jobs, progress))


def outliers(
    X: ArrayLike,
    q: int = 20,
    *,
    keep: Keep = "auto",
    n_jobs: int | None = None,
    progress: bool = False,
) -> Bools:
    """True for each outlier, and for each row that is not finite.

    The points of lowest distance to measure stay, the lower index at a tie. `keep` is their
    count, their share of the finite rows, or `"auto"`: all but those above both three times the
    median and the best split of the values into two classes.

    >>> outliers([[0.0], [1.0], [2.0], [50.0]], 2, keep=3).tolist()
    [False, False, False, True]
    """
    return scored_outliers(X, q, keep, n_jobs, progress)[0]


def scored_outliers(
    X: ArrayLike, q: int, keep: Keep, n_jobs: int | None = None, progress: bool = False
) -> tuple[Bools, Floats, float]:
    """The marks, the distance to measure of each row, and its largest value that stays."""
    return _core.outliers(as_points("X", X), as_count("q", q), as_keep(keep), how(n_jobs, progress))
