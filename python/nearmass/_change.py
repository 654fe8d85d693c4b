"""The change between two scans."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from . import _core
from ._convert import Bools, Floats, as_points, how


@dataclass(frozen=True, eq=False)
class Change:
    """What `compare` returns: one value for each point of the later scan."""

    distance: Floats
    """(m,): along the earlier surface's normal, positive upwards. NaN where the earlier scan has no
    surface below or above, and in a row that is not finite."""
    detection_level: Floats
    """(m,): the most that the roughness and spacing of both scans explain, at 95% confidence."""
    changed: Bools
    """(m,): whether the distance is larger than that."""


def compare(
    before: ArrayLike, after: ArrayLike, *, n_jobs: int | None = None, progress: bool = False
) -> Change:
    """How far each point of a later scan lies from the surface of an earlier one.

    Parameters
    ----------
    before : (n, 3) array
        The earlier scan. What `outliers` marks in it is ignored.
    after : (m, 3) array
        The later scan, registered in the same coordinates.
    n_jobs, progress
        The most threads, and whether to draw a bar.

    Returns
    -------
    Change
    """
    scans = as_points("before", before), as_points("after", after)
    return Change(*_core.compare(*scans, how(n_jobs, progress)))
