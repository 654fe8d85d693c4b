"""Clusters of any shape, from the persistence of a k-PDTM."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin

from .._convert import Ints, Keep, as_count
from ..shape._fit import kpdtm
from ._base import Estimator, as_seed


class DTMClustering(ClusterMixin, Estimator):  # type: ignore[misc]
    """`nearmass.kpdtm(X).clusters()` as a clusterer, which labels noise -1.

    Parameters
    ----------
    n_clusters : int, optional
        The number of clusters. By default, as many as stand out from the sampling.
    min_size : int, optional
        The fewest points of a cluster.
    n_pieces, n_neighbors : int or "auto"
        The fit's k and q, capped at the number of samples.
    keep : int, float or "auto"
        The count or share of the points that are not noise.
    random_state : int, RandomState, Generator or None
        The seed of the fit. It is fixed by default, so that the same points get the same labels.
    n_jobs : int, optional
        The number of threads.
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        min_size: int | None = None,
        n_pieces: int | Literal["auto"] = "auto",
        n_neighbors: int | Literal["auto"] = "auto",
        keep: Keep = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.min_size = min_size
        self.n_pieces = n_pieces
        self.n_neighbors = n_neighbors
        self.keep = keep
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Finds the clusters.

        Parameters
        ----------
        X : (n, d) array
            The points.
        y : ignored

        Returns
        -------
        DTMClustering
            Itself, with `labels_`, `n_clusters_` and the fitted balls as `model_`.
        """
        least = 1 if self.n_clusters is None else as_count("n_clusters", self.n_clusters)
        points = self._points(X, reset=True, least=least)
        self.model_ = kpdtm(
            points,
            k=_capped("n_pieces", self.n_pieces, len(points)),
            q=_capped("n_neighbors", self.n_neighbors, len(points)),
            keep=self.keep,
            random_state=as_seed(self.random_state),
            n_jobs=self._threads(),
        )
        self.labels_ = self.model_.clusters(
            self.n_clusters, min_size=self.min_size, n_jobs=self._threads()
        )
        self.n_clusters_ = int(self.labels_.max()) + 1
        return self

    def predict(self, X: ArrayLike) -> Ints:
        """The cluster of each new point: that of its piece.

        Parameters
        ----------
        X : (m, d) array
            The points.

        Returns
        -------
        (m,) int64 array
            It is -1 for noise: a point that is farther from the pieces than any kept one.
        """
        points = self._points(X, reset=False)
        # Each piece has a point, and all points of a piece have one cluster.
        of_cell = np.full(len(self.model_.means) + 1, -1)
        of_cell[self.model_.labels] = self.labels_
        return of_cell[self.model_.predict(points, n_jobs=self._threads())]


def _capped(name: str, size: int | Literal["auto"], most: int) -> int | Literal["auto"]:
    return size if size == "auto" else min(as_count(name, size), most)
