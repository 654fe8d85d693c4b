"""What a copy changes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._convert import Bools
from ._columns import make_way
from ._tables import Column, Table

type Progress = Callable[[int], object]

BLOCK_ROWS = 500_000


class Block(NamedTuple):
    """Some rows of a file, in whichever form its reader likes."""

    start: int
    stop: int
    data: Any


@dataclass(frozen=True)
class Changes:
    """What `Source.copy_to` does to a range of rows. Each array has one value a row."""

    columns: Mapping[str, Column] = field(default_factory=dict)
    """New numeric columns."""
    keep: Bools | None = None
    """The rows that are written."""
    reclassify: Bools | None = None
    """The rows of a LAS file that get `new_class`."""
    new_class: int = 7
    """By default the class of noise."""

    def _kept(self, rows: Column) -> Column:
        return rows if self.keep is None else rows.compress(self.keep, axis=0)


class Edit:
    """The changes to a whole file, asked for block by block."""

    def __init__(
        self,
        target: Path,
        names: Sequence[str],
        count: int,
        changes: Callable[[int, int], Changes] | None,
        kept: int | None,
        progress: Progress | None,
    ) -> None:
        self.target, self.suffix, self.count = target, target.suffix.lower(), count
        self._ask = changes or (lambda start, stop: Changes())
        self._stated_kept, self._progress = kept, progress
        self.sample = self.of(0, 0)
        self.added: Table = dict(self.sample.columns)
        """The new columns, without rows."""
        self.renamed = make_way(names, list(self.added))
        self.drops = self.sample.keep is not None

    def of(self, start: int, stop: int) -> Changes:
        asked = self._ask(start, stop)

        def checked(name: str, values: Any) -> Column:
            column = np.asarray(values)
            if column.shape != (stop - start,) or column.dtype.kind not in "biuf":
                raise ValueError(f"{name} must hold a number for each of {stop - start} points")
            return column.astype(np.uint8) if column.dtype == bool else column

        def mask(name: str, values: Any) -> Bools | None:
            return None if values is None else checked(name, values) != 0

        return replace(
            asked,
            columns={name: checked(name, values) for name, values in asked.columns.items()},
            keep=mask("keep", asked.keep),
            reclassify=mask("reclassify", asked.reclassify),
        )

    def kept_between(self, start: int, stop: int) -> int:
        masks = (part.keep for part in self.parts(start, stop))
        return sum(int(keep.sum()) for keep in masks if keep is not None)

    def parts(self, start: int, stop: int) -> Iterator[Changes]:
        return (self.of(at, min(at + BLOCK_ROWS, stop)) for at in range(start, stop, BLOCK_ROWS))

    @cached_property
    def kept(self) -> int:
        """How many rows are written."""
        if not self.drops:
            return self.count
        return self.kept_between(0, self.count) if self._stated_kept is None else self._stated_kept

    def walk(self, blocks: Iterable[Block]) -> Iterator[tuple[Block, Changes]]:
        """The pass that writes: each block with its changes."""
        written = 0
        for block in blocks:
            changes, rows = self.of(block.start, block.stop), block.stop - block.start
            if _form(changes) != _form(self.sample):
                raise ValueError("the changes must have the same columns and types for all rows")
            written += rows if changes.keep is None else int(changes.keep.sum())
            yield block, changes
            if self._progress:
                self._progress(rows)
        if self.drops and self._stated_kept not in (None, written):
            raise ValueError(f"kept is {self._stated_kept}, but the changes keep {written} rows")


def _form(changes: Changes) -> object:
    types = [(name, column.dtype) for name, column in changes.columns.items()]
    return types, changes.keep is None
