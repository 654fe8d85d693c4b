"""The ways into a file."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from .._convert import how
from .._files import PathLike
from ._formats import SWEEP, TEXT, format_of
from ._point_file import PointFile
from ._source import Source
from ._store import Store, reading
from ._system import System

type Columns = Sequence[str | int] | Literal["all"] | None


def open(path: PathLike, columns: Columns = None, *, n_jobs: int | None = None) -> Source:
    """Checks a file's header against the file, and keeps none of its points.

    Parameters
    ----------
    path : path
        Its extension tells the format.
    columns : list of names or of positions from 0, or "all", optional
        The coordinates. By default x, y and z (if there is one), in any letter case.
    n_jobs : int, optional
        The most threads. By default all cores.

    Returns
    -------
    Source
    """
    return _source(Path(path), columns, n_jobs, holds_bytes=False)


def read(path: PathLike, columns: Columns = None, *, n_jobs: int | None = None) -> PointFile:
    """Takes a whole file into memory. A missing coordinate becomes NaN.

    Parameters
    ----------
    path, columns, n_jobs
        As for `open`.

    Returns
    -------
    PointFile
    """
    path = Path(path)
    source = _source(path, columns, n_jobs, holds_bytes=True)
    if format_of(path) is TEXT and not source.count:
        raise ValueError(f"{path} is empty: it has no rows of numbers")
    return PointFile(source)


def check_same_system(sources: Iterable[Source]) -> None:
    """Raises ValueError unless all files that hold points have one coordinate system.

    Parameters
    ----------
    sources : iterable of Source
        The tiles of a survey.

    Returns
    -------
    None
    """
    distinct: dict[System, Source] = {}
    for source in sources:
        if source.system in distinct or not source.count:
            continue
        for other in distinct.values():
            if not other.system.matches(source.system):
                raise ValueError(
                    f"the inputs need one coordinate system, but that of {other.path} is "
                    f"{other.system} and that of {source.path} is {source.system}"
                )
        distinct[source.system] = source


def _source(path: Path, columns: Columns, n_jobs: int | None, holds_bytes: bool) -> Source:
    how(n_jobs)
    kind = format_of(path)
    if isinstance(columns, str) and columns != "all":
        raise TypeError(f"columns must be a list of names or positions, or 'all', got {columns!r}")
    wanted = None if columns is None else ["all"] if isinstance(columns, str) else list(columns)
    with reading(path):
        store = Store(path, holds_bytes)
        if not store.size and kind not in (TEXT, SWEEP):
            raise ValueError("it is empty")
        names = None if wanted is None else [str(column) for column in wanted]
        source: Source = kind.part("reader")(store, names, n_jobs)
    return source
