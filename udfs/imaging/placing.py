"""Where a raster lies: by its affine transform, or by the one that its control points fit."""

from typing import Any, NamedTuple

import numpy as np

# Points that were set by eye are off by a few pixels.
_MOST_PIXELS_OFF = 5
_WARP_IT = "so it has no place. Warp it to a map first, as gdalwarp does"


class Placing(NamedTuple):
    """`to_map` is (2, 3), from the pixels as they are stored. `crs` is rasterio's."""

    to_map: np.ndarray | None = None
    crs: Any = None
    warning: str | None = None


def placing_of(dataset: Any) -> Placing:
    """A dataset of our own making may have a `warning`."""
    warning = getattr(dataset, "warning", None)
    if not dataset.transform.is_identity:
        return Placing(np.reshape(dataset.transform[:6], (2, 3)), dataset.crs, warning)
    points, crs = dataset.gcps
    if not points:
        return Placing(warning=f"it has only a sensor's model (RPC), {_WARP_IT}" if dataset.rpcs else warning)
    pixels, places = np.array([(p.col, p.row, 1) for p in points]), np.array([(p.x, p.y) for p in points])
    fit, _, rank, _ = np.linalg.lstsq(pixels, places)
    if rank == 3 and np.linalg.det(fit[:2]):
        pixels_off = np.linalg.solve(fit[:2].T, (pixels @ fit - places).T)
        if np.hypot(*pixels_off).max() <= _MOST_PIXELS_OFF:
            return Placing(fit.T, crs)
    return Placing(warning=f"its control points fit no straight grid, {_WARP_IT}")
