"""Exact nearest neighbours."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from ._convert import Floats, How, Ints, as_count, as_points, as_queries, as_real, as_vector, how
from ._extras import needs

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from scipy.sparse import csr_matrix


class NeighborIndex:
    """Exact searches in one cloud, which it copies.

    `method` is `"auto"`, `"kd_tree"`, `"brute"` or `"cover_tree"`; all give the same answers.
    `boxsize`, one period or one for each axis, makes axes wrap around (0 leaves an axis open).
    Periodic searches always use the kd-tree. `n_jobs` also is the default of the methods.

    With `queries=None` the queries are the points themselves. In `query`, `query_radius` and
    `graph` each then leaves itself out by index, so that a duplicate is still a neighbour.
    """

    def __init__(
        self,
        X: ArrayLike,
        *,
        method: str = "auto",
        boxsize: ArrayLike | None = None,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        points = as_points("X", X)
        if not isinstance(method, str):
            raise TypeError(f"method must be a string such as 'auto', got {method!r}")
        self.method = method
        self.n_jobs = n_jobs
        self.shape: tuple[int, int] = (points.shape[0], points.shape[1])
        """The number of points and their dimension."""
        self._periods = None if boxsize is None else self._as_periods(boxsize)
        self._index = _core.Index(points, method, self._periods, how(n_jobs, progress))

    def _as_periods(self, boxsize: ArrayLike) -> list[float]:
        periods = as_vector("boxsize", np.atleast_1d(boxsize)).tolist()
        return periods * self.shape[1] if len(periods) == 1 else periods

    def _how(self, n_jobs: int | None, progress: bool) -> How:
        return how(self.n_jobs if n_jobs is None else n_jobs, progress)

    def query(
        self,
        k: int,
        queries: ArrayLike | None = None,
        *,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> tuple[Floats, Ints]:
        """Distances and indices of the k nearest points, each (m, k), by distance then index."""
        # Spelled out, as a loop of single queries pays for every call here.
        return self._index.nearest(
            as_count("k", k),
            None if queries is None else as_points("queries", queries),
            how(self.n_jobs if n_jobs is None else n_jobs, progress),
        )

    def query_radius(
        self,
        r: float,
        queries: ArrayLike | None = None,
        *,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> tuple[Floats, Ints, Ints]:
        """Distances, indices and offsets of the points at a distance of at most r.

        Query i owns the places `offsets[i]:offsets[i + 1]`, sorted by distance then index.
        """
        r = as_real("r", r)
        return self._index.within(r, as_queries(queries), self._how(n_jobs, progress))

    def graph(
        self,
        k: int,
        queries: ArrayLike | None = None,
        *,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> csr_matrix:
        """The distances of `query` as a sparse matrix; those to duplicates are stored zeros."""
        with needs("graph"):
            from scipy.sparse import csr_matrix

        distances, indices = self.query(k, queries, n_jobs=n_jobs, progress=progress)
        offsets = np.arange(0, indices.size + 1, k)
        shape = (len(indices), self.shape[0])
        return csr_matrix((distances.ravel(), indices.ravel(), offsets), shape=shape)

    def dtm(
        self,
        q: int | None = None,
        queries: ArrayLike | None = None,
        *,
        mass: float | None = None,
        weights: ArrayLike | None = None,
        exponent: float = 2,
        boxsize: ArrayLike | None = None,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> Floats:
        """The distance to measure, as `nearmass.dtm` describes it. `boxsize` is the index's own."""
        if boxsize is not None and self._as_periods(boxsize) != self._periods:
            raise ValueError(f"boxsize is fixed when the index is built, here to {self._periods}")
        if (q is None) == (mass is None):
            raise ValueError(f"give exactly one of q and mass, got q={q} and mass={mass}")
        return self._index.dtm(
            as_real("mass", mass) if q is None else as_count("q", q),
            as_queries(queries),
            None if weights is None else as_vector("weights", weights),
            as_real("exponent", exponent),
            self._how(n_jobs, progress),
        )

    def __getstate__(self) -> dict[str, Any]:
        options = {"method": self.method, "boxsize": self._periods, "n_jobs": self.n_jobs}
        return {"X": self._index.points(how(self.n_jobs)), **options}

    def __setstate__(self, state: dict[str, Any]) -> None:
        NeighborIndex.__init__(self, **state)

    def __repr__(self) -> str:
        box = "" if self._periods is None else f", boxsize={self._periods}"
        points, dimension = self.shape
        return f"NeighborIndex({points} points in {dimension}-D, method={self.method!r}{box})"


def knn(
    X: ArrayLike,
    k: int,
    queries: ArrayLike | None = None,
    *,
    method: str = "auto",
    boxsize: ArrayLike | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> tuple[Floats, Ints]:
    """Distances and indices of each query's k nearest points. Short for `NeighborIndex.query`.

    >>> knn([[0.0], [1.0], [3.0]], 1)[1].ravel().tolist()
    [1, 0, 1]
    """
    index = NeighborIndex(X, method=method, boxsize=boxsize, n_jobs=n_jobs, progress=progress)
    return index.query(k, queries, progress=progress)
