"""The progress bar. It is ours because a plain install has NumPy alone."""

import sys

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
