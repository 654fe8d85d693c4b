"""Fits balls or ellipsoids to a cloud."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from . import _core
from ._convert import Floats, Keep, Seed, as_count, as_generator, as_keep, as_points, how
from ._models import Balls, Ellipsoids

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


def kpdtm(
    X: ArrayLike,
    *,
    k: int,
    q: int,
    keep: Keep = 1.0,
    max_iter: int = 100,
    n_init: int = 1,
    init: str | ArrayLike = "auto",
    random_state: Seed = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Balls:
    """Fits the trimmed k-PDTM: at most k balls, each from the q points nearest to its centre.

    `keep` is the count or share of the points that are signal, or `"auto"` for as many as
    `outliers` would keep. Of `n_init` starts of up to `max_iter` passes, the lowest cost wins.
    `init` is `"auto"` (spread over the dense points; centres lost early are replaced),
    `"random"` (k distinct rows) or a (k, d) array.
    """
    chosen = settings("kpdtm", k, q, max_iter, n_init, init, random_state)
    return Balls(_core.fit(as_points("X", X), chosen, as_keep(keep), how(n_jobs, progress)))


def kplm(
    X: ArrayLike,
    *,
    k: int,
    q: int,
    keep: Keep = 1.0,
    max_iter: int = 100,
    n_init: int = 1,
    init: str | ArrayLike = "auto",
    random_state: Seed = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Ellipsoids:
    """Fits the trimmed k-PLM: as `kpdtm`, but each piece learns a covariance."""
    chosen = settings("kplm", k, q, max_iter, n_init, init, random_state)
    return Ellipsoids(_core.fit(as_points("X", X), chosen, as_keep(keep), how(n_jobs, progress)))


def cost_curve(
    X: ArrayLike,
    *,
    k: int,
    q: int,
    keeps: Iterable[int | float],
    model: str = "kpdtm",
    max_iter: int = 100,
    random_state: Seed = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Floats:
    """The cost of a fit for each of `keeps`. Choose the `keep` at which it starts to climb.

    `model` is `"kpdtm"` or `"kplm"`. The fits share one index, and each starts from that of the
    next larger `keep`.
    """
    if isinstance(keeps, str) or not isinstance(keeps, Iterable):
        raise TypeError(f"keeps must be a list of counts or shares, got {keeps!r}")
    chosen = settings(model, k, q, max_iter, 1, "auto", random_state)
    amounts = [as_keep(keep) for keep in keeps]
    return _core.cost_curve(as_points("X", X), chosen, amounts, how(n_jobs, progress))


def settings(
    model: str, k: int, q: int, max_iter: int, n_init: int, init: str | ArrayLike, seed: Seed
) -> dict[str, Any]:
    if model not in ("kpdtm", "kplm"):
        raise ValueError(f"model must be 'kpdtm' or 'kplm', got {model!r}")
    if isinstance(init, str) and init not in ("auto", "random"):
        raise ValueError(f"init must be 'auto', 'random' or a (k, d) array, got {init!r}")
    return {
        "ellipsoids": model == "kplm",
        "k": as_count("k", k),
        "q": as_count("q", q),
        "max_iter": as_count("max_iter", max_iter),
        "n_init": as_count("n_init", n_init),
        "is_random": isinstance(init, str) and init == "random",
        "centers": None if isinstance(init, str) else as_points("init", init),
        "seed": int(as_generator(seed).integers(2**63)),
    }
