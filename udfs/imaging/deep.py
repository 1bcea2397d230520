"""Samples of more than eight bits, on their type's full scale: (rows, columns) or (rows, columns, channels)."""

import numpy as np
from PIL import Image

from .picture import resized

# Sharpening overshoots white by less than this.
_HIGHLIGHT = 1.3
# Most photos have their median above this in sRGB, and below it in linear light.
_MEDIAN = 0.25


def _lit_pixels(samples: np.ndarray) -> np.ndarray | None:
    """A sample of floats as (pixels, channels), without black. None for scores, which lie as often below 0 as above."""
    if samples.dtype.kind != "f":
        return None
    step = max(1, int((samples.shape[0] * samples.shape[1]) ** 0.5 / 256))
    pixels = np.atleast_3d(samples)[::step, ::step, :3].astype(np.float32)
    pixels = pixels[np.isfinite(pixels).all(axis=2) & pixels.any(axis=2)]
    has_no_fill = pixels.size and pixels.min() >= -50  # Such as -99.
    return pixels if has_no_fill and np.mean(pixels < -0.05) <= 0.1 else None


def is_hdr(samples: np.ndarray) -> bool:
    """Whether floats are a photo's light where 1 is white: some lie well above that, and some below.

    Levels up to 255, counts and heights have hardly any between 0 and 1.
    """
    if (pixels := _lit_pixels(samples)) is None:
        return False
    strongest = pixels.max(axis=1)
    has_highlights = np.mean(strongest > _HIGHLIGHT) > 0.0005 or np.mean(strongest > 1.05) > 0.1
    has_shades = np.mean(strongest < 1) >= (0.01 if np.median(strongest) < 10 else 0.1)
    return bool(has_highlights and has_shades)


def is_linear(samples: np.ndarray) -> bool:
    """Whether floats that name no curve are linear light, as renderers write, or sRGB, as scripts do."""
    median = unsure_median(samples)
    return is_hdr(samples) if median is None else median < _MEDIAN


def unsure_median(samples: np.ndarray) -> float | None:
    """The median of floats of which nothing else tells whether they are linear: they have no highlights, and were no bytes."""
    if is_hdr(samples) or (pixels := _lit_pixels(samples)) is None:
        return None
    # Half floats hold a level to within 0.07.
    were_bytes = np.mean(np.abs(255 * pixels - np.rint(255 * pixels)) < 0.07) > 0.99
    median, top = np.percentile(pixels, (50, 99.5))
    return float(median) if not were_bytes and 0.02 < top <= _HIGHLIGHT else None


def to_bytes(samples: np.ndarray, full_scale: float) -> np.ndarray:
    if samples.dtype == np.uint8 and full_scale == 255:
        return samples
    levels = np.empty(samples.shape, np.uint8)
    for top in range(0, len(samples), 256):  # In strips, to hold few floats at once.
        strip = np.nan_to_num(samples[top : top + 256] * np.float64(255 / full_scale))
        levels[top : top + 256] = strip.clip(0, 255) + 0.5
    return levels


def shrunk_samples(
    samples: np.ndarray, full_scale: float, size: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray | None]:
    """Three channels of floats whose full scale is 1, no larger than `size`, and 8-bit alpha if there is any."""
    planes = list(np.moveaxis(np.atleast_3d(samples), 2, 0))
    size = min(size[0], samples.shape[1]), min(size[1], samples.shape[0])

    def shrunk(plane: np.ndarray) -> np.ndarray:
        return np.asarray(resized(Image.fromarray(np.nan_to_num(plane.astype(np.float32))), None, size)[0])

    if len(planes) % 2:
        color, alpha = [shrunk(plane) for plane in planes], None
    else:
        # Weighted by alpha, so the colour hidden under clear pixels does not bleed into the rest.
        weight = planes.pop() / np.float32(full_scale)
        opacity = shrunk(weight)
        color, alpha = [shrunk(plane * weight) / np.maximum(opacity, 1e-6) for plane in planes], to_bytes(opacity, 1)
    return np.dstack(color * (3 // len(color))) / full_scale, alpha
