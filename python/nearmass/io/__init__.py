"""Reads point files, and writes them back with all that they held.

| format | extensions | |
|---|---|---|
| LAS | `.las`, `.laz` | COPC comes out as plain LAZ |
| PLY, PCD | `.ply`, `.pcd` | text or binary |
| text | `.csv`, `.tsv`, `.xyz`, `.txt` | |
| NumPy, Parquet | `.npy`, `.parquet` | |
| OFF | `.off` | read only |
"""

from collections.abc import Sequence
from pathlib import Path

from .._files import PathLike
from ._base import PointFile, format_of

__all__ = ["PointFile", "read"]


def read(path: PathLike, columns: Sequence[str | int] | None = None) -> PointFile:
    """Reads a file whose extension tells its format.

    The coordinates are the columns x, y and z (if there is one) in any letter case, or else
    `columns`: names, or positions from 0. A missing coordinate becomes NaN.
    """
    path = Path(path)
    kind = format_of(path)
    if isinstance(columns, str):
        raise TypeError(f"columns must be a list of names or positions, got {columns!r}")
    if path.exists() and path.stat().st_size == 0:
        raise ValueError(f"{path} is empty")
    try:
        return kind(path, None if columns is None else [str(column) for column in columns])
    except (ImportError, MemoryError, FileNotFoundError, PermissionError, IsADirectoryError):
        raise
    # The readers raise many kinds of error on a damaged file.
    except Exception as error:
        cause = error if isinstance(error, ValueError) else f"it is damaged ({error!r})"
        raise ValueError(f"cannot read {path}: {cause}") from error
