"""Clouds whose Betti numbers are hard to read: small, uneven, rounded or in many dimensions."""

import numpy as np

import nearmass as nm
from clouds import DATA
from noise_cases import directions, in_box, seeded


def torus(count, random):
    around, through, luck = random.uniform(0, [[2 * np.pi], [2 * np.pi], [3]], (3, 4 * count))
    around, through = (angles[luck < 2 + np.cos(through)][:count] for angles in (around, through))
    return np.column_stack(
        [
            (2 + np.cos(through)) * np.cos(around),
            (2 + np.cos(through)) * np.sin(around),
            np.sin(through),
        ]
    )


def on_circle(angles):
    return np.column_stack([np.cos(angles), np.sin(angles)])


def windows(series, length=20, lag=3):
    return np.lib.stride_tricks.sliding_window_view(series, (length - 1) * lag + 1)[:, ::lag]


def hard(seed):
    random = seeded(f"shapes {seed}")

    def noisy(points, spread):
        return points + random.normal(0, spread, points.shape)

    def lifted(points, dim, spread):
        return noisy(points @ np.linalg.qr(random.normal(size=(dim, points.shape[1])))[0].T, spread)

    def cluttered(points, ratio):
        return np.vstack([points, in_box(points, int(ratio * len(points)), random)])

    def ring(count):
        return directions(random, count, 2)

    for count in (50, 100, 300):
        yield f"circle of {count}", noisy(ring(count), 0.08), (1, 1)
    for count in (120, 300):
        yield (
            f"two touching circles of {count}",
            noisy(ring(count) + np.outer(np.arange(count) % 2, [2, 0]), 0.03),
            (1, 2),
        )
    for count in (200, 1000):
        yield f"sphere of {count}", directions(random, count, 3), (1, 0, 1)
    for count in (1000, 2000, 5000):
        yield f"torus of {count}", torus(count, random), (1, 2, 1)
    for ratio in (0.67, 2, 4):
        yield (
            f"infinity in {ratio} times the clutter",
            cluttered(nm.datasets.infinity(2000, noise=0.01, random_state=random)[0], ratio),
            (1, 2),
        )
    yield "torus in twice the clutter", cluttered(noisy(torus(10_000, random), 0.02), 2), (1, 2, 1)
    yield "thick ring", noisy(ring(5000), 0.25), (1, 1)
    for concentration in (1, 1.5):
        yield (
            f"uneven circle, {concentration}",
            noisy(on_circle(random.vonmises(0, concentration, 3000)), 0.03),
            (1, 1),
        )
    yield "ring in whole numbers", noisy(10 * ring(5000), 0.5).round(), (1, 1)
    yield (
        "a large and a small circle",
        noisy(np.vstack([ring(1500), 0.15 * ring(500) + [2, 0]]), 0.005),
        (2, 2),
    )
    for spread in (0.05, 0.1, 0.2):
        yield f"circle in 50-D, {spread}", lifted(ring(1000), 50, spread), (1, 1, 0)
    linked = np.vstack(
        [np.pad(ring(500), [(0, 0), (0, 1)]), np.insert(ring(500), 1, 0, axis=1) + np.eye(3)[0]]
    )
    yield "linked circles in 50-D", lifted(linked, 50, 0.05), (2, 2, 0)
    yield "sphere in 50-D", lifted(directions(random, 1000, 3), 50, 0.05), (1, 0, 1)
    yield "torus in 30-D", lifted(torus(3000, random), 30, 0.05), (1, 2, 1)
    yield "flat torus in 4-D", np.hstack([ring(10_000), ring(10_000)]), (1, 2, 1)
    pixels, spots = (
        np.indices((20, 20)).reshape(2, -1).T - 9.5,
        6 * on_circle(np.arange(72) * np.pi / 36),
    )
    yield (
        "72 pictures of a turn",
        noisy(np.exp(-((pixels - spots[:, None]) ** 2).sum(axis=2) / 8), 0.02),
        (1, 1),
    )
    steps = np.arange(2000)
    for spread in (0.1, 0.5):
        yield f"windows of a wave, {spread}", windows(noisy(np.cos(steps / 10), spread)), (1, 1, 0)
    yield (
        "windows of two waves",
        windows(noisy(np.cos(steps / 5) + np.cos(steps * 3**0.5 / 5), 0.2)),
        (1, 2, 1),
    )
    yield "windows of white noise", windows(random.normal(size=2000)), (1, 0, 0)
    yield "blob in whole numbers", random.normal(0, 2, (5000, 2)).round(), (1, 0)
    for dim, count in ((2, 100), (2, 3000), (3, 1000), (10, 2000)):
        yield f"blob of {count} in {dim}-D", random.normal(size=(count, dim)), (1, 0)
        yield f"cube of {count} in {dim}-D", random.random((count, dim)), (1, 0)


def public():
    """Image patches with their published Betti numbers, where the data folder has them."""
    for path in sorted((DATA / "shapes").glob("*.npz")):
        yield path.stem, np.load(path)["points"], tuple(np.load(path)["betti_numbers"].tolist())
