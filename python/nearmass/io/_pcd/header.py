"""The header of a PCD file, which is edited line by line."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._store import Store
from .._tables import Table

PADDING = "_"
_LONGEST = 1 << 20


class Header:
    def __init__(self, store: Store) -> None:
        head = store.read(0, _LONGEST)
        end = re.search(rb"(?m)^[ \t]*DATA[ \t]+(\w+)[ \t]*(\r?\n|\Z)", head)
        if end is None:
            raise ValueError("it has no whole PCD header")
        self.size, self.encoding = end.end(), end[1].decode().lower()
        self.lines = head[: self.size].splitlines(keepends=True)
        entries = {_key(line): line.split()[1:] for line in self.lines}
        if self.encoding not in ("ascii", "binary", "binary_compressed"):
            raise ValueError(f"its DATA are {self.encoding!r}, which PCD does not know")
        self.names = [name.decode("utf-8", "surrogateescape") for name in entries.get("FIELDS", ())]
        if not self.names:
            raise ValueError("its header has no FIELDS")
        self.types = self._types(entries)
        self.row_bytes = sum(dtype.itemsize for dtype in self.types)
        self.count = _count(entries)
        self.viewpoint = _viewpoint(entries)

    def _types(self, entries: dict[str, list[bytes]]) -> list[np.dtype[Any]]:
        # Early versions leave these out, and then mean single floats.
        defaults = {"SIZE": b"4", "TYPE": b"F", "COUNT": b"1"}
        if self.encoding != "ascii" and not {"SIZE", "TYPE"} <= entries.keys():
            raise ValueError("its header lacks SIZE or TYPE")
        lists = [entries.get(key, [value] * len(self.names)) for key, value in defaults.items()]
        for key, values in zip(defaults, lists, strict=True):
            if len(values) != len(self.names):
                raise ValueError(f"it has {len(self.names)} FIELDS, but {len(values)} in {key}")
        types = []
        for name, size, kind, count in zip(self.names, *lists, strict=True):
            code = (kind.lower() + size).decode(errors="replace")
            if not re.fullmatch("[iu][1248]|f[48]", code) or not re.fullmatch(rb"\d{1,5}", count):
                raise ValueError(f"its field {name!r} has no valid SIZE, TYPE and COUNT")
            types.append(np.dtype((f"<{code}", () if int(count) == 1 else (int(count),))))
        if not any(dtype.itemsize for dtype in types):
            raise ValueError("its fields hold no values")
        return types

    def edited(self, count: int, renamed: Mapping[str, str], added: Table) -> bytes:
        lines, more = [], declarations(added)
        # An organised cloud that loses points becomes one row.
        sizes = {"WIDTH": count, "HEIGHT": 1, "POINTS": count} if count != self.count else {}
        for line in self.lines:
            key, body = _key(line), line.rstrip()
            ending = line[len(body) :]
            if key == "FIELDS":
                for old, new in renamed.items():
                    body = re.sub(rb"(?<=\s)%b(?!\S)" % re.escape(old.encode()), new.encode(), body)
            if key in sizes:
                body = re.sub(rb"\d+", b"%d" % sizes[key], body)
            lines.append(body + more.get(key, b"") + ending)
        return b"".join(lines)


def declarations(table: Table) -> dict[str, bytes]:
    """What each line of a header says of these columns."""
    words: dict[str, list[Any]] = {
        "FIELDS": list(table),
        "SIZE": [column.itemsize for column in table.values()],
        "TYPE": [column.dtype.kind.upper() for column in table.values()],
        "COUNT": [1] * len(table),
    }
    return {
        key: "".join(f" {value}" for value in values).encode("utf-8", "surrogateescape")
        for key, values in words.items()
    }


def _key(line: bytes) -> str:
    key = b"".join(line.split()[:1]).decode("utf-8-sig", "replace")
    return "FIELDS" if key == "COLUMNS" else key


def _viewpoint(entries: dict[str, list[bytes]]) -> tuple[float, ...] | None:
    """Nearly every file has the line, but only an organised cloud is surely one scan."""
    if int(entries.get("HEIGHT", [b"1"])[0]) <= 1:
        return None
    try:
        x, y, z = map(float, entries.get("VIEWPOINT", [b"0"] * 3)[:3])
    except ValueError:
        return None
    return (x, y, z) if np.all(np.abs([x, y, z]) < 1e100) else None


def _count(entries: dict[str, list[bytes]]) -> int:
    figures = {}
    for key in entries.keys() & {"WIDTH", "HEIGHT", "POINTS"}:
        if not re.fullmatch(rb"\d{1,20}", word := b" ".join(entries[key])):
            raise ValueError(f"its {key} is no count: {word[:40].decode(errors='replace')!r}")
        figures[key] = int(word)
    if not figures.keys() & {"WIDTH", "POINTS"}:
        raise ValueError("its header has neither WIDTH nor POINTS")
    grid = figures.get("WIDTH", 0) * figures.get("HEIGHT", 1)
    count = figures.get("POINTS", grid)
    if grid not in (0, count):
        raise ValueError(f"its header counts {count} POINTS, but WIDTH times HEIGHT is {grid}")
    return count
