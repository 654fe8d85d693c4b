"""Clouds and settings at the edge of what the measures are made for."""

import sys

import numpy as np
import pytest

import nearmass as nm
from support import run_python, uniform


def tight_groups(centers, size, spread=1e-4):
    points = np.repeat(centers, size, axis=0)
    return points + np.random.default_rng(1).normal(0, spread, points.shape)


@pytest.mark.parametrize("dimension", [3, 16])
def test_a_cloud_of_small_groups_is_not_noise(dimension):
    groups = tight_groups(uniform(200, dimension), 30)
    scores = nm.outlier_scores(np.vstack([groups, np.full(dimension, 3.0)]))
    assert (scores[:-1] > 1).mean() < 0.01
    assert scores[-1] > 1


@pytest.mark.xfail(strict=True, reason="groups that are near each other vouch for each other")
def test_small_groups_are_noise_where_they_are_the_exception():
    floor = uniform(6000, 3) * [1, 1, 0]
    groups = tight_groups(uniform(40, 3) + np.array([0, 0, 0.2]), 30)
    is_marked = nm.outlier_scores(np.vstack([floor, groups])) > 1
    assert is_marked[len(floor) :].all()
    assert is_marked[: len(floor)].mean() < 0.01


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize(
    "call",
    [
        "local_geometry(random((2000, 384)), n_jobs=1)",
        "dtm(random((300_000, 2)), 200_000, np.zeros((20_000, 2)), exponent=1.5, n_jobs=1)",
    ],
    ids=["many dimensions", "copies of a query"],
)
def test_signals_are_heard_between_costly_neighborhoods(call):
    """The clock is the thread's own, so a busy machine changes nothing."""
    code = f"""
import signal, time, numpy as np, nearmass as nm
random = np.random.default_rng(0).random
times = [time.thread_time()]
def handler(*_):
    times.append(time.thread_time())
    if times[-1] - times[0] > 1.5:
        signal.setitimer(signal.ITIMER_REAL, 0)
        raise KeyboardInterrupt
signal.signal(signal.SIGALRM, handler)
signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
try:
    nm.{call}
except KeyboardInterrupt:
    print(np.diff(times).max())
"""
    assert float(run_python(code)) < 1.5
