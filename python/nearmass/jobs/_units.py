"""The units of a survey, and of a model that was fitted to it.

A model is in the files' own coordinates, where it can be laid over them. But if their axes have
different units, as degrees with heights do, distances there mean nothing. Such a model is fitted
in metres, and its file says so.
"""

from dataclasses import asdict

import numpy as np

from .._convert import Floats, finite_rows
from ..io import System
from ..shape._model_file import Frame
from ._survey import Survey


def has_mixed_units(survey: Survey) -> bool:
    """Whether the map to metres does more than scale all axes alike."""
    images = survey.first.in_metres(np.eye(survey.dim))
    return not np.allclose(images, images[0, 0] * np.eye(*images.shape), rtol=1e-4, atol=0)


def metres_per_unit(survey: Survey, point: Floats) -> Floats:
    """Along each axis, near this point."""
    return np.asarray(np.linalg.norm(_steps(survey, point), axis=1))


def _steps(survey: Survey, point: Floats) -> Floats:
    """Where a unit along each axis leads from this point, in metres."""
    step = 1e-4
    images = survey.first.in_metres(np.vstack([point, point + step * np.eye(survey.dim)]))
    return np.asarray((images[1:] - images[0]) / step)


def frame_of(survey: Survey) -> Frame:
    """What a model of this survey remembers of its coordinates."""
    system = survey.first.system
    fields = {name: one for name, one in asdict(system).items() if one is not None}
    frame = {} if system == System() else fields
    return frame | ({"in_metres": True} if has_mixed_units(survey) else {})


def check_same_system(survey: Survey, system: System, owner: object) -> None:
    """A file that states none may be in the other's, if that is in metres."""
    own = survey.first.system
    in_metres = all(one.horizontal_unit == one.vertical_unit == 1 for one in (own, system))
    if survey.count and not (own.matches(system) or (in_metres and System() in (own, system))):
        raise ValueError(
            f"the coordinate system of {survey.first.path} is {own}, but that of {owner} is "
            f"{system}: bring both into one system first"
        )


def upright(survey: Survey) -> Floats | None:
    """For a survey in degrees, the rotation into east, north and up at its first point."""
    source = survey.first
    if not source.system.is_geographic or survey.dim != 3:
        return None
    for _, points in survey.chunks(lambda _: None):
        for point in points[finite_rows(points)][:1]:
            east, north, _ = _steps(survey, point)[np.argsort(source._axes)]
            east, up = (one / np.linalg.norm(one) for one in (east, np.cross(east, north)))
            return np.array([east, np.cross(up, east), up])
    return None
