"""A chunk of SQL values as the row kernels see it: DuckDB's own layout, whether it comes from there or from Arrow.

`valid` holds a bit for each row, which is 0 for NULL. It is empty where no row is NULL.
"""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from .arrow import Column, frozen, offsets, whole
from .values import MAX_NODES

# A text takes 16 bytes: its length in 4, and then the text itself if it fits.
TEXT_BYTES, LONGEST_INLINE = 16, 12
# A list in a result has room for so many items a row.
LONGEST_RESULT = MAX_NODES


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


def blank(kind: pa.DataType, count: int) -> Values | Lists | Structs:
    """Room for a result, with no NULL yet."""
    valid = _bits(np.ones(count, bool))
    if pa.types.is_struct(kind):
        return Structs(valid, tuple(blank(field.type, count) for field in kind))
    if pa.types.is_list(kind):
        return Lists(valid, np.zeros((count, 2), np.int64), blank(kind.value_type, count * LONGEST_RESULT))
    data = np.zeros((count, TEXT_BYTES), np.uint8) if kind == pa.string() else np.zeros(count, kind.to_pandas_dtype())
    return Values(valid, data)


def to_arrow(result: Values | Lists | Structs, kind: pa.DataType, count: int) -> pa.Array:
    """Its first `count` rows."""
    valid = pa.py_buffer(result.valid)
    if isinstance(result, Structs):
        fields = [to_arrow(each, field.type, count) for each, field in zip(result.fields, kind, strict=True)]
        return pa.Array.from_buffers(kind, count, [valid], children=fields)
    if isinstance(result, Lists):
        ends = np.append(0, result.spans[:count].sum(axis=1)).astype(np.int32)
        items = to_arrow(result.items, kind.value_type, int(ends[-1]))
        return pa.Array.from_buffers(kind, count, [valid, pa.py_buffer(ends)], children=[items])
    # A short text has the same 16 bytes in Arrow's string view.
    stored = pa.string_view() if kind == pa.string() else kind
    return pa.Array.from_buffers(stored, count, [valid, pa.py_buffer(result.data)]).cast(kind)
