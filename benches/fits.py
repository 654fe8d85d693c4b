"""Times the fits beside their peers, and prints the ratios.

Both start from the same centres and may make 20 passes. Each one's whole time, setup included, is
divided by the passes that it really made. The least of a few runs counts.
"""

import argparse
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

# The peers get every core, and the matrix kernels that suit this processor.
for _name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(_name, None)

import numpy as np  # noqa: E402

import clouds  # noqa: E402
import nearmass as nm  # noqa: E402

PASSES, Q, KEEP = 20, 20, 0.9
LONE_STAR = "lone_star_519k.copc.laz"
SECONDS_OF_REPEATS = 2.0

# Does the work, and returns the passes that it made.
Contender = Callable[[], int]


@dataclass
class Row:
    name: str
    ours: Contender
    peer: str
    theirs: Contender
    target: float


def centers_of(X, k):
    return X[np.random.default_rng(0).choice(len(X), k, replace=False)]


def fit(function, X, centers, **options):
    return function(X, q=Q, keep=KEEP, init=centers, max_iter=PASSES, **options).n_iter


def kmeans(X, centers):
    from sklearn.cluster import KMeans

    return KMeans(len(centers), init=centers, n_init=1, max_iter=PASSES, tol=0).fit(X).n_iter_


def mixture(X, centers):
    """Three passes of this slow iteration. Its last E-step counts as a fourth."""
    from sklearn.mixture import GaussianMixture

    k, d = centers.shape
    starts = {"means_init": centers, "weights_init": np.full(k, 1 / k)}
    starts["precisions_init"] = np.tile(np.eye(d) * 100, (k, 1, 1))
    return GaussianMixture(k, max_iter=3, tol=0, **starts).fit(X).n_iter_ + 1


def against(peer, function, cloud, n, d, k, target):
    X = clouds.make(cloud, n, d)
    centers = centers_of(X, k)
    name = f"{function.__name__}: {cloud} {len(X):,} x {X.shape[1]}, k={k}"
    theirs = {"KMeans": kmeans, "GaussianMixture": mixture, "kpdtm": partial(fit, nm.kpdtm)}[peer]
    return Row(name, partial(fit, function, X, centers), peer, partial(theirs, X, centers), target)


def low(size) -> Iterator[Row]:
    """Three dimensions."""
    if (clouds.DATA / LONE_STAR).exists():
        yield against("KMeans", nm.kpdtm, LONE_STAR, 0, 0, 1000, 5)
        yield against("KMeans", nm.kplm, LONE_STAR, 0, 0, 1000, 1)
    yield against("KMeans", nm.kpdtm, "surface", size(1_000_000), 3, 20, 1.5)
    yield against("kpdtm", nm.kplm, "surface", size(1_000_000), 3, 200, 1 / 3)
    yield against("GaussianMixture", nm.kplm, "surface", size(100_000), 3, 200, 100)


def high(size) -> Iterator[Row]:
    for d in (8, 16, 64):
        for k in (20, 1000):
            yield against("KMeans", nm.kpdtm, "uniform", size(200_000), d, k, 1.5)
    for cloud, d, k in (("gaussian", 32, 100), ("clustered", 16, 200), ("sheet", 32, 200)):
        yield against("KMeans", nm.kpdtm, cloud, size(100_000), d, k, 1.5)
    yield against("GaussianMixture", nm.kplm, "surface", size(100_000), 16, 200, 15)


def parts(size) -> Iterator[Row]:
    """One worker for each core, on rows in random order. Dividing them by space is counted."""
    import dask.array as da
    from distributed import Client, wait

    from nearmass import distributed

    X = clouds.make("surface", size(20_000_000), 3)
    centers, chunks = centers_of(X, 1000), np.array_split(X, 20)
    cores = os.process_cpu_count()
    with Client(n_workers=cores, threads_per_worker=1, dashboard_address=None) as client:
        held = zip(client.scatter(chunks), chunks, strict=True)
        array = da.concatenate([da.from_delayed(at, rows.shape, float) for at, rows in held])
        wait(array := array.persist())
        for name in ("kpdtm", "kplm"):
            ours = partial(fit, getattr(distributed, name), array, centers)
            theirs = partial(fit, getattr(nm, name), X, centers)
            yield Row(
                f"{name} in parts: {len(X):,} x 3, k=1000", ours, "one machine", theirs, 1 / 3
            )


def seconds_a_pass(contender: Contender) -> tuple[float, int]:
    times: list[float] = []
    while len(times) < 10 and sum(times) < SECONDS_OF_REPEATS:
        start = time.perf_counter()
        passes = contender()
        times.append(time.perf_counter() - start)
    return min(times) / passes, passes


def main() -> int:
    suites = {suite.__name__: suite for suite in (low, high, parts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(suites)}; all by default")
    parser.add_argument("--only", default="", help="text that the rows' names must hold")
    parser.add_argument("--scale", type=float, default=1.0, help="a factor on every made cloud")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")

    for suite in arguments.suites or suites:
        for row in suites[suite](lambda n: round(n * arguments.scale)):
            if arguments.only in row.name:
                ours, our_passes = seconds_a_pass(row.ours)
                theirs, their_passes = seconds_a_pass(row.theirs)
                print(
                    f"{row.name:<52} {1e3 * ours:8.1f} ms x {our_passes:<2}  {row.peer:<15}"
                    f"{1e3 * theirs:8.1f} ms x {their_passes:<2} {theirs / ours:7.2f}x"
                    f"  target {row.target:.3g}{' SHORT' if theirs / ours < row.target else ''}",
                    flush=True,
                )
    return 0


if __name__ == "__main__":
    sys.exit(main())
