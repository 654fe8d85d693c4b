"""Writes a header, its records and points, and corrects what depends on the points."""

from collections.abc import Sequence
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from .._tables import Column
from . import laz, points
from .header import COMPRESSED_BIT, SIZE_1_5, STANDARD_POINT_SIZES, Header, Record


class Writer:
    """Call `write` for each block, then `finish_points`, and last `write_header`."""

    def __init__(
        self,
        file: BinaryIO,
        header: Header,
        records: Sequence[Record],
        padding: bytes,
        compresses: bool,
        recounts: bool,
        n_jobs: int | None,
    ) -> None:
        self.header, self._file = header, file
        self._tally = _Tally() if recounts else None
        old = next((record for record in records if record.kind == laz.KIND), None)
        if compresses:
            extra_bytes = header["point_size"] - STANDARD_POINT_SIZES[header.point_format]
            codec = laz.codec_for(header, extra_bytes, old.payload if old else None)
            new = replace(old or Record(b"", *laz.KIND, b"", b""), payload=codec.description())
            records = [new if one is old else one for one in records] if old else [*records, new]
        elif header.is_compressed:
            records = [record for record in records if record is not old]
        if compresses != header.is_compressed:
            header["format"] = header.point_format | (COMPRESSED_BIT if compresses else 0)
        file.writelines([header.content, *map(bytes, records), padding])
        header["record_count"], header["points_start"] = len(records), file.tell()
        self._compressor = laz.Compressor(file, codec, n_jobs) if compresses else None

    def write(self, records: Column) -> None:
        if self._tally and len(records):
            self._tally.add(records, self.header.point_format)
        if self._compressor:
            self._compressor.write(records)
        else:
            self._file.write(records.data)

    def finish_points(self) -> None:
        if self._compressor:
            self._compressor.finish()
        if self._tally:
            self._tally.enter_in(self.header)

    def write_header(self) -> None:
        end = self._file.tell()
        self._file.seek(0)
        self._file.write(self.header.content)
        self._file.seek(end)


class _Tally:
    """The counts and bounds that a header states."""

    def __init__(self) -> None:
        self._by_return = np.zeros(16, np.int64)
        self._extremes: list[list[int]] = []
        self._times: list[float] = []

    def add(self, records: Column, point_format: int) -> None:
        self._by_return += np.bincount(points.returns(records, point_format), minlength=16)
        axes = points.grid(records).T
        self._extremes += [[axis.min() for axis in axes], [axis.max() for axis in axes]]
        if (times := points.times(records, point_format)).size:
            self._times += [times.min(), times.max()]

    def enter_in(self, header: Header) -> None:
        count, by_return = int(self._by_return.sum()), self._by_return[1:].tolist()
        if header.is_extended:
            header["count"], header["by_return"] = count, by_return
        if not header.is_extended or header["legacy_count"]:
            header["legacy_count"], header["legacy_by_return"] = count, by_return[:5]
        if header["version"] >= (1, 5) and len(header.content) >= SIZE_1_5:
            header["last_and_first_time"] = max(self._times, default=0), min(self._times, default=0)
        corners = np.zeros((1, 3))
        if count:
            corners = np.array(self._extremes) * header["scales"] + header["offsets"]
        header["bounds"] = np.column_stack([corners.max(axis=0), corners.min(axis=0)]).ravel()
