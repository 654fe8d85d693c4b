"""The inputs of the benchmark, by name."""

import os
from pathlib import Path

import numpy as np

DATA = Path(os.environ.get("NEARMASS_DATA", Path(__file__).parents[2] / "shared" / "data"))


def uniform(n, d, random):
    return random.random((n, d))


def gaussian(n, d, random):
    return random.standard_normal((n, d))


def clustered(n, d, random):
    layout = np.random.default_rng(0)
    centers, widths = layout.random((50, d)), 10 ** layout.uniform(-3, -1.3, (50, 1))
    which = random.integers(0, 50, n)
    return centers[which] + widths[which] * random.standard_normal((n, d))


def surface(n, d, random):
    """A noisy sphere with 10% clutter."""
    points = random.standard_normal((n, d))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    points += 0.002 * random.standard_normal((n, d))
    points[::10] = random.uniform(-1.5, 1.5, points[::10].shape)
    return points


def sheet(n, d, random):
    """A curved four-dimensional sheet with a little noise."""
    waves = np.random.default_rng(0).standard_normal((4, d))
    return np.sin(random.random((n, 4)) @ waves * 2) + 0.01 * random.standard_normal((n, d))


def lattice(n, d, random):
    side = round(n ** (1 / d))
    return random.permutation(np.indices([side] * d).reshape(d, -1).T.astype(float))


def twins(n, d, random):
    return random.permutation(np.repeat(random.random((n // 2, d)), 2, axis=0))


def pile(n, d, random):
    """Half the points are one point."""
    points = random.random((n, d))
    points[::2] = points[1]
    return points


def stray(n, d, random):
    points = random.random((n, d))
    points[0] = 1e12
    return points


def grid(n, d, random):
    """A regular grid of queries around the unit cube."""
    side = round(n ** (1 / d))
    return np.indices([side] * d).reshape(d, -1).T / (side - 1) * 1.2 - 0.1


# The code was never tuned on the next two.


def filaments(n, d, random):
    """Random walks."""
    steps = random.standard_normal((100, n // 100, d))
    return random.permutation(np.cumsum(steps, axis=1).reshape(-1, d))


def heavy_tails(n, d, random):
    return random.standard_t(2, (n, d))


def make(name, n=0, d=0, seed=1):
    """A generator's points, or the finite points of a file."""
    if "." not in name:
        return np.ascontiguousarray(globals()[name](n, d, np.random.default_rng(seed)))
    from nearmass.io import read

    points = read(DATA / name).points
    return points[np.isfinite(points).all(axis=1)]
