"""A TIFF that is no raster, as one picture."""

import math
from collections.abc import Callable

import numpy as np
from PIL import Image
from PIL.ExifTags import Base
from tifffile import TiffPage

from ..settings import Settings
from ..values import Scale, Source
from . import metadata
from .color_space import in_srgb, named_space
from .direction import Turn
from .formats import MAX_PIXELS
from .infrared import is_clearly_infrared
from .modes import to_srgb
from .opening import check_pixels, opened
from .picture import Picture, resized, valid_pixels
from .samples import SAMPLE_SIDE, Range, choose_scale, equal_to, undeclared_fill, without_fill
from .thinning import thinned
from .tiff_exif import exif_carrier
from .tiff_form import Form
from .tiff_light import as_light
from .tiff_page import NODATA_TAG, needs_libtiff, strips

# Deep samples are passed over twice. Up to this size compressed ones are decoded once.
_KEPT_BYTES = 2**28
# Means of rows leave this many for each row of the picture, for a better filter to work on.
_ROWS_KEPT = 2


def read_tiff(
    page: TiffPage, source: Source, size_for: Callable[[int, int], tuple[int, int]], settings: Settings
) -> Picture:
    """Upright and in sRGB, at the size that `size_for` gives for the page's width and height."""
    check_pixels(page.imagewidth, page.imagelength, MAX_PIXELS)
    exif, scale, space, warning = exif_carrier(page), None, None, None
    turn = Turn.to_upright(page.tags.valueof(Base.Orientation))
    width, height = turn.size(page.imagewidth, page.imagelength)
    size = size_for(width, height)
    stored_size = turn.size(*size)
    if needs_libtiff(page):
        with opened(source) as image:  # Pillow turns it upright.
            color, alpha = resized(image.convert("L" if image.mode in ("1", "L") else "RGB"), None, size)
        space, turn = named_space(exif), Turn()
    else:
        form = Form(page, exif)
        light, warning = as_light(page, form, settings, stored_size)
        if light:
            color, alpha = light
        else:
            (color, alpha, scale), space = _decode(page, form, settings, stored_size), form.space
    valid = np.ones(color.size[::-1], bool) if alpha is None else valid_pixels(np.asarray(alpha))
    rgb, valid = (np.array(turn.pixels(each), order="C") for each in (np.asarray(in_srgb(color, space)), valid))
    return Picture(
        rgb, valid, width, height, metadata.taken_at(exif), metadata.camera(exif), metadata.gps(exif), scale, warning
    )


def _decode(
    page: TiffPage, form: Form, settings: Settings, size: tuple[int, int]
) -> tuple[Image.Image, Image.Image | None, Scale | None]:
    """The page in 8 bits at `size`, its alpha if any pixel is not opaque, and the scale of deep samples."""
    bands = form.asked_bands(settings) or form.bands
    fills = [float(page.nodata)] if NODATA_TAG in page.tags else []
    fills += [settings.fill] if form.is_deep and settings.fill is not None else []
    step, scale = 1, None
    # A mean of rows would turn a fill value into a colour, and let one outlier of a measurement spread.
    if form.is_plain_photo and not fills and (not form.is_deep or settings.range in (None, form.full_range)):
        step = max(1, page.imagelength // (_ROWS_KEPT * size[1]))
        parts = thinned(strips(page), step, None if form.is_premultiplied else form.alpha)
        canvas, sample = _Canvas(form, bands, (page.imagewidth, math.ceil(page.imagelength / step))), []
        for part in parts:
            canvas.add(part)
            if form.is_deep:  # The range is known, so a small sample shows whether to warn.
                sample.append(_sample(page, form, bands, part, SAMPLE_SIDE // 16))
        if sample:
            scale = choose_scale(bands, np.concatenate(sample).ravel(), settings, form.full_range)
    else:
        kept = list(strips(page)) if form.is_deep and page.nbytes <= _KEPT_BYTES and not page.is_final else None
        if form.is_deep:
            pixels = np.concatenate([_sample(page, form, bands, part, SAMPLE_SIDE) for part in kept or strips(page)])
            data = without_fill(pixels[~equal_to(pixels, fills).all(axis=1)])
            scale = choose_scale(bands, data, settings, form.natural_range(data))
        canvas = _Canvas(form, bands, (page.imagewidth, page.imagelength))
        for part in kept or strips(page):
            canvas.add(part, scale and (scale.look.low, scale.look.high), fills)
    return *resized(*canvas.finished(), size, (0, 0, page.imagewidth, page.imagelength / step)), scale


def _sample(page: TiffPage, form: Form, bands: list[int], part: np.ndarray, side: int) -> np.ndarray:
    """A part's share of about `side` squared pixels, as (pixels, bands)."""
    step = math.ceil(math.sqrt(page.imagewidth * page.imagelength) / side)
    pixels = part[::step, ::step].reshape(-1, form.count)
    return form.straight(pixels[:, [band - 1 for band in bands]], pixels[:, form.alpha - 1] if form.alpha else None)


class _Canvas:
    """A page in 8 bits, put together from top to bottom."""

    def __init__(self, form: Form, bands: list[int], size: tuple[int, int]) -> None:
        self._form, self._bands, self._size, self._top = form, bands, size, 0
        self._color: Image.Image | None = None
        self._alpha: Image.Image | None = None

    def add(self, strip: np.ndarray, span: Range | None = None, fills: list[float] | None = None) -> None:
        form, bands = self._form, self._bands
        is_whole = bands == list(range(1, form.count + 1))
        samples = strip if is_whole else np.dstack([strip[..., band - 1] for band in bands])
        cover = strip[..., form.alpha - 1] if form.alpha and form.alpha not in bands else None
        part = form.colors(samples, span, cover)
        self._color = self._color or Image.new(part.mode, self._size, None)
        self._color.paste(part, (0, self._top))
        opacity = np.full(strip.shape[:2], 255, np.uint8) if cover is None else form.opacity(cover)
        if fills:
            opacity[equal_to(samples, fills).all(axis=2)] = 0
        if span:
            opacity[undeclared_fill(samples, *span)] = 0
        if opacity.min() < 255:
            self._alpha = self._alpha or Image.new("L", self._size, 255)
            self._alpha.paste(Image.fromarray(opacity), (0, self._top))
        self._top += len(strip)

    def finished(self) -> tuple[Image.Image, Image.Image | None]:
        """The colour, and the alpha if any pixel is not opaque."""
        form, color, alpha = self._form, self._color, self._alpha
        assert color
        if alpha and form.alpha == 4 and not form.is_premultiplied and is_clearly_infrared(np.asarray(alpha)):
            return color, None
        if alpha and 0 < (top := np.asarray(alpha).max()) < 255:  # Shrinking would round faint colours away.
            alpha = alpha.point([min(255, round(level * 255 / int(top))) for level in range(256)])
        # Pillow has no mode for inks with alpha.
        return to_srgb(color, form.profile) if alpha and color.mode == "CMYK" else color, alpha
