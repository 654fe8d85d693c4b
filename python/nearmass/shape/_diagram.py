"""Persistence diagrams, and which of their bars are features of the shape."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Protocol, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._convert import Floats, How, as_count, as_real, how, read_only, warn

__all__ = ["Diagram"]

# The highest dimension, the highest level and the field.
type Wanted = tuple[int, float | None, int]
# For each dimension its bars, features, noise and latest birth; then `max_value` and the doubts.
type Fields = tuple[list[tuple[Floats, Floats, float, float]], float, list[str]]


class _Traceable(Protocol):
    def _loops(self, bars: Floats, wanted: Wanted, run: How) -> list[Floats]: ...


class Diagram(Sequence[Floats]):
    """The births and deaths of components (`diagram[0]`), loops (`[1]`) and voids (`[2]`).

    Each is a read-only (b, 2) array with the longest bar first. `persistence`,
    `Model.persistence` and `Filtration.persistence` make diagrams, and find their features.
    Make one yourself to count by limits of your own, as in `Diagram(diagram, noise=0.2)`.

    Parameters
    ----------
    bars : list of (b, 2) arrays
        The births and deaths in each dimension.
        A `Diagram` also passes on its `max_value`, and where its loops lie.
    noise : float
        A bar must be seen to live longer than this to count. The oldest component always counts.
    max_birth, max_component_birth : float
        A hole, and a component, must be born by these levels to count.
    max_value : float
        The level up to which bars were followed.
    """

    def __init__(
        self,
        bars: Iterable[ArrayLike],
        noise: float = 0.0,
        max_birth: float = math.inf,
        max_value: float = math.inf,
        max_component_birth: float = math.inf,
    ) -> None:
        self._bars = [_longest_first(some) for some in bars]
        self.bands = (as_real("noise", noise),) * len(self._bars)
        """For each dimension, a lifetime up to which bars cannot be told from the sampling."""
        self.max_birth = as_real("max_birth", max_birth)
        """A loop that is born later belongs to the space around the shape."""
        self.max_component_birth = as_real("max_component_birth", max_component_birth)
        """A component that is born later does not count."""
        earlier = bars if isinstance(bars, Diagram) else None
        self.max_value: float = min(
            as_real("max_value", max_value), earlier.max_value if earlier else math.inf
        )
        """The level up to which bars were followed. Those alive there have an infinite death."""
        self.features = tuple(map(self._within_limits, range(len(self._bars))))
        """For each dimension, the bars that count: a (b, 2) array with the longest first."""
        self.doubts: tuple[str, ...] = ()
        """Why the counts may be wrong."""
        self._model: _Traceable | None = earlier._model if earlier else None
        self._field: int = earlier._field if earlier else 2

    @classmethod
    def _of(cls, fields: Fields, model: _Traceable | None = None, field: int = 2) -> Self:
        dimensions, max_value, doubts = fields
        bars, features, bands, max_births = zip(*dimensions, strict=True)
        diagram = cls(bars, 0.0, max_births[1] if len(bars) > 1 else math.inf, max_value)
        diagram.features, diagram.bands = tuple(map(read_only, features)), bands
        diagram.doubts, diagram._model, diagram._field = tuple(doubts), model, field
        return diagram

    @property
    def noise(self) -> float:
        """The band of the loops, or of the components if there is no other."""
        return self.bands[1] if len(self) > 1 else sum(self.bands)

    @property
    def is_clear(self) -> bool:
        """Whether there are no `doubts` about the counts."""
        return not self.doubts

    def betti_numbers(self) -> tuple[int, ...]:
        """The numbers of components, loops and voids of the shape. Warns unless `is_clear`.

        Returns
        -------
        tuple of int
            From dimension 0, how many `features` there are.
        """
        if self.doubts:
            warn(f"the Betti numbers {self._counts()} are unsure: {'; '.join(self.doubts)}")
        return self._counts()

    def loops(self, *, n_jobs: int | None = None, progress: bool = False) -> list[Floats]:
        """Where the loops lie. Only the diagram of a model knows that.

        Parameters
        ----------
        n_jobs, progress
            The cap on threads, and whether to draw a bar.

        Returns
        -------
        list of (m, d) arrays
            For each of `features[1]`, the means of the pieces along it, in order. The last is
            followed by the first.
        """
        if self._model is None:
            raise ValueError(
                "this diagram has no coordinates: take that of nearmass.persistence or of a model"
            )
        if len(self) < 2 or len(self.features[1]) == 0:
            return []
        wanted = 1, self.max_value, self._field
        return self._model._loops(self.features[1], wanted, how(n_jobs, progress))

    def _counts(self) -> tuple[int, ...]:
        return tuple(map(len, self.features))

    def _within_limits(self, dimension: int) -> Floats:
        bars = self._bars[dimension]
        births, deaths = bars.T
        lifetimes = np.where(deaths < math.inf, deaths, self.max_value) - births
        latest = self.max_birth if dimension else self.max_component_birth
        counts = (lifetimes > self.bands[dimension]) & (births <= latest)
        if dimension == 0:
            counts[:1] |= np.isinf(deaths[:1])
        return read_only(bars[counts])

    @overload
    def __getitem__(self, dimension: int) -> Floats: ...
    @overload
    def __getitem__(self, dimension: slice) -> list[Floats]: ...
    def __getitem__(self, dimension: int | slice) -> Floats | list[Floats]:
        try:
            return self._bars[dimension]
        except IndexError:
            raise IndexError(
                f"this diagram has the dimensions 0 to {len(self) - 1}, not {dimension}"
            ) from None

    def __len__(self) -> int:
        return len(self._bars)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for bars in (*self._bars, *self.features):
            read_only(bars)

    def __repr__(self) -> str:
        end = f", max_value={self.max_value:.3g}" if self.max_value < math.inf else ""
        end += f", unsure: {'; '.join(self.doubts)}" if self.doubts else ""
        return (
            f"Diagram(betti_numbers={self._counts()}, bars={tuple(map(len, self))}, "
            f"noise={self.noise:.3g}{end})"
        )


def as_wanted(max_dimension: object, max_value: object, coefficients: object) -> Wanted:
    level = None if max_value is None else as_real("max_value", max_value)
    field = as_count("coefficients", coefficients, least=2)
    wanted = as_count("max_dimension", max_dimension, least=0), level, field
    _core.check_persistence(wanted)
    return wanted


def _longest_first(some: ArrayLike) -> Floats:
    bars = np.array(some, dtype=np.float64)
    if bars.size and (bars.ndim != 2 or bars.shape[1] != 2):
        raise ValueError(f"bars must have the shape (b, 2) in each dimension, got {bars.shape}")
    births, deaths = bars.reshape(-1, 2).T
    return read_only(bars.reshape(-1, 2)[np.lexsort([births, births - deaths])])
