"""The row kernel of meaning."""

import numpy as np

from ..causes import BAD_VECTOR, BAD_WIDTH, SOUND, TWO_MODELS
from ..columns import Structs, Values
from ..compare.cosine import cosine_distance, dot
from ..compiled import lean_kernel
from ..values import ANY_MODEL, MAX_DIMENSIONS
from .nulls import all_valid, is_valid, set_null, span


@lean_kernel
def _is_given(meanings: Structs, row: int) -> bool:
    return (
        is_valid(meanings.valid, row)
        and is_valid(meanings.fields[0].valid, row)
        and is_valid(meanings.fields[1].valid, row)
    )


@lean_kernel
def meaning_dist(count: int, arguments: tuple[Structs, Structs, Values], out: Values) -> int:
    """The last argument is the answer where neither has an embedding."""
    a, b, neither = arguments
    xs, ys = a.fields[1].items, b.fields[1].items
    # A constant arrives as the same span in every row, and is measured once.
    a_span = b_span = (-1, -1)
    own = theirs = np.int32(0)
    for row in range(count):
        has_a, has_b = _is_given(a, row), _is_given(b, row)
        if has_a and has_b:
            (i, a_stop), (j, b_stop) = span(a.fields[1], row, len(xs.data)), span(b.fields[1], row, len(ys.data))
            width = a_stop - i
            if a.fields[0].data[row] == ANY_MODEL or b.fields[0].data[row] == ANY_MODEL:
                if b_stop - j != width:
                    return BAD_WIDTH
            elif a.fields[0].data[row] != b.fields[0].data[row] or b_stop - j != width:
                return TWO_MODELS
            if not (0 < width <= MAX_DIMENSIONS and all_valid(xs.valid, i, a_stop) and all_valid(ys.valid, j, b_stop)):
                return BAD_VECTOR
            if a_span != (i, a_stop):
                a_span, own = (i, a_stop), dot(xs.data, i, xs.data, i, width)
            if b_span != (j, b_stop):
                b_span, theirs = (j, b_stop), dot(ys.data, j, ys.data, j, width)
            out.data[row] = cosine_distance(dot(xs.data, i, ys.data, j, width), own, theirs)
        elif has_a or has_b or not is_valid(neither.valid, row):
            set_null(out, row)
        else:
            out.data[row] = neither.data[row]
    return SOUND
