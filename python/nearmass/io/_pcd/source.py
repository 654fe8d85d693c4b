"""Reads PCD, and copies it with new fields after the old ones."""

import struct
from collections.abc import Iterator, Sequence
from typing import BinaryIO

import lzf
import numpy as np

from .._columns import distinct
from .._declared import DeclaredText
from .._edit import BLOCK_ROWS, Block, Changes, Edit
from .._lines import LineIndex, Lines, append_words
from .._reader import fixed_blocks
from .._source import Source
from .._store import Store, check_count
from .._tables import Column, Table, as_bytes, fields_of, numeric, widened
from .._words import Words
from .header import PADDING, Header

_SIZES = struct.Struct("<2I")
# Three bytes of LZF give 264 at most.
_BEST_RATIO = 88
# The bytes of a packed colour.
_CHANNELS = {"red": 2, "green": 1, "blue": 0, "alpha": 3}


def open_pcd(store: Store, wanted: Sequence[str] | None, n_jobs: int | None) -> Source:
    header = Header(store)
    if header.encoding == "ascii":
        return _TextPcd(store, header, wanted, n_jobs)
    return (_BinaryPcd if header.encoding == "binary" else _PackedPcd)(
        store, header, wanted, n_jobs
    )


class _Pcd(Source):
    def __init__(
        self, store: Store, header: Header, wanted: Sequence[str] | None, n_jobs: int | None
    ) -> None:
        super().__init__(store, n_jobs)
        self._header, self.count = header, header.count
        # The places among the fields of those that are no padding.
        self._fields = [
            place
            for place, name in enumerate(header.names)
            if name != PADDING and header.types[place].itemsize
        ]
        self._end = self._find_end()
        self._choose(distinct([header.names[place] for place in self._fields]), wanted)
        self._check_numbers()
        self.viewpoint = header.viewpoint if self.columns == ["x", "y", "z"] else None

    def _find_end(self) -> int:
        """Checks the data against the header, and returns where they end."""
        raise NotImplementedError

    def _write_points(self, file: BinaryIO, edit: Edit) -> None:
        raise NotImplementedError

    def _rewrite(self, file: BinaryIO, edit: Edit) -> None:
        file.write(self._header.edited(edit.kept, edit.renamed, numeric(edit.added, "PCD")))
        self._write_points(file, edit)
        self._store.copy_to(file, self._end, self._store.size)

    def _changed_table(self, block: Block | None, changes: Changes) -> tuple[Table, Changes]:
        """As a float, a packed colour is a meaningless number or NaN. So it is unpacked."""
        table: Table = {}
        for name, column in self._table(block).items():
            if name in ("rgb", "rgba") and column.ndim == 1 and "red" not in (*self.names, *table):
                channels = as_bytes(self._packed(column))
                table |= {new: channels[:, at] for new, at in _CHANNELS.items()}
            else:
                table[name] = column
        return table, changes

    def _packed(self, colours: Column) -> Column:
        return colours if colours.itemsize == 4 else colours.astype("<u4")


class _BinaryPcd(_Pcd):
    """A block holds the bytes of each point."""

    def _find_end(self) -> int:
        start, size = self._header.size, self._header.row_bytes
        # PCL fills the file up with zeros.
        self._store.check_rows(self.count, size, start, self._store.size, pad=b"\0")
        return start + self.count * size

    def _starts(self) -> Sequence[int]:
        return range(self.count)

    def _read(self, start: int, stop: int) -> Iterator[Block]:
        return fixed_blocks(self._store, self._header.size, self._header.row_bytes, start, stop)

    def _table(self, block: Block | None) -> Table:
        dtype = np.dtype([("", dtype) for dtype in self._header.types])
        records = np.empty(0, dtype) if block is None else block.data.view(dtype)[:, 0]
        columns = list(fields_of(records).values())
        return {name: columns[at] for name, at in zip(self.names, self._fields, strict=True)}

    def _write_points(self, file: BinaryIO, edit: Edit) -> None:
        for block, changes in edit.walk(self._blocks()):
            added = numeric(dict(changes.columns), "PCD")
            file.write(changes._kept(widened(block.data, added, "<")).data)


