"""A file that is read and copied block by block."""

from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from .._files import PathLike
from ._conversion import Conversion
from ._edit import Changes, Edit, Progress
from ._formats import LAS, PCD, PLY, format_of
from ._reader import Reader
from ._store import writing
from ._tables import numeric


class Source(Reader):
    """A file that `open` has checked. It keeps no file open, and pickles without its points."""

    @property
    def output_name(self) -> str:
        """The file's name, changed where a copy could not rightly bear it."""
        return self.path.name if format_of(self.path).creator else f"{self.path.stem}.ply"

    def check_target(self, path: PathLike, drops_rows: bool = False) -> None:
        """Raises ValueError if the header shows that a copy would be refused.

        Parameters
        ----------
        path : path
            The output, whose extension tells its format.
        drops_rows : bool
            Whether rows will be left out.

        Returns
        -------
        None
        """
        path = Path(path)
        kind = format_of(path)
        if kind.creator is None:
            raise ValueError(f"{kind.name} files can only be read: write {path} as .ply instead")
        if path.name.lower().endswith(".copc.laz"):
            raise ValueError(f"{path} would be plain LAZ: take '.copc' out of its name")
        if self.has_faces and (drops_rows or kind is not PLY):
            raise ValueError(f"{self.path} has faces: to keep them, write .ply and drop no points")
        if kind is LAS and not self.has_classes and len(self.columns) not in (2, 3):
            raise ValueError(f"{path} can hold 2 or 3 coordinates, not {len(self.columns)}")
        if kind in (LAS, PLY, PCD) and kind is not format_of(self.path):
            with writing(path):
                unchanged = Edit(path, self.names, self.count, None, None, None)
                numeric(Conversion(self, unchanged).sample, kind.name)

    def copy_to(
        self,
        file: BinaryIO,
        target: PathLike,
        changes: Callable[[int, int], Changes] | None = None,
        *,
        kept: int | None = None,
        progress: Progress | None = None,
    ) -> None:
        """Writes the file again, block by block, in its own format or another.

        Parameters
        ----------
        file : binary file
            Seekable, empty and open for writing.
        target : path
            Its final name, which tells the format and appears in errors.
        changes : callable, optional
            `changes(start, stop)` gives the `Changes` to those rows. It is first called with
            (0, 0), and may be asked for a row more than once.
        kept : int, optional
            How many rows the changes keep, which saves counting them.
        progress : callable, optional
            Called with the number of the input's rows that were just done.

        Returns
        -------
        None
        """
        target = Path(target)
        edit = Edit(target, self.names, self.count, changes, kept, progress)
        self.check_target(target, edit.drops)
        kind = format_of(target)
        if edit.sample.reclassify is not None and not (self.has_classes or kind is LAS):
            raise ValueError(f"neither {self.path} nor {target} has classes to change")
        self._vet()
        with writing(target):
            # PTS is read like any text, but alone has counts and no header.
            is_pts = {path.suffix.lower() == ".pts" for path in (self.path, target)}
            if kind is format_of(self.path) and len(is_pts) == 1:
                self._rewrite(file, edit)
            else:
                kind.part("creator")(file, Conversion(self, edit))

    def _rewrite(self, file: BinaryIO, edit: Edit) -> None:
        """Writes in the same format, and copies the bytes that do not change."""
        raise NotImplementedError
