"""TIFFs: a raster goes to rasterio, and any other is read here as one picture."""

import math
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.util import find_spec

import numpy as np
from PIL import Image
from tifffile import PHOTOMETRIC, TiffPage

from ..errors import ImageError
from ..settings import Settings
from ..values import Scale, Source
from . import metadata
from .color_space import in_srgb, light_signals, named_space
from .deep import shrunk_samples
from .formats import MAX_PIXELS, NO_VALID_PIXEL
from .modes import to_srgb
from .opening import check_pixels, opened
from .picture import Picture, resized
from .raster import open_raster
from .samples import SAMPLE_SIDE, choose_scale, equal_to, undeclared_fill, without_fill
from .side_files import side_hash
from .signals import Signals, signalled_to_srgb
from .tiff_exif import exif_carrier
from .tiff_form import Form
from .tiff_page import first_page, is_tiff, needs_libtiff, strips

# GeoTIFF's pixel scale, tie points, transformation and keys.
_GEO_TAGS = (33550, 33922, 34264, 34735)
_NODATA_TAG = 42113
# Deep samples are passed over twice. Up to this size compressed ones are decoded once.
_KEPT_BYTES = 2**28
_TRANSPOSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def is_raster(source: Source, settings: Settings) -> bool:
    """Whether this is a TIFF to cut into tiles: a georeferenced one or, with the geo extra, one of bands."""
    if not is_tiff(source):
        return False
    with suppress(ImageError), first_page(source) as page:  # The reader says what is wrong with a damaged file.
        if any(tag in page.tags for tag in _GEO_TAGS):
            return True
        if not isinstance(source, bytes) and side_hash(os.fspath(source)):
            return True
        form = Form(page)
        has_bands = (
            _asked_bands(form, settings) or form.is_many_band or (_NODATA_TAG in page.tags and len(form.bands) == 1)
        )
        is_photo = "Make" in page.tags or page.tags.valueof("Orientation") in _TRANSPOSES
        return bool(has_bands and form.is_light and not is_photo and find_spec("rasterio"))
    return False


def _asked_bands(form: Form, settings: Settings) -> list[int] | None:
    """A picture that lies among the rasters, and lacks their bands, keeps its colours."""
    if not settings.bands or not form.is_light:
        return None
    if max(settings.bands) > form.count and form.is_many_band:
        raise ImageError(f"has no band {max(settings.bands)}: it has {form.count}", lasting=False)
    return list(settings.bands) if max(settings.bands) <= form.count else None


def read_tiff(source: Source, size_for: Callable[[int, int], tuple[int, int]], settings: Settings) -> Picture:
    """The first page, upright and in sRGB, at the size that `size_for` gives for its width and height."""
    if is_raster(source, settings):
        with open_raster(source, settings) as raster:
            return raster.overview(size_for(raster.width, raster.height))
    with first_page(source) as page:
        check_pixels(page.imagewidth, page.imagelength, MAX_PIXELS)
        exif, scale = exif_carrier(page), None
        orientation = page.tags.valueof("Orientation")
        width, height = (page.imagewidth, page.imagelength)[:: -1 if orientation in (5, 6, 7, 8) else 1]
        if needs_libtiff(page):
            space: bytes | Signals | None = named_space(exif)
            with opened(source) as image:  # Pillow turns it upright.
                color, alpha = image.convert("L" if image.mode in ("1", "L") else "RGB"), None
        else:
            form = Form(page)
            if light := _light_signals(page, form, settings):
                (color, alpha), space = _decode_light(page, form, light, max(size_for(width, height))), None
            else:
                (color, alpha, scale), space = _decode(page, form, settings), form.space
            if (turn := _TRANSPOSES.get(orientation)) is not None:
                color, alpha = color.transpose(turn), alpha and alpha.transpose(turn)
    color, alpha = resized(color, alpha, size_for(width, height))
    opacity = np.ones(color.size[::-1], np.uint8) if alpha is None else np.asarray(alpha)
    if not opacity.any():
        raise ImageError(NO_VALID_PIXEL)
    rgb, valid = np.array(in_srgb(color, space)), opacity > opacity.max() // 2
    return Picture(rgb, valid, width, height, metadata.taken_at(exif), metadata.camera(exif), metadata.gps(exif), scale)


