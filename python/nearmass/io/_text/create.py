"""A text table from another format."""

import re
from typing import Any, BinaryIO

import pyarrow as pa

from .._arrow import Texts, content_of, joined, spelled
from .._conversion import Conversion
from .._tables import Column, Table, flat
from .._threads import in_order
from . import layout
from .cells import encoded


def create(file: BinaryIO, conversion: Conversion) -> None:
    suffix, names = conversion.edit.suffix, list(flat(conversion.sample))
    separator = {".csv": ",", ".tsv": "\t"}.get(suffix, " ")
    if suffix == ".pts":
        # PTS has a count in place of a header, so only their places tell the coordinates.
        if len(conversion.source.columns) != 3:
            raise ValueError(f"PTS needs 3 coordinates, not {conversion.source.columns}")
        names = [*conversion.axes, *(name for name in names if name not in conversion.axes)]
        file.write(b"%d\n" % conversion.edit.kept)
    else:
        file.write(encoded(separator.join(quoted(name, separator) for name in names) + "\n"))

    def rows(table: Table) -> Any:
        columns = flat(table)
        cells = [_cells(columns[name], separator) for name in names]
        return content_of(joined([joined(cells, separator.encode()), b"\n"]))

    parts = (part for table in conversion.tables() for part in _slices(table))
    file.writelines(in_order(rows, parts, conversion.source.n_jobs))


def quoted(cell: Any, separator: str, always: bool = False) -> str:
    """Text that stays one cell, and that a spreadsheet will not run as a formula."""
    text = "" if cell is None else str(cell)
    if text.startswith(("=", "+", "-", "@", "\t", "\r")) and not layout.is_number(text):
        text = f"'{text}"
    needs_quotes = re.search(r'^$|[\s"]' if separator == " " else f'[{separator}"\r\n]', text)
    return '"' + text.replace('"', '""') + '"' if needs_quotes or always else text


def _cells(column: Column, separator: str) -> Texts:
    if column.dtype.kind in "biuf":
        return spelled(column)
    return pa.array([encoded(quoted(cell, separator)) for cell in column], pa.binary())


def _slices(table: Table) -> list[Table]:
    """Text takes several times the room of numbers, so it is made in smaller parts."""
    count, step = len(next(iter(table.values()))), 1 + 500_000 // len(flat(table))
    starts = range(0, count, step)
    return [{name: column[at : at + step] for name, column in table.items()} for at in starts]
