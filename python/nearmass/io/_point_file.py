"""A whole file in memory."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._convert import Bools, Floats
from .._files import PathLike, replacing
from ._edit import Changes
from ._source import Source
from ._store import reading
from ._tables import Column, Table, joined


class PointFile:
    """The contents of a file that `read` has opened."""

    points: Floats
    """(n, d): the coordinates, in the order and the units of the file."""
    columns: list[str]
    """The names of the coordinate columns."""
    names: list[str]
    """The names of all columns; their positions, as text, where they have none."""
    has_faces: bool
    """Whether other parts of the file refer to its points by number."""
    classes: Column
    """Only for LAS: the class of each point."""
    withheld: Bools
    """Only for LAS: which points count as deleted."""
    source: Source
    """The file's `system`, `in_metres` and the rest of what `open` gives."""

    def __init__(self, source: Source) -> None:
        whole = source.load()
        self.source, self.path, self.points = source, source.path, whole.points
        self.columns, self.names, self.has_faces = source.columns, source.names, source.has_faces
        if whole.classes is not None and whole.withheld is not None:
            self.classes, self.withheld = whole.classes, whole.withheld

    def table(self) -> Table:
        """All columns.

        Returns
        -------
        dict of arrays
            By name, in the order of the file.
        """
        source = self.source
        with reading(self.path):
            return joined(source._table(block) for block in [None, *source._whole_blocks()])

    def check_target(self, path: PathLike, drops_rows: bool = False) -> None:
        """Raises ValueError if `write` would refuse this format or the dropping of rows.

        Parameters
        ----------
        path : path
            The output.
        drops_rows : bool
            Whether rows will be left out.

        Returns
        -------
        None
        """
        self.source.check_target(path, drops_rows)

    def write(
        self,
        path: PathLike,
        columns: Mapping[str, ArrayLike] | None = None,
        *,
        keep: ArrayLike | None = None,
        overwrite: bool = False,
    ) -> None:
        """Writes the file again. It appears only once it is complete.

        Parameters
        ----------
        path : path
            Under another format's extension all columns are carried over, but not the header.
        columns : mapping of names to arrays, optional
            New numeric columns. One whose name is taken stays, as `original_<name>`.
        keep : bool array, optional
            The rows to write.
        overwrite : bool
            Whether to replace a file that exists.

        Returns
        -------
        None
        """
        added = {name: np.asarray(values) for name, values in (columns or {}).items()}
        mask = None if keep is None else np.asarray(keep, dtype=bool)
        for name, column in (added if mask is None else {**added, "keep": mask}).items():
            if column.shape != (len(self.points),) or column.dtype.kind not in "biuf":
                raise ValueError(f"{name} must hold a number for each of {len(self.points)} points")

        def changes(start: int, stop: int) -> Changes:
            part = {name: column[start:stop] for name, column in added.items()}
            return Changes(part, None if mask is None else mask[start:stop])

        self.check_target(path, drops_rows=mask is not None)
        with replacing(path, overwrite) as file:
            self.source.copy_to(file, path, changes)

    def __getstate__(self) -> dict[str, Any]:
        # A source pickles without its blocks, but here they are the contents.
        return self.__dict__ | {"_blocks": self.source._held}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.source._held = self.__dict__.pop("_blocks")

    def __repr__(self) -> str:
        return f"PointFile({str(self.path)!r}, {len(self.points)} points, {self.columns})"
