"""The fits on a cloud in parts. The crate runs the iteration; this carries its messages."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import dask.array as da
import numpy as np
from dask.delayed import Delayed
from numpy.typing import ArrayLike

from .. import _core
from .._convert import Bools, Keep, Seed, Size, as_keep, how
from ..shape._fit import settings
from ..shape._models import Balls, Ellipsoids
from ._arrays import divided
from ._parts import Part, Parts
from ._scores import noise_marks
from ._work import Work, task, values_of

# What an indexed part takes, with the arrays that it was made from.
_BYTES_PER_COORDINATE = 28
_BYTES_PER_POINT = 46


def kpdtm(
    X: da.Array,
    *,
    k: Size = "auto",
    q: Size = "auto",
    keep: Keep = "auto",
    max_iter: int | None = None,
    n_init: int = 1,
    init: str | ArrayLike = "auto",
    random_state: Seed = None,
    n_jobs: int | None = 1,
    progress: bool = False,
    part_size: int | None = None,
) -> Balls:
    """`nearmass.kpdtm(X)`, up to rounding, with the points left on the workers.

    Parameters
    ----------
    X : (n, d) Dask array
        The points, in any order and chunking.
    k, q, keep, max_iter, n_init, init, random_state, progress
        As for `nearmass.kpdtm`.
    n_jobs : int or None
        The threads of each task.
    part_size : int or None
        The most points of a part; by default it follows from the workers' memory.

    Returns
    -------
    Balls
        An ordinary model whose `labels` are empty. `evaluate` applies it to the points.
    """
    chosen, amount = settings("kpdtm", k, q, max_iter, n_init, init, random_state), as_keep(keep)
    with divided(X, n_jobs, progress, part_size) as (parts, work):
        return Balls(_fit(parts, work, chosen, amount)[0])


def kplm(
    X: da.Array,
    *,
    k: Size = "auto",
    q: Size = "auto",
    keep: Keep = "auto",
    max_iter: int | None = None,
    n_init: int = 1,
    init: str | ArrayLike = "auto",
    random_state: Seed = None,
    n_jobs: int | None = 1,
    progress: bool = False,
    part_size: int | None = None,
) -> Ellipsoids:
    """`nearmass.kplm(X)`, up to rounding, with the points left on the workers.

    Parameters
    ----------
    X, k, q, keep, max_iter, n_init, init, random_state, n_jobs, progress, part_size
        As for `kpdtm`.

    Returns
    -------
    Ellipsoids
        An ordinary model whose `labels` are empty. `evaluate` applies it to the points.
    """
    chosen, amount = settings("kplm", k, q, max_iter, n_init, init, random_state), as_keep(keep)
    with divided(X, n_jobs, progress, part_size) as (parts, work):
        return Ellipsoids(_fit(parts, work, chosen, amount)[0])


def fit_parts(
    parts: Parts,
    work: Work,
    kind: str,
    *,
    k: Size = "auto",
    q: Size = "auto",
    keep: Keep = "auto",
    max_iter: int | None = None,
    n_init: int = 1,
    random_state: Seed = None,
) -> tuple[Balls | Ellipsoids, int]:
    """The "kpdtm" or "kplm" of points that are divided already, and how many of them it keeps."""
    chosen = settings(kind, k, q, max_iter, n_init, "auto", random_state)
    model, kept = _fit(parts, work, chosen, as_keep(keep))
    return (Ellipsoids if kind == "kplm" else Balls)(model), kept


@dataclass
class _Indexed:
    """A part with its index. The index is never pickled: whoever loads the part makes it again."""

    part: Part
    marks: Bools | None
    n_jobs: int | None
    _index: _core.FitPart | None = field(default=None, repr=False)

    def index(self) -> _core.FitPart:
        if self._index is None:
            points, rows = self.part.points, self.part.rows.view(np.uint64)
            self._index = _core.FitPart(points, rows, self.marks, how(self.n_jobs))
        return self._index

    def __reduce__(self) -> tuple[Any, ...]:
        return _Indexed, (self.part, self.marks, self.n_jobs)

    def __sizeof__(self) -> int:
        count, dim = cast(tuple[int, int], self.part.points.shape)
        return count * (dim * _BYTES_PER_COORDINATE + _BYTES_PER_POINT)


def _fit(
    parts: Parts, work: Work, chosen: dict[str, Any], amount: int | float | None
) -> tuple[_core.Model, int]:
    if not parts.parts:
        raise ValueError("X is empty: it needs at least one point")
    kept = _core.keep_count(amount, parts.count)
    marks: Sequence[Delayed | None] = [None] * len(parts.parts)
    with work.meter:
        if kept is None:
            marks = noise_marks(parts, work)
            kept = parts.count - sum(values_of([task(np.count_nonzero, each) for each in marks]))
        pairs = zip(parts.parts, marks, strict=True)
        indexed = work.keep("indexing", [task(_index, *pair, work.n_jobs) for pair in pairs])

    def exchange(requests: list[tuple[int, bytes]]) -> list[bytes]:
        return values_of([task(_answer, indexed[part], request) for part, request in requests])

    watched = how(work.n_jobs, work.meter.is_shown)
    return _core.fit_in_parts(len(indexed), exchange, chosen, amount, watched), int(kept)


def _index(part: Part, marks: Bools | None, n_jobs: int | None) -> _Indexed:
    indexed = _Indexed(part, marks, n_jobs)
    indexed.index()
    return indexed


def _answer(indexed: _Indexed, request: bytes) -> bytes:
    return indexed.index().answer(request, how(indexed.n_jobs))
