"""NumPy's `.npy`: records with named fields, or a plain (n, d) array."""

import ast
import io
import struct
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from ._columns import positions, would_pass_for_an_axis
from ._conversion import Conversion
from ._edit import BLOCK_ROWS, Block, Edit
from ._reader import fixed_blocks
from ._source import Source
from ._store import BLOCK_BYTES, Store
from ._tables import Table, as_bytes, fields_of, records_of, widened

_LONGEST_HEADER = 1 << 20


class NpySource(Source):
    """A block holds the bytes of each row, also where the file stores one column after another."""

    def __init__(self, store: Store, wanted: Sequence[str] | None, n_jobs: int | None) -> None:
        super().__init__(store, n_jobs)
        shape, is_fortran, self._dtype, self._offset = _read_header(store)
        self._is_plain = self._dtype.names is None
        if len(shape) != (2 if self._is_plain else 1) or min(shape) < 0:
            raise ValueError(f"it must hold an (n, d) array or n records, got {shape}")
        self.count, self._width = shape[0], shape[1] if self._is_plain else 1
        self._is_by_column = is_fortran and self._is_plain
        self._row_bytes = self._width * self._dtype.itemsize
        if self._dtype.hasobject or not 0 < self._row_bytes <= max(store.size, BLOCK_BYTES):
            raise ValueError(f"it must hold numbers, got the shape {shape} of {self._dtype}")
        store.check_rows(self.count, self._row_bytes, self._offset, store.size, pad=b"")
        self._choose(self._dtype.names or positions(self._width), wanted)
        self._check_numbers()

    def _starts(self) -> Sequence[int]:
        return range(self.count)

    def _read(self, start: int, stop: int) -> Iterator[Block]:
        if not self._is_by_column:
            yield from fixed_blocks(self._store, self._offset, self._row_bytes, start, stop)
            return
        size, step = self._dtype.itemsize, max(min(BLOCK_ROWS, BLOCK_BYTES // self._row_bytes), 1)
        tops = range(
            self._offset, self._offset + self.count * self._row_bytes, self.count * size or 1
        )
        for first in range(start, stop, step):
            last = min(first + step, stop)
            parts = (self._store.view(top + first * size, top + last * size) for top in tops)
            columns = [np.frombuffer(part, np.uint8).reshape(-1, size) for part in parts]
            yield Block(first, last, np.hstack(columns))

    def _table(self, block: Block | None) -> Table:
        rows = np.empty((0, self._row_bytes), np.uint8) if block is None else block.data
        values = rows.view(self._dtype)
        if self._is_plain:
            return dict(zip(self.names, values.T, strict=True))
        return fields_of(values[:, 0])

    def _rewrite(self, file: BinaryIO, edit: Edit) -> None:
        dtype = self._dtype
        holds_any = dtype.kind == "f" and dtype.itemsize >= 4
        holds_these = all(np.can_cast(column.dtype, dtype) for column in edit.added.values())
        if not self._is_plain:
            self._rewrite_records(file, edit)
        elif (holds_any or holds_these) and not would_pass_for_an_axis(self._width, edit.added):
            self._rewrite_array(file, edit)
        else:
            create(file, Conversion(self, edit))

    def _rewrite_records(self, file: BinaryIO, edit: Edit) -> None:
        old = npy.dtype_to_descr(self._dtype)
        fields = [(edit.renamed.get(name, name), *rest) for name, *rest in old]
        fields += [(name, column.dtype.str) for name, column in edit.added.items()]
        self._copy_header(file, edit, fields, (edit.kept,))
        for block, changes in edit.walk(self._blocks()):
            file.write(changes._kept(widened(block.data, dict(changes.columns), "|")).data)

    def _rewrite_array(self, file: BinaryIO, edit: Edit) -> None:
        dtype, width = self._dtype, self._width + len(edit.added)
        self._copy_header(file, edit, dtype.str, (edit.kept, width))
        offset, written = file.tell(), 0
        for block, changes in edit.walk(self._blocks()):
            added = {name: column.astype(dtype) for name, column in changes.columns.items()}
            rows = changes._kept(widened(block.data, added, "|"))
            if self._is_by_column:
                for place, column in enumerate(rows.view(dtype).T):
                    file.seek(offset + (place * edit.kept + written) * dtype.itemsize)
                    file.write(column.tobytes())
            else:
                file.write(rows.data)
            written += len(rows)

    def _copy_header(self, file: BinaryIO, edit: Edit, types: Any, shape: tuple[int, ...]) -> None:
        if edit.added or edit.kept != self.count:
            file.write(_header(types, shape, self._is_by_column))
        else:
            self._store.copy_to(file, 0, self._offset)


def create(file: BinaryIO, conversion: Conversion) -> None:
    """Writes records, with each column of text as wide as its longest cell."""
    widths = {name: 1 for name, column in conversion.sample.items() if column.dtype == object}
    for table in conversion.preview() if widths else ():
        for name in widths:
            if not all(isinstance(cell, str) for cell in table[name]):
                raise ValueError(f"NPY cannot hold the column {name!r}: write .parquet")
            widths[name] = max([widths[name], *map(len, table[name])])

    def records(table: Table) -> Any:
        return records_of(table | {name: table[name].astype(f"U{n}") for name, n in widths.items()})

    types = npy.dtype_to_descr(records(conversion.sample).dtype)
    file.write(_header(types, (conversion.edit.kept,), False))
    for table in conversion.tables():
        file.write(as_bytes(records(table)).data)


def _read_header(store: Store) -> tuple[tuple[int, ...], bool, np.dtype[Any], int]:
    """The shape, whether the order is Fortran's, the type, and where the values begin."""
    head = io.BytesIO(store.read(0, _LONGEST_HEADER))
    major, _ = npy.read_magic(head)
    if major < 3:
        read = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
        return *read(head, _LONGEST_HEADER), head.tell()
    # NumPy has no public reader for the header of version 3, which is that of 2 in UTF-8.
    (size,) = struct.unpack("<I", head.read(4))
    store.check_reaches(head.tell() + size, "its header")
    header = ast.literal_eval(head.read(size).decode())
    dtype = npy.descr_to_dtype(header["descr"])
    return header["shape"], header["fortran_order"], dtype, head.tell()


def _header(types: Any, shape: tuple[int, ...], is_fortran: bool) -> bytes:
    # With escapes for all but ASCII, any name fits the versions that every NumPy reads.
    text = ascii({"descr": types, "fortran_order": is_fortran, "shape": tuple(map(int, shape))})
    major, length = (1, struct.Struct("<H")) if len(text) < 65_000 else (2, struct.Struct("<I"))
    padding = -(npy.MAGIC_LEN + length.size + len(text) + 1) % npy.ARRAY_ALIGN
    content = f"{text}{' ' * padding}\n".encode()
    return npy.magic(major, 0) + length.pack(len(content)) + content
