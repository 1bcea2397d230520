"""Deep TIFF photos in linear light or HDR, for which eight bits are too few until they are in sRGB."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PIL import Image
from tifffile import PHOTOMETRIC, TiffPage

from ..settings import Settings
from .color_space import as_signals
from .deep import is_hdr, is_linear, shrunk_samples, unsure_median
from .signals import HLG, LINEAR, PQ, SRGB, signalled_to_srgb
from .tiff_form import Form
from .tiff_page import NODATA_TAG, strips

_GDAL_METADATA_TAG = 42112
_TAKEN_FOR_LINEAR = "has floats and no profile, and is dark enough to be linear light: give --range 0,1 if it is sRGB"
_TAKEN_FOR_SRGB = "has floats and no profile, and is bright enough to be sRGB: save it with its profile if it is linear"


class Light(NamedTuple):
    """A page in sRGB and its alpha, unless it is another kind of photo or measurements; and any doubt about that."""

    images: tuple[Image.Image, Image.Image | None] | None = None
    warning: str | None = None


def as_light(page: TiffPage, form: Form, settings: Settings, size: tuple[int, int]) -> Light:
    if not _may_be_light(page, form, settings):
        return Light()
    named = as_signals(form.space)
    is_named_light = named is not None and (named.transfer in (LINEAR, PQ, HLG) or named.gamma == 1)
    if not is_named_light and (form.kind.kind != "f" or _GDAL_METADATA_TAG in page.tags):
        return Light()
    samples = _sampled(page, form, max(1, min(page.imagewidth // size[0], page.imagelength // size[1]) // 4))
    signals, color, warning = named or SRGB, samples[..., : len(form.bands)], None
    if not is_named_light:
        names_curve = isinstance(form.space, bytes) or signals.gamma
        is_light = is_hdr(color) if names_curve else is_linear(color)
        if not names_curve and unsure_median(color) is not None:
            warning = _TAKEN_FOR_LINEAR if is_light else _TAKEN_FOR_SRGB
        if not is_light:
            return Light(None, warning)
        signals = signals if names_curve else replace(signals, transfer=LINEAR)
    shades, opacity = shrunk_samples(samples, form.full_range[1], size)
    alpha = None if opacity is None else Image.fromarray(opacity)
    return Light((Image.fromarray(signalled_to_srgb(shades, signals)), alpha), warning)


def _may_be_light(page: TiffPage, form: Form, settings: Settings) -> bool:
    """One band is a measurement, unless a profile says otherwise."""
    if settings.range or settings.bands or settings.fill is not None or NODATA_TAG in page.tags:
        return False
    is_color = form.photometric == PHOTOMETRIC.RGB and len(form.bands) == 3
    is_grey = form.photometric == PHOTOMETRIC.MINISBLACK and len(form.bands) == 1 and bool(form.profile)
    return form.is_deep and form.kind.kind in "uf" and (is_color or is_grey)


def _sampled(page: TiffPage, form: Form, step: int) -> np.ndarray:
    """Colour and any alpha of every so many pixels. Beyond a few times the size wanted, a sample serves."""
    top, rows = 0, []
    for strip in strips(page):
        part = strip[-top % step :: step, ::step]
        cover = part[..., form.alpha - 1] if form.alpha else None
        straight = form.straight(part[..., : len(form.bands)], cover)
        rows.append((straight if cover is None else np.dstack([straight, cover])).astype(np.float32))
        top += len(strip)
    return np.concatenate(rows)
