"""The pictures that the commands draw."""

from pathlib import Path
from typing import Any

import numpy as np

from .. import datasets
from .._convert import Bools, Floats
from .._extras import needs
from .._files import check_output, replacing
from .._fit import kpdtm, kplm
from .._measure import dtm, outliers
from .._models import Balls, Ellipsoids


def check(path: Path, overwrite: bool) -> None:
    """Fails before the work where the picture could not be saved after it."""
    check_output(path, overwrite)
    formats = _figure(1, 1).canvas.get_supported_filetypes()
    if path.suffix[1:].lower() not in formats:
        raise ValueError(f"{path} is no picture format: use one of {', '.join(formats)}")


def demo(path: Path, overwrite: bool, n_jobs: int | None) -> dict[str, Any]:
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
        plot.sublevel(model, _level(model, X, 0.98), X, color=color, ax=ax).set_title(
            f"The shape as {_pieces(model)}"
        )
    for ax in axes:
        ax.set(xlim=(-1.5, 1.5), ylim=(-1, 1))
    _save(figure, path, overwrite)
    return {
        "points": len(X),
        "marked": int(is_outlier.sum()),
        "share_marked": float(is_outlier.mean()),
    }


def marks(path: Path, overwrite: bool, points: Floats, is_outlier: Bools) -> None:
    """From above, and from the side if there is a third coordinate."""
    from .. import plot

    views = [(0, 1), (0, 2)] if points.shape[1] > 2 else [(0, 1)[: points.shape[1]]]
    figure = _figure(6.5 * len(views), 6)
    for ax, view in zip(figure.subplots(1, len(views), squeeze=False)[0], views, strict=True):
        ax.set_ylabel("xyz"[max(view[-1], 1)])
        plot.values(points[:, view], trimmed=is_outlier, ax=ax)
    _save(figure, path, overwrite)


def shape(path: Path, overwrite: bool, points: Floats, model: Balls | Ellipsoids) -> None:
    """The points beside the pieces; in 3-D both are coloured by height."""
    from .. import plot

    figure, is_3d = _figure(18, 8), points.shape[1] == 3
    left, right = figure.subplots(1, 2, subplot_kw={"projection": "3d" if is_3d else None})
    level, color = _level(model, points, 0.8), "tab:blue"
    if is_3d:
        plot.values(points[model.labels >= 0], points[model.labels >= 0, 2], label="z", ax=left)
        for ax in (left, right):
            ax.view_init(elev=20, azim=-75)
            ax.tick_params(axis="y", pad=10)
            ax.yaxis.labelpad = 28
        heights = model.sublevel(level)[0][:, 2]
        color = left.collections[-1].to_rgba(heights) if len(heights) else color
    else:
        plot.values(points, model, ax=left)
    left.set_title(f"{(model.labels >= 0).sum():,} of {len(points):,} points kept")
    plot.sublevel(model, level, color=color, ax=right).set_title(
        f"{_pieces(model)} at level {level:.3g}"
    )
    _save(figure, path, overwrite)


def _level(model: Balls | Ellipsoids, points: Floats, share: float) -> float:
    """The level at which the pieces hold this share of the kept points."""
    kept = points[model.labels >= 0]
    return float(np.quantile(model(kept[:: 1 + len(kept) // 50_000]), share))


def _pieces(model: Balls | Ellipsoids) -> str:
    return f"{len(model.means):,} {type(model).__name__.lower()}"


def _figure(width: float, height: float) -> Any:
    with needs("plot"):
        from matplotlib.figure import Figure
    return Figure((width, height), layout="constrained")


def _save(figure: Any, path: Path, overwrite: bool) -> None:
    with replacing(path, overwrite) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=120, bbox_inches="tight")
