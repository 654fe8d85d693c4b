"""What all formats share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias

import numpy as np

from .._convert import Bools, Floats
from .._files import PathLike, replacing
from ._columns import choose, make_way, positions

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Column: TypeAlias = np.ndarray[Any, Any]
Table: TypeAlias = dict[str, Column]

_FORMATS = {
    "las.LasFile": (".las", ".laz"),
    "ply.PlyFile": (".ply",),
    "ply.OffFile": (".off",),
    "pcd.PcdFile": (".pcd",),
    "text.TextFile": (".csv", ".tsv", ".xyz", ".txt"),
    "arrays.NpyFile": (".npy",),
    "arrays.ParquetFile": (".parquet",),
}


def format_of(path: Path) -> type[PointFile]:
    """The class for an extension. Each format's library is imported only when it is needed."""
    for name, suffixes in _FORMATS.items():
        if path.suffix.lower() in suffixes:
            module, kind = name.split(".")
            found: type[PointFile] = getattr(import_module(f"._{module}", __package__), kind)
            return found
    known = " ".join(suffix for suffixes in _FORMATS.values() for suffix in suffixes)
    raise ValueError(f"{path} has no known extension: use one of {known}")


@dataclass
class Edit:
    """What `PointFile.write` changes."""

    added: Table
    renamed: dict[str, str]
    rows: Bools | slice
    suffix: str

    def apply(self, table: Table) -> Table:
        columns = {self.renamed.get(name, name): column for name, column in table.items()}
        return {name: column[self.rows] for name, column in (columns | self.added).items()}


class PointFile(ABC):
    """The contents of a file that `read` has opened."""

    points: Floats
    """(n, d): the coordinates, in the order of the file."""
    columns: list[str]
    """The names of the coordinate columns."""
    names: list[str]
    """The names of all columns; their positions, as text, where they have none."""
    has_faces = False
    """Whether other parts of the file refer to its points by number."""

    def __init__(self, path: Path, columns: Sequence[str] | None) -> None:
        self.path = path

    def _take_points(self, table: Table, columns: Sequence[str] | None) -> None:
        self.names = list(table)
        self.columns = [self.names[place] for place in choose(self.names, columns)]
        for name in self.columns:
            if table[name].dtype.kind not in "iuf" or table[name].ndim != 1:
                raise ValueError(f"column {name!r} holds {table[name].dtype}, not single numbers")
        self.points = np.stack([table[name] for name in self.columns], axis=1, dtype=np.float64)

    @abstractmethod
    def table(self) -> Table:
        """All columns, by name."""

    def _rewrite(self, file: BinaryIO, edit: Edit) -> None:
        """Writes in the same format, with all that the file held."""
        raise TypeError(f"{type(self).__name__} cannot be written")

    @classmethod
    def _create(cls, file: BinaryIO, source: PointFile, edit: Edit) -> None:
        """Writes the columns of a file of another format."""
        raise TypeError(f"{cls.__name__} cannot be written from another format")

    def _converted(self, edit: Edit) -> Table:
        """The edited table, in which up to three nameless coordinates are called x, y and z."""
        is_nameless = self.names == positions(len(self.names)) and len(self.columns) <= 3
        axes = dict(zip(self.columns, "xyz", strict=False)) if is_nameless else {}
        return {axes.get(name, name): column for name, column in edit.apply(self.table()).items()}

    def check_target(self, path: PathLike, drops_rows: bool = False) -> None:
        """Raises ValueError if `write` would refuse this format or the dropping of rows."""
        kind = format_of(Path(path))
        target = kind.__name__
        if target == "OffFile":
            raise ValueError(f"OFF files can only be read: write {path} as .ply instead")
        if target == "LasFile" and not isinstance(self, kind):
            raise ValueError(
                f"only LAS input has the scales that {path} needs: choose another format"
            )
        if self.has_faces and (drops_rows or target != "PlyFile"):
            raise ValueError(f"{self.path} has faces: to keep them, write .ply and drop no points")

    def write(
        self,
        path: PathLike,
        columns: Mapping[str, ArrayLike] | None = None,
        *,
        keep: ArrayLike | None = None,
        overwrite: bool = False,
    ) -> None:
        """Writes the file again with more numeric `columns`, and only the rows that `keep` marks.

        A column whose name is taken stays, as `original_<name>`. Under another format's
        extension all columns are carried over, but not the header. The file appears only once it
        is complete.
        """
        path, added = (
            Path(path),
            {name: np.asarray(value) for name, value in (columns or {}).items()},
        )
        rows = None if keep is None else np.asarray(keep, dtype=bool)
        for name, column in (added if rows is None else {**added, "keep": rows}).items():
            if column.shape != (len(self.points),) or column.dtype.kind not in "biuf":
                raise ValueError(f"{name} must hold a number for each of {len(self.points)} points")
        self.check_target(path, drops_rows=rows is not None)
        added = {name: a.astype(np.uint8) if a.dtype == bool else a for name, a in added.items()}
        renamed = make_way(self.names, list(added))
        edit = Edit(added, renamed, slice(None) if rows is None else rows, path.suffix.lower())
        kind = format_of(path)
        with replacing(path, overwrite) as file:
            try:
                self._rewrite(file, edit) if type(self) is kind else kind._create(file, self, edit)
            except (ImportError, MemoryError, OSError):
                raise
            # The writers raise many kinds of error on what they cannot hold.
            except Exception as error:
                raise ValueError(f"cannot write {path}: {error}") from error

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({str(self.path)!r}, {len(self.points)} points, {self.columns})"
        )


def fields_of(records: Column) -> Table:
    return {name: records[name] for name in records.dtype.names or ()}


def records_of(table: Table, byte_order: Any = "|") -> Column:
    """The columns as one packed array of records."""
    types = [(name, a.dtype.newbyteorder(byte_order), a.shape[1:]) for name, a in table.items()]
    records = np.empty(len(next(iter(table.values()))), dtype=types)
    for name, column in table.items():
        records[name] = column
    return records


def flat(table: Table) -> Table:
    """The table with one column for each component of a vector."""
    columns: Table = {}
    for name, column in table.items():
        parts = column.reshape(len(column), int(np.prod(column.shape[1:]))).T
        columns |= (
            {name: column} if column.ndim == 1 else {f"{name}_{i}": a for i, a in enumerate(parts)}
        )
    return columns


def numeric(table: Table, target: str) -> Table:
    """The table for a format that holds only numbers under one-word names."""
    for name, column in table.items():
        if column.dtype.kind not in "biuf" or len(name.split()) != 1:
            raise ValueError(f"{target} cannot hold the column {name!r}: write .csv or .parquet")
    return {name: a.astype(np.uint8) if a.dtype == bool else a for name, a in flat(table).items()}


def check_count(promised: int, found: int) -> None:
    if found != promised:
        problem = "it ends early" if found < promised else "it is damaged"
        raise ValueError(f"{problem}: its header promises {promised} points, but it holds {found}")
