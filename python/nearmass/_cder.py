"""Classifies whole point clouds."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from . import _core
from ._cloud import PointCloud, as_samples
from ._convert import Floats, as_count, as_flag, as_points, how
from ._cover_tree import CoverTree

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class CDER:
    """Cover-tree differencing via entropy reduction (arXiv 1702.07959).

    It puts Gaussians where one label dominates, and gives a cloud the label whose Gaussians it
    meets most. `parsimonious` follows only promising branches of the tree, and `stop_level`
    (15 by default) is the deepest level that is tried.
    """

    gaussians: list[dict[str, Any]]
    """After `fit`, one record each: `label`, `mean`, `std`, `rotation` (axes as rows), `weight`,
    `entropy`, `level`, `radius`, `index` and `adult` (the selected point), and `count`."""
    classes_: np.ndarray[Any, Any]
    """After `fit`, the labels in order."""

    def __init__(
        self, parsimonious: bool = True, stop_level: int | None = None, *, n_jobs: int | None = None
    ) -> None:
        self.parsimonious = parsimonious
        self.stop_level = stop_level
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Iterable[ArrayLike] | PointCloud | CoverTree,
        y: Iterable[Any] | None = None,
        *,
        progress: bool = False,
    ) -> Self:
        """Learns from a list of clouds and their labels, or from a labelled cloud or its tree."""
        if isinstance(X, PointCloud | CoverTree) != (y is None):
            raise ValueError("give labels with a list of clouds, and none with a cloud or tree")
        if not isinstance(X, PointCloud | CoverTree):
            X = PointCloud.from_multisample_multilabel(X, () if y is None else y)
        tree = X if isinstance(X, CoverTree) else CoverTree(X, n_jobs=self.n_jobs)
        stop = None if self.stop_level is None else as_count("stop_level", self.stop_level, least=0)
        parsimonious = as_flag("parsimonious", self.parsimonious)
        found = _core.cder_fit(tree._tree, parsimonious, stop, how(self.n_jobs, progress))
        names = tree.pointcloud.label_names
        self.gaussians = [{"label": names[record["label_index"]], **record} for record in found]
        is_plain = all(np.isscalar(name) for name in names)
        self.classes_ = np.array(names) if is_plain else np.fromiter(names, dtype=object)
        self.n_features_in_ = tree.pointcloud._cloud.shape()[1]
        return self

    def _fitted(self) -> tuple[list[dict[str, Any]], int]:
        if not hasattr(self, "gaussians"):
            raise ValueError("this CDER is not fitted: call fit first")
        return self.gaussians, self.n_features_in_

    def evaluate(self, cloud: ArrayLike) -> tuple[Floats, np.ndarray[Any, Any]]:
        """Each Gaussian's weight times the sum of its density over one cloud, and its label."""
        values = _core.cder_evaluate(*self._fitted(), as_points("cloud", cloud), how(self.n_jobs))
        return values, self.classes_[[record["label_index"] for record in self.gaussians]]

    def predict(self, X: Iterable[ArrayLike], *, progress: bool = False) -> np.ndarray[Any, Any]:
        """The label of each cloud."""
        numbers = _core.cder_predict(*self._fitted(), as_samples(X), how(self.n_jobs, progress))
        return self.classes_[numbers]

    def score(self, X: Iterable[ArrayLike], y: Iterable[Any]) -> float:
        """The share of the clouds whose label is predicted."""
        predicted, labels = self.predict(X), list(y)
        if not labels or len(labels) != len(predicted):
            raise ValueError(
                f"y must have a label for each of {len(predicted)} clouds, got {len(labels)}"
            )
        return float(np.mean([a == b for a, b in zip(predicted, labels, strict=True)]))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters, as scikit-learn's tools ask for them."""
        return {name: getattr(self, name) for name in ("parsimonious", "stop_level", "n_jobs")}

    def set_params(self, **params: Any) -> Self:
        """Sets parameters, as scikit-learn's tools do."""
        if unknown := params.keys() - self.get_params().keys():
            raise ValueError(f"CDER has the parameters {list(self.get_params())}, not {unknown}")
        vars(self).update(params)
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())

    def __repr__(self) -> str:
        fitted = f", {len(self.gaussians)} Gaussians" if hasattr(self, "gaussians") else ""
        return f"CDER(parsimonious={self.parsimonious}, stop_level={self.stop_level}{fitted})"
