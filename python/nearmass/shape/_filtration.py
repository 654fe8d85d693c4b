"""Filtered graphs, and their way into GUDHI."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._convert import Floats, How, Ints, as_count, as_points, as_real, as_vector, how
from . import _gudhi
from ._diagram import Diagram, judged

if TYPE_CHECKING:
    from gudhi import SimplexTree

# What `affordable_bars` spends: each takes GUDHI about a second.
_MOST_EDGES, _MOST_SIMPLICES = 100_000, 1_000_000
POWER_RESOLUTION = 10.0
"""The size of an ellipsoid in its own metric: the rise in power by which it holds its cell."""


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
        """The persistence of the flag complex, computed by GUDHI on the collapsed edges.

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
        max_dimension = as_count("max_dimension", max_dimension, least=0)
        field = _gudhi.as_field(coefficients)
        bars = [self.persistence0()]
        if max_dimension > 0:
            bars += _collapsed(self)._holes(max_dimension, field, how(n_jobs, progress))
        if len(self.vertices) == 0:
            return Diagram(bars)
        born = float(np.quantile(self.vertices, 0.75))
        return judged(bars, self._resolution(), born, math.inf)

    def persistence0(self) -> Floats:
        """The persistence of the components, which needs no GUDHI.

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
        return self._flag_complex(max_dimension, how(n_jobs, progress))

    def _flag_complex(self, max_dimension: int, run: How) -> "SimplexTree":
        _core.check_flag_complex(self, max_dimension, run)
        edges = slice(None if max_dimension else 0)
        tree = _gudhi.graph(self.vertices, self.edges[edges], self.edge_values[edges])
        _gudhi.interruptibly(lambda: tree.expansion(max_dimension))
        tree.set_dimension(max_dimension)
        return tree

    def _holes(self, max_dimension: int, field: int, run: How) -> list[Floats]:
        """The bars from dimension 1 up."""
        return _gudhi.bars(self._flag_complex(max_dimension + 1, run), max_dimension, field)[1:]

    def _with_edges(self, edges: Ints, values: Floats) -> Filtration:
        return Filtration(self.vertices, self.vertex_ids, self.removal, edges, values, self.scale)

    def _up_to(self, level: float) -> Filtration:
        is_early = self.edge_values <= level
        return self._with_edges(self.edges[is_early], self.edge_values[is_early])

    def _resolution(self) -> float:
        """The level by which a typical vertex is linked to those around it."""
        if self.scale == "power":
            return POWER_RESOLUTION
        if len(self.edges) == 0:
            return float(np.median(self.vertices))
        # Bare points are spaced unevenly, while a DTM has averaged over neighbours already.
        links = 10 if self.scale == "diameter" else 2
        ends, levels = self.edges.ravel(), np.repeat(self.edge_values, 2)
        order = np.lexsort([levels, ends])
        _, starts, degrees = np.unique(ends[order], return_index=True, return_counts=True)
        return float(np.median(levels[order[starts + np.minimum(degrees, links) - 1]]))

    def __reduce__(self) -> tuple[Any, ...]:
        fields = (self.vertices, self.vertex_ids, self.removal, self.edges, self.edge_values)
        return Filtration, (*fields, self.scale)

    def __repr__(self) -> str:
        counts = f"{len(self.vertices)} vertices, {len(self.edges)} edges"
        return f"Filtration({counts}, scale={self.scale!r})"


def affordable_bars(
    graph: Filtration, max_dimension: int, field: int, run: How
) -> tuple[list[Floats], float]:
    """The bars up to the highest level that takes only seconds, and that level.

    Late in a filtration nearly every set of vertices is a simplex, and no collapse removes those
    around a sphere. Components are always followed to the end.
    """
    level = math.inf
    if len(graph.edges) > _MOST_EDGES:
        level = float(np.partition(graph.edge_values, _MOST_EDGES)[_MOST_EDGES])
    few = _collapsed(graph._up_to(level))
    level = min(level, _core.level_within(few, max_dimension + 1, _MOST_SIMPLICES, run))
    return [graph.persistence0(), *few._up_to(level)._holes(max_dimension, field, run)], level


def _collapsed(graph: Filtration) -> Filtration:
    return graph._with_edges(*_gudhi.collapsed(graph.vertices, graph.edges, graph.edge_values))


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
    points, q = as_points("X", X), as_count("q", q)
    p, max_value = as_real("p", p), as_real("max_value", max_value)
    return Filtration(*_core.dtm_filtration(points, q, p, max_value, how(n_jobs, progress)))
