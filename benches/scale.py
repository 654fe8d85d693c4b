"""What `denoise` costs in parts, against the same job in memory. It needs Linux.

| item | measures |
|---|---|
| `large` | 20 million points of LAZ, in memory and under 1 GB |
| `huge` | 100 million under 2 GB, against 20 million in memory and 10 million under 2 GB |
| `layouts` | awkward tiles against tidy ones: files in memory, files in parts |
| `arrays` | the same as Dask arrays, on two workers |
| `inputs` | nothing: it only writes the inputs of all items |
"""

import argparse
import contextlib
import functools
import json
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import dask.array as da
import numpy as np
import psutil
from distributed import Client

import nearmass as nm
import surveys

LAYOUTS = ("tidy", "stray", "overlap", "tiny")
FLIGHT_MILLIONS, TILE_MILLIONS = (10, 20, 100), 4


@dataclass
class Cost:
    points: int
    marked: int
    seconds: float
    peak_bytes: int

    @property
    def per_point(self):
        return self.seconds / self.points

    def __str__(self):
        return (
            f"{self.points:,} points, {self.marked:,} marked, {self.seconds:.1f} s, "
            f"{self.per_point * 1e6:.2f} us a point, {self.peak_bytes / 1e9:.2f} GB"
        )


def note_peaks(process, peaks):
    """The kernel's own high-water mark of each process, which no sampling can miss."""
    with contextlib.suppress(psutil.Error, OSError):
        for each in (process, *process.children(recursive=True)):
            if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{each.pid}/status").read_text()):
                peaks[each.pid] = 1024 * int(found[1])


@functools.cache
def denoise(inputs, memory):
    """The memory is the sum of the peaks of all processes."""
    with tempfile.TemporaryDirectory(dir=surveys.FOLDER) as folder:
        words = [sys.executable, "-m", "nearmass", "denoise", *inputs, "-o", folder, "--json"]
        start, peaks = time.perf_counter(), {}
        process = psutil.Popen([*words, "--memory", memory], stdout=subprocess.PIPE)
        while process.poll() is None:
            note_peaks(process, peaks)
            time.sleep(0.05)
        seconds = time.perf_counter() - start
    if process.returncode:
        sys.exit("denoise failed")
    summary = json.load(process.stdout)
    return Cost(summary["points"], summary["marked"], seconds, sum(peaks.values()))


def flight(count, memory):
    cost = denoise((surveys.flight_file(count),), memory or "1TB")
    print(f"{'under ' + memory if memory else 'in memory':<12}{cost}", flush=True)
    return cost


def large(million):
    whole, parts = flight(20 * million, None), flight(20 * million, "1GB")
    print(f"  {parts.per_point / whole.per_point:.2f} times the time in memory (target 1.5)")


def huge(million):
    whole, tenth = flight(20 * million, None), flight(10 * million, "2GB")
    parts = flight(100 * million, "2GB")
    print(
        f"  {parts.per_point / whole.per_point:.2f} times the time a point in memory (target 1.8)"
    )
    print(f"  {parts.seconds / tenth.seconds:.1f} times the time of a tenth (target 12)")


def compare_layouts(title, million, seconds_of):
    seconds = {one: seconds_of(surveys.tile_files(TILE_MILLIONS * million, one)) for one in LAYOUTS}
    ratios = ", ".join(f"{one} {seconds[one] / seconds['tidy']:.2f}" for one in LAYOUTS[1:])
    print(f"{title}: tidy {seconds['tidy']:.1f} s; {ratios} times that (target 1.5)", flush=True)


def layouts(million):
    compare_layouts("files in memory", million, lambda paths: denoise(tuple(paths), "1TB").seconds)
    compare_layouts("files under 1GB", million, lambda paths: denoise(tuple(paths), "1GB").seconds)


def load_tile(folder, block_id):
    return np.load(f"{folder}/{block_id[0]:03}.npy")


def array_seconds(files):
    rows = tuple(len(np.load(path.with_suffix(".npy"), mmap_mode="r")) for path in files)
    array = da.map_blocks(
        load_tile, str(files[0].parent), chunks=(rows, (3,)), meta=np.empty((0, 3))
    )
    start = time.perf_counter()
    nm.distributed.outliers(array).compute()
    return time.perf_counter() - start


def arrays(million):
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=2, threads_per_worker=1, memory_limit="1GB", **loopback):
        # The workers' first task pays for their imports.
        nm.distributed.outliers(da.random.random((300_000, 3), chunks=100_000)).compute()
        compare_layouts("arrays on two workers", million, array_seconds)


def inputs(million):
    for millions in FLIGHT_MILLIONS:
        surveys.flight_file(millions * million)
    for layout in LAYOUTS:
        surveys.tile_files(TILE_MILLIONS * million, layout)


if __name__ == "__main__":
    items = {item.__name__: item for item in (large, huge, layouts, arrays, inputs)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("items", nargs="*", metavar="ITEM", help="all, unless given")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies all counts")
    options = parser.parse_args()
    for name in options.items or ("large", "huge", "layouts", "arrays"):
        items[name](round(1_000_000 * options.scale))
