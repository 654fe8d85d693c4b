"""Persistence by GUDHI."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING

import numpy as np

from .._convert import Floats, Ints, as_count
from .._extras import needs

if TYPE_CHECKING:
    from gudhi import SimplexTree

_EDGES_PER_BATCH = 500_000
_LARGEST_FIELD = 46_337


def interruptibly[Result](call: Callable[[], Result]) -> Result:
    """GUDHI does not look for Ctrl-C, so it works on a thread that the caller can abandon."""
    outcome: Future[Result] = Future()

    def work() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    while thread.is_alive():
        thread.join(0.1)
    return outcome.result()


def graph(births: Floats, edges: Ints, levels: Floats) -> SimplexTree:
    with needs("gudhi"):
        from gudhi import SimplexTree

    tree = SimplexTree()
    tree.insert_batch(np.arange(len(births))[None], births)
    for start in range(0, len(levels), _EDGES_PER_BATCH):
        batch = slice(start, start + _EDGES_PER_BATCH)
        tree.insert_batch(edges[batch].T, levels[batch])
    return tree


def collapsed(births: Floats, edges: Ints, levels: Floats) -> tuple[Ints, Floats]:
    """Fewer edges whose flag complex has the same persistence (Glisse and Pritam, 2022)."""
    tree = graph(births, edges, levels)
    interruptibly(lambda: tree.collapse_edges(2))
    left = [entry for entry in tree.get_skeleton(1) if len(entry[0]) == 2]
    pairs = np.array([pair for pair, _ in left], dtype=np.int64).reshape(-1, 2)
    return pairs, np.array([level for _, level in left], dtype=np.float64)


def bars(tree: SimplexTree, max_dimension: int, field: int) -> list[Floats]:
    """The births and deaths in each dimension. It replaces the tree's own persistence."""
    # Unless told otherwise, GUDHI skips the top dimension of a complex.
    with_top = tree.dimension() <= max_dimension
    interruptibly(lambda: tree.compute_persistence(field, persistence_dim_max=with_top))
    found = map(tree.persistence_intervals_in_dimension, range(max_dimension + 1))
    return [np.reshape(some, (-1, 2)) for some in found]


def bars_of_balls(means: Floats, variances: Floats, max_dimension: int, field: int) -> list[Floats]:
    """Those of the union of growing balls, from its nerve: the weighted alpha complex."""
    with needs("gudhi"):
        from gudhi import AlphaComplex

    # In a power of two as the unit, nothing overflows and no digit changes.
    unit = 2.0 ** np.frexp(max(np.ptp(means, axis=0).max(), np.sqrt(variances.max())))[1]
    points, weights = (means - means[0]) / unit, -variances / unit / unit
    tree = interruptibly(
        lambda: AlphaComplex(points=points, weights=weights, precision="safe").create_simplex_tree()
    )
    return [unit * np.sqrt(powers) for powers in bars(tree, max_dimension, field)]


def as_field(coefficients: object) -> int:
    prime = as_count("coefficients", coefficients, least=2)
    if prime > _LARGEST_FIELD or any(prime % factor == 0 for factor in range(2, prime)):
        raise ValueError(f"coefficients must be a prime up to {_LARGEST_FIELD}, got {prime}")
    return prime
