"""What `denoise` does with one file, alone or as a tile."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .. import io
from .._convert import Bools, Floats


@dataclass
class Result:
    points: int
    marked: int
    columns: list[str]
    sample: Floats
    sample_marks: Bools


@dataclass
class Job:
    columns: Sequence[str] | None
    ignored_classes: Sequence[int]
    noise_class: int
    drop: bool
    add_scores: bool

    def read(self, path: Path, target: Path) -> io.PointFile:
        source = io.read(path, self.columns)
        source.check_target(target, self.drop)
        if self.ignored_classes and not hasattr(source, "classes"):
            raise ValueError(f"--ignore-class needs LAS or LAZ, and {path} has no classes")
        return source

    def points(self, source: io.PointFile) -> Floats:
        """The coordinates, with NaN for the ignored points so that they are nobody's neighbours."""
        if not self.ignored_classes:
            return source.points
        return np.where(self._is_ignored(source)[:, None], np.nan, source.points)

    def write(
        self,
        source: Any,
        target: Path,
        marks: Bools,
        scores: Floats,
        overwrite: bool,
        sample: int = 150_000,
    ) -> Result:
        if self.ignored_classes:
            marks = marks & ~self._is_ignored(source)
        columns: dict[str, Any] = {}
        if not self.drop and hasattr(source, "classes"):
            columns = source.reclassify(marks, self.noise_class)
        if not self.drop and target.suffix.lower() not in (".las", ".laz"):
            columns["outlier"] = marks
        if self.add_scores:
            columns["outlier_score"] = scores
        source.write(target, columns, keep=~marks if self.drop else None, overwrite=overwrite)
        rows = slice(None, None, 1 + len(marks) // sample)
        return Result(
            len(marks),
            int(marks.sum()),
            source.columns,
            source.points[rows].copy(),
            marks[rows].copy(),
        )

    def _is_ignored(self, source: Any) -> Bools:
        return np.isin(source.classes, self.ignored_classes)
