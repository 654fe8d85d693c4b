"""Filtered graphs, and their way into GUDHI."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from ._convert import Floats, Ints, as_count, as_points, as_real, as_vector, how
from ._extras import needs

if TYPE_CHECKING:
    from gudhi import SimplexTree
    from numpy.typing import ArrayLike


class Filtration:
    """Vertices and edges, each with the level at which it appears.

    `Model.filtration`, `dtm_filtration` and `CoverTree.sparse_complex` make them.
    """

    def __init__(
        self,
        vertices: ArrayLike,
        vertex_ids: ArrayLike,
        removal: ArrayLike,
        edges: ArrayLike,
        edge_values: ArrayLike,
        scale: str,
    ) -> None:
        self.vertices: Floats = as_vector("vertices", vertices)
        """(v,): the birth level of each vertex."""
        self.vertex_ids: Ints = _indices("vertex_ids", vertex_ids)
        """(v,): the piece or point that each vertex stands for."""
        self.removal: Floats = as_vector("removal", removal)
        """(v,): the level after which a vertex joins no new simplex; finite only if sparse."""
        self.edges: Ints = _indices("edges", edges)
        """(e, 2): pairs of positions in `vertices`."""
        self.edge_values: Floats = as_vector("edge_values", edge_values)
        """(e,): the level of each edge."""
        self.scale = scale
        """What the levels measure: `"radius"`, `"power"` or `"diameter"`."""
        if self.edges.shape != (len(self.edge_values), 2):
            raise ValueError(f"edges must have one pair for each value, got {self.edges.shape}")

    def persistence0(self) -> Floats:
        """(b, 2): birth and death of each component that outlives its birth, longest first."""
        return _core.persistence0(self, how())

    def to_gudhi(
        self, max_dimension: int = 2, *, n_jobs: int | None = None, progress: bool = False
    ) -> SimplexTree:
        """The flag complex up to this dimension, with vertices numbered by their position.

        Loops need `max_dimension=2`, and voids 3.
        """
        with needs("gudhi"):
            from gudhi import SimplexTree

        tree = SimplexTree()
        max_dimension = as_count("max_dimension", max_dimension, least=0)
        for simplices, values in _core.simplices(self, max_dimension, how(n_jobs, progress)):
            # In batches, so that Ctrl-C is seen between them.
            for start in range(0, len(values), 500_000):
                batch = slice(start, start + 500_000)
                tree.insert_batch(simplices[batch].T.astype(np.int32), values[batch])
        return tree

    def __reduce__(self) -> tuple[Any, ...]:
        fields = (self.vertices, self.vertex_ids, self.removal, self.edges, self.edge_values)
        return Filtration, (*fields, self.scale)

    def __repr__(self) -> str:
        counts = f"{len(self.vertices)} vertices, {len(self.edges)} edges"
        return f"Filtration({counts}, scale={self.scale!r})"


def _indices(name: str, value: ArrayLike) -> Ints:
    array = np.asarray(value)
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(f"{name} must be an array of integers, got {array.dtype}")
    return np.require(array, np.int64, ["C", "A"])


def dtm_filtration(
    X: ArrayLike,
    q: int,
    *,
    p: float = 1,
    max_value: float = math.inf,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Filtration:
    """The DTM-filtration on the points, up to `max_value`. `p` is 1, 2 or infinity.

    A point enters at its distance to measure f, and its ball has the radius
    `(t^p - f^p)^(1/p)` at level t. GUDHI's `DTMRipsComplex` has twice the values of `p=1`.
    """
    points, q = as_points("X", X), as_count("q", q)
    p, max_value = as_real("p", p), as_real("max_value", max_value)
    return Filtration(*_core.dtm_filtration(points, q, p, max_value, how(n_jobs, progress)))
