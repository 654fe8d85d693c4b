"""One level of a cover tree."""

import numbers
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from .. import _core
from .._convert import Floats, Ints, as_count, read_only
from ._cloud import PointCloud

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class LevelCache:
    """What has been computed of a level. The tree keeps this, and it does not refer to the tree."""

    def __init__(self, level: _core.Level) -> None:
        self.level = level

    @cached_property
    def adults(self) -> Ints:
        return read_only(self.level.adults())

    @cached_property
    def guardians(self) -> Ints:
        return read_only(self.level.guardians())


class _ByAdult[Value](Mapping[int, Value]):
    """A read-only mapping over a level's adults, in order of birth, computed on request."""

    def __init__(self, level: CoverLevel, find: Callable[[int], Value]) -> None:
        self._level, self._find = level, find

    def __contains__(self, adult: object) -> bool:
        is_row = isinstance(adult, numbers.Integral) and 0 <= int(adult) < self._level.covertree.N
        return is_row and self._level._level.is_adult(int(adult))  # type: ignore[call-overload]

    def __getitem__(self, adult: int) -> Value:
        if adult not in self:
            raise KeyError(adult)
        return self._find(adult)

    def __iter__(self) -> Iterator[int]:
        return iter(self._level.adults.tolist())

    def __len__(self) -> int:
        return self._level._level.adult_count()

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (list(self.items()),)

    def __repr__(self) -> str:
        return f"<mapping over the {len(self)} adults of level {self._level.exponent}>"


class CoverLevel:
    """A net of the cloud at one radius. `CoverTree` makes them.

    Points are named by their index. The mappings are keyed by adult, in order of birth.
    """

    def __init__(self, covertree: Any, exponent: int, cache: LevelCache) -> None:
        self._cache, self._level = cache, cache.level
        self.covertree = covertree
        """The `CoverTree` that this is a level of."""
        self.pointcloud: PointCloud = covertree.pointcloud
        self.exponent = exponent
        """The level's number; the root's level is 0."""
        self.radius: float = covertree._tree.radius(exponent)
        """Guardians lie within this distance, and adults are farther apart."""
        self.T1, self.T2, self.T3 = (self._level.reach(kind) for kind in (1, 2, 3))

    def __setattr__(self, name: str, value: object) -> None:
        if hasattr(self, name):
            raise AttributeError(f"a level's {name} is read-only")
        super().__setattr__(name, value)

    def _rows(self, find: Callable[[int], Ints]) -> Mapping[int, Ints]:
        return _ByAdult(self, lambda adult: read_only(find(adult)))

    def _friends(self, kind: int) -> Mapping[int, Ints]:
        return self._rows(lambda adult: self._level.friends(kind, adult, self.covertree._how()))

    @property
    def adults(self) -> Ints:
        """The adults in order of birth."""
        return self._cache.adults

    @property
    def guardians(self) -> Ints:
        """(n,): the guardian of each point."""
        return self._cache.guardians

    @property
    def children(self) -> Mapping[int, Ints]:
        """The points that each adult guards, itself included, ascending."""
        return self._rows(self._level.children)

    @property
    def friends1(self) -> Mapping[int, Ints]:
        """The adults within `T1 = (2 + ratio) * radius`, itself included, ascending."""
        return self._friends(1)

    @property
    def friends2(self) -> Mapping[int, Ints]:
        """The adults within `T2 = (2 + 2 * ratio) * radius`."""
        return self._friends(2)

    @property
    def friends3(self) -> Mapping[int, Ints]:
        """The adults within `T3 = 2 * radius / (1 - ratio)`."""
        return self._friends(3)

    @property
    def predecessor(self) -> Mapping[int, int | None]:
        """Each adult's guardian in the level before; None in level 0."""
        return _ByAdult(self, self._level.predecessor)

    @property
    def successors(self) -> Mapping[int, Ints]:
        """Each adult, then the next level's newcomers whose predecessor it is."""
        return self._rows(lambda adult: self._level.successors(adult, self.covertree._how()))

    @property
    def elders(self) -> Mapping[int, Ints]:
        """The adults of the level before that lie within that level's radius."""
        return self._rows(lambda adult: self._level.elders(adult, self.covertree._how()))

    @property
    def weights(self) -> Mapping[int, Floats]:
        """`find_label_weights` of each adult."""
        return _ByAdult(self, self.find_label_weights)

    @property
    def entropy(self) -> Mapping[int, float]:
        """`find_entropy` of each adult."""
        return _ByAdult(self, self.find_entropy)

    @property
    def multiplicity(self) -> Mapping[int, int]:
        """The number of copies of each adult among its children, itself included."""
        return _ByAdult(self, self._level.multiplicity)

    def find_label_weights(self, adult: int) -> Floats:
        """The mass of each label among an adult's children.

        Parameters
        ----------
        adult : int
            An adult of this level.

        Returns
        -------
        (labels,) array
            In the order of the labels' numbers.
        """
        return read_only(self._level.label_weights(as_count("adult", adult, least=0)))

    def find_entropy(self, adult: int) -> float:
        """The entropy of the labels' masses among an adult's children.

        Parameters
        ----------
        adult : int
            An adult of this level.

        Returns
        -------
        float
            0 for one label alone, and 1 for all in equal parts.
        """
        return self._level.entropy(as_count("adult", adult, least=0))

    def check(self) -> bool:
        """Verifies that the level covers, separates and agrees with itself.

        Returns
        -------
        bool
            True. A fault raises ValueError.
        """
        self._level.check(self.covertree._how())
        return True

    def plot(
        self,
        ax: "Axes | None" = None,
        show_balls: bool = True,
        show_adults: bool = True,
        show_hulls: bool = False,
        color: str = "purple",
        *,
        canvas: "Axes | None" = None,
    ) -> "Axes":
        """Draws the first two coordinates: the adults, their balls and their children's hulls.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw; a new figure by default.
        show_balls, show_adults, show_hulls : bool
            Whether to draw a disc of the level's radius at each adult, the adults, and the convex
            hull of each adult's children.
        color : str
            The colour of those three.
        canvas : matplotlib Axes, optional
            `multidim`'s name for `ax`.

        Returns
        -------
        matplotlib Axes
            The axes that were drawn on.
        """
        from ..plot._cover import draw_level

        return draw_level(self, ax or canvas, show_balls, show_adults, show_hulls, color)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self.covertree)._level, (self.covertree, self.exponent)

    def __repr__(self) -> str:
        count = self._level.adult_count()
        return f"Level {self.exponent} using {count} adults at radius {self.radius}"
