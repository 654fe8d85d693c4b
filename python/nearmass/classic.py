"""The call forms of the literature's notebooks, with random starts.

`sig` is the count of points that are kept, and `colors` are the labels. Without a `random_state`,
`random.seed` decides the starts of a fit and `numpy.random.seed` the sample, as in the notebooks.
"""

import random
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from . import _core, datasets
from ._convert import Floats, Ints, Seed, as_count, as_points, as_real, how
from ._measure import dtm, local_moments
from .shape._fit import settings
from .shape._models import Balls, Ellipsoids

if TYPE_CHECKING:
    from matplotlib.patches import Ellipse

__all__ = [
    "DTM",
    "SampleOnCircle",
    "Trace_balls",
    "Trace_ellipses",
    "kPDTM",
    "kPLM",
    "mean_var",
    "optima_for_kPDTM",
    "optima_for_kPLM",
]


def DTM(X: ArrayLike, query_pts: ArrayLike, q: int) -> Floats:
    """The distance to measure at the query points.

    Parameters
    ----------
    X : (n, d) array
        The points.
    query_pts : (m, d) array
        Where the function is wanted.
    q : int
        The number of neighbours.

    Returns
    -------
    (m,) array
        Its values.
    """
    return dtm(X, q, query_pts)


def mean_var(X: ArrayLike, x: ArrayLike, q: int, kdt: object = None) -> tuple[Floats, Floats]:
    """The mean and variance of the q points nearest to each row of x.

    Parameters
    ----------
    X : (n, d) array
        The points.
    x : (m, d) array
        The queries.
    q : int
        The number of neighbours.
    kdt : object
        Ignored.

    Returns
    -------
    means, variances : arrays
        Of shapes (m, d) and (m,).
    """
    return local_moments(X, q, x)


def optima_for_kPDTM(
    X: ArrayLike,
    q: int,
    k: int,
    sig: int,
    iter_max: int = 10,
    nstart: int = 1,
    random_state: Seed = None,
) -> tuple[Floats, Floats, Floats, Ints, float]:
    """Fits the trimmed k-PDTM.

    Parameters
    ----------
    X : (n, d) array
        The points.
    q, k, sig : int
        The neighbours of a centre, the most centres, and the points that are kept.
    iter_max, nstart : int
        The most passes of a start, and the number of starts.
    random_state : None, int or Generator
        The seed of the starts; by default it is drawn from `random`.

    Returns
    -------
    centers, means, variances, colors, cost
        As the attributes of `Balls`.
    """
    return _of_balls(Balls(_fit("kpdtm", X, q, k, sig, iter_max, nstart, random_state)))


def kPDTM(
    X: ArrayLike,
    query_pts: ArrayLike,
    q: int,
    k: int,
    sig: int,
    iter_max: int = 10,
    nstart: int = 1,
    random_state: Seed = None,
) -> tuple[Floats, Floats, Floats, Floats, Ints, float]:
    """Fits the trimmed k-PDTM, and evaluates it.

    Parameters
    ----------
    query_pts : (m, d) array
        Where the function is wanted.
    X, q, k, sig, iter_max, nstart, random_state
        As for `optima_for_kPDTM`.

    Returns
    -------
    values, centers, means, variances, colors, cost
        The values at the query points, then all that `optima_for_kPDTM` returns.
    """
    model = Balls(_fit("kpdtm", X, q, k, sig, iter_max, nstart, random_state))
    return model(query_pts), *_of_balls(model)


def optima_for_kPLM(
    X: ArrayLike,
    q: int,
    k: int,
    sig: int,
    iter_max: int = 10,
    nstart: int = 1,
    random_state: Seed = None,
) -> tuple[Floats, Floats, Floats, Floats, Ints, float]:
    """Fits the trimmed k-PLM.

    Parameters
    ----------
    X, q, k, sig, iter_max, nstart, random_state
        As for `optima_for_kPDTM`.

    Returns
    -------
    centers, Sigma, means, weights, colors, cost
        As the attributes of `Ellipsoids`; `Sigma` are the covariances.
    """
    return _of_ellipsoids(Ellipsoids(_fit("kplm", X, q, k, sig, iter_max, nstart, random_state)))


