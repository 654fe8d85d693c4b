"""Adjusted Rand index of our clusters beside HDBSCAN's and ToMATo's, and their cost.

python benches/clusters.py [quality] [growth] [--seeds N]
"""

import argparse
import time
import warnings

import numpy as np
from gudhi.clustering.tomato import Tomato
from sklearn.cluster import HDBSCAN
from sklearn.metrics import adjusted_rand_score

import cluster_sets
import nearmass as nm

COLUMNS = ["ours", "HDBSCAN 5", "HDBSCAN 15", "ours, count", "ToMATo 10", "ToMATo 20"]


def scores(X, truth, seed):
    """Noise is one more class, both in the truth and in an answer."""
    model, count = nm.kpdtm(X, random_state=seed), truth.max() + 1
    answers = [
        model.clusters(),
        *(HDBSCAN(min_cluster_size=size, copy=True).fit_predict(X) for size in (5, 15)),
        model.clusters(count),
        *(Tomato(n_clusters=count, k=k).fit_predict(X) for k in (10, 20)),
    ]
    return [adjusted_rand_score(truth, answer) for answer in answers]


def table(title, sets):
    """`sets` gives each name with its samples, one for each seed."""
    print(f"\n| {title} | {' | '.join(COLUMNS)} |\n|---|{'--:|' * len(COLUMNS)}")
    rows = []
    for name, samples in sets.items():
        rows.append(np.mean([scores(*sample, seed) for seed, sample in enumerate(samples)], axis=0))
        print(f"| {name} | {' | '.join(f'{score:.2f}' for score in rows[-1])} |", flush=True)
    if rows:
        print(f"| **mean** | {' | '.join(f'{score:.3f}' for score in np.mean(rows, axis=0))} |")


def quality(seeds):
    # ToMATo warns whenever its graph has more components than the count.
    warnings.filterwarnings("ignore", module="gudhi")
    warnings.filterwarnings("ignore", "the count of clusters is a close call")
    for title, given in (("FCPS", cluster_sets.public()), ("tables", cluster_sets.tables())):
        table(title, {name: [(X, truth)] * seeds for name, X, truth in given})
    made = {
        f.__name__: [cluster_sets.make(f, seed) for seed in range(seeds)] for f in cluster_sets.MADE
    }
    table("made", made)


def growth():
    print("\n| pieces | seconds for 2,000 | for 20,000 | ratio |\n|---|--:|--:|--:|")
    for fit in (nm.kpdtm, nm.kplm):
        seconds = []
        for k in (2000, 20_000):
            X = nm.datasets.torus(20 * k, noise=0.01, random_state=0)[0]
            model = fit(X, k=k, q=20, keep=1.0, max_iter=3, random_state=0)
            seconds.append(min(timed(model) for _ in range(3)))
        small, large = seconds
        print(f"| {type(model).__name__} | {small:.4f} | {large:.4f} | {large / small:.1f} |")


def timed(model):
    start = time.perf_counter()
    model.clusters(2)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["quality", "growth"])
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    for part in arguments.parts:
        {"quality": lambda: quality(arguments.seeds), "growth": growth}[part]()


if __name__ == "__main__":
    main()
