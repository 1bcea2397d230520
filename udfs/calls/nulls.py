"""Reading and writing validity, and checking that a list's items exist."""

import numpy as np

from ..columns import Lists, Structs, Values
from ..compiled import lean_kernel

u64 = np.uint64
_FULL = u64(2**64 - 1)


@lean_kernel
def is_valid(valid: np.ndarray, row: int) -> bool:
    return len(valid) == 0 or bool((valid[u64(row) >> u64(6)] >> (u64(row) & u64(63))) & u64(1))


@lean_kernel
def all_valid(valid: np.ndarray, start: int, stop: int) -> bool:
    if len(valid) == 0 or start >= stop:
        return True
    found = True
    for word in range(start >> 6, (stop + 63) >> 6):
        found &= valid[word] == _FULL
    if not found:
        for row in range(start, stop):
            if not is_valid(valid, row):
                return False
    return True


@lean_kernel
def set_null(out: Values | Lists | Structs, row: int) -> None:
    out.valid[row >> 6] &= ~(u64(1) << u64(row & 63))


@lean_kernel
def span(lists: Lists, row: int, items: int) -> tuple[int, int]:
    """Where a row's items start and stop. A span that lies outside all the `items` counts as empty."""
    start, length = lists.spans[row, 0], lists.spans[row, 1]
    if start < 0 or length < 0 or length > items - start:
        return 0, 0
    return start, start + length


@lean_kernel
def full_span(lists: Lists, row: int, width: int) -> int:
    """Where a row of numbers starts, or -1 unless it has `width` of them and no NULL."""
    start, stop = span(lists, row, len(lists.items.data))
    return start if stop - start == width and all_valid(lists.items.valid, start, stop) else -1
