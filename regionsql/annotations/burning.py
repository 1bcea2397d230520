"""A map's shapes as masks on a raster. They come in its pixels."""

import numpy as np
import rasterio
import shapely
from rasterio.features import rasterize

from ..udfs.objects.found import Found
from ..udfs.objects.mask import Mask
from ..udfs.values import Window
from .objects import Objects
from .parts import parts_of

# So many pixels are drawn at once, however large a shape is.
_BAND_PIXELS = 2**24
# The places in a stored mask have 32 bits.
_LARGEST_BOX = 2**31


def burnt(objects: Objects, faults: list[str]) -> list[Found]:
    """`faults` gains those that are left out."""
    assert objects.size
    frame, found = Window(0, 0, *objects.size), []
    parts = parts_of(shapely.from_wkb(np.array([each.data for each in objects.shapes], object)))
    starts = np.searchsorted(parts.owners, np.arange(len(objects.shapes) + 1))
    with rasterio.Env():  # Or each shape would start one.
        for shape, start, end in zip(objects.shapes, starts, starts[1:], strict=False):
            masks = [_mask(each, frame) for each in parts.geometries[start:end]]
            mask = masks[0] if len(masks) == 1 else Mask.union(masks)
            if (mask.width + 1) * mask.height >= _LARGEST_BOX:
                faults.append(
                    f"shape {shape.value} spans {mask.width:,} × {mask.height:,} pixels, too many for one object"
                )
            elif mask:
                found.append(Found(mask, shape.name, given={"mask_value": shape.value}))
    return found


def _mask(part: shapely.Geometry, frame: Window) -> Mask:
    """A polygon takes the pixels whose centres it holds. What is too small or too thin for that takes those that it touches."""
    left, top, right, bottom = np.floor(part.bounds).astype(int).tolist()
    if isinstance(part, shapely.Point):  # One on the raster's far edge is in the last pixel.
        x, y = left - (part.x == frame.width), top - (part.y == frame.height)
        return Mask.filling(Window(x, y, 1, 1)).within(frame)
    window = Window(left, top, right + 1 - left, bottom + 1 - top).within(frame)
    return (part.area >= 1 and _drawn(part, window, all_touched=False)) or _drawn(part, window, all_touched=True)


def _drawn(part: shapely.Geometry, window: Window, all_touched: bool) -> Mask:
    if not (window.width and window.height):
        return Mask.of(np.zeros((1, 1), bool))
    shapes, bands, rows = [part.__geo_interface__], [], max(1, _BAND_PIXELS // window.width)
    for top in range(window.y, window.y + window.height, rows):
        size = min(rows, window.y + window.height - top), window.width
        corner = rasterio.Affine.translation(window.x, top)
        pixels = rasterize(shapes, size, transform=corner, all_touched=all_touched, dtype="uint8")
        bands.append(Mask.of(pixels.view(bool), window.x, top))
    return bands[0] if len(bands) == 1 else Mask.union(bands)
