"""Finds the table in a text file: its separator, its header and its first row of data."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from .._columns import plain, positions

_SEPARATORS = ("\t", ";", ",", "|", " ")
SAMPLE_LINES = 500
# Where fewer rows than this share have one length, the others are no mistakes.
_LEAST_USUAL = 0.9
NUMBER = r"[-+]?((\d+(\.\d*|,\d+)?|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)"
_NUMBER = re.compile(rf"\s*{NUMBER}\s*", re.IGNORECASE)
# The last alternative is a spreadsheet's error, such as #DIV/0!.
MISSING = r"|\?|n/?a|nan|null|none|#n/a|#[a-z/0]+[!?]"
_UNIT = re.compile(r"[(\[].*[)\]]")

# The cells of lines, each with its number from 0.
_Rows = list[tuple[int, list[str]]]


@dataclass
class Layout:
    separator: str
    names: list[str]
    header_line: int | None
    first_line: int
    ends_in_lists: bool = False
    """Whether the last column is the rest of each row, with any number of cells."""


def split(line: str, separator: str) -> list[str]:
    """The cells of a line. A space stands for any blanks."""
    line = line.expandtabs(1).strip() if separator == " " else line.rstrip("\r\n")
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def is_comment(row: Sequence[str]) -> bool:
    return row[0].lstrip().startswith(("#", "//", "%")) and not is_missing(row[0])


def is_missing(cell: str) -> bool:
    return re.fullmatch(MISSING, cell.strip(), re.IGNORECASE) is not None


def find(lines: Sequence[str], wanted: Sequence[str] | None) -> Layout:
    """Takes the separator under which a header names the axes, or else most numbers appear."""
    names = [name for name in wanted or () if not name.isdigit() and wanted != ["all"]]
    axes = {plain(name) for name in names or "xy"}
    # All separators that do not occur give the same table, so the first stands for them.
    text = "".join(lines)
    absent = [separator for separator in _SEPARATORS if separator not in text + " "]
    # Line by line, so that a stray quote in a title cannot swallow the table.
    tables = {
        separator: [
            (number, row)
            for number, line in enumerate(lines[:SAMPLE_LINES])
            if any(map(str.strip, row := split(line, separator)))
        ]
        for separator in _SEPARATORS
        if separator not in absent[1:]
    }
    if not any(_numbers(row) for rows in tables.values() for _, row in rows):
        return _without_rows(tables, axes, len(lines))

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


def is_value(cell: str) -> bool:
    return is_missing(cell) or is_number(cell)


def _without_rows(tables: dict[str, _Rows], axes: set[str], line_count: int) -> Layout:
    """An empty table has a header, or comments, or nothing."""
    for separator, rows in tables.items():
        for number, row in rows:
            if axes <= set(map(plain, names := _names(row, separator))):
                return Layout(separator, names, number, number + 1)
    if not all(is_comment(row) for _, row in tables[" "]) or line_count >= SAMPLE_LINES:
        raise ValueError("it has no rows of numbers")
    return Layout(" ", [], None, line_count)


def _names(row: list[str], separator: str) -> list[str]:
    """In '# x (m) y (m)' neither the comment mark nor a unit is a column."""
    if separator != " ":
        return row
    names = row[1:] if row[0] in ("#", "//", "%") else row
    return [name for name in names if not _UNIT.fullmatch(name)]


def _is_numbering(rows: list[list[str]]) -> bool:
    """Whether the first row is the 0, 1, 2 that pandas puts above a table without names."""
    top, *rest = rows
    numbers = [cell for cell in top if is_number(cell)]
    if len(numbers) < 2 or numbers != positions(len(numbers)) or top[0] not in ("", "0"):
        return False
    rest = [row for row in rest if _numbers(row) == len(top)]
    decimals = [cells for cells in zip(*rest, strict=True) if any("." in cell for cell in cells)]
    if top[0] == "" or len(numbers) < len(top):
        return bool(decimals)
    if not decimals or len(rest) < 4:
        return bool(decimals)
    # pandas writes a whole number among decimals as 1.0, so a bare 1 shows another writer.
    if any(cell.strip("- ").isdigit() for cells in decimals for cell in cells):
        return False
    # Nor is it a header if it is the first step of a curve.
    path = np.array([[float(cell.replace(",", ".")) for cell in row] for row in [top, *rest]])
    with np.errstate(all="ignore"):
        first, *steps = np.abs(np.diff(path, axis=0)).max(axis=1)
        is_curve = np.median(steps) < 0.2 * np.ptp(path[1:], axis=0).max()
    return not (is_curve and first <= 3 * max(steps[:3]))


def _layout(separator: str, rows: _Rows, axes: set[str]) -> Layout:
    numeric = [(number, row) for number, row in rows if any(map(is_number, row))]
    data = [(number, row) for number, row in numeric if not is_comment(row)] or numeric
    if not data:
        return Layout(separator, [], None, 0)
    widths = Counter(len(row) for _, row in reversed(data))
    width, usual = widths.most_common(1)[0]
    is_bare = all(is_comment(row) or _numbers(row) == len(row) for _, row in rows)
    is_announced = any(is_comment(row) and "[]" in "".join(row) for _, row in rows)
    is_ragged = is_announced or (len(widths) > 2 and usual < _LEAST_USUAL * len(data))
    if is_bare and is_ragged and min(widths) > 4:
        # The lists hold whole numbers, and begin after the last decimal.
        decimals = (at for _, row in data for at, cell in enumerate(row) if "." in cell)
        fixed = min(max([3, *decimals]) + 1, min(widths) - 1)
        return Layout(separator, positions(fixed + 1), None, data[0][0], ends_in_lists=True)
    first = next(number for number, row in data if len(row) == width)

    headers = []
    for number, row in takewhile(lambda entry: entry[0] <= first, rows):
        names = _names(row, separator)
        names_axes = axes <= set(map(plain, names)) and (len(names) == width or not is_comment(row))
        if names_axes or (number < first and len(names) == width and not is_comment(row)):
            headers.append((names_axes, number, names))
    if not headers and _is_numbering([row for _, row in data if len(row) == width]):
        headers.append((False, first, next(row for number, row in data if number == first)))
    if headers:
        _, number, names = max(headers)
        return Layout(separator, names, number, number + 1)
    # Earlier rows of numbers alone are data too, save a lone count of the points.
    earlier = (number for number, row in data if number < first and 1 < len(row) == _numbers(row))
    return Layout(separator, positions(width), None, next(earlier, first))


def _opens_quote(line: str, separator: str) -> bool:
    """Whether the line ends inside a quoted cell."""
    has_stray = line.count('"') % 2 == 1
    return has_stray and bool(re.search(rf'(^|[{separator}\t]) *"([^"]|"")*$', line))


def first_row(lines: Sequence[str], layout: Layout, places: Sequence[int]) -> int:
    """The first line of data or of a count, past any rows of units below the header."""
    if layout.header_line is None:
        above = max((at for at in range(layout.first_line) if lines[at].strip()), default=-1)
        has_count = above >= 0 and len(layout.names) > 1 and lines[above].strip().isdecimal()
        return above if has_count else layout.first_line
    for number in range(layout.first_line, len(lines)):
        row = split(lines[number], layout.separator)
        if _opens_quote(lines[number], layout.separator):
            return number
        if not "".join(row).strip():
            continue
        cells = [row[place] if place < len(row) else "x" for place in places]
        is_units = not any(re.search(r"\d", cell) for cell in cells)
        if all(map(is_value, cells)) or not (is_units or is_comment(row)):
            return number
    return len(lines)
