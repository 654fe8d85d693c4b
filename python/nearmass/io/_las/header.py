"""The header and the variable-length records, kept as the bytes that they are."""

import struct
from dataclasses import dataclass
from typing import Any

from .._store import Store, check_count

# The offset and layout of the fields that we read or correct.
_FIELDS = {
    "encoding": (6, "H"),
    "version": (24, "2B"),
    "system": (26, "32s"),
    "software": (58, "32s"),
    "date": (90, "2H"),
    "header_size": (94, "H"),
    "points_start": (96, "I"),
    "record_count": (100, "I"),
    "format": (104, "B"),
    "point_size": (105, "H"),
    "legacy_count": (107, "I"),
    "legacy_by_return": (111, "5I"),
    "scales": (131, "3d"),
    "offsets": (155, "3d"),
    "bounds": (179, "6d"),
    "waveforms_start": (227, "Q"),
    "extended_start": (235, "Q"),
    "extended_count": (243, "I"),
    "count": (247, "Q"),
    "by_return": (255, "15Q"),
    "last_and_first_time": (375, "2d"),
}
SIZE_1_0, SIZE_1_3, SIZE_1_4, SIZE_1_5 = 227, 235, 375, 393
STANDARD_POINT_SIZES = (20, 28, 26, 34, 57, 63, 30, 36, 38, 59, 67)
COMPRESSED_BIT, WAVEFORMS_INSIDE_BIT, WKT_BIT = 0x80, 0x02, 0x10

_RECORD = struct.Struct("<2s16sHH32s")
_EXTENDED_RECORD = struct.Struct("<2s16sHQ32s")


class Header:
    """The public header block. `header[field]` reads or writes one of its fields."""

    def __init__(self, content: bytes) -> None:
        self.content = bytearray(content)

    def __getitem__(self, field: str) -> Any:
        offset, layout = _FIELDS[field]
        values = struct.unpack_from(f"<{layout}", self.content, offset)
        return values[0] if len(values) == 1 else values

    def __setitem__(self, field: str, value: Any) -> None:
        offset, layout = _FIELDS[field]
        values = [value] if isinstance(value, int | bytes) else value
        struct.pack_into(f"<{layout}", self.content, offset, *values)

    @property
    def is_extended(self) -> bool:
        return self["version"] >= (1, 4) and len(self.content) >= SIZE_1_4

    @property
    def waveforms_start(self) -> int:
        has_field = self["version"] >= (1, 3) and len(self.content) >= SIZE_1_3
        return self["waveforms_start"] if has_field else 0

    @property
    def point_format(self) -> int:
        return self["format"] & 0x3F

    @property
    def is_compressed(self) -> bool:
        return self["format"] != self.point_format

    @property
    def count(self) -> int:
        legacy = self["legacy_count"]
        count = self["count"] if self.is_extended else legacy
        if legacy and count and legacy != count % 2**32:
            raise ValueError(f"its header has two counts of the points, {legacy} and {count}")
        return count or legacy


@dataclass(frozen=True)
class Record:
    """A variable-length record."""

    reserved: bytes
    user: bytes
    number: int
    description: bytes
    payload: bytes

    @property
    def kind(self) -> tuple[bytes, int]:
        return self.user.partition(b"\0")[0], self.number

    def __bytes__(self) -> bytes:
        if len(self.payload) >= 2**16:
            raise ValueError(f"a record can hold 65535 bytes, not {len(self.payload)}")
        size = len(self.payload)
        head = _RECORD.pack(self.reserved, self.user, self.number, size, self.description)
        return head + self.payload


@dataclass(frozen=True)
class ExtendedRecord:
    """A record after the points. It can be huge, so it stays in the file."""

    kind: tuple[bytes, int]
    start: int
    stop: int

    def payload(self, store: Store) -> bytes:
        return store.read(self.start + _EXTENDED_RECORD.size, self.stop)


def read_header(store: Store) -> Header:
    if store.read(0, 4) != b"LASF":
        raise ValueError("it has no LAS header")
    store.check_reaches(SIZE_1_0, "its header")
    size = Header(store.read(0, SIZE_1_0))["header_size"]
    store.check_reaches(size, "its header")
    header = Header(store.read(0, max(size, SIZE_1_0)))
    if not SIZE_1_0 <= size <= header["points_start"]:
        raise ValueError(
            f"its header claims {size} bytes, and that the points begin at {header['points_start']}"
        )
    store.check_reaches(header["points_start"], "the records before its points")
    if header["version"][0] != 1 or header.point_format >= len(STANDARD_POINT_SIZES):
        version = ".".join(map(str, header["version"]))
        raise ValueError(f"LAS {version} with point format {header.point_format} is unknown")
    if header["point_size"] < (least := STANDARD_POINT_SIZES[header.point_format]):
        raise ValueError(f"its points claim {header['point_size']} bytes, but need {least}")
    return header


def read_records(store: Store, header: Header) -> tuple[list[Record], int]:
    """The records before the points, and where they end."""
    at, end, promised = len(header.content), header["points_start"], header["record_count"]
    if promised > (room := (end - at) // _RECORD.size):
        raise ValueError(f"its header counts {promised} records, but has room for {room} at most")
    records: list[Record] = []
    while len(records) < promised and at + _RECORD.size <= end:
        reserved, user, number, size, text = _RECORD.unpack(store.read(at, at + _RECORD.size))
        start, at = at + _RECORD.size, at + _RECORD.size + size
        if at > end:
            raise ValueError(f"a record should reach byte {at}, but its points begin at {end}")
        records.append(Record(reserved, user, number, text, store.read(start, at)))
    check_count(promised, len(records), "variable-length records")
    return records, at


def read_extended_records(store: Store, header: Header) -> list[ExtendedRecord]:
    """The records after the points, in the order of the file."""
    records: list[ExtendedRecord] = []
    if header.is_extended and (promised := header["extended_count"]):
        at = header["extended_start"]
        store.check_reaches(at + promised * _EXTENDED_RECORD.size, f"its {promised} last records")
        for _ in range(promised):
            records.append(_extended_record(store, header, at))
            at = records[-1].stop
    waveforms = header.waveforms_start
    is_listed = any(record.start == waveforms for record in records)
    # Some writers forget the flag, and others leave a place where there is no record.
    is_there = store.read(waveforms + 2, waveforms + 11) == b"LASF_Spec"
    is_flagged = header["encoding"] & WAVEFORMS_INSIDE_BIT
    if (is_flagged or is_there) and waveforms >= header["points_start"] and not is_listed:
        records.append(_extended_record(store, header, waveforms))
    return sorted(records, key=lambda record: record.start)


def _extended_record(store: Store, header: Header, start: int) -> ExtendedRecord:
    if start < header["points_start"]:
        raise ValueError(
            f"a last record claims byte {start}, but its points begin at {header['points_start']}"
        )
    end_of_head = start + _EXTENDED_RECORD.size
    store.check_reaches(end_of_head, "a record after its points")
    _, user, number, size, _ = _EXTENDED_RECORD.unpack(store.read(start, end_of_head))
    store.check_reaches(end_of_head + size, "a record after its points")
    return ExtendedRecord((user.partition(b"\0")[0], number), start, end_of_head + size)
