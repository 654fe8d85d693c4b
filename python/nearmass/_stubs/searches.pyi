from collections.abc import Sequence
from typing import Self, final

from .._convert import Floats, How, Ints, Reals

type _Amount = int | float

@final
class Index:
    def __new__(cls, points: Reals, metric: str, method: str, how: How) -> Self: ...
    @staticmethod
    def periodic(points: Floats, periods: Sequence[float], method: str, how: How) -> Index: ...
    @staticmethod
    def of_mapped(points: Floats, metric: str, method: str, how: How) -> Index: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    def points(self, how: How) -> Floats: ...
    def nearest(self, k: int, queries: Floats | None, how: How) -> tuple[Floats, Ints]: ...
    def nearest_if_single(self, k: object, queries: object) -> tuple[Floats, Ints] | None: ...
    def within(
        self, radius: float, queries: Floats | None, how: How
    ) -> tuple[Floats, Ints, Ints]: ...
    def dtm(
        self,
        amount: _Amount,
        queries: Floats | None,
        weights: Floats | None,
        exponent: float,
        how: How,
    ) -> Floats: ...
