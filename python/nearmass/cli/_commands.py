"""What each command does. Each checks its outputs first, and returns its summary."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from .. import _model_file, io
from .._convert import as_keep, finite_rows
from .._files import check_output
from .._fit import kpdtm, kplm
from .._measure import scored_outliers
from .._models import load
from . import _pictures
from ._job import Job

Summary = dict[str, Any]


def demo(options: Namespace) -> Summary:
    _pictures.check(options.output, options.force)
    return _pictures.demo(options.output, options.force, options.jobs) | {
        "output": str(options.output)
    }


def denoise(options: Namespace) -> Summary:
    as_keep(options.keep)
    job = Job(
        options.columns, options.ignore_class, options.noise_class, options.drop, options.scores
    )
    targets = _targets(options.inputs, options.output, options.force)
    _check_plot(options, *options.inputs, *targets)
    if len(targets) > 1 or options.scheduler:
        from ._tiles import denoise_tiles

        result, threshold = denoise_tiles(job, targets, options, _shows_progress(options))
    else:
        source = job.read(options.inputs[0], targets[0])
        marks, scores, threshold = scored_outliers(
            job.points(source), options.q, options.keep, options.jobs, _shows_progress(options)
        )
        result = job.write(source, targets[0], marks, scores, options.force)
    if options.plot:
        _pictures.marks(options.plot, options.force, result.sample, result.sample_marks)
    return {
        "points": result.points,
        "columns": result.columns,
        "marked": result.marked,
        "share_marked": result.marked / result.points,
        "threshold": threshold,
        "output": options.output,
    }


def fit(options: Namespace) -> Summary:
    check_output(options.output, options.force)
    if options.output.resolve() == options.input.resolve():
        raise ValueError(f"the model would replace its own input, {options.input}")
    _check_plot(options, options.input, options.output)
    source = io.read(options.input, options.columns)
    is_finite = finite_rows(source.points)
    points = source.points if is_finite.all() else source.points[is_finite]
    model = (kplm if options.ellipsoids else kpdtm)(
        points,
        k=options.k,
        q=options.q,
        keep=options.keep,
        random_state=options.seed,
        n_jobs=options.jobs,
        progress=_shows_progress(options),
    )
    # The labels follow the rows of the file, those without coordinates included.
    labels = np.full(len(is_finite), -1)
    labels[is_finite] = model.labels
    _model_file.save(
        _model_file.to_arrays(model._model) | {"labels": labels}, options.output, options.force
    )
    if options.plot:
        _pictures.shape(options.plot, options.force, points, model)
    return {
        **_marks(source, labels < 0),
        "threshold": model.threshold,
        "pieces": len(model.means),
        "cost": model.cost,
        "passes": model.n_iter,
        "converged": model.converged,
        "output": str(options.output),
    }


def score(options: Namespace) -> Summary:
    check_output(options.output, options.force)
    model, source = load(options.model), io.read(options.input, options.columns)
    source.check_target(options.output)
    if len(source.columns) != model.means.shape[1]:
        raise ValueError(
            f"the model has dimension {model.means.shape[1]}, "
            f"but the coordinates of {options.input} are {source.columns}"
        )
    is_finite = finite_rows(source.points)
    values, cells = np.full(len(is_finite), np.nan), np.full(len(is_finite), -1, np.int32)
    points = source.points[is_finite]
    values[is_finite] = model(points, n_jobs=options.jobs, progress=_shows_progress(options))
    cells[is_finite] = model.predict(points, n_jobs=options.jobs)
    columns = {"outlier_score": values, "cell": cells, "outlier": cells < 0}
    source.write(options.output, columns, overwrite=options.force)
    return {
        **_marks(source, cells < 0),
        "threshold": model.threshold,
        "output": str(options.output),
    }


def _marks(source: io.PointFile, marks: Any) -> Summary:
    counts = {
        "marked": int(marks.sum()),
        "share_marked": float(marks.mean()) if len(marks) else 0.0,
    }
    return {"points": len(marks), "columns": source.columns, **counts}


def _shows_progress(options: Namespace) -> bool:
    return sys.stderr.isatty() and not options.quiet


def _check_plot(options: Namespace, *others: Path) -> None:
    if options.plot:
        if options.plot.resolve() in {path.resolve() for path in others}:
            raise ValueError(f"--plot {options.plot} is also an input or the output")
        _pictures.check(options.plot, options.force)


def _targets(inputs: list[Path], output: str, force: bool) -> list[Path]:
    """The file that each input is written to."""
    for path in inputs:
        if not path.is_file():
            raise FileNotFoundError(f"{path} is not a file")
    folder, targets = Path(output), [Path(output)]
    if len(inputs) > 1 or folder.is_dir() or output.endswith(("/", "\\")):
        if folder.exists() and not folder.is_dir():
            raise NotADirectoryError(
                f"with several inputs the output is a folder, but {folder} is a file"
            )
        names = [
            path.with_suffix(".ply").name if path.suffix.lower() == ".off" else path.name
            for path in inputs
        ]
        if len({name.casefold() for name in names}) < len(names):
            raise ValueError("two inputs have the same name, so their outputs would collide")
        targets = [folder / name for name in names]
        folder.mkdir(parents=True, exist_ok=True)
    for target in targets:
        check_output(target, force)
    return targets
