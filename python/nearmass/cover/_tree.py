"""The cover tree with friends."""

import itertools
import math
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, overload

from numpy.typing import ArrayLike

from .. import _core
from .._convert import Floats, Ints, as_count, as_flag, as_integer, as_real, read_only
from ..shape._filtration import Filtration
from ..shape._landmarks import sparse_complex
from ._cloud import PointCloud
from ._level import CoverLevel, LevelCache
from ._searches import CoverSearches

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class CoverTree(CoverSearches):
    """Nets of a cloud at every scale, each built when first needed and then cached.

    `tree[i]` is a `CoverLevel`. `len`, negative indices and slices build the whole tree.

    Parameters
    ----------
    pointcloud : PointCloud or (n, d) array
        The points.
    ratio : float
        Each level's radius over the one before, in (0, 1).
    exchange_teens : bool
        Moves every point to its nearest adult at the end of each level.
    sort_orphans_by_mean : bool
        Tries the points near each label's mean first as new adults, instead of in row order.
    n_jobs, progress
        The cap on threads, and whether to draw a bar, while levels are built. `n_jobs` is also the
        methods' default.

    Examples
    --------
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
        self._caches: dict[int, LevelCache] = {}
        # A level refers to its tree. Held weakly here, both are freed as soon as they are dropped.
        self._levels = weakref.WeakValueDictionary[int, CoverLevel]()
        self.N = len(self.pointcloud)
        """The number of points."""
        self.root = self._tree.root()
        """The one adult of level 0: the point nearest to the mean."""
        self.r0 = self._tree.radius(0)
        """The radius of level 0: the root's distance to the farthest point."""
        self.level_pointer = -1
        """The level that was last asked for; `next` continues from it."""
        # The names on multidim's reference page.
        self._adult0, self._r0 = self.root, self.r0

    def _level(self, exponent: int) -> CoverLevel | None:
        """A level, built if need be, or None past the final one. The pointer is left alone."""
        if (level := self._levels.get(exponent)) is not None:
            return level
        if exponent not in self._caches:
            show = self._progress and exponent >= self.levels_built
            built = self._tree.level(min(exponent, 2**62), self._how(progress=show))
            if built is None:
                return None
            self._caches.setdefault(exponent, LevelCache(built))
        return self._levels.setdefault(exponent, CoverLevel(self, exponent, self._caches[exponent]))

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
        """Moves `level_pointer` on by one.

        Returns
        -------
        CoverLevel
            The level that it then points to.

        Raises
        ------
        StopIteration
            After the final level.
        """
        return next(self)

    def reset(self) -> None:
        """Puts `level_pointer` back to -1. The cache stays."""
        self.level_pointer = -1

    def check(self) -> bool:
        """`CoverLevel.check` for every level.

        Returns
        -------
        bool
            True. A fault raises ValueError.
        """
        return all(self._existing(exponent).check() for exponent in range(len(self)))

    def sparse_complex(
        self,
        level: int = -1,
        *,
        epsilon: float = 0.5,
        max_value: float = math.inf,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> Filtration:
        """`nearmass.sparse_complex` of a level's adults: a complex of linear size.

        Parameters
        ----------
        level : int
            The final level by default. A coarser one adds an error of at most twice its radius.
        epsilon : float
            Births and deaths are those of the adults' Vietoris-Rips filtration within a factor `1 +
            epsilon`.
        max_value : float
            Edges that enter later are left out.
        n_jobs, progress
            The cap on threads, by default the tree's, and whether to draw a bar.

        Returns
        -------
        Filtration
            On the scale of edge lengths. Its `vertex_ids` are rows of the cloud.
        """
        is_final = as_integer("level", level) == -1
        # The final adults are the distinct points, so that level need not be built.
        adults = None if is_final else self._existing(int(level)).adults
        filtration = sparse_complex(
            self.coords if adults is None else self.coords[adults],
            epsilon=epsilon,
            max_value=max_value,
            n_jobs=self.n_jobs if n_jobs is None else n_jobs,
            progress=progress,
        )
        if adults is not None:
            filtration.vertex_ids = adults[filtration.vertex_ids]
        return filtration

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
        """`CoverLevel.plot` with a slider, `ax.level_slider`, that moves through the levels.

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
        from ..plot._cover import draw_with_slider

        return draw_with_slider(self, ax or canvas, show_balls, show_adults, show_hulls, color)

    def plot_tree(
        self, ax: "Axes | None" = None, show_balls: bool = False, *, canvas: "Axes | None" = None
    ) -> "Axes":
        """Draws the adults in rows by cohort, with arrows from their predecessors.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw; a new figure by default.
        show_balls : bool
            Lays the tree over the points instead, with the ball of each adult at its birth.
        canvas : matplotlib Axes, optional
            `multidim`'s name for `ax`.

        Returns
        -------
        matplotlib Axes
            The axes that were drawn on.
        """
        from ..plot._cover import draw_lineage

        return draw_lineage(self, ax or canvas, show_balls)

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
