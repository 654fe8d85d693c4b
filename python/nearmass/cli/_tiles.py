"""`denoise` on the tiles of one cloud, through a Dask cluster."""

import contextlib
import logging
import os
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._convert import Bools, Floats, as_keep
from .._extras import needs
from .._progress import steps
from ._job import Job, Result

with needs("distributed"):
    import dask
    from dask.delayed import delayed
    from distributed import Client, KilledWorker, LocalCluster, as_completed

from ..distributed._halo import survey
from ..distributed._threshold import tile_marks


def denoise_tiles(
    job: Job, targets: Sequence[Path], options: Namespace, show_progress: bool
) -> tuple[Result, float]:
    pairs = [
        (source.absolute(), target.absolute())
        for source, target in zip(options.inputs, targets, strict=True)
    ]
    with (
        steps(3 * len(pairs), show_progress) as show,
        _client(options, len(pairs)) as (client, threads),
    ):
        show("reading", 0)
        tiles = [delayed(_points)(delayed(job, traverse=False), *pair) for pair in pairs]
        extents = survey(tiles, must_be_finite=False)
        show("searching", len(pairs))
        marks, scores, threshold = tile_marks(
            tiles, extents, options.q, as_keep(options.keep), threads
        )
        sample = 1 + 150_000 // len(pairs) if options.plot else 1
        writes = [
            delayed(_write)(delayed(job, traverse=False), *pair, *parts, sample)
            for pair, *parts in zip(pairs, marks, scores, strict=True)
        ]
        results = []
        for _, result in as_completed(client.compute(writes), with_results=True):
            results.append(result)
            show("writing", 2 * len(pairs) + len(results))
    return Result(
        sum(result.points for result in results),
        sum(result.marked for result in results),
        results[0].columns,
        np.concatenate([result.sample for result in results]),
        np.concatenate([result.sample_marks for result in results]),
    ), threshold


@contextlib.contextmanager
def _client(options: Namespace, tiles: int) -> Iterator[tuple[Any, int | None]]:
    """A client, and the threads of each task."""
    with contextlib.ExitStack() as stack:
        address, threads = options.scheduler, options.jobs or 1
        if address is None:
            cores = min(options.jobs or os.cpu_count() or 1, dask.system.CPU_COUNT)
            workers = min(cores, tiles)
            threads = cores // workers
            # Without its own address the scheduler's status page would listen on every interface.
            loopback = {
                "host": "127.0.0.1",
                "dashboard_address": "127.0.0.1:0",
                "scheduler_kwargs": {"dashboard": False},
            }
            cluster = LocalCluster(
                n_workers=workers, threads_per_worker=1, silence_logs=logging.CRITICAL, **loopback
            )
            address = stack.enter_context(cluster)
        try:
            yield stack.enter_context(Client(address)), threads
        except KilledWorker as error:
            raise MemoryError(
                "workers kept dying, likely for lack of memory: use smaller tiles or fewer --jobs"
            ) from error


def _points(job: Job, source: Path, target: Path) -> Floats:
    return job.points(job.read(source, target))


def _write(
    job: Job, source: Path, target: Path, marks: Bools, scores: Floats, sample: int
) -> Result:
    # The targets were checked at the start, and a task that is run again must replace its own.
    return job.write(job.read(source, target), target, marks, scores, True, sample)
