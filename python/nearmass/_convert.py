"""Turns what users pass into what the Rust core takes. The core checks the ranges."""

import numbers
import operator
import warnings
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._progress import Bar

type Floats = np.ndarray[Any, np.dtype[np.float64]]
type Reals = np.ndarray[Any, np.dtype[np.float64 | np.float32]]
type Ints = np.ndarray[Any, np.dtype[np.int64]]
type Bools = np.ndarray[Any, np.dtype[np.bool_]]
type Bytes = np.ndarray[Any, np.dtype[np.uint8]]
type Keep = int | float | Literal["auto"]
type Size = int | Literal["auto"]
type Seed = int | np.random.Generator | None
type How = tuple[int, Bar | None]

_FLOAT64 = np.dtype(np.float64)
_LARGEST_COUNT = 2**63 - 1


def as_points(name: str, value: ArrayLike) -> Floats:
    """An aligned, C-ordered (n, d) float64 array, copied only where it must be."""
    if type(value) is np.ndarray and value.dtype is _FLOAT64 and value.ndim == 2:
        flags = value.flags
        if flags.c_contiguous and flags.aligned:
            return value
    return _float64(name, _table(name, value))


def as_cloud(name: str, value: ArrayLike) -> Reals:
    """As `as_points`, but float32 stays float32, for an index to widen as it copies."""
    if type(value) is np.ndarray and value.dtype == np.float32 and value.ndim == 2:
        flags = value.flags
        if flags.c_contiguous and flags.aligned:
            return value
    array = _table(name, value)
    if array.dtype == np.float32:
        return np.require(array, np.float32, ["C", "A"])
    return _float64(name, array)


def _table(name: str, value: ArrayLike) -> np.ndarray[Any, Any]:
    array = _real_array(name, value)
    if array.ndim == 1:
        raise ValueError(
            f"{name} must have shape (n, d), got {array.shape}: use reshape(-1, 1) for points "
            "on a line, or reshape(1, -1) for a single point"
        )
    if array.ndim != 2:
        raise ValueError(f"{name} must have shape (n, d), got {array.shape}")
    _core.check_size(name, (array.shape[0], array.shape[1]))
    return array


def as_queries(value: ArrayLike | None) -> Floats | None:
    return None if value is None else as_points("queries", value)


def as_coordinates(X: ArrayLike) -> Floats:
    """The points of a shape, for which other libraries also take a matrix of distances."""
    points = as_points("X", X)
    count, dimension = points.shape
    is_square = count == dimension > 2 and not points.diagonal().any() and points.any()
    if is_square and np.allclose(points, points.T, atol=0):
        warn(
            "X is square and symmetric with a zero diagonal, so it seems to hold distances, but "
            "each of its rows is taken for a point: give coordinates, as from sklearn.manifold.MDS"
        )
    return points


def warn(message: str) -> None:
    """Names the caller's own line."""
    warnings.warn(message, skip_file_prefixes=(str(Path(__file__).parent),))


def as_vector(name: str, value: ArrayLike) -> Floats:
    array = _real_array(name, value)
    if array.ndim != 1:
        raise ValueError(f"{name} must be one-dimensional, got shape {array.shape}")
    return _float64(name, array)


def _real_array(name: str, value: ArrayLike) -> np.ndarray[Any, Any]:
    if hasattr(value, "_mask") and np.ma.is_masked(value):
        raise ValueError(f"{name} has masked values: drop their rows or fill them")
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} must have rows of equal length: {error}") from None
    if array.dtype.kind == "O" and hasattr(value, "isna"):
        # The NA of pandas is a missing number, as NaN is.
        array = np.where(value.isna(), np.nan, array)
    if array.dtype.kind not in "biufO" or (array.dtype.kind == "O" and array.ndim == 0):
        got = array.dtype if array.ndim else type(value).__name__
        raise TypeError(f"{name} must be an array of real numbers, got {got}")
    return array


def _float64(name: str, array: np.ndarray[Any, Any]) -> Floats:
    try:
        if array.dtype.kind == "O" and any(isinstance(cell, str | bytes) for cell in array.flat):
            raise TypeError("it holds text")
        return np.require(array, _FLOAT64, ["C", "A"])
    except OverflowError as error:
        raise ValueError(f"{name} must fit in float64: {error}") from None
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be an array of real numbers: {error}") from None


def as_integer(name: str, value: object) -> int:
    if isinstance(value, bool | np.bool_) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    return operator.index(value)


def as_count(name: str, value: object, least: int = 1) -> int:
    count = value if type(value) is int else as_integer(name, value)
    if not least <= count <= _LARGEST_COUNT:
        allowed = f"at least {least}" if count < least else "below 2**63"
        raise ValueError(f"{name} must be {allowed}, got {count}")
    return count


def as_size(name: str, value: object) -> int | None:
    """A count, or None where the core chooses."""
    if not isinstance(value, str):
        return as_count(name, value)
    if value != "auto":
        raise TypeError(f"{name} must be an integer or 'auto', got {value!r}")
    return None


def as_real(name: str, value: object) -> float:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a real number, got {value!r}")
    try:
        return float(value)
    except OverflowError:
        raise ValueError(f"{name} must fit in float64, got {value}") from None


def as_name(name: str, value: object, example: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a string such as {example!r}, got {value!r}")
    return value


def as_flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def as_keep(value: object) -> int | float | None:
    """A count, a share, or None for the automatic rule."""
    if isinstance(value, str):
        if value != "auto":
            raise ValueError(f"keep must be a count, a share in (0, 1] or 'auto', got {value!r}")
        return None
    if not isinstance(value, numbers.Integral):
        return as_real("keep", value)
    if as_count("keep", value) == 1:
        raise ValueError("keep=1 is ambiguous: give 1.0 for all points, or a count above 1")
    return int(value)


def as_generator(random_state: Seed) -> np.random.Generator:
    if random_state is None or isinstance(random_state, np.random.Generator):
        return np.random.default_rng(random_state)
    if not isinstance(random_state, numbers.Integral):
        raise TypeError(
            f"random_state must be None, an int or a numpy.random.Generator, got {random_state!r}"
        )
    if random_state < 0:
        raise ValueError(f"random_state must be at least 0, got {random_state}")
    return np.random.default_rng(random_state)


def how(n_jobs: int | None = None, progress: bool = False) -> How:
    """The cap on threads and the progress bar of one call."""
    threads = _LARGEST_COUNT
    if n_jobs is not None and as_integer("n_jobs", n_jobs) != -1:
        if n_jobs < 1:
            raise ValueError(f"n_jobs must be None, -1 or a positive number, got {n_jobs}")
        threads = min(int(n_jobs), threads)
    return threads, Bar() if progress else None


def finite_rows(points: Floats) -> Bools:
    return np.asarray(np.isfinite(points).all(axis=1))


def read_only[Array: np.ndarray[Any, Any]](array: Array) -> Array:
    array.flags.writeable = False
    return array
