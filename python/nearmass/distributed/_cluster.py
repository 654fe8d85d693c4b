"""The cluster that a job on files runs on, and the size of part that suits a cluster."""

import ctypes
import logging
import math
import platform
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager

import dask
from distributed import Client, KilledWorker, LocalCluster, default_client

from .. import _memory

# The share of a worker's memory for its running tasks. Dask keeps results in most of the rest.
_TASK_SHARE = 0.35
# What a task may take where no limit is known.
_DEFAULT_TASK_BYTES = 500e6
# Freed memory is quicker to use again than to return, so it stays below this share of the limit.
_TRIM_SHARE, _TRIM_SECONDS = 0.75, 0.2

_LOCAL_SETTINGS = {
    # The job sizes its own tasks, so the worker need not watch the process.
    "distributed.worker.memory.spill": False,
    "distributed.worker.memory.pause": False,
    "distributed.worker.memory.spill-compression": False,
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.worker-ttl": None,
}


def part_sizes(q: int, memory: float = math.inf) -> Callable[[int, int], int]:
    """`Work.part_size` for the current scheduler: a part for each thread, if memory allows.

    `memory` is for all workers together.
    """
    try:
        workers = list(default_client().scheduler_info(n_workers=-1)["workers"].values())
    except ValueError:
        workers = []
    threads = sum(worker["nthreads"] for worker in workers) or dask.system.CPU_COUNT
    limits = [each["memory_limit"] / each["nthreads"] for each in workers if each["memory_limit"]]
    limit = min([memory / threads, *limits])
    task_bytes = _TASK_SHARE * limit if limit < math.inf else _DEFAULT_TASK_BYTES

    def part_size(count: int, dim: int) -> int:
        even_share = max(math.ceil(count / threads), _memory.SMALLEST_PART)
        return max(min(even_share, _memory.part_size(task_bytes, dim, q)), 2 * q)

    return part_size


@contextmanager
def connected(address: str) -> Iterator[Client]:
    """A client of a cluster that the user runs."""
    with Client(address) as client:
        try:
            yield client
        except KilledWorker as error:
            raise MemoryError(
                "workers kept dying, likely for lack of memory: lower --memory"
            ) from error
        except CancelledError as error:
            raise ConnectionError(f"the cluster at {address} gave up the job: {error}") from error


def check_room_to_spill(size: float) -> None:
    """On a full disk Dask would keep its results in memory, past any limit."""
    folder = _spill_folder()
    if (free := shutil.disk_usage(folder).free) < size:
        raise OSError(
            f"this cloud needs about {size / 1e9:.1f} GB of temporary files, and {folder} has "
            f"{free / 1e9:.1f} GB free: set TMPDIR to a folder with more room"
        )


def _spill_folder() -> str:
    return dask.config.get("temporary-directory", None) or tempfile.gettempdir()


@contextmanager
def local(memory: float, held_bytes: int, threads: int) -> Iterator[Client]:
    """A worker inside this process, which does a task on each of its `threads`.

    Of its `memory`, `held_bytes` hold results. It spills the others to a temporary folder.
    """
    with ExitStack() as stack:
        target = {"distributed.worker.memory.target": held_bytes / memory}
        stack.enter_context(dask.config.set(_LOCAL_SETTINGS | target))
        folder = tempfile.TemporaryDirectory(
            prefix="nearmass-",
            dir=_spill_folder(),
            ignore_cleanup_errors=True,
        )
        stack.enter_context(dask.config.set({"temporary-directory": stack.enter_context(folder)}))
        cluster = LocalCluster(
            n_workers=1,
            threads_per_worker=threads,
            processes=False,
            protocol="tcp",
            memory_limit=int(memory),
            silence_logs=logging.CRITICAL,
            # Without their own address the status pages would listen on every interface.
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        )
        stack.enter_context(cluster)
        # After Ctrl-C nobody waits for the running task.
        stack.callback(cluster.sync, cluster.workers[0].close, executor_wait=False)
        used = cluster.workers[0].monitor.get_process_memory
        stack.enter_context(_returning_freed_memory(lambda: used() > _TRIM_SHARE * memory))
        yield stack.enter_context(Client(cluster))


@contextmanager
def _returning_freed_memory(is_due: Callable[[], bool]) -> Iterator[None]:
    """glibc keeps what each thread has freed, which grows to a third of the limit, unless asked."""
    is_over = threading.Event()

    def trim() -> None:
        while not is_over.wait(_TRIM_SECONDS):
            if is_due():
                ctypes.CDLL(None).malloc_trim(0)

    if platform.libc_ver()[0] == "glibc":
        threading.Thread(target=trim, daemon=True).start()
    try:
        yield
    finally:
        is_over.set()
