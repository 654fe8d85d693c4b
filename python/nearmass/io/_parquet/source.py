"""Reads Parquet."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from .._arrow import to_numpy
from .._columns import distinct
from .._edit import BLOCK_ROWS, Block, Edit
from .._reader import Chunk
from .._source import Source
from .._store import Store, check_count, reading
from .._tables import Column, Table
from . import rewrite

# The list of x, y and z that PDAL writes in place of three columns.
_PACKED = "xyz"
_NANOSECONDS = {"coerce_int96_timestamp_unit": "ns"}


class ParquetSource(Source):
    """A block holds a batch of the coordinates alone."""

    def __init__(self, store: Store, wanted: Sequence[str] | None, n_jobs: int | None) -> None:
        super().__init__(store, n_jobs)
        if store.read(0, 4) != b"PAR1":
            raise ValueError("it is no Parquet file, or an encrypted one")
        if store.read(max(store.size - 4, 0), store.size) != b"PAR1":
            raise ValueError(f"it ends early, at byte {store.size}, without its footer")
        with self._opened() as file:
            metadata, self._schema = file.metadata, file.schema_arrow
            # This refuses an encrypted column, whose description would abort the process.
            next(file.iter_batches(1, use_threads=False), None)
            groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
            self._firsts = list(accumulate((group.num_rows for group in groups), initial=0))
            self.count = metadata.num_rows
            check_count(self.count, self._firsts[-1])
            self._is_packed = _has_packed_axes(self._schema) and {*(wanted or ())} <= {*_PACKED}
            fields = self._unpacked(_empty(self._schema)).schema
            self._choose(fields.names, wanted)
            self._check_groups(groups)
        for field in map(fields.field, self._places):
            kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
            tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
            if not any(test(kind) for test in tests) or self.names.count(field.name) > 1:
                raise ValueError(f"column {field.name!r} holds {kind}, not single numbers")

    def _check_groups(self, groups: Sequence[Any]) -> None:
        for group in groups:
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
        rows = min(BLOCK_ROWS, 1 + 4_000_000 // len(self.names))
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
        names = [self.names[place] for place in self._places]
        stored = {_PACKED if self._is_packed and name in [*_PACKED] else name for name in names}
        return self._batches(start, stop, sorted(stored))

    def _unpacked(self, batch: Any) -> Any:
        if not self._is_packed or _PACKED not in batch.schema.names:
            return batch
        if {*pc.unique(pc.list_value_length(batch[_PACKED])).to_pylist()} - {3, None}:
            raise ValueError(f"not all lists of column {_PACKED!r} hold three numbers")
        for axis, name in enumerate(_PACKED):
            batch = batch.add_column(axis, name, pc.list_element(batch[_PACKED], axis))
        return batch.drop_columns(_PACKED)

    def _chunk(self, block: Block) -> Chunk:
        batch = self._unpacked(block.data)
        columns = (batch[self.names[place]] for place in self._places)
        return Chunk(block.start, np.stack([_numbers(column) for column in columns], axis=1))

    def _whole_blocks(self) -> Iterator[Block]:
        with reading(self.path):
            fine = self._batches(0, self.count, self._fine_times, **_NANOSECONDS)
            for start, stop, batch in self._batches(0, self.count, None):
                yield Block(
                    start, stop, _replaced(batch, next(fine).data) if self._fine_times else batch
                )

    @cached_property
    def _fine_times(self) -> list[str]:
        """The columns of old timestamps that can be read in nanoseconds."""
        with self._opened() as file:
            old = {leaf.path for leaf in file.metadata.schema if leaf.physical_type == "INT96"}
        names = [name for name in self._schema.names if name in old]
        for block in self._batches(0, self.count, names.copy()) if names else ():
            for name in names.copy():
                microseconds = block.data[name].view(pa.int64()).cast(pa.float64(), safe=False)
                if (np.abs(to_numpy(microseconds)) > 2**63 / 1000).any():
                    names.remove(name)
        return names

    @cached_property
    def _no_rows(self) -> Any:
        """As `_whole_blocks` has them."""
        with self._opened(**_NANOSECONDS) as file:
            fine = _empty(file.schema_arrow).select(self._fine_times)
        return _replaced(_empty(self._schema), fine)

    @cached_property
    def _has_gaps(self) -> list[bool]:
        has_gaps = np.zeros(len(self.names), bool)
        is_in_doubt = [
            _is_plain(kind) and not pa.types.is_floating(kind)
            for kind in self._unpacked(self._no_rows).schema.types
        ]
        for block in self._whole_blocks() if any(is_in_doubt) else ():
            has_gaps |= [column.null_count > 0 for column in self._unpacked(block.data).columns]
        return (has_gaps & is_in_doubt).tolist()

    def _table(self, block: Block | None) -> Table:
        batch = self._unpacked(self._no_rows if block is None else block.data)
        columns = zip(distinct(self.names), batch.columns, self._has_gaps, strict=True)
        return {name: _exact(column, has_gaps) for name, column, has_gaps in columns}

    def _rewrite(self, file: BinaryIO, edit: Edit) -> None:
        with self._opened() as source:
            rewrite.copy(file, source.metadata, self._no_rows.schema, self._whole_blocks(), edit)


def _empty(schema: Any) -> Any:
    return pa.Table.from_batches([], schema)


def _replaced(batch: Any, others: Any) -> Any:
    for field, column in zip(others.schema, others.columns, strict=True):
        batch = batch.set_column(batch.schema.get_field_index(field.name), field, column)
    return batch


def _has_packed_axes(schema: Any) -> bool:
    if schema.names.count(_PACKED) != 1 or {*_PACKED} & {name.lower() for name in schema.names}:
        return False
    kind = schema.field(_PACKED).type
    return bool(
        pa.types.is_list(kind) or (pa.types.is_fixed_size_list(kind) and kind.list_size == 3)
    )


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
