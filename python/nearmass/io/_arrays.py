"""NumPy's `.npy`, and Parquet through pyarrow."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from .._extras import needs
from ._base import Edit, PointFile, Table, fields_of, flat, records_of
from ._columns import positions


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
        table = {name: a.astype(str) if a.dtype == object else a for name, a in table.items()}
        np.save(file, records_of(table))


class ParquetFile(PointFile):
    def __init__(self, path: Path, columns: Sequence[str] | None) -> None:
        super().__init__(path, columns)
        with _arrow().parquet.ParquetFile(path) as file:
            self._table = file.read()
        self._take_points(self.table(), columns)

    def table(self) -> Table:
        pairs = zip(self._table.column_names, self._table.columns, strict=True)
        return {name: column.to_numpy() for name, column in pairs}

    def _rewrite(self, file: BinaryIO, edit: Edit) -> None:
        arrow, table = _arrow(), self._table
        if edit.renamed:
            table = table.rename_columns(edit.renamed).replace_schema_metadata(
                table.schema.metadata
            )
        for name, column in edit.added.items():
            table = table.append_column(name, arrow.array(column))
        arrow.parquet.write_table(
            table if isinstance(edit.rows, slice) else table.filter(edit.rows), file
        )

    @classmethod
    def _create(cls, file: BinaryIO, source: PointFile, edit: Edit) -> None:
        table = flat(source._converted(edit))
        native = {name: a.astype(a.dtype.newbyteorder("=")) for name, a in table.items()}
        _arrow().parquet.write_table(_arrow().table(native), file)


def _arrow() -> Any:
    with needs("io"):
        import pyarrow.parquet
    return pyarrow
