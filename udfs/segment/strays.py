"""Leaving no valid pixel of a raster without a region, so that its maps have no holes."""

import numpy as np
import scipy  # It loads ndimage when that is first used.

from ..imaging.encode import stretch


def _filled(labels: np.ndarray, valid: np.ndarray) -> np.ndarray:
    if not (strays := valid & (labels < 0)).any():
        return labels
    nearest = scipy.ndimage.distance_transform_edt(labels < 0, return_distances=False, return_indices=True)
    return np.where(strays, labels[tuple(nearest)], labels)


def at_full_size(labels: np.ndarray, valid: np.ndarray) -> np.ndarray | None:
    """The labels of a shrunken tile on just its `valid` pixels. None where stretching gives that, or a region would vanish."""
    if valid.all() and labels.min() >= 0:
        return None
    exact = np.where(valid, _filled(stretch(labels, valid.shape[::-1]), valid), -1)
    return exact if np.bincount(exact.ravel() + 1, minlength=labels.max() + 2)[1:].all() else None


def with_every_pixel(labels: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """A valid pixel with the label -1 goes to the nearest region. Labels then count from 0, largest region first."""
    if labels.max() < 0:
        return valid.astype(np.int32) - 1
    labels = _filled(labels, valid)
    sizes = np.bincount(labels.ravel() + 1)[1:]
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))
    return np.append(ranks, -1).astype(np.int32).take(labels)
