"""The cells of the benchmark: a job, its inputs, who takes part, and the ratio aimed at."""

from collections.abc import Iterator
from dataclasses import dataclass, field

TREES = ("quitefastmst", "pykdtree", "flannrust", "napf", "cKDTree", "sklearn kd_tree")
EXACT = (*TREES, "sklearn brute", "sklearn ball_tree")
LONE_STAR, AUTZEN = "lone_star_519k.copc.laz", "autzen_110k.laz"
FILES = (
    LONE_STAR,
    AUTZEN,
    "ign_artefacts_37k.laz",
    "lidar_sweep.ply",
    "stereo_scene_organised.pcd",
)


@dataclass
class Cell:
    """The ratio is the fastest peer's time over ours."""

    job: str
    cloud: tuple
    options: dict
    peers: tuple[str, ...]
    target: float
    queries: tuple | None = None
    ours: str = "nearmass"
    peer_cloud: tuple | None = field(default=None)
    """Where the peer is nearmass itself on other points."""

    @property
    def name(self) -> str:
        name, *shape = self.cloud
        parts = [f"{name} {shape[0]:,} x {shape[1]}" if shape else name]
        parts += [f"{key}={value}" for key, value in self.options.items()]
        parts += [f"{self.queries[1]:,} {self.queries[0]} queries"] if self.queries else []
        return f"{self.job}{self.ours.removeprefix('nearmass')}: {', '.join(parts)}"


def main_job() -> Iterator[Cell]:
    yield Cell("knn", (LONE_STAR,), {"k": 20}, TREES, 2.5)
    yield Cell("dtm", (LONE_STAR,), {"q": 20}, TREES, 2.5)
    yield Cell("fit", (LONE_STAR,), {"k": 1000}, ("KMeans",), 5)
    yield Cell("fit", (LONE_STAR,), {"k": 1000}, ("KMeans",), 1, ours="nearmass kplm")


def _own_and_other(name: str, n: int, d: int, k: int, target: float) -> Iterator[Cell]:
    # Brute force and ball trees are far behind in low dimension, so a few cells show it.
    peers = EXACT if n <= 2000 or (name, n, k) == ("uniform", 100_000, 16) else TREES
    yield Cell("knn", (name, n, d), {"k": k}, peers, target)
    yield Cell("knn", (name, n, d), {"k": k}, peers, target, (name, n, d, 2))


def low_dimension() -> Iterator[Cell]:
    for k in (1, 16, 100):
        for d in (2, 3):
            yield from _own_and_other("uniform", 100_000, d, k, 3)
        for name in ("clustered", "surface"):
            yield from _own_and_other(name, 100_000, 3, k, 3)
        for name, d in (("uniform", 2), ("surface", 3)):
            yield from _own_and_other(name, 1_000_000, d, k, 3)
    for name in FILES[1:]:
        yield Cell("knn", (name,), {"k": 16}, TREES, 3)


def huge() -> Iterator[Cell]:
    yield from _own_and_other("uniform", 10_000_000, 3, 1, 3)
    yield Cell("knn", ("clustered", 10_000_000, 2), {"k": 16}, TREES, 3)
    # Ten million rows of 100 neighbours would take 16 GB.
    yield Cell("knn", ("surface", 10_000_000, 3), {"k": 100}, TREES, 3, ("surface", 10**6, 3, 2))


def held_out() -> Iterator[Cell]:
    for name in ("filaments", "heavy_tails"):
        yield from _own_and_other(name, 300_000, 3, 1, 3)
        yield from _own_and_other(name, 300_000, 2, 16, 3)
        yield Cell("knn", (name, 300_000, 3), {"k": 100}, TREES, 3)
        yield Cell("knn", (name, 100_000, 6), {"k": 16}, EXACT, 2)
        yield Cell("dtm", (name, 200_000, 3), {"q": 100}, TREES, 6)


def small() -> Iterator[Cell]:
    for k in (1, 16, 100):
        yield from _own_and_other("uniform", 2000, 2, k, 2)
        yield from _own_and_other("surface", 2000, 3, k, 2)
    big = ("uniform", 1_000_000, 3)
    for k in (1, 16):
        yield Cell("single_queries", big, {"k": k}, TREES[1:], 1, ("uniform", 5000, 3, 2))
        yield Cell("knn", big, {"k": k}, TREES, 1, ("uniform", 1000, 3, 2))


def _higher_clouds() -> Iterator[tuple[tuple, float]]:
    yield from ((("uniform", 100_000, d), 2) for d in (4, 8, 12, 16))
    yield from ((("clustered", 100_000, d), 2) for d in (6, 16))
    yield from ((("sheet", 50_000, d), 2) for d in (32, 128))
    yield from ((("gaussian", 20_000, d), 1.5) for d in (64, 256, 768))