def kPLM(
    X: ArrayLike,
    query_pts: ArrayLike,
    q: int,
    k: int,
    sig: int,
    iter_max: int = 10,
    nstart: int = 1,
    random_state: Seed = None,
) -> tuple[Floats, Floats, Floats, Floats, Floats, Ints, float]:
    """Fits the trimmed k-PLM, and evaluates it.

    Parameters
    ----------
    query_pts : (m, d) array
        Where the function is wanted.
    X, q, k, sig, iter_max, nstart, random_state
        As for `optima_for_kPDTM`.

    Returns
    -------
    values, centers, Sigma, means, weights, colors, cost
        The values at the query points, then all that `optima_for_kPLM` returns.
    """
    model = Ellipsoids(_fit("kplm", X, q, k, sig, iter_max, nstart, random_state))
    return model(query_pts), *_of_ellipsoids(model)


def SampleOnCircle(
    N_obs: int = 100, N_out: int = 0, is_plot: bool = False, random_state: Seed = None
) -> Floats:
    """Points of the unit circle, then outliers drawn uniformly from [-1, 1]^2.

    Parameters
    ----------
    N_obs, N_out : int
        How many of each.
    is_plot : bool
        Whether to draw them.
    random_state : None, int or Generator
        The seed; by default it is drawn from `numpy.random`.

    Returns
    -------
    (N_obs + N_out, 2) array
        The points.
    """
    if random_state is None:
        random_state = int(np.random.randint(2**31))
    points, is_outlier = datasets.circle(N_obs, N_out, random_state=random_state)
    if is_plot:
        from . import plot

        plot.values(points, trimmed=is_outlier)
    return points


def Trace_balls(center: ArrayLike, alpha: float) -> "Ellipse":
    """A matplotlib patch of {x: |x - center|^2 <= alpha}.

    Parameters
    ----------
    center : (2,) array
        The middle.
    alpha : float
        The level.

    Returns
    -------
    Ellipse
        The patch, to add to an axes.
    """
    return Trace_ellipses(np.eye(2), center, alpha)


def Trace_ellipses(Sigma: ArrayLike, center: ArrayLike, alpha: float) -> "Ellipse":
    """A matplotlib patch of {x: (x - center)' inv(Sigma) (x - center) <= alpha}.

    Parameters
    ----------
    Sigma : (2, 2) array
        The covariance.
    center : (2,) array
        The middle.
    alpha : float
        The level.

    Returns
    -------
    Ellipse
        The patch, to add to an axes.
    """
    from .plot._pieces import ellipse_patch

    matrix, middle = as_points("Sigma", Sigma), np.ravel(center)
    if matrix.shape != (2, 2) or middle.shape != (2,):
        raise ValueError(f"Sigma and center must be planar, got {matrix.shape} and {middle.shape}")
    return ellipse_patch(middle, matrix * max(as_real("alpha", alpha), 0.0))


def _fit(
    model: str, X: ArrayLike, q: int, k: int, sig: int, iter_max: int, nstart: int, seed: Seed
) -> _core.Model:
    if seed is None:
        seed = random.getrandbits(63)
    chosen = settings(model, k, q, iter_max, nstart, "random", seed)
    return _core.fit(as_points("X", X), chosen, as_count("sig", sig), how())


def _of_balls(model: Balls) -> tuple[Floats, Floats, Floats, Ints, float]:
    arrays = model.centers.copy(), model.means.copy(), model.variances.copy()
    return *arrays, model.labels.copy(), model.cost


def _of_ellipsoids(model: Ellipsoids) -> tuple[Floats, Floats, Floats, Floats, Ints, float]:
    arrays = model.centers.copy(), model.covariances.copy(), model.means.copy()
    return *arrays, model.weights.copy(), model.labels.copy(), model.cost
