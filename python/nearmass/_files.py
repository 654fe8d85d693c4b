"""Writes a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]


def check_output(path: PathLike, overwrite: bool) -> None:
    """Fails early where `replacing` would fail at the end."""
    path = Path(path)
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder, not a file")
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists: give --force (or overwrite=True) to replace it")
    if path.exists() and not path.is_file():
        raise OSError(f"{path} is not a regular file, so it cannot be replaced")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"the folder {path.parent} does not exist")


@contextmanager
def replacing(path: PathLike, overwrite: bool = True) -> Iterator[BinaryIO]:
    """A temporary file that takes the place of `path` once it is complete."""
    check_output(path, overwrite)
    target = Path(path).resolve()
    temporary = target.with_name(f".{target.name[:50]}.{os.urandom(6).hex()}.part")
    try:
        with temporary.open("x+b") as file:
            if target.exists():
                temporary.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        check_output(path, overwrite)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
