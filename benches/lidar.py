"""Whole jobs on a synthetic survey: one LAZ file from the command line, and tiles on Dask."""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import dask.array as da
import laspy
import numpy as np
from distributed import Client

import nearmass as nm

TILE, SIDE = 1_000_000, 300.0
STATISTICAL_FILTER = """
import sys, laspy, numpy as np
from scipy.spatial import cKDTree
las = laspy.read(sys.argv[1])
X = las.xyz
mean = cKDTree(X, balanced_tree=False).query(X, 9, workers=-1)[0][:, 1:].mean(axis=1)
las.classification = np.where(mean > mean.mean() + 2 * mean.std(), 7, las.classification)
las.write(sys.argv[2])
"""


def tile(number):
    """Rolling ground with trees and 0.5% stray points, in the order of scan lines."""
    random = np.random.default_rng(number)
    x, y = random.random((2, TILE)) * SIDE + np.array(divmod(number, 7))[:, None] * SIDE
    z = 20 * np.sin(x / 90) * np.cos(y / 70) + random.normal(0, 0.03, TILE)
    z += (np.sin(x / 3) * np.sin(y / 3) > 0.6) * random.uniform(0, 15, TILE)
    z[::200] += random.uniform(-60, 60, TILE // 200)
    return np.round(np.column_stack([x + 7e5, y + 6e6, z]), 2)[np.lexsort([x, np.round(y * 3)])]


def write_laz(path, X):
    las = laspy.create(point_format=6, file_version="1.4")
    las.header.offsets = [7e5, 6e6, 0]
    las.x, las.y, las.z = X.T
    las.gps_time, las.intensity = np.arange(len(X)) * 1e-5, (X[:, 2] * 7).astype(int) % 4096
    las.write(path)


def least(work, runs=3):
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def command(*words, runs=3):
    return least(lambda: subprocess.run(list(map(str, words)), check=True), runs)


def one_file(folder):
    source, target = folder / "in.laz", folder / "out.laz"
    write_laz(source, np.vstack([tile(number) for number in range(5)]))
    denoise = [sys.executable, "-m", "nearmass", "denoise", "--force", "--quiet"]
    ours = command(*denoise, source, "-o", target)
    print(f"denoise, 5 million points of LAZ: {ours:.2f} s")
    peers = {"laspy and cKDTree": [sys.executable, "-c", STATISTICAL_FILTER, source, target]}
    if shutil.which("pdal"):
        peers["PDAL filters.outlier"] = ["pdal", "translate", source, target, "outlier"]
    for name, words in peers.items():
        seconds = command(*words, runs=2)
        print(f"{name}: {seconds:.2f} s, {seconds / ours:.1f} times ours")

    paths = [folder / f"{number}.laz" for number in range(20)]
    for number, path in enumerate(paths):
        write_laz(path, tile(number))
    seconds = command(*denoise, *paths, "-o", folder / "out", runs=1)
    print(f"20 LAZ tiles: {seconds:.1f} s, {seconds / ours / 4:.1f} times as long for each point")


def load_tile(folder, block_id):
    return np.load(folder / f"{block_id[0]}.npy")


def tiles(folder, count=50):
    for number in range(count):
        np.save(folder / f"{number}.npy", tile(number))
    X = np.vstack([load_tile(folder, [number]) for number in range(count)])
    expected, in_memory = nm.outliers(X, keep=0.99), least(lambda X=X: nm.outliers(X, keep=0.99), 2)
    del X
    array = da.map_blocks(load_tile, folder, chunks=((TILE,) * count, (3,)), meta=np.empty((0, 3)))
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=2, threads_per_worker=1, memory_limit="1GB", **loopback):
        start = time.perf_counter()
        marks = nm.distributed.outliers(array, keep=0.99).compute()
        seconds = time.perf_counter() - start
    print(f"outliers, {count} million points in memory: {in_memory:.1f} s")
    print(f"on two workers of 1 GB: {seconds:.1f} s, {seconds / in_memory:.2f} times as long")
    print(f"{(marks != expected).sum()} marks differ")


if __name__ == "__main__":
    for job in (one_file, tiles):
        with tempfile.TemporaryDirectory() as name:
            job(Path(name))
