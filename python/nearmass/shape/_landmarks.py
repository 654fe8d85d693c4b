"""The farthest-point order, and the sparse complex that is built on it."""

import math

from numpy.typing import ArrayLike

from .. import _core
from .._convert import Floats, Ints, as_coordinates, as_count, as_points, as_real, how
from ._filtration import Filtration

__all__ = ["landmarks", "sparse_complex"]


def landmarks(
    X: ArrayLike,
    m: int | None = None,
    *,
    spacing: float | None = None,
    start: int = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> tuple[Ints, Floats]:
    """Evenly spread rows: each is the farthest from those before it, the lower row at a tie.

    Parameters
    ----------
    X : (n, d) array
        The points.
    m : int, optional
        Stop at this many landmarks.
    spacing : float, optional
        Stop when every point is within this distance of a landmark. With neither limit, all
        rows are put in order.
    start : int
        The row of the first landmark.
    n_jobs, progress
        The cap on threads, and whether to draw a bar.

    Returns
    -------
    indices : (m,) int64 array
        The rows, none twice.
    radii : (m,) array
        The distance from each landmark to the earlier ones; infinite for the first.
    """
    return _core.landmarks(
        as_points("X", X),
        None if m is None else as_count("m", m),
        None if spacing is None else as_real("spacing", spacing),
        as_count("start", start, least=0),
        how(n_jobs, progress),
    )


def sparse_complex(
    X: ArrayLike,
    *,
    epsilon: float = 0.5,
    max_value: float = math.inf,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Filtration:
    """A complex of linear size that stands in for the Vietoris-Rips filtration.

    Parameters
    ----------
    X : (n, d) array
        The points. Of copies, the first is the vertex.
    epsilon : float
        Births and deaths are those of Vietoris-Rips within a factor `1 + epsilon`. GUDHI's
        `sparse=epsilon / (1 + epsilon)` has the same guarantee.
    max_value : float
        Edges that enter later are left out.
    n_jobs, progress
        The cap on threads, and whether to draw a bar.

    Returns
    -------
    Filtration
        On the scale of edge lengths.
    """
    points = as_coordinates(X)
    epsilon, max_value = as_real("epsilon", epsilon), as_real("max_value", max_value)
    return Filtration(
        *_core.sparse_complex(points, epsilon, max_value, how(n_jobs, progress)), max_value
    )
