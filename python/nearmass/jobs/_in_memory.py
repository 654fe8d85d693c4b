"""A job on a cloud that fits in this process."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from .._convert import Floats, Ints
from .._outliers import scored_outliers
from .._progress import Meter
from ..io._threads import thread_count
from ..shape._fit import kpdtm, kplm
from ..shape._models import Balls, Ellipsoids, Model
from ._copies import Copy
from ._summary import counts_of
from ._survey import Reading, State, Survey, count_at_origin, settled, taking_part
from ._table import Block, Table, stacked
from ._verdicts import Rule, judged_by, with_marks

# One small file keeps only one thread busy, so several are read or written side by side.
_SMALL_FILE = 200_000
_ROWS_PER_STEP = 1_000_000


class InMemory:
    """Reads the survey."""

    def __init__(self, survey: Survey, reading: Reading, n_jobs: int | None, meter: Meter) -> None:
        self._n_jobs, self._meter = n_jobs, meter
        sources = [source for source in survey.sources if source.count] or [survey.first]

        def read(number: int, advance: Callable[[int], None] | None) -> Block:
            return reading.rows(sources[number], sources[number].load(advance))

        rows = stacked(self._each_file("reading", read, [source.count for source in sources]))
        origin_is_missing = count_at_origin(rows["state"]) >= reading.least_at_origin
        state = settled(rows["state"], origin_is_missing)
        self._status = {"state": state, "classes": rows["classes"]}
        self._points = taking_part(rows["points"], state)
        self._takes_part = state == np.uint8(State.KEPT)

    def outliers(self, rule: Rule, with_scores: bool) -> tuple[Table, Ints, float | None]:
        """Each row's result, the counts, and the highest score that stays."""
        if self._takes_part.any():
            marks, scores, threshold = scored_outliers(
                self._points,
                rule.q,
                rule.keep,
                threshold=rule.threshold,
                score=rule.score,
                n_jobs=self._n_jobs,
                progress=self._meter.is_shown,
            )
        else:
            marks, scores, threshold = self._takes_part, np.full(len(self._points), np.nan), None
        block = with_marks(self._status, marks, scores if with_scores else None)
        return Table([block], [0, len(marks)]), counts_of(block), threshold

    def judged_by(self, model: Model) -> tuple[Table, Ints]:
        """Each row's result under a model, and the counts."""
        starts, blocks = range(0, max(len(self._points), 1), _ROWS_PER_STEP), []
        with self._meter:
            self._meter.start("scoring", len(starts))
            for start in starts:
                rows = slice(start, start + _ROWS_PER_STEP)
                status = {name: column[rows] for name, column in self._status.items()}
                blocks.append(judged_by(model, status, self._points[rows], self._n_jobs))
                self._meter.advance()
        return Table(blocks, [*starts, len(self._points)]), np.sum([*map(counts_of, blocks)], 0)

    def fit(self, ellipsoids: bool, **options: Any) -> tuple[Balls | Ellipsoids, Ints, Ints]:
        """The model, the label of each row of the files, and the counts."""
        model = (kplm if ellipsoids else kpdtm)(
            self._fitted_points(), **options, n_jobs=self._n_jobs, progress=self._meter.is_shown
        )
        labels = np.full(len(self._points), -1)
        labels[self._takes_part] = model.labels
        return model, labels, counts_of(with_marks(self._status, labels < 0))

    def sample(self, model: Model) -> tuple[Floats, Ints]:
        """Points to draw beside the fitted model, and their labels."""
        return self._fitted_points(), model.labels

    def write(self, copies: Sequence[Copy], table: Table) -> None:
        counts = [copy.source.count for copy in copies]
        self._each_file("writing", lambda number, step: copies[number].write(table, step), counts)

    def _fitted_points(self) -> Floats:
        return self._points if self._takes_part.all() else self._points[self._takes_part]

    def _each_file(self, stage: str, work: Callable[..., Any], counts: list[int]) -> list[Any]:
        """`work(number, advance)` for each file. Ctrl-C reaches the large ones on this thread."""
        small = [number for number, count in enumerate(counts) if count < _SMALL_FILE]
        small = small if len(small) > 1 else []
        results, pool = {}, ThreadPoolExecutor(thread_count(self._n_jobs))
        with self._meter:
            self._meter.start(stage, sum(counts))
            try:
                futures = {number: pool.submit(work, number, None) for number in small}
                for number, future in futures.items():
                    results[number] = future.result()
                    self._meter.advance(counts[number])
            finally:
                pool.shutdown(cancel_futures=True)
            return [
                results[number] if number in results else work(number, self._meter.advance)
                for number in range(len(counts))
            ]
