"""The two fits as clusterers."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin

from .._convert import Floats, Ints, Keep, as_count
from ..shape._fit import kpdtm, kplm
from ..shape._models import Model
from ._base import Estimator, as_seed


class _Pieces(ClusterMixin, Estimator):  # type: ignore[misc]
    _function: Callable[..., Model]

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        n_neighbors: int = 10,
        keep: Keep = 1.0,
        max_iter: int | None = None,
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
        """Sets `model_`, `labels_` (-1 where trimmed), `cluster_centers_`, `cost_`, `n_iter_`.

        Parameters
        ----------
        X : (n, d) array
            The points.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        k = as_count("n_clusters", self.n_clusters)
        points = self._points(X, reset=True, least=k)
        self.model_ = type(self)._function(
            points,
            k=k,
            q=min(as_count("n_neighbors", self.n_neighbors), len(points)),
            keep=self.keep,
            max_iter=self.max_iter,
            n_init=self.n_init,
            init=self.init,
            random_state=as_seed(self.random_state),
            n_jobs=self._threads(),
        )
        self.labels_, self.cluster_centers_ = self.model_.labels.copy(), self.model_.centers.copy()
        self.cost_, self.n_iter_ = self.model_.cost, self.model_.n_iter
        return self

    def predict(self, X: ArrayLike) -> Ints:
        """The cell of each point, or -1 where its value is above that of every kept point.

        Parameters
        ----------
        X : (n, d) array
            The points.

        Returns
        -------
        (n,) array
            The cells.
        """
        points = self._points(X, reset=False)
        return self.model_.predict(points, n_jobs=self._threads())

    def score_samples(self, X: ArrayLike) -> Floats:
        """The opposite of the function's values: higher is closer to the shape.

        Parameters
        ----------
        X : (n, d) array
            The points.

        Returns
        -------
        (n,) array
            The scores.
        """
        points = self._points(X, reset=False)
        return -self.model_(points, n_jobs=self._threads())

    def score(self, X: ArrayLike, y: object = None) -> float:
        """The opposite of the cost on X, trimmed by the same share as the fit.

        Parameters
        ----------
        X : (n, d) array
            The points.
        y : None
            Ignored.

        Returns
        -------
        float
            The score; higher is better.
        """
        values = np.sort(-self.score_samples(X))
        kept = values[: max(1, round((self.labels_ >= 0).mean() * len(values)))]
        return -float(np.mean(kept**2 if isinstance(self, KPDTM) else kept))


class KPDTM(_Pieces):
    """`nearmass.kpdtm` as a clusterer.

    Parameters
    ----------
    n_clusters : int
        The most pieces, `k`.
    n_neighbors : int
        `q`, capped at the number of samples.
    keep : "auto", int or float
        Which points are signal. By default all are, as in other clusterers of a given count.
    max_iter, n_init, init, random_state, n_jobs
        As for `nearmass.kpdtm`.
    """

    _function = kpdtm


class KPLM(_Pieces):
    """`nearmass.kplm` as a clusterer.

    Parameters
    ----------
    n_clusters : int
        The most pieces, `k`.
    n_neighbors : int
        `q`, capped at the number of samples.
    keep : "auto", int or float
        Which points are signal. By default all are, as in other clusterers of a given count.
    max_iter, n_init, init, random_state, n_jobs
        As for `nearmass.kplm`.
    """

    _function = kplm
