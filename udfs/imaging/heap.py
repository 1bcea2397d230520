"""Keeping the memory of one picture for the next."""

import numpy as np

# glibc adapts to blocks of up to 32 MiB.
_BLOCK_BYTES = 31 * 2**20


def keep_freed_memory() -> None:
    """glibc hands freed megabytes back at once, so that each picture, and each strip, would fault its pages in anew.

    It stops once it has seen a larger block freed (mallopt(3), on M_MMAP_THRESHOLD). This one is never touched.
    """
    np.empty(_BLOCK_BYTES, np.uint8)
