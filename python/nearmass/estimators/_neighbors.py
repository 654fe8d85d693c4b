"""The graph of nearest neighbours."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import validate_data

from .._convert import as_count
from .._neighbors import NeighborIndex
from ._base import Estimator


class KNeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):  # type: ignore[misc]
    """The sparse graph of nearest neighbours, for estimators with `metric="precomputed"`.

    As in scikit-learn, a training point is its own neighbour, and `mode="distance"` adds one
    neighbour to make up for it.

    Parameters
    ----------
    n_neighbors : int
        The number of neighbours.
    mode : {"distance", "connectivity"}
        Whether the graph holds distances or ones.
    metric : {"euclidean", "cosine", "haversine"}
        As for `nearmass.NeighborIndex`.
    algorithm : str
        The `method` of `nearmass.NeighborIndex`.
    n_jobs : int, optional
        The most threads, as joblib counts them.
    """

    metric = "euclidean"  # For pickles that hold none.

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        mode: str = "distance",
        metric: str = "euclidean",
        algorithm: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.mode = mode
        self.metric = metric
        self.algorithm = algorithm
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Indexes the training points.

        Parameters
        ----------
        X : array-like of shape (n, d)
            The training points.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        if self.mode not in ("distance", "connectivity"):
            raise ValueError(f"mode must be 'distance' or 'connectivity', got {self.mode!r}")
        points = validate_data(self, X, dtype=[np.float64, np.float32])
        self.index_ = NeighborIndex(
            points, metric=self.metric, method=self.algorithm, n_jobs=self._threads()
        )
        self.n_samples_fit_ = self._n_features_out = len(points)
        return self

    def transform(self, X: ArrayLike) -> Any:
        """Finds the nearest training points of each point.

        Parameters
        ----------
        X : array-like of shape (m, d)
            The queries.

        Returns
        -------
        scipy.sparse.csr_matrix of shape (m, n)
        """
        points = self._points(X, reset=False)
        k = as_count("n_neighbors", self.n_neighbors) + (self.mode == "distance")
        graph = self.index_.graph(k, points, n_jobs=self._threads())
        if self.mode == "connectivity":
            graph.data[:] = 1
        return graph
