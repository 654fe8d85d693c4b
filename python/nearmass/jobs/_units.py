"""The unit of a model that was fitted to files.

A model is in the files' own coordinates, where it can be laid over them. But if their axes have
different units, as degrees with heights do, distances there mean nothing. Such a model is fitted
in metres, and its file says so.
"""

import numpy as np

from .._convert import Floats
from .._files import PathLike
from ._survey import Survey

# The name of the flag in a model file.
IN_METRES = "in_metres"


def has_mixed_units(survey: Survey) -> bool:
    """Whether the map to metres does more than scale all axes alike."""
    images = survey.first.in_metres(np.eye(survey.dim))
    return not np.allclose(images, images[0, 0] * np.eye(*images.shape), rtol=1e-4, atol=0)


def metres_per_unit(survey: Survey, point: Floats) -> Floats:
    """Along each axis, near this point."""
    step = 1e-4
    images = survey.first.in_metres(np.vstack([point, point + step * np.eye(survey.dim)]))
    return np.asarray(np.linalg.norm(images[1:] - images[0], axis=1) / step)


def was_fitted_in_metres(path: PathLike) -> bool:
    with np.load(path) as stored:
        return IN_METRES in stored
