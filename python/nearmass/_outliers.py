"""Which points are noise."""

from typing import Any

from numpy.typing import ArrayLike

from . import _core
from ._convert import (
    Bools,
    Floats,
    Keep,
    Size,
    as_keep,
    as_name,
    as_points,
    as_real,
    as_size,
    as_vector,
    how,
)

# The crate's `Reason`s, by their numbers.
REASONS = {1: "alone", 2: "apart", 3: "in_clutter", 4: "in_the_air", 5: "sparse"}
SPARSE, WITHOUT_COORDINATES = 5, 6


def outlier_scores(
    X: ArrayLike,
    q: Size = "auto",
    *,
    metric: str = "euclidean",
    viewpoint: ArrayLike | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Floats:
    """How surely each point is noise.

    A point scores high if it stands alone, lies apart with a small group, or lies in formless
    clutter. Sparse surfaces and wires score low. Rotation, translation and unit hardly matter.

    Parameters
    ----------
    X : (n, d) array
    q : int or "auto"
        The nearest other points that judge each one; copies count once. `"auto"` is 20, or all the
        points of a smaller cloud.
    metric : str
        As for `NeighborIndex`.
    viewpoint : (3,) array, optional
        The place from which X was taken, in one scan. Then snow, fog and the veil behind an edge
        score high too. One that the points contradict raises ValueError.
    n_jobs, progress
        The most threads, and whether to draw a bar.

    Returns
    -------
    (n,) array
        Above 1 for an outlier, and NaN for a row that is not finite.
    """
    chosen = choice(q, metric=metric, viewpoint=viewpoint)
    return _core.outliers(as_points("X", X), chosen, how(n_jobs, progress))[0]


def outliers(
    X: ArrayLike,
    q: Size = "auto",
    *,
    keep: Keep = "auto",
    threshold: float | None = None,
    score: str = "local",
    metric: str = "euclidean",
    viewpoint: ArrayLike | None = None,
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
    metric, viewpoint
        As for `outlier_scores`.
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
    chosen = choice(q, keep, threshold, score, metric, viewpoint)
    return _core.outliers(as_points("X", X), chosen, how(n_jobs, progress))[1] != 0


def choice(
    q: Size,
    keep: Keep = "auto",
    threshold: float | None = None,
    score: str = "local",
    metric: str = "euclidean",
    viewpoint: ArrayLike | None = None,
) -> dict[str, Any]:
    """The settings that decide the marks, checked and as the core takes them."""
    place = None if viewpoint is None else as_vector("viewpoint", viewpoint).tolist()
    if place is not None and len(place) != 3:
        raise ValueError(f"viewpoint must have 3 finite coordinates, got {place}")
    chosen = {
        "q": as_size("q", q),
        "keep": as_keep(keep),
        "threshold": None if threshold is None else as_real("threshold", threshold),
        "score": as_name("score", score, "local"),
        "metric": as_name("metric", metric, "cosine"),
        "viewpoint": place,
        "insists": True,
    }
    _core.check_choice(chosen)
    return chosen
