"""Marks or drops the noise of files."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import io
from .._convert import Keep, Size, as_flag, as_integer
from .._core import DEFAULT_Q
from .._files import Outputs, PathLike
from .._outliers import choice
from . import _pictures
from ._cloud import Cloud, marked_by_rule
from ._copies import Copy, plan_copies
from ._placing import Memory, Placing
from ._reading import NOISE_CLASSES, Reading
from ._results import Block, Results
from ._summary import Counts, Summary, summary_of
from ._survey import Columns, Inputs, Survey, open_all


def denoise(
    inputs: Inputs,
    output: PathLike,
    *,
    q: Size = "auto",
    keep: Keep = "auto",
    threshold: float | None = None,
    score: str = "local",
    viewpoint: ArrayLike | None = None,
    each: bool = False,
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
    viewpoint : (3,) array, optional
        As in `nearmass.outliers`, in the files' coordinates. By default it is the one that a raw
        sweep or an organised PCD file states, if that file is a cloud of its own and fits it.
    each : bool
        Take every input as a cloud of its own, such as the frames of a drive.
    drop : bool
        Delete the noise. Otherwise LAS gets `noise_class`, and other formats a column `outlier`.
    scores : bool
        Add the columns `outlier_score` and `outlier_reason`.
    ignore_classes : list of int
        More LAS classes to leave alone.
    noise_class : 7 or 18
    plot : path, optional
        A picture of where the marks are; as `.html`, a page in which to turn the cloud.
    columns, memory, scheduler, overwrite, n_jobs, progress
        See `nearmass.jobs`.

    Returns
    -------
    dict
        `points`, `columns`, `marked` (the points that this run found), `share_marked`,
        `without_coordinates`, `already_noise`, `ignored` if there are any, `marked_by_reason`,
        `marked_by_class` for LAS, `threshold` (no score above it stays) and `output`. Where files
        have a viewpoint, `viewpoint_used` counts the clouds that fit theirs, and
        `viewpoint_not_used` names the others, and those that were merged into one cloud.
    """
    chosen = choice(q, keep, threshold, score, viewpoint=viewpoint)
    if noise_class not in NOISE_CLASSES:
        raise ValueError(f"noise_class must be 7 or 18, got {noise_class!r}")
    marking = _Marking(as_flag("drop", drop), as_flag("scores", scores), noise_class)
    ignored = [as_integer("ignore_classes", code) for code in ignore_classes]
    placing = Placing(memory, scheduler, n_jobs, progress, draws=plot is not None)
    sources = open_all(inputs, columns, n_jobs)
    surveys = [Survey([one]) for one in sources] if as_flag("each", each) else [Survey(sources)]
    for survey in surveys:
        survey.check_keep(keep)
    for source in sources:
        if ignored and not source.has_classes:
            raise ValueError(f"only LAS and LAZ have classes to ignore, and not {source.path}")
    if plot is not None and len(surveys) > 1:
        raise ValueError("a picture shows one cloud: with --each (or each=), give one input")
    planned_q = chosen["q"] or DEFAULT_Q
    reading = Reading(in_metres=True, least_at_origin=planned_q, ignored_classes=ignored)

    totals, thresholds, fits_viewpoint = Counter[tuple[str, int]](), [], {}
    with Outputs(overwrite) as outputs:
        all_copies = plan_copies(
            surveys, output, outputs, marking.changes, drop, scores or not drop
        )
        picture = None if plot is None else _pictures.draft(plot, outputs, surveys[0], ".html")
        for survey, copies in zip(surveys, all_copies, strict=True):
            settings = _with_viewpoint(chosen, survey)
            with placing.cloud(survey, reading, planned_q) as cloud:
                try:
                    results, counts, highest, is_used = _judged(cloud, settings, scores)
                except ValueError as error:
                    if len(surveys) == 1:
                        raise
                    raise ValueError(f"{survey.first.path}: {error}") from error
                cloud.write(copies, results)
                if picture is not None:
                    _pictures.marks(picture, survey, results, placing.meter)
            totals.update(counts)
            thresholds += [] if highest is None else [highest]
            if settings["viewpoint"] is not None:
                fits_viewpoint[os.fspath(survey.first.path)] = is_used
            elif score == "local":
                stating = (one for one in survey.sources if one.viewpoint is not None)
                fits_viewpoint |= {os.fspath(one.path): False for one in stating}

    has_classes = all(survey.has_classes for survey in surveys)
    summary = summary_of(surveys[0], totals, "reason", *["class"] * has_classes)
    if fits_viewpoint:
        summary["viewpoint_used"] = sum(fits_viewpoint.values())
    if unfit := [path for path, fits in fits_viewpoint.items() if not fits]:
        summary["viewpoint_not_used"] = unfit
    return summary | {"threshold": max(thresholds, default=None), "output": os.fspath(output)}


def _with_viewpoint(chosen: dict[str, Any], survey: Survey) -> dict[str, Any]:
    """The settings, with the given viewpoint or else the file's own, in metres."""
    viewpoint, source = chosen["viewpoint"], survey.first
    is_given = viewpoint is not None
    if not is_given and len(survey.sources) == 1 and chosen["score"] == "local":
        viewpoint = source.viewpoint
    if viewpoint is not None and survey.dim == 3:
        viewpoint = source.in_metres(np.array([viewpoint], float))[0].tolist()
    return chosen | {"viewpoint": viewpoint, "insists": is_given}


def _judged(
    cloud: Cloud, settings: dict[str, Any], with_scores: bool
) -> tuple[Results, Counts, float | None, bool]:
    """The results, their counts, the highest score that stays, and whether a viewpoint was used."""
    if not cloud.points:
        return *cloud.unjudged(with_scores), None, False
    workers = cloud.workers
    tables, cuts, threshold, is_used = workers.core.outliers(cloud.chunks, settings, workers.how())
    verdicts = [partial(marked_by_rule, cut, with_scores) for cut in cuts]
    return *cloud.results(tables, verdicts), threshold, is_used


@dataclass(frozen=True)
class _Marking:
    drop: bool
    with_scores: bool
    noise_class: int

    def changes(self, copy: Copy, block: Block) -> io.Changes:
        marks = block["outlier_reason"] != 0
        names = ("outlier_score", "outlier_reason") if self.with_scores else ()
        scores = {name: block[name] for name in names}
        if self.drop:
            return io.Changes(scores, keep=~marks)
        writes_las = copy.draft.path.suffix.lower() in (".las", ".laz")
        return io.Changes(
            scores if writes_las else {"outlier": marks.view(np.uint8), **scores},
            reclassify=marks if writes_las or copy.source.has_classes else None,
            new_class=self.noise_class,
        )
