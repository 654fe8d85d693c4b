"""A job's results for each row, which this process may hold or may have to fetch."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

# Columns of equal length, by name.
type Block = dict[str, np.ndarray[Any, Any]]


class Table:
    """Blocks that follow each other. `fetch` turns what stands for a block into the block."""

    def __init__(
        self,
        blocks: Sequence[Any],
        starts: Sequence[int],
        fetch: Callable[[Any], Block] = lambda block: block,
    ) -> None:
        self.blocks, self.starts, self._fetch = blocks, starts, fetch
        self._latest: tuple[int, Block] = (-1, {})

    def numbers(self, start: int, stop: int) -> range:
        """The blocks that hold these rows: at least one, so that the columns are known."""
        first = bisect_right(self.starts, start, hi=len(self.blocks)) - 1
        last = bisect_right(self.starts, stop - 1, hi=len(self.blocks)) - 1
        return range(first, max(first, last) + 1)

    def rows(self, start: int, stop: int) -> Block:
        """Ascending ranges fetch each block once."""
        pieces = []
        for number in self.numbers(start, stop):
            # Threads share the table, so the pair is read and replaced whole.
            latest, block = self._latest
            if latest != number:
                block = self._fetch(self.blocks[number])
                self._latest = number, block
            rows = slice(max(start - self.starts[number], 0), stop - self.starts[number])
            pieces.append({name: column[rows] for name, column in block.items()})
        return stacked(pieces)


def stacked(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
