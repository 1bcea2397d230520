"""The row kernels of texture. Their sums are of integers, so they are exact."""

from typing import Any

import numpy as np

from ..causes import BAD_CUES, BAD_MCM, SOUND
from ..columns import Lists, Values
from ..compare.lanes import squared_distance
from ..compiled import lean_kernel
from ..values import CUES, MCM_SIZE
from ..weights import MCM_STEPS, TEXTURE_STEPS
from .nulls import full_span, is_valid, set_null

_cues, _motifs = squared_distance(CUES), squared_distance(MCM_SIZE)


@lean_kernel
def _distances(count: int, a: Lists, b: Lists, width: Any, steps: float, out: Values) -> bool:
    """False at a malformed row."""
    for row in range(count):
        if is_valid(a.valid, row) and is_valid(b.valid, row):
            i, j = full_span(a, row, width), full_span(b, row, width)
            if i < 0 or j < 0:
                return False
            xs, ys = a.items.data[i:], b.items.data[j:]
            out.data[row] = np.sqrt(np.float64(_cues(xs, 0, ys, 0) if width == CUES else _motifs(xs, 0, ys, 0))) / steps
        else:
            set_null(out, row)
    return True


@lean_kernel
def texture_dist(count: int, arguments: tuple[Lists, Lists], out: Values) -> int:
    return SOUND if _distances(count, arguments[0], arguments[1], np.int64(CUES), TEXTURE_STEPS, out) else BAD_CUES


@lean_kernel
def mcm_dist(count: int, arguments: tuple[Lists, Lists], out: Values) -> int:
    return SOUND if _distances(count, arguments[0], arguments[1], np.int64(MCM_SIZE), MCM_STEPS, out) else BAD_MCM
