"""The exact distance to measure over tiles.

Each tile answers for its own points, which bounds their q-th neighbour's distance. The points
whose ball reaches another tile's box then visit that tile, and keep their q least squares.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import dask
import numpy as np
from dask.delayed import Delayed, delayed

from .. import _core
from .._convert import Bools, Floats, Ints, as_points, finite_rows
from .._neighbors import NeighborIndex

# Widens every radius against rounding.
_MARGIN = 1 + 1e-9


@dataclass
class Extents:
    """For each tile: its rows, its finite rows, and their box (empty ones lie at infinity)."""

    rows: list[int]
    counts: Ints
    lows: Floats
    highs: Floats


@dataclass
class _Border:
    """The points of a tile that may have neighbours elsewhere."""

    rows: Ints
    points: Floats
    squares: Floats
    """(b, q), ascending; infinite where fewer than q points have been seen."""


def survey(tiles: Sequence[Delayed], must_be_finite: bool) -> Extents:
    rows, counts, lows, highs, faults = zip(
        *dask.compute(*map(delayed(_extent), tiles)), strict=True
    )
    for start, fault in zip(np.cumsum([0, *rows]), faults, strict=False):
        if must_be_finite and fault is not None:
            raise ValueError(f"X must be finite, but row {start + fault} is not")
    if len(dimensions := {len(low) for low in lows}) > 1:
        raise ValueError(f"all tiles must have the same dimension, got {sorted(dimensions)}")
    return Extents(list(rows), np.array(counts), np.array(lows), np.array(highs))


def tile_scores(
    tiles: Sequence[Delayed], extents: Extents, q: int, n_jobs: int | None
) -> list[Delayed]:
    """The value at each row of each tile; NaN where the row is not finite."""
    if q > (total := extents.counts.sum()):
        raise ValueError(f"q must be between 1 and {total} (the number of finite points), got {q}")
    shared = delayed(extents, traverse=False)
    alone = [delayed(_alone)(tile, number, shared, q, n_jobs) for number, tile in enumerate(tiles)]
    # Only the results stay on the workers. The points are loaded again where they are visited.
    kept = dask.persist(*(result[part] for result in alone for part in range(3)))
    scores = []
    for own, border, others in zip(kept[::3], kept[1::3], dask.compute(*kept[2::3]), strict=True):
        for other in others:
            box = extents.lows[other], extents.highs[other]
            border = delayed(_visit)(border, tiles[other], *box, n_jobs)
        scores.append(delayed(_merged)(own, border))
    return scores


def _finite(tile: Any) -> tuple[Floats, Bools | None]:
    """The finite points, and which rows they are unless that is all."""
    points = as_points("X", tile)
    if np.isfinite(points).all():
        return points, None
    is_finite = finite_rows(points)
    return points[is_finite], is_finite


def _extent(tile: Any) -> tuple[int, int, Floats, Floats, int | None]:
    points, is_finite = _finite(tile)
    low = np.array([column.min(initial=np.inf) for column in points.T])
    high = np.array([column.max(initial=-np.inf) for column in points.T])
    return len(tile), len(points), low, high, None if is_finite is None else int(is_finite.argmin())


def _alone(
    tile: Any, number: int, extents: Extents, q: int, n_jobs: int | None
) -> tuple[Floats, _Border, list[int]]:
    """A tile's own values, its border, and the tiles that the border must visit, nearest first."""
    points, is_finite = _finite(tile)
    if len(points) >= q:
        index = NeighborIndex(points, n_jobs=n_jobs)
        values = index.dtm(q)
        # No neighbour is farther than this, so the exact radius is needed for few points.
        border = _reaching(points, values * q**0.5, number, extents)[0]
        squares = _least_squares(index, points, points[border], q)
        exact, others = _reaching(points[border], np.sqrt(squares[:, -1]), number, extents)
        border, squares = border[exact], squares[exact]
    else:
        values, squares = np.empty(len(points)), np.full((len(points), q), np.inf)
        border, others = np.arange(len(points)), []
        if len(points):
            squares[:, : len(points)] = _least_squares(
                NeighborIndex(points), points, points, len(points)
            )
            others = _reaching(
                points, np.full(len(points), _enough(number, extents, q)), number, extents
            )[1]
    rows = np.arange(len(tile)) if is_finite is None else np.flatnonzero(is_finite)
    scores = np.full(len(tile), np.nan)
    scores[rows] = values
    return scores, _Border(rows[border], points[border], squares), others


