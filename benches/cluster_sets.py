"""Labelled sets for clustering: the FCPS suite where it is at hand, and sets that are made here.

A made set is a function of a random generator that returns its parts, one for each cluster.
"""

import os
from pathlib import Path

import numpy as np
from sklearn import datasets

FOLDER = Path(os.environ.get("NEARMASS_DATA", "data")) / "clusters"


def blob(random, n, center, deviation):
    return center + deviation * random.standard_normal((n, len(center)))


def disc(random, n, center, radii, inner=0.0):
    """Evenly filled, as sets that are drawn by hand are: a jittered sunflower."""
    radius = np.sqrt(np.linspace(inner**2, 1, n + 1)[1:])
    angle = np.arange(n) * np.pi * (3 - np.sqrt(5))
    unit = radius[:, None] * np.c_[np.cos(angle), np.sin(angle)]
    return center + (unit + random.normal(0, 0.35 * np.sqrt((1 - inner**2) / n), (n, 2))) * radii


def arc(random, n, center, radius, angles, width):
    angle = random.uniform(*angles, n)
    reach = radius + random.uniform(-width, width, n)
    return center + reach[:, None] * np.c_[np.cos(angle), np.sin(angle)]


def segment(random, n, start, end, deviation):
    return np.linspace(start, end, n) + random.normal(0, deviation, (n, len(start)))


def spread(random, count, side, gap, dimension=2):
    """Centres in a box, at least `gap` apart."""
    centers = [random.uniform(0, side, dimension)]
    while len(centers) < count:
        center = random.uniform(0, side, dimension)
        if np.linalg.norm(centers - center, axis=1).min() >= gap:
            centers.append(center)
    return centers


def bridged_discs(r):
    return [
        disc(r, 270, [17, 7], [6, 5]),
        disc(r, 170, [9, 23], [5.5, 4]),
        np.vstack([disc(r, 125, [33, 22], [3.3, 5]), segment(r, 3, [33, 16.6], [33, 15], 0.1)]),
        np.vstack([disc(r, 100, [33, 8.5], [3.3, 4]), segment(r, 3, [33, 14.4], [33, 13], 0.1)]),
        disc(r, 45, [21, 23], [2.1, 2.1]),
        np.vstack([disc(r, 32, [7, 4], [2, 2]), segment(r, 3, [9.4, 4.6], [11, 5.2], 0.1)]),
        disc(r, 34, [6, 11.5], [1.8, 1.8]),
    ]


def mixed_densities(r):
    halo = disc(r, 50, [35, 15], [7, 6], inner=0.6)
    rings = [disc(r, 158, [15, 9], [6, 4.5], inner=0.55), disc(r, 16, [15, 9], [1, 0.8])]
    blobs = [blob(r, 40, [11, 19], 1.2), blob(r, 45, [17.5, 19], 1.2)]
    return [halo, disc(r, 92, [35, 15], [3.2, 2.6]), *rings, *blobs]


def blobs_in_a_ring(r):
    ring = arc(r, 110, [0, 0], 13.5, (-1.0, 4.2), 0.9)
    return [ring, blob(r, 95, [-6, 0], 2.2), blob(r, 95, [6, 0], 2.2)]


def spirals(r):
    along = np.linspace(0.03, 1, 104) ** 1.25
    angle, radius = 6.3 * (1 - along), 3 + 11.5 * along
    arms = [angle + arm * 2 * np.pi / 3 for arm in range(3)]
    return [
        radius[:, None] * np.c_[np.cos(t), np.sin(t)] + r.normal(0, 0.04, (104, 2)) for t in arms
    ]


def ball_in_a_cup(r):
    cup = disc(r, 420, [0, 0], [7.6, 7.6], inner=0.5)
    neck = segment(r, 3, [-1.2, -3.2], [1.2, -3.2], 0.1)
    return [disc(r, 90, [0, 0.9], [3, 3.7]), np.vstack([cup[cup[:, 1] < -2], neck])]


def unequal_moons(r):
    return [arc(r, 97, [0, 0], 11, (0, 3.1), 2.2), arc(r, 276, [12, 4], 11, (3.3, 6.2), 1.6)]


def many_blobs(r):
    return [blob(r, 100, center, 0.75) for center in spread(r, 31, 25, 3.2)]


def rings_of_blobs(r):
    turn = np.arange(7) * 2 * np.pi / 7
    ring = np.c_[np.cos(turn), np.sin(turn)]
    return [blob(r, 40, center, 0.3) for center in [np.zeros(2), *(1.8 * ring), *(6 * ring)]]


