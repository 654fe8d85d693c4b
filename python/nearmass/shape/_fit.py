"""Fits balls or ellipsoids to a cloud."""

from collections.abc import Iterable
from typing import Any

from numpy.typing import ArrayLike

from .. import _core
from .._convert import (
    Floats,
    Keep,
    Seed,
    Size,
    as_coordinates,
    as_count,
    as_generator,
    as_keep,
    as_points,
    as_size,
    how,
)
from ._diagram import Diagram, as_wanted
from ._models import Balls, Ellipsoids


def kpdtm(
    X: ArrayLike,
    *,
    k: Size = "auto",
    q: Size = "auto",
    keep: Keep = "auto",
    max_iter: int | None = None,
    n_init: int = 1,
    init: str | ArrayLike = "auto",
    random_state: Seed = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Balls:
    """Fits the trimmed k-PDTM: at most k balls, each from the q points nearest to its centre.

    Parameters
    ----------
    X : (n, d) array
        The points.
    k : int or "auto"
        The most pieces. "auto" chooses by the number of kept points, or takes the rows of `init`.
    q : int or "auto"
        The neighbours that describe each piece. Trimmed points count as neighbours.
    keep : "auto", int or float
        "auto" trims exactly the points that `outliers(X)` marks. A count or a share keeps that
        many points in each pass: those nearest to the pieces.
    max_iter : int or None
        None runs until the cost has settled. With a number, only a fixed point ends a start
        before that many passes.
    n_init : int
        The number of starts; the lowest cost wins.
    init : "auto", "random" or (k, d) array
        "auto" spreads the centres over the dense points, and replaces those lost early.
        "random" takes k distinct rows.
    random_state : None, int or Generator
        The seed of the starts.
    n_jobs : int or None
        The most threads; all by default.
    progress : bool
        Whether to show a bar.

    Returns
    -------
    Balls
        The fitted function. Its `k` and `q` say what was chosen.
    """
    chosen = settings("kpdtm", k, q, max_iter, n_init, init, random_state)
    return Balls(_core.fit(as_coordinates(X), chosen, as_keep(keep), how(n_jobs, progress)))


def kplm(
    X: ArrayLike,
    *,
    k: Size = "auto",
    q: Size = "auto",
    keep: Keep = "auto",
    max_iter: int | None = None,
    n_init: int = 1,
    init: str | ArrayLike = "auto",
    random_state: Seed = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Ellipsoids:
    """Fits the trimmed k-PLM: as `kpdtm`, but each piece learns a covariance.

    Parameters
    ----------
    X : (n, d) array
        The points, in at most 512 dimensions.
    k, q, keep, max_iter, n_init, init, random_state, n_jobs, progress
        As for `kpdtm`.

    Returns
    -------
    Ellipsoids
        The fitted function. Its `k` and `q` say what was chosen.
    """
    chosen = settings("kplm", k, q, max_iter, n_init, init, random_state)
    return Ellipsoids(_core.fit(as_coordinates(X), chosen, as_keep(keep), how(n_jobs, progress)))


def persistence(
    X: ArrayLike,
    max_dimension: int | None = None,
    *,
    max_value: float | None = None,
    coefficients: int = 2,
    k: Size = "auto",
    q: Size = "auto",
    keep: Keep = "auto",
    random_state: Seed = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Diagram:
    """The components, loops and voids of a noisy cloud: `kpdtm(X).persistence()`.

    Parameters
    ----------
    X : (n, d) array
        The points.
    max_dimension, max_value, coefficients
        As for `Model.persistence`.
    k, q, keep, random_state, n_jobs, progress
        As for `kpdtm`.

    Returns
    -------
    Diagram
        See its `betti_numbers` and `loops`.
    """
    as_wanted(max_dimension or 0, max_value, coefficients)  # Checks them before the fit.
    run: dict[str, Any] = {"n_jobs": n_jobs, "progress": progress}
    model = kpdtm(X, k=k, q=q, keep=keep, random_state=random_state, **run)
    return model.persistence(max_dimension, max_value=max_value, coefficients=coefficients, **run)


def cost_curve(
    X: ArrayLike,
    *,
    k: Size = "auto",
    q: Size = "auto",
    keeps: Iterable[int | float],
    model: str = "kpdtm",
    max_iter: int | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Floats:
    """The cost of a fit for each of `keeps`. Choose the `keep` at which it starts to climb.

    The fits share one index, and each starts from that of the next larger `keep`.

    Parameters
    ----------
    X : (n, d) array
        The points.
    keeps : list of int or float
        Counts or shares, in any order.
    model : "kpdtm" or "kplm"
        Which fit to make.
    k, q, max_iter, random_state, n_jobs, progress
        As for `kpdtm`.

    Returns
    -------
    (len(keeps),) array
        The mean power of the kept points, for each of `keeps`.
    """
    if isinstance(keeps, str) or not isinstance(keeps, Iterable):
        raise TypeError(f"keeps must be a list of counts or shares, got {keeps!r}")
    chosen = settings(model, k, q, max_iter, 1, "auto", random_state)
    amounts = [as_keep(keep) for keep in keeps]
    return _core.cost_curve(as_coordinates(X), chosen, amounts, how(n_jobs, progress))


def settings(
    model: str,
    k: Size,
    q: Size,
    max_iter: int | None,
    n_init: int,
    init: str | ArrayLike,
    seed: Seed,
) -> dict[str, Any]:
    if model not in ("kpdtm", "kplm"):
        raise ValueError(f"model must be 'kpdtm' or 'kplm', got {model!r}")
    if isinstance(init, str) and init not in ("auto", "random"):
        raise ValueError(f"init must be 'auto', 'random' or a (k, d) array, got {init!r}")
    return {
        "ellipsoids": model == "kplm",
        "k": as_size("k", k),
        "q": as_size("q", q),
        "max_iter": None if max_iter is None else as_count("max_iter", max_iter),
        "n_init": as_count("n_init", n_init),
        "is_random": isinstance(init, str) and init == "random",
        "centers": None if isinstance(init, str) else as_points("init", init),
        "seed": int(as_generator(seed).integers(2**63)),
    }
