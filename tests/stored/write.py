"""Stores objects of the main kinds with the installed release, and the answers that it gave.

Run it once with each release: python tests/stored/write.py
"""

import pickle
from pathlib import Path

import numpy as np

import nearmass as nm
from nearmass import estimators

POINTS = np.random.default_rng(0).normal(size=(120, 2))
QUERIES = np.random.default_rng(1).normal(size=(9, 2)) * 2
SAMPLES = [POINTS[:30], POINTS[30:60] + 3, POINTS[60:90], POINTS[90:] + 3]
FIT = {"k": 4, "q": 8, "keep": 0.9, "random_state": 0}


def of_model(model):
    return [model(QUERIES), model.predict(QUERIES), model.labels, model.threshold]


def of_pieces(estimator):
    return [estimator.predict(QUERIES)]


def detector(contamination):
    return estimators.DTMOutlierDetector(10, contamination=contamination).fit(POINTS)


def classifier():
    return nm.CDER().fit(SAMPLES, list("abab"))


# How to make each object, and what to ask it.
OBJECTS = {
    "balls": (lambda: nm.kpdtm(POINTS, **FIT), of_model),
    "ellipsoids": (lambda: nm.kplm(POINTS, **FIT), of_model),
    "index": (lambda: nm.NeighborIndex(POINTS), lambda index: index.query(3, QUERIES)),
    "cloud": (lambda: nm.PointCloud(POINTS), lambda cloud: [cloud.coords, cloud.weights]),
    "tree": (lambda: nm.CoverTree(POINTS), lambda tree: [tree[3].adults]),
    "level": (lambda: nm.CoverTree(POINTS)[2], lambda level: [level.adults, level.radius]),
    "filtration": (lambda: nm.dtm_filtration(POINTS[:15], 3), lambda one: [one.persistence0()]),
    "diagram": (lambda: nm.kpdtm(POINTS, **FIT).persistence(), lambda one: [one[0], one.noise]),
    "cder": (classifier, lambda cder: [cder.predict(SAMPLES)]),
    "kpdtm": (lambda: estimators.KPDTM(random_state=0).fit(POINTS), of_pieces),
    # A detector is fitted again as it loads, so only its verdict on plain cases must stay.
    "share": (lambda: detector(0.1), lambda one: [one.predict([[0, 0], [40, 40]])]),
    "auto": (lambda: detector("auto"), lambda one: [one.predict([[0, 0], [40, 40]])]),
}

if __name__ == "__main__":
    folder = Path(__file__).parent / nm.__version__
    folder.mkdir()
    stored = {}
    for name, (make, ask) in OBJECTS.items():
        if name != "diagram" or hasattr(nm, "Diagram"):
            made = make()
            stored[name] = pickle.dumps(made), [np.array(answer) for answer in ask(made)]
            if name in ("balls", "ellipsoids"):
                made.save(folder / f"{name}.npz")
    (folder / "objects.pickle").write_bytes(pickle.dumps(stored))