def stretched_blobs(r, gap=5.5):
    turns = np.linalg.qr(r.standard_normal((15, 2, 2)))[0]
    centers = spread(r, 15, 5.2 * gap, gap)
    return [
        center + (r.standard_t(8, (330, 2)) * r.uniform(0.6, 1.2, 2)) @ turn
        for center, turn in zip(centers, turns, strict=True)
    ]


def overlapping_blobs(r):
    return stretched_blobs(r, gap=3.6)


def bands_in_clutter(r):
    bands = [arc(r, 1200, [x, 0], 3, (0, 4.6), 0.6) for x in (0, 9, 18)]
    boxes = [r.uniform([x, -8], [x + 6, -5.5], (1100, 2)) for x in (-3, 4.2, 11.4)]
    return [*bands, *boxes], r.uniform([-5, -10], [23, 6], (700, 2))


def rings_in_clutter(r):
    rings = [arc(r, 1000, [0, 0], radius, (0, 2 * np.pi), 0.12) for radius in (1, 2, 3)]
    return rings, r.uniform(-3.5, 3.5, (600, 2))


def blobs_in_clutter(r):
    blobs = [blob(r, r.integers(100, 400), center, 0.5) for center in spread(r, 6, 14, 4)]
    return blobs, r.uniform(-2, 16, (350, 2))


def unequal_sizes(r):
    large = [blob(r, 2000, [x, 0], 0.3) for x in (0, 2.6, 5.2)]
    return large + [blob(r, 100, np.add(center, [16, -6]), 0.8) for center in spread(r, 5, 14, 6)]


def blobs_in_8d(r):
    return [blob(r, 150, center, 1.0) for center in spread(r, 6, 10, 7, dimension=8)]


def one_square(r):
    return [r.uniform(0, 1, (1500, 2))]


def one_blob(r):
    return [blob(r, 600, [0, 0, 0], 1.0)]


def moons_in_clutter(r):
    moons = [arc(r, 400, [0, 0], 1, (0, np.pi), 0), arc(r, 400, [1, 0.5], 1, (np.pi, 6.28), 0)]
    return [m + r.normal(0, 0.07, m.shape) for m in moons], r.uniform([-2, -1], [3, 1.5], (120, 2))


def stripes(r):
    return [segment(r, 130, [0, y], [10, y + 2], 0.12) for y in (0, 1.5, 3, 4.5)]


def long_spirals(r):
    t = np.sqrt(r.uniform(0.04, 1, 700)) * 11
    arm = t[:, None] * np.c_[np.cos(t), np.sin(t)]
    return [sign * arm + r.normal(0, 0.3, arm.shape) for sign in (1, -1)]


def grid_of_blobs(r):
    return [blob(r, 60, [x, y], 0.2) for x in range(5) for y in range(5)]


def dumbbell(r):
    bar = segment(r, 24, [1, 0], [3, 0], 0.04)
    ends = [blob(r, 200, [x, 0], 0.45) for x in (0, 4)]
    return [np.vstack([ends[0], bar[:12]]), np.vstack([ends[1], bar[12:]])]


def face(r):
    eyes = [disc(r, 60, [x, 1], [0.35, 0.35]) for x in (-1, 1)]
    return [
        *eyes,
        arc(r, 150, [0, 0], 1.7, (3.6, 5.8), 0.12),
        arc(r, 500, [0, 0], 3, (0, 6.3), 0.1),
    ]


MADE = [
    bridged_discs,
    mixed_densities,
    blobs_in_a_ring,
    spirals,
    ball_in_a_cup,
    unequal_moons,
    many_blobs,
    rings_of_blobs,
    stretched_blobs,
    overlapping_blobs,
    bands_in_clutter,
    rings_in_clutter,
    blobs_in_clutter,
    unequal_sizes,
    blobs_in_8d,
    one_square,
    one_blob,
    moons_in_clutter,
    stripes,
    long_spirals,
    grid_of_blobs,
    dumbbell,
    face,
]


def make(function, seed):
    """The points and their labels, with -1 for clutter."""
    made = function(np.random.default_rng(seed))
    parts, clutter = made if isinstance(made, tuple) else (made, made[0][:0])
    labels = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    return np.vstack([*parts, clutter]), np.append(labels, np.full(len(clutter), -1))


def tables():
    """Those that come with scikit-learn, with each column standardised but for the pixels."""
    for name in ("digits", "iris", "wine", "breast_cancer"):
        X, labels = getattr(datasets, f"load_{name}")(return_X_y=True)
        yield name, X if name == "digits" else X / X.std(axis=0), labels


def public():
    """The name, points and labels of each set of the FCPS suite (Ultsch) in the data folder."""
    for path in sorted(FOLDER.glob("*.data.gz")):
        name = path.name.split(".")[0]
        yield name, np.loadtxt(path), np.loadtxt(FOLDER / f"{name}.labels0.gz", dtype=int) - 1
