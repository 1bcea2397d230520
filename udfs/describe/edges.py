"""The rows of `edges`. This needs no kernel, so the process that stores seams need not load any."""

import numpy as np

from ..records import Records


def edges_between(
    src: np.ndarray, dst: np.ndarray, borders: np.ndarray, steps: np.ndarray, codes: np.ndarray
) -> Records:
    """`steps` lead from one centroid to the other, and `codes` are the differences of their Peano indices."""
    across, down = steps.round(9).T + 0.0
    return {
        "src": src,
        "dst": dst,
        "border": borders.round(6),
        "distance": np.hypot(across, down).round(6),
        "angle": np.degrees(np.arctan2(down, across)).round(3),
        "peano_dist": np.abs(codes),
    }
