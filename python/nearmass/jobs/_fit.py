"""Fits a model to files."""

import os
from pathlib import Path

import numpy as np

from .._convert import Keep, Seed, Size, as_flag, as_keep
from .._core import DEFAULT_Q
from .._extras import needs
from .._files import Draft, Outputs, PathLike
from ..shape import _model_file
from ..shape._fit import settings
from ..shape._models import Balls, Ellipsoids
from . import _pictures
from ._placing import Memory, Placing
from ._reading import Reading, State
from ._summary import Summary, summary_of
from ._survey import Columns, Inputs, Survey, open_all
from ._units import frame_of, has_mixed_units

# Under one of these extensions a model would pass for points or for a mesh.
_NOT_MODELS = (
    ".asc .csv .e57 .glb .gltf .las .laz .npy .obj .off .parquet .pcd .ply .pts .stl .tsv .txt .xyz"
)


def fit(
    inputs: Inputs,
    output: PathLike,
    *,
    k: Size = "auto",
    q: Size = "auto",
    keep: Keep = "auto",
    ellipsoids: bool = False,
    max_iter: int | None = None,
    random_state: Seed = None,
    topology: bool = False,
    mesh: PathLike | None = None,
    plot: PathLike | None = None,
    columns: Columns = None,
    memory: Memory = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Summary:
    """Fits balls or ellipsoids to the inputs, and writes the model for `nearmass.load`.

    The rows that `denoise` leaves out take no part here either. The model's `labels` follow the
    rows of the files; a model that was fitted in parts has none. It is in the files' coordinates,
    unless their axes have different units: then it is in metres, and `score` knows that.
    The model holds the files' coordinate system.

    Parameters
    ----------
    inputs : path or list of paths
    output : path
        The model file.
    k, q, keep, max_iter, random_state
        As in `nearmass.kpdtm`.
    ellipsoids : bool
        Fit `nearmass.kplm` instead.
    topology : bool
        Add `betti_numbers` to the summary, and `unsure_because` if they are in doubt.
    mesh : path, optional
        A PLY file of the pieces as surfaces.
    plot : path, optional
        A picture of the points beside the pieces.
    columns, memory, scheduler, overwrite, n_jobs, progress
        See `nearmass.jobs`.

    Returns
    -------
    dict
        As `denoise` does, with `pieces`, `q`, `cost`, `passes` and `converged`, but no classes
        or reasons.
    """
    kind = "kplm" if as_flag("ellipsoids", ellipsoids) else "kpdtm"
    chosen, amount = settings(kind, k, q, max_iter, 1, "auto", random_state), as_keep(keep)
    if as_flag("topology", topology):
        with needs("gudhi"):
            import gudhi  # noqa: F401
    placing = Placing(memory, scheduler, n_jobs, progress, draws=plot is not None)
    survey = Survey(open_all(inputs, columns, n_jobs))
    survey.check_keep(keep)
    reading = Reading(in_metres=has_mixed_units(survey))

    with Outputs(overwrite) as outputs:
        model_file = _model_draft(output, outputs, survey)
        mesh_file = None if mesh is None else _mesh_draft(mesh, outputs, survey)
        picture = None if plot is None else _pictures.draft(plot, outputs, survey)
        with placing.cloud(survey, reading, DEFAULT_Q) as cloud:
            fitted, kept = cloud.workers.core.fit(
                cloud.chunks, chosen, amount, True, cloud.workers.how()
            )
            model = (Ellipsoids if ellipsoids else Balls)(fitted, frame_of(survey))
            results, counts = cloud.unjudged()
            counts["state", State.KEPT], counts["state", State.MARKED] = kept, cloud.points - kept
            arrays = _model_file.to_arrays(fitted, model._frame)
            if len(model.labels):
                arrays["labels"] = np.full(survey.count, -1)
                arrays["labels"][results.rows(0, survey.count)["state"] == State.KEPT] = (
                    model.labels
                )
            if picture is not None:
                points = _pictures.sample(survey, results, reading.in_metres, placing.meter)
                _pictures.shape(picture, points, kept / cloud.points, model)

        with model_file.naming_errors():
            _model_file.save(arrays, model_file.temporary, overwrite=True)
        if mesh_file is not None:
            with mesh_file.naming_errors():
                model.save_mesh(mesh_file.temporary, overwrite=True)
        summary = summary_of(survey, counts) | {
            "threshold": model.threshold,
            "pieces": len(model.means),
            "q": model.q,
            "cost": model.cost,
            "passes": model.n_iter,
            "converged": model.converged,
        }
        if topology:
            diagram = model.persistence(n_jobs=n_jobs, progress=progress)
            summary["betti_numbers"] = [len(bars) for bars in diagram.features]
            summary |= {} if diagram.is_clear else {"unsure_because": "; ".join(diagram.doubts)}
    return summary | {"output": os.fspath(output)}


def _model_draft(path: PathLike, outputs: Outputs, survey: Survey) -> Draft:
    survey.check_spared(path, "model")
    if Path(path).suffix.lower() in _NOT_MODELS.split():
        raise ValueError(
            f"{path} is the name of points or of a mesh, not of a model: "
            "end it in .npz, and give --mesh (or mesh=) for surfaces to look at"
        )
    return outputs.draft(path)


def _mesh_draft(path: PathLike, outputs: Outputs, survey: Survey) -> Draft:
    survey.check_spared(path, "mesh")
    if Path(path).suffix.lower() != ".ply":
        raise ValueError(f"the mesh is a PLY file, so its name must end in .ply, got {path}")
    return outputs.draft(path, suffix=".part.ply")
