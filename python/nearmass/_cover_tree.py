"""The cover tree with friends."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, overload

from . import _core
from ._cloud import PointCloud
from ._convert import (
    Floats,
    How,
    Ints,
    as_count,
    as_flag,
    as_integer,
    as_queries,
    as_real,
    how,
    read_only,
)
from ._cover_level import CoverLevel
from ._filtration import Filtration

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import ArrayLike


class CoverTree:
    """Nets of a cloud at every scale, each built when first needed and then cached.

    Each level's radius is `ratio` times the one before. `exchange_teens` moves every point to
    its nearest adult, and `sort_orphans_by_mean` tries points near each label's mean first as
    new adults. `n_jobs` and `progress` apply to building, and `n_jobs` is the methods' default.

    `tree[i]` is a `CoverLevel`. `len`, negative indices and slices build the whole tree.

    >>> CoverTree([[0.0], [1.0], [10.0], [11.0]])[1].guardians.tolist()
    [1, 1, 2, 2]
    """

    def __init__(
        self,
        pointcloud: PointCloud | ArrayLike,
        ratio: float = _core.RATIO_AG,
        exchange_teens: bool = True,
        sort_orphans_by_mean: bool = True,
        *,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        self.pointcloud = (
            pointcloud if isinstance(pointcloud, PointCloud) else PointCloud(pointcloud)
        )
        self.ratio = as_real("ratio", ratio)
        self.exchange_teens = as_flag("exchange_teens", exchange_teens)
        self.sort_orphans_by_mean = as_flag("sort_orphans_by_mean", sort_orphans_by_mean)
        self.n_jobs = n_jobs
        self._progress = progress
        options = (self.ratio, self.exchange_teens, self.sort_orphans_by_mean)
        self._tree = _core.Tree(self.pointcloud._cloud, *options, self._how())
        self._levels: dict[int, CoverLevel] = {}
        self.N = len(self.pointcloud)
        """The number of points."""
        self.root = self._tree.root()
        """The one adult of level 0: the point nearest to the mean."""
        self.r0 = self._tree.radius(0)
        """The radius of level 0: the root's distance to the farthest point."""
        self.level_pointer = -1
        """The level that was last asked for; `next` continues from it."""

    def _how(self, n_jobs: int | None = None, progress: bool = False) -> How:
        return how(self.n_jobs if n_jobs is None else n_jobs, progress)

    def _level(self, exponent: int) -> CoverLevel | None:
        if exponent not in self._levels:
            show = self._progress and exponent >= self.levels_built
            level = self._tree.level(min(exponent, 2**62), self._how(progress=show))
            if level is None:
                return None
            self._levels.setdefault(exponent, CoverLevel(self, exponent, level))
        return self._levels[exponent]

    def _existing(self, index: int) -> CoverLevel:
        """A level by its positive or negative index. The pointer is left alone."""
        exponent = index + len(self) if index < 0 else index
        if exponent < 0 or (level := self._level(exponent)) is None:
            raise IndexError(f"level {index} is outside this tree of {len(self)} levels")
        return level

    @property
    def coords(self) -> Floats:
        """(n, d): the points."""
        return self.pointcloud.coords

    allpoints = coords

    @property
    def cohort(self) -> Ints:
        """(n,): the level at which each point became an adult; -1 if it has not, so far."""
        return read_only(self._tree.cohorts())

    @property
    def levels_built(self) -> int:
        """The number of levels in the cache."""
        return len(self._tree.adult_counts())

    def __len__(self) -> int:
        count = self._tree.level_count(self._how(progress=self._progress))
        self._progress = False
        return count

    def __bool__(self) -> bool:
        return True

    @overload
    def __getitem__(self, index: int) -> CoverLevel: ...
    @overload
    def __getitem__(self, index: slice) -> list[CoverLevel]: ...
    def __getitem__(self, index: int | slice) -> CoverLevel | list[CoverLevel]:
        if isinstance(index, slice):
            return [self[exponent] for exponent in range(len(self))[index]]
        level = self._existing(as_integer("a level's index", index))
        self.level_pointer = level.exponent
        return level

    def __iter__(self) -> Iterator[CoverLevel]:
        for exponent in itertools.count():
            if self._level(exponent) is None:
                return
            yield self[exponent]

    def __next__(self) -> CoverLevel:
        exponent = as_count("level_pointer", self.level_pointer, least=-1) + 1
        if self._level(exponent) is None:
            raise StopIteration
        return self[exponent]

    def next(self) -> CoverLevel:
        """The level after `level_pointer`; raises StopIteration after the final one."""
        return next(self)

    def reset(self) -> None:
        """Puts `level_pointer` back to -1. The cache stays."""
        self.level_pointer = -1

    def check(self) -> bool:
        """`CoverLevel.check` for every level."""
        return all(self._existing(exponent).check() for exponent in range(len(self)))

    def query(
        self,
        k: int,
        queries: ArrayLike | None = None,
        *,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> tuple[Floats, Ints]:
        """The k nearest points, exactly as `NeighborIndex.query` gives them."""
        k = as_count("k", k)
        return self._tree.nearest(k, as_queries(queries), self._how(n_jobs, progress))

    def edges(
        self,
        min_distance: float = 0.0,
        max_distance: float = math.inf,
        *,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> tuple[Ints, Floats]:
        """Pairs (e, 2) with i < j, and their lengths in `(min_distance, max_distance]`."""
        return self._tree.edges(*_limits(min_distance, max_distance), self._how(n_jobs, progress))

    def make_edges(
        self,
        min_distance: float = 0.0,
        max_distance: float = math.inf,
        *,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> Iterator[tuple[int, int, float]]:
        """Yields `edges` as (i, j, length), without ever holding them all."""
        stream = self._tree.edge_stream(
            *_limits(min_distance, max_distance), self._how(n_jobs, progress)
        )
        batches = iter(lambda: stream.next_batch(self._how(n_jobs)) or (), ())
        return itertools.chain.from_iterable(itertools.starmap(_triples, batches))

    def sparse_complex(
        self,
        level: int = -1,
        *,
        epsilon: float = 0.5,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> Filtration:
        """A complex of linear size on a level's adults, on the scale of edge lengths.

        Its persistence is that of their Vietoris-Rips filtration within a factor `1 + epsilon`.
        """
        epsilon = as_real("epsilon", epsilon)
        exponent = self._existing(as_integer("level", level)).exponent
        return Filtration(
            *self._tree.sparse_complex(exponent, epsilon, self._how(n_jobs, progress))
        )

    def plot(
        self,
        ax: Axes | None = None,
        show_balls: bool = True,
        show_adults: bool = True,
        show_hulls: bool = False,
        color: str = "purple",
    ) -> Axes:
        """`CoverLevel.plot` with a slider, `ax.level_slider`, that moves through the levels."""
        from .plot._cover import draw_with_slider

        return draw_with_slider(self, ax, show_balls, show_adults, show_hulls, color)

    def plot_tree(self, ax: Axes | None = None, show_balls: bool = False) -> Axes:
        """Draws the adults in rows by cohort, with arrows from their predecessors.

        With `show_balls` the tree lies over the points, and each adult has its ball at birth.
        """
        from .plot._cover import draw_lineage

        return draw_lineage(self, ax, show_balls)

    def __getstate__(self) -> tuple[Any, ...]:
        options = (self.pointcloud, self.ratio, self.exchange_teens, self.sort_orphans_by_mean)
        return options, self.n_jobs, self.levels_built, self.level_pointer

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        options, n_jobs, levels_built, level_pointer = state
        CoverTree.__init__(self, *options, n_jobs=n_jobs)
        self._level(as_count("levels_built", levels_built) - 1)
        self.level_pointer = level_pointer

    def __repr__(self) -> str:
        points, dimension = self.pointcloud._cloud.shape()
        counts = self._tree.adult_counts()
        return f"CoverTree({points} points in {dimension}-D, adults by level: {counts})"


def _limits(min_distance: float, max_distance: float) -> tuple[float, float]:
    return as_real("min_distance", min_distance), as_real("max_distance", max_distance)


def _triples(pairs: Ints, lengths: Floats) -> Iterator[tuple[int, int, float]]:
    for start in range(0, len(lengths), 1 << 14):
        part = slice(start, start + (1 << 14))
        yield from zip(*pairs[part].T.tolist(), lengths[part].tolist(), strict=True)
