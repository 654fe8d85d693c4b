"""The header of a PLY file, which is edited line by line."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._store import Store
from .._tables import Table

TYPE_NAMES = {
    "i1": "char",
    "u1": "uchar",
    "i2": "short",
    "u2": "ushort",
    "i4": "int",
    "u4": "uint",
    "f4": "float",
    "f8": "double",
}
_TYPES = {name: code for code, name in TYPE_NAMES.items()} | {
    np.dtype(code).name: code for code in (*TYPE_NAMES, "i8", "u8", "f2")
}
_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_LONGEST = 4 << 20


@dataclass(frozen=True)
class Property:
    name: str
    dtype: np.dtype[Any]
    length_dtype: np.dtype[Any] | None
    """For a list, the type of the count before its items."""
    line: int


@dataclass
class Element:
    name: str
    count: int
    line: int
    properties: list[Property] = field(default_factory=list)

    @property
    def has_lists(self) -> bool:
        return any(one.length_dtype is not None for one in self.properties)

    @property
    def refers_to_points(self) -> bool:
        names = [one.name for one in self.properties]
        has_indices = any(re.fullmatch(r"vertex(_ind(ex|ices)|\d)", name) for name in names)
        is_known = self.name in ("face", "edge", "tristrips", "range_grid")
        return self.count > 0 and self.name != "vertex" and (is_known or has_indices)


class Header:
    def __init__(self, store: Store) -> None:
        head = store.read(0, 1 << 16)
        head = head if b"end_header" in head[:-10] else store.read(0, _LONGEST)
        # Binary data may begin with LF, so a header whose lines end in CR alone is taken as such.
        start = re.match(rb"(?:\xef\xbb\xbf)?ply[ \t]*(\r\n|\r|\n)", head, re.IGNORECASE)
        ending = rb"\r" if start and start[1] == b"\r" else rb"\r?\n"
        end = re.search(rb"[\r\n][ \t]*end_header[ \t]*(%b|\Z)" % ending, head)
        if start is None or end is None:
            raise ValueError("it has no whole PLY header")
        self.size, self.lines = end.end(), head[: end.end()].splitlines(keepends=True)
        self.order = ""
        self.elements: list[Element] = []
        for number, line in enumerate(self.lines):
            words = [word.decode("utf-8", "surrogateescape") for word in line.split()]
            try:
                self._take(words, number)
            except KeyError, IndexError, ValueError:
                text = " ".join(words)[:80]
                raise ValueError(f"line {number + 1} of its header is no PLY: {text!r}") from None
        vertices = [element for element in self.elements if element.name == "vertex"]
        if len(vertices) != 1 or not vertices[0].properties:
            raise ValueError("it has no vertices, or two kinds")
        self.vertices, self.is_text = vertices[0], self.order == "="

    def _take(self, words: list[str], line: int) -> None:
        match words:
            case ["format", name, *_]:
                self.order = _ORDERS[name]
            case ["element", name, count] if count.isdecimal() and self.order:
                self.elements.append(Element(name, int(count), line))
            case ["property", "list", length, kind, name] if _TYPES[length][0] != "f":
                listed = Property(name, self._type(kind), self._type(length), line)
                self.elements[-1].properties.append(listed)
            case ["property", kind, first, *rest]:
                single = Property(" ".join([first, *rest]), self._type(kind), None, line)
                self.elements[-1].properties.append(single)
            case ["element" | "property", *_]:
                raise ValueError

    def _type(self, name: str) -> np.dtype[Any]:
        return np.dtype(self.order + _TYPES[name])

    def edited(self, count: int, renamed: Mapping[str, str], added: Table) -> bytes:
        lines, vertices = self.lines.copy(), self.vertices
        if count != vertices.count:
            lines[vertices.line] = _with_last_word(lines[vertices.line], str(count))
            # PCL states the grid of an organised cloud, which becomes one row.
            sizes = {b"num_cols": count, b"num_rows": 1}
            for number, line in enumerate(lines):
                if match := re.match(rb"obj_info\s+(num_cols|num_rows)\s+\d+\s*$", line):
                    lines[number] = _with_last_word(line, str(sizes[match[1]]))
        for one in vertices.properties:
            if one.name in renamed:
                lines[one.line] = _with_last_word(lines[one.line], renamed[one.name])
        last = vertices.properties[-1].line
        newline = lines[last][len(lines[last].rstrip(b"\r\n")) :]
        lines[last] += declarations(added).replace(b"\n", newline)
        return b"".join(lines)


def declarations(table: Table) -> bytes:
    lines = (f"property {TYPE_NAMES[a.dtype.str[1:]]} {name}\n" for name, a in table.items())
    return "".join(lines).encode("utf-8", "surrogateescape")


def _with_last_word(line: bytes, word: str) -> bytes:
    return re.sub(rb"\S+(?=\s*$)", lambda _: word.encode("utf-8", "surrogateescape"), line)
