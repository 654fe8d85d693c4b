"""Counts what became of the rows."""

from typing import Any

import numpy as np

from .._convert import Ints
from ._survey import State, Survey
from ._table import Block

type Summary = dict[str, Any]


def counts_of(block: Block) -> Ints:
    """The rows in each state, and then the marked ones in each class. Blocks' counts add up."""
    state, classes = block["state"], block["classes"]
    by_state = [np.count_nonzero(state == np.uint8(each)) for each in State]
    by_class = np.bincount(classes[state == np.uint8(State.MARKED)], minlength=256)
    return np.concatenate([by_state, by_class])


def summary_of(survey: Survey, counts: Ints) -> Summary:
    by_state, by_class = counts[: len(State)].tolist(), counts[len(State) :].tolist()
    summary = {
        "points": survey.count,
        "columns": survey.first.columns,
        "marked": by_state[State.MARKED],
        "share_marked": by_state[State.MARKED] / max(survey.count, 1),
        "without_coordinates": by_state[State.WITHOUT_COORDINATES],
        "already_noise": by_state[State.ALREADY_NOISE],
    }
    if by_state[State.IGNORED]:
        summary["ignored"] = by_state[State.IGNORED]
    if survey.has_classes:
        summary["marked_by_class"] = {code: count for code, count in enumerate(by_class) if count}
    return summary
