"""Copies Parquet under its own schema, which pyarrow would translate there and back."""

import base64
import io
import json
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from .._arrow import picked
from .._edit import Block, Edit
from .._tables import Table
from . import footer as f
from .create import as_arrow, repetitive
from .footer import Footer, append_group, details, items
from .thrift import BINARY, I64

_CODECS = {0: "none", 1: "snappy", 2: "gzip", 4: "brotli", 6: "zstd", 7: "lz4"}
_ARROW_SCHEMA, _PANDAS = b"ARROW:schema", b"pandas"
# Converted types
_TEXT, _UNSIGNED = 0, range(11, 15)


def add_columns(file: BinaryIO, footer: Footer, edit: Edit) -> None:
    """After the old pages, which stay where they were, writes those of the new columns."""
    ends = accumulate((group[f.GROUP_ROWS][1] for group in footer.groups), initial=0)
    blocks = (Block(start, stop, None) for start, stop in pairwise(ends))
    for (_, changes), group in zip(edit.walk(blocks), footer.groups, strict=True):
        if not changes.columns:
            continue
        table = as_arrow(dict(changes.columns))
        options = {"compression": _codec(footer), "use_dictionary": repetitive(table.schema)}
        (new,) = append_group(file, table, **options).groups
        items(group, f.CHUNKS).extend(items(new, f.CHUNKS))
        for size in group.keys() & {f.PLAIN_BYTES, f.PACKED_BYTES}:
            group[size] = I64, group[size][1] + new[size][1]
    _finish(file, footer, edit, edit.added)


def drop_rows(file: BinaryIO, footer: Footer, edit: Edit, blocks: Iterator[Block]) -> None:
    """Encodes the kept rows again. `blocks` hold the stored bits, under the bare footer."""
    ranges = _store_pandas_index(footer)
    codec, groups, old_leaves = _codec(footer), [], footer.leaves

    def index(start: int, stop: int) -> Table:
        return {
            name: first + step * np.arange(start, stop) for name, (first, step) in ranges.items()
        }

    file.write(f.MAGIC)
    for block, changes in edit.walk(blocks):
        table = pa.Table.from_batches([block.data])
        added = as_arrow({**changes.columns, **index(block.start, block.stop)})
        for field, column in zip(added.schema, added.columns, strict=True):
            table = table.append_column(field, column)
        if len(table := picked(table, np.asarray(changes.keep))):
            options = {"compression": codec, "use_dictionary": repetitive(table.schema)}
            written = append_group(file, table, **options)
            _check_levels(footer, written)
            groups += written.groups
    for group in groups:
        for chunk, leaf in zip(items(group, f.CHUNKS), old_leaves, strict=False):
            if not _sorts_as_its_bits(leaf):
                details(chunk).pop(f.STATISTICS, None)
    footer.groups[:], footer.fields[f.ROW_COUNT] = groups, (I64, edit.kept)
    _finish(file, footer, edit, edit.added | index(0, 0))


def _finish(file: BinaryIO, footer: Footer, edit: Edit, added: Table) -> None:
    for _, (column, *_) in footer.paths():
        name = column[f.NAME][1].decode()
        column[f.NAME] = BINARY, edit.renamed.get(name, name).encode()
    new = as_arrow(added)
    if added:
        footer.add_columns(append_group(io.BytesIO(), new))
    footer.label_chunks()
    pairs = footer.pairs
    if _PANDAS in pairs and edit.renamed:
        described = json.loads(pairs[_PANDAS])
        for column in described["columns"]:
            if (name := edit.renamed.get(column["field_name"])) is not None:
                column["name"] = column["field_name"] = name
        footer.set_pair(_PANDAS, json.dumps(described).encode())
    if _ARROW_SCHEMA in pairs and added:
        old = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(pairs[_ARROW_SCHEMA])))
        fields = [field.with_name(edit.renamed.get(field.name, field.name)) for field in old]
        metadata = {
            key: footer.pairs.get(key, value) for key, value in (old.metadata or {}).items()
        }
        schema = pa.schema([*fields, *new.schema], metadata or None)
        footer.set_pair(_ARROW_SCHEMA, base64.b64encode(schema.serialize()))
    file.write(bytes(footer))


def _codec(footer: Footer) -> str:
    chunks = (chunk for group in footer.groups for chunk in items(group, f.CHUNKS))
    return next((_CODECS.get(details(chunk)[f.CODEC][1], "snappy") for chunk in chunks), "snappy")


def _check_levels(footer: Footer, written: Footer) -> None:
    """New pages fit the old schema if each leaf lies below the same optional and repeated nodes."""

    def levels(one: Footer) -> list[list[int]]:
        return [
            [node[f.REPETITION][1] for node in path if node[f.REPETITION][1]]
            for _, path in one.paths()
        ]

    old = levels(footer)
    if levels(written)[: len(old)] != old:
        raise ValueError("its nested columns would change shape: mark the points and drop none")


def _sorts_as_its_bits(leaf: Any) -> bool:
    """Whether the least and greatest of a leaf's bare values are those of its real ones."""
    kind, converted = leaf[f.TYPE][1], leaf.get(f.CONVERTED_TYPE, (0, None))[1]
    if converted is None:
        return f.LOGICAL_TYPE not in leaf and kind != f.INT96
    is_text = kind == f.BYTES and converted == _TEXT
    return is_text or (kind in (f.INT32, f.INT64) and converted not in _UNSIGNED)


def _store_pandas_index(footer: Footer) -> dict[str, tuple[int, int]]:
    """pandas keeps a regular index as a range, which no longer fits once rows are dropped.

    Returns the start and step of each column that is to take the place of one.
    """
    described, ranges = json.loads(footer.pairs.get(_PANDAS, "{}")), {}
    for level, index in enumerate(described.get("index_columns", [])):
        if isinstance(index, dict) and index["kind"] == "range":
            field = described["index_columns"][level] = f"__index_level_{level}__"
            types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
            described["columns"].append({"name": index["name"], "field_name": field, **types})
            ranges[field] = index["start"], index["step"]
    if ranges:
        footer.set_pair(_PANDAS, json.dumps(described).encode())
    return ranges
