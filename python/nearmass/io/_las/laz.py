"""The chunks of a LAZ file, each of which is compressed on its own."""

import struct
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import BinaryIO

import numpy as np

from ..._convert import how
from ..._core import LazCodec
from .._edit import BLOCK_ROWS, Block
from .._store import Store, check_count
from .._tables import Column
from .._threads import thread_count
from .header import Header

KIND = (b"laszip encoded", 22204)

_UNCHUNKED, _LAYERED = 1, 3
_CHUNK_ROWS = 50_000
# A description ends with the type, size and version of each item of a record.
_ITEMS_START = 34
_WAVE_PACKET = struct.pack("<2H", 9, 29)


class Chunks:
    """Where the chunks lie, checked against the header. `rows` and `places` end with the ends."""

    def __init__(self, store: Store, header: Header, description: bytes, end: int) -> None:
        self._store, self.description = store, description
        self._count, self._size = header.count, header["point_size"]
        codec, start = LazCodec(description), header["points_start"]
        if codec.record_size != self._size:
            raise ValueError(
                f"its points have {self._size} bytes, but are compressed as {codec.record_size}"
            )
        if description[0] == _UNCHUNKED or (not self._count and end <= start + 8):
            self.rows, self.places = (
                ([0, self._count], [start, end]) if end > start + 8 else ([0], [])
            )
            check_count(self._count, self.rows[-1])
            return
        table = self._read_table(codec, start, end)
        self.places = list(accumulate((size for _, size in table), initial=start + 8))
        self.rows = list(accumulate((codec.chunk_size or count for count, _ in table), initial=0))
        if table and codec.chunk_size:
            self.rows[-1] = self.rows[-2] + self._last_count(codec.chunk_size)
        check_count(self._count, self.rows[-1])

    def _read_table(self, codec: LazCodec, start: int, end: int) -> list[tuple[int, int]]:
        store = self._store
        store.check_reaches(start + 8, "its points")
        (place,) = struct.unpack("<q", store.read(start, start + 8))
        if place == -1:  # A writer that could not seek put it last.
            (place,) = struct.unpack("<q", store.read(store.size - 8, store.size))
        store.check_reaches(place + 8, f"its {self._count} points")
        if not start + 8 <= place <= end - 8:
            raise ValueError(
                f"it was not finished: its table of chunks claims byte {place}, "
                f"but its points lie between {start} and {end}"
            )
        room = place - start - 8
        (count,) = struct.unpack("<I", store.read(place + 4, place + 8))
        if count > (most := 1 + room // self._size):
            raise ValueError(f"it counts {count} chunks of points, but has room for {most} at most")
        table = codec.read_table(store.read(place, min(end, place + 64 + 16 * count)))
        if (total := sum(size for _, size in table)) != room:
            raise ValueError(f"its {count} chunks count {total} bytes, but its points take {room}")
        while table and table[-1][1] < self._size:  # Some writers end with an empty chunk.
            table.pop()
        return table

    def _last_count(self, chunk_size: int) -> int:
        """The table gives no count for the last of its equal chunks."""
        start, stop = self.places[-2:]
        if self.description[0] == _LAYERED:
            stated = self._store.read(start + self._size, start + self._size + 4)
            return int.from_bytes(stated, "little")
        rest = self._count - self.rows[-2]
        if 0 < rest <= chunk_size and self._count <= BLOCK_ROWS:
            return rest  # Reading the one block will show.
        chunk = self._store.read(start, stop), rest if 0 < rest <= chunk_size else 0
        return len(LazCodec(self.description).decompress([chunk], how(1))) // self._size

    def read(self, start: int, stop: int, n_jobs: int | None) -> Iterator[Block]:
        codec, rows, places = LazCodec(self.description), self.rows, self.places
        first, end = bisect_right(rows, start) - 1, bisect_left(rows, stop)
        while first < end:
            last = min(bisect_left(rows, rows[first] + _batch_rows(n_jobs)), end)
            chunks = [
                (self._store.read(places[at], places[at + 1]), rows[at + 1] - rows[at])
                for at in range(first, last)
                if rows[at + 1] > rows[at]
            ]
            records = codec.decompress(chunks, how(n_jobs)).reshape(-1, self._size)
            if surplus := len(records) - (rows[last] - rows[first]):
                raise ValueError(
                    "its count is wrong, or its points are damaged: its header promises "
                    f"{self._count} points, but it holds {self._count + surplus}"
                )
            for at in range(0, len(records), BLOCK_ROWS):
                part = records[at : at + BLOCK_ROWS]
                yield Block(rows[first] + at, rows[first] + at + len(part), part)
            first = last


def codec_for(header: Header, extra_bytes: int, old: bytes | None) -> LazCodec:
    """The input's own way of compressing where that still fits, so that its record stays."""
    if old is not None and old[0] != _UNCHUNKED:
        codec, has_index = _portable(old), struct.unpack_from("<q", old, 16)[0] > 0
        is_bounded = codec.chunk_size is not None and codec.chunk_size <= BLOCK_ROWS
        if codec.record_size == header["point_size"] and is_bounded and not has_index:
            return codec
    return _portable(LazCodec.for_format(header.point_format, extra_bytes).description())


def _portable(description: bytes) -> LazCodec:
    """The crate calls the one coding of old waveform packets version 2, which LASzip refuses."""
    head, items = description[:_ITEMS_START], description[_ITEMS_START:]
    return LazCodec(head + items.replace(_WAVE_PACKET + b"\2\0", _WAVE_PACKET + b"\1\0"))


class Compressor:
    """Writes records as chunks, and then their table."""

    def __init__(self, file: BinaryIO, codec: LazCodec, n_jobs: int | None) -> None:
        self._file, self._codec, self._n_jobs = file, codec, n_jobs
        self._start = file.tell()
        self._sizes: list[int] = []
        self._waiting = [np.empty((0, codec.record_size), np.uint8)]
        file.write(bytes(8))

    def write(self, records: Column) -> None:
        self._waiting.append(records)
        count = sum(map(len, self._waiting))
        if count >= _batch_rows(self._n_jobs):
            self._compress(count - count % (self._codec.chunk_size or 1))

    def finish(self) -> None:
        self._compress(sum(map(len, self._waiting)))
        file, table_start = self._file, self._file.tell()
        file.write(self._codec.write_table(self._sizes))
        end = file.tell()
        file.seek(self._start)
        file.write(struct.pack("<q", table_start))
        file.seek(end)

    def _compress(self, count: int) -> None:
        records = np.concatenate(self._waiting)
        chunks = self._codec.compress(records[:count].reshape(-1), how(self._n_jobs))
        self._file.writelines(chunks)
        self._sizes += map(len, chunks)
        self._waiting = [records[count:].copy()]


def _batch_rows(n_jobs: int | None) -> int:
    """A block's worth of rows, in the same number of chunks for each thread."""
    one_each = thread_count(n_jobs) * _CHUNK_ROWS
    return one_each * -(-BLOCK_ROWS // one_each)
