"""How well the default rule marks noise, beside the usual filters, and how fast.

    python benches/noise.py [quality] [speed] [picture]

A cloud without noise is scored by the share of its points that is marked, and one with noise by F1.
In the group `clutter` that is divided by the best F1 of any threshold on the DTM. `objects` counts
only marks whose neighbours are marked too, as in a lost crown.
"""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

import nearmass as nm
from clouds import DATA
from noise_cases import Case, best_f1, cases, clutter, read_scan, shapes, stored, with_noise

type Array = np.ndarray

# The rule's constants were chosen on all scans, and on the made clouds of seeds 0 to 2.
FRESH_SEEDS = (11, 12, 13)


def default_rule(points: Array, viewpoint: tuple | None = None) -> Array:
    return nm.outliers(points, viewpoint=viewpoint)


def statistical_filter(points: Array, _: object = None) -> Array:
    """PDAL's default: the mean distance to 8 neighbours is two deviations above its mean."""
    means = nm.knn(points, 8)[0].mean(axis=1)
    return means > means.mean() + 2 * means.std()


def local_outlier_factor(points: Array, _: object = None) -> Array:
    """scikit-learn's default: 20 neighbours, and a factor above 1.5."""
    distances, rows = nm.knn(points, 20)
    reach = np.maximum(distances, distances[:, -1][rows]).mean(axis=1) + 1e-10
    return (1 / reach)[rows].mean(axis=1) * reach > 1.5


def dynamic_radius_filter(points: Array, viewpoint: tuple) -> Array:
    """DROR (Charron, Phillips and Waslander, 2018): fewer than 3 others within a radius that grows
    with the range over the ground, here by 3 times 0.2 degrees, from 4 cm."""
    radii = np.maximum(3 * np.radians(0.2) * np.hypot(*(points - viewpoint)[:, :2].T), 0.04)
    tree = cKDTree(points, balanced_tree=False)
    return tree.query(points, [4], workers=-1)[0][:, 0] > radii


RULES = {"nearmass": default_rule, "SOR": statistical_filter, "LOF": local_outlier_factor}


def figure_of(case: Case, marks: Array) -> float:
    if case.group == "objects" and marks.any():
        in_groups = marks[nm.knn(case.points, 10, case.points[marks])[1]].sum(axis=1) >= 8
        return 100 * in_groups.sum() / len(marks)
    if not case.is_noise.any():
        return 100 * marks.mean()
    f1 = 2 * (marks & case.is_noise).sum() / (marks.sum() + case.is_noise.sum())
    return f1 / best_f1(nm.dtm(case.points, 10), case.is_noise) if case.group == "clutter" else f1


def report(title: str, all_cases: Iterable[tuple]) -> None:
    groups = defaultdict(list)
    for case in (Case(*one) for one in all_cases):
        rules = [*RULES.values(), *[dynamic_radius_filter] * (case.viewpoint is not None)]
        row = [figure_of(case, rule(case.points, case.viewpoint)) for rule in rules]
        groups[case.group, case.is_noise.any()].append(row)
    print(f"\n{title + ': mean, worst':34}", *(f"{name:>13}" for name in [*RULES, "DROR"]))
    for (group, has_noise), rows in groups.items():
        pairs = zip(np.mean(rows, axis=0), (np.min if has_noise else np.max)(rows, 0), strict=True)
        label = f"{group}, {len(rows)} clouds, {'F1' if has_noise else '% marked'}"
        print(f"{label:34}", *(f"{mean:7.3f}{worst:6.2f}" for mean, worst in pairs))


def quality() -> None:
    if DATA.is_dir():
        report("tuned on", cases())
    made = (case for seed in FRESH_SEEDS for make in (shapes, clutter) for case in make(seed))
    report("other seeds", made)


def seconds(*calls: Callable[[], object]) -> list[float]:
    """The least of five runs of each, taken in turns."""

    def once(call: Callable[[], object]) -> float:
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    return np.min([[once(call) for call in calls] for _ in range(5)], axis=0).tolist()


def pgeof_features(points: Array) -> Array:
    import pgeof

    rows = pgeof.knn_search(points, points, 20)[0].ravel()
    return pgeof.compute_features(points, rows, np.arange(len(points) + 1, dtype=np.uint32) * 20)


def speed() -> None:
    clouds = {"torus": nm.datasets.torus(2_000_000, 20_000, 0.002, random_state=0)[0]}
    if DATA.is_dir():
        names = ["lone_star_519k.copc.laz", "forest_217k.laz", "street_scan.csv"]
        clouds |= {name: nm.io.read(DATA / name).points for name in names}
    for name, points in clouds.items():
        centred = (points - points.mean(axis=0)).astype(np.float32)
        dtm, scores, geometry, pgeof = seconds(
            lambda points=points: nm.dtm(points, 20),
            lambda points=points: nm.outlier_scores(points),
            lambda points=points: nm.local_geometry(points),
            lambda centred=centred: pgeof_features(centred),
        )
        print(
            f"{name}: outlier_scores {scores:.3f} s, {scores / dtm:.2f} times dtm's; "
            f"local_geometry {geometry:.3f} s, {pgeof / geometry:.2f} times as fast as pgeof"
        )
    if DATA.is_dir():
        sweep, origin = stored("weather", "snow_1")[2], (0, 0, 0)
        ours, peer = seconds(
            lambda: default_rule(sweep, origin), lambda: dynamic_radius_filter(sweep, origin)
        )
        print(
            f"one sweep with its viewpoint: {ours:.3f} s, {peer / ours:.2f} times as fast as DROR"
        )


def picture() -> None:
    """Draws the README's comparison."""
    from matplotlib.figure import Figure

    points = read_scan(DATA / "room_scan.pcd")
    _, _, points, is_noise = next(
        case for case in with_noise("room_scan.pcd", points) if case[0] == "hover"
    )
    figure = Figure((11, 5.2), layout="constrained")
    for ax, name in zip(figure.subplots(1, 2), ["SOR", "nearmass"], strict=True):
        marks = RULES[name](points)
        for rows, label, style in [
            (~marks & ~is_noise, "scan, kept", {"c": "0.6", "s": 0.4}),
            (marks & ~is_noise, "scan, lost", {"c": "tab:red", "s": 3}),
            (marks & is_noise, "added noise, found", {"c": "tab:blue", "s": 3}),
            (~marks & is_noise, "added noise, missed", {"c": "tab:orange", "s": 3}),
        ]:
            ax.scatter(*points[rows, :2].T, label=f"{label}: {rows.sum():,}", lw=0, **style)
        title = "Statistical outlier removal (SOR)" if name == "SOR" else "nearmass denoise"
        ax.set(title=title, aspect="equal", xlim=(-9, 9), ylim=(-7, 8.5), xlabel="metres")
        legend = ax.legend(loc="upper left", frameon=False)
        for handle in legend.legend_handles:
            handle.set_sizes([30])
    figure.savefig(Path(__file__).parents[1] / "docs" / "images" / "cleaned.png", dpi=110)


if __name__ == "__main__":
    parts = {"quality": quality, "speed": speed, "picture": picture}
    for part in sys.argv[1:] or ["quality", "speed"]:
        parts[part]()
