"""What a job makes of a block of rows. A whole cloud is one block, and a divided one has many."""

from dataclasses import dataclass

import numpy as np

from .. import _core
from .._convert import Bools, Floats, Keep, Size
from .._outliers import choice
from ..shape._models import Model
from ._survey import State
from ._table import Block


@dataclass(frozen=True)
class Rule:
    """The keywords of `nearmass.outliers`."""

    q: Size
    keep: Keep
    threshold: float | None
    score: str

    def __post_init__(self) -> None:
        # Checks them before the work.
        _core.fixed_threshold(choice(self.keep, self.threshold, self.score))


def with_marks(status: Block, marks: Bools, scores: Floats | None = None) -> Block:
    """The block, in which those of the `marks` that took part have the state `MARKED`."""
    state = status["state"].copy()
    state[marks & (state == np.uint8(State.KEPT))] = State.MARKED
    return status | {"state": state} | ({} if scores is None else {"outlier_score": scores})


def judged_by(model: Model, status: Block, points: Floats, n_jobs: int | None) -> Block:
    """The block with the model's marks, and its value and cell at each row that takes part."""
    takes_part = status["state"] == np.uint8(State.KEPT)
    queries = points if takes_part.all() else points[takes_part]
    values, cells = np.full(len(points), np.nan), np.full(len(points), -1, np.int32)
    values[takes_part] = model(queries, n_jobs=n_jobs)
    cells[takes_part] = model.predict(queries, n_jobs=n_jobs)
    return with_marks(status, cells < 0, values) | {"cell": cells}


def is_outlier(block: Block) -> Bools:
    """The rows that are marked in the output. Those that are left alone are not."""
    state = block["state"]
    return (state == np.uint8(State.MARKED)) | (state == np.uint8(State.WITHOUT_COORDINATES))