def _enough(number: int, extents: Extents, q: int) -> float:
    """A radius that holds q points, from anywhere in this tile."""
    spans = np.maximum(extents.highs - extents.lows[number], extents.highs[number] - extents.lows)
    farthest = np.linalg.norm(spans, axis=1)
    order = np.argsort(farthest)
    return float(farthest[order[np.searchsorted(np.cumsum(extents.counts[order]), q)]])


def _reaching(
    points: Floats, radii: Floats, number: int, extents: Extents
) -> tuple[Ints, list[int]]:
    """The points whose balls reach another tile's box, and those tiles."""
    gaps = np.maximum(extents.lows - extents.highs[number], extents.lows[number] - extents.highs)
    gaps = np.linalg.norm(np.maximum(gaps, 0), axis=1)
    reaches, others = np.zeros(len(points), dtype=bool), []
    for other in np.argsort(gaps, kind="stable")[: (gaps <= radii.max(initial=0) * _MARGIN).sum()]:
        if other != number and len(
            rows := _near_box(points, radii, extents.lows[other], extents.highs[other])
        ):
            reaches[rows] = True
            others.append(int(other))
    return np.flatnonzero(reaches), others


def _near_box(points: Floats, radii: Floats, low: Floats, high: Floats) -> Ints:
    """The rows whose balls reach a box."""
    rows = _inside(points, low, high, radii * _MARGIN)
    gaps = np.linalg.norm(points[rows] - points[rows].clip(low, high), axis=1)
    return rows[gaps <= radii[rows] * _MARGIN]


def _inside(points: Floats, low: Floats, high: Floats, slack: Floats | float = 0.0) -> Ints:
    """The rows within their `slack` of a box on every axis. The most selective axis goes first."""
    slack = np.broadcast_to(slack, len(points))

    def passes(rows: Any, axes: Any) -> Bools:
        coordinates, allowed = points[rows, axes], slack[rows, None]
        return (low[axes] - coordinates <= allowed) & (coordinates - high[axes] <= allowed)

    axis = passes(slice(None, None, 1 + len(points) // 256), slice(None)).sum(axis=0).argmin()
    rows = np.flatnonzero(passes(slice(None), slice(axis, axis + 1)))
    return rows[passes(rows, slice(None)).all(axis=1)]


def _least_squares(index: NeighborIndex, points: Floats, queries: Floats, count: int) -> Floats:
    """Summed afresh, because squaring a distance does not give its square back exactly."""
    neighbors = index.query(count, queries)[1]
    squares = np.zeros(neighbors.shape)
    for column, coordinates in zip(points.T, queries.T, strict=True):
        squares += (column[neighbors] - coordinates[:, None]) ** 2
    return np.sort(squares, axis=1)


def _visit(border: _Border, tile: Any, low: Floats, high: Floats, n_jobs: int | None) -> _Border:
    radii, q = np.sqrt(border.squares[:, -1]), border.squares.shape[1]
    rows = _near_box(border.points, radii, low, high)
    if len(rows) == 0:
        return border
    queries, reach = border.points[rows], radii[rows, None] * _MARGIN
    points = as_points("X", tile)
    low, high = (
        np.maximum(low, (queries - reach).min(axis=0)),
        np.minimum(high, (queries + reach).max(axis=0)),
    )
    points = points[_inside(points, np.nextafter(low, -np.inf), np.nextafter(high, np.inf))]
    if len(points) == 0:
        return border
    found = _least_squares(
        NeighborIndex(points, n_jobs=n_jobs), points, queries, min(q, len(points))
    )
    squares = border.squares.copy()
    squares[rows] = np.sort(np.hstack([squares[rows], found]), axis=1)[:, :q]
    return replace(border, squares=squares)


def _merged(own: Floats, border: _Border) -> Floats:
    scores = own.copy()
    scores[border.rows] = _core.root_means(border.squares)
    return scores