class _PackedPcd(_Pcd):
    """One LZF stream of one field after another. A block holds an array for each stored field."""

    _holds_blocks = True

    def _find_end(self) -> int:
        store, header = self._store, self._header
        self._stored, self._packed_bytes, self._plain_bytes = self._fields, 0, 0
        if not self.count and store.size == header.size:
            return store.size
        start = header.size + _SIZES.size
        store.check_reaches(start, "the sizes of its data")
        self._packed_bytes, self._plain_bytes = _SIZES.unpack(store.read(header.size, start))
        end = start + self._packed_bytes
        store.check_reaches(end, f"its {self.count} points")
        # PCL stores no padding, but other writers do.
        if self._plain_bytes == self.count * header.row_bytes:
            self._stored = list(range(len(header.types)))
        size = sum(header.types[place].itemsize for place in self._stored)
        check_count(self.count, self._plain_bytes // max(size, 1))
        if self._plain_bytes > min(self.count * size, _BEST_RATIO * self._packed_bytes):
            raise ValueError(f"its {self._packed_bytes} bytes cannot unpack to {self._plain_bytes}")
        return end

    def _starts(self) -> Sequence[int]:
        return [0]

    def _decoded_bytes(self) -> int:
        return self._packed_bytes + self._plain_bytes

    def _read(self, start: int, stop: int) -> Iterator[Block]:
        if start == stop:
            return
        stream = self._store.read(self._end - self._packed_bytes, self._end)
        try:
            content = lzf.decompress(stream, self._plain_bytes)
        except ValueError:
            content = None
        if content is None or len(content) != self._plain_bytes:
            raise ValueError(f"its data are damaged: they do not give {self._plain_bytes} bytes")
        fields, at = {}, 0
        for place in self._stored:
            dtype = self._header.types[place]
            values = np.frombuffer(content, dtype.base, self.count * _length(dtype), at)
            fields[place], at = values.reshape(self.count, *dtype.shape), at + values.nbytes
        for first in range(start, stop, BLOCK_ROWS):
            last = min(first + BLOCK_ROWS, stop)
            yield Block(first, last, {place: a[first:last] for place, a in fields.items()})

    def _table(self, block: Block | None) -> Table:
        return {
            name: np.empty(0, self._header.types[at]) if block is None else block.data[at]
            for name, at in zip(self.names, self._fields, strict=True)
        }

    def _write_points(self, file: BinaryIO, edit: Edit) -> None:
        # Streams of LZF can be joined, so unless rows go, the old one stays as it is.
        is_whole = edit.kept == self.count
        old = [] if is_whole else self._stored
        pieces: list[list[bytes]] = [[] for _ in range(len(old) + len(edit.added))]
        plain_bytes = self._plain_bytes if is_whole else 0
        for block, changes in edit.walk(self._blocks()):
            added = numeric(dict(changes.columns), "PCD").values()
            for parts, column in zip(pieces, [*map(block.data.get, old), *added], strict=True):
                plain = changes._kept(column).astype(column.dtype.newbyteorder("<")).tobytes()
                parts.append(lzf.compress(plain, len(plain) * 17 // 16 + 64) if plain else b"")
                plain_bytes += len(plain)
        reused = self._packed_bytes if is_whole else 0
        packed_bytes = reused + sum(len(part) for parts in pieces for part in parts)
        if max(plain_bytes, packed_bytes) >= 2**32:
            raise ValueError("compressed PCD holds 4 GB at most: write .ply")
        file.write(_SIZES.pack(packed_bytes, plain_bytes))
        self._store.copy_to(file, self._end - reused, self._end)
        file.writelines(part for parts in pieces for part in parts)


class _TextPcd(DeclaredText, _Pcd):
    def _find_end(self) -> int:
        header = self._header
        self._declared = [header.types[place].base for place in self._fields]
        self._index = LineIndex(self._store, header.size, len(header.lines) + 1)
        check_count(self.count, self._index.count)
        return self._index.stop

    def _parse(self, lines: Lines, places: Sequence[int]) -> list[Column]:
        words, types = Words(lines), self._header.types
        # Writers differ in whether text has values for the padding.
        has_padding = (words.left > sum(_length(types[at]) for at in self._fields)).any()
        firsts = {
            at: words.skip(_length(dtype))
            for at, dtype in enumerate(types)
            if has_padding or at in self._fields
        }
        words.finish()
        columns = []
        for at in (self._fields[place] for place in places):
            dtype = types[at]
            cells = firsts[at][:, None] + np.arange(*dtype.shape) if dtype.shape else firsts[at]
            columns.append(words.numbers(cells, dtype.base))
        return columns

    def _packed(self, colours: Column) -> Column:
        """PCL writes a colour's bits as a whole number; it once wrote them as a tiny float."""
        with np.errstate(all="ignore"):
            numbers, floats = colours.astype(np.float64), colours.astype("<f4")
            is_whole = (numbers >= -(2**31)) & (numbers < 2**32) & (numbers % 1 == 0)
            return np.where(is_whole, numbers.astype(np.int64).astype("<u4"), floats.view("<u4"))

    def _write_points(self, file: BinaryIO, edit: Edit) -> None:
        append_words(file, edit, self._blocks(), self.n_jobs)


def _length(dtype: np.dtype[np.generic]) -> int:
    return dtype.itemsize // dtype.base.itemsize
