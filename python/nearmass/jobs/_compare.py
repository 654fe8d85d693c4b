"""Writes into a later scan how far it lies from an earlier one."""

import os
from functools import partial
from itertools import pairwise

import numpy as np

from .._core import DEFAULT_Q
from .._files import Outputs, PathLike
from . import _pictures
from ._cloud import measured
from ._copies import as_columns, plan_copies
from ._placing import Memory, Placing
from ._reading import Reading, State
from ._results import Results
from ._summary import Summary, unmarked_summary
from ._survey import Columns, Inputs, Survey, open_all
from ._units import check_same_system, upright

_TYPES: dict[str, type] = {
    "distance": np.float32,
    "detection_level": np.float32,
    "changed": np.uint8,
}


def compare(
    before: Inputs,
    after: Inputs,
    output: PathLike,
    *,
    plot: PathLike | None = None,
    columns: Columns = None,
    memory: Memory = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Summary:
    """Writes `after` again, with the columns `distance`, `detection_level` and `changed`.

    They are those of `nearmass.compare`, in metres. The rows that `denoise` leaves out take no
    part, and get NaN, NaN and 0.

    Parameters
    ----------
    before, after : path or list of paths
        Two scans that are registered in one coordinate system.
    output : path
        A file, or a folder if it is one, ends in a slash, or `after` has several files.
    plot : path, optional
        A map of the rises and falls.
    columns, memory, scheduler, overwrite, n_jobs, progress
        See `nearmass.jobs`.

    Returns
    -------
    dict
        `points`, `columns`, `without_coordinates` and `already_noise` of `after`; how many of its
        points `rose`, `fell` or are `out_of_reach` of the earlier scan; `share_changed` of those
        within reach; and `output`.
    """
    placing = Placing(memory, scheduler, n_jobs, progress, draws=plot is not None)
    earlier, later = (Survey(open_all(inputs, columns, n_jobs)) for inputs in (before, after))
    for survey in (earlier, later):
        survey.check_is_3d()
    check_same_system(later, earlier.first.system, earlier.first.path)
    reading = Reading(in_metres=True, rotation=upright(later))

    with Outputs(overwrite) as outputs:
        (copies,) = plan_copies([later], output, outputs, partial(as_columns, _TYPES))
        for copy in copies:
            earlier.check_spared(copy.draft.path, "output")
        picture = None
        if plot is not None:
            earlier.check_spared(plot, "picture")
            picture = _pictures.draft(plot, outputs, later)
        with placing.clouds([earlier, later], reading, DEFAULT_Q) as (old, new):
            tables = new.workers.core.compare(old.chunks, new.chunks, new.workers.how())
            results, counts = new.results(tables, [partial(measured, _TYPES)] * len(tables))
            new.write(copies, results)
            if picture is not None:
                _pictures.change(picture, later, results, placing.meter)
            changes = _counted(results)
    return unmarked_summary(later, counts) | changes | {"output": os.fspath(output)}


def _counted(results: Results) -> Summary:
    rose = fell = out_of_reach = within_reach = 0
    for start, stop in pairwise(results.starts):
        block = results.rows(start, stop)
        distances = block["distance"][block["state"] == State.KEPT]
        changes = block["distance"][block["changed"] != 0]
        rose, fell = rose + int((changes > 0).sum()), fell + int((changes < 0).sum())
        out_of_reach += int(np.isnan(distances).sum())
        within_reach += int(np.isfinite(distances).sum())
    share = (rose + fell) / max(within_reach, 1)
    return {"rose": rose, "fell": fell, "out_of_reach": out_of_reach, "share_changed": share}
