"""Simplex trees of GUDHI."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING

import numpy as np

from .._convert import Floats, Ints
from .._extras import needs

if TYPE_CHECKING:
    from gudhi import SimplexTree

_EDGES_PER_BATCH = 500_000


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


def bars(tree: SimplexTree, max_dimension: int, field: int) -> list[Floats]:
    """The births and deaths in each dimension. It replaces the tree's own persistence."""
    # Unless told otherwise, GUDHI skips the top dimension of a complex.
    with_top = tree.dimension() <= max_dimension
    interruptibly(lambda: tree.compute_persistence(field, persistence_dim_max=with_top))
    found = map(tree.persistence_intervals_in_dimension, range(max_dimension + 1))
    return [np.reshape(some, (-1, 2)) for some in found]