def high_dimension() -> Iterator[Cell]:
    for cloud, target in _higher_clouds():
        # The likely winner goes first, so that the others can be stopped early.
        first = "flannrust" if cloud[0] == "sheet" else "quitefastmst"
        if cloud[0] == "gaussian" or (cloud[0] == "uniform" and cloud[2] >= 12):
            first = "sklearn brute"
        # pykdtree takes at most 127 dimensions.
        able = [peer for peer in EXACT if peer != "pykdtree" or cloud[2] <= 127]
        peers = tuple(dict.fromkeys((first, *able)))
        yield Cell("knn", cloud, {"k": 16}, peers, target)
        if cloud[0] == "gaussian":
            yield Cell("knn", cloud, {"k": 16}, ("faiss",), 1)


def auto() -> Iterator[Cell]:
    methods = ("nearmass kd_tree", "nearmass brute", "nearmass cover_tree")
    others = [("uniform", 100_000, 3), ("uniform", 2000, 3), ("uniform", 100_000, 10)]
    for cloud in others + [cloud for cloud, _ in _higher_clouds()]:
        order = (methods[1], *methods[::2]) if cloud[0] == "gaussian" else methods
        yield Cell("knn", cloud, {"k": 16}, order, 1 / 1.2)


def ties() -> Iterator[Cell]:
    for name, d in (("lattice", 2), ("lattice", 3), ("twins", 3), ("pile", 3), ("stray", 3)):
        for k in (1, 16, 100):
            cloud, plain = (name, 250_000, d), ("uniform", 250_000, d)
            yield Cell("knn", cloud, {"k": k}, ("nearmass on uniform",), 0.5, peer_cloud=plain)


def dtm() -> Iterator[Cell]:
    for q, target in ((16, 3.5), (100, 6), (2000, 20)):
        peers = TREES if q < 2000 else ("cKDTree", *TREES[:4])
        yield Cell("dtm", ("uniform", 200_000, 3), {"q": q}, peers, target)
        yield Cell("dtm", ("surface", 200_000, 3), {"q": q}, peers, target, ("grid", 64_000, 3))


def fits() -> Iterator[Cell]:
    big = ("surface", 1_000_000, 3)
    for k in (20, 1000):
        yield Cell("fit", big, {"k": k}, ("SciPy k-PDTM",), 10)
        yield Cell("fit", big, {"k": k}, ("KMeans",), 1)
        for d in (8, 16, 64):
            yield Cell("fit", ("uniform", 200_000, d), {"k": k}, ("KMeans",), 1)
    for d in (2, 3):
        for k in (200, 2000):
            for n in (100_000, 1_000_000):
                yield Cell(
                    "fit",
                    ("surface", n, d),
                    {"k": k},
                    ("nearmass kpdtm",),
                    1 / 3,
                    ours="nearmass kplm",
                )
    for d, target in ((2, 100), (3, 100), (16, 5)):
        yield Cell(
            "fit",
            ("surface", 100_000, d),
            {"k": 200},
            ("GaussianMixture",),
            target,
            ours="nearmass kplm",
        )
    yield Cell("start", big, {"k": 10_000}, ("nearmass dtm",), 0.5)
    fitted, queries = ("surface", 200_000, 3), ("surface", 1_000_000, 3, 2)
    yield Cell("evaluate", fitted, {"k": 2000}, ("cKDTree",), 3, queries)
    yield Cell(
        "evaluate", fitted, {"k": 2000}, ("nearmass kpdtm",), 1 / 3, queries, "nearmass kplm"
    )


def threads() -> Iterator[Cell]:
    big = ("surface", 2_000_000, 3)
    for job, options in (("knn", {"k": 16}), ("dtm", {"q": 100}), ("fit", {"k": 1000})):
        yield Cell(job, big, options, ("nearmass 1 thread",), 1.8)
    yield Cell("knn", ("gaussian", 20_000, 256), {"k": 16}, ("nearmass 1 thread",), 1.8)


def graphs() -> Iterator[Cell]:
    for cloud, r in ((("uniform", 200_000, 3), 0.03), ((AUTZEN,), 4.0)):
        yield Cell("radius", cloud, {"r": r}, ("cKDTree", "sklearn"), 2)
        yield Cell("graph", cloud, {"k": 16}, ("cKDTree", "sklearn"), 2)


def cover() -> Iterator[Cell]:
    for cloud in (
        ("uniform", 100_000, 2),
        ("uniform", 100_000, 3),
        (AUTZEN,),
        ("uniform", 10_000, 8),
    ):
        for options, target in (({}, 2), ({"k": 8}, 4)):
            yield Cell("cover_tree", cloud, options, ("mlpack",), target)
            yield Cell("cover_tree", cloud, options, ("mlpack",), 0, ours="nearmass 1 thread")
        yield Cell("edges", cloud, {"k": 20}, ("cKDTree",), 2)


SUITES = {
    suite.__name__: suite
    for suite in (
        main_job,
        low_dimension,
        huge,
        held_out,
        small,
        high_dimension,
        auto,
        ties,
        dtm,
        fits,
        threads,
        graphs,
        cover,
    )
}
