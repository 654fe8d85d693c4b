from collections.abc import Callable
from typing import Any

import numpy as np

from .._convert import Bools, Floats, How, Ints

type _Splits = list[tuple[int, float, int]]
type _Sides = list[list[float]]
type _Bins = np.ndarray[Any, np.dtype[np.uint64]]

def partition(sample: Floats, weights: Floats, parts: int) -> _Splits: ...
def share_out(
    splits: _Splits, chunk: Floats, first_row: int, must_be_finite: bool
) -> list[tuple[Floats, Ints]]: ...
def bounds(points: Floats) -> _Sides: ...
def halo_questions(
    points: Floats, number: int, boxes: list[_Sides], reach: tuple[int, int], how: How
) -> dict[int, Floats]: ...
def halo_answers(
    points: Floats,
    number: int,
    boxes: list[_Sides],
    reach: tuple[int, int],
    asked: list[tuple[int, Floats]],
    how: How,
) -> list[tuple[Ints, dict[int, Floats]]]: ...
def cut_tally(values: Floats, rows: Ints, window: tuple[int, int]) -> _Bins: ...
def find_cut(count: int, tally: Callable[[tuple[int, int]], _Bins]) -> tuple[float, int]: ...
def cut_keeps(values: Floats, rows: Ints, cut: tuple[float, int]) -> Bools: ...
def free_memory() -> int: ...
