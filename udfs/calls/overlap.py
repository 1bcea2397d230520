"""The row kernel of `iou`. A mask comes as its corner on the surface, its width, its count of pixels, and its edges."""

import numpy as np

from ..causes import SOUND
from ..columns import Structs, Values
from ..compiled import lean_kernel
from .nulls import all_valid, is_valid, set_null, span

_ROW_LENGTH, _PAST_THE_END = 2**32, 2**63 - 1


@lean_kernel
def _edges(masks: Structs, row: int) -> tuple[int, int]:
    """Where they start and stop. There are none where any part is missing."""
    x, y, width, pixels, edges = masks.fields
    is_whole = is_valid(masks.valid, row) and is_valid(edges.valid, row) and is_valid(pixels.valid, row)
    if is_whole and is_valid(x.valid, row) and is_valid(y.valid, row) and is_valid(width.valid, row):
        start, stop = span(edges, row, len(edges.items.data))
        if width.data[row] > 0 and pixels.data[row] > 0 and all_valid(edges.items.valid, start, stop):
            return start, stop
    return 0, 0


@lean_kernel
def _place(masks: Structs, row: int, at: int, stop: int) -> int:
    """Of an edge, counted along rows that all objects of a surface share."""
    if at == stop:
        return _PAST_THE_END
    x, y, width, _, edges = masks.fields
    edge, stride = np.int64(edges.items.data[at]), np.int64(width.data[row]) + 1
    return (y.data[row] + edge // stride) * _ROW_LENGTH + x.data[row] + edge % stride


@lean_kernel
def iou(count: int, arguments: tuple[Structs, Structs], out: Values) -> int:
    """Put the edges of both in order. From each odd one to the next lie the pixels that just one of the two holds."""
    a, b = arguments
    for row in range(count):
        (i, a_stop), (j, b_stop) = _edges(a, row), _edges(b, row)
        if i == a_stop or j == b_stop:
            set_null(out, row)
            continue
        ours, theirs, apart, sign = _place(a, row, i, a_stop), _place(b, row, j, b_stop), 0, -1
        while i < a_stop or j < b_stop:
            apart, sign = apart + sign * min(ours, theirs), -sign
            if j == b_stop or (i < a_stop and ours <= theirs):
                i += 1
                ours = _place(a, row, i, a_stop)
            else:
                j += 1
                theirs = _place(b, row, j, b_stop)
        pixels = a.fields[3].data[row] + b.fields[3].data[row]
        out.data[row] = (pixels - apart) / (pixels + apart)
    return SOUND
