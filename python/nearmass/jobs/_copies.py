"""Each input's output: where it goes, and how it is written."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import io
from .._files import Draft, Outputs, PathLike
from ..io._formats import FORMATS, SWEEP, format_of
from ._results import Block, Results
from ._survey import Survey


@dataclass(frozen=True)
class Copy:
    """One input, to be written again with a job's results."""

    source: io.Source
    draft: Draft
    first_row: int
    """Of the source, in the whole cloud."""
    changes: Callable[[Copy, Block], io.Changes]

    def write(self, results: Results, advance: Callable[[int], None] | None = None) -> None:
        def changes(start: int, stop: int) -> io.Changes:
            return self.changes(self, results.rows(self.first_row + start, self.first_row + stop))

        with self.draft.open() as file:
            self.source.copy_to(file, self.draft.path, changes, progress=advance)


def as_columns(names: Iterable[str], _: Copy, block: Block) -> io.Changes:
    """The changes of a job that only adds these of its results."""
    return io.Changes({name: block[name] for name in names})


def plan_copies(
    surveys: Sequence[Survey],
    output: PathLike,
    outputs: Outputs,
    changes: Callable[[Copy, Block], io.Changes],
    drops_rows: bool = False,
    adds_columns: bool = True,
) -> list[list[Copy]]:
    """Those of each survey. Checks all that can be known before the work."""
    sources = [source for survey in surveys for source in survey.sources]
    drafts = {}
    for source, target in zip(sources, _targets(sources, output, outputs), strict=True):
        source.check_target(target, drops_rows)
        if adds_columns and format_of(target) is SWEEP:
            raise ValueError(
                f"{target} is a raw sweep, which has no room for more columns: write each input "
                f"to a .ply file, or use denoise with --drop and without --scores"
            )
        drafts[source] = outputs.draft(target)
    return [
        [
            Copy(one, drafts[one], row, changes)
            for one, row in zip(s.sources, s.starts, strict=False)
        ]
        for s in surveys
    ]


def _targets(sources: Sequence[io.Source], output: PathLike, outputs: Outputs) -> list[Path]:
    path = Path(output)
    names_folder = path.is_dir() or os.fspath(output).endswith(("/", "\\"))
    if len(sources) == 1 and not names_folder:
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
    for source in sources:
        # Some file systems take no notice of letter case.
        if (other := by_name.setdefault(source.output_name.casefold(), source)) is not source:
            raise ValueError(
                f"{other.path} and {source.path} have the same name, so their outputs would collide"
            )
    outputs.make_folder(path)
    return [path / source.output_name for source in sources]