def _light_signals(page: TiffPage, form: Form, settings: Settings) -> Signals | None:
    """The space of a deep photo in linear light or HDR, unless its samples are to be read as measurements."""
    is_photo = form.is_deep and form.photometric == PHOTOMETRIC.RGB and len(form.bands) == 3 and form.kind.kind in "uf"
    is_measured = settings.range or settings.bands or settings.fill is not None or _NODATA_TAG in page.tags
    return light_signals(form.space) if is_photo and not is_measured else None


def _decode_light(page: TiffPage, form: Form, signals: Signals, side: int) -> tuple[Image.Image, Image.Image | None]:
    """The page in sRGB and its alpha, shrunk to about `side` before highlights are tone-mapped."""
    shrink = max(1, max(page.imagewidth, page.imagelength) / side)
    # Beyond a few times the size wanted, a sample of the pixels serves.
    step, top, rows = max(1, int(shrink / 4)), 0, []
    for strip in strips(page):
        part = strip[-top % step :: step, ::step]
        cover = part[..., form.alpha - 1] if form.alpha else None
        straight = form.straight(part[..., :3], cover)
        rows.append((straight if cover is None else np.dstack([straight, cover])).astype(np.float32))
        top += len(strip)
    size = math.ceil(page.imagewidth / shrink), math.ceil(page.imagelength / shrink)
    shades, opacity = shrunk_samples(np.concatenate(rows), form.full_range[1], size)
    return Image.fromarray(signalled_to_srgb(shades, signals)), None if opacity is None else Image.fromarray(opacity)


def _decode(page: TiffPage, form: Form, settings: Settings) -> tuple[Image.Image, Image.Image | None, Scale | None]:
    """The page in 8 bits, its alpha if any pixel is not opaque, and the scale of deep samples."""
    bands = _asked_bands(form, settings) or form.bands
    chosen = [band - 1 for band in bands]
    fills = [float(page.nodata)] if _NODATA_TAG in page.tags else []
    scale, kept = None, None
    if form.is_deep:
        fills += [] if settings.fill is None else [settings.fill]
        kept = list(strips(page)) if page.nbytes <= _KEPT_BYTES and not page.is_final else None
        # A photo's range is known, so its sample only shows whether to warn.
        is_photo = form.kind == np.uint16 and not form.is_many_band
        pixels = _sample(page, kept or strips(page), SAMPLE_SIDE // 8 if is_photo else SAMPLE_SIDE)
        pixels = form.straight(pixels[:, chosen], pixels[:, form.alpha - 1] if form.alpha else None)
        sample = without_fill(pixels[~equal_to(pixels, fills).all(axis=1)])
        scale = choose_scale(bands, sample, settings, form.natural_range(sample))

    color, alpha, top = None, None, 0
    for strip in kept or strips(page):
        samples = strip[..., : len(bands)] if chosen == list(range(len(bands))) else strip[..., chosen]
        cover = strip[..., form.alpha - 1] if form.alpha and form.alpha not in bands else None
        part = form.colors(samples, scale and (scale.look.low, scale.look.high), cover)
        color = color or Image.new(part.mode, (page.imagewidth, page.imagelength), None)
        color.paste(part, (0, top))
        opacity = np.full(strip.shape[:2], 255, np.uint8) if cover is None else form.opacity(cover)
        if fills:
            opacity[equal_to(samples, fills).all(axis=2)] = 0
        if scale:
            opacity[undeclared_fill(samples, scale.look.low, scale.look.high)] = 0
        if cover is not None or not opacity.all():
            alpha = alpha or Image.new("L", color.size, 255)
            alpha.paste(Image.fromarray(opacity), (0, top))
        top += len(strip)
    assert color
    if alpha and color.mode == "CMYK":  # Pillow has no mode for inks with alpha.
        color = to_srgb(color, form.profile)
    return color, alpha, scale


def _sample(page: TiffPage, parts: Iterable[np.ndarray], side: int) -> np.ndarray:
    step = math.ceil(math.sqrt(page.imagewidth * page.imagelength) / side)
    return np.concatenate([part[::step, ::step].copy().reshape(-1, part.shape[2]) for part in parts])
