"""The first pass over a survey with marks, which the picture and the page share."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from .._convert import Bytes, Floats, Ints
from .._outliers import REASONS

# Each call goes through the survey again. It gives points, and the reason for each one's mark or 0.
type Chunks = Callable[[], Iterable[tuple[Floats, Bytes]]]

# Okabe and Ito's colours, which most colour-blind readers can tell apart.
COLORS = dict(zip(REASONS, ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#d55e00"), strict=True))


class Thinned:
    """Every n-th of the rows that are added, with n as small as a limit on their number allows."""

    def __init__(self, most: int, columns: int) -> None:
        self.rows, self.step = np.empty((0, columns)), 1
        self._most, self._seen = most, 0

    def add(self, rows: Floats) -> None:
        self.rows = np.vstack([self.rows, rows[-self._seen % self.step :: self.step]])
        self._seen += len(rows)
        while len(self.rows) > self._most:
            self.rows, self.step = self.rows[::2], 2 * self.step


@dataclass
class Overview:
    low: Floats
    high: Floats
    """The frame holds all kept points, and the marks that would not squeeze them into a corner."""
    counts: Ints
    """Of the points by reason."""
    kept: Thinned
    marks: Thinned
    """With the reason in a fourth column."""

    def label(self, reason: int) -> str:
        name = REASONS[reason].replace("_", " ") if reason else "kept"
        return f"{self.counts[reason]:,} {name}"

    def reasons(self) -> list[int]:
        return [reason for reason in REASONS if self.counts[reason]]


def in_three_axes(chunks: Chunks) -> Iterator[tuple[Floats, Bytes]]:
    for points, reasons in chunks():
        missing = max(3 - points.shape[1], 0)
        yield np.pad(points, [(0, 0), (0, missing)]) if missing else points[:, :3], reasons


def overview(chunks: Chunks, most_kept: int, most_marks: int) -> Overview:
    corners: list[list[Floats]] = [[], []]
    counts = np.zeros(1 + len(REASONS), np.int64)
    some_kept, marks = Thinned(most_kept, 3), Thinned(most_marks, 4)
    for points, reasons in in_three_axes(chunks):
        counts += np.bincount(reasons, minlength=len(counts))
        groups = [points.compress(chosen, axis=0) for chosen in (reasons == 0, reasons != 0)]
        for kind, group in enumerate(groups):
            if len(group):
                corners[kind] += [np.array([end(x) for x in group.T]) for end in (np.min, np.max)]
        some_kept.add(groups[0])
        marks.add(np.column_stack([groups[1], reasons[reasons != 0]]))
    kept = np.array(corners[0] or corners[1] or [np.zeros(3)])
    everything = np.array([*kept, *corners[1]])
    lengths = np.ptp(kept, axis=0)
    allowance = np.array([*[lengths[:2].max() / 2] * 2, max(3 * lengths[2], lengths[:2].max())])
    low = np.maximum(everything.min(axis=0), kept.min(axis=0) - allowance)
    high = np.minimum(everything.max(axis=0), kept.max(axis=0) + allowance)
    margin = np.where(high > low, 0.02 * (high - low), np.maximum(1e-6 * np.abs(low), 0.5))
    return Overview(low - margin, high + margin, counts, some_kept, marks)
