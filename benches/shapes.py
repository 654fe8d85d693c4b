"""Shapes whose Betti numbers are known."""

import numpy as np

import nearmass as nm


def angles(random, n):
    return random.uniform(0, 2 * np.pi, n)


def circle(r, n):
    return nm.datasets.circle(n, random_state=r)[0]


def infinity(r, n):
    return nm.datasets.infinity(n, random_state=r)[0]


def torus(r, n):
    return nm.datasets.torus(n, random_state=r)[0] / 2


def sphere(r, n, dimension=3):
    points = r.standard_normal((n, dimension))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def disc(r, n):
    return circle(r, n) * np.sqrt(r.random((n, 1)))


def ball(r, n):
    return sphere(r, n) * np.cbrt(r.random((n, 1)))


def linked_rings(r, n):
    (a, b), (c, d) = circle(r, n // 2).T, circle(r, n // 2).T
    return np.vstack([np.c_[a, b, 0 * a], np.c_[1 + c, 0 * c, d]])


def turned(r, points, dimension):
    return points @ np.linalg.qr(r.standard_normal((dimension, dimension)))[0][: points.shape[1]]


def circle_in_8d(r, n):
    return turned(r, circle(r, n), 8)


def sphere_in_5d(r, n):
    return turned(r, sphere(r, n), 5)


def nested_spheres(r, n):
    return np.vstack([sphere(r, n // 2), sphere(r, n // 2) * 0.4])


def three_rings(r, n):
    return np.vstack([circle(r, n // 3) * 0.5 + at for at in ([0, 0], [1.5, 0], [0.75, 1.3])])


def unequal_circles(r, n):
    return np.vstack([circle(r, n // 2), circle(r, n // 2) * 0.3 + [2, 0]])


def uneven_circle(r, n):
    t = r.vonmises(0, 1.0, n)
    return np.c_[np.cos(t), np.sin(t)]


def trefoil(r, n):
    t = angles(r, n)
    return np.c_[np.sin(t) + 2 * np.sin(2 * t), np.cos(t) - 2 * np.cos(2 * t), np.sin(3 * t)] / 2


def thin_torus(r, n):
    s, t = angles(r, n), angles(r, n)
    radius = 1 + 0.3 * np.cos(t)
    return np.c_[radius * np.cos(s), radius * np.sin(s), 0.3 * np.sin(t)]


def genus_two(r, n):
    """Two tori that overlap, each without its part inside the other."""
    points = nm.datasets.torus(2 * n, random_state=r)[0]
    outside = np.hypot(np.hypot(points[:, 0] - 4.6, points[:, 1]) - 2, points[:, 2]) > 1
    half = points[outside & (points[:, 0] < 2.3)][:n] - [2.3, 0, 0]
    return half * np.c_[r.choice([-1, 1], n), np.ones((n, 2))] / 2


def blobs(r, n):
    return 0.15 * r.standard_normal((n, 2)) + r.permutation(np.eye(3, 2)[np.arange(n) % 3]) * 2


def annulus(r, n):
    return circle(r, n) * np.sqrt(r.uniform(0.2, 1, (n, 1)))


def cylinder(r, n):
    return np.c_[circle(r, n), r.uniform(-1, 1, n)]


def cube(r, n):
    points = r.uniform(-1, 1, (n, 3))
    return points / np.abs(points).max(axis=1, keepdims=True)


def sphere_and_ring(r, n):
    return np.vstack([sphere(r, n - n // 4), np.c_[circle(r, n // 4), np.full(n // 4, 2.0)]])


def grid(r, n):
    lines = np.c_[r.uniform(-1, 1, n), r.choice(np.linspace(-1, 1, 4), n)]
    return np.vstack([lines[: n // 2], lines[n // 2 :, ::-1]])


def moebius_strip(r, n):
    t, across = angles(r, n), r.uniform(-0.35, 0.35, n)
    radius = 1 + across * np.cos(t / 2)
    return np.c_[radius * np.cos(t), radius * np.sin(t), across * np.sin(t / 2)]


def helix(r, n):
    t = r.uniform(0, 6 * np.pi, n)
    return np.c_[np.cos(t), np.sin(t), t / 8]


def flat_torus_in_4d(r, n):
    return np.hstack([circle(r, n), circle(r, n)])


SHAPES = {
    circle: (1, 1),
    infinity: (1, 2),
    disc: (1, 0),
    sphere: (1, 0, 1),
    linked_rings: (2, 2, 0),
    torus: (1, 2, 1),
    circle_in_8d: (1, 1, 0),
    sphere_in_5d: (1, 0, 1),
    ball: (1, 0, 0),
    nested_spheres: (2, 0, 2),
    three_rings: (3, 3),
    unequal_circles: (2, 2),
    uneven_circle: (1, 1),
    trefoil: (1, 1, 0),
    thin_torus: (1, 2, 1),
    genus_two: (1, 4, 1),
    blobs: (3, 0),
    annulus: (1, 1),
    cylinder: (1, 1, 0),
    cube: (1, 0, 1),
    sphere_and_ring: (2, 1, 1),
    grid: (1, 9),
    moebius_strip: (1, 1, 0),
    helix: (1, 0, 0),
    flat_torus_in_4d: (1, 2, 1),
}


def make(shape, n, clutter, noise, seed):
    """About n points, of which the share `clutter` fills a box a little larger than the shape."""
    random = np.random.default_rng(seed)
    points = shape(random, n - int(clutter * n))
    low, high = points.min(axis=0) - 0.3, points.max(axis=0) + 0.3
    strays = random.uniform(low, high, (int(clutter * n), points.shape[1]))
    return np.vstack([points + random.normal(0, noise, points.shape), strays])
