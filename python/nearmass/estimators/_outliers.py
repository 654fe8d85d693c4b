"""The outlier detector."""

import numbers
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin

from .. import _core
from .._convert import Floats, Ints, as_count, as_name, as_points, how
from .._neighbors import NeighborIndex
from ._base import Estimator


class DTMOutlierDetector(OutlierMixin, Estimator):  # type: ignore[misc]
    """Outliers among the training points, or among new ones.

    A training point is scored as a new one would be: one neighbour at distance 0 is left out.

    Parameters
    ----------
    n_neighbors : int
        For a share of contamination it is capped at half the number of samples.
    contamination : float or "auto"
        A share marks that much of the training points, and of new ones like them, by their
        distance to measure. `"auto"` uses the rule of `nearmass.outliers`: `fit_predict` gives its
        marks, and `predict` judges each new point by the training points alone.
    metric : str
        As for `nearmass.NeighborIndex`.
    n_jobs : int, optional
    """

    def __init__(
        self,
        n_neighbors: int = _core.DEFAULT_Q,
        *,
        contamination: float | str = 0.1,
        metric: str = "euclidean",
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.contamination = contamination
        self.metric = metric
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Sets `offset_`, the lowest of the `score_samples` that is no outlier.

        Parameters
        ----------
        X : (n, d) array
        y : ignored

        Returns
        -------
        self
        """
        return self._fit(as_points("X", self._points(X, reset=True, least=2)))

    def _fit(self, points: Floats) -> Self:
        share, q = self.contamination, as_count("n_neighbors", self.n_neighbors)
        if share != "auto" and not (isinstance(share, numbers.Real) and 0 <= float(share) < 1):
            raise ValueError(f"contamination must be 'auto' or in [0, 1), got {share!r}")
        metric, threads = as_name("metric", self.metric, "cosine"), self._threads()
        self._scorer: _NoiseRule | _Distance
        if share == "auto":
            self.n_neighbors_ = min(q, len(points))
            self._scorer = _NoiseRule(points.copy(), self.n_neighbors_, metric, threads)
            self.offset_ = -1.0
        else:
            self.n_neighbors_ = min(q, len(points) // 2)
            self._scorer = _Distance(points, self.n_neighbors_, metric, threads)
            kept = _core.keep_count(1.0 - float(share), len(points)) or len(points)
            self.offset_ = -float(np.sort(self._scorer.scores(points, threads))[kept - 1])
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        # The earliest stored detectors have no metric, and hold their points in an index.
        index = state.pop("index_", None)
        super().__setstate__({"metric": "euclidean", **state})
        if index is not None:
            self._fit(index.__getstate__()["X"])

    def fit_predict(self, X: ArrayLike, y: object = None) -> Ints:
        """Fits, and marks the training points.

        Parameters
        ----------
        X : (n, d) array
        y : ignored

        Returns
        -------
        (n,) array
            -1 for an outlier, and 1 for any other point.
        """
        scorer = self.fit(X)._scorer
        if isinstance(scorer, _NoiseRule):
            return np.where(-scorer.scores(None, self._threads()) < self.offset_, -1, 1)
        return self.predict(X)

    def score_samples(self, X: ArrayLike) -> Floats:
        """The opposite of the distance to measure, or for `"auto"` of the outlier score.

        Parameters
        ----------
        X : (m, d) array

        Returns
        -------
        (m,) array
        """
        points = as_points("X", self._points(X, reset=False))
        return -self._scorer.scores(points, self._threads())

    def decision_function(self, X: ArrayLike) -> Floats:
        """`score_samples` less `offset_`.

        Parameters
        ----------
        X : (m, d) array

        Returns
        -------
        (m,) array
            Negative for an outlier.
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> Ints:
        """Marks each point by the training points alone.

        Parameters
        ----------
        X : (m, d) array

        Returns
        -------
        (m,) array
            -1 for an outlier, and 1 for any other point.
        """
        return np.where(self.decision_function(X) < 0, -1, 1)


class _Distance:
    def __init__(self, points: Floats, q: int, metric: str, n_jobs: int) -> None:
        self._index, self._q = NeighborIndex(points, metric=metric, n_jobs=n_jobs), q

    def scores(self, queries: Floats, n_jobs: int) -> Floats:
        return _core.dtm_of_others(self._index._index, self._q, queries, how(n_jobs))


class _NoiseRule:
    def __init__(self, points: Floats, q: int, metric: str, n_jobs: int) -> None:
        self._arguments = points, q, metric, n_jobs
        self._rule = _core.Novelty(as_points("X", points), q, metric, how(n_jobs))

    def scores(self, queries: Floats | None, n_jobs: int) -> Floats:
        return self._rule.scores(queries, how(n_jobs))

    def __reduce__(self) -> tuple[Any, ...]:
        return _NoiseRule, self._arguments
