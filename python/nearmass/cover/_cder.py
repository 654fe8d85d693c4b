"""Classifies whole point clouds."""

import warnings
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._convert import Floats, as_count, as_flag, as_points, how
from ._cloud import PointCloud, as_samples
from ._tree import CoverTree

_LEARNED_NOTHING = (
    "CDER learned nothing: it found no Gaussian, and cannot predict. It needs a region where one "
    "label dominates, with more points than dimensions that do not all lie in a plane. Give it "
    "more clouds, drop constant columns, or try parsimonious=False or a deeper stop_level"
)


class CDER:
    """Cover-tree differencing via entropy reduction (arXiv 1702.07959).

    It puts Gaussians where one label dominates, and gives a cloud the label whose Gaussians it
    meets most.

    Parameters
    ----------
    parsimonious : bool
        Follows only the branches of the tree that the entropies make promising.
    stop_level : int, optional
        The deepest level that is tried; 15 by default.
    n_jobs : int, optional
        The cap on threads.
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
        """Selects the Gaussians.

        If there are none it warns, and `predict` then refuses.

        Parameters
        ----------
        X : list of (n, d) arrays, PointCloud or CoverTree
            The training clouds, or one labelled cloud, or its tree.
        y : list, optional
            The label of each cloud; only with a list of clouds.
        progress : bool
            Whether to draw a bar.

        Returns
        -------
        CDER
            This object.
        """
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
        if not self.gaussians:
            warnings.warn(_LEARNED_NOTHING, stacklevel=2)
        return self

    def _fitted(self) -> tuple[list[dict[str, Any]], int]:
        if not hasattr(self, "gaussians"):
            raise ValueError("this CDER is not fitted: call fit first")
        return self.gaussians, self.n_features_in_

    def evaluate(self, cloud: ArrayLike) -> tuple[Floats, np.ndarray[Any, Any]]:
        """How strongly one cloud meets each Gaussian.

        Parameters
        ----------
        cloud : (n, d) array
            The points.

        Returns
        -------
        values : (g,) array
            Each Gaussian's weight times the sum of its density over the points.
        labels : (g,) array
            Each Gaussian's label.
        """
        values = _core.cder_evaluate(*self._fitted(), as_points("cloud", cloud), how(self.n_jobs))
        return values, self.classes_[[record["label_index"] for record in self.gaussians]]

    def transform(self, X: Iterable[ArrayLike], *, progress: bool = False) -> Floats:
        """Turns clouds into rows of features, for any other classifier.

        Parameters
        ----------
        X : list of (n, d) arrays
            The clouds.
        progress : bool
            Whether to draw a bar.

        Returns
        -------
        (clouds, g) array
            For each cloud, the values of `evaluate`.
        """
        return _core.cder_transform(*self._fitted(), as_samples(X), how(self.n_jobs, progress))

    def fit_transform(
        self, X: Iterable[ArrayLike], y: Iterable[Any], *, progress: bool = False
    ) -> Floats:
        """`fit`, and then `transform` of the same clouds.

        Parameters
        ----------
        X : list of (n, d) arrays
            The clouds.
        y : list
            The label of each cloud.
        progress : bool
            Whether to draw a bar.

        Returns
        -------
        (clouds, g) array
            For each cloud, the values of `evaluate`.
        """
        clouds = as_samples(X)
        return self.fit(clouds, y, progress=progress).transform(clouds, progress=progress)

    def predict(self, X: Iterable[ArrayLike], *, progress: bool = False) -> np.ndarray[Any, Any]:
        """Classifies clouds.

        Parameters
        ----------
        X : list of (n, d) arrays
            The clouds.
        progress : bool
            Whether to draw a bar.

        Returns
        -------
        (clouds,) array
            For each cloud, the label whose Gaussians' values have the largest Euclidean norm.
        """
        numbers = _core.cder_predict(*self._fitted(), as_samples(X), how(self.n_jobs, progress))
        return self.classes_[numbers]

    def score(self, X: Iterable[ArrayLike], y: Iterable[Any]) -> float:
        """The accuracy of `predict`.

        Parameters
        ----------
        X : list of (n, d) arrays
            The clouds.
        y : list
            The label of each cloud.

        Returns
        -------
        float
            The share of the clouds whose label is predicted.
        """
        predicted, labels = self.predict(X), list(y)
        if not labels or len(labels) != len(predicted):
            raise ValueError(
                f"y must have a label for each of {len(predicted)} clouds, got {len(labels)}"
            )
        return float(np.mean([a == b for a, b in zip(predicted, labels, strict=True)]))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters, as scikit-learn's tools ask for them.

        Parameters
        ----------
        deep : bool
            Has no effect: no parameter is an estimator.

        Returns
        -------
        dict
            The value of each parameter by its name.
        """
        return {name: getattr(self, name) for name in ("parsimonious", "stop_level", "n_jobs")}

    def set_params(self, **params: Any) -> Self:
        """Sets parameters, as scikit-learn's tools do.

        Parameters
        ----------
        **params
            New values, by name.

        Returns
        -------
        CDER
            This object.
        """
        if unknown := params.keys() - self.get_params().keys():
            raise ValueError(f"CDER has the parameters {list(self.get_params())}, not {unknown}")
        vars(self).update(params)
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags, TransformerTags

        return Tags(
            "classifier",
            TargetTags(required=True),
            transformer_tags=TransformerTags(),
            classifier_tags=ClassifierTags(),
        )

    def __repr__(self) -> str:
        fitted = f", {len(self.gaussians)} Gaussians" if hasattr(self, "gaussians") else ""
        return f"CDER(parsimonious={self.parsimonious}, stop_level={self.stop_level}{fitted})"
