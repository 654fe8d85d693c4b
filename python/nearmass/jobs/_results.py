"""A job's results for each row, in tables that the workers keep."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from io import BytesIO
from typing import Any

import numpy as np

from .. import _core
from .._workers import Kept

# Columns of equal length, by name.
type Block = dict[str, np.ndarray[Any, Any]]


class Results:
    """One packed block for each batch of rows. `starts` ends with the number of rows."""

    def __init__(
        self, tables: Sequence[Kept], starts: Sequence[int], fetch: Callable[[Kept], _core.Table]
    ) -> None:
        self.tables, self.starts, self._fetch = tables, starts, fetch
        self._latest: tuple[int, Block] = (-1, {})

    def numbers(self, start: int, stop: int) -> range:
        """The tables that hold these rows: at least one, so that the columns are known."""
        first = bisect_right(self.starts, start, hi=len(self.tables)) - 1
        last = bisect_right(self.starts, stop - 1, hi=len(self.tables)) - 1
        return range(first, max(first, last) + 1)

    def rows(self, start: int, stop: int) -> Block:
        """Ascending ranges fetch each table once."""
        pieces = []
        for number in self.numbers(start, stop):
            # Threads share the results, so the pair is read and replaced whole.
            latest, block = self._latest
            if latest != number:
                block = unpacked(self._fetch(self.tables[number]))
                self._latest = number, block
            rows = slice(max(start - self.starts[number], 0), stop - self.starts[number])
            pieces.append({name: column[rows] for name, column in block.items()})
        return stacked(pieces)


def packed(block: Block) -> _core.Table:
    stream = BytesIO()
    for array in (np.array(list(block)), *block.values()):
        np.save(stream, array)
    return _core.Table.of_bytes(np.frombuffer(stream.getbuffer(), np.uint8))


def unpacked(table: _core.Table) -> Block:
    stream = BytesIO(table.to_bytes().data)
    return {name: np.load(stream) for name in np.load(stream).tolist()}


def stacked(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
