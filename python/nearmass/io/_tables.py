"""Columns as NumPy arrays, in which form they pass from one format to another."""

from collections.abc import Iterable
from typing import Any

import numpy as np

type Column = np.ndarray[Any, Any]
type Table = dict[str, Column]


def fields_of(records: Column) -> Table:
    return {name: records[name] for name in records.dtype.names or ()}


def records_of(table: Table, byte_order: Any = "|") -> Column:
    """The columns as one packed array of records."""
    types = [(name, a.dtype.newbyteorder(byte_order), a.shape[1:]) for name, a in table.items()]
    records = np.empty(len(next(iter(table.values()))), dtype=types)
    for name, column in table.items():
        records[name] = column
    return records


def as_bytes(records: Column) -> Column:
    """(n, size): the bytes of each record."""
    size = records.itemsize * int(np.prod(records.shape[1:]))
    return np.ascontiguousarray(records).view(np.uint8).reshape(len(records), size)


def widened(rows: Column, added: Table, byte_order: Any) -> Column:
    """Rows of bytes, each with those of the new columns at its end."""
    return np.hstack([rows, as_bytes(records_of(added, byte_order))]) if added else rows


def flat(table: Table) -> Table:
    """The table with one column for each component of a vector."""
    columns: Table = {}
    for name, column in table.items():
        if column.ndim == 1:
            parts = {name: column}
        else:
            components = column.reshape(len(column), int(np.prod(column.shape[1:]))).T
            parts = {f"{name}_{number}": part for number, part in enumerate(components)}
        if clash := parts.keys() & columns.keys():
            raise ValueError(f"two columns would be named {clash.pop()!r}")
        columns |= parts
    return columns


def numeric(table: Table, target: str) -> Table:
    """The table for a format that holds only numbers under one-word names."""
    for name, column in table.items():
        if column.dtype.kind not in "biuf" or column.itemsize > 8 or name.split() != [name]:
            raise ValueError(f"{target} cannot hold the column {name!r}: write .csv or .parquet")
    wider = {"b1": np.uint8, "f2": np.float32}
    return {
        name: column.astype(wider.get(column.dtype.str[1:], column.dtype), copy=False)
        for name, column in flat(table).items()
    }


def fits(column: Column, dtype: Any) -> bool:
    """Whether every value is the same after a change to `dtype`."""
    with np.errstate(all="ignore"):
        changed = column.astype(dtype)
        returns = np.array_equal(changed.astype(column.dtype), column, equal_nan=True)
    return returns and np.array_equal(changed < 0, column < 0)


def joined(tables: Iterable[Table]) -> Table:
    parts = list(tables)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
