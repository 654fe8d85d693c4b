"""Which points are noise."""

from numpy.typing import ArrayLike

from . import _core
from ._convert import Bools, Floats, Keep, Size, as_keep, as_name, as_points, as_real, as_size, how


def outlier_scores(
    X: ArrayLike,
    q: Size = "auto",
    *,
    metric: str = "euclidean",
    n_jobs: int | None = None,
    progress: bool = False,
) -> Floats:
    """How surely each point is noise.

    A point scores high if it stands alone, belongs to a small island, or lies in formless clutter.
    Sparse surfaces and wires score low. Rotation, translation and unit change nothing.

    Parameters
    ----------
    X : (n, d) array
    q : int or "auto"
        The nearest other points that judge each one; copies count once. `"auto"` is 20, or all the
        points of a smaller cloud.
    metric : str
        As for `NeighborIndex`.
    n_jobs, progress
        The most threads, and whether to draw a bar.

    Returns
    -------
    (n,) array
        Above 1 for an outlier, and NaN for a row that is not finite.
    """
    return scored_outliers(X, q, "auto", metric=metric, n_jobs=n_jobs, progress=progress)[1]


def outliers(
    X: ArrayLike,
    q: Size = "auto",
    *,
    keep: Keep = "auto",
    threshold: float | None = None,
    score: str = "local",
    metric: str = "euclidean",
    n_jobs: int | None = None,
    progress: bool = False,
) -> Bools:
    """Marks the noise.

    Parameters
    ----------
    X : (n, d) array
    q : int or "auto"
        As for `outlier_scores`.
    keep : "auto", int or float
        `"auto"` keeps the scores up to `threshold`. A count, or a share of the finite rows, keeps
        the lowest scores, the lower row at a tie.
    threshold : float, optional
        1 for the local score. For the distance to measure it has the unit of X, and no default.
    score : "local" or "dtm"
        `outlier_scores`, or the plain distance to measure.
    metric : str
        As for `NeighborIndex`.
    n_jobs, progress
        The most threads, and whether to draw a bar.

    Returns
    -------
    (n,) array of bool
        True for each outlier, and for each row that is not finite.

    Examples
    --------
    >>> outliers([[0.0], [1.0], [2.0], [50.0]], 2, keep=3).tolist()
    [False, False, False, True]
    """
    return scored_outliers(X, q, keep, threshold, score, n_jobs, progress, metric)[0]


def scored_outliers(
    X: ArrayLike,
    q: Size,
    keep: Keep,
    threshold: float | None = None,
    score: str = "local",
    n_jobs: int | None = None,
    progress: bool = False,
    metric: str = "euclidean",
) -> tuple[Bools, Floats, float]:
    """The marks, the score of each row, and the score above which none stays."""
    points, count = as_points("X", X), as_size("q", q)
    chosen, metric = choice(keep, threshold, score), as_name("metric", metric, "cosine")
    return _core.outliers(points, count, chosen, metric, how(n_jobs, progress))


def choice(
    keep: Keep, threshold: float | None, score: str
) -> tuple[int | float | None, float | None, str]:
    """The three settings that decide the marks, as the core takes them."""
    limit = None if threshold is None else as_real("threshold", threshold)
    return as_keep(keep), limit, as_name("score", score, "local")
