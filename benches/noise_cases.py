"""Clouds with known noise: real scans with noise added, made scenes, and files with public labels.

Added points within three spacings of a real one are left out: nobody could tell them apart.
"""

import zlib
from typing import NamedTuple

import numpy as np

import nearmass as nm
from clouds import DATA


class Case(NamedTuple):
    group: str
    name: str
    points: np.ndarray
    is_noise: np.ndarray
    viewpoint: tuple | None = None


def seeded(name):
    return np.random.default_rng(zlib.crc32(name.encode()))


def labelled(signal, noise):
    return np.vstack([signal, noise]), np.arange(len(signal) + len(noise)) >= len(signal)


def clearly_off(signal, noise, spacings=3):
    index = nm.NeighborIndex(signal)
    distances, nearest = index.query(1, noise)
    return labelled(signal, noise[distances[:, 0] > spacings * index.dtm(9)[nearest[:, 0]]])


def directions(random, count, dim):
    vectors = random.normal(size=(count, dim))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def log_uniform(random, low, high, count=None):
    return np.exp(random.uniform(np.log(low), np.log(high), count))


def in_box(points, count, random):
    low, high = np.quantile(points, [0.005, 0.995], axis=0)
    margin = 0.05 * (high - low).max()
    return random.uniform(low - margin, high + margin, (count, points.shape[1]))


