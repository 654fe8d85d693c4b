"""One page that works offline, in which to turn a survey and look at its marks."""

import html
from collections.abc import Sequence
from typing import Any

import numpy as np
from plotly import graph_objects as go

from .._convert import Floats
from .._neighbors import NeighborIndex
from ._overview import COLORS, Chunks, Overview, in_three_axes, overview

# A point takes 20 bytes of the page and the library 5 MB, so it stays under 30 MB.
_MOST_THINNED, _MOST_NEAR, _MOST_MARKS = 300_000, 300_000, 600_000
_GREYS = ["#cfd4d9", "#4a525a"]


def survey_page(chunks: Chunks, names: Sequence[str]) -> str:
    """The page of a survey whose coordinates have these names. It shows the first three."""
    seen = overview(chunks, _MOST_THINNED, _MOST_MARKS)
    axes = "xyz" if len(names) > 2 else "xy"
    # The page holds single precision, so it counts from a round place near the cloud.
    unit = 10 ** np.ceil(np.log10(seen.high - seen.low))
    origin = np.trunc((seen.low + seen.high) / 2 / unit) * unit

    def trace(points: Floats, name: str, **marker: Any) -> Any:
        offsets = (points.clip(seen.low, seen.high) - origin).astype(np.float32).T
        kind = go.Scatter3d if len(axes) == 3 else go.Scattergl
        marker["size"] *= 1 if len(axes) == 3 else 2
        coordinates = dict(zip(axes, offsets, strict=False))
        return kind(**coordinates, name=name, mode="markers", marker=marker)

    # Shades of height tell a roof from the ground. Ranks spread them evenly, in a byte a point.
    ranks = seen.kept.rows[:, len(axes) - 1].argsort().argsort()
    shades = {"color": (256 * ranks // max(len(ranks), 1)).astype(np.uint8), "colorscale": _GREYS}
    traces = [trace(seen.kept.rows, _shown(seen.label(0), seen.kept.step), size=1.2, **shades)]
    if seen.kept.step > 1 and len(seen.marks.rows):
        near, reach = _near_marks(chunks, seen)
        traces.append(
            trace(near, f"all kept within {reach:.3g} of a mark", size=1.2, color="#30373e")
        )
    marks, reasons = seen.marks.rows[:, :3], seen.marks.rows[:, 3]
    is_inside = ((marks >= seen.low) & (marks <= seen.high)).all(axis=1)
    size = 3 if len(marks) < 20_000 else 1.5
    for reason in seen.reasons():
        name, style = _shown(seen.label(reason), seen.marks.step), {"color": COLORS[reason]}
        traces.append(trace(marks[(reasons == reason) & is_inside], name, size=size, **style))
        if len(beyond := marks[(reasons == reason) & ~is_inside]):
            traces.append(
                trace(beyond, "of those, beyond the edge", size=4, symbol="diamond", **style)
            )

    figure = go.Figure(traces, _layout(seen, origin, axes, names))
    # By default the page has a button that uploads all its points.
    config = {"displaylogo": False, "showSendToCloud": False}
    return figure.to_html(include_plotlyjs=True, div_id="cloud", config=config)


def _shown(label: str, step: int) -> str:
    return label if step == 1 else f"{label} (1 in {step:,} shown)"


def _near_marks(chunks: Chunks, seen: Overview) -> tuple[Floats, float]:
    """The kept points that are nearest to any mark, and the distance within which that is all."""
    index, near, reach = NeighborIndex(seen.marks.rows[:, :3]), np.empty((0, 4)), np.inf
    for points, reasons in in_three_axes(chunks):
        kept = points.compress(reasons == 0, axis=0)
        found = np.column_stack([kept, index.query(1, kept)[0]])
        near = np.vstack([near, found[found[:, 3] < reach]])
        if len(near) > _MOST_NEAR:
            reach = np.partition(near[:, 3], _MOST_NEAR)[_MOST_NEAR]
            near = near[near[:, 3] < reach]
    return near[:, :3], near[:, 3].max(initial=0)


def _layout(seen: Overview, origin: Floats, axes: str, names: Sequence[str]) -> dict[str, Any]:
    frame: dict[str, Any] = {}
    for axis, name, start, low, high in zip(
        axes, [*names, ""], origin, seen.low, seen.high, strict=False
    ):
        # Plotly reads tags in a title.
        title = html.escape(name, quote=False) + (f" {-start:+,.12g}" if start else "")
        frame[f"{axis}axis"] = {"title": title, "range": [low - start, high - start]}
    if len(axes) == 3:
        sides = 2 * (seen.high - seen.low) / (seen.high - seen.low).max()
        frame |= {"aspectmode": "manual", "aspectratio": dict(zip(axes, sides, strict=True))}
        frame = {"scene": frame | {"camera": {"eye": {"x": 1.2, "y": -2.6, "z": 1.7}}}}
    margin = dict.fromkeys("lrtb", 10)
    legend = {"itemsizing": "constant", "x": 0, "y": 1, "bgcolor": "rgba(255,255,255,0.7)"}
    legend["title"] = "Click to hide or show"
    return frame | {
        "template": "plotly_white",
        "margin": margin,
        "legend": legend,
        "showlegend": True,
    }
