"""Scores and marks of a divided cloud. Each part, with its halo, runs the code of a whole one."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from dask.delayed import Delayed

from .. import _core
from .._convert import Bools, Floats, Ints, Keep, Size, as_keep, as_size, how
from .._neighbors import NeighborIndex
from .._outliers import choice
from ._halos import halos, with_halo
from ._parts import Part, Parts, Values
from ._work import Sized, Work, aligned, task, values_of

# The largest value that stays, and the last row that stays with that value.
type Cut = tuple[float, int]

_EVERY_ROW = 2**64 - 1


@dataclass
class _Evidence(Sized):
    """What the noise rule knows of each point before it knows the whole cloud."""

    table: Any
    rows: Ints


def dtm_values(parts: Parts, q: int, work: Work) -> list[Delayed]:
    """The distance to measure, as `Values` for each part."""
    _check_q(q, parts)
    surrounded = zip(parts.parts, halos(parts, (1, q), work), strict=True)
    return work.keep(
        "searching", [task(_dtm, part, q, work.n_jobs, *halo) for part, halo in surrounded]
    )


def noise_values(parts: Parts, q: int, work: Work) -> list[Delayed]:
    """The score of the noise rule, as `Values` for each part."""
    surrounded = zip(parts.parts, halos(parts, _core.noise_reach(q), work), strict=True)
    searches = [task(_evidence, part, q, work.n_jobs, *halo) for part, halo in surrounded]
    numbered = zip(searches, accumulate([0, *parts.sizes]), strict=False)
    # The radii are taken while the evidence is still in memory.
    radii = [task(_radii, *each) for each in numbered]
    kept = work.keep("searching", [*searches, *radii, *(task(_length, each) for each in radii)])
    evidence, radii, lengths = (kept[i * len(searches) :][: len(searches)] for i in range(3))

    counts = values_of(lengths)
    median = _lowest(radii, (sum(counts) + 1) // 2, work)[0] if sum(counts) else 0.0
    total = sum(work.fetch("scoring", [task(_tally, each, median) for each in evidence]))
    return work.keep(
        "scoring", [task(_scores, each, median, total, parts.dim) for each in evidence]
    )


def scored(
    parts: Parts, q: Size, keep: Keep, threshold: float | None, score: str, work: Work
) -> tuple[list[Delayed], Cut]:
    """`Values` for each part, and which of them stay. The keywords are those of `outliers`."""
    fixed = _core.fixed_threshold(choice(keep, threshold, score))
    q, count = (
        _core.usable_q(as_size("q", q), parts.count),
        _core.keep_count(as_keep(keep), parts.count),
    )
    values = (dtm_values if score == "dtm" else noise_values)(parts, q, work)
    if fixed is not None:
        return values, (fixed, _EVERY_ROW)
    return values, _lowest(values, count or parts.count, work)


def noise_marks(parts: Parts, work: Work) -> list[Delayed]:
    """For each part, which of its points `outliers` marks by default."""
    values, cut = scored(parts, "auto", "auto", None, "local", work)
    return work.keep("marking", [task(_part_marks, each, cut) for each in values])


def chunk_marks(values: Floats, first_row: int, cut: Cut) -> Bools:
    rows = np.arange(first_row, first_row + len(values))
    return _part_marks(Values(aligned(values), rows), cut)


def _part_marks(each: Values, cut: Cut) -> Bools:
    return ~_core.cut_keeps(each.values, each.rows, cut)


def _check_q(q: int, parts: Parts) -> None:
    if q > parts.count:
        raise ValueError(
            f"q must be between 1 and {parts.count} (the number of finite points), got {q}"
        )


def _dtm(part: Part, q: int, n_jobs: int | None, *halo: Part) -> Values:
    points, is_own = with_halo(part, *halo)
    return Values(NeighborIndex(points, n_jobs=n_jobs).dtm(q)[is_own], part.rows)


def _evidence(part: Part, q: int, n_jobs: int | None, *halo: Part) -> _Evidence:
    points, is_own = with_halo(part, *halo)
    table = _core.noise_evidence(points, q, how(n_jobs))
    return _Evidence(table.compress(is_own, axis=0), part.rows)


def _radii(evidence: _Evidence, first_place: int) -> Values:
    radii = _core.noise_radii(evidence.table)
    return Values(radii, np.arange(first_place, first_place + len(radii)))


def _length(each: Values) -> int:
    return len(each.values)


def _tally(evidence: _Evidence, median: float) -> Any:
    return _core.noise_tally(evidence.table, median)


def _scores(evidence: _Evidence, median: float, total: Any, dim: int) -> Values:
    return Values(_core.noise_scores(evidence.table, median, aligned(total), dim), evidence.rows)


def _lowest(values: Sequence[Delayed], count: int, work: Work) -> Cut:
    def tally(window: tuple[int, int]) -> Any:
        return np.concatenate(work.fetch("ranking", [task(_bins, one, window) for one in values]))

    return _core.find_cut(count, tally)


def _bins(each: Values, window: tuple[int, int]) -> Any:
    return _core.cut_tally(each.values, each.rows, window)
