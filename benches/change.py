"""`compare` beside py4dgeo's M3C2, on two halves of each scan whose ground has risen.

NEARMASS_DATA=folder python benches/change.py
"""

import logging
from functools import partial

import laspy
import numpy as np
import py4dgeo

import nearmass as nm
from clouds import DATA
from topology import header, row, timed

RISE = 0.25


def m3c2(before, after, radius):
    """At every point of the later scan, as ours is. Its trees are built in the call."""
    epochs = py4dgeo.Epoch(before), py4dgeo.Epoch(after)
    options = {"normal_radii": [radius], "cyl_radius": radius, "max_distance": 3.0}
    return py4dgeo.M3C2(epochs=epochs, corepoints=after, **options).run()[0]


def main():
    logging.disable(logging.INFO)
    header("scan", "seconds", "M3C2", "ratio", "ground within 0.1 m", "M3C2", "median gap there")
    for name in ("amsterdam_44k.laz", "forest_217k.laz", "village_249k.laz"):
        scan = laspy.read(DATA / name)
        is_later = np.random.default_rng(0).random(len(scan)) < 0.5
        before, after = (scan.xyz[rows] - scan.header.mins for rows in (~is_later, is_later))
        is_ground = np.asarray(scan.classification)[is_later] == 2
        after[is_ground, 2] += RISE
        # Its balls get as many points as our planes have.
        radius = float(np.median(nm.knn(before, 12)[0][:, -1]))
        ours, change = timed(partial(nm.compare, before, after))
        theirs, distances = timed(partial(m3c2, before, after, radius))
        both = np.array([change.distance, distances])[:, is_ground]
        right = (np.abs(both - RISE) < 0.1).mean(axis=1)
        row(name, ours, theirs, theirs / ours, *right, np.nanmedian(np.abs(both[0] - both[1])))


if __name__ == "__main__":
    main()
