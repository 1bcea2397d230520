"""Any shape as the one polygon that YOLO allows it."""

from collections.abc import Sequence

import numpy as np

from ..udfs.objects.mask import Mask

# A larger mask is sampled. Trainers see less of it than this.
_LONGEST_SIDE = 1024
# In the pixels that are traced. An outline passes half a pixel from their middles, so it leaves each on its side.
_TOLERANCE = 0.34


def rings_of(mask: Mask) -> list[np.ndarray]:
    """Around its parts and its holes, as (x, y)."""
    from skimage.measure import approximate_polygon, find_contours

    size = mask.box.scaled_size(min(1, _LONGEST_SIDE / max(mask.width, mask.height)))
    traced = find_contours(np.pad(mask.sampled(mask.box, size), 1), 0.5, fully_connected="high")
    rings = (approximate_polygon(each, _TOLERANCE)[:-1, ::-1] for each in traced)
    return [(ring - 0.5) * mask.box[2:] / size + mask.box[:2] for ring in rings]


def one_polygon(rings: Sequence[np.ndarray]) -> np.ndarray:
    """Each ring is joined on where it is nearest, by a path there and back that has no width."""
    from scipy.spatial import KDTree

    whole, *others = sorted(rings, key=len, reverse=True)
    for ring in others:
        gaps, nearest = KDTree(whole).query(ring)
        start = gaps.argmin()
        whole = np.concatenate([whole[: nearest[start] + 1], ring[start:], ring[: start + 1], whole[nearest[start] :]])
    return whole
