"""Betti numbers with no settings, and landmarks and persistence beside their peers.

python benches/topology.py [landmarks] [sparse] [persistence] [rips] [hard] [betti] [million]
                           [--seeds N]

`million` is the table of `betti` at a million points. It is long, and runs only when named.
"""

import argparse
import time
from functools import partial

import gudhi
import numpy as np
from gudhi.dtm_rips_complex import DTMRipsComplex
from gudhi.sklearn.rips_persistence import RipsPersistence

import clouds
import nearmass as nm
import shape_cases
import shapes


def timed(call, repeats=3):
    """The least seconds, and the result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def header(*columns):
    print(f"\n| {' | '.join(columns)} |\n|---|{'--:|' * (len(columns) - 1)}")


def row(*cells):
    print(f"| {' | '.join(f'{c:.3g}' if isinstance(c, float) else str(c) for c in cells)} |")


def landmarks(n=400_000):
    import fpsample

    header(f"{n // 10:,} landmarks, one thread", "seconds", "fpsample's best", "ratio")
    for name, X in {
        "cube": np.random.default_rng(0).random((n, 3)),
        "torus": nm.datasets.torus(n, noise=0.01, random_state=0)[0],
    }.items():
        ours, _ = timed(partial(nm.landmarks, X, n // 10, n_jobs=1))
        buckets = partial(fpsample.bucket_fps_kdline_sampling, X.astype(np.float32), n // 10)
        theirs = min(timed(partial(buckets, h=height, start_idx=0))[0] for height in (7, 8, 9))
        row(name, ours, theirs, theirs / ours)


def sparse():
    header("sparse complex", "simplices", "share of GUDHI's", "seconds", "GUDHI's", "ratio")
    random = np.random.default_rng(0)
    circle = nm.datasets.circle(2000, random_state=0)[0]
    cases = [("circle", circle, 0.5), ("circle", circle, 0.1)]
    cases += [("square", random.random((400, 2)), 0.1), ("cube", random.random((600, 3)), 1.0)]
    if (clouds.DATA / "torus_1307.off").exists():
        cases += [("torus_1307.off", clouds.make("torus_1307.off"), e) for e in (2.0, 0.5)]
    for name, X, epsilon in cases:
        ours, tree = timed(lambda X=X, e=epsilon: nm.sparse_complex(X, epsilon=e).to_gudhi(2))
        # GUDHI's guarantee is a factor of 1 / (1 - sparse).
        rips = partial(gudhi.RipsComplex, points=X, sparse=epsilon / (1 + epsilon))
        theirs, their_tree = timed(lambda rips=rips: rips().create_simplex_tree(2))
        size, title = tree.num_simplices(), f"{name} of {len(X):,}, factor {1 + epsilon}"
        row(title, f"{size:,}", size / their_tree.num_simplices(), ours, theirs, theirs / ours)


def counts_of(diagram):
    return tuple(map(len, diagram.features))


def betti_numbers(X, seed=0):
    return counts_of(nm.persistence(X, random_state=seed))


def persistence():
    """GUDHI's share is made easy: it finds no voids, and stops where the torus's loops end."""
    header("shape", "Betti numbers", "seconds for 100,000", "GUDHI's DTM-Rips for 1,000", "ratio")
    for shape in (shapes.torus, shapes.circle_in_8d):
        X = shapes.make(shape, 100_000, 0.2, 0.01, 0)
        ours, found = timed(partial(betti_numbers, X), 1)
        rips = partial(DTMRipsComplex, points=X[::100], k=10, max_filtration=1.1)
        theirs, _ = timed(lambda rips=rips: rips().create_simplex_tree(2).persistence(2), 1)
        row(shape.__name__, found, ours, theirs, theirs / ours)


def rips():
    """The peers get 400 landmarks, and their time leaves out choosing those."""
    from ripser import ripser

    header("from the points to loops and voids", "seconds", "Ripser", "GUDHI's Rips", "ratio")
    theirs = RipsPersistence(homology_dimensions=[0, 1, 2], homology_coeff_field=2).fit_transform
    for name, X, _ in [*shape_cases.hard(0), *shape_cases.public()]:
        if 4 <= X.shape[1] <= 50:
            chosen = X[nm.landmarks(X, 400)[0]]
            calls = (
                partial(nm.persistence, X),
                partial(ripser, chosen, 2),
                partial(theirs, [chosen]),
            )
            ours, *peers = (timed(call, 2)[0] for call in calls)
            row(f"{name}, {len(X):,} points", ours, *peers, min(peers) / ours)

    header("1,000 points in 2-D", "seconds", "GUDHI's alpha complex", "times as long")
    for shape in (shapes.circle, shapes.disc, shapes.grid):
        X = shapes.make(shape, 1000, 0.1, 0.02, 0)
        ours, _ = timed(partial(nm.persistence, X), 30)
        peer, _ = timed(lambda X=X: gudhi.AlphaComplex(X).create_simplex_tree().persistence(), 30)
        row(shape.__name__, ours, peer, ours / peer)


def hard(seeds):
    header("seed", "right", "wrong with no warning", "right with a warning")
    # Lower seeds played a part in the defaults.
    for seed in range(200, 200 + seeds):
        verdicts = []
        for _, X, truth in [*shape_cases.hard(seed), *shape_cases.public()]:
            diagram = nm.persistence(X, random_state=0)
            is_right, is_clear = counts_of(diagram)[: len(truth)] == truth, diagram.is_clear
            verdicts.append([is_right, is_clear and not is_right, is_right and not is_clear])
        row(seed, *np.mean(verdicts, axis=0))


def betti(n, seeds):
    """The seeds take turns at three thicknesses of noise."""
    header(f"right of {seeds} seeds, {n:,} points", "no clutter", "20% clutter")
    for shape, expected in shapes.SHAPES.items():
        right = [0, 0]
        for seed in range(seeds):
            for column, clutter in enumerate((0, 0.2)):
                X = shapes.make(shape, n, clutter, (0.02, 0, 0.04)[seed % 3], seed)
                right[column] += betti_numbers(X, seed) == expected
        row(shape.__name__, *right)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    usual = ["landmarks", "sparse", "persistence", "rips", "hard", "betti"]
    parser.add_argument("parts", nargs="*", default=usual)
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    parts = {"landmarks": landmarks, "sparse": sparse, "persistence": persistence, "rips": rips}
    parts["hard"] = partial(hard, arguments.seeds)
    parts["betti"] = partial(betti, 10_000, arguments.seeds)
    parts["million"] = partial(betti, 1_000_000, arguments.seeds)
    for part in arguments.parts:
        parts[part]()


if __name__ == "__main__":
    main()
