"""Chooses where a job runs: in this process, or in parts on Dask."""

import math
import numbers
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from .. import _core, _memory
from .._convert import how
from .._progress import Meter
from ._in_memory import InMemory
from ._survey import Reading, Survey

if TYPE_CHECKING:
    from ._in_parts import InParts

type Memory = int | float | str | None

_SHARE_OF_FREE = 0.7
# Python with its libraries and their buffers, without Dask and with it.
_PROCESS_BYTES = 150e6
_PROCESS_BYTES_WITH_DASK = 220e6
# Of the rest, this share holds results between tasks. The running tasks have the remainder.
_HELD_SHARE = 0.15
# A cloud that needs no more than this would need more in parts.
_ALWAYS_FITS = 30e6
_UNITS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}


def as_bytes(memory: Memory) -> float | None:
    if memory is None:
        return None
    if isinstance(memory, str):
        if spelled := re.fullmatch(
            r"(\d+\.?\d*|\.\d+) *(?:([kmgt])(i?))?b?", memory.strip().lower()
        ):
            amount, unit, is_binary = spelled.groups("")
            if size := float(amount) * (1024 if is_binary else 1000) ** _UNITS[unit]:
                return size
    elif isinstance(memory, bool) or not isinstance(memory, numbers.Real):
        raise TypeError(f"memory must be a number of bytes or a size such as '2GB', got {memory!r}")
    elif 0 < memory < math.inf:
        return float(memory)
    raise ValueError(f"memory must be a positive size such as 2GB or 500MB, got {memory!r}")


class Placing:
    """A job's keywords about memory, machines and threads. They are checked at once."""

    def __init__(
        self, memory: Memory, scheduler: str | None, n_jobs: int | None, progress: bool
    ) -> None:
        how(n_jobs)
        self._memory, self._scheduler, self._n_jobs = as_bytes(memory), scheduler, n_jobs
        self.meter = Meter(progress)

    @contextmanager
    def cloud(
        self, survey: Survey, reading: Reading, q: int | None
    ) -> Iterator[InMemory | InParts]:
        """Reads the survey for a search of q neighbours, or for a job without one."""
        memory = self._memory or _SHARE_OF_FREE * _core.free_memory()
        held = sum(source.held_bytes for source in survey.sources)
        needed = held + survey.count * _memory.search_bytes(survey.dim, q or 0)
        fits = needed <= max(memory - _PROCESS_BYTES, _ALWAYS_FITS)
        if survey.count == 0 or (fits and self._scheduler is None):
            yield InMemory(survey, reading, self._n_jobs, self.meter)
            return

        from ..distributed import _cluster
        from ..distributed._work import Work
        from ._in_parts import InParts

        if self._scheduler is not None:
            with _cluster.connected(self._scheduler), self.meter:
                sizes = _cluster.part_sizes(q or 1, self._memory or math.inf)
                work = Work(self._n_jobs or 1, sizes, self.meter)
                yield InParts(survey, reading, work, is_remote=True)
        else:
            # While one task moves arrays, which takes one core, a second can use the others.
            tasks = 1 if self._n_jobs == 1 else 2
            n_jobs = None if self._n_jobs is None or self._n_jobs < 0 else self._n_jobs // tasks
            part_size, held_bytes = _local_shares(memory, tasks, survey.dim, q or 1)
            _cluster.check_room_to_spill(survey.count * _memory.spilled_bytes(survey.dim))
            with _cluster.local(memory, held_bytes, tasks), self.meter:
                work = Work(n_jobs, lambda *_: part_size, self.meter)
                yield InParts(survey, reading, work, is_remote=False)


def _local_shares(memory: float, tasks: int, dim: int, q: int) -> tuple[int, int]:
    """The most points of a part, and the most bytes of results that are not spilled."""
    room = max(memory - _PROCESS_BYTES_WITH_DASK, 0)
    task_bytes = (1 - _HELD_SHARE) * room
    if task_bytes < _ALWAYS_FITS:
        least = _PROCESS_BYTES_WITH_DASK + _ALWAYS_FITS / (1 - _HELD_SHARE)
        raise MemoryError(
            f"{memory / 1e6:,.0f} MB of memory is too little for this cloud, even in parts: "
            f"allow at least {math.ceil(least / 1e7) * 10} MB"
        )
    part_size = max(_memory.part_size(task_bytes / tasks, dim, q), 1)
    return part_size, int(room - min(tasks * _memory.task_bytes(part_size, dim, q), task_bytes))
