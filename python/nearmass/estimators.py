"""Estimators for scikit-learn's pipelines and searches.

They use its vocabulary: `n_clusters` is k, `n_neighbors` is q, and `n_jobs=None` is one thread
unless joblib is configured otherwise.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ._convert import Floats, Ints, Keep, as_count
from ._extras import needs
from ._fit import kpdtm, kplm
from ._measure import scored_outliers
from ._models import Model
from ._neighbors import NeighborIndex

with needs("sklearn"):
    from joblib import effective_n_jobs
    from sklearn.base import (
        BaseEstimator,
        ClassNamePrefixFeaturesOutMixin,
        ClusterMixin,
        OutlierMixin,
        TransformerMixin,
    )
    from sklearn.utils import check_random_state
    from sklearn.utils.validation import check_is_fitted, validate_data

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

__all__ = ["KPDTM", "KPLM", "DTMOutlierDetector", "KNeighborsTransformer"]


class _Estimator(BaseEstimator):  # type: ignore[misc]
    n_jobs: int | None

    def _points(self, X: ArrayLike, *, reset: bool, least: int = 1) -> Floats:
        if not reset:
            check_is_fitted(self)
        points: Floats = validate_data(
            self, X, dtype=np.float64, reset=reset, ensure_min_samples=least
        )
        return points

    def _threads(self) -> int:
        return int(effective_n_jobs(self.n_jobs))


class _Pieces(ClusterMixin, _Estimator):  # type: ignore[misc]
    _function: Callable[..., Model]

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        n_neighbors: int = 10,
        keep: Keep = 1.0,
        max_iter: int = 100,
        n_init: int = 1,
        init: str | ArrayLike = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_neighbors = n_neighbors
        self.keep = keep
        self.max_iter = max_iter
        self.n_init = n_init
        self.init = init
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Sets `model_`, `labels_` (-1 where trimmed), `cluster_centers_`, `cost_`, `n_iter_`."""
        k, seed = as_count("n_clusters", self.n_clusters), self.random_state
        points = self._points(X, reset=True, least=k)
        if not isinstance(seed, int | np.integer | np.random.Generator):
            seed = check_random_state(seed).randint(2**31)
        self.model_ = type(self)._function(
            points,
            k=k,
            q=min(as_count("n_neighbors", self.n_neighbors), len(points)),
            keep=self.keep,
            max_iter=self.max_iter,
            n_init=self.n_init,
            init=self.init,
            random_state=seed,
            n_jobs=self._threads(),
        )
        self.labels_, self.cluster_centers_ = self.model_.labels.copy(), self.model_.centers.copy()
        self.cost_, self.n_iter_ = self.model_.cost, self.model_.n_iter
        return self

    def predict(self, X: ArrayLike) -> Ints:
        """The cell of each point, or -1 where its value is above that of every kept point."""
        points = self._points(X, reset=False)
        return self.model_.predict(points, n_jobs=self._threads())

    def score_samples(self, X: ArrayLike) -> Floats:
        """The opposite of the function's values: higher is closer to the shape."""
        points = self._points(X, reset=False)
        return -self.model_(points, n_jobs=self._threads())

    def score(self, X: ArrayLike, y: object = None) -> float:
        """The opposite of the cost on X, trimmed by the same share as the fit."""
        values = np.sort(-self.score_samples(X))
        kept = values[: max(1, round((self.labels_ >= 0).mean() * len(values)))]
        return -float(np.mean(kept**2 if isinstance(self, KPDTM) else kept))


class KPDTM(_Pieces):
    """`nearmass.kpdtm` as a clusterer. `n_neighbors` is capped at the number of samples."""

    _function = kpdtm


class KPLM(_Pieces):
    """`nearmass.kplm` as a clusterer. `n_neighbors` is capped at the number of samples."""

    _function = kplm


class DTMOutlierDetector(OutlierMixin, _Estimator):  # type: ignore[misc]
    """Outliers by their distance to measure.

    `contamination` is their share of the training points, or `"auto"` as in `nearmass.outliers`.
    `n_neighbors` is capped at half the number of samples.
    """

    def __init__(
        self,
        n_neighbors: int = 20,
        *,
        contamination: float | str = 0.1,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.contamination = contamination
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Sets `offset_`, the score of the worst training point that is no outlier."""
        points, share = self._points(X, reset=True), self.contamination
        if share != "auto" and (isinstance(share, str) or not 0 <= share < 1):
            raise ValueError(f"contamination must be 'auto' or in [0, 1), got {share!r}")
        self.n_neighbors_ = min(as_count("n_neighbors", self.n_neighbors), max(1, len(points) // 2))
        self.index_ = NeighborIndex(points, n_jobs=self._threads())
        keep: Keep = "auto" if isinstance(share, str) else 1.0 - share
        threshold = scored_outliers(points, self.n_neighbors_, keep, self._threads())[2]
        # Other batches of queries may round the same value differently.
        self.offset_ = -threshold * (1 + 1e-12)
        return self

    def score_samples(self, X: ArrayLike) -> Floats:
        """The opposite of the distance to measure."""
        points = self._points(X, reset=False)
        return -self.index_.dtm(self.n_neighbors_, points, n_jobs=self._threads())

    def decision_function(self, X: ArrayLike) -> Floats:
        """Negative for an outlier."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> Ints:
        """-1 for an outlier, and 1 for any other point."""
        return np.where(self.decision_function(X) < 0, -1, 1)


class KNeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Estimator):  # type: ignore[misc]
    """The sparse graph of nearest neighbours, for estimators with `metric="precomputed"`.

    As in scikit-learn, a training point is its own neighbour, and `mode="distance"` adds one
    neighbour to make up for it. `algorithm` is the `method` of `nearmass.NeighborIndex`.
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        mode: str = "distance",
        algorithm: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.mode = mode
        self.algorithm = algorithm
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Indexes X."""
        if self.mode not in ("distance", "connectivity"):
            raise ValueError(f"mode must be 'distance' or 'connectivity', got {self.mode!r}")
        points = self._points(X, reset=True)
        self.index_ = NeighborIndex(points, method=self.algorithm, n_jobs=self._threads())
        self.n_samples_fit_ = self._n_features_out = len(points)
        return self

    def transform(self, X: ArrayLike) -> Any:
        """A CSR matrix with a row for each point of X and a column for each training point."""
        points = self._points(X, reset=False)
        k = as_count("n_neighbors", self.n_neighbors) + (self.mode == "distance")
        graph = self.index_.graph(k, points, n_jobs=self._threads())
        if self.mode == "connectivity":
            graph.data[:] = 1
        return graph
