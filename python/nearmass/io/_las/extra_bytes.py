"""The fields that follow the standard ones in a point's record, and their descriptions."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._tables import Column, Table
from .header import Record

KIND = (b"LASF_Spec", 4)
# laspy's name for the bytes that the first record of descriptions leaves out.
UNDESCRIBED = "ExtraBytes"

_SIZE = 192
_NAME = slice(4, 36)
_TYPES = ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8")
_RANGE_BITS, _SCALE_BIT, _OFFSET_BIT = 0x06, 0x08, 0x10


@dataclass(frozen=True)
class Field:
    description: bytes
    start: int
    """Where it lies in a point's record."""

    @property
    def name(self) -> str:
        return self.description[_NAME].partition(b"\0")[0].decode("utf-8", "surrogateescape")

    @property
    def dtype(self) -> np.dtype[Any]:
        number, options = self.description[2:4]
        if number > 3 * len(_TYPES):
            raise ValueError(f"its field {self.name!r} has the unknown type {number}")
        if number == 0:  # Bytes without a type, whose count is in the options.
            return np.dtype((np.uint8, (options,)))
        more, kind = divmod(number - 1, len(_TYPES))
        return np.dtype((f"<{_TYPES[kind]}", (1 + more,) if more else ()))

    @property
    def stop(self) -> int:
        return self.start + self.dtype.itemsize

    @property
    def is_scaled(self) -> bool:
        number, options = self.description[2:4]
        return number != 0 and bool(options & (_SCALE_BIT | _OFFSET_BIT))

    def stored(self, records: Column) -> Column:
        values = records[:, self.start : self.stop].view(self.dtype.base)
        return values if self.dtype.shape else values[:, 0]

    def values(self, records: Column) -> Column:
        stored, options = self.stored(records), self.description[3]
        if not self.is_scaled:
            return stored
        figures = np.frombuffer(self.description, "<f8", 6, 112).reshape(2, 3)
        scales, offsets = figures[:, : stored.shape[1]] if stored.ndim == 2 else figures[:, 0]
        scaled = stored * (scales if options & _SCALE_BIT else np.float64(1))
        return scaled + (offsets if options & _OFFSET_BIT else 0)


class ExtraBytes:
    """All bytes of a record from `start` to `stop`, as fields."""

    def __init__(self, records: Sequence[Record], start: int, stop: int) -> None:
        self.described: list[Field] = []
        self._end_of_first = start
        for number, record in enumerate(record for record in records if record.kind == KIND):
            fields = _fields(record.payload, start)
            end = fields[-1].stop if fields else start
            if end > stop:
                break  # It is left over from other points, or repeats an earlier record.
            self.described += fields
            start = end
            if number == 0:
                self._end_of_first = end
        self._undescribed = range(start, stop)
        self._has_later_records = self._end_of_first < start

    @property
    def names(self) -> list[str]:
        return [field.name for field in self.described] + [UNDESCRIBED] * bool(self._undescribed)

    def columns(self, records: Column) -> list[Column]:
        rest = records[:, self._undescribed.start :]
        return [field.values(records) for field in self.described] + [rest] * bool(rest.shape[1])

    def repeated(self, records: Column) -> Table:
        """laspy knows the fields of later records only as `ExtraBytes`. Once the descriptions are
        joined it would miss that column, so those bytes are stored under both names."""
        if not self._has_later_records or UNDESCRIBED in self.names:
            return {}
        later = records[:, self._end_of_first :]
        return {
            f"{UNDESCRIBED}{_suffix(at)}": later[:, at : at + 7] for at in _pieces(later.shape[1])
        }

    def records(
        self, records: Sequence[Record], renamed: Mapping[str, str], added: Table
    ) -> list[Record]:
        """A file's records, of which one describes the old fields and then the new ones."""
        descriptions = [
            _named(field.description, renamed[field.name])
            if field.name in renamed
            else field.description
            for field in self.described
        ]
        count = len(self._undescribed)
        name = renamed.get(UNDESCRIBED, UNDESCRIBED)
        for at in _pieces(count):
            descriptions.append(_describe(name + _suffix(at), np.empty((0, min(7, count - at)))))
        descriptions += [_describe(name, column) for name, column in added.items()]

        places = [place for place, record in enumerate(records) if record.kind == KIND]
        first = records[places[0]] if places else Record(b"", *KIND, b"Extra Bytes Record", b"")
        others = [record for record in records if record.kind != KIND]
        place = places[0] if places else len(others)
        return [*others[:place], replace(first, payload=b"".join(descriptions)), *others[place:]]


def without_ranges(record: Record) -> Record:
    """A field need not state its least and greatest value, which dropped points may have held."""
    if record.kind != KIND:
        return record
    payload = bytearray(record.payload)
    for at in range(0, len(payload) - _SIZE + 1, _SIZE):
        if payload[at + 2] and payload[at + 3] & _RANGE_BITS:
            payload[at + 3] &= ~_RANGE_BITS
            payload[at + 64 : at + 112] = bytes(48)
    return replace(record, payload=bytes(payload))


def _fields(payload: bytes, start: int) -> list[Field]:
    fields = []
    for at in range(0, len(payload) - _SIZE + 1, _SIZE):
        fields.append(Field(payload[at : at + _SIZE], start))
        start = fields[-1].stop
    return fields


def _pieces(count: int) -> range:
    """Bytes without a type go in sevens: laspy takes a larger count for the flags of a scale."""
    return range(0, count, 7)


def _suffix(at: int) -> str:
    return f"_{at}" if at else ""


def _describe(name: str, column: Column) -> bytes:
    """A column of numbers, or an (n, k) one of bytes."""
    if column.ndim == 1:
        number, options = 1 + _TYPES.index(column.dtype.str[1:]), 0
    else:
        number, options = (1, 0) if column.shape[1] == 1 else (0, column.shape[1])
    return _named(struct.pack("<2xBB188x", number, options), name)


def _named(description: bytes, name: str) -> bytes:
    encoded = name.encode("utf-8", "surrogateescape")
    if len(encoded) > 32:
        raise ValueError(f"LAS holds names of up to 32 bytes, so not {name!r}")
    return description[: _NAME.start] + encoded.ljust(32, b"\0") + description[_NAME.stop :]
