"""What the estimators share."""

from typing import Any

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from .._convert import Floats, Seed


class Estimator(BaseEstimator):  # type: ignore[misc]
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


def as_seed(random_state: Any) -> Seed:
    """scikit-learn also takes a RandomState, and None for NumPy's global one."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))
