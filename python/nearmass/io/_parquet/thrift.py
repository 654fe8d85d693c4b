"""Thrift's compact protocol, in which Parquet keeps its footer.

A structure is a dict from field numbers to (type, value), so unknown fields come back as they were.
"""

from typing import Any

type Struct = dict[int, tuple[int, Any]]

TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, SET, _MAP, STRUCT = range(1, 13)
_FIXED_SIZES = {TRUE: 1, FALSE: 1, BYTE: 1, DOUBLE: 8}


def decode(content: bytes) -> Struct:
    return _Decoder(content).value(STRUCT)


def encode(fields: Struct) -> bytes:
    parts, last = [], 0
    for number, (kind, value) in sorted(fields.items()):
        step = number - last
        parts.append(
            bytes([step << 4 | kind]) if 0 < step < 16 else bytes([kind]) + _signed(number)
        )
        if kind not in (TRUE, FALSE):  # In a structure the type says it all.
            parts.append(_encoded(kind, value))
        last = number
    return b"".join(parts) + b"\0"


def _encoded(kind: int, value: Any) -> bytes:
    if kind in (I16, I32, I64):
        return _signed(value)
    if kind == BINARY:
        return _unsigned(len(value)) + value
    if kind in (LIST, SET):
        item_kind, items = value
        head = bytes([min(len(items), 15) << 4 | item_kind])
        size = _unsigned(len(items)) if len(items) >= 15 else b""
        return head + size + b"".join(_encoded(item_kind, item) for item in items)
    return encode(value) if kind == STRUCT else value


def _signed(number: int) -> bytes:
    return _unsigned(2 * number if number >= 0 else -2 * number - 1)


def _unsigned(number: int) -> bytes:
    digits = bytearray()
    while number >= 0x80:
        digits.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*digits, number])


class _Decoder:
    def __init__(self, content: bytes) -> None:
        self._content, self._at = content, 0

    def value(self, kind: int) -> Any:
        if kind in (I16, I32, I64):
            number = self._unsigned()
            return -(number + 1) // 2 if number % 2 else number // 2
        if kind == BINARY:
            return self._take(self._unsigned())
        if kind in (LIST, SET):
            size, item_kind = divmod(self._take(1)[0], 16)
            size = self._unsigned() if size == 15 else size
            return item_kind, [self.value(item_kind) for _ in range(size)]
        return self._struct() if kind == STRUCT else self._take(_FIXED_SIZES[kind])

    def _struct(self) -> Struct:
        fields: Struct = {}
        number = 0
        while head := self._take(1)[0]:
            step, kind = divmod(head, 16)
            number = number + step if step else self.value(I16)
            fields[number] = kind, None if kind in (TRUE, FALSE) else self.value(kind)
        return fields

    def _unsigned(self) -> int:
        number = 0
        for shift in range(0, 70, 7):
            digit = self._take(1)[0]
            number |= (digit & 0x7F) << shift
            if digit < 0x80:
                return number
        raise ValueError("its footer holds an endless number")

    def _take(self, size: int) -> bytes:
        start, self._at = self._at, self._at + size
        if self._at > len(self._content):
            raise ValueError(f"its footer has {len(self._content)} bytes, but needs {self._at}")
        return self._content[start : self._at]
