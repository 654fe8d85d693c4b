"""What the nearest points say about each place: how far they are, and what shape they have."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from . import _core
from ._convert import Floats, Size, as_count, as_points, as_queries, as_size, as_vector, how
from ._neighbors import NeighborIndex


def dtm(
    X: ArrayLike,
    q: int | None = None,
    queries: ArrayLike | None = None,
    *,
    mass: float | None = None,
    weights: ArrayLike | None = None,
    exponent: float = 2,
    metric: str = "euclidean",
    boxsize: ArrayLike | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Floats:
    """The distance to measure: the root mean square distance to the q nearest points.

    GUDHI calls our `q` k, and our `exponent` q.

    Parameters
    ----------
    X : (n, d) array
    q : int
        The number of neighbours. Give this or `mass`. With `weights` it means `mass = q / n`.
    queries : (m, d) array, optional
        By default X, and a point then counts itself among its q.
    mass : float
        A share in (0, 1] of the total weight, whose last neighbour counts in part.
    weights : (n,) array, optional
    exponent : float
        That of the power mean.
    metric, boxsize
        As for `NeighborIndex`.
    n_jobs, progress
        The most threads, and whether to draw a bar.

    Returns
    -------
    (m,) array

    Examples
    --------
    >>> dtm([[0.0], [1.0], [3.0]], 2).round(3).tolist()
    [0.707, 0.707, 1.414]
    """
    index = NeighborIndex(X, metric=metric, boxsize=boxsize, n_jobs=n_jobs, progress=progress)
    return index.dtm(q, queries, mass=mass, weights=weights, exponent=exponent, progress=progress)


def local_moments(
    X: ArrayLike,
    q: int,
    queries: ArrayLike | None = None,
    *,
    n_jobs: int | None = None,
    progress: bool = False,
) -> tuple[Floats, Floats]:
    """The mean and the variance of the q points nearest to each query.

    Parameters
    ----------
    X : (n, d) array
    q : int
    queries : (m, d) array, optional
        By default X, and a point then counts itself among its q.
    n_jobs, progress
        The most threads, and whether to draw a bar.

    Returns
    -------
    means : (m, d) array
    variances : (m,) array
        The mean squared distance of the neighbours to their mean.
    """
    points, q = as_points("X", X), as_count("q", q)
    return _core.local_moments(points, q, as_queries(queries), how(n_jobs, progress))


@dataclass(frozen=True, eq=False)
class LocalGeometry:
    """What `local_geometry` returns.

    The three features are those of Weinmann, Jutzi and Mallet, from the three largest eigenvalues;
    one that the dimension lacks is 0. They add up to 1, or are all 0 where the neighbours coincide.
    """

    means: Floats
    """(m, d): the mean of each query's neighbours."""
    eigenvalues: Floats
    """(m, d): those of their covariance (divided by q), descending."""
    normals: Floats
    """(m, d): the unit eigenvector of the least eigenvalue."""
    linearity: Floats
    """(m,): (l1 - l2) / l1, near 1 on a wire or an edge."""
    planarity: Floats
    """(m,): (l2 - l3) / l1, near 1 on a surface."""
    scattering: Floats
    """(m,): l3 / l1, near 1 in foliage or fog."""


def local_geometry(
    X: ArrayLike,
    q: Size = "auto",
    queries: ArrayLike | None = None,
    *,
    viewpoint: ArrayLike | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> LocalGeometry:
    """Normals and eigenvalue features, from the q points nearest to each query.

    Parameters
    ----------
    X : (n, d) array
    q : int or "auto"
        `"auto"` is 20, or all the points of a smaller cloud. In 3-D it widens a neighbourhood that
        is only a piece of one scan line, until it shows the surface. A wire stays a line.
    queries : (m, d) array, optional
        By default X, and a point then counts itself among its q.
    viewpoint : (d,) array, optional
        The place of the scanner, which the normals then face. Without it, the last coordinate of
        a normal that is not zero is positive.
    n_jobs, progress
        The most threads, and whether to draw a bar.

    Returns
    -------
    LocalGeometry

    Examples
    --------
    >>> local_geometry([[0, 0, 5], [1, 0, 5], [0, 1, 5]], viewpoint=[0, 0, 0]).normals[0].tolist()
    [0.0, 0.0, -1.0]
    """
    points, count = as_points("X", X), as_size("q", q)
    scanner = None if viewpoint is None else as_vector("viewpoint", viewpoint).tolist()
    fields = _core.local_geometry(
        points, count, as_queries(queries), scanner, how(n_jobs, progress)
    )
    return LocalGeometry(*fields)
