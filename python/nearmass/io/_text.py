"""Delimited text. New cells are appended to the original lines, so all else stays as it was."""

from __future__ import annotations

import csv
import io
import re
from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from .._convert import Floats
from . import _layout
from ._base import Column, Edit, PointFile, Table, flat
from ._columns import check_no_marks, choose

_MARK = "\ufeff"
_NUMBER_STARTS = frozenset("-0123456789")
_TOTAL = re.compile(r"\b(totals?|sum)\b", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


class TextFile(PointFile):
    def __init__(self, path: Path, columns: Sequence[str] | None) -> None:
        super().__init__(path, columns)
        # Bytes of other encodings pass through unchanged.
        text = path.read_bytes().decode("utf-8", "surrogateescape")
        if "\0" in text:
            raise ValueError("it is binary or UTF-16: save it as UTF-8 text")
        self._mark = _MARK if text.startswith(_MARK) else ""
        self._lines = io.StringIO(text.removeprefix(_MARK), newline="").readlines()
        self._count_line: int | None = None
        self._layout = _layout.find(self._lines, columns)
        self.names = self._layout.names
        if columns is None and self._layout.header_line is None and path.suffix.lower() == ".xyz":
            columns = self.names[:3]
        self._places = choose(self.names, columns)
        self.columns = [self.names[place].strip() for place in self._places]

        starts, ends, widths, width = array("q"), array("q"), array("q"), len(self.names)
        cells: list[str] = []
        for start, end, row in self._rows():
            starts.append(start)
            ends.append(end)
            widths.append(len(row))
            row += [""] * (width - len(row))
            cells += map(row.__getitem__, self._places)
        if not ends:
            raise ValueError("it has no rows of numbers")
        self._starts, self._ends, self._widths = starts, ends, widths
        self._has_decimal_comma = self._uses_decimal_comma(cells)
        self.points = self._numbers(cells).reshape(len(ends), -1)
        if columns is None and self.names[0] == "0":
            check_no_marks(self.points)
        self._check_no_totals()

    def _rows(self) -> Iterator[tuple[int, int, list[str]]]:
        """The rows of data, each with the numbers of its first and last line."""
        first, separator, width = self._layout.first_line, self._layout.separator, len(self.names)
        may_be_units, last = self._layout.header_line is not None, -1
        for end, row in _layout.split(self._lines[first:], separator):
            if (
                end > last + 1
                and "".join(self._lines[first + last + 1 : first + end + 1]).count('"') % 2
            ):
                raise ValueError(f"line {first + last + 2} opens a quote that is never closed")
            start, last = last + 1, end
            # Nearly every row is whole and begins with a number, so it is none of what follows.
            if len(row) == width and not may_be_units and row[0][:1] in _NUMBER_STARTS:
                yield first + start, first + end, row
                continue
            if not "".join(row).strip():
                continue
            is_count = may_be_units and len(row) == 1 < width and row[0].strip().isdecimal()
            if is_count and int(row[0]) == sum(
                1 for line in self._lines[first + end + 1 :] if line.strip()
            ):
                self._count_line = first + end
                continue
            if may_be_units or _layout.is_comment(row):
                cells = [row[place] if place < len(row) else "x" for place in self._places]
                is_units = may_be_units and not any(re.search(r"\d", cell) for cell in cells)
                if (is_units or _layout.is_comment(row)) and not all(map(_is_value, cells)):
                    continue
                may_be_units = False
            if len(row) != width and (separator == " " or "".join(row[width:]).strip()):
                raise ValueError(
                    f"line {first + end + 1} has {len(row)} cells, not {width}: {row[:8]}"
                )
            yield first + start, first + end, row

    def _uses_decimal_comma(self, cells: list[str]) -> bool:
        commas = [place for place, cell in enumerate(cells) if "," in cell]
        if not commas:
            return False
        could_be_thousands = all(_THOUSANDS.fullmatch(cells[place].strip()) for place in commas)
        has_whole_numbers = any(cell.strip().lstrip("+-").isdigit() for cell in cells)
        if any("." in cell for cell in cells) or (could_be_thousands and has_whole_numbers):
            raise ValueError(
                f"{self._where(commas[0])} holds {cells[commas[0]]!r}, whose comma may separate "
                "thousands: save the numbers with one kind of decimal mark and no other separator"
            )
        return True

    def _numbers(self, cells: list[str]) -> Floats:
        values = array("d")
        for cell in cells:
            try:
                values.append(float(cell.replace(",", ".")))
            except ValueError:
                if not _is_value(cell):
                    where = self._where(len(values))
                    raise ValueError(f"{where} holds {cell!r}, not a number") from None
                values.append(np.nan)
        return np.asarray(values)

    def _check_no_totals(self) -> None:
        """A spreadsheet's last row of sums would pass for a far point."""
        if not _TOTAL.search(self._lines[self._starts[-1]]) or len(self.points) < 3:
            return
        with np.errstate(all="ignore"):
            is_sum = np.isclose(self.points[-1], np.nansum(self.points[:-1], axis=0), rtol=1e-3)
        if (is_sum | np.isnan(self.points[-1])).all() and is_sum.any():
            raise ValueError(f"line {self._ends[-1] + 1} holds the columns' totals: delete it")

    def _where(self, place: int) -> str:
        row, column = divmod(place, len(self.columns))
        return f"line {self._ends[row] + 1}, column {self.columns[column]!r}"

    def table(self) -> Table:
        rows = [row + [""] * (len(self.names) - len(row)) for *_, row in self._rows()]
        names = [name.strip() for name in self.names]
        table = {}
        for place, (name, cells) in enumerate(zip(names, zip(*rows, strict=False), strict=False)):
            unique = name if name and names.count(name) == 1 else f"{name}_{place}"
            is_axis = place in self._places
            table[unique] = (
                self.points[:, self._places.index(place)]
                if is_axis
                else _typed(cells, self._has_decimal_comma)
            )
        return table

    def _rewrite(self, file: BinaryIO, edit: Edit) -> None:
        lines, separator, header = (
            self._lines.copy(),
            self._layout.separator,
            self._layout.header_line,
        )
        width = max(len(self.names), max(self._widths))

        def extend(number: int, cells_before: int, cells: Sequence[str]) -> None:
            body, gap = lines[number].rstrip("\r\n"), separator * (width - cells_before + 1)
            lines[number] = f"{body}{gap}{separator.join(cells)}{lines[number][len(body) :]}"

        if edit.added:
            if header is not None:
                for old, new in edit.renamed.items():
                    around = f'[{re.escape(separator)}"\\s]'
                    lines[header] = re.sub(
                        f"(^|{around}){re.escape(old.strip())}(?={around}|$)",
                        rf"\g<1>{new}",
                        lines[header],
                    )
                extend(header, len(self.names), [_quoted(name, separator) for name in edit.added])
            mark = "," if self._has_decimal_comma and separator != "," else "."
            texts = [
                (str(value).replace(".", mark) for value in a.tolist()) for a in edit.added.values()
            ]
            rows = zip(*texts, strict=True)
            for end, cells_before, cells in zip(self._ends, self._widths, rows, strict=True):
                extend(end, cells_before, cells)
        if not isinstance(edit.rows, slice):
            if (number := self._count_line) is not None:
                lines[number] = re.sub(r"\d+", str(edit.rows.sum()), lines[number])
            for row in np.flatnonzero(~edit.rows).tolist():
                for number in range(self._starts[row], self._ends[row] + 1):
                    lines[number] = ""
        file.write((self._mark + "".join(lines)).encode("utf-8", "surrogateescape"))

    @classmethod
    def _create(cls, file: BinaryIO, source: PointFile, edit: Edit) -> None:
        table = flat(source._converted(edit))
        text = io.TextIOWrapper(file, "utf-8", "surrogateescape", newline="")
        separator = {".csv": ",", ".tsv": "\t"}.get(edit.suffix, " ")
        writer = csv.writer(text, delimiter=separator, lineterminator="\n")
        writer.writerow(map(_inert, table))
        columns = [
            a.astype(str) if a.dtype.kind in "biuf" else map(_inert, a) for a in table.values()
        ]
        writer.writerows(zip(*columns, strict=True))
        text.detach()


def _is_value(cell: str) -> bool:
    return _layout.is_missing(cell) or _layout.is_number(cell)


def _typed(cells: Sequence[str], has_decimal_comma: bool) -> Column:
    """Whole numbers or decimals where every cell is one, and text otherwise: '007' is text."""
    if all(re.fullmatch(r"\s*-?(0|[1-9]\d{0,17})\s*", cell) for cell in cells):
        return np.array(cells, dtype=np.int64)
    numbers = [cell.replace(",", ".") for cell in cells] if has_decimal_comma else cells
    if all(
        _layout.is_number(cell) and not re.search(r"^\s*-?(0\d|\d{17})|,", cell) for cell in numbers
    ):
        return np.array(numbers, dtype=np.float64)
    return np.array(cells, dtype=object)


def _inert(cell: Any) -> str:
    """Text that a spreadsheet will not run as a formula."""
    text = "" if cell is None else str(cell)
    is_formula = text.startswith(("=", "+", "-", "@", "\t", "\r")) and not _layout.is_number(text)
    return f"'{text}" if is_formula else text


def _quoted(name: str, separator: str) -> str:
    csv.writer(line := io.StringIO(), delimiter=separator).writerow([_inert(name)])
    return line.getvalue().removesuffix("\r\n")
