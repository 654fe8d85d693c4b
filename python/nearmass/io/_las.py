"""LAS and LAZ, through laspy."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from .._convert import Bools
from .._extras import needs
from ._base import Column, Edit, PointFile, Table, check_count

with needs("io"):
    import laspy
    import lazrs
    from laspy.vlrs.known import ExtraBytesStruct, ExtraBytesVlr

# laspy's name for the bytes of a record that the first description of extra bytes leaves out.
_UNDESCRIBED = "ExtraBytes"


class LasFile(PointFile):
    def __init__(self, path: Path, columns: Sequence[str] | None) -> None:
        super().__init__(path, columns)
        self._las = _read(path)
        axes = {"X": "x", "Y": "y", "Z": "z"}
        self.names = [axes.get(name, name) for name in self._las.point_format.dimension_names]
        if columns is not None:
            self._take_points(self.table(), columns)
            return
        self.columns = ["x", "y", "z"]
        header, self.points = self._las.header, np.empty((len(self._las.points), 3))
        for axis, name in enumerate("XYZ"):
            self.points[:, axis] = self._las[name] * header.scales[axis] + header.offsets[axis]

    @property
    def classes(self) -> Column:
        """The class of each point, without the flags that older formats keep beside it."""
        return np.array(self._las.classification)

    def reclassify(self, rows: Bools, number: int) -> Table:
        """Gives the rows a class, and returns the column that keeps their earlier one."""
        earlier = self.classes
        self._las.classification = np.where(rows, np.uint8(number), earlier)
        return {} if "original_class" in self.names else {"original_class": earlier}

    def table(self) -> Table:
        return {name: np.asarray(self._las[name]) for name in self.names}

    def _rewrite(self, file: BinaryIO, edit: Edit) -> None:
        header = copy.deepcopy(self._las.header)
        if str(header.version) == "1.0":
            # laspy writes no version 1.0, and 1.1 has the same layout.
            header.version = laspy.header.Version(1, 1)
        if header.global_encoding.waveform_data_packets_internal:
            raise ValueError(
                f"{self.path} holds waveforms, which would be lost: store them externally"
            )
        if taken := edit.renamed.keys() - set(header.point_format.extra_dimension_names):
            raise ValueError(f"a new column cannot have the name of a standard LAS field: {taken}")
        added = _describe(header, self._las, edit)

        old = self._las.points.array
        records = np.empty(len(old), header.point_format.dtype())
        records.view(np.uint8).reshape(len(old), records.itemsize)[:, : old.itemsize] = old.view(
            np.uint8
        ).reshape(len(old), old.itemsize)
        for name, column in zip(records.dtype.names[len(old.dtype) :], added, strict=True):
            records[name] = column
        # With errors ignored, laspy writes back as they were the bytes that it could not decode.
        options = {"closefd": False, "encoding_errors": "ignore"}
        with laspy.LasWriter(file, header, edit.suffix == ".laz", **options) as writer:
            writer.write_points(laspy.PackedPointRecord(records[edit.rows], header.point_format))
            if evlrs := _without_copc(header.evlrs or []):
                writer.write_evlrs(laspy.vlrs.vlrlist.VLRList(evlrs))


def _read(path: Path) -> Any:
    with laspy.open(path, read_evlrs=False) as reader:
        header = reader.header
    promised = header.point_count
    if not header.are_points_compressed:
        # laspy would read a file that ends early as a shorter one.
        room = max(path.stat().st_size - header.offset_to_point_data, 0)
        check_count(promised, min(promised, room // header.point_format.size))
    try:
        las = laspy.read(path)
    except (lazrs.LazrsError, laspy.LaspyException):
        found = 0
        with (
            contextlib.suppress(lazrs.LazrsError, laspy.LaspyException),
            laspy.open(path, read_evlrs=False) as reader,
        ):
            for points in reader.chunk_iterator(50_000):
                found += len(points)
        check_count(promised, found)
        raise
    check_count(promised, len(las.points))
    return las


def _without_copc(vlrs: Sequence[Any]) -> list[Any]:
    """A COPC index would be wrong for the records as they are written."""
    return [vlr for vlr in vlrs if vlr.user_id not in ("copc", "entwine")]


def _describe(header: Any, las: Any, edit: Edit) -> list[Column]:
    """Adds the new dimensions to the header, and returns their values in order.

    laspy would rebuild the description of the extra bytes, and lose ranges and all but its first
    record. So the old descriptions are joined as they are, in a record that it does not parse.
    """
    vlrs = [vlr for vlr in header.vlrs if isinstance(vlr, ExtraBytesVlr)]
    structs = [struct for vlr in vlrs for struct in vlr.extra_bytes_structs]
    added, extra_bytes = dict(edit.added), header.point_format.num_extra_bytes
    if sum(struct.dtype().itemsize for struct in structs) > extra_bytes:
        structs = structs[: len(vlrs[0].extra_bytes_structs)]
    undescribed = extra_bytes - sum(struct.dtype().itemsize for struct in structs)
    if undescribed:
        structs.append(
            _struct(
                _UNDESCRIBED, np.dtype((np.uint8, undescribed) if undescribed > 1 else np.uint8)
            )
        )
    elif (
        len(vlrs) > 1
        and _UNDESCRIBED in las.point_format.dimension_names
        and len(structs) > len(vlrs[0].extra_bytes_structs)
    ):
        # Some readers know these bytes by their later description and laspy by its own name.
        added = {_UNDESCRIBED: np.asarray(las[_UNDESCRIBED]), **added}
    for struct in structs:
        struct.name = edit.renamed.get(struct.format_name(), struct.format_name()).encode()

    for number, (name, column) in enumerate(added.items()):
        dtype = np.dtype((column.dtype, column.shape[1:]))
        header.point_format.add_extra_dimension(laspy.ExtraBytesParams(f"added {number}", dtype))
        structs.append(_struct(name, dtype))
    header.vlrs[:] = [
        vlr for vlr in _without_copc(header.vlrs) if not isinstance(vlr, ExtraBytesVlr)
    ]
    if structs:
        description = vlrs[0].description if vlrs else "Extra Bytes Record"
        header.vlrs.append(laspy.VLR("LASF_Spec", 4, description, b"".join(map(bytes, structs))))
    return list(added.values())


def _struct(name: str, dtype: np.dtype[Any]) -> Any:
    if dtype.shape:
        return ExtraBytesStruct(name.encode(), (0, dtype.itemsize))
    struct = ExtraBytesStruct(name.encode(), laspy.extradims.get_id_for_extra_dim_type(dtype))
    struct.options = 0  # It states no range.
    return struct
