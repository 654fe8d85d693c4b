"""Judges the points of files by a fitted model."""

import os

import numpy as np

from .. import io
from .._files import Outputs, PathLike
from ..shape import _model_file
from ..shape._models import Model
from ._cloud import marked_by_model
from ._copies import Copy, plan_copies
from ._placing import Memory, Placing
from ._reading import Reading, State
from ._results import Block
from ._summary import Summary, summary_of
from ._survey import Columns, Inputs, Survey, open_all
from ._units import check_same_system


def score(
    model: Model | PathLike,
    inputs: Inputs,
    output: PathLike,
    *,
    columns: Columns = None,
    memory: Memory = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Summary:
    """Writes each input again, with the columns `outlier_score`, `cell` and `outlier`.

    The score is the model's value. Above its piece's limit a point is an outlier, in cell -1.
    The files must be in the model's coordinate system, if it knows one.

    Parameters
    ----------
    model : Balls, Ellipsoids, or the path of a model file
    inputs : path or list of paths
    output : path
        A file, or a folder if it is one, ends in a slash, or there are several inputs.
    columns, memory, scheduler, overwrite, n_jobs, progress
        See `nearmass.jobs`.

    Returns
    -------
    dict
        As `denoise` does, but for the reasons.
    """
    placing = Placing(memory, scheduler, n_jobs, progress)
    if not isinstance(model, Model):
        # The labels are as many as the fitted points, and are not needed.
        model = Model(*_model_file.load(model, labels=False))
    fitted, fitted_dim, in_metres = model._model, model.means.shape[1], model.in_metres
    survey = Survey(open_all(inputs, columns, n_jobs))
    if model.system != io.System():
        check_same_system(survey, model.system, "the model")
    # In metres, longitude and latitude are three coordinates.
    dim = survey.first.in_metres(np.eye(survey.dim)).shape[1] if in_metres else survey.dim
    if survey.count and dim != fitted_dim:
        raise ValueError(
            f"the model has dimension {fitted_dim}, "
            f"but the coordinates of {survey.first.path} are {survey.first.columns}"
        )
    reading = Reading(in_metres, leaves_noise_alone=False)

    with Outputs(overwrite) as outputs:
        (copies,) = plan_copies([survey], output, outputs, _changes)
        with placing.cloud(survey, reading, 0) as cloud:
            values = cloud.workers.core.evaluate(cloud.chunks, fitted, cloud.workers.how())
            results, counts = cloud.results(values, [marked_by_model] * len(values))
            if not counts["state", State.KEPT] and cloud.points and not model._frame:
                # Only the result shows that a model without a system has another unit.
                check_same_system(survey, model.system, "the model, which fits none of its points,")
            cloud.write(copies, results)
    summary = summary_of(survey, counts, "class")
    del summary["already_noise"]
    return summary | {"threshold": fitted.array("threshold"), "output": os.fspath(output)}


def _changes(_: Copy, block: Block) -> io.Changes:
    marks = (block["outlier_reason"] != 0).view(np.uint8)
    return io.Changes(
        {"outlier_score": block["outlier_score"], "cell": block["cell"], "outlier": marks}
    )
