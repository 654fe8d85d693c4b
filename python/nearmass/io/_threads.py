"""Blocks of a file on several threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from .._convert import how

# Each thread has a block in hand, and the disk serves no more than this.
_MOST_THREADS = 8


def thread_count(n_jobs: int | None) -> int:
    return min(how(n_jobs)[0], os.process_cpu_count() or 1)


def in_order[Task, Result](
    work: Callable[[Task], Result], tasks: Iterable[Task], n_jobs: int | None
) -> Iterator[Result]:
    """`map` with a bounded lead. The threads end with the call, so a fork inherits no pool."""
    threads = min(thread_count(n_jobs), _MOST_THREADS)
    if threads == 1:
        yield from map(work, tasks)
        return
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Result]] = deque()
        for task in tasks:
            running.append(pool.submit(work, task))
            if len(running) == threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
