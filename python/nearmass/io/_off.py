"""OFF, as Geomview defines it and in any dimension as GUDHI writes it."""

import re
import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc

from ._arrow import holds
from ._edit import Block
from ._lines import LineIndex, Lines
from ._source import Source
from ._store import Store, check_count
from ._tables import Table
from ._words import Words, as_lists, spread

# The letters announce texture, colour, normals, a homogeneous weight, and a stated dimension.
_KEYWORD = re.compile(rb"(?:\xef\xbb\xbf)?(ST)?(C)?(N)?(4)?(n)?OFF(.*)", re.DOTALL)
_FLOAT = np.dtype(np.float64)


class OffSource(Source):
    """A block holds `Lines`."""

    def __init__(self, store: Store, wanted: Sequence[str] | None, n_jobs: int | None) -> None:
        super().__init__(store, n_jobs)
        start, number, dimension, self.count, face_count = _read_header(store)
        self._index = LineIndex(store, start, number, _split, self.count)
        check_count(self.count, self._index.count)
        self._faces = LineIndex(store, self._index.stop, self._index.next_number, _split)
        if face_count:
            check_count(face_count, self._faces.count, "faces")
        else:
            check_count(self.count, self.count + self._faces.count)
        self.has_faces = face_count > 0
        for _ in self._face_lists():
            pass

        first = next(self._read(0, 1), None)
        width = min(dimension or 3, 3) if first is None else int(_words(first.data).left[0])
        # Without faces or letters, all that a row holds is coordinates.
        dimension = dimension or (min(width, 3) if self.has_faces else width)
        if first is not None and width < dimension:
            raise ValueError(f"its header promises {dimension} coordinates, but rows have {width}")
        names = [*"xyz"[: min(dimension, width)]]
        names += [f"value_{place}" for place in range(len(names), width)]
        self._choose(names, names[:dimension] if wanted is None else wanted)

    def _starts(self) -> Sequence[int]:
        return self._index.starts()

    def _read(self, start: int, stop: int) -> Iterator[Block]:
        return self._index.blocks(start, stop)

    def _table(self, block: Block | None) -> Table:
        words = _words(Lines.split(b"", 1, True) if block is None else block.data)
        table = {name: words.numbers(words.skip(1), _FLOAT) for name in self.names}
        words.finish()
        return table

    def _face_lists(self) -> Iterator[tuple[Any, Any, Any, Any]]:
        """By block: the corners of all faces and their counts, then the same of their colours."""
        for block in self._faces.blocks(0, self._faces.count) if self.has_faces else ():
            words = _words(block.data)
            counts = words.lengths()
            corners = words.numbers(spread(words.skip(counts), counts), _FLOAT)
            if not ((corners >= 0) & (corners < self.count)).all():
                raise ValueError(f"a face has a corner that is none of its {self.count} points")
            rest = words.left
            yield (
                corners.astype(int),
                counts,
                words.numbers(spread(words.skip(rest), rest), _FLOAT),
                rest,
            )

    def _faces_as_ply(self) -> tuple[bytes, Iterable[bytes]]:
        if not self.has_faces:
            return super()._faces_as_ply()
        sizes = [(n.max(initial=0), k.max(initial=0)) for _, n, _, k in self._face_lists()]
        most_corners, most_colours = np.max(sizes, axis=0)
        name, code = (b"uchar", "B") if most_corners < 256 else (b"uint", "I")
        header = b"element face %d\nproperty list %b int vertex_indices\n" % (
            self._faces.count,
            name,
        )
        if most_colours:
            header += b"property list uchar double color\n"

        def rows() -> Iterator[bytes]:
            for corners, counts, colours, rest in self._face_lists():
                pairs = zip(as_lists(corners, counts), as_lists(colours, rest), strict=True)
                for face, colour in pairs:
                    yield struct.pack(f"<{code}{len(face)}i", len(face), *face)
                    if most_colours:
                        yield struct.pack(f"<B{len(colour)}d", len(colour), *colour)

        return header, rows()


def _read_header(store: Store) -> tuple[int, int, int | None, int, int]:
    """The byte and line at which the points begin, their dimension if known, and the counts."""
    start, words = 0, []
    for number, line in enumerate(store.read(0, 1 << 20).splitlines(keepends=True), 1):
        start += len(line)
        words += line.partition(b"#")[0].split()
        if not words:
            continue
        # Some files have their first count right after the keyword.
        if not (keyword := _KEYWORD.fullmatch(b" ".join(words))):
            break
        *letters, is_homogeneous, states_dimension, rest = keyword.groups()
        figures = rest.split()
        if is_homogeneous or figures[:1] == [b"BINARY"]:
            raise ValueError("binary or homogeneous OFF is not read: save it as plain OFF or PLY")
        if not all(figure.isdigit() for figure in figures):
            break
        if len(figures) >= 2 + bool(states_dimension):
            dimension = int(figures.pop(0)) if states_dimension else 3 if any(letters) else None
            return start, number + 1, dimension, int(figures[0]), int(figures[1])
    raise ValueError("it has no whole OFF header")


def _split(content: Any, first_number: int, is_last: bool) -> Lines:
    lines = Lines.split(content, first_number, is_last)
    lines.is_row[lines.find(b" \t#", r"^\s*#")] = False
    return lines


def _words(lines: Lines) -> Words:
    rows = lines.rows()
    if holds(rows, b"#"):
        rows = pc.replace_substring_regex(rows, "#.*", "")
    return Words(lines, rows)
