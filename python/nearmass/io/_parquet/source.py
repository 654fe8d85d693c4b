"""Reads Parquet."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from .._arrow import to_numpy
from .._columns import distinct
from .._edit import BLOCK_ROWS, Block, Edit
from .._reader import Chunk
from .._source import Source
from .._store import Store, check_count, reading
from .._tables import Column, Table
from . import rewrite
from .footer import GROUP_ROWS, INT96, NAME, ROW_COUNT, TYPE, read_footer


class ParquetSource(Source):
    """A block holds a batch of the coordinates alone, since a copy decodes no other column."""

    def __init__(self, store: Store, wanted: Sequence[str] | None, n_jobs: int | None) -> None:
        super().__init__(store, n_jobs)
        self._footer, self._end_of_pages = read_footer(store)
        sizes = (group[GROUP_ROWS][1] for group in self._footer.groups)
        self._firsts = list(accumulate(sizes, initial=0))
        self.count = self._footer.fields[ROW_COUNT][1]
        check_count(self.count, self._firsts[-1])
        with self._opened() as file:
            self._schema = file.schema_arrow
            self._choose(self._schema.names, wanted)
            self._check_groups(file.metadata)
        for field in map(self._schema.field, self._places):
            kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
            tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
            if not any(test(kind) for test in tests) or self.names.count(field.name) > 1:
                raise ValueError(f"column {field.name!r} holds {kind}, not single numbers")

    def _check_groups(self, metadata: Any) -> None:
        for group in map(metadata.row_group, range(metadata.num_row_groups)):
            for chunk in map(group.column, range(group.num_columns)):
                if chunk.path_in_schema in self.columns:
                    check_count(group.num_rows, chunk.num_values, "points in a row group")

    @contextmanager
    def _opened(self, **options: Any) -> Iterator[Any]:
        content = self._store.content
        if content is None:
            self._store.check_unchanged()
        place = self._store.location if content is None else pa.BufferReader(content)
        # In nanoseconds, old timestamps would overflow outside the years 1678 to 2262.
        options = {"coerce_int96_timestamp_unit": "us", "buffer_size": 1 << 20} | options
        with pq.ParquetFile(place, pre_buffer=False, **options) as file:
            yield file

    def _batches(
        self, start: int, stop: int, names: list[str] | None, **options: Any
    ) -> Iterator[Block]:
        rows = min(BLOCK_ROWS, 1 + 4_000_000 // len(names or self.names))
        with self._opened(**options) as file:
            for group, (first, end) in enumerate(pairwise(self._firsts)):
                if first >= stop or end <= start or first == end:
                    continue
                row = first
                for batch in file.iter_batches(rows, [group], names, use_threads=False):
                    yield Block(row, row := row + len(batch), batch)
                check_count(end - first, row - first, "points in a row group")

    def _starts(self) -> Sequence[int]:
        return self._firsts[:-1]

    def _read(self, start: int, stop: int) -> Iterator[Block]:
        return self._batches(start, stop, [self.names[place] for place in self._places])

    def _chunk(self, block: Block) -> Chunk:
        columns = (block.data[self.names[place]] for place in self._places)
        return Chunk(block.start, np.stack([_numbers(column) for column in columns], axis=1))

    def _whole_blocks(self) -> Iterator[Block]:
        with reading(self.path):
            yield from self._batches(0, self.count, None, **self._finest_unit)

    @cached_property
    def _finest_unit(self) -> dict[str, str]:
        """The option that reads old timestamps in nanoseconds, if they all fit."""
        paths = self._footer.paths()
        names = [
            column[NAME][1].decode()
            for leaf, (column, *rest) in paths
            if leaf[TYPE][1] == INT96 and not rest
        ]
        for block in self._batches(0, self.count, names) if names else ():
            for column in block.data.columns:
                microseconds = to_numpy(column.view(pa.int64()).cast(pa.float64(), safe=False))
                if (np.abs(microseconds) > 2**63 / 1000).any():
                    return {}
        return {"coerce_int96_timestamp_unit": "ns"} if names else {}

    @cached_property
    def _no_rows(self) -> Any:
        with self._opened(**self._finest_unit) as file:
            return file.schema_arrow.empty_table()

    @cached_property
    def _has_gaps(self) -> list[bool]:
        has_gaps = np.zeros(len(self.names), bool)
        is_in_doubt = [
            _is_plain(kind) and not pa.types.is_floating(kind) for kind in self._schema.types
        ]
        for block in self._whole_blocks() if any(is_in_doubt) else ():
            has_gaps |= [column.null_count > 0 for column in block.data.columns]
        return (has_gaps & is_in_doubt).tolist()

    def _table(self, block: Block | None) -> Table:
        batch = self._no_rows if block is None else block.data
        columns = zip(distinct(self.names), batch.columns, self._has_gaps, strict=True)
        return {name: _exact(column, has_gaps) for name, column, has_gaps in columns}

    def _rewrite(self, file: BinaryIO, edit: Edit) -> None:
        footer = self._footer.copy()
        if edit.kept == self.count:
            self._store.copy_to(file, 0, self._end_of_pages)
            rewrite.add_columns(file, footer, edit)
        else:
            # As dictionaries, categories keep their order and those that lose all their rows.
            categories = [one.name for one in self._schema if pa.types.is_dictionary(one.type)]
            options = {"metadata": footer.bare().metadata(), "read_dictionary": categories}
            blocks = self._batches(0, self.count, None, **options)
            rewrite.drop_rows(file, footer, edit, blocks)


def _numbers(column: Any) -> Column:
    """With NaN for what is missing."""
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.string())  # The direct way does not give the nearest double.
    return to_numpy(column.cast(pa.float64(), safe=False))


def _is_plain(kind: Any) -> bool:
    return pa.types.is_primitive(kind) and not pa.types.is_null(kind)


def _exact(column: Any, has_gaps: bool) -> Column:
    """Python objects where NumPy would round a value, or invent one for what is missing."""
    if _is_plain(column.type) and not has_gaps:
        return column.to_numpy(zero_copy_only=False)
    return np.fromiter(column.to_pylist(), dtype=object, count=len(column))
