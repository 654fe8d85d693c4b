"""Binary PLY from another format."""

from collections.abc import Iterable
from typing import BinaryIO

from .._conversion import Conversion
from .._tables import Table, as_bytes, fits, numeric, records_of
from .header import TYPE_NAMES, declarations


def create(file: BinaryIO, conversion: Conversion) -> None:
    types, source = types_for(conversion.sample, conversion.preview()), conversion.source
    face_header, faces = source._faces_as_ply()
    file.write(b"ply\nformat binary_little_endian 1.0\nelement vertex %d\n" % conversion.edit.kept)
    file.write(declarations(storable(conversion.sample, types)) + face_header + b"end_header\n")
    for table in conversion.tables():
        file.write(as_bytes(records_of(storable(table, types), "<")).data)
    file.writelines(faces)


def types_for(sample: Table, tables: Iterable[Table]) -> dict[str, str]:
    """PLY has no 64-bit integers, so each such column needs a type that holds its values."""
    choices = {
        name: ["i4", "f8"]
        for name, column in numeric(sample, "PLY").items()
        if column.dtype.str[1:] not in TYPE_NAMES
    }
    for table in tables if choices else ():
        columns = numeric(table, "PLY")
        for name, codes in choices.items():
            codes[:] = [code for code in codes if fits(columns[name], code)]
            if not codes:
                raise ValueError(f"PLY cannot hold the column {name!r} exactly: write .parquet")
    return {name: codes[0] for name, codes in choices.items()}


def storable(table: Table, types: dict[str, str]) -> Table:
    columns = numeric(table, "PLY")
    return columns | {name: columns[name].astype(code) for name, code in types.items()}
