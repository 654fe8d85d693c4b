"""Writes files whole or not at all."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self

type PathLike = str | os.PathLike[str]

# Windows has no SIGHUP.
STOP_SIGNALS = [one for one in signal.Signals if one.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def check_output(path: PathLike, overwrite: bool) -> None:
    """Refuses a path that no file should be written to."""
    path = Path(path)
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder, not a file")
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists: give --force (or overwrite=True) to replace it")
    if path.exists() and not path.is_file():
        raise OSError(f"{path} is not a regular file, so it cannot be replaced")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"the folder {path.parent} does not exist")


@dataclass(frozen=True)
class Draft:
    """A hidden file that will take the place of another. Any process may fill it."""

    path: Path
    """As the user gave it."""
    target: Path
    """With links resolved."""
    temporary: Path

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        # This mode creates nothing, so a worker that comes after the job has ended leaves no file.
        with self.naming_errors(), self.temporary.open("r+b") as file:
            file.truncate()
            yield file
            file.flush()
            os.fsync(file.fileno())

    @contextmanager
    def naming_errors(self) -> Iterator[None]:
        """Makes the system's errors name the user's file."""
        try:
            yield
        except OSError as error:
            is_ours = error.filename is None or self.temporary.stem in str(error.filename)
            if error.errno is None or not is_ours:
                raise
            raise type(error)(f"cannot write {self.path}: {error.strerror}") from error

    @property
    def backup(self) -> Path:
        return self.temporary.with_suffix(".old")


class Outputs:
    """The files that a job writes. All appear when its `with` block ends well, or none does."""

    def __init__(self, overwrite: bool) -> None:
        self._overwrite = overwrite
        self._drafts: dict[Path, Draft] = {}
        self._new_folders: list[Path] = []

    def make_folder(self, path: Path) -> None:
        self._new_folders += [folder for folder in (path, *path.parents) if not folder.exists()]
        path.mkdir(parents=True, exist_ok=True)

    def draft(self, path: PathLike, suffix: str = ".part") -> Draft:
        """Starts a file now, so that a folder that cannot be written is found before the work."""
        check_output(path, self._overwrite)
        target = Path(path).resolve()
        if target in self._drafts:
            raise ValueError(f"two outputs would both be written to {path}")
        temporary = target.with_name(f".{target.name[:50]}.{os.urandom(6).hex()}{suffix}")
        draft = self._drafts[target] = Draft(Path(path), target, temporary)
        with draft.naming_errors():
            mode = target.stat().st_mode | 0o600 if target.exists() else 0o666
            temporary.touch(mode & 0o777, exist_ok=False)
        return draft

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        with _signals_postponed():
            try:
                if error is None:
                    self._put_in_place()
                    self._new_folders.clear()
            finally:
                self._discard()

    def _put_in_place(self) -> None:
        drafts, moved = list(self._drafts.values()), []
        for draft in drafts:
            check_output(draft.path, self._overwrite)
        try:
            for draft in drafts:
                with draft.naming_errors():
                    if draft.target.exists():
                        _inherit(draft.temporary, draft.target.stat())
                        # Nothing can fail after the last file, which thus needs no way back.
                        if draft is not drafts[-1]:
                            draft.target.replace(draft.backup)
                    draft.temporary.replace(draft.target)
                moved.append(draft)
        except OSError:
            for draft in drafts:
                if draft.backup.exists():
                    draft.backup.replace(draft.target)
                elif draft in moved:
                    draft.target.unlink()
            raise
        for draft in drafts:
            draft.backup.unlink(missing_ok=True)

    def _discard(self) -> None:
        for draft in self._drafts.values():
            with suppress(OSError):
                draft.temporary.unlink()
        for folder in self._new_folders:
            with suppress(OSError):
                folder.rmdir()


def _inherit(path: Path, old: os.stat_result) -> None:
    """Gives a file the mode of the one that it replaces and, if allowed, its group and owner."""
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)) if hasattr(os, "chown") else ():
        with suppress(OSError):
            os.chown(path, owner, group)
    path.chmod(old.st_mode)


@contextmanager
def replacing(path: PathLike, overwrite: bool = True) -> Iterator[BinaryIO]:
    """A temporary file that takes the place of `path` once it is complete."""
    with Outputs(overwrite) as outputs, outputs.draft(path).open() as file:
        yield file


@contextmanager
def _signals_postponed() -> Iterator[None]:
    """Holds back the signals that stop a job, which only the main thread can do."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = STOP_SIGNALS if is_main else []
    received: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in numbers
        if signal.getsignal(number) is not None
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])
