"""Copies Parquet through pyarrow, so that other programs see the types that they saw before."""

import json
import re
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from .._arrow import picked
from .._edit import Block, Edit
from .._tables import Table
from .create import as_arrow, repetitive

_ARROW, _PANDAS = b"ARROW:schema", b"pandas"
_SPARK = b"org.apache.spark.sql.parquet.row.metadata"
# Spark has no unsigned types, and reads each as the next wider one.
_SPARK_TYPES = {"i1": "byte", "i2": "short", "i4": "integer", "i8": "long", "u1": "short"}
_SPARK_TYPES |= {"u2": "integer", "u4": "long", "u8": "decimal(20,0)", "f4": "float"}
# Those that pyarrow names otherwise, or cannot write.
_CODECS = {"UNCOMPRESSED": "none", "LZ4_RAW": "lz4", "LZO": "snappy", "UNKNOWN": "snappy"}


def copy(file: BinaryIO, metadata: Any, schema: Any, blocks: Iterator[Block], edit: Edit) -> None:
    """`blocks` hold batches of this schema, from a file with this metadata."""
    pairs = dict(metadata.metadata or {})
    has_arrow_schema = pairs.pop(_ARROW, None) is not None
    ranges = _tell_pandas(pairs, edit)

    def added(columns: Table, start: int, stop: int) -> Any:
        rows = np.arange(start, stop)
        return as_arrow(columns | {name: first + step * rows for name, (first, step) in ranges})

    _tell_spark(pairs, edit)
    fields = [field.with_name(edit.renamed.get(field.name, field.name)) for field in schema]
    schema = pa.schema([*fields, *added(edit.added, 0, 0).schema], pairs or None)
    options = _options(metadata) | {"use_dictionary": repetitive(schema)}
    with pq.ParquetWriter(file, schema, store_schema=has_arrow_schema, **options) as writer:
        for block, changes in edit.walk(blocks):
            new = added(dict(changes.columns), block.start, block.stop)
            table = pa.Table.from_arrays([*block.data.columns, *new.columns], schema=schema)
            if len(table := table if changes.keep is None else picked(table, changes.keep)):
                writer.write_table(table)
        if pairs and not has_arrow_schema:
            writer.add_key_value_metadata(pairs)


def _options(metadata: Any) -> dict[str, Any]:
    """How the input stores what pyarrow can store in two ways."""
    leaves = list(metadata.schema)
    times = {leaf.physical_type for leaf in leaves if leaf.logical_type.type == "TIMESTAMP"}
    decimals = {leaf.physical_type for leaf in leaves if leaf.logical_type.type == "DECIMAL"}
    clocks = (json.loads(leaf.logical_type.to_json()) for leaf in leaves)
    zones = {clock["isAdjustedToUTC"] for clock in clocks if clock["Type"] == "Time"}
    unknown = re.findall(r"(\S+) \((?:Interval|Variant)", str(metadata.schema))
    if unknown or len(zones) > 1:
        what = f"column {unknown[0]!r}" if unknown else "times with and without a zone"
        raise ValueError(f"pyarrow would change the type of {what}: store that as text or numbers")
    has_old_times = any(leaf.physical_type == "INT96" for leaf in leaves)
    codec = metadata.row_group(0).column(0).compression if metadata.num_row_groups else "snappy"
    return {
        "compression": _CODECS.get(codec, codec),
        "use_deprecated_int96_timestamps": has_old_times and not times,
        "store_decimal_as_integer": bool(decimals & {"INT32", "INT64"}),
        "use_compliant_nested_type": not any(".list.item" in leaf.path for leaf in leaves),
        "write_time_adjusted_to_utc": True in zones,
    }


def _tell_pandas(pairs: dict[bytes, bytes], edit: Edit) -> list[tuple[str, tuple[int, int]]]:
    """pandas keeps a regular index as a range, which no longer fits once rows are dropped.

    Returns the name, and the start and step, of each column that is to take the place of one.
    """
    if _PANDAS not in pairs:
        return []
    described, ranges = json.loads(pairs[_PANDAS]), []
    for column in described["columns"]:
        if (name := edit.renamed.get(column.get("field_name"))) is not None:
            column["name"] = column["field_name"] = name
    for level, index in enumerate(described["index_columns"] if edit.kept < edit.count else ()):
        if isinstance(index, dict) and index["kind"] == "range":
            field = described["index_columns"][level] = f"__index_level_{level}__"
            types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
            described["columns"].append({"name": index["name"], "field_name": field, **types})
            ranges.append((field, (index["start"], index["step"])))
    # pandas would take our names too for numbers, dates or pairs.
    if edit.added and [one["pandas_type"] for one in described.get("column_indexes", [])] != [
        "unicode"
    ]:
        described["column_indexes"] = []
    pairs[_PANDAS] = json.dumps(described).encode()
    return ranges


def _tell_spark(pairs: dict[bytes, bytes], edit: Edit) -> None:
    """Spark shows only the columns that its own schema lists."""
    if _SPARK in pairs:
        described = json.loads(pairs[_SPARK])
        for field in described["fields"]:
            field["name"] = edit.renamed.get(field["name"], field["name"])
        for name, column in edit.added.items():
            kind = _SPARK_TYPES.get(column.dtype.str[1:], "double")
            described["fields"].append(
                {"name": name, "type": kind, "nullable": True, "metadata": {}}
            )
        pairs[_SPARK] = json.dumps(described).encode()