def hover(points, random):
    """Single points 4 to 30 spacings from a real one: dust, mixed pixels, multipath."""
    rows = random.choice(len(points), len(points) // 50)
    reach = nm.dtm(points, 9, points[rows]) * log_uniform(random, 4, 30, len(rows))
    return points[rows] + directions(random, len(rows), 3) * reach[:, None]


def clumps(points, random):
    """Groups of 3 to 300, as dense as the scan and many times their size from it: birds, floaters.

    A group that is nearer than that is a crown or a lamp whose stem was not hit.
    """
    spacing, parts, index = nm.dtm(points, 9), [], nm.NeighborIndex(points)
    spacing = np.maximum(spacing, np.median(spacing))
    for row in random.choice(len(points), 400):
        size = int(log_uniform(random, 3, min(300, len(points) / 200)))
        gap = 8 * spacing[row] * np.sqrt(size)
        middle = points[row] + directions(random, 1, 3) * gap * random.uniform(1, 4)
        distance, nearest = index.query(1, middle)
        if (
            distance[0, 0] > max(gap, 8 * spacing[nearest[0, 0]] * np.sqrt(size))
            and len(parts) < 20
        ):
            parts.append(
                middle + random.normal(size=(size, 3)) * spacing[row] * 0.35 * size ** (1 / 3)
            )
    return np.vstack(parts)


def streaks(points, random):
    """Short rows of 2 to 6 points along the vertical, as multipath and mixed pixels leave."""
    spacing, parts = nm.dtm(points, 9), []
    for row in random.choice(len(points), len(points) // 400):
        steps = random.uniform(6, 25) + np.cumsum(random.uniform(2, 8, random.integers(2, 7)))
        parts.append(
            points[row] + np.outer(random.choice([-1, 1]) * steps * spacing[row], [0, 0, 1])
        )
    noise = np.vstack(parts)
    return noise + random.normal(0, np.median(spacing), noise.shape)


NOISES = {
    "scatter": lambda points, random: in_box(points, len(points) // 100, random),
    "hover": hover,
    "streaks": streaks,
    "clumps": clumps,
    "haze": lambda points, random: in_box(points, len(points) // 5, random),
}


def usable(points, most=120_000):
    """Without empty returns and copies; of a large scan, one end."""
    points = points[np.isfinite(points).all(axis=1) & points.any(axis=1)]
    return np.unique(points, axis=0)[:most]


def read_scan(path):
    scan = nm.io.read(path)
    classes = getattr(scan, "classes", np.zeros(len(scan.points)))
    return usable(scan.points[~np.isin(classes, (7, 18, 65)), :3])


def clean(group, name, points, viewpoint=None):
    return group, name, points, np.zeros(len(points), bool), viewpoint


def with_noise(name, points):
    yield clean("clean", name, points)
    for kind, noise in NOISES.items():
        yield kind, name, *clearly_off(points, noise(points, seeded(kind + name)))


def terrain(random, count, size):
    x, y = random.random((2, count)) * size
    z = 0.1 * x + 3 * np.sin(x / 17) * np.cos(y / 23) + random.normal(0, 0.03, count)
    return np.column_stack([x, y, z])


def lifted(points, low, high, random):
    return points + np.outer(random.uniform(low, high, len(points)), [0, 0, 1])


def street(random, step=0.4):
    """One station 1.6 m over a street with two facades, so spacing grows with range; and dust."""
    a, e = (
        np.radians(g).ravel()
        for g in np.meshgrid(np.arange(0.1, 360, step), np.arange(-60.1, 60, step))
    )
    rays = np.column_stack([np.cos(e) * np.cos(a), np.cos(e) * np.sin(a), np.sin(e)])
    wall = np.where(rays[:, 1] > 0, 9, 12) / np.abs(rays[:, 1])
    ranges = np.minimum(
        np.where(rays[:, 2] < 0, -1.6 / rays[:, 2], np.inf),
        np.where(wall * rays[:, 2] < 10.4, wall, np.inf),
    )
    hit = ranges < 60
    scan = rays[hit] * (ranges[hit] + random.normal(0, 0.003, hit.sum()))[:, None]
    return labelled(scan, random.uniform([-8, -6, -0.6], [8, 6, 4], (200, 3)))


def seabed(random):
    """Equal-angle soundings down a slope from 5 to 60 m, with echoes at 30 to 80% of the range."""
    depths = 5 * 1.00275 ** np.arange(905)
    depth, angle = (g.ravel() for g in np.meshgrid(depths, np.radians(np.linspace(-65, 65, 128))))
    bed = np.column_stack(
        [(depth - 5) / 0.11, depth * np.tan(angle), -depth * random.normal(1, 0.002, len(depth))]
    )
    spikes = bed[random.choice(len(bed), 300, replace=False)]
    spikes[:, 1:] *= random.uniform(0.3, 0.8, (300, 1))
    return labelled(bed, spikes)


def power_line(random):
    """Three sagging wires with a return every half metre or so, a pole, and strays above."""
    along = random.uniform(0, 60, 360)
    wires = np.column_stack([along, 28 + 2 * (np.arange(360) % 3), 22 + 0.003 * (along - 30) ** 2])
    pole = np.column_stack([np.full(60, 1.0), np.full(60, 30.0), random.uniform(0, 24, 60)])
    thin = np.vstack([wires, pole]) + random.normal(0, 0.03, (420, 3))
    return clearly_off(
        np.vstack([terrain(random, 72_000, 60), thin]),
        lifted(terrain(random, 150, 60), 3, 60, random),
    )


def river(random):
    """Flat water that returns a thirtieth as many points as its banks, and strays."""
    land = terrain(random, 90_000, 100)
    land[:, 2] = 0.2 * np.maximum(np.abs(land[:, 0] - 50) - 15, 0) + random.normal(
        0, 0.03, len(land)
    )
    land = land[(np.abs(land[:, 0] - 50) > 15) | (random.random(len(land)) < 1 / 30)]
    return clearly_off(land, random.uniform([0, 0, -30], [100, 100, 60], (200, 3)))


def low_points(random):
    """1% of the points lie 0.5 to 3 m under ground that has 30 points a square metre."""
    return labelled(terrain(random, 75_000, 50), lifted(terrain(random, 750, 50), -3, -0.5, random))


def zero_records(random):
    """Fifty empty records in a projected tile, thousands of kilometres from the rest."""
    return labelled(terrain(random, 40_000, 100) + np.array([5e5, 5.4e6, 300]), np.zeros((50, 3)))


def shapes(seed=0):
    random = np.random.default_rng(seed)
    blobs = [
        random.normal(m, s, (n, 2))
        for m, s, n in [
            ((0, 0), 0.3, 2000),
            ((3, 0), 0.3, 2000),
            ((9, 4), 0.6, 100),
            ((12, -3), 0.6, 100),
        ]
    ]
    signals = {
        "circle": nm.datasets.circle(2000, noise=0.02, random_state=seed)[0],
        "infinity": nm.datasets.infinity(2000, noise=0.02, random_state=seed)[0],
        "torus": nm.datasets.torus(8000, noise=0.05, random_state=seed)[0],
        "uneven blobs": np.vstack(blobs),
        "sphere in 6-D": np.pad(directions(random, 5000, 3), [(0, 0), (0, 3)])
        + random.normal(0, 0.02, (5000, 6)),
    }
    for name, signal in signals.items():
        for share in (0.02, 0.25):
            clutter = in_box(signal, int(share * len(signal)), random)
            yield "shapes", f"{name}, {share:.0%}", *clearly_off(signal, clutter, 2)


def table(name, file):
    stored = np.load(file)
    columns = stored["X"].astype(float)
    return (
        "tables",
        name,
        (columns - columns.mean(0)) / np.maximum(columns.std(0), 1e-12),
        stored["y"] == 1,
    )


def from_depths(depths, focal=300):
    rows, columns = np.indices(depths.shape)
    u, v = columns - depths.shape[1] / 2, rows - depths.shape[0] / 2
    return np.stack([u * depths / focal, v * depths / focal, depths], -1).reshape(-1, 3)


def saturated_pixels(random):
    """In a room 3 m deep, scattered pixels read the largest 16-bit depth."""
    depths = 2.5 + np.linspace(0, 0.6, 320) + random.normal(0, 0.003, (240, 320))
    is_noise = random.random(depths.shape) < 0.003
    depths[is_noise] = 65.535
    return from_depths(depths.round(3)), is_noise.ravel()


def no_data(random, value=-9999.0):
    """1% of gridded soundings hold a no-data value as their depth."""
    x, y = np.indices((150, 150)).reshape(2, -1) * 0.5
    is_noise = random.random(len(x)) < 0.01
    depths = 2 * np.sin(x / 17) + np.cos(y / 11) - 25 + random.normal(0, 0.03, len(x))
    return np.column_stack(
        [x + 431_000, y + 6_210_000, np.where(is_noise, value, depths)]
    ), is_noise


def sky_blobs(random):
    """Dense matching leaves groups of 80 to 500 points far above a reconstruction."""
    middles = random.uniform([5, 5, 35], [75, 75, 70], (5, 3))
    blobs = [
        m + random.normal(0, 0.07 * n ** (1 / 3), (n, 3))
        for m, n in zip(middles, (80, 120, 200, 300, 500), strict=True)
    ]
    return labelled(terrain(random, 150_000, 80), np.vstack(blobs))


def veil(random):
    """Pixels on a wall's edge land anywhere between it and the wall behind."""
    depths = np.full((240, 320), 3.0)
    depths[:, :110], depths[:, 110:112] = 1.2, random.uniform(1.35, 2.85, (240, 2))
    is_noise = (depths > 1.2) & (depths < 3)
    return from_depths(
        depths + random.normal(0, 0.0005, depths.shape) * depths**2
    ), is_noise.ravel()


def unequal_arcs(random):
    """Two thick arcs that hook into each other, one five times as dense as the other."""
    is_dense = np.arange(420) >= 70
    turn, radius = random.uniform(0, np.pi, 420), random.uniform(0.85, 1.15, 420)
    arc = np.column_stack([np.cos(turn), np.sin(turn)]) * radius[:, None]
    return np.where(is_dense[:, None], [1, 0.3] - arc, arc)


def signal_of(kind, count, random):
    turn, seed = random.uniform(0, 2 * np.pi, count), int(random.integers(2**31))
    match kind:
        case "circle" | "infinity" | "torus":
            return getattr(nm.datasets, kind)(count, random_state=seed)[0]
        case "sphere":
            return directions(random, count, 3)
        case "knot":
            return np.column_stack(
                [
                    np.sin(turn) + 2 * np.sin(2 * turn),
                    np.cos(turn) - 2 * np.cos(2 * turn),
                    2 * np.sin(3 * turn),
                ]
            )
        case "profile":
            return np.column_stack([turn, np.sin(turn) * 0.7 + np.sin(5 * turn) * 0.1])
        case "blobs":
            return random.uniform(0, 10, (4, 2))[np.arange(count) % 4] + random.normal(
                0, 0.25, (count, 2)
            )


def best_f1(values, is_noise):
    found = np.cumsum(is_noise[np.argsort(-values)])
    return (2 * found / (np.arange(1, len(values) + 1) + is_noise.sum())).max()


def clutter(seed, count=80):
    """A shape of 150 to 20,000 points in 2 to 85% of even clutter, in any box or ball and any pose.

    Only draws in which a threshold on the DTM can reach an F1 of 0.85 are kept.
    """
    random = seeded(f"clutter {seed}")
    while count:
        kind = random.choice(["circle", "infinity", "torus", "sphere", "knot", "profile", "blobs"])
        size, ratio = int(log_uniform(random, 150, 20_000)), log_uniform(random, 0.02, 6)
        signal = signal_of(kind, size, random)
        width, dim, amount = np.ptp(signal, axis=0).max(), signal.shape[1], int(size * ratio)
        signal = signal + random.normal(0, width * log_uniform(random, 0.001, 0.012), signal.shape)
        low, high = signal.min(axis=0), signal.max(axis=0)
        if random.random() < 0.3:
            radii = 0.75 * width * random.random((amount, 1)) ** (1 / dim)
            noise = (low + high) / 2 + directions(random, amount, dim) * radii
        else:
            margin = width * random.uniform(0, 0.4, dim)
            noise = random.uniform(low - margin, high + margin, (amount, dim))
        points, is_noise = clearly_off(signal, noise, 2)
        if is_noise.sum() >= 20 and best_f1(nm.dtm(points, 10), is_noise) >= 0.85:
            # Now and then the cloud lies flat in a space of one more dimension.
            points = np.pad(points, [(0, 0), (0, int(random.random() < 0.2))])
            pose = np.linalg.qr(random.normal(size=(points.shape[1],) * 2))[0]
            count -= 1
            yield (
                "clutter",
                f"{kind} {size} + {is_noise.sum()}, {points.shape[1]}-D",
                points @ pose * 40 + 1000,
                is_noise,
            )


def stored(group, name, viewpoint=None):
    file = np.load(DATA / "noise" / f"{name}.npz")
    return group, name, file["points"].astype(float), file["is_noise"], viewpoint


def cases(seed=0):
    for name in [
        "lidar_sweep.ply",
        "room_scan.pcd",
        "street_scan.csv",
        "stereo_scene_organised.pcd",
        "lone_star_519k.copc.laz",
        "autzen_110k.laz",
        "forest_217k.laz",
        "village_249k.laz",
    ]:
        yield from with_noise(name, read_scan(DATA / name))
    for name in ("forest_217k.laz", "autzen_110k.laz"):  # as an older, sparser survey sees them
        points = read_scan(DATA / name)
        yield from with_noise(
            f"a sixth of {name}", points[seeded(name).random(len(points)) < 1 / 6]
        )
    for name in ("amsterdam_44k.laz", "autzen_110k.laz", "forest_217k.laz", "village_249k.laz"):
        yield clean("objects", name, read_scan(DATA / name))
    for path in sorted((DATA / "clusters").glob("*.data.gz")):
        if not path.name.startswith("target"):  # it has outliers
            yield clean("clusters", path.name, np.loadtxt(path))
    yield clean("clusters", "unequal arcs", unequal_arcs(seeded(f"arcs {seed}")))
    for scene in (street, seabed, power_line, river, low_points, zero_records):
        yield "scenes", scene.__name__, *scene(seeded(scene.__name__))
    for scene in (saturated_pixels, no_data, sky_blobs):
        yield "far", scene.__name__, *scene(seeded(f"{scene.__name__} {seed}"))
    yield stored("far", "cloud_layer")
    yield from shapes(seed)
    yield from clutter(seed)
    yield from (stored("benchmarks", name) for name in ("cluto_t7", "cure_t2"))
    yield from (stored("photons", name) for name in ("photons_a", "photons_e"))
    survey = nm.io.read(DATA / "ign_artefacts_37k.laz")
    yield "survey", "ign_artefacts_37k.laz", survey.points, survey.classes == 65
    for path in sorted((DATA / "tables").glob("*.npz")):
        yield table(path.stem, path)
    origin = (0, 0, 0)
    for name in (
        "lidar_sweep.ply",
        "room_scan.pcd",
        "street_scan.csv",
        "stereo_scene_organised.pcd",
    ):
        yield clean("sweeps", name, read_scan(DATA / name), origin)
    yield from (stored("weather", name, origin) for name in ("snow_1", "snow_2"))
    yield "weather", "veil", *veil(seeded(f"veil {seed}")), origin
