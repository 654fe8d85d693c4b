"""Fitted functions: unions of balls or of ellipsoids."""

import math
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._convert import (
    Bools,
    Floats,
    How,
    Ints,
    as_count,
    as_flag,
    as_points,
    as_real,
    how,
    read_only,
    warn,
)
from .._files import PathLike
from . import _mesh, _model_file
from ._diagram import Diagram, Wanted, as_wanted
from ._filtration import Filtration
from ._persistence import diagram_fields, loops_of

if TYPE_CHECKING:
    from ..io import System


class _Stored[Value]:
    """An attribute that is copied from the core on first use; arrays are read-only."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, model: Model | None, owner: type | None = None) -> Value:
        if model is None:
            return cast(Value, self)
        if self._name not in model._arrays:
            value = model._model.array(self._name)
            model._arrays[self._name] = read_only(value) if hasattr(value, "flags") else value
        return cast(Value, model._arrays[self._name])


class Model:
    """What `Balls` and `Ellipsoids` share. `kpdtm`, `kplm` and `load` make them."""

    centers = _Stored[Floats]("centers")
    """(k, d): the centres, whose neighbourhoods give the pieces. Emptied cells are dropped."""
    means = _Stored[Floats]("means")
    """(k, d): the mean of each neighbourhood, which is the middle of its piece."""
    labels = _Stored[Ints]("labels")
    """(n,): the cell of each fitted point, or -1 where it was trimmed."""
    cost = _Stored[float]("cost")
    """The mean power of the kept points."""
    threshold = _Stored[float]("threshold")
    """The largest value among the kept points. A stored model may hold infinity."""
    limits = _Stored[Floats | None]("limits")
    """(k,): after a fit with `keep="auto"`, the largest value among the kept points near each
    piece. If it is None, `threshold` is the limit of all."""
    n_iter = _Stored[int]("n_iter")
    """The passes that were made."""
    converged = _Stored[bool]("converged")
    """Whether the fit ended by itself: at a fixed point, or with a settled cost."""
    k = _Stored[int | None]("k")
    """The most pieces, as given or chosen; None if the model's file does not say."""
    q = _Stored[int | None]("q")
    """The neighbours of each piece, as given or chosen; None likewise."""
    _weights = _Stored[Floats]("weights")

    def __init__(self, model: _core.Model, frame: _model_file.Frame | None = None) -> None:
        self._model, self._frame = model, frame or {}
        self._arrays: dict[str, Any] = {}

    @property
    def system(self) -> "System":
        """The coordinate system of the files that it was fitted to; `System()` if none is known."""
        from ..io import System

        return System(**{name: one for name, one in self._frame.items() if name != "in_metres"})

    @property
    def in_metres(self) -> bool:
        """Whether its coordinates are those of `Source.in_metres`, and not the files' own."""
        return bool(self._frame.get("in_metres"))

    def __call__(
        self, queries: ArrayLike, *, n_jobs: int | None = None, progress: bool = False
    ) -> Floats:
        """The function's value at each query.

        Parameters
        ----------
        queries : (m, d) array
            The places.
        n_jobs, progress
            The cap on threads, and whether to draw a bar.

        Returns
        -------
        (m,) array
        """
        return self._model.values(as_points("queries", queries), how(n_jobs, progress))

    def predict(
        self, queries: ArrayLike, *, n_jobs: int | None = None, progress: bool = False
    ) -> Ints:
        """The piece of least power at each query.

        Parameters
        ----------
        queries : (m, d) array
            The places.
        n_jobs, progress
            The cap on threads, and whether to draw a bar.

        Returns
        -------
        (m,) int64 array
            It is -1 where the value is above that piece's entry of `limits`, or else `threshold`.
        """
        return self._model.predict(as_points("queries", queries), how(n_jobs, progress))

    def contains(
        self, queries: ArrayLike, level: float, *, n_jobs: int | None = None, progress: bool = False
    ) -> Bools:
        """Whether the value at each query is at most `level`.

        Parameters
        ----------
        queries : (m, d) array
            The places.
        level : float
            On the scale of the function's values.
        n_jobs, progress
            The cap on threads, and whether to draw a bar.

        Returns
        -------
        (m,) bool array
        """
        points, level = as_points("queries", queries), as_real("level", level)
        return self._model.contains(points, level, how(n_jobs, progress))

    def filtration(
        self, max_value: float = math.inf, *, n_jobs: int | None = None, progress: bool = False
    ) -> Filtration:
        """When each piece is born and each pair meets.

        Parameters
        ----------
        max_value : float
            Pieces and pairs that come later are left out.
        n_jobs, progress
            The cap on threads, and whether to draw a bar.

        Returns
        -------
        Filtration
            On the scale of the function's values.
        """
        max_value = as_real("max_value", max_value)
        return Filtration(
            *_core.model_filtration(self._model, max_value, how(n_jobs, progress)), max_value
        )

    def persistence(
        self,
        max_dimension: int | None = None,
        *,
        max_value: float | None = None,
        coefficients: int = 2,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> Diagram:
        """The components, loops and voids that come and go as the pieces grow.

        For balls in up to three dimensions this is exact for their union, by GUDHI's alpha
        complex, unless they lie on exact curves that make it too large. Elsewhere it is the
        persistence of the flag complex of `filtration`.

        Parameters
        ----------
        max_dimension : int, optional
            The highest dimension of a bar. By default d - 1, and at most 2.
        max_value : float, optional
            The level up to which bars are followed. By default there is no limit, unless a flag
            complex takes more than some seconds; the diagram's `max_value` then says where.
        coefficients : int
            The prime whose field is used.
        n_jobs, progress
            The cap on threads, and whether to draw a bar.

        Returns
        -------
        Diagram
            On the scale of the function's values. See its `betti_numbers` and `loops`.
        """
        top = min(self.means.shape[1] - 1, 2) if max_dimension is None else max_dimension
        wanted = as_wanted(top, max_value, coefficients)
        fields = diagram_fields(self._model, wanted, how(n_jobs, progress))
        return Diagram._of(fields, self, wanted[2])

    def clusters(
        self,
        n_clusters: int | None = None,
        *,
        persistence: float | None = None,
        min_size: int | None = None,
        max_birth: float = math.inf,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> Ints:
        """The clusters of the fitted points: components that stay apart as the pieces grow.

        With neither `n_clusters` nor `persistence`, they are those that stand out from the
        sampling, and a close call gives a warning.

        Parameters
        ----------
        n_clusters : int, optional
            Keep apart this many: those whose pieces grow by the largest factor before they join
            another, with some weight for their number of points. Where plainly fewer exist,
            outlying scraps make up the count.
        persistence : float, optional
            Keep apart those that live longer than this.
        min_size : int, optional
            A component of fewer points always joins the first that it meets.
        max_birth : float
            Pieces that are born later are noise.
        n_jobs, progress
            The cap on threads, and whether to draw a bar.

        Returns
        -------
        (n,) int64 array
            From 0 for the oldest cluster; -1 where the point was trimmed or its piece is noise.
        """
        if n_clusters is not None and persistence is not None:
            raise ValueError(
                "give at most one of n_clusters and persistence, "
                f"got {n_clusters} and {persistence}"
            )
        merge: int | float | None = None
        if n_clusters is not None:
            merge = as_count("n_clusters", n_clusters)
        elif persistence is not None:
            merge = as_real("persistence", persistence)
        least = 0 if min_size is None else as_count("min_size", min_size)
        max_birth = as_real("max_birth", max_birth)
        of_piece, rival = _core.clusters(
            self._model, merge, least, max_birth, how(n_jobs, progress)
        )
        if rival is not None:
            warn(
                f"the count of clusters is a close call between {of_piece.max() + 1} and {rival}: "
                "give n_clusters if you know it"
            )
        return np.append(of_piece, -1)[self.labels]

    def save(self, path: PathLike) -> None:
        """Writes an `.npz` file with no pickle inside, in place of any file at this path.

        Parameters
        ----------
        path : path
            Where `load` will find it.
        """
        _model_file.save(_model_file.to_arrays(self._model, self._frame), path, overwrite=True)

    def save_mesh(
        self, path: PathLike, level: float | None = None, overwrite: bool = False
    ) -> None:
        """Writes the pieces as surfaces in a PLY file, for viewers such as CloudCompare.

        A model of the plane gives flat discs or ellipses at z = 0. Above three dimensions each
        piece is its shadow on the first three.

        Parameters
        ----------
        path : path
            A name that ends in `.ply`.
        level : float, optional
            How far the pieces have grown. By default each to its limit, so that they hold every
            kept point.
        overwrite : bool
            Whether a file at this path is replaced.
        """
        limits = self.limits if level is None else None
        level = self._full_level() if level is None else as_real("level", level)
        if not math.isfinite(level):
            raise ValueError(f"level must be finite, got {level}")
        if level < self._births().min():
            raise ValueError(
                f"level must be at least {self._births().min():.6g}, where the first piece is "
                f"born, got {level}"
            )
        centers, sizes, *directions = self._model.sublevel(level)
        if limits is not None:
            born, exponent = self._births() <= level, 2 if isinstance(self, Balls) else 1
            rises = (np.array([limits, 0 * limits + level]) ** exponent - self._weights)[:, born]
            sizes = (sizes.T * np.sqrt(rises[0].clip(0) / rises[1].clip(1e-300))).T
        _mesh.save((centers, sizes, *directions), path, as_flag("overwrite", overwrite))

    def _loops(self, bars: Floats, wanted: Wanted, run: How) -> list[Floats]:
        return loops_of(self._model, bars, wanted, run)

    def _level(self, power: Any) -> Floats:
        return np.asarray(np.sqrt(power) if isinstance(self, Balls) else power)

    def _births(self) -> Floats:
        return self._level(self._weights)

    def _full_level(self) -> float:
        if math.isfinite(self.threshold):
            return self.threshold
        # Twice as far above the first birth as the mean point, which holds most points.
        return float(self._level(2 * self.cost - self._weights.min()))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (_model_file.to_arrays(self._model, self._frame),)

    def __repr__(self) -> str:
        (count, dimension), total = self.means.shape, len(self.labels)
        kept = f"{(self.labels >= 0).sum()} of {total} points kept, " if total else ""
        return (
            f"{type(self).__name__}({count} pieces in {dimension}-D, {kept}cost={self.cost:.6g}, "
            f"n_iter={self.n_iter}, converged={self.converged})"
        )


class Balls(Model):
    """A k-PDTM. Its value is `sqrt(min(|x - mean|^2 + variance))`, a distance."""

    variances = _Stored[Floats]("weights")
    """(k,): the variance of each centre's neighbours."""

    def sublevel(self, level: float) -> tuple[Floats, Floats]:
        """The balls whose union is where the value is at most `level`.

        Parameters
        ----------
        level : float
            Balls that are born later are left out.

        Returns
        -------
        centers : (b, d) array
        radii : (b,) array
        """
        centers, radii = self._model.sublevel(as_real("level", level))
        return centers, radii


class Ellipsoids(Model):
    """A k-PLM. Its value is `min((x - mean)' inv(covariance) (x - mean) + weight)`."""

    covariances = _Stored[Floats]("covariances")
    """(k, d, d): the matrix of each piece."""
    weights = _Stored[Floats]("weights")
    """(k,): the value at each mean, which may be negative."""
    floored = _Stored[Bools]("floored")
    """(k,): whether a piece is so flat that the floor raised an eigenvalue."""

    def sublevel(self, level: float) -> tuple[Floats, Floats, Floats]:
        """The ellipsoids whose union is where the value is at most `level`.

        Parameters
        ----------
        level : float
            Ellipsoids that are born later are left out.

        Returns
        -------
        centers : (b, d) array
        semi_axes : (b, d) array
            The longest first.
        directions : (b, d, d) array
            `directions[i, j]` is the unit vector of `semi_axes[i, j]`.
        """
        centers, semi_axes, directions = self._model.sublevel(as_real("level", level))
        return centers, semi_axes, directions


def load(path: PathLike) -> Balls | Ellipsoids:
    """Reads a model that `Model.save` wrote.

    Parameters
    ----------
    path : path
        The `.npz` file.

    Returns
    -------
    Balls or Ellipsoids
    """
    return _wrap(*_model_file.load(path))


def _unpickle(arrays: dict[str, Any]) -> Balls | Ellipsoids:
    try:
        return _wrap(*_model_file.from_arrays(arrays))
    except ValueError as error:
        raise ValueError(f"the pickled model is damaged: {error}") from error


def _wrap(model: _core.Model, frame: _model_file.Frame) -> Balls | Ellipsoids:
    return (Balls if model.array("covariances") is None else Ellipsoids)(model, frame)
