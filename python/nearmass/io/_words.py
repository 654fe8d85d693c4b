"""Rows of numbers between blanks whose header declares them, as in PLY, PCD and OFF."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ._arrow import Texts, offsets_of, picked, spelled, to_numpy, trimmed
from ._lines import Lines
from ._tables import Column, fits


class Words:
    """A cursor in each row of a block, all of which move together."""

    def __init__(self, lines: Lines, rows: Texts | None = None) -> None:
        rows = trimmed(lines.rows() if rows is None else rows)
        lists = pc.ascii_split_whitespace(rows.view(pa.string()))
        offsets = offsets_of(lists)
        self._lines, self._words = lines, lists.values
        self._starts, self._ends = offsets[:-1], offsets[1:]
        self._at = self._starts.astype(np.int64)

    @property
    def left(self) -> Column:
        return self._ends - self._at

    def skip(self, counts: Any) -> Column:
        """Passes some words of each row, and returns the places of the first."""
        first, self._at = self._at, self._at + counts
        self._require((self._at <= self._ends) & (self._at >= first), "too few")
        return first

    def numbers(self, places: Column, declared: np.dtype[Any]) -> Column:
        """In float64 whatever is declared, which keeps all digits, but for long integers."""
        words = picked(self._words, places.ravel())
        is_long = declared.kind in "iu" and declared.itemsize == 8
        try:
            numbers = to_numpy(words, declared if is_long else np.float64)
        except pa.ArrowInvalid:
            pairs = zip(words.view(pa.binary()).to_pylist(), places.ravel(), strict=True)
            slow = [self._number(word, place, int if is_long else float) for word, place in pairs]
            return np.array(slow, declared if is_long else np.float64).reshape(places.shape)
        return numbers.reshape(places.shape)

    def lengths(self) -> Column:
        """Reads the word that counts a list."""
        counts = self.numbers(self.skip(1), np.dtype(np.float64))
        self._require((counts >= 0) & (counts <= self.left) & (counts % 1 == 0), "too few")
        return counts.astype(np.int64)

    def finish(self) -> None:
        self._require(self._at == self._ends, "too many")

    def _number(self, word: bytes, place: int, kind: Any) -> Any:
        try:
            return kind(word)
        except ValueError:
            where = self._lines.where(int(np.searchsorted(self._ends, place, "right")))
            text = word[:40].decode(errors="replace")
            raise ValueError(f"{where} holds {text!r}, not a number") from None

    def _require(self, holds: Column, problem: str) -> None:
        if not holds.all():
            row = int(holds.argmin())
            count = self._ends[row] - self._starts[row]
            raise ValueError(f"{self._lines.where(row)} has {problem} values: {count}")


def spread(firsts: Column, counts: Column) -> Column:
    """The places first, first + 1, ... of each run, one run after another."""
    return np.repeat(firsts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())


def as_lists(values: Column, counts: Column) -> Column:
    items, ends = values.tolist(), np.cumsum(counts).tolist()
    lists = (items[end - count : end] for end, count in zip(ends, counts.tolist(), strict=True))
    return np.fromiter(lists, object, len(counts))


def keeps_digits(numbers: Column, declared: np.dtype[Any]) -> bool:
    """Whether numbers that were written as text are the same in their declared type."""
    if fits(numbers, declared):
        return True
    if declared.kind != "f":
        return False
    with np.errstate(over="ignore"):
        again = to_numpy(spelled(numbers.astype(declared).ravel()))
    return np.array_equal(again, numbers.ravel(), equal_nan=True)
