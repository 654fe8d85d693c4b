"""A file that is read block by block."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from .._convert import Bools, Floats
from ._columns import angle_axes, are_numbered, choose, metres_upwards, positions
from ._edit import BLOCK_ROWS, Block, Changes, Progress
from ._store import Store, reading
from ._system import DEGREES, System
from ._tables import Column, Table
from ._threads import in_order

# Fewer rows may count upwards by chance.
_LEAST_NUMBERED = 10


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of a file."""

    start: int
    """The number of the first row."""
    points: Floats
    """(n, d): the coordinates in the file's units, NaN where one is missing."""
    classes: Column | None = None
    """The class of each point of a LAS file."""
    withheld: Bools | None = None
    """Which points of a LAS file count as deleted."""

    def _between(self, start: int, stop: int) -> Chunk:
        rows = slice(max(start - self.start, 0), stop - self.start)
        parts = (self.points, self.classes, self.withheld)
        sliced: list[Any] = [None if part is None else part[rows] for part in parts]
        return Chunk(max(start, self.start), *sliced)


class Reader(ABC):
    """The reading half of a `Source`."""

    path: Path
    """The file."""
    names: list[str]
    """The names of all columns; their positions, as text, where they have none."""
    columns: list[str]
    """The names of the coordinate columns."""
    count: int
    """The number of rows."""
    n_jobs: int | None
    """The most threads that reading and writing use."""
    system = System()
    """The coordinate system that the file states."""
    viewpoint: tuple[float, ...] | None = None
    """The place from which the file says that its points were taken."""
    has_classes = False
    """Whether its chunks have `classes` and `withheld`."""
    has_faces = False
    """Whether other parts of the file refer to its points by number."""

    # How far the coordinates are known, where we computed them and their last digits mean nothing.
    _precision = 0.0
    # The least and the greatest value that the file allows for a colour or the intensity.
    _limits: Mapping[str, tuple[float, float]] = {}
    # Whether reading a block again would decode it again. Otherwise memory is better spared.
    _holds_blocks = False
    _axes_are_assumed = False
    _is_vetted = False
    _held: list[Block] | None = None

    def __init__(self, store: Store, n_jobs: int | None) -> None:
        self.path, self._store, self.n_jobs = store.path, store, n_jobs

    @abstractmethod
    def _starts(self) -> Sequence[int]:
        """The rows at which reading can begin without decoding earlier ones."""

    @abstractmethod
    def _read(self, start: int, stop: int) -> Iterator[Block]:
        """Blocks that cover these rows, and perhaps some before and after."""

    @abstractmethod
    def _table(self, block: Block | None) -> Table:
        """All columns of a block, or without rows. Their types are the same for each block."""

    def _chunk(self, block: Block) -> Chunk:
        table = list(self._table(block).values())
        coordinates = [table[place] for place in self._places]
        with np.errstate(invalid="ignore"):  # Some scanners write signalling NaNs.
            return Chunk(block.start, np.stack(coordinates, axis=1, dtype=np.float64))

    def _changed_table(self, block: Block | None, changes: Changes) -> tuple[Table, Changes]:
        """The columns as another format should get them, and the changes that are left."""
        return self._table(block), changes

    def _whole_blocks(self) -> Iterator[Block]:
        """All blocks, with every column that `_table` needs."""
        return self._blocks()

    def _faces_as_ply(self) -> tuple[bytes, Iterable[bytes]]:
        """The lines of a PLY header that declare the faces, and their binary rows."""
        return b"", ()

    def _decoded_bytes(self) -> int:
        """What `load` holds beside the coordinates."""
        return 0

    def _check_whole(self) -> None:
        """The checks that need every row."""
        if self._axes_are_assumed and len(self.names) > 3 and self.count >= _LEAST_NUMBERED:
            first_block = next(self._blocks(0, _LEAST_NUMBERED))
            if are_numbered(self._chunk(first_block).points):
                raise ValueError(
                    "its first nameless column counts upwards and may number the points: "
                    "choose with --columns (or columns=), such as 1,2,3 or 0,1,2"
                )
        if self._axes_are_assumed and self.count > 4:
            seen: set[float] = set()
            for block in self._blocks():
                last = self._chunk(block).points[:, 2]
                if not np.isin(last, (0, 1)).all():
                    return
                seen.update(np.unique(last))
            if len(seen) == 2:
                raise ValueError(
                    "its third nameless column holds only 0 and 1 and may be no coordinate: "
                    "choose with --columns (or columns=), such as 0,1 or 0,1,2"
                )

    def _choose(self, names: Sequence[str], wanted: Sequence[str] | None) -> None:
        self.names, self._places = list(names), choose(names, wanted)
        self.columns = [self.names[place].strip() for place in self._places]
        self._axes_are_assumed = wanted is None and self.names == positions(3)
        if axes := angle_axes(self.columns):
            height = self.columns[axes.index("z")] if "z" in axes else ""
            self.system = replace(DEGREES, vertical_unit=metres_upwards(height))

    def _check_numbers(self) -> None:
        columns = list(self._table(None).items())
        for name, column in (columns[place] for place in self._places):
            if column.dtype.kind not in "iuf" or column.ndim != 1:
                raise ValueError(f"column {name!r} holds {column.dtype}, not single numbers")

    @property
    def held_bytes(self) -> int:
        """About how much memory `load` takes."""
        return self._decoded_bytes() + self.count * (8 * len(self.columns) + 2)

    def ranges(self, rows: int) -> list[tuple[int, int]]:
        """Cuts the file where a reader can begin at no cost.

        Parameters
        ----------
        rows : int
            The size to aim at. A range is longer where the format has no nearer cut.

        Returns
        -------
        list of (start, stop)
            They cover all rows, in order.
        """
        self._vet()
        starts, cuts = self._starts(), [0]
        while cuts[-1] < self.count:
            following = bisect_left(starts, cuts[-1] + max(rows, 1))
            cuts.append(starts[following] if following < len(starts) else self.count)
        return list(pairwise(cuts))

    def chunks(self, start: int = 0, stop: int | None = None) -> Iterator[Chunk]:
        """Reads rows in chunks of a bounded size.

        Parameters
        ----------
        start, stop : int, optional
            The rows to read. By default all.

        Returns
        -------
        iterator of Chunk
        """
        stop = self.count if stop is None else stop
        if not 0 <= start <= stop <= self.count:
            raise ValueError(f"{self.path} has {self.count} rows, got the range {start} to {stop}")
        self._vet()
        with reading(self.path):
            for block in self._blocks(start, stop):
                if max(block.start, start) < min(block.stop, stop):
                    yield self._chunk(block)._between(start, stop)

    def load(self, progress: Progress | None = None) -> Chunk:
        """Reads all rows, and holds what it decompressed for `copy_to`.

        Parameters
        ----------
        progress : callable, optional
            Called with the number of rows that were just read.

        Returns
        -------
        Chunk
        """
        count, held = self.count, []
        points = np.empty((count, len(self.columns)))
        classes: Column | None = np.empty(count, np.uint8) if self.has_classes else None
        withheld = np.empty(count, bool) if self.has_classes else None

        def fill(block: Block) -> Block:
            chunk, rows = self._chunk(block), slice(block.start, block.stop)
            points[rows] = chunk.points
            if classes is not None and withheld is not None:
                classes[rows], withheld[rows] = chunk.classes, chunk.withheld
            return block

        # Decompressing takes all the threads that a cap allows.
        n_jobs = 1 if self._holds_blocks and self.n_jobs not in (None, -1) else self.n_jobs
        with reading(self.path):
            for block in in_order(fill, self._blocks(), n_jobs):
                if self._holds_blocks:
                    held.append(block)
                if progress:
                    progress(block.stop - block.start)
        self._held = held if self._holds_blocks else None
        self._vet()
        return Chunk(0, points, classes, withheld)

    def _release(self) -> None:
        """Forgets what `load` held for a later copy."""
        self._held = None

    def in_metres(self, points: Floats) -> Floats:
        """Coordinates between which distances are in metres, alike for all tiles of a system.

        Parameters
        ----------
        points : (n, d) array
            As a chunk has them.

        Returns
        -------
        array of n rows
            Degrees become three coordinates from the Earth's centre. Without a stated system,
            or with one in metres, this is `points` itself.
        """
        return self.system._in_metres(points, self._axes)

    @property
    def _axes(self) -> list[str]:
        are_named_as_angles = self.system.statement == DEGREES.statement
        return (are_named_as_angles and angle_axes(self.columns)) or self.columns

    def _blocks(self, start: int = 0, stop: int | None = None) -> Iterator[Block]:
        with reading(self.path):
            stop = self.count if stop is None else stop
            yield from self._read(start, stop) if self._held is None else self._held

    def _vet(self) -> None:
        if not self._is_vetted:
            with reading(self.path):
                self._check_whole()
            self._is_vetted = True

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_held": None}

    def __repr__(self) -> str:
        return f"Source({str(self.path)!r}, {self.count} points, {self.columns})"


def fixed_blocks(store: Store, offset: int, size: int, start: int, stop: int) -> Iterator[Block]:
    """Records of one size that begin at `offset`, as (n, size) bytes."""
    step = max(min(BLOCK_ROWS, (32 << 20) // size), 1)
    for first in range(start, stop, step):
        last = min(first + step, stop)
        content = store.view(offset + first * size, offset + last * size)
        yield Block(first, last, np.frombuffer(content, np.uint8).reshape(last - first, size))
