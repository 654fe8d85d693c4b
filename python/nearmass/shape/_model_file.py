"""The stored form of a model: named arrays, in an `.npz` file or in a pickle."""

from collections import ChainMap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .. import _core
from .._convert import as_count
from .._files import PathLike, replacing

FORMAT_VERSION = 1

# The type and the number of axes of each array.
_FIELDS: dict[str, tuple[type[np.generic], int]] = {
    "centers": (np.float64, 2),
    "means": (np.float64, 2),
    "weights": (np.float64, 1),
    "covariances": (np.float64, 3),
    "floored": (np.bool_, 1),
    "labels": (np.int64, 1),
    "cost": (np.float64, 0),
    "threshold": (np.float64, 0),
    "n_iter": (np.int64, 0),
    "converged": (np.bool_, 0),
}
# A file has both or neither.
_SIZES = ("k", "q")
# The fields of `io.System`, and whether the coordinates became metres. Each may be missing.
_FRAME: dict[str, type[np.generic]] = {
    "wkt": np.str_,
    "horizontal_unit": np.float64,
    "vertical_unit": np.float64,
    "is_geographic": np.bool_,
    "statement": np.str_,
    "in_metres": np.bool_,
}

type Frame = dict[str, Any]


def to_arrays(model: _core.Model, frame: Frame) -> dict[str, Any]:
    fields = {name: model.array(name) for name in (*_SIZES, *_FIELDS, "limits")}
    kind = "balls" if fields["covariances"] is None else "ellipsoids"
    arrays = {name: array for name, array in fields.items() if array is not None}
    return {"format_version": FORMAT_VERSION, "kind": kind, **arrays, **frame}


def from_arrays(arrays: Mapping[str, Any]) -> tuple[_core.Model, Frame]:
    version = _field(arrays, "format_version", np.int64, 0)
    if version != FORMAT_VERSION:
        raise ValueError(
            f"it has format version {version}, and this nearmass reads version {FORMAT_VERSION}: "
            "a later version needs a newer nearmass"
        )
    kind = str(arrays.get("kind"))
    if kind not in ("balls", "ellipsoids"):
        raise ValueError(f"its kind must be 'balls' or 'ellipsoids', got {kind!r}")
    names = [name for name in _FIELDS if name != "covariances" or kind == "ellipsoids"]
    fields = {name: _field(arrays, name, *_FIELDS[name]) for name in names}
    if fields["n_iter"] < 1:
        raise ValueError(f"n_iter must be at least 1, got {fields['n_iter']}")
    if any(name in arrays for name in _SIZES):
        fields["sizes"] = tuple(
            as_count(name, _field(arrays, name, np.int64, 0)) for name in _SIZES
        )
    if "limits" in arrays:
        fields["limits"] = _field(arrays, "limits", np.float64, 1)
    frame = {name: _field(arrays, name, kind, 0) for name, kind in _FRAME.items() if name in arrays}
    return _core.Model({**fields, "floored": fields["floored"].view(np.uint8)}), frame


def _field(arrays: Mapping[str, Any], name: str, dtype: type[np.generic], axes: int) -> Any:
    if name not in arrays:
        raise ValueError(f"it has no '{name}'")
    array = np.asarray(arrays[name])
    if array.ndim != axes or array.dtype.kind != np.dtype(dtype).kind:
        raise ValueError(
            f"'{name}' must be {np.dtype(dtype)} with {axes} axes, got {array.dtype} {array.shape}"
        )
    return np.require(array, dtype, ["C", "A"]) if axes else array.astype(dtype).item()


def save(arrays: Mapping[str, Any], path: PathLike, overwrite: bool) -> None:
    with replacing(path, overwrite) as file:
        np.savez_compressed(file, **arrays)


def load(path: PathLike, labels: bool = True) -> tuple[_core.Model, Frame]:
    with Path(path).open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as stored:
                no_labels = {} if labels else {"labels": np.empty(0, np.int64)}
                return from_arrays(ChainMap(no_labels, stored))  # type: ignore[arg-type]
        # The zip and array readers raise many kinds of error on a damaged file.
        except Exception as error:
            raise ValueError(f"{path} is damaged or not a nearmass model: {error}") from error
