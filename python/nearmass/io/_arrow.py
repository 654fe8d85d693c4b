"""Between NumPy and Arrow by their buffers.

pyarrow's own conversions import pandas wherever it is installed, which takes longer than reading
a million rows.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._convert import Bools
from ._tables import Column

# An Arrow array of bytes. They are never decoded, so any encoding passes through.
type Texts = Any


def to_arrow(column: Column) -> Any:
    """Numbers or booleans."""
    values = np.ascontiguousarray(column, column.dtype.newbyteorder("="))
    content = np.packbits(values, bitorder="little") if values.dtype == bool else values
    buffers = [None, pa.py_buffer(content)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def to_numpy(array: Any, dtype: Any = np.float64) -> Column:
    """A missing value, which only floats may have, becomes NaN."""
    if not len(array):
        return np.empty(0, dtype)
    array = array.cast(pa.from_numpy_dtype(np.dtype(dtype)))
    values = np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]
    return np.where(to_bools(array.is_null()), np.nan, values) if array.null_count else values


def to_bools(array: Any) -> Bools:
    return to_numpy(array, np.uint8) != 0


def texts_of(content: Any, offsets: Column) -> Texts:
    buffers = [None, pa.py_buffer(offsets.astype(np.int32, copy=False)), pa.py_buffer(content)]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)


def constant(text: bytes) -> Any:
    return texts_of(text, np.array([0, len(text)]))[0]


def offsets_of(texts: Texts) -> Column:
    return np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, 4 * texts.offset)


def content_of(texts: Texts) -> Any:
    """The texts one after another, without a copy."""
    if not len(texts):
        return pa.py_buffer(b"")
    offsets = offsets_of(texts)
    return texts.buffers()[2][int(offsets[0]) : int(offsets[-1])]


def picked(array: Any, rows: Column) -> Any:
    """`array[rows]`, for places or a mask."""
    return array.filter(to_arrow(rows)) if rows.dtype == bool else array.take(to_arrow(rows))


def joined(parts: Sequence[Any], separator: bytes = b"") -> Texts:
    """For each row, its text from each of the parts. A part may be bytes, the same for all."""
    arrays = (constant(part) if isinstance(part, bytes) else part for part in parts)
    return pc.binary_join_element_wise(*arrays, constant(separator))


def trimmed(texts: Texts) -> Texts:
    return pc.ascii_trim_whitespace(texts.view(pa.string())).view(pa.binary())


def matching(texts: Texts, pattern: str) -> Bools:
    return to_bools(pc.match_substring_regex(texts, pattern))


def holds(texts: Texts, byte: bytes) -> bool:
    return bool((np.frombuffer(content_of(texts), np.uint8) == ord(byte)).any())


def spelled(column: Column) -> Texts:
    """Numbers with the fewest digits that give them back."""
    if column.dtype.kind == "b" or column.dtype.str[1:] == "f2" or column.itemsize > 8:
        return pa.array(column.astype(bytes).tolist(), pa.binary())
    texts = to_arrow(column).cast(pa.string()).view(pa.binary())
    if column.dtype.kind != "f":
        return texts
    # Arrow writes 1.0 as 1, which would come back as an integer. Larger ones get an exponent.
    with np.errstate(invalid="ignore"):
        looks_whole = (column == np.floor(column)) & (np.abs(column) < 1e10)
    if not looks_whole.any():
        return texts
    return joined([texts, pc.if_else(to_arrow(looks_whole), constant(b".0"), constant(b""))])
