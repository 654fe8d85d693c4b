"""The footer of a Parquet file. The numbers are those of the fields in `parquet.thrift`."""

import copy
import io
from collections.abc import Iterator
from typing import Any, BinaryIO

import pyarrow.parquet as pq

from .._store import Store
from . import thrift
from .thrift import BINARY, I32, I64, LIST, Struct

MAGIC = b"PAR1"
# FileMetaData
SCHEMA, ROW_COUNT, GROUPS, PAIRS, COLUMN_ORDERS = 2, 3, 4, 5, 7
# SchemaElement
TYPE, TYPE_LENGTH, REPETITION, NAME, CHILD_COUNT = range(1, 6)
CONVERTED_TYPE, SCALE, PRECISION, LOGICAL_TYPE = 6, 7, 8, 10
# RowGroup
CHUNKS, PLAIN_BYTES, GROUP_ROWS, SORTING, GROUP_START, PACKED_BYTES, ORDINAL = range(1, 8)
# ColumnChunk and its ColumnMetaData
CHUNK_START, DETAILS = 2, 3
PATH, CODEC, STATISTICS = 3, 4, 12
_PAGE_STARTS = (9, 10, 11)
# Physical types
INT32, INT64, INT96, BYTES, FIXED_BYTES = 1, 2, 3, 6, 7


def items(fields: Struct, number: int) -> list[Any]:
    """A list in a structure, which may be changed in place."""
    return fields[number][1][1] if number in fields else []


def details(chunk: Struct) -> Struct:
    return chunk[DETAILS][1]


class Footer:
    def __init__(self, content: bytes) -> None:
        self.fields = thrift.decode(content)

    def copy(self) -> Footer:
        return copy.deepcopy(self)

    @property
    def schema(self) -> list[Struct]:
        """The tree of columns, depth first from its root."""
        return items(self.fields, SCHEMA)

    @property
    def leaves(self) -> list[Struct]:
        return [node for node in self.schema[1:] if not _child_count(node)]

    @property
    def groups(self) -> list[Struct]:
        return items(self.fields, GROUPS)

    @property
    def pairs(self) -> dict[bytes, bytes]:
        return {pair[1][1]: pair[2][1] for pair in items(self.fields, PAIRS) if 2 in pair}

    def set_pair(self, key: bytes, value: bytes) -> None:
        for pair in items(self.fields, PAIRS):
            if pair[1][1] == key:
                pair[2] = BINARY, value

    def paths(self) -> Iterator[tuple[Struct, list[Struct]]]:
        """Each leaf, with the nodes from its column down to it."""
        nodes = iter(self.schema)

        def below(parent: Struct, path: list[Struct]) -> Iterator[tuple[Struct, list[Struct]]]:
            for _ in range(_child_count(parent)):
                node = next(nodes)
                yield from (
                    below(node, [*path, node]) if _child_count(node) else [(node, [*path, node])]
                )

        return below(next(nodes), [])

    def add_columns(self, other: Footer) -> None:
        root = self.schema[0]
        root[CHILD_COUNT] = I32, _child_count(root) + _child_count(other.schema[0])
        self.schema.extend(other.schema[1:])
        items(self.fields, COLUMN_ORDERS).extend(items(other.fields, COLUMN_ORDERS))

    def label_chunks(self) -> None:
        """Gives each chunk the type and the path that the schema has for it."""
        paths = list(self.paths())
        for group in self.groups:
            for chunk, (leaf, path) in zip(items(group, CHUNKS), paths, strict=True):
                details(chunk)[TYPE] = leaf[TYPE]
                details(chunk)[PATH] = LIST, (BINARY, [node[NAME][1] for node in path])

    def bare(self) -> Footer:
        """The footer under which values are read as the bits that are stored, with no meaning."""
        bare = self.copy()
        bare.fields.pop(PAIRS, None)
        bare.fields.pop(COLUMN_ORDERS, None)
        for leaf in bare.leaves:
            for number in (CONVERTED_TYPE, SCALE, PRECISION, LOGICAL_TYPE):
                leaf.pop(number, None)
            if leaf[TYPE][1] == INT96:
                leaf[TYPE], leaf[TYPE_LENGTH] = (I32, FIXED_BYTES), (I32, 12)
        bare.label_chunks()
        return bare

    def metadata(self) -> Any:
        return pq.read_metadata(io.BytesIO(MAGIC + bytes(self)))

    def __bytes__(self) -> bytes:
        content = thrift.encode(self.fields)
        return content + len(content).to_bytes(4, "little") + MAGIC


def read_footer(store: Store) -> tuple[Footer, int]:
    """The footer, and where it begins."""
    if store.read(0, 4) != MAGIC:
        raise ValueError("it is no Parquet file, or an encrypted one")
    tail = store.read(max(store.size - 8, 0), store.size)
    if tail[4:] != MAGIC:
        raise ValueError(f"it ends early, at byte {store.size}, without its footer")
    size = int.from_bytes(tail[:4], "little")
    if size + 12 > store.size:
        raise ValueError(f"its footer claims {size} bytes, but it has only {store.size}")
    start = store.size - 8 - size
    return Footer(store.read(start, start + size)), start


def append_group(file: BinaryIO, table: Any, **options: Any) -> Footer:
    """Writes a table's pages as one row group. The footer that is returned points to them."""
    buffer = io.BytesIO()
    options |= {"store_schema": False, "write_page_index": False}
    pq.write_table(table, buffer, max(len(table), 1), **options)
    content, shift = buffer.getbuffer(), file.tell() - len(MAGIC)
    start = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    file.write(content[len(MAGIC) : start])
    footer = Footer(bytes(content[start:-8]))
    for group in footer.groups:
        group.pop(ORDINAL, None)
        places = [(group, GROUP_START)]
        for chunk in items(group, CHUNKS):
            places += [(chunk, CHUNK_START), *((details(chunk), at) for at in _PAGE_STARTS)]
        for fields, number in places:
            if number in fields and fields[number][1]:
                fields[number] = I64, fields[number][1] + shift
    return footer


def _child_count(node: Struct) -> int:
    return node.get(CHILD_COUNT, (I32, 0))[1]
