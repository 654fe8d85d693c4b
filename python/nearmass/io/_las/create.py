"""LAS 1.4 from another format, on a grid that keeps every digit of the coordinates."""

import datetime
import math
from collections.abc import Collection
from typing import BinaryIO

import laspy
import numpy as np
import pyproj

from .._conversion import RECLASSIFY, Conversion
from .._tables import Column, Table, as_bytes, fits, numeric, widened
from . import points
from .extra_bytes import ExtraBytes
from .header import SIZE_1_4, WKT_BIT, Header, Record
from .writer import Writer

_MOST_DECIMALS = 15
_PLAIN, _COLOURED = 6, 7
_COLOURS, _BRIGHTEST = ("red", "green", "blue"), 65535


def create(file: BinaryIO, conversion: Conversion) -> None:
    source, edit = conversion.source, conversion.edit
    names = _columns_of_fields(numeric(conversion.sample, "LAS").keys())
    has_colours = {*_COLOURS} <= names.keys()
    point_format = laspy.PointFormat(_COLOURED if has_colours else _PLAIN)
    axes = {name: _Axis(name, source._precision) for name in "xyz"[: len(source.columns)]}
    # A column goes into the standard field of its name if all its values fit there.
    standard = [field for field in point_format.dimensions[3:] if field.name in names]
    wanted = {*names} & {*point_format.dimension_names}
    limits = {name: ends for name, ends in source._limits.items() if name in wanted}
    are_bytes = has_colours and not limits.keys() >= {*_COLOURS}
    for table in conversion.preview():
        for name, axis in axes.items():
            axis.look_at(table[name])
        standard = [field for field in standard if _holds(field, table[names[field.name]])]
        are_bytes = are_bytes and all(fits(table[names[one]], np.uint8) for one in _COLOURS)
    # LAS spreads colours and intensities over 16 bits.
    limits |= dict.fromkeys(_COLOURS, (0, 255)) if are_bytes else {}
    standard = [field for field in standard if field.name not in limits]
    grids = [axis.grid() for axis in axes.values()] + [(0.001, 0.0)] * (3 - len(axes))

    def encoded(table: Table) -> tuple[Column, Table]:
        marks, rest = table.get(RECLASSIFY), numeric(table, "LAS")
        rest.pop(RECLASSIFY, None)
        packed = laspy.PackedPointRecord.zeros(len(rest["x"]), point_format)
        packed["return_number"] = packed["number_of_returns"] = np.ones(len(packed), np.uint8)
        for name, (scale, offset) in zip(axes, grids, strict=False):
            packed[name.upper()] = np.rint((rest.pop(name).astype(np.float64) - offset) / scale)
        for field in standard:
            packed[field.name] = rest.pop(names[field.name]).astype(field.dtype or np.uint8)
        for name, (low, high) in limits.items():
            column = rest.pop(names[name])
            share = np.nan_to_num((column.astype(np.float64) - low) / (high - low))
            packed[name] = np.rint(share.clip(0, 1) * _BRIGHTEST)
            if not (name in _COLOURS and are_bytes) and (
                column.dtype.kind == "f" or high - low > _BRIGHTEST
            ):
                rest[names[name]] = column  # Its digits would be lost.
        taken = {_letters(name) for name in point_format.dimension_names}
        extra = {
            f"original_{name}" if _letters(name) in taken else name: column
            for name, column in rest.items()
        }
        records = as_bytes(packed.array)
        if marks is not None:
            if any(field.name == "classification" for field in standard):
                earlier = points.classes(records, point_format.id)
                is_replaced = marks & (earlier != edit.sample.new_class)
                known = extra.get("original_class", earlier)
                extra["original_class"] = np.where(is_replaced, earlier, known)
            points.set_class(records, point_format.id, marks, edit.sample.new_class)
        return records, extra

    no_rows, extra = encoded(conversion.sample)
    header = _header(point_format.id, widened(no_rows, extra, "<").shape[1], grids)
    records = ExtraBytes([], 0, 0).records([], {}, extra) if extra else []
    if crs := source.system.crs or (source.system.is_geographic and pyproj.CRS("EPSG:4326")):
        wkt = crs.to_wkt("WKT1_GDAL") or crs.to_wkt()
        records.insert(0, Record(b"", b"LASF_Projection", 2112, b"", wkt.encode() + b"\0"))
    writer = Writer(file, header, records, b"", edit.suffix == ".laz", True, source.n_jobs)
    for table in conversion.tables():
        writer.write(widened(*encoded(table), "<"))
    writer.finish_points()
    writer.write_header()


