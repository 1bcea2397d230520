"""Leaving no valid pixel of a raster without a region, so that its maps have no holes."""

import numpy as np
import scipy  # It loads ndimage when that is first used.


def with_every_pixel(labels: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """A valid pixel with the label -1 goes to the nearest region. Labels then count from 0, largest region first."""
    if labels.max() < 0:
        return valid.astype(np.int32) - 1
    if (strays := valid & (labels < 0)).any():
        nearest = scipy.ndimage.distance_transform_edt(labels < 0, return_distances=False, return_indices=True)
        labels = np.where(strays, labels[tuple(nearest)], labels)
    sizes = np.bincount(labels.ravel() + 1)[1:]
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))
    return np.append(ranks, -1).astype(np.int32).take(labels)
