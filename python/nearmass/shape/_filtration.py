"""Filtered graphs, and their persistence."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._convert import Floats, Ints, as_coordinates, as_count, as_real, as_vector, how
from . import _gudhi
from ._diagram import Diagram, as_wanted

if TYPE_CHECKING:
    from gudhi import SimplexTree


class Filtration:
    """Vertices and edges, each with the level at which it appears.

    `Model.filtration`, `dtm_filtration` and `sparse_complex` make them.
    """

    def __init__(
        self,
        vertices: ArrayLike,
        vertex_ids: ArrayLike,
        removal: ArrayLike,
        edges: ArrayLike,
        edge_values: ArrayLike,
        scale: str,
        max_value: float = math.inf,
    ) -> None:
        self.vertices: Floats = as_vector("vertices", vertices)
        """(v,): the birth level of each vertex."""
        self.vertex_ids: Ints = _indices("vertex_ids", vertex_ids)
        """(v,): the piece or point that each vertex stands for."""
        self.removal: Floats = as_vector("removal", removal)
        """(v,): the level after which a vertex gets no new edge; finite only if sparse."""
        self.edges: Ints = _indices("edges", edges)
        """(e, 2): pairs of positions in `vertices`."""
        self.edge_values: Floats = as_vector("edge_values", edge_values)
        """(e,): the level of each edge."""
        self.scale = scale
        """What the levels measure: `"radius"`, `"power"` or `"diameter"`."""
        self.max_value = as_real("max_value", max_value)
        """The level after which vertices and edges were left out."""
        if self.edges.shape != (len(self.edge_values), 2):
            raise ValueError(f"edges must have one pair for each value, got {self.edges.shape}")

    def persistence(
        self,
        max_dimension: int = 1,
        *,
        coefficients: int = 2,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> Diagram:
        """The persistence of the flag complex.

        Parameters
        ----------
        max_dimension : int
            The highest dimension of a bar: 1 for loops, 2 for voids.
        coefficients : int
            The prime whose field is used.
        n_jobs, progress
            The cap on threads, and whether to draw a bar.

        Returns
        -------
        Diagram
            A bar that outlives the last edge has an infinite death.
        """
        wanted = as_wanted(max_dimension, self.max_value, coefficients)
        return Diagram._of(_core.graph_persistence(self, wanted, how(n_jobs, progress)))

    def persistence0(self) -> Floats:
        """The persistence of the components.

        Returns
        -------
        (b, 2) array
            The birth and death of each component that outlives its birth, the longest first.
        """
        return _core.persistence0(self, how())

    def to_gudhi(
        self, max_dimension: int = 2, *, n_jobs: int | None = None, progress: bool = False
    ) -> "SimplexTree":
        """The flag complex: every clique is a simplex, and enters with its last edge.

        Parameters
        ----------
        max_dimension : int
            The highest dimension of a simplex. Loops need 2, and voids 3.
        n_jobs, progress
            The cap on threads, and whether to draw a bar.

        Returns
        -------
        gudhi.SimplexTree
            Its vertices are the positions in `vertices`. Its `dimension()` is `max_dimension`
            even where no simplex is that large, so that GUDHI reports all the holes below.
        """
        max_dimension = as_count("max_dimension", max_dimension, least=0)
        _core.check_flag_complex(self, max_dimension, how(n_jobs, progress))
        edges = slice(None if max_dimension else 0)
        tree = _gudhi.graph(self.vertices, self.edges[edges], self.edge_values[edges])
        _gudhi.interruptibly(lambda: tree.expansion(max_dimension))
        tree.set_dimension(max_dimension)
        return tree

    def __reduce__(self) -> tuple[Any, ...]:
        fields = (self.vertices, self.vertex_ids, self.removal, self.edges, self.edge_values)
        return Filtration, (*fields, self.scale, self.max_value)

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
    """The DTM-filtration of Anai and co-authors, with a vertex on every point.

    Parameters
    ----------
    X : (n, d) array
        The points.
    q : int
        A point enters at f, its distance to measure over this many neighbours.
    p : 1, 2 or infinity
        At the level t its ball has the radius `(t^p - f^p)^(1/p)`.
    max_value : float
        Vertices and edges that enter later are left out.
    n_jobs, progress
        The cap on threads, and whether to draw a bar.

    Returns
    -------
    Filtration
        GUDHI's `DTMRipsComplex` has twice the levels of `p=1`.
    """
    points, q = as_coordinates(X), as_count("q", q)
    p, max_value = as_real("p", p), as_real("max_value", max_value)
    return Filtration(
        *_core.dtm_filtration(points, q, p, max_value, how(n_jobs, progress)), max_value
    )
