"""Text as blocks of lines, to which cells are appended without touching another byte."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from .._convert import Bools
from ._arrow import Texts, content_of, joined, matching, offsets_of, picked, spelled, texts_of
from ._edit import Block, Changes, Edit
from ._store import Store
from ._tables import Column
from ._threads import in_order

_BLOCK_BYTES = 4 << 20
_LONGEST_LINE = 64 << 20
_LF, _CR = b"\n\r"


@dataclass
class Lines:
    """Whole lines with their endings. A line here may hold line breaks inside quotes."""

    texts: Texts
    first_number: int
    """The number in the file of the first line, from 1."""
    is_row: Bools
    breaks: Column | None = None
    """Where some lines hold line breaks: how many come before each line, and before the end."""

    @classmethod
    def split(cls, content: Any, first_number: int, is_last: bool) -> Lines:
        """The whole lines at the start of `content`. Those that are not blank count as rows."""
        codes = np.frombuffer(content, np.uint8)
        controls = np.flatnonzero(codes <= _CR)
        kinds, following = codes[controls], codes.take(controls + 1, mode="clip")
        if not kinds.all():
            raise ValueError("it is binary or UTF-16: save it as UTF-8 text")
        # A last CR may be half of a CR LF.
        is_lone_return = (kinds == _CR) & (following != _LF) & (controls + 1 < len(codes))
        ends = controls[(kinds == _LF) | is_lone_return] + 1
        if is_last and len(codes) > ends.max(initial=0):
            ends = np.concatenate([ends, [len(codes)]])
        texts = texts_of(content, np.insert(ends, 0, 0))
        lines = cls(texts, first_number, np.ones(len(ends), bool))
        lines.is_row[lines.find(b" \t\r\n\f\v\x1a", r"^[\s\v\x1a]*$")] = False
        return lines

    def find(self, first_bytes: bytes, pattern: str) -> Column:
        """The places of the lines that match. Most are ruled out by their first byte."""
        codes = np.frombuffer(content_of(self.texts), np.uint8)
        is_listed = np.zeros(256, bool)
        is_listed[list(first_bytes)] = True
        candidates = np.flatnonzero(is_listed.take(codes.take(offsets_of(self.texts)[:-1])))
        if not len(candidates):
            return candidates
        return candidates[matching(picked(self.texts, candidates), pattern)]

    def head(self, count: int) -> Lines:
        return Lines(self.texts[:count], self.first_number, self.is_row[:count], self.breaks)

    def rows(self) -> Texts:
        return self.texts if self.is_row.all() else picked(self.texts, self.is_row)

    def number_of(self, place: int) -> int:
        """The number in the file of the line at a place, or of the next after the last."""
        return self.first_number + (place if self.breaks is None else int(self.breaks[place]))

    def where(self, row: int) -> str:
        return f"line {self.number_of(int(np.flatnonzero(self.is_row)[row]))}"

    def _body_ends(self) -> Column:
        codes, offsets = np.frombuffer(content_of(self.texts), np.uint8), offsets_of(self.texts)
        ends = offsets[1:].copy()
        for ending in (_LF, _CR):
            ends -= (codes.take(ends - 1) == ending) & (ends > offsets[:-1])
        return ends

    def spaces(self) -> Texts:
        """A space for each row that does not end in one: PDAL takes two for an empty cell."""
        codes = np.frombuffer(content_of(self.texts), np.uint8)
        needs_one = codes.take(self._body_ends()[self.is_row] - 1) != ord(" ")
        return texts_of(b" " * len(needs_one), np.cumulative_sum(needs_one, include_initial=True))

    def rewritten(self, tails: Texts | None, keep: Bools | None) -> Any:
        """The bytes of the kept lines, with a tail on each row before its line ending."""
        stays = np.ones(len(self.texts), bool)
        if keep is not None:
            stays[self.is_row] = keep
        if tails is None or not len(tails):
            return content_of(self.texts if keep is None else picked(self.texts, stays))
        content, offsets, ends = content_of(self.texts), offsets_of(self.texts), self._body_ends()
        if not self.is_row.all():
            sizes = np.zeros(len(ends), np.int32)
            sizes[self.is_row] = np.diff(offsets_of(tails))
            tails = texts_of(content_of(tails), np.cumulative_sum(sizes, include_initial=True))
        # Cut before each line ending, the text has its gaps where the tails go.
        extended = content_of(joined([texts_of(content, np.insert(ends, 0, 0)), tails]))
        whole = extended.to_pybytes() + content[int(ends[-1]) :].to_pybytes()
        if keep is None:
            return whole
        tail_offsets = offsets_of(tails)
        return content_of(picked(texts_of(whole, offsets + tail_offsets - tail_offsets[0]), stays))


type Splitter = Callable[[Any, int, bool], Lines]


class _Span(NamedTuple):
    start: int
    stop: int
    first_row: int
    end_row: int
    first_number: int


class LineIndex:
    """Where the blocks of a stretch of text lie: `most` rows, or all that the file has left."""

    def __init__(
        self,
        store: Store,
        start: int,
        first_number: int,
        split: Splitter = Lines.split,
        most: int | None = None,
        look: Callable[[Lines, int], None] | None = None,
    ) -> None:
        self._store, self._split = store, split
        self._spans: list[_Span] = []
        self.start, self.stop, self.count, self.next_number = start, start, 0, first_number
        while self.stop < store.size and (most is None or self.count < most):
            lines = self._next_lines()
            if most is not None and lines.is_row.sum() >= most - self.count:
                lines = lines.head(1 + int(np.flatnonzero(lines.is_row)[most - self.count - 1]))
            if look:
                look(lines, self.count)
            stop, count = self.stop + content_of(lines.texts).size, int(lines.is_row.sum())
            span = _Span(self.stop, stop, self.count, self.count + count, self.next_number)
            self._spans.append(span)
            self.stop, self.count = stop, span.end_row
            self.next_number = lines.number_of(len(lines.texts))

    def _next_lines(self) -> Lines:
        for size in (_BLOCK_BYTES, _LONGEST_LINE):
            content = self._store.view(self.stop, self.stop + size)
            lines = self._split(content, self.next_number, self.stop + size >= self._store.size)
            if len(lines.texts):
                return lines
        raise ValueError(f"line {self.next_number} has no end, or a quote that is never closed")

    def starts(self) -> list[int]:
        return [span.first_row for span in self._spans]

    def blocks(self, start: int, stop: int) -> Iterator[Block]:
        is_all = (start, stop) == (0, self.count)
        for span in self._spans:
            if is_all or (span.first_row < stop and span.end_row > start):
                lines = self._split(
                    self._store.view(span.start, span.stop), span.first_number, True
                )
                yield Block(span.first_row, span.end_row, lines)


def append_words(file: BinaryIO, edit: Edit, blocks: Iterator[Block], n_jobs: int | None) -> None:
    """Copies rows of numbers between blanks, with the new columns at their ends."""

    def rewritten(task: tuple[Block, Changes]) -> Any:
        block, changes = task
        cells = [spelled(column) for column in changes.columns.values()]
        tails = joined([block.data.spaces(), joined(cells, b" ")]) if cells else None
        return block.data.rewritten(tails, changes.keep)

    file.writelines(in_order(rewritten, edit.walk(blocks), n_jobs))
