"""The cells of a block of lines, through `pyarrow.csv`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ..._convert import Floats
from .._arrow import (
    Texts,
    constant,
    content_of,
    holds,
    joined,
    matching,
    offsets_of,
    picked,
    texts_of,
    to_arrow,
    to_numpy,
    trimmed,
)
from .._lines import Lines
from .._tables import Column
from . import layout

_QUOTED = r'"(?:[^"]|"")*"'
_LONGEST_COUNT = 20
_QUOTE = ord('"')


def decoded(text: bytes) -> str:
    """Bytes of other encodings come back unchanged from `encoded`."""
    return text.decode("utf-8", "surrogateescape")


def encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


@dataclass(frozen=True)
class Dialect:
    separator: str
    """A space stands for any blanks."""
    width: int
    places: Sequence[int]
    """Those of the coordinates."""
    has_sections: bool
    """Whether a lone whole number anywhere counts the rows below it, as in PTS."""
    ends_in_lists: bool = False

    def split(self, content: Any, first_number: int, is_last: bool) -> Lines:
        """Whole lines, of which blank ones, comments and counts are no rows."""
        lines = self._join_quoted(Lines.split(content, first_number, is_last), is_last)
        mark = re.escape(self.separator)
        lines.is_row[lines.find(encoded(f' \t"{self.separator}'), rf'^([\s{mark}]|"\s*")*$')] = (
            False
        )
        for place in lines.find(b' \t"#/%', r'^[\s"]*(#|//|%)'):
            row = layout.split(
                re.sub("[\r\n]", " ", decoded(lines.texts[place].as_py())), self.separator
            )
            cells = [row[at] if at < len(row) else "x" for at in self.places]
            if layout.is_comment(row) and not all(map(layout.is_value, cells)):
                lines.is_row[place] = False
        if self.has_sections:
            lines.is_row[count_lines(lines)] = False
        return lines

    def _join_quoted(self, lines: Lines, is_last: bool) -> Lines:
        """Makes one line of those that a quoted cell runs over."""
        content, offsets = content_of(lines.texts), offsets_of(lines.texts)
        quotes = np.flatnonzero(np.frombuffer(content, np.uint8) == _QUOTE)
        if not len(quotes):
            return lines
        marks = " \t" if self.separator == " " else re.escape(self.separator)
        cell = rf'(?: *+"(?:[^"]++|"")*+"|(?! *"))[^{marks}\r\n]*+'
        record = re.compile(encoded(rf"{cell}(?:[{marks}]{cell})*+(?:\r\n|\r|\n|\Z)"))
        begins, end = np.ones(len(offsets), bool), 0
        for place in np.flatnonzero(np.diff(np.searchsorted(quotes, offsets)) % 2):
            if offsets[place] < end:
                continue
            if match := record.match(content, offsets[place]):
                end = match.end()
                begins[place + 1 : np.searchsorted(offsets, end)] = False
            elif is_last:
                number = lines.number_of(int(place))
                raise ValueError(f"line {number} opens a quote that is never closed")
            else:
                begins[place + 1 :] = False  # It is left for the next block.
                break
        starts = np.flatnonzero(begins)
        texts = texts_of(content, offsets[starts])
        return Lines(texts, lines.first_number, lines.is_row[starts[:-1]], starts)

    def plain_numbers(self, lines: Lines, decimal_mark: str) -> Floats | None:
        """The coordinates if each row is whole and each is a number that Arrow knows."""
        rows, options = self._tidy(lines), {"kind": pa.float64(), "decimal_point": decimal_mark}
        try:
            columns = _read(rows, self.separator, self.width, self.places, **options)
        except pa.ArrowInvalid:
            return None
        return np.stack([to_numpy(column) for column in columns], axis=1)

    def cells(self, lines: Lines, places: Sequence[int]) -> list[Texts]:
        """Some columns as they are spelled. A row may lack last cells, or end in empty ones."""
        rows = self._tidy(lines)
        try:
            return _read(rows, self.separator, self.width, places, pa.binary())
        except pa.ArrowInvalid:
            widths = self.widths(lines)
        widest = max(self.width, int(widths.max()))
        is_wrong = widths != self.width
        if self.separator != " ":
            bodies = pc.ascii_rtrim(rows.view(pa.string()), "\r\n").view(pa.binary())
            padded = joined([bodies, self.separators(widest - widths), b"\n"])
            wanted = [*places, *range(self.width, widest)]
            columns = _read(padded, self.separator, widest, wanted, pa.binary())
            is_wrong[:] = False
            for column in columns[len(places) :]:
                is_wrong |= matching(column, r"\S")
            if not is_wrong.any():
                return columns[: len(places)]
        row = int(is_wrong.argmax())
        text = decoded(rows[row].as_py()).strip()[:80]
        raise ValueError(f"{lines.where(row)} has {widths[row]} cells, not {self.width}: {text!r}")

    def widths(self, lines: Lines) -> Column:
        rows = self._tidy(lines)
        if holds(rows, b'"'):
            rows = pc.replace_substring_regex(
                rows, f"(^|{re.escape(self.separator)}){_QUOTED}", r"\1"
            )
        return 1 + to_numpy(pc.count_substring(rows, self.separator), np.int32)

    def separators(self, counts: Column) -> Texts:
        return pc.binary_repeat(constant(encoded(self.separator)), to_arrow(counts.astype(int)))

    def _tidy(self, lines: Lines) -> Texts:
        rows, mark = self._evenly_spaced(lines), re.escape(self.separator)
        if not self.ends_in_lists:
            return rows
        # In quotes, a list is one cell.
        pattern = rf"^((?:[^{mark}]*{mark}){{{self.width - 1}}})([^\r\n]*)"
        return pc.replace_substring_regex(rows, pattern, r'\1"\2"')

    def _evenly_spaced(self, lines: Lines) -> Texts:
        """The rows with one separator between cells, and among quotes no blank before a cell."""
        rows = lines.rows()
        has_quotes = holds(rows, b'"')
        if self.separator != " ":
            if has_quotes and _has_leading_spaces(rows, self.separator):
                opening = f"(^|{re.escape(self.separator)})(?: *({_QUOTED})| +)"
                return pc.replace_substring_regex(rows, opening, r"\1\2")
            return rows
        if not _has_loose_blanks(rows):
            return rows
        if has_quotes:
            rows = pc.replace_substring_regex(trimmed(rows), rf"({_QUOTED}\S*|\S+)\s*", r"\1 ")
            return joined([trimmed(rows), b"\n"])
        words = pc.ascii_split_whitespace(trimmed(rows).view(pa.string()))
        return joined(
            [pc.binary_join(words, constant(b" ").cast(pa.string())).view(pa.binary()), b"\n"]
        )


def count_lines(lines: Lines) -> Column:
    """The places of the lines that hold one whole number."""
    short = np.flatnonzero(np.diff(offsets_of(lines.texts)) <= _LONGEST_COUNT)
    return short[matching(picked(lines.texts, short), r"^\s*\d+\s*$")] if len(short) else short


def numbers(cells: Texts) -> tuple[Floats, int | None]:
    """Cells in any spelling, with NaN for those missing, and the first row that holds no number."""
    texts = pc.replace_substring(trimmed(cells), ",", ".")
    try:
        return to_numpy(texts), None
    except pa.ArrowInvalid:
        is_usual = matching(texts, r"^-?\d+(\.\d*)?([eE][-+]?\d+)?$")
    values = np.full(len(texts), np.nan)
    values[is_usual] = to_numpy(picked(texts, is_usual))
    for row in np.flatnonzero(~is_usual & ~matching(texts, f"(?i)^({layout.MISSING})$")):
        text = decoded(texts[row].as_py())
        try:
            values[row] = float(text)
        except ValueError:
            if not layout.is_missing(text):
                return values, int(row)
    return values, None


def _read(
    rows: Texts, separator: str, width: int, places: Sequence[int], kind: Any, **options: Any
) -> list[Any]:
    if not len(rows):
        return [pa.nulls(0, kind) for _ in places]
    content, names = content_of(rows), [str(place) for place in places]
    table = csv.read_csv(
        content,
        csv.ReadOptions(
            use_threads=False, block_size=content.size + 1, column_names=map(str, range(width))
        ),
        csv.ParseOptions(delimiter=separator, newlines_in_values=True),
        csv.ConvertOptions(
            include_columns=names,
            column_types=dict.fromkeys(names, kind),
            null_values=["", "NA"],
            **options,
        ),
    )
    if len(table) != len(rows):
        raise ValueError("a stray quote joins some of its lines")
    return [pa.concat_arrays(column.chunks) for column in table.columns]


def _has_leading_spaces(rows: Texts, separator: str) -> bool:
    codes = np.frombuffer(content_of(rows), np.uint8)
    before_spaces = codes[:-1][codes[1:] == ord(" ")]
    return bool(
        codes[0] == ord(" ") or np.isin(before_spaces, [*encoded(separator), *b"\r\n"]).any()
    )


def _has_loose_blanks(rows: Texts) -> bool:
    codes = np.frombuffer(content_of(rows), np.uint8)
    is_space, is_gap = codes == ord(" "), codes <= ord(" ")
    touches_gap = (is_space[1:] & is_gap[:-1]).any() or (is_space[:-1] & is_gap[1:]).any()
    return bool(touches_gap or is_space[:1].any() or is_space[-1:].any() or holds(rows, b"\t"))
