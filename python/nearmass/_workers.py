"""Who keeps the tables of a cloud and works on them. The crate decides what the work is."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from . import _core
from ._convert import How, how
from ._progress import Meter

# What stands for a table that the workers keep.
type Kept = Any
type Advance = Callable[[int], None] | None
# A small value for the caller, and tables for the workers to keep.
type Answer[Table] = tuple[Any, Sequence[Table]]

# So few rows keep only one thread busy, and are done before Ctrl-C is missed.
_FEW_ROWS = 200_000


@dataclass(frozen=True)
class Call:
    """`function(tables, advance)`, to be called where the tables are. It may report its rows."""

    function: Callable[[Sequence[Any], Advance], Answer[_core.Table]]
    tables: Sequence[Kept] = ()
    rows: int = 1


class Workers:
    """This machine. Calls of up to `small` rows run side by side, `at_once` at a time."""

    is_remote = False

    def __init__(
        self,
        core: _core.Workers,
        n_jobs: int | None,
        meter: Meter,
        at_once: int,
        small: int = _FEW_ROWS,
    ) -> None:
        self.core, self.n_jobs, self.meter = core, n_jobs, meter
        self._at_once, self._small = at_once, small

    def how(self) -> How:
        """For a method of `core`."""
        return how(self.n_jobs, self.meter.is_shown)

    def fetch(self, table: Kept) -> _core.Table:
        return self.core.fetch(table)

    def run(self, stage: str, calls: Sequence[Call]) -> list[Answer[Kept]]:
        return self.run_here(stage, calls)

    def run_here(self, stage: str, calls: Sequence[Call]) -> list[Answer[Kept]]:
        if not calls:
            return []
        small = [number for number, call in enumerate(calls) if call.rows <= self._small]
        answers, pool = {}, ThreadPoolExecutor(self._at_once)
        with self.meter:
            self.meter.start(stage, sum(call.rows for call in calls))
            try:
                futures = {
                    n: pool.submit(self._answer, calls[n], None) for n in small if len(small) > 1
                }
                for number, future in futures.items():
                    answers[number] = future.result()
                    self.meter.advance(calls[number].rows)
            finally:
                pool.shutdown(cancel_futures=True)
            # Only this thread hears Ctrl-C.
            return [
                answers.get(number) or self._answer(call, self.meter.advance)
                for number, call in enumerate(calls)
            ]

    def _answer(self, call: Call, advance: Advance) -> Answer[Kept]:
        value, made = call.function([self.fetch(table) for table in call.tables], advance)
        return value, [self.core.keep(table) for table in made]


def batched[T](items: Iterable[tuple[T, int]], most_rows: float) -> list[list[T]]:
    """Each item comes with its rows. A batch has at most so many, or else is one item."""
    batches: list[list[T]] = []
    room = -1.0
    for item, rows in items:
        if rows > room:
            batches.append([])
            room = most_rows
        batches[-1].append(item)
        room -= rows
    return batches
