"""The progress bar. It is ours because a plain install has NumPy alone."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_WIDTH = 30


class Bar:
    """One line on standard error, redrawn in place."""

    def __init__(self) -> None:
        self._stage = "working"

    def show(self, stage: str, done: int, total: int) -> None:
        self._stage = stage or self._stage
        share = done / total if total else 0.0
        line = f"\r{self._stage:<16}[{'#' * round(share * _WIDTH):<{_WIDTH}}] {share:4.0%}"
        print(line, end="", file=sys.stderr, flush=True)

    def close(self, is_done: bool) -> None:
        if is_done:
            self.show(self._stage, 1, 1)
        print(file=sys.stderr, flush=True)


@contextmanager
def steps(total: int, is_shown: bool) -> Iterator[Callable[[str, int], None]]:
    """A function that shows a stage and the steps done, for work that Python drives."""
    bar, is_done = Bar(), False
    try:
        yield lambda stage, done: bar.show(stage, done, total) if is_shown else None
        is_done = True
    finally:
        if is_shown:
            bar.close(is_done)
