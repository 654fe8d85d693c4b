"""Exact nearest neighbours."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._convert import (
    Floats,
    How,
    Ints,
    as_cloud,
    as_count,
    as_name,
    as_points,
    as_queries,
    as_real,
    as_vector,
    how,
)
from ._extras import needs

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


class NeighborIndex:
    """Exact searches in one cloud, which it copies.

    With `queries=None` the queries are the points themselves. In `query`, `query_radius` and
    `graph` each then leaves itself out by index, so that a duplicate is still a neighbour.

    Parameters
    ----------
    X : array-like of shape (n, d)
        The points.
    metric : {"euclidean", "cosine", "haversine"}
        As in scikit-learn: `"cosine"` is 1 - cos, and `"haversine"` gives radians from rows of
        (latitude, longitude) in radians.
    method : {"auto", "kd_tree", "brute", "cover_tree"}
        How to search. All give the same answers.
    boxsize : float or array-like of shape (d,), optional
        The period of every axis, or of each; 0 leaves an axis open. Periodic searches are
        Euclidean, and always use the kd-tree.
    n_jobs : int, optional
        The most threads; by default all. It is also the default of the methods.
    progress : bool
        Whether to show a progress bar.
    """

    def __init__(
        self,
        X: ArrayLike,
        *,
        metric: str = "euclidean",
        method: str = "auto",
        boxsize: ArrayLike | None = None,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        points = as_cloud("X", X)
        self.metric = as_name("metric", metric, "euclidean")
        self.method = as_name("method", method, "auto")
        self.n_jobs = n_jobs
        self.shape: tuple[int, int] = (points.shape[0], points.shape[1])
        """The number of points and their dimension."""
        self._periods = None if boxsize is None else self._as_periods(boxsize)
        run = how(n_jobs, progress)
        if self._periods is None:
            self._index = _core.Index(points, metric, method, run)
        elif metric == "euclidean":
            self._index = _core.Index.periodic(as_points("X", points), self._periods, method, run)
        else:
            raise ValueError(f"boxsize works only with metric 'euclidean', got {metric!r}")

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
        """The k nearest points of each query, sorted by distance and then index.

        Parameters
        ----------
        k : int
            The number of neighbours.
        queries : array-like of shape (m, d), optional
            By default the points themselves, each of which leaves itself out.
        n_jobs : int, optional
            The most threads; by default the index's.
        progress : bool
            Whether to show a progress bar.

        Returns
        -------
        distances : ndarray of shape (m, k)
        indices : ndarray of shape (m, k)
        """
        # A loop of single queries would spend more time on conversions than on the search.
        if n_jobs is None and not progress and (found := self._index.nearest_if_single(k, queries)):
            return found
        k = as_count("k", k)
        return self._index.nearest(k, as_queries(queries), self._how(n_jobs, progress))

    def query_radius(
        self,
        r: float,
        queries: ArrayLike | None = None,
        *,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> tuple[Floats, Ints, Ints]:
        """The points at a distance of at most r from each query.

        Parameters
        ----------
        r : float
            The radius, in the metric's own unit.
        queries : array-like of shape (m, d), optional
            By default the points themselves, each of which leaves itself out.
        n_jobs : int, optional
            The most threads; by default the index's.
        progress : bool
            Whether to show a progress bar.

        Returns
        -------
        distances, indices : ndarray
            The neighbours of one query after another, each sorted by distance and then index.
        offsets : ndarray of shape (m + 1,)
            Query i owns the places `offsets[i]:offsets[i + 1]`.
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
    ) -> "csr_matrix":
        """The distances of `query` as a sparse matrix.

        Parameters
        ----------
        k : int
            The number of neighbours.
        queries : array-like of shape (m, d), optional
            By default the points themselves, each of which leaves itself out.
        n_jobs : int, optional
            The most threads; by default the index's.
        progress : bool
            Whether to show a progress bar.

        Returns
        -------
        scipy.sparse.csr_matrix of shape (m, n)
            Distances to duplicates are stored zeros.
        """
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
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> Floats:
        """The distance to measure, as `nearmass.dtm` describes it, in the index's metric.

        Parameters
        ----------
        q : int, optional
            The number of neighbours. Give this or `mass`.
        queries : array-like of shape (m, d), optional
            By default the points themselves, each of which counts itself.
        mass : float, optional
            A share in (0, 1] of the total weight. The last neighbour counts in part.
        weights : array-like of shape (n,), optional
            With weights, `q` means `mass = q / n`.
        exponent : float
            That of the power mean.
        n_jobs : int, optional
            The most threads; by default the index's.
        progress : bool
            Whether to show a progress bar.

        Returns
        -------
        ndarray of shape (m,)
        """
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
        return {"X": self._index.points(how(self.n_jobs)), "metric": self.metric, **options}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "metric" not in state or state["metric"] == "euclidean":
            NeighborIndex.__init__(self, **state)
            return
        self._restore_on_sphere(**state)

    def _restore_on_sphere(
        self, X: ArrayLike, metric: str, method: str, boxsize: None, n_jobs: int | None
    ) -> None:
        self._index = _core.Index.of_mapped(as_points("X", X), metric, method, how(n_jobs))
        self.metric, self.method, self.n_jobs = metric, method, n_jobs
        self.shape, self._periods = self._index.shape, None

    def __repr__(self) -> str:
        options = f"method={self.method!r}"
        options += "" if self.metric == "euclidean" else f", metric={self.metric!r}"
        options += "" if self._periods is None else f", boxsize={self._periods}"
        points, dimension = self.shape
        return f"NeighborIndex({points} points in {dimension}-D, {options})"


def knn(
    X: ArrayLike,
    k: int,
    queries: ArrayLike | None = None,
    *,
    metric: str = "euclidean",
    method: str = "auto",
    boxsize: ArrayLike | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> tuple[Floats, Ints]:
    """Distances and indices of each query's k nearest points. Short for `NeighborIndex.query`.

    Parameters
    ----------
    X : array-like of shape (n, d)
        The points.
    k : int
        The number of neighbours.
    queries : array-like of shape (m, d), optional
        By default the points themselves, each of which leaves itself out.
    metric : {"euclidean", "cosine", "haversine"}
        As in scikit-learn: `"cosine"` is 1 - cos, and `"haversine"` gives radians from rows of
        (latitude, longitude) in radians.
    method : {"auto", "kd_tree", "brute", "cover_tree"}
        How to search. All give the same answers.
    boxsize : float or array-like of shape (d,), optional
        The period of every axis, or of each; 0 leaves an axis open. Periodic searches are
        Euclidean, and always use the kd-tree.
    n_jobs : int, optional
        The most threads; by default all.
    progress : bool
        Whether to show a progress bar.

    Returns
    -------
    distances : ndarray of shape (m, k)
    indices : ndarray of shape (m, k)
        Each row is sorted by distance and then index.

    Examples
    --------
    >>> knn([[0.0], [1.0], [3.0]], 1)[1].ravel().tolist()
    [1, 0, 1]
    """
    index = NeighborIndex(
        X, metric=metric, method=method, boxsize=boxsize, n_jobs=n_jobs, progress=progress
    )
    return index.query(k, queries, progress=progress)
