"""Affine transforms from pixels to the map, as `images.transform` holds them."""

import numpy as np
from numpy.typing import ArrayLike


def pixel_map(source: ArrayLike, target: ArrayLike) -> np.ndarray:
    """The 3 × 3 matrix from one image's pixels to another's. Each transform is six numbers, or a 3 × 3 matrix."""
    start, end = (np.reshape(each, (-1, 3))[:2] for each in (source, target))
    return np.vstack([np.linalg.pinv(end[:, :2]) @ (start - end * (0, 0, 1)), (0, 0, 1)])
