"""The pictures that the jobs draw."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import datasets
from .._convert import Bytes, Floats
from .._extras import needs
from .._files import Draft, Outputs, PathLike
from .._measure import dtm
from .._outliers import outliers
from .._progress import Meter
from ..shape._fit import kpdtm, kplm
from ..shape._models import Balls, Ellipsoids
from ._reading import State
from ._results import Results
from ._summary import Summary
from ._survey import Survey
from ._units import has_mixed_units, metres_per_unit

if TYPE_CHECKING:
    from ..plot._overview import Chunks

# The most points that are drawn beside a model.
_SAMPLE = 150_000


def draft(path: PathLike, outputs: Outputs, survey: Survey | None = None, *more: str) -> Draft:
    """Fails before the work if the picture could not be saved after it, or as `more` suffixes."""
    if survey is not None:
        survey.check_spared(path, "picture")
    formats = [*_figure(1, 1).canvas.get_supported_filetypes(), *(one[1:] for one in more)]
    if Path(path).suffix[1:].lower() not in formats:
        raise ValueError(f"{path} is no picture format: use one of {', '.join(formats)}")
    if Path(path).suffix.lower() == ".html":
        with needs("plot"):
            import plotly  # noqa: F401
    return outputs.draft(path)


def demo(path: PathLike, overwrite: bool, n_jobs: int | None) -> Summary:
    with Outputs(overwrite) as outputs:
        return _demo(draft(path, outputs), n_jobs) | {"output": os.fspath(path)}


def _demo(picture: Draft, n_jobs: int | None) -> Summary:
    from .. import plot

    X, _ = datasets.infinity(2000, 500, noise=0.025, random_state=0)
    is_outlier = outliers(X, 20, n_jobs=n_jobs)
    options: dict[str, Any] = {
        "q": 50,
        "keep": 2000,
        "n_init": 5,
        "random_state": 0,
        "n_jobs": n_jobs,
    }
    figure = _figure(11, 7)
    axes = figure.subplots(2, 2).ravel()
    plot.values(X, trimmed=is_outlier, ax=axes[0]).set_title(
        f"{is_outlier.sum()} outliers among {len(X):,} points"
    )
    plot.field(
        lambda grid: dtm(X, 20, grid, n_jobs=n_jobs), X, label="distance to measure", ax=axes[1]
    )
    axes[1].set_title("The distance to measure")
    for ax, model, color in (
        (axes[2], kpdtm(X, k=40, **options), "tab:blue"),
        (axes[3], kplm(X, k=16, **options), "tab:orange"),
    ):
        plot.sublevel(
            model, _level(model, X[model.labels >= 0], 0.98), X, color=color, ax=ax
        ).set_title(f"The shape as {_pieces(model)}")
    for ax in axes:
        ax.set(xlim=(-1.5, 1.5), ylim=(-1, 1))
    _save(figure, picture)
    return {
        "points": len(X),
        "marked": int(is_outlier.sum()),
        "share_marked": float(is_outlier.mean()),
    }


def marks(picture: Draft, survey: Survey, results: Results, meter: Meter) -> None:
    """Reads the points twice more, a chunk at a time."""
    with meter:
        meter.start("drawing", 2 * survey.count)
        chunks, names = partial(_points, survey, results, meter), survey.first.columns
        if has_mixed_units(survey):
            chunks = partial(_in_local_metres, survey, chunks)
            names = [f"{name}, in metres" for name in names]
        if picture.path.suffix.lower() == ".html":
            from ..plot._page import survey_page

            with picture.open() as file:
                file.write(survey_page(chunks, names).encode(errors="replace"))
        else:
            from ..plot._survey import survey_figure

            _save(survey_figure(chunks, names), picture)


def change(picture: Draft, survey: Survey, results: Results, meter: Meter) -> None:
    """A map of a sample, in the files' own coordinates."""
    from ..plot._change import draw_change

    step, samples = 1 + survey.count // _SAMPLE, []
    with meter:
        meter.start("drawing", survey.count)
        for first_row, points in survey.chunks(meter.advance):
            block = results.rows(first_row, first_row + len(points))
            rows = np.flatnonzero(block["state"] == State.KEPT)[::step]
            samples.append([points[rows], block["distance"][rows], block["changed"][rows] != 0])
    points, distances, is_changed = map(np.concatenate, zip(*samples, strict=True))
    figure = _figure(11, 8)
    scales = metres_per_unit(survey, points[0])
    draw_change(figure.add_subplot(), points, distances, is_changed, survey.first.columns, scales)
    _save(figure, picture)


