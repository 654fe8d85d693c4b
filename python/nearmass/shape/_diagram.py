"""Persistence diagrams, and which of their bars are features of the shape."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from .._convert import Floats, as_real, read_only

__all__ = ["Diagram"]

# The sampling's bars have every length up to their longest. A feature is this much longer.
_CLEAR_STEP = 1.5
# In units of the resolution: the noise is never taken to be lower, or higher.
_LEAST_NOISE, _MOST_NOISE = 1.3, 6.0


class Diagram(Sequence[Floats]):
    """The births and deaths of components (`diagram[0]`), loops (`[1]`) and voids (`[2]`).

    Each is a read-only (b, 2) array with the longest bar first. `Model.persistence` and
    `Filtration.persistence` make diagrams.

    Parameters
    ----------
    bars : list of (b, 2) arrays
        The births and deaths in each dimension.
    noise, max_birth, max_value, max_component_birth : float
        The attributes of these names.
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
        self.noise = as_real("noise", noise)
        """A lifetime up to this cannot be told from the sampling."""
        self.max_birth = as_real("max_birth", max_birth)
        """A loop or void that is born later belongs to the space around the shape."""
        self.max_component_birth = as_real("max_component_birth", max_component_birth)
        """A component that is born later is a patch of clutter."""
        self.max_value = as_real("max_value", max_value)
        """The level up to which bars were followed. Those alive there have an infinite death."""

    def betti_numbers(self) -> tuple[int, ...]:
        """The numbers of components, loops and voids of the shape.

        Returns
        -------
        tuple of int
            From dimension 0, the bars that are born early, and seen to live longer than
            `noise`. The oldest component always counts.
        """
        counts = [int((lifetimes > self.noise).sum()) for lifetimes in self._early_lifetimes()]
        if counts and np.isinf(self._bars[0]).any():
            counts[0] = max(counts[0], 1)
        return tuple(counts)

    def _early_lifetimes(self) -> Iterator[Floats]:
        for dimension, bars in enumerate(self._bars):
            latest = self.max_birth if dimension else self.max_component_birth
            births, deaths = bars[bars[:, 0] <= latest].T
            yield np.where(deaths < math.inf, deaths, self.max_value) - births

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

    def __reduce__(self) -> tuple[Any, ...]:
        levels = (self.noise, self.max_birth, self.max_value, self.max_component_birth)
        return Diagram, (self._bars, *levels)

    def __repr__(self) -> str:
        end = f", max_value={self.max_value:.3g}" if self.max_value < math.inf else ""
        return (
            f"Diagram(betti_numbers={self.betti_numbers()}, bars={tuple(map(len, self))}, "
            f"noise={self.noise:.3g}{end})"
        )


def judged(bars: list[Floats], resolution: float, born: float, max_value: float) -> Diagram:
    """The diagram with its noise, for pieces of size `resolution` that exist by the level `born`.

    The noise rises through the short bars until the next is clearly longer. All the sampling's
    gaps close within about that much of `born`, so the shape's own holes are born by then.
    """
    diagram = Diagram(bars, 0.0, born, max_value, max_component_birth=born)
    noise = _LEAST_NOISE * resolution
    while noise > diagram.noise:
        diagram.noise, diagram.max_birth = noise, born + 1.5 * noise
        lifetimes = np.concatenate(list(diagram._early_lifetimes()))
        longest = float(lifetimes[lifetimes <= noise].max(initial=0))
        noise = min(_CLEAR_STEP * longest, _MOST_NOISE * resolution)
    return diagram


def _longest_first(some: ArrayLike) -> Floats:
    bars = np.array(some, dtype=np.float64)
    if bars.size and (bars.ndim != 2 or bars.shape[1] != 2):
        raise ValueError(f"bars must have the shape (b, 2) in each dimension, got {bars.shape}")
    births, deaths = bars.reshape(-1, 2).T
    return read_only(bars.reshape(-1, 2)[np.lexsort([births, births - deaths])])
