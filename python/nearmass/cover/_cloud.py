"""Points with a label and a mass each."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._convert import Floats, Ints, as_flag, as_points, as_vector, how, read_only


class Coordinates(np.ndarray[Any, np.dtype[np.float64]]):
    """An array that also has `values`, as `multidim`'s table of coordinates does.

    Slices, arithmetic and pickles of it are plain arrays.
    """

    @property
    def values(self) -> Floats:
        return self.view(np.ndarray)

    def __getitem__(self, key: Any) -> Any:
        return self.values[key]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if array.ndim == 0 else np.asarray(array)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return self.values.__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return repr(self.values)


class PointCloud:
    """A copy of some points, each with a label and a positive mass.

    Parameters
    ----------
    X : (n, d) array
        The points.
    labels : list of n values, optional
        The distinct ones are sorted and numbered from 0. By default there is one label, None.
    weights : (n,) array, optional
        The masses; 1 by default.
    """

    def __init__(
        self, X: ArrayLike, labels: Iterable[Any] | None = None, weights: ArrayLike | None = None
    ) -> None:
        names, numbers = ([None], None) if labels is None else _number(labels)
        masses = None if weights is None else as_vector("weights", weights)
        self._cloud = _core.Cloud(as_points("X", X), numbers, masses, how())
        self.label_names: list[Any] = names
        """The distinct labels, in the order of their numbers."""
        self._sample_sizes = [len(self)]

    @classmethod
    def from_multisample_multilabel(
        cls,
        samples: Iterable[ArrayLike],
        labels: Iterable[Any],
        equal_priors: bool = True,
        normalize_domain: bool = False,
    ) -> PointCloud:
        """Joins samples that have one label each.

        Parameters
        ----------
        samples : list of (n, d) arrays
            None of them empty, and all of one dimension.
        labels : list
            The label of each sample.
        equal_priors : bool
            Makes each label weigh 1 in all, shared equally among its samples. Otherwise each point
            weighs 1.
        normalize_domain : bool
            Centres the points, and scales their principal axes to variance 1.

        Returns
        -------
        PointCloud
            The points of the samples, in order.
        """
        arrays, cloud = as_samples(samples), cls.__new__(cls)
        cloud.label_names, numbers = _number(labels)
        cloud._sample_sizes = [len(array) for array in arrays]
        cloud._cloud = _core.Cloud.from_samples(
            arrays,
            numbers.tolist(),
            as_flag("equal_priors", equal_priors),
            as_flag("normalize_domain", normalize_domain),
            how(),
        )
        return cloud

    @cached_property
    def coords(self) -> Coordinates:
        """(n, d): the points, as a read-only array. `coords.values` is the same."""
        return read_only(self._cloud.coords()).view(Coordinates)

    @cached_property
    def labels(self) -> Ints:
        """(n,): the number of each point's label."""
        return read_only(self._cloud.labels())

    @cached_property
    def weights(self) -> Floats:
        """(n,): the mass of each point."""
        return read_only(self._cloud.masses())

    @cached_property
    def source(self) -> Ints:
        """(n,): the number of each point's sample."""
        samples = np.arange(len(self._sample_sizes), dtype=np.int64)
        return read_only(np.repeat(samples, self._sample_sizes))

    @property
    def label_info(self) -> dict[Any, dict[str, float]]:
        """For each label, its `clouds` (samples), `points`, `weight` and `int_index`."""
        clouds = np.bincount(np.unique(np.stack([self.labels, self.source]), axis=1)[0]).tolist()
        points = np.bincount(self.labels).tolist()
        weight = np.bincount(self.labels, self.weights).tolist()
        return {
            name: {"clouds": clouds[i], "points": points[i], "weight": weight[i], "int_index": i}
            for i, name in enumerate(self.label_names)
        }

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return self.coords.values.astype(dtype or np.float64, copy=bool(copy))

    def __len__(self) -> int:
        return self._cloud.shape()[0]

    def __getstate__(self) -> tuple[Any, ...]:
        return self.coords.values, self.labels, self.weights, self.label_names, self._sample_sizes

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        coords, labels, weights, names, sizes = state
        PointCloud.__init__(self, coords, labels, weights)
        if len(names) != len(self.label_names) or sum(sizes) != len(self):
            raise ValueError("the pickled cloud is damaged: its labels or samples do not add up")
        self.label_names, self._sample_sizes = names, sizes

    def __repr__(self) -> str:
        points, dimension = self._cloud.shape()
        return f"PointCloud({points} points in {dimension}-D, {len(self.label_names)} labels)"


def as_samples(samples: Iterable[ArrayLike]) -> list[Floats]:
    if not isinstance(samples, Iterable):
        raise TypeError(f"samples must be a list of (n, d) arrays, got {samples!r}")
    return [as_points(f"sample {number}", sample) for number, sample in enumerate(samples)]


def _number(labels: Iterable[Any]) -> tuple[list[Any], Ints]:
    """The distinct labels in order, and the number of each given one."""
    try:
        given = labels.tolist() if isinstance(labels, np.ndarray) else list(labels)
        names = sorted(set(given))
    except TypeError as error:
        raise TypeError(f"labels must be a list of values that can be sorted: {error}") from None
    if any(name != name for name in names):
        raise ValueError("labels must not be NaN")
    numbers = {name: number for number, name in enumerate(names)}
    return names, np.array([numbers[label] for label in given], dtype=np.int64)
