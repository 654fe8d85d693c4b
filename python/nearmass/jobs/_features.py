"""Writes normals and eigenvalue features into files."""

import os
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from .._convert import Size, as_size, as_vector
from .._core import DEFAULT_Q
from .._files import Outputs, PathLike
from ._cloud import measured
from ._copies import as_columns, plan_copies
from ._placing import Memory, Placing
from ._reading import Reading
from ._summary import Summary, unmarked_summary
from ._survey import Columns, Inputs, Survey, open_all
from ._units import upright

_TYPES: dict[str, type] = dict.fromkeys(
    ("nx", "ny", "nz", "linearity", "planarity", "scattering"), np.float32
)


def features(
    inputs: Inputs,
    output: PathLike,
    *,
    q: Size = "auto",
    viewpoint: ArrayLike | None = None,
    columns: Columns = None,
    memory: Memory = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Summary:
    """Writes each input again, with `nx`, `ny`, `nz`, `linearity`, `planarity` and `scattering`.

    They are those of `nearmass.local_geometry`, measured in metres. For a file in degrees, the
    normal's axes are east, north and up. The rows that `denoise` leaves out get NaN.

    Parameters
    ----------
    inputs : path or list of paths
    output : path
        A file, or a folder if it is one, ends in a slash, or there are several inputs.
    q : int or "auto"
        As in `nearmass.local_geometry`.
    viewpoint : (3,) array, optional
        The place that the normals face, in the files' coordinates. By default it is the one that a
        single raw sweep or organised PCD file states, and else the normals point up.
    columns, memory, scheduler, overwrite, n_jobs, progress
        See `nearmass.jobs`.

    Returns
    -------
    dict
        `points`, `columns`, `without_coordinates`, `already_noise` and `output`.
    """
    count, placing = as_size("q", q), Placing(memory, scheduler, n_jobs, progress)
    survey = Survey(open_all(inputs, columns, n_jobs))
    survey.check_is_3d()
    reading = Reading(in_metres=True, rotation=upright(survey))
    if viewpoint is None and len(survey.sources) == 1:
        viewpoint = survey.first.viewpoint
    if viewpoint is not None:
        if len(place := as_vector("viewpoint", viewpoint)) != 3:
            raise ValueError(f"viewpoint must have 3 coordinates, got {len(place)}")
        viewpoint = reading.placed(survey.first, place[None])[0].tolist()

    with Outputs(overwrite) as outputs:
        (copies,) = plan_copies([survey], output, outputs, partial(as_columns, _TYPES))
        with placing.cloud(survey, reading, count or DEFAULT_Q) as cloud:
            if not cloud.points:
                raise ValueError(f"{survey.first.path} has no point that takes part, so no normals")
            tables = cloud.workers.core.features(
                cloud.chunks, count, viewpoint, cloud.workers.how()
            )
            results, counts = cloud.results(tables, [partial(measured, _TYPES)] * len(tables))
            cloud.write(copies, results)
    return unmarked_summary(survey, counts) | {"output": os.fspath(output)}
