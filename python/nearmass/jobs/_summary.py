"""Counts what became of the rows."""

from collections import Counter
from typing import Any

import numpy as np

from .._convert import Bytes
from .._outliers import REASONS
from ._reading import State
from ._survey import Survey

type Summary = dict[str, Any]
# The rows by ("state", number), and the marked ones by ("class", number) and ("reason", number).
type Counts = Counter[tuple[str, int]]


def counts_of(state: Bytes, classes: Bytes, reasons: Bytes) -> Counts:
    others = np.flatnonzero(state)
    marked = others[state[others] == State.MARKED]
    counts = Counter({("state", int(State.KEPT)): len(state) - len(others)})
    columns = {"state": state[others], "class": classes[marked], "reason": reasons[marked]}
    for kind, codes in columns.items():
        counts.update({(kind, code): n for code, n in enumerate(np.bincount(codes).tolist()) if n})
    return counts


def summary_of(survey: Survey, counts: Counts, *breakdowns: str) -> Summary:
    """`breakdowns` may be "class" and "reason"."""
    points = sum(counts["state", state] for state in State)
    summary = {
        "points": points,
        "columns": survey.first.columns,
        "marked": counts["state", State.MARKED],
        "share_marked": counts["state", State.MARKED] / max(points, 1),
        "without_coordinates": counts["state", State.WITHOUT_COORDINATES],
        "already_noise": counts["state", State.ALREADY_NOISE],
    }
    if counts["state", State.IGNORED]:
        summary["ignored"] = counts["state", State.IGNORED]
    for kind in breakdowns:
        by_code = {code: n for (each, code), n in sorted(counts.items()) if each == kind}
        if kind == "reason":
            summary["marked_by_reason"] = {REASONS[code]: n for code, n in by_code.items()}
        elif survey.has_classes:
            summary["marked_by_class"] = by_code
    return summary


def unmarked_summary(survey: Survey, counts: Counts) -> Summary:
    """That of a job that marks no point."""
    return {key: value for key, value in summary_of(survey, counts).items() if "marked" not in key}
