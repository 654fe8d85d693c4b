"""Neighbours and edges from a cover tree."""

import math
from collections.abc import Iterator

from numpy.typing import ArrayLike

from .. import _core
from .._convert import Floats, How, Ints, as_count, as_queries, as_real, how

_EDGES_AS_TUPLES = 1 << 14


class CoverSearches:
    """The methods of `CoverTree` that walk the boxes over its branches, and use no level."""

    _tree: _core.Tree
    n_jobs: int | None

    def _how(self, n_jobs: int | None = None, progress: bool = False) -> How:
        return how(self.n_jobs if n_jobs is None else n_jobs, progress)

    def query(
        self,
        k: int,
        queries: ArrayLike | None = None,
        *,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> tuple[Floats, Ints]:
        """The k nearest points, exactly as `NeighborIndex.query` gives them.

        This builds the whole tree, and then walks boxes that are laid over its branches.

        Parameters
        ----------
        k : int
            The number of neighbours.
        queries : (m, d) array, optional
            By default the points themselves, each of which leaves itself out.
        n_jobs, progress
            The cap on threads, by default the tree's, and whether to draw a bar.

        Returns
        -------
        distances, indices : (m, k) arrays
            Nearest first, and the lower index at a tie.
        """
        k = as_count("k", k)
        return self._tree.nearest(k, as_queries(queries), self._how(n_jobs, progress))

    def edges(
        self,
        min_distance: float = 0.0,
        max_distance: float = math.inf,
        *,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> tuple[Ints, Floats]:
        """The pairs of points whose distance lies in a range.

        Parameters
        ----------
        min_distance, max_distance : float
            A pair is an edge if `min_distance < length <= max_distance`.
        n_jobs, progress
            The cap on threads, by default the tree's, and whether to draw a bar.

        Returns
        -------
        pairs : (e, 2) array
            Each edge once, with i < j.
        lengths : (e,) array
            Their lengths.
        """
        return self._tree.edges(*_limits(min_distance, max_distance), self._how(n_jobs, progress))

    def make_edges(
        self,
        min_distance: float = 0.0,
        max_distance: float = math.inf,
        *,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> Iterator[tuple[int, int, float]]:
        """Yields `edges` one by one, without ever holding them all.

        Parameters
        ----------
        min_distance, max_distance : float
            A pair is an edge if `min_distance < length <= max_distance`.
        n_jobs, progress
            The cap on threads, by default the tree's, and whether to draw a bar.

        Returns
        -------
        iterator of (i, j, length)
            Each edge once, with i < j.
        """
        stream = self._tree.edge_stream(
            *_limits(min_distance, max_distance), self._how(n_jobs, progress)
        )
        return _triples(stream, self._how(n_jobs))


def _limits(min_distance: float, max_distance: float) -> tuple[float, float]:
    return as_real("min_distance", min_distance), as_real("max_distance", max_distance)


def _triples(stream: _core.EdgeStream, how: How) -> Iterator[tuple[int, int, float]]:
    while batch := stream.next_batch(how):
        pairs, lengths = batch
        for start in range(0, len(lengths), _EDGES_AS_TUPLES):
            part = slice(start, start + _EDGES_AS_TUPLES)
            yield from zip(*pairs[part].T.tolist(), lengths[part].tolist(), strict=True)
