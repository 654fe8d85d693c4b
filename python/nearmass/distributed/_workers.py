"""Carries requests and tables over whichever Dask scheduler is current.

Each answer is a task, so Dask makes again whatever a dead worker held.
"""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from typing import Any

import dask
from dask.callbacks import Callback
from dask.delayed import Delayed, delayed
from dask.task_spec import DataNode
from distributed import Client, KilledWorker, as_completed, default_client, futures_of

from .. import _core
from .._convert import How, how
from .._progress import Meter
from .._workers import Advance, Answer, Call, Kept, Workers

# The share of a worker's memory for its running tasks. Dask keeps results in most of the rest.
_TASK_SHARE = 0.35
# What a task may take where no limit is known.
_DEFAULT_TASK_BYTES = 500e6
# A smaller part is mostly halo, and a larger one is slow to spill and to stop.
_SMALLEST_PART, _LARGEST_PART = 100_000, 3_000_000


class DaskWorkers(Workers):
    """`n_jobs` is for each task."""

    is_remote = True

    def __init__(self, n_jobs: int | None, meter: Meter) -> None:
        super().__init__(_core.Workers.remote(self, math.inf, _LARGEST_PART), n_jobs, meter, 1, 0)

    def plan(
        self, count: int, dim: int, q: int, memory: float = math.inf, part_size: int | None = None
    ) -> None:
        """A part for each thread, if the workers' limits and the `memory` for them all allow."""
        try:
            workers = list(default_client().scheduler_info(n_workers=-1)["workers"].values())
        except ValueError:
            workers = []
        threads = sum(worker["nthreads"] for worker in workers) or dask.system.CPU_COUNT
        limits = [
            each["memory_limit"] / each["nthreads"] for each in workers if each["memory_limit"]
        ]
        limit = min([memory / threads, *limits])
        task_bytes = _TASK_SHARE * limit if limit < math.inf else _DEFAULT_TASK_BYTES
        even_share = min(max(math.ceil(count / threads), _SMALLEST_PART), _LARGEST_PART)
        fitting = _core.Workers.remote(self, task_bytes, even_share).part_size(dim, q)
        # Only a limit that the user gave is a reason to refuse a cloud.
        strict_bytes = task_bytes if memory < math.inf else math.inf
        self.core = _core.Workers.remote(self, strict_bytes, part_size or max(fitting, 2 * q))

    def how(self) -> How:
        return how(self.n_jobs)

    def keep(self, table: _core.Table) -> Kept:
        return task(operator.getitem, [table], 0)

    def fetch(self, table: Kept) -> _core.Table:
        return _values_of([table])[0]

    def answer(self, stage: str, tasks: Sequence[tuple[bytes, list[Kept]]]) -> list[Answer[Kept]]:
        calls = [Call(partial(_answer, request, self.n_jobs), tables) for request, tables in tasks]
        return self.run(stage, calls)

    def run(self, stage: str, calls: Sequence[Call]) -> list[Answer[Kept]]:
        if not calls:
            return []
        answers = [task(_call, call.function, *call.tables) for call in calls]
        # A reply is taken out at once, before its answer can be spilled.
        replies = [task(_reply, answer) for answer in answers]
        self.meter.start(stage, len(calls))
        # A cluster reports through futures, and the other schedulers through a callback.
        keys = {reply.key for reply in replies}
        with Callback(posttask=lambda key, *_: self.meter.advance(key in keys)):
            kept = _persisted([*answers, *replies])
        answers, replies = kept[: len(calls)], kept[len(calls) :]
        if self.meter.is_shown and (futures := futures_of(replies)):
            for _ in as_completed(futures):
                self.meter.advance()

        # Each table is a result of its own, so that no worker loads what is meant for others.
        values, counts = zip(*_values_of(replies), strict=True)
        pairs = zip(answers, counts, strict=True)
        tables = iter(
            _persisted([task(_table, one, n) for one, count in pairs for n in range(count)])
        )
        return [
            (value, [next(tables) for _ in range(count)])
            for value, count in zip(values, counts, strict=True)
        ]


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Makes a cluster that the user runs the current scheduler."""
    with Client(address):
        try:
            yield
        except KilledWorker as error:
            raise MemoryError(
                "workers kept dying, likely for lack of memory: lower --memory"
            ) from error
        except CancelledError as error:
            raise ConnectionError(f"the cluster at {address} gave up the job: {error}") from error


def task(function: Callable[..., Any], *arguments: Any) -> Delayed:
    """A call for later. Only arguments that are themselves `Delayed` are computed first."""
    # Dask would search a container for tasks, and take a dataclass apart.
    plain = Delayed | int
    return delayed(function)(*(a if isinstance(a, plain) else DataNode(None, a) for a in arguments))


def _persisted(tasks: Sequence[Delayed]) -> list[Delayed]:
    return list(dask.persist(*tasks, optimize_graph=False))


def _values_of(tasks: Sequence[Delayed]) -> list[Any]:
    return list(dask.compute(*tasks, optimize_graph=False))


def _call(function: Callable[..., Answer[_core.Table]], *tables: Any) -> Answer[_core.Table]:
    return function(tables, None)


def _answer(
    request: bytes, n_jobs: int | None, tables: Sequence[_core.Table], _: Advance
) -> Answer[_core.Table]:
    return _core.answer(request, tables, how(n_jobs))


def _reply(answer: Answer[_core.Table]) -> tuple[Any, int]:
    return answer[0], len(answer[1])


def _table(answer: Answer[_core.Table], number: int) -> _core.Table:
    return answer[1][number]
