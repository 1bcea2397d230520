"""A chunk of SQL values as the row kernels see it: DuckDB's own layout, whether it comes from there or from Arrow.

`valid` holds a bit for each row, which is 0 for NULL. It is empty where no row is NULL.
"""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from .arrow import Column, frozen, offsets, whole

# A text takes 16 bytes: its length in 4, and then the text itself if it fits.
TEXT_BYTES, LONGEST_INLINE = 16, 12


class Values(NamedTuple):
    valid: np.ndarray
    data: np.ndarray


class Lists(NamedTuple):
    """Row i has spans[i, 1] of the items, from spans[i, 0] on."""

    valid: np.ndarray
    spans: np.ndarray
    items: Any


class Structs(NamedTuple):
    valid: np.ndarray
    fields: tuple[Any, ...]


def _bits(flags: np.ndarray) -> np.ndarray:
    return np.packbits(np.pad(flags, (0, -len(flags) % 64)), bitorder="little").view(np.uint64)


def from_arrow(column: Column) -> Values | Lists | Structs:
    array = whole(column)
    valid = frozen(
        _bits(array.is_valid().to_numpy(zero_copy_only=False)) if array.null_count else np.empty(0, np.uint64)
    )
    if pa.types.is_struct(array.type):
        return Structs(valid, tuple(map(from_arrow, array.flatten())))
    if pa.types.is_list(array.type) or pa.types.is_large_list(array.type):
        ends = offsets(array)
        return Lists(valid, frozen(np.column_stack([ends[:-1], np.diff(ends)])), from_arrow(array.values))
    if pa.types.is_primitive(array.type):
        return Values(valid, frozen((array.fill_null(0) if array.null_count else array).to_numpy()))
    return Values(valid, frozen(_texts(array.cast(pa.large_binary()))))


def _texts(array: pa.Array) -> np.ndarray:
    ends = np.frombuffer(array.buffers()[1], np.int64)[array.offset :][: len(array) + 1]
    letters, lengths = np.append(np.frombuffer(array.buffers()[2] or b"", np.uint8), np.uint8(0)), np.diff(ends)
    texts = np.empty((len(array), TEXT_BYTES), np.uint8)
    texts[:, :4] = lengths.astype("<u4")[:, None].view(np.uint8)
    texts[:, 4:] = letters.take(ends[:-1, None] + np.arange(LONGEST_INLINE), mode="clip")
    return texts


def blank(kind: pa.DataType, count: int) -> Values:
    """Room for a result, with no NULL yet."""
    data = np.zeros((count, TEXT_BYTES), np.uint8) if kind == pa.string() else np.zeros(count, kind.to_pandas_dtype())
    return Values(_bits(np.ones(count, bool)), data)


def to_arrow(result: Values, kind: pa.DataType) -> pa.Array:
    # A short text has the same 16 bytes in Arrow's string view.
    stored = pa.string_view() if kind == pa.string() else kind
    return pa.Array.from_buffers(stored, len(result.data), list(map(pa.py_buffer, result))).cast(kind)
