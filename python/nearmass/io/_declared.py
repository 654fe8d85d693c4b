"""What the text forms of PLY and PCD share."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ._edit import Block
from ._lines import LineIndex, Lines
from ._reader import Chunk
from ._source import Source
from ._tables import Column, Table
from ._words import keeps_digits


class DeclaredText(Source):
    """Text whose header gives each column a type. A block holds `Lines`."""

    _index: LineIndex
    _declared: list[np.dtype[Any]]

    @abstractmethod
    def _parse(self, lines: Lines, places: Sequence[int]) -> list[Column]:
        """Some columns with all their digits. It checks the length of each row."""

    def _starts(self) -> Sequence[int]:
        return self._index.starts()

    def _read(self, start: int, stop: int) -> Iterator[Block]:
        return self._index.blocks(start, stop)

    def _chunk(self, block: Block) -> Chunk:
        coordinates = self._parse(block.data, self._places)
        return Chunk(block.start, np.stack(coordinates, axis=1, dtype=np.float64))

    def _table(self, block: Block | None) -> Table:
        columns = zip(self.names, self._columns(block), self._types, strict=True)
        return {name: column.astype(dtype, copy=False) for name, column, dtype in columns}

    def _check_numbers(self) -> None:
        for place, column in enumerate(self._columns(None)):
            if place in self._places and (column.ndim != 1 or column.dtype == object):
                raise ValueError(f"column {self.names[place]!r} holds lists, not single numbers")

    def _columns(self, block: Block | None) -> list[Column]:
        lines = Lines.split(b"", 1, True) if block is None else block.data
        return self._parse(lines, range(len(self.names)))

    @cached_property
    def _types(self) -> list[np.dtype[Any]]:
        """The declared types, but float64 for coordinates and where those would lose digits."""
        parsed = [column.dtype for column in self._columns(None)]
        narrow = [
            place
            for place, dtype in enumerate(parsed)
            if place not in self._places and dtype not in (object, self._declared[place])
        ]
        for block in self._blocks() if narrow else ():
            columns = zip(narrow, self._parse(block.data, narrow), strict=True)
            narrow = [at for at, column in columns if keeps_digits(column, self._declared[at])]
        return [self._declared[at] if at in narrow else dtype for at, dtype in enumerate(parsed)]
