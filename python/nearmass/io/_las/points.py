"""The standard fields of points, which are given as (n, size) bytes."""

import numpy as np

from ..._convert import Bools
from .._tables import Column

_FIRST_NEW_FORMAT = 6


def grid(records: Column) -> Column:
    """(n, 3): the whole numbers that scales and offsets turn into coordinates."""
    return records[:, :12].view("<i4")


def returns(records: Column, point_format: int) -> Column:
    return records[:, 14] & (0x0F if point_format >= _FIRST_NEW_FORMAT else 0x07)


def times(records: Column, point_format: int) -> Column:
    """Empty for the formats without a GPS time."""
    start = 22 if point_format >= _FIRST_NEW_FORMAT else 20
    return np.empty(0) if point_format in (0, 2) else records[:, start : start + 8].view("<f8")


def withheld(records: Column, point_format: int) -> Bools:
    return records[:, 15] & (0x04 if point_format >= _FIRST_NEW_FORMAT else 0x80) != 0


def classes(records: Column, point_format: int) -> Column:
    place, bits = _class_bits(point_format)
    return records[:, place] & bits


def set_class(records: Column, point_format: int, rows: Bools, number: int) -> None:
    place, bits = _class_bits(point_format)
    if not 0 <= number <= bits:
        raise ValueError(f"point format {point_format} has the classes 0 to {bits}, got {number}")
    records[rows, place] = records[rows, place] & ~bits | np.uint8(number)


def _class_bits(point_format: int) -> tuple[int, np.uint8]:
    """The older formats keep three flags in the byte of the class."""
    return (16, np.uint8(0xFF)) if point_format >= _FIRST_NEW_FORMAT else (15, np.uint8(0x1F))
