"""Reads delimited text, and copies it with new cells at the ends of its lines."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._arrow import Texts, holds, joined, matching, picked, spelled, to_numpy, trimmed
from .._columns import distinct, would_pass_for_an_axis
from .._edit import Block, Changes, Edit
from .._lines import LineIndex, Lines
from .._reader import Chunk
from .._source import Source
from .._store import Store, check_count, reading
from .._tables import Column, Table
from .._threads import in_order
from . import layout
from .cells import Dialect, count_lines, decoded, encoded, numbers
from .create import quoted

_MARK = "\ufeff"
_SAMPLE_BYTES = 4 << 20
# Formats whose first three columns are x, y and z.
_SCANS = (".xyz", ".pts", ".asc")
_TOTAL = re.compile(rb"\b(totals?|sum)\b", re.IGNORECASE)
_THOUSANDS = (
    "in which a mark may separate thousands: "
    "save the numbers with one kind of decimal mark and no other separator"
)


class _Spelling(NamedTuple):
    """What the parsing of a block showed."""

    decimal_marks: str
    """Those that it may use."""
    widest: int | None = None
    """The most cells in a row, unless all rows are known to be whole."""


class TextSource(Source):
    """A block holds `Lines`."""

    def __init__(self, store: Store, wanted: Sequence[str] | None, n_jobs: int | None) -> None:
        super().__init__(store, n_jobs)
        suffix, lines = self.path.suffix.lower(), self._sample()
        if suffix == ".asc" and lines and lines[0].lower().startswith("ncols"):
            raise ValueError("it is a raster grid, not a table of points")
        found = layout.find(lines, wanted)
        if suffix == ".pts" and len(found.names) == 1:
            check_count(int(lines[found.first_line]), 0)  # A count, and no whole point.
            found = layout.Layout(" ", [], None, len(lines))
        self._header_line = found.header_line
        if not found.names:  # Without rows it has whichever columns are asked for.
            found.names = [*"xyz"] if wanted is None or wanted == ["all"] else [*wanted]
        if wanted is None and found.header_line is None and suffix in _SCANS:
            self._choose(found.names, found.names[:3])
            self._axes_are_assumed = len(found.names) >= 3
        else:
            self._choose(found.names, wanted)

        width, first = len(self.names), layout.first_row(lines, found, self._places)
        has_sections = suffix == ".pts"
        self._dialect = Dialect(
            found.separator, width, self._places, has_sections, found.ends_in_lists
        )
        has_count = width > 1 and first < len(lines) and lines[first].strip().isdecimal()
        self._count_line = first if has_count and not has_sections else None
        # Elsewhere a number above the table may be a title.
        self._count_binds = found.header_line is not None or suffix in _SCANS
        self._preamble = lines[: first + (self._count_line is not None)]
        self._spellings: dict[int, _Spelling] = {}  # By the first line of each block.
        # The first row and the count of each section of a PTS file.
        self._sections: list[tuple[int, int]] = []

    def _sample(self) -> list[str]:
        text = decoded(self._store.read(0, _SAMPLE_BYTES))
        if "\0" in text:
            raise ValueError("it is binary or UTF-16: save it as UTF-8 text")
        self._mark = _MARK if text.startswith(_MARK) else ""
        stream = io.StringIO(text.removeprefix(_MARK), newline="")
        lines = [line for _, line in zip(range(layout.SAMPLE_LINES), stream, strict=False)]
        is_cut = self._store.size > _SAMPLE_BYTES and not stream.read(1)
        return lines[:-1] if is_cut and len(lines) > 1 else lines

    @cached_property
    def _index(self) -> LineIndex:
        sections = []

        def note_sections(lines: Lines, first_row: int) -> None:
            for place in count_lines(lines) if self._dialect.has_sections else ():
                row = first_row + int(lines.is_row[:place].sum())
                sections.append((row, int(lines.texts[place].as_py())))

        start, number = len(encoded(self._mark + "".join(self._preamble))), len(self._preamble) + 1
        with reading(self.path):
            index = LineIndex(self._store, start, number, self._dialect.split, look=note_sections)
            if self._count_line is not None and self._count_binds:
                check_count(int(self._preamble[-1]), index.count)
            for (first, count), (end, _) in pairwise([*sections, (index.count, 0)]):
                check_count(count, end - first)
        self._sections = sections
        return index

    @property
    def count(self) -> int:  # type: ignore[override]
        return self._index.count

    def _starts(self) -> Sequence[int]:
        return self._index.starts()

    def _read(self, start: int, stop: int) -> Iterator[Block]:
        return self._index.blocks(start, stop)

    def _chunk(self, block: Block) -> Chunk:
        lines, dialect = block.data, self._dialect
        for mark in "." if dialect.separator == "," else ".,":
            if (points := dialect.plain_numbers(lines, mark)) is not None:
                self._spellings[lines.first_number] = _Spelling(mark)
                return Chunk(block.start, points)
        coordinates = []
        for axis, cells in enumerate(dialect.cells(lines, self._places)):
            values, row = numbers(cells)
            if row is not None:
                is_grouped = re.fullmatch(rb"\s*[-+]?\d+([.,]\d+)+\s*", cells[row].as_py())
                problem = _THOUSANDS if is_grouped else "not a number"
                raise ValueError(f"{self._cited(lines, axis, cells, row)}, {problem}")
            coordinates.append(values)
        self._spellings[lines.first_number] = _Spelling(".,", int(dialect.widths(lines).max()))
        return Chunk(block.start, np.stack(coordinates, axis=1))

    def _cited(self, lines: Lines, axis: int, cells: Texts, row: int) -> str:
        text = decoded(cells[row].as_py()).lstrip(" ")[:80]
        return f"{lines.where(row)}, column {self.columns[axis]!r} holds {text!r}"

    def _check_whole(self) -> None:
        if len(self._spellings) < len(self._starts()):
            for _ in in_order(self._chunk, self._blocks(), self.n_jobs):
                pass
        self._check_commas()
        self._check_no_totals()
        super()._check_whole()
        pa.default_memory_pool().release_unused()  # The search that follows needs the room.

    def _check_commas(self) -> None:
        marks = {mark for spelling in self._spellings.values() for mark in spelling.decimal_marks}
        first_comma, has_points, has_whole_numbers, could_be_thousands = "", False, False, True
        for block in self._blocks() if "," in marks else ():
            for axis, cells in enumerate(self._dialect.cells(block.data, self._places)):
                has_points |= holds(cells, b".")
                if not first_comma and holds(cells, b","):
                    row = int(matching(cells, ",").argmax())
                    first_comma = self._cited(block.data, axis, cells, row)
                if could_be_thousands and holds(cells, b","):
                    is_possible = matching(cells, r"^([^,]*|\s*[-+]?[1-9]\d{0,2},\d{3}\s*)$")
                    could_be_thousands = bool(is_possible.all())
                if could_be_thousands and not (has_points or has_whole_numbers):
                    has_whole_numbers = bool(matching(cells, r"^\s*[-+]*\d+\s*$").any())
            if not could_be_thousands and "." not in marks:
                break
        if first_comma and (has_points or (could_be_thousands and has_whole_numbers)):
            raise ValueError(f"{first_comma}, {_THOUSANDS}")
        self._has_decimal_comma = bool(first_comma)

    def _check_no_totals(self) -> None:
        """A spreadsheet's last row of sums would pass for a far point."""
        if self.count < 3:
            return
        last = next(self._read(self.count - 1, self.count))
        if not _TOTAL.search(last.data.rows()[-1].as_py()):
            return
        with np.errstate(all="ignore"):
            point = self._chunk(last).points[-1]
            total = sum(np.nansum(self._chunk(block).points, axis=0) for block in self._blocks())
            is_sum = np.isclose(point, total - point, rtol=1e-3)
        if (is_sum | np.isnan(point)).all() and is_sum.any():
            raise ValueError(f"{last.data.where(-1)} holds the columns' totals: delete it")

    @cached_property
    def _types(self) -> dict[int, type]:
        """Whole numbers or decimals where every cell is one, and text otherwise: '007' is text."""
        self._vet()
        types: dict[int, type] = {
            place: np.int64 for place in range(len(self.names)) if place not in self._places
        }
        not_decimal = r"^-?(0\d|\d{17})" + ("" if self._has_decimal_comma else "|,")
        long_ones: set[int] = set()  # Whole numbers that a decimal would round.
        for block in self._blocks() if types else ():
            for place, cells in zip(types, self._dialect.cells(block.data, [*types]), strict=True):
                cells = trimmed(cells)
                if types[place] is np.int64 and matching(cells, r"^-?(0|[1-9]\d{0,17})$").all():
                    if matching(cells, r"\d{17}").any():
                        long_ones.add(place)
                elif types[place] is not object:
                    is_number = matching(cells, f"(?i)^{layout.NUMBER}$")
                    are_decimals = (is_number & ~matching(cells, not_decimal)).all()
                    types[place] = np.float64 if are_decimals else object
        return types | {place: object for place in long_ones if types[place] is np.float64}

    def _table(self, block: Block | None) -> Table:
        lines = Lines.split(b"", 1, True) if block is None else block.data
        columns = self._dialect.cells(lines, range(len(self.names)))
        if not holds(
            lines.rows(), b'"'
        ):  # Among quotes, the spaces that are left were inside them.
            columns = [pc.ascii_ltrim(a.view(pa.string()), " ").view(pa.binary()) for a in columns]
        return {
            name: _typed(cells, self._types.get(place, np.float64))
            for place, (name, cells) in enumerate(zip(distinct(self.names), columns, strict=True))
        }

    def _rewrite(self, file: BinaryIO, edit: Edit) -> None:
        dialect = self._dialect
        width = max([dialect.width, *(one.widest or 0 for one in self._spellings.values())])
        file.write(encoded(self._mark + "".join(self._new_preamble(edit, width))))
        separator = encoded(dialect.separator)
        has_decimal_comma = self._has_decimal_comma and separator != b","
        counts = [edit.kept_between(first, first + n) for first, n in self._sections if edit.drops]

        def tasks() -> Iterator[tuple[Lines, Changes]]:
            for block, changes in edit.walk(self._blocks()):
                yield _with_counts(block.data, counts) if counts else block.data, changes

        def rewritten(task: tuple[Lines, Changes]) -> Any:
            lines, changes = task
            if not changes.columns:
                return lines.rewritten(None, changes.keep)
            gap = separator * (width - dialect.width + 1)
            if separator == b" ":
                gap = lines.spaces()
            elif self._spellings[lines.first_number].widest:
                gap = dialect.separators(width - dialect.widths(lines) + 1)
            cells = joined([spelled(column) for column in changes.columns.values()], separator)
            if has_decimal_comma:
                cells = pc.replace_substring(cells, ".", ",")
            return lines.rewritten(joined([gap, cells]), changes.keep)

        file.writelines(in_order(rewritten, tasks(), self.n_jobs))

    def _new_preamble(self, edit: Edit, width: int) -> list[str]:
        lines, separator = self._preamble.copy(), self._dialect.separator
        if self._count_line is not None and int(lines[-1]) == self.count != edit.kept:
            lines[-1] = re.sub(r"\d+", str(edit.kept), lines[-1])
        gap = separator * (width - len(self.names) + 1)
        # PDAL reads no plain name after quoted ones.
        is_quoted = self._header_line is not None and lines[self._header_line].rstrip()[-1:] == '"'
        added = gap + separator.join(quoted(name, separator, is_quoted) for name in edit.added)
        if self._header_line is not None and edit.added:
            line, around = lines[self._header_line], f'[{re.escape(separator)}"\\s]'
            for old, new in edit.renamed.items():
                pattern = f"(^|{around}){re.escape(old.strip())}(?={around}|$)"
                line = re.sub(pattern, rf"\g<1>{new}", line)
            body = line.rstrip("\r\n")
            added = added.removeprefix(" ") if body.endswith(" ") else added
            lines[self._header_line] = body + added + line[len(body) :]
        elif self._header_line is None and would_pass_for_an_axis(len(self.names), edit.added):
            # As a comment, the header leaves the file readable for programs that expect none.
            names = separator.join("xy"[: len(self.names)])
            lines.insert(len(lines) - (self._count_line is not None), f"# {names}{added}\n")
        return lines


def _with_counts(lines: Lines, counts: list[int]) -> Lines:
    """The lines with new counts of their sections, which are taken off the list."""
    places = count_lines(lines)
    if not len(places):
        return lines
    old = picked(lines.texts, places).to_pylist()
    new = pa.array([re.sub(rb"\d+", b"%d" % counts.pop(0), text) for text in old])
    is_count = np.isin(np.arange(len(lines.texts)), places)
    return replace(lines, texts=pc.replace_with_mask(lines.texts, is_count, new))


def _typed(cells: Texts, kind: type) -> Column:
    if kind is np.int64:
        return to_numpy(trimmed(cells), np.int64)
    if kind is np.float64:
        return numbers(cells)[0]
    return np.fromiter(map(decoded, cells.to_pylist()), object, len(cells))
