"""Disjoint sets, as a parent for each member."""

import numpy as np

from .compiled import lean_kernel


@lean_kernel
def root(parents: np.ndarray, node: int | np.integer) -> int | np.integer:
    """It halves the path as it goes."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node