def sample(survey: Survey, results: Results, in_metres: bool, meter: Meter) -> Floats:
    """Some of the points that took part."""
    with meter:
        meter.start("drawing", survey.count)
        step = 1 + survey.count // _SAMPLE
        points = np.concatenate([one[::step].copy() for one, _ in _points(survey, results, meter)])
    return survey.first.in_metres(points) if in_metres else points


def _points(survey: Survey, results: Results, meter: Meter) -> Iterator[tuple[Floats, Bytes]]:
    """The points that took part, and the reason for each one's mark, or 0."""
    for first_row, points in survey.chunks(meter.advance):
        block = results.rows(first_row, first_row + len(points))
        takes_part = block["state"] <= np.uint8(State.MARKED)
        yield points.compress(takes_part, axis=0), block["outlier_reason"][takes_part]


def _in_local_metres(survey: Survey, chunks: Chunks) -> Iterator[tuple[Floats, Bytes]]:
    """From the first point, with heights as they are. Earth-centred axes would have no "up"."""
    origin = scales = None
    for points, reasons in chunks():
        if len(points):
            if origin is None:
                origin = points[0] * (np.arange(survey.dim) < 2)
                scales = metres_per_unit(survey, points[0])
            yield (points - origin) * scales, reasons


def shape(picture: Draft, points: Floats, share_kept: float, model: Balls | Ellipsoids) -> None:
    """The points beside the pieces; in 3-D both are coloured by height."""
    from .. import plot

    figure, is_3d = _figure(18, 8), points.shape[1] == 3
    left, right = figure.subplots(1, 2, subplot_kw={"projection": "3d" if is_3d else None})
    is_trimmed = model.predict(points) < 0
    kept = points if is_trimmed.all() else points[~is_trimmed]
    level, color = _level(model, kept, 0.8), "tab:blue"
    if is_3d:
        plot.values(kept, kept[:, 2], label="z", ax=left)
        for ax in (left, right):
            ax.view_init(elev=20, azim=-75)
            ax.tick_params(axis="y", pad=10)
            ax.yaxis.labelpad = 28
        heights = model.sublevel(level)[0][:, 2]
        color = left.collections[-1].to_rgba(heights) if len(heights) else color
    else:
        plot.values(points, model, trimmed=is_trimmed, ax=left)
    left.set_title(f"{share_kept:.1%} of the points kept")
    plot.sublevel(model, level, color=color, ax=right).set_title(
        f"{_pieces(model)} at level {level:.3g}"
    )
    _save(figure, picture)


def _level(model: Balls | Ellipsoids, kept: Floats, share: float) -> float:
    """The level at which the pieces hold this share of the kept points."""
    return float(np.quantile(model(kept[:: 1 + len(kept) // 50_000]), share))


def _pieces(model: Balls | Ellipsoids) -> str:
    return f"{len(model.means):,} {type(model).__name__.lower()}"


def _figure(width: float, height: float) -> Any:
    with needs("plot"):
        from matplotlib.figure import Figure
    return Figure((width, height), layout="constrained")


def _save(figure: Any, picture: Draft) -> None:
    with picture.open() as file:
        figure.savefig(file, format=picture.path.suffix[1:].lower(), dpi=120, bbox_inches="tight")
