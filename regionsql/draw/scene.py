"""An image and its label map, at the size at which they are drawn."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..db.statements import Executes
from ..errors import ImageError
from ..pixels.originals import fitted, original, stored_image
from ..storage.blobs import is_blob
from ..udfs.imaging.backdrop import backdrop_for
from ..udfs.imaging.encode import decode_labels, stretch, thumbnail_pixels
from ..udfs.objects.mask import Mask
from ..udfs.values import Row, Window

BACKDROP = (128, 128, 128)


class Scene(NamedTuple):
    rgb: np.ndarray
    labels: np.ndarray


def thumbnail_image(webp: bytes) -> Image.Image:
    """With its soft alpha, without which a thin line would vanish."""
    return Image.fromarray(thumbnail_pixels(webp))


def photo(row: Row, side: int) -> Image.Image:
    """From the file while it is still the one analysed, and otherwise from the thumbnail."""
    image = thumbnail_image(row["thumbnail"]).convert("RGBA")
    if side > max(image.size) and not is_blob(row["modified_ns"]):  # A row of a Parquet file is slow to get at.
        with suppress(ImageError):
            picture = original(row, side)
            image = Image.fromarray(np.dstack([picture.rgb, picture.valid * np.uint8(255)]))
    return flattened(image).resize(fitted(row, side), Image.Resampling.LANCZOS)


def flattened(image: Image.Image) -> Image.Image:
    """An RGBA image on a colour that hides none of its shapes."""
    pixels = np.asarray(image)
    backdrop = backdrop_for(pixels[..., :3], pixels[..., 3] > 0)
    return Image.alpha_composite(Image.new("RGBA", image.size, backdrop), image).convert("RGB")


def smoothly(labels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Enlarge a label map without stair steps: each pixel takes the label that interpolates highest."""
    out = stretch(labels, size)
    if size[0] > labels.shape[1] and labels.max() < 64:
        best = np.zeros(out.shape, np.float32)
        for label in np.unique(labels):
            share = np.asarray(
                Image.fromarray((labels == label).astype(np.float32)).resize(size, Image.Resampling.BICUBIC)
            )
            out[share > best] = label
            best = np.maximum(best, share)
    return out


def shown_pixels(mask: Mask, window: Window, size: tuple[int, int]) -> tuple[Window, np.ndarray]:
    """Where a mask lies in a picture of a window that holds it, and booleans for that place. However small, it shows."""
    zoom, around = np.tile(np.divide(size, window[2:]), 2), mask.box.grown(2).within(window)
    corners = around.corners(window) * zoom
    (left, top), (right, bottom) = np.ceil(corners[:2] - 1e-6).astype(int), (corners[2:] + 1e-6).astype(int)
    if zoom.min() > 1:  # Enlarged smoothly, it has no steps.
        source = np.array([left, top, right, bottom]) / zoom - np.tile(around.corners(window)[:2], 2)
        box = tuple(source.clip(0, np.tile(around[2:], 2)))
        image = Image.fromarray(mask.pixels(around) * np.uint8(255))
        held = np.asarray(image.resize((right - left, bottom - top), Image.Resampling.BICUBIC, box)) > 127
        if held.any():
            return Window(int(left), int(top), *held.shape[::-1]), held
    held = mask.sampled(window, size)
    place = Mask.of(held).box
    return place, held[place.slices(Window(0, 0, *size))]


def load_scene(connection: Executes, image_id: int, side: int) -> Scene:
    row = stored_image(connection, image_id)
    return Scene(np.array(photo(row, side)), smoothly(decode_labels(row["label_map"]), fitted(row, side)))
