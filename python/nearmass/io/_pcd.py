"""PCD, through pypcd4."""

from __future__ import annotations

import io
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from .._extras import needs
from ._base import Column, Edit, PointFile, Table, check_count, fields_of, numeric, records_of

with needs("io"):
    from pypcd4 import Encoding, MetaData, PointCloud


class PcdFile(PointFile):
    def __init__(self, path: Path, columns: Sequence[str] | None) -> None:
        super().__init__(path, columns)
        before, data, body = path.read_bytes().partition(b"\nDATA")
        header = (before + b"\n").splitlines(keepends=True)
        if not any(line.startswith(b"FIELDS") for line in header):
            raise ValueError("it has no PCD header")
        self._comments = b"".join(line for line in header if line.startswith(b"#"))
        # pypcd4 takes no earlier version, and in text only single blanks between numbers.
        before = re.sub(rb"(?m)^VERSION 0?\.[56]\b", b"VERSION 0.7", before)
        if body.startswith(b" ascii"):
            body = b" " + b"\n".join(b" ".join(line.split()) for line in body.splitlines())
        cloud = PointCloud.from_fileobj(io.BufferedReader(io.BytesIO(before + data + body)))
        self._meta, self._records = cloud.metadata, np.atleast_1d(cloud.pc_data)
        check_count(self._meta.points, len(self._records))
        if self._meta.data == Encoding.BINARY_COMPRESSED and max(self._meta.count) > 1:
            self._records = _interleave_vectors(self._records, self._meta.count)
            self._meta = self._meta.derive(data=Encoding.BINARY)
        self._take_points(self.table(), columns)

    def table(self) -> Table:
        return fields_of(self._records)

    def _rewrite(self, file: BinaryIO, edit: Edit) -> None:
        old, added = self._meta, numeric(edit.added, "PCD")
        records = records_of(edit.apply(self.table()))
        fields = {name: getattr(old, name) + new for name, new in _fields(added).items()}
        fields["fields"] = (*(edit.renamed.get(name, name) for name in old.fields), *added)
        is_whole = len(records) == old.points
        size = {} if is_whole else {"points": len(records), "width": len(records), "height": 1}
        file.write(self._comments)
        _save(file, old.derive(**fields, **size), records)

    @classmethod
    def _create(cls, file: BinaryIO, source: PointFile, edit: Edit) -> None:
        table = numeric(source._converted(edit), "PCD")
        records = records_of(table, "<")
        meta = MetaData(
            **_fields(table), points=len(records), width=len(records), data=Encoding.BINARY
        )
        _save(file, meta, records)


def _fields(table: Table) -> dict[str, Any]:
    return {
        "fields": tuple(table),
        "size": tuple(column.itemsize for column in table.values()),
        "type": tuple(column.dtype.kind.upper() for column in table.values()),
        "count": (1,) * len(table),
    }


def _save(file: BinaryIO, meta: MetaData, records: Column) -> None:
    if meta.data == Encoding.ASCII:
        # pypcd4 would round to ten decimals.
        cells = zip(*(column.astype(bytes) for column in fields_of(records).values()), strict=True)
        file.write(meta.compose_header().encode())
        file.writelines(b" ".join(row) + b"\n" for row in cells)
    else:
        # Into a buffer, since pypcd4 starts again at byte 0 when the data do not compress.
        PointCloud(meta, records).save(buffer := io.BytesIO(), meta.data)
        file.write(buffer.getbuffer())


def _interleave_vectors(records: Column, counts: Sequence[int]) -> Column:
    """PCL compresses a vector field point by point; pypcd4 reads it component by component."""
    names, fixed = iter(records.dtype.names or ()), records.copy()
    for count in counts:
        parts = list(itertools.islice(names, count))
        vectors = np.concatenate([records[name] for name in parts]).reshape(-1, count)
        for name, column in zip(parts, vectors.T, strict=True):
            fixed[name] = column
    return fixed
