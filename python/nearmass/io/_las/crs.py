"""The coordinate system of a LAS file, from its WKT or its GeoTIFF keys."""

import math
import struct
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import pyproj

from .._store import Store
from .._system import System, parts_of
from .header import WKT_BIT, ExtendedRecord, Header, Record

_USER = b"LASF_Projection"
_KEYS, _DOUBLES = 34735, 34736
# The standard's WKT, and else PDAL's WKT 2 and PROJJSON, and the WKT of libLAS.
_DEFINITIONS = ((_USER, 2112), (_USER, 4224), (b"PDAL", 4225), (b"liblas", 2112))

# The keys of the GeoTIFF standard.
_MODEL, _GEODETIC, _ANGULAR_UNIT = 1024, 2048, 2054
_PROJECTED, _LINEAR_UNIT, _LINEAR_UNIT_SIZE = 3072, 3076, 3077
_VERTICAL, _VERTICAL_UNIT = 4096, 4099
_PROJECTED_MODEL, _GEOGRAPHIC_MODEL = 1, 2


def system_of(
    store: Store, header: Header, records: Sequence[Record], last: Sequence[ExtendedRecord]
) -> System:
    kinds = (*_DEFINITIONS, (_USER, _KEYS), (_USER, _DOUBLES))
    payloads = {one.kind: one.payload for one in records}
    payloads |= {one.kind: one.payload(store) for one in last if one.kind in kinds}
    *definitions, keys, doubles = (payloads.get(kind, b"") for kind in kinds)
    texts = (
        one.partition(b"\0")[0].decode("utf-8", "replace").strip(" '\n") for one in definitions
    )
    wkt = next(filter(None, texts), "")
    system = _system(wkt, keys, doubles, bool(header["encoding"] & WKT_BIT))
    east, west, north, south = (abs(end * system.horizontal_unit) for end in header["bounds"][:4])
    if system.is_geographic and (max(east, west) > 2.01 * math.pi or max(north, south) > 1.58):
        # Projected points under the label of their datum: they are no angles.
        return replace(system, is_geographic=False, horizontal_unit=system.vertical_unit)
    return system


@lru_cache(maxsize=64)
def _system(wkt: str, directory: bytes, doubles: bytes, prefers_wkt: bool) -> System:
    keys = _keys(directory, doubles)
    written, coded = _parsed(wkt), _horizontal_code(keys)
    goes_by_keys = written is None or (coded is not None and not prefers_wkt)
    horizontal = coded if goes_by_keys else parts_of(written)[0]
    vertical = _vertical(written, keys)

    if horizontal is None:
        is_geographic = keys.get(_MODEL) == _GEOGRAPHIC_MODEL
        unit = math.radians(1) if is_geographic else 1.0
    else:
        is_geographic = horizontal.is_geographic
        unit = horizontal.axis_info[0].unit_conversion_factor
    if goes_by_keys and is_geographic:
        unit = _unit(keys.get(_ANGULAR_UNIT), "angular") or unit
    elif goes_by_keys:
        unit = _unit(keys.get(_LINEAR_UNIT), "linear") or keys.get(_LINEAR_UNIT_SIZE) or unit

    # Heights whose unit is not stated are in that of x and y.
    by_key = _unit(keys.get(_VERTICAL_UNIT), "linear")
    by_wkt, by_code = _height_unit(written), _height_unit(vertical) or _height_unit(horizontal)
    stated = (by_key or by_wkt) if goes_by_keys else (by_wkt or by_key)
    height_unit = stated or by_code or (1.0 if is_geographic else unit)

    if horizontal is None:
        # The first two keys say only which kind of system the others define.
        defining = sorted(item for item in keys.items() if item[0] >= _GEODETIC)
        return System(None, unit, height_unit, is_geographic, str(defining) if defining else wkt)
    crs = horizontal if goes_by_keys else written
    if vertical is not None and _height_unit(crs) is None and len(horizontal.axis_info) == 2:
        crs = pyproj.crs.CompoundCRS(f"{crs.name} + {vertical.name}", [horizontal, vertical])
    return System(crs.to_wkt(), unit, height_unit, is_geographic)


def _keys(directory: bytes, doubles: bytes) -> dict[int, Any]:
    """The keys that hold numbers. The directory's first entry counts the others."""
    entries = list(struct.iter_unpack("<4H", directory[: len(directory) // 8 * 8]))
    numbers = struct.unpack_from(f"<{len(doubles) // 8}d", doubles)
    keys: dict[int, Any] = {}
    for key, record, _, value in entries[1 : 1 + entries[0][3]] if entries else ():
        if record == 0 and key and value:
            keys[key] = value
        elif record == _DOUBLES and value < len(numbers) and math.isfinite(numbers[value]):
            keys[key] = numbers[value]
    return keys


def _horizontal_code(keys: dict[int, Any]) -> Any:
    """The geodetic key of a projected file names only what it was projected from."""
    model = keys.get(_MODEL, _PROJECTED_MODEL if _PROJECTED in keys else None)
    if model == _PROJECTED_MODEL:
        return _from_code(keys.get(_PROJECTED))
    return _from_code(keys.get(_GEODETIC)) or _from_code(keys.get(_PROJECTED))


def _vertical(written: Any, keys: dict[int, Any]) -> Any:
    stated = [*(parts_of(written)[1:] if written else ()), _from_code(keys.get(_VERTICAL))]
    return next((crs for crs in stated if crs is not None and crs.is_vertical), None)


def _height_unit(crs: Any) -> float | None:
    axes = [axis for part in parts_of(crs) for axis in part.axis_info] if crs else []
    heights = (axis for axis in axes if axis.direction in ("up", "down"))
    return next((axis.unit_conversion_factor for axis in heights), None)


def _from_code(code: Any) -> Any:
    return _parsed(f"EPSG:{code}") if isinstance(code, int) and 1024 <= code <= 32766 else None


def _parsed(text: str) -> Any:
    """None for what pyproj does not know. The records are copied all the same."""
    try:
        crs = pyproj.CRS.from_user_input(text) if text else None
    except pyproj.exceptions.CRSError:
        return None
    return crs if crs is not None and parts_of(crs)[0].axis_info else None


def _unit(code: Any, category: str) -> float | None:
    """The metres or radians in a unit that EPSG numbers."""
    units = pyproj.database.get_units_map("EPSG", category).values() if code else ()
    return next((unit.conv_factor for unit in units if unit.code == str(code)), None)
