"""Reads and copies LAS and LAZ. laspy names the standard fields, and touches no file."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import BinaryIO

import laspy
import numpy as np

from ..._files import PathLike
from .._columns import distinct, make_way
from .._edit import Block, Changes, Edit
from .._reader import Chunk, fixed_blocks
from .._source import Source
from .._store import Store
from .._tables import Column, Table, numeric, widened
from . import laz, points
from .crs import system_of
from .extra_bytes import ExtraBytes, without_ranges
from .header import (
    STANDARD_POINT_SIZES,
    WAVEFORMS_INSIDE_BIT,
    Header,
    read_extended_records,
    read_header,
    read_records,
)
from .writer import Writer

_ORIGINAL_CLASS = "original_class"


class LasSource(Source):
    """A block holds the bytes of each point's record."""

    has_classes = True

    def __init__(self, store: Store, wanted: Sequence[str] | None, n_jobs: int | None) -> None:
        super().__init__(store, n_jobs)
        self._header = header = read_header(store)
        self._records, self._end_of_records = read_records(store, header)
        self._last_records = read_extended_records(store, header)
        self.count, self._format = header.count, header.point_format
        are_finite = all(abs(figure) < 1e200 for figure in header["scales"] + header["offsets"])
        if not are_finite or (self.count and not all(header["scales"][:2])):
            raise ValueError(f"it has the scales {header['scales']}, offsets {header['offsets']}")

        start, size = header["points_start"], header["point_size"]
        end = self._last_records[0].start if self._last_records else store.size
        self._chunks: laz.Chunks | None = None
        if header.is_compressed:
            description = next((one.payload for one in self._records if one.kind == laz.KIND), None)
            if description is None:
                raise ValueError("its points are compressed, but no record says how")
            self._holds_blocks = True
            self._chunks, self._end_of_points = laz.Chunks(store, header, description, end), end
        else:
            store.check_rows(self.count, size, start, end, pad=b"\0")
            self._end_of_points = start + self.count * size

        self._extra = ExtraBytes(self._records, STANDARD_POINT_SIZES[self._format], size)
        self._standard = list(laspy.PointFormat(self._format).dimension_names)[3:]
        taken = ["x", "y", "z", *self._standard]
        extra = [f"extra_{name}" if name in taken else name for name in self._extra.names]
        self._choose([*taken, *distinct(extra)], ["x", "y", "z"] if wanted is None else wanted)
        if wanted is not None:
            self._check_numbers()
        self.system = system_of(store, header, self._records, self._last_records)

    @property
    def output_name(self) -> str:
        name = self.path.name
        is_copc = name.lower().endswith(".copc.laz")
        return name[: -len(".copc.laz")] + self.path.suffix if is_copc else name

    def check_target(self, path: PathLike, drops_rows: bool = False) -> None:
        super().check_target(path, drops_rows)
        has_waveforms = any(one.start == self._header.waveforms_start for one in self._last_records)
        if self._header["encoding"] & WAVEFORMS_INSIDE_BIT and not has_waveforms:
            raise ValueError(f"{self.path} claims to hold waveforms, but does not say where")
        if has_waveforms and not str(path).lower().endswith((".las", ".laz")):
            raise ValueError(f"{self.path} holds waveforms: to keep them, write .las or .laz")

    def _starts(self) -> Sequence[int]:
        return self._chunks.rows[:-1] if self._chunks else range(self.count)

    def _read(self, start: int, stop: int) -> Iterator[Block]:
        if self._chunks:
            return self._chunks.read(start, stop, self.n_jobs)
        offset, size = self._header["points_start"], self._header["point_size"]
        return fixed_blocks(self._store, offset, size, start, stop)

    def _decoded_bytes(self) -> int:
        return self.count * self._header["point_size"] if self._chunks else 0

    def _bytes(self, block: Block | None) -> Column:
        return np.empty((0, self._header["point_size"]), np.uint8) if block is None else block.data

    def _coordinates(self, records: Column) -> Column:
        coordinates = np.empty((len(records), 3))
        for axis, whole in enumerate(points.grid(records).T):
            scale, offset = self._header["scales"][axis], self._header["offsets"][axis]
            np.add(whole * scale, offset, out=coordinates[:, axis])
        return coordinates

    def _chunk(self, block: Block) -> Chunk:
        records, is_usual = block.data, self._places == [0, 1, 2]
        return Chunk(
            block.start,
            self._coordinates(records) if is_usual else super()._chunk(block).points,
            points.classes(records, self._format),
            points.withheld(records, self._format),
        )

    def _table(self, block: Block | None) -> Table:
        records, point_format = self._bytes(block), laspy.PointFormat(self._format)
        fields = records[:, : point_format.size].view(point_format.dtype())[:, 0]
        packed = laspy.PackedPointRecord(fields, point_format)
        standard = [np.asarray(packed[name]) for name in self._standard]
        columns = [*self._coordinates(records).T, *standard, *self._extra.columns(records)]
        return dict(zip(self.names, columns, strict=True))

    def _changed_table(self, block: Block | None, changes: Changes) -> tuple[Table, Changes]:
        records, changes = self._reclassified(block, changes)
        return self._table(Block(0, len(records), records)), changes

    def _reclassified(self, block: Block | None, changes: Changes) -> tuple[Column, Changes]:
        records, rows = self._bytes(block), changes.reclassify
        if rows is None:
            return records, changes
        records, earlier = records.copy(), points.classes(records, self._format)
        points.set_class(records, self._format, rows, changes.new_class)
        for field in self._extra.described:
            if field.name == _ORIGINAL_CLASS and field.dtype == np.uint8 and not field.is_scaled:
                # A point that an earlier run marked keeps the class from before that run.
                replaced = rows & (earlier != changes.new_class)
                field.stored(records)[replaced] = earlier[replaced]
                return records, replace(changes, reclassify=None)
        columns = {_ORIGINAL_CLASS: earlier, **changes.columns}
        return records, replace(changes, columns=columns, reclassify=None)

    def _edited(self, block: Block | None, changes: Changes) -> tuple[Column, Table]:
        """The old bytes of each record, and the fields that follow them."""
        records, changes = self._reclassified(block, changes)
        added = numeric(dict(changes.columns), "LAS")
        return records, (self._extra.repeated(records) | added if added else {})

    def _rewrite(self, file: BinaryIO, edit: Edit) -> None:
        header, drops = Header(bytes(self._header.content)), edit.drops and edit.kept < self.count
        records = [record for record in self._records if not _is_outdated(record.kind, drops)]
        no_rows, added = self._edited(None, edit.sample)
        if taken := added.keys() & {*"xyzXYZ", *self._standard}:
            raise ValueError(f"a new column cannot have the name of a standard LAS field: {taken}")
        if added:
            records = self._extra.records(records, make_way(self._extra.names, list(added)), added)
            header["point_size"] = widened(no_rows, added, "<").shape[1]
        records = [without_ranges(record) for record in records] if drops else records
        padding = self._store.read(self._end_of_records, header["points_start"])
        compresses = edit.suffix == ".laz"
        writer = Writer(file, header, records, padding, compresses, drops, self.n_jobs)
        for block, changes in edit.walk(self._blocks()):
            writer.write(changes._kept(widened(*self._edited(block, changes), "<")))
        writer.finish_points()
        self._copy_last_records(file, header, drops)
        writer.write_header()

    def _copy_last_records(self, file: BinaryIO, header: Header, drops: bool) -> None:
        """Copies what follows the points, and enters the new places in the header."""
        old, at, listed = self._header, self._end_of_points, []
        for record in self._last_records:
            self._store.copy_to(file, at, record.start)
            at = record.stop
            if _is_outdated(record.kind, drops):
                continue
            if record.start == old.waveforms_start:
                header["waveforms_start"] = file.tell()
            if old.is_extended and record.start >= old["extended_start"]:
                listed.append(file.tell())
            self._store.copy_to(file, record.start, record.stop)
        if old.is_extended and old["extended_count"]:
            listed = listed[: old["extended_count"]]
            header["extended_start"], header["extended_count"] = min(listed, default=0), len(listed)
        self._store.copy_to(file, at, self._store.size)


def _is_outdated(kind: tuple[bytes, int], drops: bool) -> bool:
    """COPC's index holds the places of chunks, and that of LAStools the numbers of points."""
    return kind[0] in (b"copc", b"entwine") or (drops and kind == (b"LAStools", 30))
