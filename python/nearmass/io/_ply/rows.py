"""Finds the rows of a binary element, whose lists may make each as long as it likes."""

import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._store import BLOCK_BYTES, Store, check_count
from .._tables import Column
from .._words import as_lists, spread
from .header import Element


class Rows(NamedTuple):
    content: Column
    """Bytes."""
    offsets: Column
    """Where each row begins in them, and where the last ends."""


def walk(store: Store, element: Element, start: int, count: int) -> Iterator[Rows]:
    """Blocks of `count` rows in all, from the byte `start`."""
    found = 0
    while found < count:
        for size in (BLOCK_BYTES, 16 * BLOCK_BYTES):
            content = store.view(start, start + size)
            offsets = _offsets(content, element, count - found)
            if len(offsets) > 1 or start + size >= store.size:
                break
        if len(offsets) == 1:
            check_count(count, found, f"{element.name!r} rows")
        yield Rows(np.frombuffer(content, np.uint8, offsets[-1]), offsets)
        start, found = start + int(offsets[-1]), found + len(offsets) - 1


def columns(rows: Rows, element: Element, places: Any) -> list[Column]:
    content, at, found = rows.content, rows.offsets[:-1], {}
    for place, one in enumerate(element.properties):
        if one.length_dtype is None:
            if place in places:
                found[place] = _values(content, at, one.dtype)
            at = at + one.dtype.itemsize
            continue
        lengths = _values(content, at, one.length_dtype).astype(np.int64)
        at, sizes = at + one.length_dtype.itemsize, lengths * one.dtype.itemsize
        if place in places:
            found[place] = as_lists(content[spread(at, sizes)].view(one.dtype), lengths)
        at = at + sizes
    return [found[place] for place in places]


def _values(content: Column, offsets: Column, dtype: np.dtype[Any]) -> Column:
    return content[offsets[:, None] + np.arange(dtype.itemsize)].view(dtype)[:, 0]


def _offsets(content: memoryview, element: Element, most: int) -> Column:
    """Those of the whole rows at the start of `content`."""
    first = _one_by_one(content, element, 1)
    if len(first) == 1:
        return first
    # Mostly all rows are as long as the first, as in a mesh of triangles.
    size = int(first[1])
    count = min(most, len(content) // size)
    grid, at = np.frombuffer(content, np.uint8, count * size).reshape(count, size), 0
    for one in element.properties:
        if one.length_dtype is None:
            at += one.dtype.itemsize
            continue
        lengths = grid[:, at : at + one.length_dtype.itemsize].view(one.length_dtype)
        if (lengths != lengths[0]).any():
            return _one_by_one(content, element, most)
        at += one.length_dtype.itemsize + int(lengths[0, 0]) * one.dtype.itemsize
    return size * np.arange(count + 1)


def _one_by_one(content: memoryview, element: Element, most: int) -> Column:
    lists, fixed = [], 0
    for one in element.properties:
        if one.length_dtype is None:
            fixed += one.dtype.itemsize
            continue
        # Read without a sign, a negative length is one that the file has no room for.
        order, size = one.length_dtype.str[0].replace("|", "<"), one.length_dtype.itemsize
        length = struct.Struct(f"{order}{fixed}x{'BHIQ'[size.bit_length() - 1]}")
        lists.append((length.unpack_from, length.size, one.dtype.itemsize))
        fixed = 0
    offsets, at, end = [0], 0, len(content)
    try:
        for _ in range(most):
            for read_length, skipped, item_size in lists:
                at += skipped + read_length(content, at)[0] * item_size
            at += fixed
            if at > end:
                break
            offsets.append(at)
    except struct.error, OverflowError:
        pass  # The last row is cut off.
    return np.array(offsets)