def _columns_of_fields(columns: Collection[str]) -> dict[str, str]:
    """The column for each standard field that has one. LAS's own spelling comes first."""
    by_letters = {_letters(name): name for name in columns}
    return {
        field: field if field in columns else by_letters[_letters(field)]
        for field in laspy.PointFormat(_COLOURED).dimension_names
        if _letters(field) in by_letters
    }


def _letters(name: str) -> str:
    """Programs spell one field `gps_time`, `GpsTime` or `Gps Time`."""
    return name.lower().replace("_", "").replace(" ", "")


class _Axis:
    """Finds the fewest decimals that give back every value of a coordinate."""

    def __init__(self, name: str, precision: float) -> None:
        self._name, self._precision = name, precision
        self._decimals, self._low, self._high = 0, np.inf, -np.inf
        self._is_single = False

    def look_at(self, values: Column) -> None:
        if not np.isfinite(values).all():
            raise ValueError("LAS cannot hold a point without coordinates: drop those points")
        self._is_single = values.dtype.kind == "f" and values.itemsize < 8
        if len(values):
            self._low = min(self._low, float(values.min()))
            self._high = max(self._high, float(values.max()))
            while self._decimals <= _MOST_DECIMALS and not self._keeps(values):
                self._decimals += 1

    def _keeps(self, values: Column) -> bool:
        rounded = values.astype(np.float64).round(self._decimals)
        if values.dtype.kind != "f" or values.itemsize < 8:
            return np.array_equal(rounded.astype(values.dtype), values)
        # A decimal that was once multiplied by a scale is off by a bit or two.
        slack = max(self._precision, 2 * np.spacing(max(-self._low, self._high)))
        return bool(np.abs(rounded - values).max() <= slack)

    def grid(self) -> tuple[float, float]:
        """The scale and the offset."""
        if self._low > self._high:
            return 0.001, 0.0
        offset = round((self._low + self._high) / 2, self._decimals if self._decimals > 8 else 0)
        reach = max(self._high - offset, offset - self._low)
        if self._decimals > _MOST_DECIMALS or reach * 10**self._decimals >= 2**31 - 1:
            # Single precision has its finest digits near 0, and no scan needs them there alone.
            step = np.spacing(np.float32(max(-self._low, self._high)))
            if self._is_single and 0 <= (enough := math.ceil(-math.log10(step))) < self._decimals:
                self._decimals = enough
                return self.grid()
            raise ValueError(
                f"LAS would lose digits of {self._name}, which runs from {self._low:.7g} to "
                f"{self._high:.7g} and needs {self._decimals} decimals or more: "
                "round the coordinates first, or write .ply or .parquet"
            )
        return 1 / 10**self._decimals, offset


def _holds(field: laspy.DimensionInfo, column: Column) -> bool:
    if field.dtype is not None:
        return fits(column, field.dtype)
    return fits(column, np.uint8) and bool((column <= field.max).all())


def _header(point_format: int, size: int, grids: list[tuple[float, float]]) -> Header:
    header, today = Header(b"LASF".ljust(SIZE_1_4, b"\0")), datetime.date.today()
    header["version"], header["header_size"], header["encoding"] = (1, 4), SIZE_1_4, WKT_BIT
    header["system"], header["software"] = b"OTHER", b"nearmass"
    header["date"] = today.timetuple().tm_yday, today.year
    header["format"], header["point_size"] = point_format, size
    header["scales"], header["offsets"] = zip(*grids, strict=True)
    return header
