"""The coordinate system that a file states, and its units."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from .._convert import Floats
from .._extras import needs

_WGS84_SEMI_AXES = (6378137.0, 6356752.314245179)


@dataclass(frozen=True)
class System:
    """A coordinate system. `System()` stands for none."""

    wkt: str | None = None
    """Its definition, where pyproj understands the file's."""
    horizontal_unit: float = 1.0
    """The metres in a unit of x and y, or the radians where they are angles."""
    vertical_unit: float = 1.0
    """The metres in a unit of z."""
    is_geographic: bool = False
    """Whether x and y are longitude and latitude."""
    statement: str = ""
    """What the file says, where that gives no `wkt`."""

    @property
    def crs(self) -> Any:
        """The `pyproj.CRS`, or None."""
        return None if self.wkt is None else _crs(self.wkt)

    def matches(self, other: System) -> bool:
        """Whether coordinates mean the same in both, however each was spelled.

        Parameters
        ----------
        other : System

        Returns
        -------
        bool
            False if only one states a system. A vertical datum may be missing from one, and
            columns that are named as angles fit any datum.
        """
        have_same_units = (
            self.is_geographic == other.is_geographic
            and math.isclose(self.horizontal_unit, other.horizontal_unit)
            and math.isclose(self.vertical_unit, other.vertical_unit)
        )
        if DEGREES.statement in (self.statement, other.statement):
            return have_same_units
        if self.wkt is None or other.wkt is None:
            return have_same_units and (self.wkt, self.statement) == (other.wkt, other.statement)
        pairs = zip(parts_of(self.crs), parts_of(other.crs), strict=False)
        return have_same_units and all(_are_alike(*pair) for pair in pairs)

    def _in_metres(self, points: Floats, columns: Sequence[str]) -> Floats:
        units = {"x": self.horizontal_unit, "y": self.horizontal_unit, "z": self.vertical_unit}
        factors = np.array([units.get(name, 1.0) for name in columns])
        if not self.is_geographic or not {"x", "y"} & set(columns):
            return points if (factors == 1).all() else points * factors
        if not {"x", "y"} <= set(columns):
            raise ValueError("x and y are angles, so the columns must hold both or neither")
        scaled = dict(zip(columns, (points * factors).T, strict=True))
        longitude, latitude, height = scaled.pop("x"), scaled.pop("y"), scaled.pop("z", 0.0)
        return np.column_stack([*self._geocentric(longitude, latitude, height), *scaled.values()])

    def _geocentric(self, longitude: Floats, latitude: Floats, height: Any) -> list[Floats]:
        major, minor = _WGS84_SEMI_AXES
        if self.wkt is not None:
            major, minor = self.crs.ellipsoid.semi_major_metre, self.crs.ellipsoid.semi_minor_metre
        squashing, sine = (minor / major) ** 2, np.sin(latitude)
        prime_vertical = major / np.sqrt(1 - (1 - squashing) * sine**2)
        from_axis = (prime_vertical + height) * np.cos(latitude)
        along_axis = (prime_vertical * squashing + height) * sine
        return [from_axis * np.cos(longitude), from_axis * np.sin(longitude), along_axis]

    def __str__(self) -> str:
        if self == System():
            return "not stated"
        name = repr(self.statement[:60]) if self.wkt is None else self.crs.name
        return name if self.vertical_unit == 1 else f"{name} (z in {self.vertical_unit:.7g} m)"


DEGREES = System(None, math.radians(1), 1.0, True, "longitude and latitude")
"""That of columns with such names."""


def parts_of(crs: Any) -> list[Any]:
    """The horizontal system and, if there is one, the vertical, without their datum shifts."""
    if crs.is_bound:
        return parts_of(crs.source_crs)
    return [part for sub in crs.sub_crs_list for part in parts_of(sub)] or [crs]


def _are_alike(one: Any, other: Any) -> bool:
    if one.is_geographic or one.is_projected:
        one, other = one.to_2d(), other.to_2d()
    if one.equals(other, ignore_axis_order=True):
        return True
    # Dialects of WKT leave out the order of the axes, which a point file does not follow anyway.
    if one.is_projected and other.is_projected:
        is_same_projection = one.coordinate_operation == other.coordinate_operation
        if is_same_projection and _are_alike(one.geodetic_crs, other.geodetic_crs):
            return True
    # They also name the same datum differently.
    code = one.to_authority(min_confidence=70)
    return code is not None and code == other.to_authority(min_confidence=70)


@lru_cache(maxsize=64)
def _crs(wkt: str) -> Any:
    with needs("io"):
        import pyproj
    return pyproj.CRS.from_wkt(wkt)
