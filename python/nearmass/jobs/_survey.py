"""Several files as one cloud, whose rows follow each other in the order of the files."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from .. import io
from .._convert import Floats, Keep, as_keep
from .._files import PathLike
from .._workers import batched

type Inputs = PathLike | Iterable[PathLike]
type Columns = Sequence[str | int] | str | None


@dataclass(frozen=True)
class Span:
    """Rows of one file."""

    source: io.Source
    start: int
    stop: int


class Survey:
    """Checks that the files can be one cloud."""

    def __init__(self, sources: Sequence[io.Source]) -> None:
        self.sources = sources
        filled = [source for source in self.sources if source.count] or self.sources[:1]
        io.check_same_system(self.sources)
        self.first = filled[0]
        self.dim = len(self.first.columns)
        for source in filled:
            if len(source.columns) != self.dim:
                raise ValueError(
                    f"all inputs must have the same dimension, but the coordinates of "
                    f"{self.first.path} are {self.first.columns} and those of {source.path} are "
                    f"{source.columns}"
                )
        self.starts = [0, *accumulate(source.count for source in self.sources)]
        self.count = self.starts[-1]
        self.has_classes = all(source.has_classes for source in filled)

    def batches(self, rows: int) -> list[list[Span]]:
        """All rows in order, about `rows` at a time. Small files share a batch."""
        filled = (source for source in self.sources if source.count)
        spans = (Span(source, *ends) for source in filled for ends in source.ranges(rows))
        return batched(((span, span.stop - span.start) for span in spans), rows)

    def chunks(self, advance: Callable[[int], None]) -> Iterator[tuple[int, Floats]]:
        """All points in the files' own units, a few at a time, each with its first row."""
        for source, first_row in zip(self.sources, self.starts, strict=False):
            for chunk in source.chunks() if source.count else ():
                yield first_row + chunk.start, chunk.points
                advance(len(chunk.points))

    def check_keep(self, keep: Keep) -> None:
        """A percentage that is taken for a count would mark, or drop, nearly all."""
        count = as_keep(keep)
        if isinstance(count, int) and count <= 100 and self.count > 100 * count:
            raise ValueError(
                f"keep={count} is a count, and would leave {count} of {self.count:,} points: "
                f"for {count}% give {count / 100}"
            )

    def check_is_3d(self) -> None:
        if self.dim != 3:
            raise ValueError(
                f"{self.first.path} needs 3 coordinates here, but has {self.first.columns}"
            )

    def check_spared(self, path: PathLike, what: str) -> None:
        if Path(path).resolve() in {source.path.resolve() for source in self.sources}:
            raise ValueError(f"the {what} would replace its own input, {path}")


def open_all(inputs: Inputs, columns: Columns, n_jobs: int | None) -> list[io.Source]:
    paths = [Path(path) for path in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
    if not paths:
        raise ValueError("inputs must name at least one file")
    seen = set()
    for path in paths:
        if path.is_dir():
            raise IsADirectoryError(f"{path} is a folder: name its files, as in {path / '*'}")
        if not path.is_file():
            raise FileNotFoundError(f"{path} is not a file")
        if path.resolve() in seen:
            raise ValueError(f"{path} is given twice")
        seen.add(path.resolve())
    return [io.open(path, columns, n_jobs=n_jobs) for path in paths]
