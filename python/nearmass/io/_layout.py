"""Finds the table in a text file: its separator, its header and its first row of data."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ._columns import plain, positions

_SEPARATORS = ("\t", ";", ",", "|", " ")
_SAMPLE_LINES = 500
_NUMBER = re.compile(
    r"\s*[-+]?((\d+(\.\d*|,\d+)?|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)\s*", re.IGNORECASE
)


# The last alternative is a spreadsheet's error, such as #DIV/0!.
_MISSING = re.compile(r"|\?|n/?a|nan|null|none|#n/a|#[a-z/0]+[!?]", re.IGNORECASE)


_UNIT = re.compile(r"[(\[].*[)\]]")


@dataclass
class Layout:
    separator: str
    names: list[str]
    header_line: int | None
    first_line: int


def split(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row with the number, from 0, of its last line. A space stands for any blanks."""
    if separator == " ":
        lines = (line.expandtabs(1).strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return ((reader.line_num - 1, row) for row in reader)


def is_comment(row: Sequence[str]) -> bool:
    return row[0].lstrip().startswith(("#", "//", "%")) and not is_missing(row[0])


def is_missing(cell: str) -> bool:
    return _MISSING.fullmatch(cell.strip()) is not None


def find(lines: Sequence[str], wanted: Sequence[str] | None) -> Layout:
    """Takes the separator under which a header names the axes, or else most numbers appear."""
    axes = {plain(name) for name in wanted or "xy" if not name.isdigit()} or {"x", "y"}
    # Line by line, so that a stray quote in a title cannot swallow the table.
    tables = {
        separator: [
            (number, row)
            for number, line in enumerate(lines[:_SAMPLE_LINES])
            for _, row in split([line], separator)
            if any(map(str.strip, row))
        ]
        for separator in _SEPARATORS
    }
    if not any(_numbers(row) for rows in tables.values() for _, row in rows):
        raise ValueError("it has no rows of numbers")

    def merit(layout: Layout) -> tuple[bool, bool, int]:
        count = sum(_numbers(row) for _, row in tables[layout.separator])
        # Blanks and commas also occur inside cells; the other separators hardly do.
        is_explicit = count > 0 and layout.separator in "\t;|" and len(layout.names) > 1
        return count > 0 and axes <= set(map(plain, layout.names)), is_explicit, count

    return max((_layout(separator, rows, axes) for separator, rows in tables.items()), key=merit)


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _numbers(row: Sequence[str]) -> int:
    return sum(map(is_number, row))


def _layout(separator: str, rows: list[tuple[int, list[str]]], axes: set[str]) -> Layout:
    numeric = [(number, row) for number, row in rows if _numbers(row)]
    data = [(number, row) for number, row in numeric if not is_comment(row)] or numeric
    if not data:
        return Layout(separator, [], None, 0)
    width = Counter(len(row) for _, row in reversed(data)).most_common(1)[0][0]
    first = next(number for number, row in data if len(row) == width)

    headers = []
    for number, row in rows:
        # In '# x y z' the comment mark is no column.
        names = row[1:] if separator == " " and row[0] in ("#", "//", "%") else row
        if separator == " ":
            names = [name for name in names if not _UNIT.fullmatch(name)]
        names_axes = axes <= set(map(plain, names)) and (len(names) == width or not is_comment(row))
        if (number <= first and names_axes) or (
            number < first and len(names) == width and not is_comment(row)
        ):
            headers.append((names_axes, number, names))
    # pandas heads a nameless table with 0, 1, 2, after an empty cell if it writes its index.
    (number, top), *rest = (entry for entry in data if entry[0] >= first)
    numbers = [cell for cell in top if is_number(cell)]
    is_numbering = len(numbers) > 1 and numbers == positions(len(numbers)) and top[0] in ("", "0")
    are_decimals = any("." in cell for _, row in rest for cell in row)
    if (
        is_numbering
        and are_decimals
        and not headers
        and max(_numbers(row) for _, row in rest) == width
    ):
        headers.append((False, number, top))
    if headers:
        _, number, names = max(headers)
        return Layout(separator, names, number, number + 1)
    # Earlier rows of numbers alone are data too, save a lone count of the points.
    earlier = (number for number, row in data if 1 < len(row) == _numbers(row))
    return Layout(separator, positions(width), None, min(first, next(earlier, first)))
