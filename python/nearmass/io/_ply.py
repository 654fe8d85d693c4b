"""PLY and OFF, read through trimesh.

Its writer drops digits and properties, so new columns are spliced into the original bytes.
"""

from __future__ import annotations

import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from .._extras import needs
from ._base import Column, Edit, PointFile, Table, check_count, fields_of, numeric, records_of

with needs("io"):
    from trimesh.exchange.off import load_off
    from trimesh.exchange.ply import load_ply

_TYPES = {
    "i1": "char",
    "u1": "uchar",
    "i2": "short",
    "u2": "ushort",
    "i4": "int",
    "u4": "uint",
    "f4": "float",
    "f8": "double",
}


class PlyFile(PointFile):
    def __init__(self, path: Path, columns: Sequence[str] | None) -> None:
        super().__init__(path, columns)
        content = path.read_bytes()
        end = re.search(rb"\nend_header[ \t]*\r?\n", content)
        if not content.startswith(b"ply") or end is None:
            raise ValueError("it has no PLY header")
        self._header, self._body = content[: end.end()], content[end.end() :]
        self._is_text = b"\nformat ascii" in self._header
        self.has_faces = bool(
            re.search(rb"\nelement\s+(face|edge|tristrips|range_grid)\s+0*[1-9]", self._header)
        )

        # trimesh fails on many meshes and on trailing bytes, so it sees the vertices alone.
        preamble, *elements = re.split(rb"(?m)^(?=element\s|end_header)", self._header)[:-1]
        self._start = 0
        for element in elements:
            _, name, size = element.split()[:3]
            count, row = int(size), 1 if self._is_text else _row_bytes(element)
            if name == b"vertex":
                break
            self._start += count * row
        else:
            raise ValueError("it has no vertices")
        units = self._body.splitlines(keepends=True) if self._is_text else self._body
        block = units[self._start : self._start + count * row]
        check_count(count, len(block) // row)

        # It needs lower-case coordinates, and would round those written as text to their type.
        def coordinate(match: re.Match[bytes]) -> bytes:
            return b"property %b %b" % (b"double" if self._is_text else match[1], match[2].lower())

        element = re.sub(rb"(?mi)^property\s+(\w+)\s+([xyz])(?=\s)", coordinate, element)
        body = block if isinstance(block, bytes) else b"".join(block)
        try:
            loaded = load_ply(
                io.BytesIO(preamble + element + b"end_header\n" + body),
                fix_texture=False,
                skip_materials=True,
            )
            self._vertices = loaded["metadata"]["_ply_raw"]["vertex"]["data"]
        except (KeyError, IndexError) as error:
            raise ValueError(
                "it needs vertices with x, y and z, and a value for each property"
            ) from error
        self._take_points(self.table(), columns)

    def table(self) -> Table:
        if self._is_text:
            return {
                name: a.ravel() if a.size == len(a) else a for name, a in self._vertices.items()
            }
        return fields_of(self._vertices)

    def _rewrite(self, file: BinaryIO, edit: Edit) -> None:
        added, count = _storable(edit.added), len(self.points)
        newline = b"\r\n" if self._header.endswith(b"\r\n") else b"\n"

        def declare(match: re.Match[bytes]) -> bytes:
            lines = match[2]
            for old, new in edit.renamed.items():
                lines = re.sub(
                    rb"(?m)^(property.*\s)%b(?=\s)" % re.escape(old.encode()),
                    rb"\g<1>%b" % new.encode(),
                    lines,
                )
            kept = b"%d" % len(self.points[edit.rows])
            return match[1] + kept + lines + _properties(added).replace(b"\n", newline)

        file.write(
            re.sub(
                rb"(?ms)^(element\s+vertex\s+)\d+(.*?)(?=^element\s|^end_header)",
                declare,
                self._header,
            )
        )
        if self._is_text:
            lines = self._body.splitlines(keepends=True)
            rows = zip(
                lines[self._start : self._start + count],
                *(a.astype(bytes) for a in added.values()),
                strict=True,
            )
            vertices = np.array(
                [b" ".join([row.rstrip(), *cells]) + newline for row, *cells in rows], dtype=object
            )
            file.writelines(
                [*lines[: self._start], *vertices[edit.rows], *lines[self._start + count :]]
            )
        else:
            old = self._vertices.view(np.uint8).reshape(count, -1)
            order = ">" if b"\nformat binary_big_endian" in self._header else "<"
            file.write(self._body[: self._start])
            file.write(records_of({"old bytes": old, **added}, order)[edit.rows].tobytes())
            file.write(self._body[self._start + old.size :])

    @classmethod
    def _create(cls, file: BinaryIO, source: PointFile, edit: Edit) -> None:
        table = _storable(source._converted(edit))
        records, faces = records_of(table, "<"), getattr(source, "faces", ())
        file.write(b"ply\nformat binary_little_endian 1.0\nelement vertex %d\n" % len(records))
        file.write(_properties(table))
        if len(faces):
            file.write(b"element face %d\nproperty list uchar int vertex_indices\n" % len(faces))
        file.write(b"end_header\n" + records.tobytes())
        if len(faces):
            corners: Table = {
                "count": np.full(len(faces), 3, np.uint8),
                "corners": np.asarray(faces, np.int32),
            }
            file.write(records_of(corners, "<").tobytes())


class OffFile(PointFile):
    def __init__(self, path: Path, columns: Sequence[str] | None) -> None:
        super().__init__(path, columns)
        content = path.read_bytes()
        rows = [words for line in content.splitlines() if (words := line.split(b"#")[0].split())]
        if not rows or not rows[0][0].startswith((b"OFF", b"COFF")):
            raise ValueError("it does not start with OFF or COFF")
        counts, *rows = rows[1:] if rows[0] in ([b"OFF"], [b"COFF"]) else rows
        count = int(re.findall(rb"\d+", b" ".join(counts))[0])
        check_count(count, min(count, len(rows)))
        # trimesh reads three coordinates, and would pass over colours or further ones.
        rest = np.array([row[3:] for row in rows[:count]], dtype=np.float64)
        loaded = load_off(io.BytesIO(content))
        self.faces, self.has_faces = loaded["faces"], len(loaded["faces"]) > 0
        self._table = dict(zip("xyz", loaded["vertices"].T, strict=True))
        self._table |= {f"value_{number}": column for number, column in enumerate(rest.T, 3)}
        self._take_points(self._table, columns)

    def table(self) -> Table:
        return self._table


def _row_bytes(element: bytes) -> int:
    """The size of one binary row of an element."""
    sizes = {name: int(code[1]) for code, name in _TYPES.items()}
    kinds = [kind.decode() for kind in re.findall(rb"(?m)^property\s+(\w+)", element)]
    if "list" in kinds:
        raise ValueError("it has lists in or before its binary vertices: save it as text")
    return sum(sizes.get(kind) or np.dtype(kind).itemsize for kind in kinds)


def _storable(table: Table) -> Table:
    """PLY has no 64-bit integers."""

    def narrow(name: str, column: Column) -> Any:
        if column.dtype.str[1:] in _TYPES:
            return column
        for dtype in (np.int32, np.float64) if column.dtype.kind != "f" else (np.float64,):
            if np.array_equal(column.astype(dtype).astype(column.dtype), column, equal_nan=True):
                return column.astype(dtype)
        raise ValueError(f"PLY cannot hold the column {name!r} exactly: write .parquet")

    return {name: narrow(name, column) for name, column in numeric(table, "PLY").items()}


def _properties(table: Table) -> bytes:
    return "".join(
        f"property {_TYPES[a.dtype.str[1:]]} {name}\n" for name, a in table.items()
    ).encode()
