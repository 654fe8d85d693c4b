"""The columns of a file on their way into another format."""

from collections.abc import Iterator

import numpy as np

from ._columns import angle_axes, distinct, make_way, plain, positions
from ._edit import Block, Changes, Edit
from ._formats import LAS, PCD, PLY, format_of
from ._reader import Reader
from ._tables import Table

# The key of the rows to reclassify, in a table for LAS. No file has a column of this name.
RECLASSIFY = "\0reclassify"


class Conversion:
    """The edited table, block by block."""

    def __init__(self, source: Reader, edit: Edit) -> None:
        self.source, self.edit = source, edit
        self.sample = self._table(None, edit.sample)
        """The columns without rows."""
        names, axes = distinct(source.names), self._axes()
        self.axes = [axes.get(names[place], names[place]) for place in source._places]
        """The names that the coordinates get."""

    def preview(self) -> Iterator[Table]:
        """A pass for a format that must see the values before it chooses their types."""
        for block in self.source._whole_blocks():
            yield self._table(block, self.edit.of(block.start, block.stop))

    def tables(self) -> Iterator[Table]:
        """The pass that writes."""
        for block, changes in self.edit.walk(self.source._whole_blocks()):
            yield self._table(block, changes)

    def _table(self, block: Block | None, changes: Changes) -> Table:
        table, changes = self.source._changed_table(block, changes)
        axes = self._axes()
        others = [name for name in table if name not in axes]
        new_names = make_way([*others], [*changes.columns, *axes.values()]) | axes
        if axes:
            # Beside the new x, an old X would make the axes ambiguous.
            rivals = [name for name in others if plain(name) in axes.values()]
            new_names |= {name: f"original_{name}" for name in rivals if name not in new_names}
        named = {new_names.get(name, name): column for name, column in table.items()}
        if len(named) < len(table) or named.keys() & changes.columns.keys():
            raise ValueError("two of its columns would have one name: rename one in the input")
        named |= changes.columns
        if changes.reclassify is not None:
            named[RECLASSIFY] = np.asarray(changes.reclassify)
        return {name: changes._kept(column) for name, column in named.items()}

    def _axes(self) -> dict[str, str]:
        """x, y and z for coordinates without names, and for formats that know no other names."""
        source = self.source
        is_nameless = source.names == positions(len(source.names)) and len(source.columns) <= 3
        if not (is_nameless or format_of(self.edit.target) in (LAS, PLY, PCD)):
            return {}
        names = distinct(source.names)
        axes = angle_axes(source.columns) or "xyz"
        return {names[place]: axis for place, axis in zip(source._places, axes, strict=False)}
