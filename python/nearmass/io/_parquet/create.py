"""Parquet from another format."""

from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from .._arrow import to_arrow
from .._conversion import Conversion
from .._tables import Table, flat


def create(file: BinaryIO, conversion: Conversion) -> None:
    schema = as_arrow(conversion.sample).schema
    # Only their values tell the types of text and lists.
    for table in conversion.preview() if pa.null() in schema.types else ():
        schema = pa.unify_schemas([schema, as_arrow(table).schema], promote_options="permissive")
    with pq.ParquetWriter(file, schema, use_dictionary=repetitive(schema)) as writer:
        for table in conversion.tables():
            writer.write_table(as_arrow(table).cast(schema))


def as_arrow(table: Table) -> Any:
    columns = {}
    for name, column in flat(table).items():
        try:
            native = column.astype(column.dtype.newbyteorder("="), copy=False)
            columns[name] = to_arrow(native) if column.dtype.kind in "biuf" else pa.array(native)
        except UnicodeEncodeError:
            raise ValueError(f"column {name!r} is not UTF-8: save the input as UTF-8") from None
    return pa.Table.from_arrays(list(columns.values()), list(columns))


def repetitive(schema: Any) -> list[str]:
    """The columns for which a dictionary is worth the try."""
    return [field.name for field in schema if not pa.types.is_floating(field.type)]
