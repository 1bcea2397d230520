"""The Arrow boundary: the types of our values, and their columns as flat arrays."""

from typing import TypeAlias

import numpy as np
import pyarrow as pa

from .errors import ArgumentError
from .values import SHARE_TOLERANCE, Signatures

SHADES = pa.list_(pa.struct([(name, pa.float32()) for name in ("l", "u", "v", "share")]))
ADCS = pa.struct([("shades", SHADES), ("self", pa.float64())])
REGION = pa.struct(
    [
        ("label", pa.int32()),
        *[
            (name, pa.float64())
            for name in ("area", "cx", "cy", "xmin", "ymin", "xmax", "ymax", "spread_x", "spread_y")
        ],
        ("color", pa.string()),
        ("adcs", ADCS),
    ]
)
IMAGE = pa.struct(
    [("width", pa.int32()), ("height", pa.int32()), ("taken_at", pa.timestamp("us")), ("camera", pa.string())]
)
EDGE = pa.struct([("src", pa.int64()), ("dst", pa.int64()), ("border", pa.float64())])

Column: TypeAlias = pa.Array | pa.ChunkedArray


def whole(column: Column) -> pa.Array:
    if isinstance(column, pa.ChunkedArray):
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column


def numbers(column: Column) -> np.ndarray:
    """Read-only, so that numba compiles one version of each kernel. NULL becomes NaN."""
    return frozen(whole(column).to_numpy(zero_copy_only=False))


def frozen(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array


def offsets(lists: pa.Array) -> np.ndarray:
    return frozen(lists.offsets.to_numpy().astype(np.int64, copy=False))


def signatures(shades: Column, self_terms: Column) -> Signatures:
    lists = whole(shades)
    return Signatures(offsets(lists), tuple(map(numbers, lists.values.flatten())), numbers(self_terms))


def malformed_adcs(row: int, *sides: Signatures) -> ArgumentError:
    """Say why a row has no distance, in the words of the stored macro."""
    cause = "its self term does not match its shades"
    for side in sides:
        shades = np.array([column[side.offsets[row] : side.offsets[row + 1]] for column in side.shades])
        if not shades.size:
            cause = "it has no shades"
        elif not np.isfinite(shades).all():
            cause = "a shade holds NULL, NaN or infinity"
        elif shades[3].min() < 0 or abs(shades[3].sum() - 1) > SHARE_TOLERANCE:
            cause = "its shares must not be negative, and must sum to 1"
    return ArgumentError(f"malformed adcs value: {cause}")
