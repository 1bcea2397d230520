"""scikit-image's segmenters, set to give regions as coarse as ours."""

import numpy as np
from skimage.segmentation import felzenszwalb, slic

from ..values import MAX_REGIONS
from .adjacency import MIN_AREA


def segment(rgb: np.ndarray, valid: np.ndarray, segmenter: str, granularity: float) -> np.ndarray:
    """Labels count from 0, largest region first, and -1 is no region."""
    if segmenter == "slic":
        found = slic(rgb, n_segments=max(round(12 * granularity), 1), compactness=10, sigma=1)
    else:
        found = felzenszwalb(rgb, scale=300 / granularity, sigma=0.8, min_size=round(MIN_AREA * valid.size))
    sizes = np.bincount(found[valid], minlength=found.max() + 1)
    rank = np.argsort(np.argsort(-sizes, kind="stable"))[found]
    return np.where(valid & (rank < MAX_REGIONS), rank, -1).astype(np.int32)
