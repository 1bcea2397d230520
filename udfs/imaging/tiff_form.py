"""What a TIFF's samples mean, whichever decoder has read them."""

import warnings
from functools import cache, cached_property

import numpy as np
from PIL import Image, ImageCms
from PIL.ExifTags import Base
from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffPage

from ..errors import ImageError
from ..settings import Settings
from .band_form import BandForm
from .color_space import named_space
from .samples import PERCENTILES, Range, to_levels
from .signals import Signals
from .tiff_exif import exif_carrier
from .tiff_page import decodes_to_rgb

_GREYS = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MASK)
_LABS = (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB)
_CHANNELS: dict[int, int] = {PHOTOMETRIC.RGB: 3, PHOTOMETRIC.YCBCR: 3, PHOTOMETRIC.SEPARATED: 4, PHOTOMETRIC.PALETTE: 1}
_CHANNELS |= dict.fromkeys(_GREYS, 1) | dict.fromkeys(_LABS, 3)


class Form(BandForm):
    def __init__(self, page: TiffPage, exif: Image.Image | None = None) -> None:
        """`exif` saves reading the page's tags again."""
        self._tags, kind, self.count = page.tags, np.dtype(page.dtype), page.samplesperpixel
        self.photometric = page.photometric if Base.PhotometricInterpretation in page.tags else PHOTOMETRIC.MINISBLACK
        if self.photometric == PHOTOMETRIC.YCBCR and (decodes_to_rgb(page) or self.count < 3):
            self.photometric = PHOTOMETRIC.RGB
        if self.photometric not in _CHANNELS:
            raise ImageError(f"holds {getattr(self.photometric, 'name', 'unknown')} samples, which are not supported")
        if kind.kind not in "buif":
            raise ImageError(f"holds {kind} samples, which are not colours")
        # tifffile widens samples of unequal depth, such as RGB565, to their type.
        bits = page.bitspersample if isinstance(page.bitspersample, int) else 8 * kind.itemsize
        self.profile = page.tags.valueof(Base.InterColorProfile)

        channels = _CHANNELS[self.photometric] if self.count >= _CHANNELS[self.photometric] else 1
        # An extra sample that no tag explains is alpha if it is the only one.
        extras = page.extrasamples or ((EXTRASAMPLE.UNASSALPHA,) if self.count == channels + 1 else ())
        meanings = dict(enumerate(extras, self.count - len(extras) + 1))
        self.alpha = next((band for band, meaning in meanings.items() if meaning and band > channels), None)
        self.is_premultiplied = self.alpha is not None and meanings[self.alpha] == EXTRASAMPLE.ASSOCALPHA
        others = [band for band in range(1, self.count + 1) if band != self.alpha]
        self.is_many_band = self.photometric == PHOTOMETRIC.MINISBLACK and len(others) >= 3
        super().__init__(kind, bits, others[: 3 if self.is_many_band else channels])
        self._page, self._exif = page, exif

    @cached_property
    def space(self) -> bytes | Signals | None:
        """Lab is in sRGB after `colors`, and only a profile can describe inks."""
        if self.photometric in _LABS:
            return None
        if self.photometric == PHOTOMETRIC.SEPARATED:
            return self.profile
        return named_space(self._exif or exif_carrier(self._page))

    @property
    def is_light(self) -> bool:
        return self.photometric in (*_GREYS, PHOTOMETRIC.RGB)

    @property
    def is_plain_photo(self) -> bool:
        """Whether it holds light on the full scale of 8 or 16 bits."""
        is_whole = self.kind.kind == "u" and self.bits in (8, 16)
        return self.is_light and is_whole and self.natural_range(np.empty(0)) == self.full_range

    def asked_bands(self, settings: Settings) -> list[int] | None:
        """A picture that lies among the rasters, and lacks their bands, keeps its colours."""
        if not settings.band_numbers or not self.is_light:
            return None
        if max(settings.band_numbers) > self.count and self.is_many_band:
            raise ImageError(f"has no band {max(settings.band_numbers)}: it has {self.count}", lasting=False)
        return list(settings.band_numbers) if max(settings.band_numbers) <= self.count else None

    def natural_range(self, sample: np.ndarray) -> Range | None:
        """The range that a picture of this type has. Measurements, such as heights and counts, have none."""
        if self.is_many_band or self.kind.kind == "i":
            return None
        if self.kind.kind == "f":  # A few highlights past 1 must not change the rest.
            lit = sample[sample != 0]
            if np.sum((lit < -0.05) | (lit > 1.05)) <= 0.1 * lit.size:
                return self.full_range
            low, high = np.percentile(lit, PERCENTILES)
            were_bytes = self.photometric == PHOTOMETRIC.RGB and low > -5 and 64 < high < 260
            return (0.0, 255.0) if were_bytes else None
        if self.bits > 16:
            return self.full_range if sample.size and np.percentile(sample, 99) >= 2.0 ** (self.bits - 8) else None
        declared = np.max(self._tags.valueof(Base.MaxSampleValue, 0))
        return (0.0, float(declared)) if declared in (2**10 - 1, 2**12 - 1, 2**14 - 1) else self.full_range

    def opacity(self, alpha: np.ndarray) -> np.ndarray:
        """In 8 bits. Whatever is not quite clear stays so, since GDAL writes 255 for opaque at any depth."""
        alpha = np.ascontiguousarray(alpha)
        return np.maximum(to_levels(alpha, 0, self.full_range[1]), alpha > 0)

    def colors(self, samples: np.ndarray, span: Range | None, alpha: np.ndarray | None = None) -> Image.Image:
        if self.photometric == PHOTOMETRIC.PALETTE:
            return Image.fromarray(self._palette().take(samples[..., 0], axis=0, mode="clip"))
        if self.photometric in _LABS:
            return self._from_lab(samples)
        return super().colors(samples, span, alpha)

    def _levels(self, samples: np.ndarray, span: Range | None, alpha: np.ndarray | None) -> np.ndarray:
        levels = super()._levels(samples, span, alpha)
        if self.photometric == PHOTOMETRIC.YCBCR:
            return self._from_ycbcr(levels)
        return 255 - levels if self.photometric == PHOTOMETRIC.MINISWHITE else levels

    def _palette(self) -> np.ndarray:
        entries = np.reshape(self._tags.valueof("ColorMap"), (3, -1)).T
        # Some writers put 8-bit colours in the 16 bits.
        return (entries >> 8 if entries.max() > 255 else entries).astype(np.uint8)

    def _from_lab(self, samples: np.ndarray) -> Image.Image:
        """CIELab's a and b are signed. ICCLab's have grey at half their range."""
        lab = np.zeros((*samples.shape[:2], 3), np.float32)
        if self.kind.kind == "f":
            lab[..., : samples.shape[2]] = np.nan_to_num(samples)
        else:
            unit, is_signed = 2 ** (self.bits - 8), self.photometric == PHOTOMETRIC.CIELAB
            samples = samples.view(f"u{samples.itemsize}")
            lab[..., 0] = samples[..., 0] * (100 / (2**self.bits - 1 if is_signed else 255 * unit))
            lab[..., 1 : samples.shape[2]] = (samples[..., 1:] ^ (128 * unit if is_signed else 0)) / unit - 128
        if self._lab_is_d65():
            from skimage.color import lab2rgb

            with warnings.catch_warnings(action="ignore"):  # Of colours that sRGB lacks.
                return Image.fromarray(to_levels(lab2rgb(lab), 0, 1))
        bands = [to_levels(lab[..., 0], 0, 100), to_levels(lab[..., 1], -128, 127), to_levels(lab[..., 2], -128, 127)]
        return _d50_lab_to_srgb().apply(Image.merge("LAB", list(map(Image.fromarray, bands))))

    def _lab_is_d65(self) -> bool:
        """Few files name their white. Colour-managed programs mean D50, and scientific ones D65."""
        if "WhitePoint" in self._tags:
            return bool(self._fractions("WhitePoint", [0.3457, 0.3585])[0] < 0.33)
        software = str(self._tags.valueof("Software", ""))
        is_adobes = "Adobe" in software or "ImageResources" in self._tags
        is_pillows = self.bits == 8 and not software
        return not (self.photometric == PHOTOMETRIC.ICCLAB or self.profile or is_adobes or is_pillows)

    def _from_ycbcr(self, levels: np.ndarray) -> np.ndarray:
        """TIFF 6.0, sections 20 and 21."""
        of_red, of_green, of_blue = self._fractions("YCbCrCoefficients", [0.299, 0.587, 0.114])
        ends = self._fractions("ReferenceBlackWhite", [0, 255, 128, 255, 128, 255])
        black, white = np.reshape(ends * 255 / self.full_range[1] if ends.max() > 256 else ends, (3, 2)).T
        luma, cb, cr = np.moveaxis((levels - black) * [255, 127, 127] / (white - black), 2, 0)
        red, blue = luma + cr * (2 - 2 * of_red), luma + cb * (2 - 2 * of_blue)
        return to_levels(np.dstack([red, (luma - of_red * red - of_blue * blue) / of_green, blue]), 0, 255)

    def _fractions(self, tag: str, default: list[float]) -> np.ndarray:
        terms = np.array(self._tags.valueof(tag, ()), float)
        return terms[::2] / terms[1::2] if terms.size == 2 * len(default) and terms[1::2].all() else np.array(default)


@cache
def _d50_lab_to_srgb() -> ImageCms.ImageCmsTransform:
    return ImageCms.buildTransform(ImageCms.createProfile("LAB"), ImageCms.createProfile("sRGB"), "LAB", "RGB")
