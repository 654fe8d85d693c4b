"""Raw sweeps: rows of float32 with no header, as KITTI, WADS and nuScenes store them."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ._columns import plain
from ._conversion import Conversion
from ._edit import Block, Edit
from ._reader import fixed_blocks
from ._source import Source
from ._store import Store
from ._tables import Table, as_bytes, fits

_FLOAT = np.dtype("<f4")


def names_in(path: Path) -> list[str]:
    return ["x", "y", "z", "intensity", *["ring"] * path.name.lower().endswith(".pcd.bin")]


class SweepSource(Source):
    """A block holds the bytes of each row."""

    def __init__(self, store: Store, wanted: Sequence[str] | None, n_jobs: int | None) -> None:
        super().__init__(store, n_jobs)
        self._choose(names_in(store.path), wanted)
        self._row_bytes = _FLOAT.itemsize * len(self.names)
        self.count, rest = divmod(store.size, self._row_bytes)
        if rest:
            raise ValueError(f"its {store.size:,} bytes are no whole rows of {self._layout}")
        self.viewpoint = (0.0, 0.0, 0.0) if self.columns == ["x", "y", "z"] else None

    @property
    def _layout(self) -> str:
        return f"float32 {', '.join(self.names)} (a .bin has four numbers a row, a .pcd.bin five)"

    def _check_whole(self) -> None:
        """Nothing in the file tells its layout, but a wrong one shows in the numbers."""
        for block in self._blocks(0, min(self.count, 10_000)):
            values = block.data.view(_FLOAT)
            with np.errstate(invalid="ignore"):
                sizes = np.abs(values[:, :3])
                is_absurd = (sizes > 1e9) | ((sizes > 0) & (sizes < 1e-30))
                # Rows of another length would bring coordinates into the intensity. One negative
                # value throughout only says that there is none.
                is_shifted = (values[:, 3] < 0) & (values[:, 3] != values[0, 3])
            if max(is_absurd.any(axis=1).mean(), is_shifted.mean()) > 0.05:
                raise ValueError(f"it does not look like rows of {self._layout}")

    def _starts(self) -> Sequence[int]:
        return range(self.count)

    def _read(self, start: int, stop: int) -> Iterator[Block]:
        return fixed_blocks(self._store, 0, self._row_bytes, start, stop)

    def _table(self, block: Block | None) -> Table:
        rows = np.empty((0, self._row_bytes), np.uint8) if block is None else block.data
        return dict(zip(self.names, rows.view(_FLOAT).T, strict=True))

    def _rewrite(self, file: BinaryIO, edit: Edit) -> None:
        _check_columns([*self.names, *edit.added], edit.target)
        for block, changes in edit.walk(self._blocks()):
            file.write(changes._kept(block.data).data)


def create(file: BinaryIO, conversion: Conversion) -> None:
    target = conversion.edit.target
    _check_columns(conversion.sample, target)
    for table in conversion.tables():
        for name, column in table.items():
            if column.dtype.kind not in "biuf" or column.ndim != 1 or not fits(column, _FLOAT):
                raise ValueError(
                    f"a raw sweep holds float32, which would change the column {name!r}"
                )
        by_name = {plain(name): column for name, column in table.items()}
        rows = np.stack(
            [by_name[name] for name in names_in(target)], axis=1, dtype=_FLOAT, casting="unsafe"
        )
        file.write(as_bytes(rows).data)


def _check_columns(names: Iterable[str], target: Path) -> None:
    if sorted(map(plain, names)) != sorted(names_in(target)):
        raise ValueError(
            f"a raw sweep holds {', '.join(names_in(target))} and no other column, not "
            f"{', '.join(names)}: write .ply"
        )
