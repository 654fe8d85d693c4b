"""Persistence through nearmass beside GUDHI alone."""

import time

import gudhi
import numpy as np
from gudhi.dtm_rips_complex import DTMRipsComplex

import clouds
import nearmass as nm


def report(name, build, limit=np.inf):
    start = time.perf_counter()
    tree = build()
    built = time.perf_counter()
    tree.compute_persistence(homology_coeff_field=2)
    loops = np.sort(np.diff(tree.persistence_intervals_in_dimension(1).clip(max=limit)).ravel())
    figures = f"{tree.num_simplices():,} | {built - start:.2f} | {time.perf_counter() - start:.2f}"
    print(
        f"| {name} | {figures} | {', '.join(f'{life:.2f}' for life in loops[:-4:-1])} |", flush=True
    )


def sparse(name, X, epsilon):
    report(
        f"{name}, sparse complex, factor {1 + epsilon}",
        lambda: nm.CoverTree(X).sparse_complex(epsilon=epsilon).to_gudhi(),
    )
    # GUDHI's guarantee is a factor of 1 / (1 - sparse).
    theirs = epsilon / (1 + epsilon)
    report(
        f"{name}, GUDHI's sparse Rips, factor {1 + epsilon}",
        lambda: gudhi.RipsComplex(points=X, sparse=theirs).create_simplex_tree(2),
    )


def main():
    print("| complex | simplices | seconds to build | with persistence | longest loops |")
    print("|---|--:|--:|--:|---|")
    X, _ = nm.datasets.torus(90_000, 10_000, 0.02, random_state=0)
    report(
        "300 balls on a torus of 100,000 points, to level 1.1",
        lambda: nm.kpdtm(X, k=300, q=50, keep=0.9, random_state=0).filtration(1.1).to_gudhi(),
        1.1,
    )
    # GUDHI's levels are twice ours.
    report(
        "GUDHI's DTM-Rips on 1,000 of them, to level 2.2",
        lambda: DTMRipsComplex(points=X[::100], k=10, max_filtration=2.2).create_simplex_tree(2),
        2.2,
    )
    sparse("circle of 2,000", nm.datasets.circle(2000, random_state=0)[0], 0.5)
    if (clouds.DATA / "torus_1307.off").exists():
        for epsilon in (2.0, 0.5):
            sparse("torus_1307.off", clouds.make("torus_1307.off"), epsilon)


if __name__ == "__main__":
    main()
