"""The bytes of an input, and the errors that reading or writing them may end in."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import BinaryIO

BLOCK_BYTES = 8 << 20
_LONGEST_PADDING = 1 << 16


class FileError(ValueError):
    """A message that names its file already."""


class Store:
    """A file that is opened for each read, or else held in memory."""

    def __init__(self, path: Path, holds_bytes: bool = False) -> None:
        self.path, self.location = path, path.absolute()
        self.content = path.read_bytes() if holds_bytes else None
        self._stamp = _stamp(path)
        self.size = self._stamp[0] if self.content is None else len(self.content)

    def view(self, start: int, stop: int) -> memoryview:
        """The bytes from `start` to `stop`, or to the end if that comes first."""
        start, stop = min(start, self.size), min(stop, self.size)
        if self.content is not None:
            return memoryview(self.content)[start:stop]
        self.check_unchanged()
        with self.location.open("rb") as file:
            file.seek(start)
            return memoryview(file.read(max(stop - start, 0)))

    def read(self, start: int, stop: int) -> bytes:
        return bytes(self.view(start, stop))

    def copy_to(self, file: BinaryIO, start: int, stop: int) -> None:
        for at in range(start, stop, BLOCK_BYTES):
            file.write(self.view(at, min(at + BLOCK_BYTES, stop)))

    def check_unchanged(self) -> None:
        if _stamp(self.location) != self._stamp:
            raise FileError(f"{self.path} has changed since it was opened")

    def check_reaches(self, end: int, what: str) -> None:
        if end > self.size:
            raise ValueError(f"it ends early, at byte {self.size}: {what} should reach byte {end}")

    def check_rows(self, count: int, row_bytes: int, start: int, stop: int, pad: bytes) -> None:
        """Checks that `count` rows fill the span, but for less than a row or some padding."""
        found, end = max(stop - start, 0) // row_bytes, start + count * row_bytes
        if found < count or not self.is_padding(end, stop, pad):
            check_count(count, found)

    def is_padding(self, start: int, stop: int, pad: bytes) -> bool:
        return stop - start <= _LONGEST_PADDING and not self.read(start, stop).strip(pad)


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def check_count(promised: int, found: int, things: str = "points") -> None:
    if found != promised:
        is_short = found < promised
        problem = "it ends early, or its count is too high" if is_short else "its count is too low"
        raise ValueError(
            f"{problem}: its header promises {promised} {things}, but it holds {found}"
        )


def reading(path: Path) -> AbstractContextManager[None]:
    return _named(f"cannot read {path}", "it is damaged")


def writing(path: Path) -> AbstractContextManager[None]:
    return _named(f"cannot write {path}", "its format cannot hold these data")


@contextmanager
def _named(failure: str, likely_cause: str) -> Iterator[None]:
    """Libraries raise many kinds of error on a bad file. Users get one kind, on one line."""
    try:
        yield
    except FileError, ImportError, MemoryError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno is not None:
            raise
        words = " ".join(str(error).split())[:1000]
        cause = words if type(error) is ValueError else f"{likely_cause} ({words})"
        raise FileError(f"{failure}: {cause}") from error
