"""Whether a file still shows the picture that is stored, and which of its regions are the stored ones."""

import io

import numpy as np
from PIL import Image

from ..udfs.imaging.encode import decode_labels

# Levels by which two thumbnails may differ: on average, and at all but one pixel in a hundred.
_MEAN_LEVELS, _MOST_LEVELS = 8, 40
_LEAST_CORRELATION = 0.9
# Intersection over union. Over a half, no region can have two partners.
_LEAST_OVERLAP = 0.9


def _pixels(thumbnail: bytes) -> np.ndarray:
    image = Image.open(io.BytesIO(thumbnail), formats=["WEBP"]).convert("RGBA").convert("RGBa")
    return np.asarray(image.reduce(2), np.float32)


def same_picture(old: bytes, new: bytes, same_file: bool) -> bool:
    """By two thumbnails. Saving again changes a picture a little. Reading one file better may change all its tones."""
    if old == new:
        return True
    try:
        before, after = _pixels(old), _pixels(new)
    except OSError:  # A rescan is how a damaged preview is mended.
        return same_file
    if before.shape != after.shape:
        return False
    apart = np.abs(before - after).max(axis=2)
    if apart.mean() < _MEAN_LEVELS and np.percentile(apart, 99) < _MOST_LEVELS:
        return True
    greys = [pixels[..., :3].mean(axis=2).ravel() for pixels in (before, after)]
    return same_file and bool(max(map(np.std, greys)) < 1 or _correlation(*greys) > _LEAST_CORRELATION)


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    return float(((a - a.mean()) * (b - b.mean())).mean() / (a.std() * b.std() + 1e-9))


def same_regions(old_map: bytes, new_map: bytes, count: int) -> dict[int, int]:
    """The old label of each of the `count` new ones that covers the same pixels."""
    if old_map == new_map:
        return {label: label for label in range(count)}
    new = decode_labels(new_map) + 1
    try:
        old = decode_labels(old_map, (new.shape[1], new.shape[0])) + 1
    except (OSError, SyntaxError):
        return {}
    columns = int(old.max()) + 1
    shared = np.bincount((new * columns + old).ravel(), minlength=(count + 1) * columns).reshape(-1, columns)
    union = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
    labels, old_labels = np.nonzero((shared > _LEAST_OVERLAP * union)[1:, 1:])
    return dict(zip(labels.tolist(), old_labels.tolist(), strict=True))
