"""Marks or drops the noise of files."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .. import io
from .._convert import Keep, Size, as_flag, as_integer, as_size
from .._core import DEFAULT_Q
from .._files import Outputs, PathLike
from . import _pictures
from ._copies import Copy, plan_copies
from ._placing import Memory, Placing
from ._summary import Summary, summary_of
from ._survey import NOISE_CLASSES, Columns, Inputs, Reading, Survey
from ._table import Block
from ._verdicts import Rule, is_outlier


def denoise(
    inputs: Inputs,
    output: PathLike,
    *,
    q: Size = "auto",
    keep: Keep = "auto",
    threshold: float | None = None,
    score: str = "local",
    drop: bool = False,
    scores: bool = False,
    ignore_classes: Sequence[int] = (),
    noise_class: int = 7,
    plot: PathLike | None = None,
    columns: Columns = None,
    memory: Memory = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Summary:
    """Writes each input again, with its noise marked or dropped.

    Withheld points and those of classes 7 and 18 are nobody's neighbours, and are left as they
    are, also by `drop`. Rows without coordinates are marked or dropped. So are the rows at exactly
    (0, 0, 0) if there are q or more, since scanners store a ray without a return there.

    Parameters
    ----------
    inputs : path or list of paths
    output : path
        A file, or a folder if it is one, ends in a slash, or there are several inputs.
    q, keep, threshold, score
        As in `nearmass.outliers`. Where the files state a coordinate system, distances are in
        metres.
    drop : bool
        Delete the noise. Otherwise LAS gets `noise_class`, and other formats a column `outlier`.
    scores : bool
        Add the column `outlier_score`.
    ignore_classes : list of int
        More LAS classes to leave alone.
    noise_class : 7 or 18
    plot : path, optional
        A picture of where the marks are.
    columns, memory, scheduler, overwrite, n_jobs, progress
        See `nearmass.jobs`.

    Returns
    -------
    dict
        `points`, `columns`, `marked` (the points that this run found), `share_marked`,
        `without_coordinates`, `already_noise`, `ignored` if there are any, `marked_by_class` for
        LAS, `threshold` (no score above it stays) and `output`.
    """
    planned_q = as_size("q", q) or DEFAULT_Q
    rule = Rule(q, keep, threshold, score)
    if noise_class not in NOISE_CLASSES:
        raise ValueError(f"noise_class must be 7 or 18, got {noise_class!r}")
    marking = _Marking(as_flag("drop", drop), noise_class)
    ignored = [as_integer("ignore_classes", code) for code in ignore_classes]
    placing = Placing(memory, scheduler, n_jobs, progress)
    survey = Survey(inputs, columns, n_jobs)
    survey.check_keep(keep)
    for source in survey.sources:
        if ignored and not source.has_classes:
            raise ValueError(f"only LAS and LAZ have classes to ignore, and not {source.path}")
    reading = Reading(in_metres=True, least_at_origin=planned_q, ignored_classes=ignored)

    with Outputs(overwrite) as outputs:
        copies = plan_copies(survey, output, outputs, marking.changes, drop)
        picture = None if plot is None else _pictures.draft(plot, outputs, survey)
        with placing.cloud(survey, reading, planned_q) as cloud:
            table, counts, highest = cloud.outliers(rule, as_flag("scores", scores))
            cloud.write(copies, table)
            if picture is not None:
                _pictures.marks(picture, survey, table, placing.meter)
    return summary_of(survey, counts) | {"threshold": highest, "output": os.fspath(output)}


@dataclass(frozen=True)
class _Marking:
    drop: bool
    noise_class: int

    def changes(self, copy: Copy, block: Block) -> io.Changes:
        marks = is_outlier(block)
        scores = {name: block[name] for name in block.keys() & {"outlier_score"}}
        if self.drop:
            return io.Changes(scores, keep=~marks)
        writes_las = copy.draft.path.suffix.lower() in (".las", ".laz")
        return io.Changes(
            scores if writes_las else {"outlier": marks.view(np.uint8), **scores},
            reclassify=marks if writes_las or copy.source.has_classes else None,
            new_class=self.noise_class,
        )
