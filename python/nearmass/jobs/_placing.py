"""Chooses where a job runs: in memory, in a folder on this machine, or on Dask."""

import math
import numbers
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count

from .. import _core
from .._convert import how
from .._progress import Meter
from .._workers import Workers
from ..io._threads import thread_count
from ._cloud import Cloud
from ._reading import Reading
from ._survey import Survey

type Memory = int | float | str | None

_SHARE_OF_FREE = 0.7
# Python with its libraries and their buffers.
_PROCESS_BYTES = 150e6
# The plotting libraries, and the points that a picture holds.
_PICTURE_BYTES = 220e6
# A cloud that needs no more than this would need more in parts.
_ALWAYS_FITS = 30e6
# The coordinator holds a sample of each part, and a message from each part to each other.
_PLANS_SHARE, _BYTES_PER_PART, _BYTES_PER_PAIR = 0.1, 1e5, 400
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
        self,
        memory: Memory,
        scheduler: str | None,
        n_jobs: int | None,
        progress: bool,
        draws: bool = False,
    ) -> None:
        how(n_jobs)
        self._memory, self._scheduler, self._n_jobs = as_bytes(memory), scheduler, n_jobs
        self._reserved = _PROCESS_BYTES + draws * _PICTURE_BYTES
        self.meter = Meter(progress)

    @contextmanager
    def cloud(self, survey: Survey, reading: Reading, q: int) -> Iterator[Cloud]:
        """Reads the survey for a search of q neighbours."""
        with self.clouds([survey], reading, q) as (cloud,):
            yield cloud

    @contextmanager
    def clouds(self, surveys: Sequence[Survey], reading: Reading, q: int) -> Iterator[list[Cloud]]:
        """Reads surveys of one dimension, for the same workers."""
        memory = self._memory or _SHARE_OF_FREE * _core.free_memory()
        sources = [source for survey in surveys for source in survey.sources]
        points, dim = sum(survey.count for survey in surveys), surveys[0].dim
        needed = sum(source.held_bytes for source in sources) + points * _core.bytes_per_point(
            dim, q
        )
        fits = needed <= max(memory - self._reserved, _ALWAYS_FITS)
        if points == 0 or (fits and self._scheduler is None):
            threads = thread_count(self._n_jobs)
            workers = Workers(_core.Workers.in_memory(), self._n_jobs, self.meter, threads)
            yield [Cloud(survey, reading, workers, None) for survey in surveys]
            for source in sources:
                source._release()
            return

        with ExitStack() as stack:
            if self._scheduler is None:
                workers = self._in_folder(points, dim, memory, q, stack)
            else:
                workers = self._on_dask(self._scheduler, points, dim, q, stack)
            try:
                rows = workers.core.part_size(dim, q)
                yield [Cloud(survey, reading, workers, rows) for survey in surveys]
            except MemoryError as error:
                whole = _in_megabytes(needed + self._reserved)
                raise MemoryError(f"{error}; in one piece, the cloud needs {whole}") from error

    def _in_folder(self, points: int, dim: int, memory: float, q: int, stack: ExitStack) -> Workers:
        room, whole = memory - self._reserved, points * _core.bytes_per_point(dim, q)
        if room < _ALWAYS_FITS or not _most_tasks(room, whole):
            least = next(size for size in count(_ALWAYS_FITS, 1e7) if _most_tasks(size, whole))
            raise MemoryError(
                f"{memory / 1e6:,.0f} MB of memory is too little for this cloud, even in parts: "
                f"allow at least {_in_megabytes(self._reserved + least)}"
            )
        parent, size = tempfile.gettempdir(), points * (20 * dim + 80)
        if (free := shutil.disk_usage(parent).free) < size:
            raise OSError(
                f"this cloud needs about {size / 1e9:.1f} GB of temporary files, and {parent} has "
                f"{free / 1e9:.1f} GB free: set TMPDIR to a folder with more room"
            )
        # The crate's own folder would last for as long as a traceback holds one of its tables.
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="nearmass-"))
        tasks = min(thread_count(self._n_jobs), _most_tasks(room, whole))
        core, at_once = _core.Workers.in_folder(folder, room, how(tasks))
        return Workers(core, self._n_jobs, self.meter, at_once, 2 * core.part_size(dim, q))

    def _on_dask(self, address: str, points: int, dim: int, q: int, stack: ExitStack) -> Workers:
        from ..distributed._workers import DaskWorkers, connected

        stack.enter_context(connected(address))
        workers = DaskWorkers(self._n_jobs or 1, stack.enter_context(self.meter))
        workers.plan(points, dim, q, self._memory or math.inf)
        return workers


def _most_tasks(room: float, whole: float) -> int:
    """How many may share the room, before parts become so many that their plans crowd it."""
    for_plans = _PLANS_SHARE * room
    most_parts = min(for_plans / _BYTES_PER_PART, math.sqrt(for_plans / _BYTES_PER_PAIR))
    return int(room * most_parts / whole)


def _in_megabytes(size: float) -> str:
    return f"{math.ceil(size / 1e7) * 10:,} MB"
