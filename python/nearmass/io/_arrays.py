"""NumPy's `.npy`, and Parquet through pyarrow."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from .._extras import needs
from ._base import Column, Edit, PointFile, Table, fields_of, flat, records_of
from ._columns import check_no_marks, choose, positions


class NpyFile(PointFile):
    """Records with named fields, or a plain (n, d) array whose columns are all coordinates."""

    def __init__(self, path: Path, columns: Sequence[str] | None) -> None:
        super().__init__(path, columns)
        with path.open("rb") as file:
            self._array = np.lib.format.read_array(file, allow_pickle=False)
        self._is_plain = self._array.dtype.names is None
        if self._array.ndim != (2 if self._is_plain else 1):
            raise ValueError(f"it must hold an (n, d) array or n records, got {self._array.shape}")
        table = self.table()
        self._take_points(table, list(table) if self._is_plain and columns is None else columns)
        if self._is_plain and columns is None:
            check_no_marks(self.points)

    def table(self) -> Table:
        if self._is_plain:
            return dict(zip(positions(self._array.shape[1]), self._array.T, strict=True))
        return fields_of(self._array)

    def _rewrite(self, file: BinaryIO, edit: Edit) -> None:
        table, dtype = edit.apply(self.table()), self._array.dtype
        fits = (dtype.kind == "f" and dtype.itemsize >= 4) or all(
            np.can_cast(a.dtype, dtype) for a in edit.added.values()
        )
        if self._is_plain and fits:
            np.save(file, np.stack(list(table.values()), axis=1, dtype=dtype, casting="unsafe"))
        else:
            np.save(file, records_of(table))

    @classmethod
    def _create(cls, file: BinaryIO, source: PointFile, edit: Edit) -> None:
        table = source._converted(edit)
        for name in (name for name, column in table.items() if column.dtype == object):
            if not all(isinstance(cell, str) for cell in table[name]):
                raise ValueError(f"NPY cannot hold the column {name!r}: write .parquet")
            table[name] = table[name].astype(str)
        np.save(file, records_of(table))


class ParquetFile(PointFile):
    def __init__(self, path: Path, columns: Sequence[str] | None) -> None:
        super().__init__(path, columns)
        with _arrow().parquet.ParquetFile(path) as file:
            self._table = file.read()
        names = self._table.column_names
        chosen = {names[place]: self._table[place] for place in choose(names, columns)}
        self._take_points({name: _numbers(column) for name, column in chosen.items()}, list(chosen))
        self.names = names

    def table(self) -> Table:
        pairs = zip(self._table.column_names, self._table.columns, strict=True)
        return {name: _exact(column) for name, column in pairs}

    def _rewrite(self, file: BinaryIO, edit: Edit) -> None:
        arrow, table = _arrow(), self._table
        if edit.renamed:
            table = table.rename_columns(edit.renamed).replace_schema_metadata(
                table.schema.metadata
            )
        for name, column in edit.added.items():
            table = table.append_column(name, arrow.array(column))
        if not isinstance(edit.rows, slice):
            table = _with_stored_index(table).filter(edit.rows)
        arrow.parquet.write_table(table, file)

    @classmethod
    def _create(cls, file: BinaryIO, source: PointFile, edit: Edit) -> None:
        table = flat(source._converted(edit))
        native = {name: a.astype(a.dtype.newbyteorder("=")) for name, a in table.items()}
        _arrow().parquet.write_table(_arrow().table(native), file)


def _numbers(column: Any) -> Column:
    """With NaN for what is missing."""
    is_decimal = _arrow().types.is_decimal(column.type)
    return (column.cast("double") if is_decimal else column).to_numpy()


def _exact(column: Any) -> Column:
    """Python objects where NumPy would round a value, or invent one for what is missing."""
    types = _arrow().types
    if types.is_floating(column.type) or (
        types.is_primitive(column.type) and not column.null_count
    ):
        return column.to_numpy()
    return np.fromiter(column.to_pylist(), dtype=object, count=len(column))


def _with_stored_index(table: Any) -> Any:
    """pandas stores a regular index as a range, which no longer fits once rows are dropped."""
    described = table.schema.pandas_metadata or {}
    for level, index in enumerate(described.get("index_columns", [])):
        if isinstance(index, dict) and index["kind"] == "range":
            field = described["index_columns"][level] = f"__index_level_{level}__"
            types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
            described["columns"].append({"name": index["name"], "field_name": field, **types})
            values = np.arange(index["start"], index["stop"], index["step"], dtype=np.int64)
            metadata = {**table.schema.metadata, b"pandas": json.dumps(described)}
            table = table.append_column(field, [values]).replace_schema_metadata(metadata)
    return table


def _arrow() -> Any:
    with needs("io"):
        import pyarrow.parquet
    return pyarrow
