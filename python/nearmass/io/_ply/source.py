"""Reads PLY, and copies it with new properties spliced into its vertices."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import BinaryIO

import numpy as np

from .._arrow import content_of, joined, picked, texts_of
from .._columns import distinct
from .._declared import DeclaredText
from .._edit import Block, Edit
from .._lines import LineIndex, Lines, append_words
from .._reader import Chunk, fixed_blocks
from .._source import Source
from .._store import Store, check_count
from .._tables import Column, Table, as_bytes, fields_of, fits, records_of, widened
from .._words import Words, as_lists, spread
from . import rows
from .create import storable, types_for
from .header import Element, Header


def open_ply(store: Store, wanted: Sequence[str] | None, n_jobs: int | None) -> Source:
    header = Header(store)
    if header.is_text:
        return _TextPly(store, header, wanted, n_jobs)
    return (_ListPly if header.vertices.has_lists else _FixedPly)(store, header, wanted, n_jobs)


class _Ply(Source):
    def __init__(
        self, store: Store, header: Header, wanted: Sequence[str] | None, n_jobs: int | None
    ) -> None:
        super().__init__(store, n_jobs)
        self._header, self._vertices, self.count = header, header.vertices, header.vertices.count
        self.has_faces = any(element.refers_to_points for element in header.elements)
        # Where each element begins, and where the last ends.
        self._bounds = self._find_elements()
        self._start = self._bounds[header.elements.index(self._vertices)]
        names = distinct([one.name for one in self._vertices.properties])
        if "packed_position" in names:
            raise ValueError("it holds compressed Gaussian splats: export them as a plain PLY file")
        self._choose(names, wanted)
        self._check_numbers()

    def _find_elements(self) -> list[int]:
        store, bounds = self._store, [self._header.size]
        for element in self._header.elements:
            if element.has_lists:
                bounds.append(self._walk(element, bounds[-1]))
                continue
            size = sum(one.dtype.itemsize for one in element.properties)
            if size and element.count > (room := (store.size - bounds[-1]) // size):
                check_count(element.count, room, _things(element))
            bounds.append(bounds[-1] + element.count * size)
        if not store.is_padding(bounds[-1], store.size, b" \t\r\n\x1a"):
            if not self._vertices.has_lists and not self.has_faces:
                size = sum(one.dtype.itemsize for one in self._vertices.properties)
                check_count(self.count, self.count + (store.size - bounds[-1]) // size)
            else:
                raise ValueError(
                    f"a count is too low: its header's {self.count} points and all else "
                    f"end at byte {bounds[-1]}, but it has {store.size}"
                )
        return bounds

    def _walk(self, element: Element, start: int) -> int:
        blocks = rows.walk(self._store, element, start, element.count)
        return start + sum(len(block.content) for block in blocks)

    def _rewrite(self, file: BinaryIO, edit: Edit) -> None:
        whole = (dict(changes.columns) for changes in edit.parts(0, self.count))
        types = types_for(edit.added, whole)
        file.write(self._header.edited(edit.kept, edit.renamed, storable(edit.added, types)))
        for element, (start, stop) in zip(
            self._header.elements, pairwise(self._bounds), strict=True
        ):
            if element is self._vertices:
                self._write_vertices(file, edit, types)
            elif element.name == "camera" and element.count == 1 and edit.kept != self.count:
                # PCL takes the number of points from the camera's viewport.
                viewport = {"viewportx": edit.kept, "viewporty": 1}
                file.write(self._with_values(self._store.read(start, stop), element, viewport))
            else:
                self._store.copy_to(file, start, stop)
        self._store.copy_to(file, self._bounds[-1], self._store.size)

    def _write_vertices(self, file: BinaryIO, edit: Edit, types: dict[str, str]) -> None:
        raise NotImplementedError

    def _with_values(self, row: bytes, element: Element, values: dict[str, int]) -> bytes:
        parts, at = bytearray(row), 0
        for one in () if element.has_lists else element.properties:
            if one.name in values:
                parts[at : at + one.dtype.itemsize] = np.array(
                    values[one.name], one.dtype
                ).tobytes()
            at += one.dtype.itemsize
        return bytes(parts)


class _FixedPly(_Ply):
    """A block holds the bytes of each vertex."""

    @property
    def _dtype(self) -> np.dtype[np.void]:
        return np.dtype([("", one.dtype) for one in self._vertices.properties])

    def _starts(self) -> Sequence[int]:
        return range(self.count)

    def _read(self, start: int, stop: int) -> Iterator[Block]:
        return fixed_blocks(self._store, self._start, self._dtype.itemsize, start, stop)

    def _table(self, block: Block | None) -> Table:
        records = np.empty(0, self._dtype) if block is None else block.data.view(self._dtype)[:, 0]
        return dict(zip(self.names, fields_of(records).values(), strict=True))

    def _write_vertices(self, file: BinaryIO, edit: Edit, types: dict[str, str]) -> None:
        for block, changes in edit.walk(self._blocks()):
            added = storable(dict(changes.columns), types)
            file.write(changes._kept(widened(block.data, added, self._header.order)).data)


class _ListPly(_Ply):
    """Binary vertices with lists. A block holds `Rows`."""

    _holds_blocks = True

    def _decoded_bytes(self) -> int:
        return self._first_bytes[-1] - self._start + 8 * self.count

    def _walk(self, element: Element, start: int) -> int:
        if element is not self._vertices:
            return super()._walk(element, start)
        self._first_rows, self._first_bytes = [0], [start]
        for block in rows.walk(self._store, element, start, element.count):
            self._first_rows.append(self._first_rows[-1] + len(block.offsets) - 1)
            self._first_bytes.append(self._first_bytes[-1] + len(block.content))
        return self._first_bytes[-1]

    def _starts(self) -> Sequence[int]:
        return self._first_rows[:-1]

    def _read(self, start: int, stop: int) -> Iterator[Block]:
        place = bisect_right(self._first_rows, start) - 1
        row = self._first_rows[place]
        for found in rows.walk(self._store, self._vertices, self._first_bytes[place], stop - row):
            yield Block(row, row := row + len(found.offsets) - 1, found)

    def _chunk(self, block: Block) -> Chunk:
        coordinates = rows.columns(block.data, self._vertices, self._places)
        return Chunk(block.start, np.stack(coordinates, axis=1, dtype=np.float64))

    def _table(self, block: Block | None) -> Table:
        found = rows.Rows(np.empty(0, np.uint8), np.zeros(1, int)) if block is None else block.data
        columns = rows.columns(found, self._vertices, range(len(self.names)))
        return dict(zip(self.names, columns, strict=True))

    def _write_vertices(self, file: BinaryIO, edit: Edit, types: dict[str, str]) -> None:
        for block, changes in edit.walk(self._blocks()):
            vertices = texts_of(*block.data)
            if added := storable(dict(changes.columns), types):
                tails = as_bytes(records_of(added, self._header.order))
                offsets = tails.shape[1] * np.arange(len(tails) + 1)
                vertices = joined([vertices, texts_of(tails, offsets)])
            file.write(
                content_of(vertices if changes.keep is None else picked(vertices, changes.keep))
            )


class _TextPly(DeclaredText, _Ply):
    def _find_elements(self) -> list[int]:
        store, bounds, number = self._store, [self._header.size], len(self._header.lines) + 1
        self._declared = [one.dtype for one in self._vertices.properties]
        last = None
        for element in self._header.elements:
            count = element.count if element.properties else 0
            index = LineIndex(store, bounds[-1], number, most=count)
            check_count(count, index.count, _things(element))
            if element is self._vertices:
                self._index = index
            last = (element, index) if count else last
            bounds.append(index.stop)
            number = index.next_number
        if more := LineIndex(store, bounds[-1], number).count:
            promised = sum(element.count for element in self._header.elements)
            check_count(promised, promised + more, "rows")
        if last:  # The file may be cut inside its last line.
            element, index = last
            _parse(next(index.blocks(index.count - 1, index.count)).data, element, [])
        return bounds

    def _parse(self, lines: Lines, places: Sequence[int]) -> list[Column]:
        return _parse(lines, self._vertices, places)

    def _write_vertices(self, file: BinaryIO, edit: Edit, types: dict[str, str]) -> None:
        append_words(file, edit, self._blocks(), self.n_jobs)

    def _with_values(self, row: bytes, element: Element, values: dict[str, int]) -> bytes:
        names = iter(() if element.has_lists else (one.name for one in element.properties))

        def replaced(word: re.Match[bytes]) -> bytes:
            name = next(names, "")
            return b"%d" % values[name] if name in values else word[0]

        return re.sub(rb"\S+", replaced, row)


def _parse(lines: Lines, element: Element, places: Sequence[int]) -> list[Column]:
    words, found = Words(lines), {}
    for place, one in enumerate(element.properties):
        lengths = None if one.length_dtype is None else words.lengths()
        firsts = words.skip(1 if lengths is None else lengths)
        if place in places and lengths is None:
            found[place] = words.numbers(firsts, one.dtype)
        elif place in places and lengths is not None:
            items = words.numbers(spread(firsts, lengths), one.dtype)
            is_whole = one.dtype.kind != "f" and fits(items, one.dtype)
            found[place] = as_lists(items.astype(one.dtype) if is_whole else items, lengths)
    words.finish()
    return [found[place] for place in places]


def _things(element: Element) -> str:
    return "points" if element.name == "vertex" else f"{element.name!r} rows"
