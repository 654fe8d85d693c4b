"""A job on a cloud that Dask holds. It has the methods of `InMemory`, with the same results."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from dask.delayed import Delayed

from .._convert import Floats, Ints, finite_rows
from ..distributed._fit import fit_parts
from ..distributed._parts import Parts, by_chunk, divide
from ..distributed._scores import Cut, chunk_marks, scored
from ..distributed._work import Work, task, values_of
from ..shape._models import Balls, Ellipsoids, Model
from ._copies import Copy
from ._summary import counts_of
from ._survey import Reading, Span, State, Survey, count_at_origin, settled, taking_part
from ._table import Block, Table, stacked
from ._verdicts import Rule, judged_by, with_marks

_SAMPLE = 150_000
# A worker writes a file only if the results for all its rows are as small as a part's search.
_PARTS_PER_WRITE = 15


class InParts:
    """Reads the survey. With `is_remote`, the workers are other processes, and write files too."""

    def __init__(self, survey: Survey, reading: Reading, work: Work, is_remote: bool) -> None:
        self._work, self._is_remote = work, is_remote
        self._part_size = work.part_size(survey.count, survey.dim)
        batches = survey.batches(self._part_size)
        sizes = [sum(span.stop - span.start for span in batch) for batch in batches]
        self._starts = [0, *accumulate(sizes)]

        reads = [task(_read, batch, reading, work.n_jobs) for batch in batches]
        columns = [task(pick, read) for read in reads for pick in (_points, _status, _at_origin)]
        kept = work.keep("reading", columns)
        origin_is_missing = sum(values_of(kept[2::3])) >= reading.least_at_origin
        self._statuses = [task(_settled, status, origin_is_missing) for status in kept[1::3]]
        rows = zip(kept[::3], self._statuses, strict=True)
        self._chunks = [task(_taking_part, points, status) for points, status in rows]

    def outliers(self, rule: Rule, with_scores: bool) -> tuple[Table, Ints, float | None]:
        parts = self._divided()
        # The parts hold the points from here on, so Dask may forget the chunks.
        self._chunks = []
        values: list[Delayed] = []
        cut, threshold = (0.0, 0), None
        if parts.count:
            values, cut = scored(parts, rule.q, rule.keep, rule.threshold, rule.score, self._work)
            threshold = cut[0]
        chunks = by_chunk(values, parts, self._work)
        blocks = [
            task(_marked, status, scores, first_row, cut, with_scores)
            for status, scores, first_row in zip(self._statuses, chunks, self._starts, strict=False)
        ]
        return *self._kept("marking", blocks), threshold

    def judged_by(self, model: Model) -> tuple[Table, Ints]:
        blocks = [
            task(judged_by, model, status, points, self._work.n_jobs)
            for status, points in zip(self._statuses, self._chunks, strict=True)
        ]
        return self._kept("scoring", blocks)

    def fit(self, ellipsoids: bool, **options: Any) -> tuple[Balls | Ellipsoids, Ints, Ints]:
        parts = self._divided()
        model, kept = fit_parts(parts, self._work, "kplm" if ellipsoids else "kpdtm", **options)
        counts = np.sum(values_of([task(counts_of, status) for status in self._statuses]), 0)
        counts[[State.KEPT, State.MARKED]] = kept, parts.count - kept
        return model, model.labels, counts

    def sample(self, model: Model) -> tuple[Floats, Ints]:
        step = 1 + self._starts[-1] // _SAMPLE
        samples = self._work.fetch("drawing", [task(_every, one, step) for one in self._chunks])
        points = np.concatenate(samples)
        return points, model.predict(points)

    def write(self, copies: Sequence[Copy], table: Table) -> None:
        """A file that no worker writes is written here, while its results stream in."""
        most_rows = _PARTS_PER_WRITE * self._part_size if self._is_remote else -1
        there = [copy for copy in copies if copy.source.count <= most_rows]
        here = [copy for copy in copies if copy.source.count > most_rows]
        if there:
            self._work.keep("writing", [self._write_task(copy, table) for copy in there])
        if here:
            self._work.meter.start("writing", sum(copy.source.count for copy in here))
        for copy in here:
            copy.write(table, self._work.meter.advance)

    def _divided(self) -> Parts:
        return divide(self._chunks, self._work, must_be_finite=False)

    def _kept(self, stage: str, blocks: list[Delayed]) -> tuple[Table, Ints]:
        kept, counts = self._work.keep_and_describe(stage, blocks, counts_of)
        return Table(kept, self._starts, lambda block: values_of([block])[0]), np.sum(counts, 0)

    def _write_task(self, copy: Copy, table: Table) -> Delayed:
        numbers = table.numbers(copy.first_row, copy.first_row + copy.source.count)
        starts = table.starts[numbers.start : numbers.stop + 1]
        blocks = table.blocks[numbers.start : numbers.stop]
        return task(_write, copy, starts, self._work.n_jobs, *blocks)


def _read(batch: list[Span], reading: Reading, n_jobs: int | None) -> Block:
    blocks = []
    for span in batch:
        span.source.n_jobs = n_jobs
        chunks = span.source.chunks(span.start, span.stop)
        blocks += [reading.rows(span.source, chunk) for chunk in chunks]
    return stacked(blocks)


def _points(rows: Block) -> Floats:
    return rows["points"]


def _status(rows: Block) -> Block:
    return {"state": rows["state"], "classes": rows["classes"]}


def _at_origin(rows: Block) -> int:
    return count_at_origin(rows["state"])


def _settled(status: Block, origin_is_missing: bool) -> Block:
    return status | {"state": settled(status["state"], origin_is_missing)}


def _taking_part(points: Floats, status: Block) -> Floats:
    return taking_part(points, status["state"])


def _marked(status: Block, scores: Floats, first_row: int, cut: Cut, with_scores: bool) -> Block:
    return with_marks(status, chunk_marks(scores, first_row, cut), scores if with_scores else None)


def _every(points: Floats, step: int) -> Floats:
    return points[::step][finite_rows(points[::step])]


def _write(copy: Copy, starts: list[int], n_jobs: int | None, *blocks: Block) -> None:
    copy.source.n_jobs = n_jobs
    copy.write(Table(blocks, starts))
