"""Each input's output: where it goes, and how it is written."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .. import io
from .._files import Draft, Outputs, PathLike
from ..io._formats import FORMATS
from ._survey import Survey
from ._table import Block, Table


@dataclass(frozen=True)
class Copy:
    """One input, to be written again with a job's results."""

    source: io.Source
    draft: Draft
    first_row: int
    """Of the source, in the whole cloud."""
    changes: Callable[[Copy, Block], io.Changes]

    def write(self, table: Table, advance: Callable[[int], None] | None = None) -> None:
        def changes(start: int, stop: int) -> io.Changes:
            return self.changes(self, table.rows(self.first_row + start, self.first_row + stop))

        with self.draft.open() as file:
            self.source.copy_to(file, self.draft.path, changes, progress=advance)


def plan_copies(
    survey: Survey,
    output: PathLike,
    outputs: Outputs,
    changes: Callable[[Copy, Block], io.Changes],
    drops_rows: bool = False,
) -> list[Copy]:
    """Checks all that can be known before the work."""
    copies = []
    targets = _targets(survey, output, outputs)
    for source, target, first_row in zip(survey.sources, targets, survey.starts, strict=False):
        source.check_target(target, drops_rows)
        copies.append(Copy(source, outputs.draft(target), first_row, changes))
    return copies


def _targets(survey: Survey, output: PathLike, outputs: Outputs) -> list[Path]:
    path = Path(output)
    names_folder = path.is_dir() or os.fspath(output).endswith(("/", "\\"))
    if len(survey.sources) == 1 and not names_folder:
        return [path]
    if path.exists() and not path.is_dir():
        raise NotADirectoryError(
            f"with several inputs the output is a folder, but {path} is a file"
        )
    if not names_folder and path.suffix.lower() in FORMATS:
        raise ValueError(
            f"several inputs are not merged into {path}: name a folder, and each gets its own file"
        )
    by_name: dict[str, io.Source] = {}
    for source in survey.sources:
        # Some file systems take no notice of letter case.
        if (other := by_name.setdefault(source.output_name.casefold(), source)) is not source:
            raise ValueError(
                f"{other.path} and {source.path} have the same name, so their outputs would collide"
            )
    outputs.make_folder(path)
    return [path / source.output_name for source in survey.sources]
