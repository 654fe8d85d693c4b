"""E57, through the libE57Format that pye57 binds. Its scans become one cloud."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
import pyproj
from pye57 import libe57
from pye57.utils import get_node

from .._convert import Floats
from ._edit import BLOCK_ROWS, Block
from ._source import Source
from ._store import Store, check_count
from ._system import System
from ._tables import Table

_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
_COMMON_NAMES = {"colorRed": "red", "colorGreen": "green", "colorBlue": "blue"}
_LIMITS = {name: ("colorLimits", field) for field, name in _COMMON_NAMES.items()}
_LIMITS["intensity"] = ("intensityLimits", "intensity")
# A pose or a single float makes digits that no scanner measured: those past the micrometre.
_PRECISION = 0.501e-6


@dataclass(frozen=True)
class _Scan:
    count: int
    types: dict[str, np.dtype[Any]]
    rotation: Floats
    translation: Floats
    limits: dict[str, list[float]]

    @property
    def axes(self) -> Sequence[str]:
        return _CARTESIAN if set(_CARTESIAN) <= self.types.keys() else _SPHERICAL

    @property
    def has_only_stored_digits(self) -> bool:
        is_in_place = (self.rotation == np.eye(3)).all() and not self.translation.any()
        return bool(is_in_place and self.types.get("cartesianX", np.float32) == np.float64)

    def place(self, fields: Table) -> Floats:
        """The coordinates in the file's common frame, with NaN for a ray without a return."""
        local = np.column_stack([fields[name] for name in self.axes])
        if self.axes is _SPHERICAL:
            reach, azimuth, elevation = local.T
            flat = reach * np.cos(elevation)
            parts = [flat * np.cos(azimuth), flat * np.sin(azimuth), reach * np.sin(elevation)]
            local = np.column_stack(parts)
        # Not through BLAS, whose sums may depend on the size of the block.
        points = np.einsum("ij,nj->ni", self.rotation, local) + self.translation
        state = "cartesianInvalidState" if self.axes is _CARTESIAN else "sphericalInvalidState"
        if state in fields:
            points[fields[state] != 0] = np.nan
        elif self.translation.any() and np.count_nonzero(at_origin := ~local.any(axis=1)) > 1:
            points[at_origin] = np.nan  # Once moved, they would pass for real points.
        return points


class E57Source(Source):
    """A block holds its table."""

    _holds_blocks = True

    def __init__(self, store: Store, wanted: Sequence[str] | None, n_jobs: int | None) -> None:
        super().__init__(store, n_jobs)
        if store.read(0, 8) != b"ASTM-E57":
            raise ValueError("it has no E57 header")
        store.check_reaches(max(48, int.from_bytes(store.read(16, 24), "little")), "its scans")
        with self._opened() as image:
            root = image.root()
            nodes = root["data3D"] if root.isDefined("data3D") else ()
            self._scans = [_scan(nodes[number]) for number in range(len(nodes))]
            if root.isDefined("coordinateMetadata"):
                self.system = _system(root["coordinateMetadata"].value().strip())
        self._firsts = list(accumulate((scan.count for scan in self._scans), initial=0))
        self.count = self._firsts[-1]
        if self.count > 8 * store.size:
            raise ValueError(f"it counts {self.count} points, but has only {store.size} bytes")
        if not all(scan.has_only_stored_digits for scan in self._scans):
            self._precision = _PRECISION

        stated = {name: [scan.limits[name] for scan in self._scans] or [[0]] for name in _LIMITS}
        ends = {
            name: (float(np.min(pairs)), float(np.max(pairs))) for name, pairs in stated.items()
        }
        self._limits = {
            name: (low, high) for name, (low, high) in ends.items() if 0 < high - low < 1e30
        }

        self._types: dict[str, np.dtype[Any]] = {}
        for name in (name for scan in self._scans for name in scan.types if name not in scan.axes):
            # Where a scan lacks a field, its rows get NaN.
            types = (scan.types.get(name, np.float32) for scan in self._scans)
            self._types[name] = np.result_type(*types)
        others = [_COMMON_NAMES.get(name, name) for name in self._types]
        self._choose([*"xyz", *others, "scan"], [*"xyz"] if wanted is None else wanted)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        self._store.check_unchanged()
        image = libe57.ImageFile(str(self._store.location), "r")
        try:
            yield image
        finally:
            image.close()

    def _starts(self) -> Sequence[int]:
        return self._firsts[:-1]

    def _decoded_bytes(self) -> int:
        return self.count * sum(column.itemsize for column in self._table(None).values())

    def _read(self, start: int, stop: int) -> Iterator[Block]:
        with self._opened() as image:
            for number, (scan, first) in enumerate(zip(self._scans, self._firsts, strict=False)):
                if first < stop and first + scan.count > start and scan.count:
                    yield from self._read_scan(image, number, stop)

    def _read_scan(self, image: Any, number: int, stop: int) -> Iterator[Block]:
        scan, row = self._scans[number], self._firsts[number]
        size, buffers = min(scan.count, BLOCK_ROWS), libe57.VectorSourceDestBuffer()
        # pye57's own buffers would round or wrap the values of some fields.
        arrays = {name: np.empty(size, np.float64) for name in scan.types}
        for name, array in arrays.items():
            buffers.append(libe57.SourceDestBuffer(image, name, array, size, True, True))
        reader = image.root()["data3D"][number]["points"].reader(buffers)
        try:
            while row < stop and (count := reader.read()):
                fields = {name: array[:count] for name, array in arrays.items()}
                others = [
                    fields.get(name, np.full(count, np.nan)).astype(dtype)
                    for name, dtype in self._types.items()
                ]
                columns = [*scan.place(fields).T, *others, np.full(count, number, np.uint32)]
                yield Block(row, row := row + count, dict(zip(self.names, columns, strict=True)))
        finally:
            reader.close()
        if row < stop:
            check_count(scan.count, row - self._firsts[number], f"points in scan {number}")

    def _table(self, block: Block | None) -> Table:
        if block is not None:
            return block.data
        types = [np.float64] * 3 + [*self._types.values(), np.uint32]
        return {name: np.empty(0, dtype) for name, dtype in zip(self.names, types, strict=True)}


