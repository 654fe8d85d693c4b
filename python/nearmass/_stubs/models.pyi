from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, final

from numpy import uint64
from numpy.typing import NDArray

from .._convert import Bools, Floats, How, Ints

type _Amount = int | float
type _Record = Mapping[str, Any]

@final
class Model:
    def __new__(cls, arrays: _Record) -> Self: ...
    def array(self, name: str) -> Any: ...
    def values(self, queries: Floats, how: How) -> Floats: ...
    def predict(self, queries: Floats, how: How) -> Ints: ...
    def contains(self, queries: Floats, level: float, how: How) -> Bools: ...
    def sublevel(self, level: float) -> tuple[Floats, ...]: ...

@final
class FitPart:
    def __new__(
        cls, points: Floats, rows: NDArray[uint64], marks: Bools | None, how: How
    ) -> Self: ...
    def answer(self, request: bytes, how: How) -> bytes: ...

def fit_in_parts(
    parts: int,
    exchange: Callable[[list[tuple[int, bytes]]], list[bytes]],
    settings: _Record,
    keep: _Amount | None,
    how: How,
) -> Model: ...
def fit(points: Floats, settings: _Record, keep: _Amount | None, how: How) -> Model: ...
def cost_curve(
    points: Floats, settings: _Record, keeps: Sequence[_Amount | None], how: How
) -> Floats: ...
