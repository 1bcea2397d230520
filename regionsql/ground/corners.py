"""The corners of regions and objects in the pixels of their surface, from which their polygons are traced."""

import numpy as np

from ..udfs.describe.tracing import Corners, corners_of
from ..udfs.objects.mask import Mask
from ..udfs.records import starts_of
from .surfaces import Tile


def corners_on_surface(labels: np.ndarray, wanted: np.ndarray, tile: Tile) -> Corners:
    """For the regions with these different labels, in that order. The label map may be coarser than its tile."""
    corners = corners_of(labels, wanted)
    # Dividing last puts the far edge exactly on the seam.
    points = corners.points * (tile.width, tile.height) / labels.shape[::-1] + (tile.x, tile.y)
    return corners._replace(points=points)


def corners_of_mask(mask: Mask) -> Corners:
    """Each run is a rectangle, and the corners that two share cancel."""
    stride = mask.width + 1
    places, which = np.unique(np.concatenate([mask.edges, mask.edges + stride]), return_inverse=True)
    upper = np.tile([1, -1], len(mask.edges) // 2)
    weights = np.bincount(which, np.concatenate([upper, -upper])).astype(np.int8)
    rows, columns = np.divmod(places[weights != 0], stride)
    points = np.column_stack([columns + mask.x, rows + mask.y]).astype(float)
    return Corners(starts_of([len(points)]), points, weights[weights != 0])