def _scan(node: Any) -> _Scan:
    def figures(path: str, defaults: dict[str, float]) -> list[float]:
        if not all(node.isDefined(f"{path}/{name}") for name in defaults):
            return list(defaults.values())
        leaves = (node[f"{path}/{name}"] for name in defaults)
        return [getattr(leaf, "scaledValue", leaf.value)() for leaf in leaves]

    w, *axis = figures("pose/rotation", {"w": 1, "x": 0, "y": 0, "z": 0})
    cross = np.cross(np.eye(3), axis)
    # The matrix of a quaternion, which need not be of unit length.
    rotation = np.eye(3) + 2 * (w * cross + cross @ cross) / (w * w + np.dot(axis, axis) or 1)
    translation = np.array(figures("pose/translation", dict.fromkeys("xyz", 0)), np.float64)
    types = dict(_fields(libe57.StructureNode(node["points"].prototype())))
    limits = {
        name: figures(path, {f"{field}Minimum": 0, f"{field}Maximum": 0})
        for name, (path, field) in _LIMITS.items()
    }
    scan = _Scan(node["points"].childCount(), types, rotation, translation, limits)
    if not set(scan.axes) <= types.keys():
        raise ValueError("a scan has neither Cartesian nor spherical coordinates")
    return scan


def _fields(prototype: Any, prefix: str = "") -> Iterator[tuple[str, np.dtype[Any]]]:
    for place in range(prototype.childCount()):
        name, node = prefix + prototype.get(place).elementName(), get_node(prototype, place)
        if isinstance(node, libe57.StructureNode):
            yield from _fields(node, f"{name}/")
        elif isinstance(node, libe57.IntegerNode):
            ends = np.result_type(*map(np.min_scalar_type, (node.minimum(), node.maximum())))
            yield name, ends if ends.itemsize < 8 else np.dtype(np.float64)
        elif isinstance(node, libe57.FloatNode) and node.precision() == libe57.E57_SINGLE:
            yield name, np.dtype(np.float32)
        elif isinstance(node, libe57.FloatNode | libe57.ScaledIntegerNode):
            yield name, np.dtype(np.float64)
        else:
            raise ValueError(f"its points have the field {name!r}, which holds no numbers")


def _system(statement: str) -> System:
    """E57 is in metres, whatever system it names."""
    try:
        return System(pyproj.CRS.from_user_input(statement).to_wkt() if statement else None)
    except pyproj.exceptions.CRSError:
        return System(statement=statement)
