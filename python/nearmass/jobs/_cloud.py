"""A survey that workers have read: the one path of every job, whatever its size."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from .. import _core
from .._outliers import SPARSE, WITHOUT_COORDINATES
from .._workers import Advance, Answer, Call, Kept, Workers
from ._copies import Copy
from ._reading import Found, Reading, State, check_not_degrees
from ._results import Block, Results, packed, unpacked
from ._summary import Counts, counts_of
from ._survey import Span, Survey

# Gives the columns of a batch's results, from the table that the crate made for it. The column
# `outlier_reason` is 0 for a point that stays.
type Verdict = Callable[[_core.Table], Block]

# A worker writes a file only if the results for all its rows are as small as a part's search.
_BATCHES_PER_WRITE = 15


class Cloud:
    """Reads the survey in batches of about so many rows, or with `None` holds each file whole."""

    def __init__(
        self, survey: Survey, reading: Reading, workers: Workers, rows: int | None
    ) -> None:
        self.workers, self._rows = workers, rows
        sources = [source for source in survey.sources if source.count] or [survey.first]
        batches = survey.batches(rows) if rows else [[Span(one, 0, one.count)] for one in sources]
        self._sizes = [sum(span.stop - span.start for span in batch) for batch in batches]

        def read(reading: Reading, numbers: Sequence[int]) -> list[Answer[Kept]]:
            how = rows is None, workers.n_jobs
            calls = [
                Call(partial(reading.batch, batches[n], *how), (), self._sizes[n]) for n in numbers
            ]
            return workers.run("reading", calls)

        answers = read(reading, range(len(batches)))
        _check_units(batches, [found for found, _ in answers])
        at_origin, least = [found.at_origin for found, _ in answers], reading.least_at_origin
        # A batch with few rows at the origin took them for points.
        mistaken = [n for n, count in enumerate(at_origin) if 0 < count < least <= sum(at_origin)]
        if mistaken:
            again = read(replace(reading, least_at_origin=1), mistaken)
            for number, answer in zip(mistaken, again, strict=True):
                answers[number] = answer
        self.chunks = [points for _, (points, _) in answers]
        """For one method of `workers.core`, which empties the list."""
        self._statuses = [status for _, (_, status) in answers]
        self.points = sum(found.points for found, _ in answers)
        """How many rows take part."""

    def results(
        self, tables: Sequence[Kept], verdicts: Sequence[Verdict]
    ) -> tuple[Results, Counts]:
        each = zip(verdicts, self._statuses, tables, self._sizes, strict=True)
        calls = [Call(partial(_settle, verdict), pair, rows) for verdict, *pair, rows in each]
        answers = self.workers.run("marking", calls)
        kept, starts = [table for _, (table,) in answers], [0, *accumulate(self._sizes)]
        return Results(kept, starts, self.workers.fetch), sum(
            (one for one, _ in answers), Counter()
        )

    def unjudged(self, with_scores: bool = False) -> tuple[Results, Counts]:
        """The results where no point is marked."""
        return self.results(self._statuses, [partial(_nothing, with_scores)] * len(self._statuses))

    def write(self, copies: Sequence[Copy], results: Results) -> None:
        """A file that no other machine writes is written here, while its results stream in."""
        workers = self.workers
        most_rows = _BATCHES_PER_WRITE * (self._rows or 0) if workers.is_remote else -1
        there = [copy for copy in copies if copy.source.count <= most_rows]
        workers.run("writing", [_write_there(copy, results, workers.n_jobs) for copy in there])
        here = [copy for copy in copies if copy.source.count > most_rows]
        calls = [Call(partial(_write_here, copy, results), (), copy.source.count) for copy in here]
        workers.run_here("writing", calls)


def marked_by_rule(cut: tuple[int, float, int], with_scores: bool, table: _core.Table) -> Block:
    scores, reasons = table.marks(cut)
    return {"outlier_reason": reasons} | ({"outlier_score": scores} if with_scores else {})


def marked_by_model(table: _core.Table) -> Block:
    values, cells = table.to_bytes().view(np.float64).reshape(-1, 2).T
    reasons = np.where(cells < 0, np.uint8(SPARSE), np.uint8(0))
    return {"outlier_reason": reasons, "outlier_score": values, "cell": cells.astype(np.int32)}


def measured(types: dict[str, type], table: _core.Table) -> Block:
    """The columns of a job that marks nothing. Integers are 0 where there is no value."""
    values = table.to_bytes().view(np.float64).reshape(-1, len(types))
    columns: Block = {
        name: (column if kind is np.float32 else np.nan_to_num(column)).astype(kind)
        for (name, kind), column in zip(types.items(), values.T, strict=True)
    }
    return columns | {"outlier_reason": np.zeros(len(values), np.uint8)}


def _nothing(with_scores: bool, status: _core.Table) -> Block:
    reasons = np.zeros_like(unpacked(status)["state"])
    scores = {"outlier_score": np.full(len(reasons), np.nan)} if with_scores else {}
    return {"outlier_reason": reasons} | scores


def _settle(verdict: Verdict, tables: Sequence[_core.Table], _: Advance) -> Answer[_core.Table]:
    """A row that took no part keeps its state, and is marked only if it has no coordinates."""
    status, block = unpacked(tables[0]), verdict(tables[1])
    state, reasons = status["state"], block["outlier_reason"]
    others = np.flatnonzero(state)
    reasons[others] = 0
    state[np.flatnonzero(reasons)] = State.MARKED
    reasons[others[state[others] == State.WITHOUT_COORDINATES]] = WITHOUT_COORDINATES
    return counts_of(state, status["classes"], reasons), [packed(block | {"state": state})]


def _check_units(batches: Sequence[Sequence[Span]], found: Sequence[Found]) -> None:
    samples = defaultdict(list)
    for batch, one in zip(batches, found, strict=True):
        for span, sample in zip(batch, one.samples, strict=True):
            samples[span.source].append(sample)
    for source, pieces in samples.items():
        check_not_degrees(source, np.concatenate(pieces))


def _write_here(copy: Copy, results: Results, _: object, advance: Advance) -> Answer[Any]:
    copy.write(results, advance)
    return None, []


def _write_there(copy: Copy, results: Results, n_jobs: int | None) -> Call:
    numbers = results.numbers(copy.first_row, copy.first_row + copy.source.count)
    starts = results.starts[numbers.start : numbers.stop + 1]
    tables = results.tables[numbers.start : numbers.stop]
    return Call(partial(_write, copy, starts, n_jobs), tables, copy.source.count)


def _write(
    copy: Copy, starts: Sequence[int], n_jobs: int | None, tables: Sequence[_core.Table], _: Advance
) -> Answer[Any]:
    copy.source.n_jobs = n_jobs
    return _write_here(copy, Results(tables, starts, lambda table: table), None, None)
