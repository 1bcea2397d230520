"""Whether a file still shows the picture that is stored, and which of its regions are the stored ones."""

import io

import numpy as np
from PIL import Image

from ..udfs.imaging.encode import decode_labels
from ..udfs.imaging.metadata import UPRIGHT, turned

# Levels by which two thumbnails may differ: on average, and at all but one pixel in a hundred.
_MEAN_LEVELS, _MOST_LEVELS = 8, 40
# Intersection over union. Over a half, no region can have two partners.
_LEAST_OVERLAP = 0.9


def _premultiplied(thumbnail: bytes) -> Image.Image:
    return Image.open(io.BytesIO(thumbnail), formats=["WEBP"]).convert("RGBA").convert("RGBa")


def orientation_between(old: bytes, new: bytes) -> int | None:
    """The EXIF orientation that turns one thumbnail into the other. None if they show different pictures."""
    if old == new:
        return UPRIGHT
    try:
        before, after = np.asarray(_premultiplied(old), np.float32), np.asarray(_premultiplied(new), np.float32)
    except OSError:  # A rescan is how a damaged preview is mended.
        return None
    return next((each for each in range(1, 9) if _alike(turned(before, each), after)), None)


def _alike(before: np.ndarray, after: np.ndarray) -> bool:
    """Saving again changes a picture a little."""
    if before.shape != after.shape:
        return False
    bands = (Image.fromarray(band).reduce(2) for band in np.moveaxis(before - after, 2, 0))
    apart = np.abs(np.dstack([np.asarray(band) for band in bands])).max(axis=2)
    return bool(apart.mean() < _MEAN_LEVELS and np.percentile(apart, 99) < _MOST_LEVELS)


def turned_labels(label_map: bytes, orientation: int, like: np.ndarray) -> np.ndarray | None:
    """A stored label map, turned and in the shape of `like`. None if it is damaged."""
    rows, columns = turned(like, orientation).shape
    try:
        return np.ascontiguousarray(turned(decode_labels(label_map, (columns, rows)), orientation))
    except (OSError, SyntaxError):
        return None


def same_regions(old_map: bytes, new_map: bytes, count: int, orientation: int) -> dict[int, int]:
    """The old label of each of the `count` new ones that covers the same pixels, once the old map is turned."""
    if old_map == new_map and orientation == UPRIGHT:
        return {label: label for label in range(count)}
    new = decode_labels(new_map) + 1
    if (old := turned_labels(old_map, orientation, new)) is None:
        return {}
    old = old + 1
    columns = int(old.max()) + 1
    shared = np.bincount((new * columns + old).ravel(), minlength=(count + 1) * columns).reshape(-1, columns)
    union = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
    labels, old_labels = np.nonzero((shared > _LEAST_OVERLAP * union)[1:, 1:])
    return dict(zip(labels.tolist(), old_labels.tolist(), strict=True))
