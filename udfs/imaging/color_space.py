"""Which colour space a file names."""

import io
import struct

import numpy as np
from PIL import Image, ImageCms
from PIL.ExifTags import IFD, Base, Interop

from .metadata import numbers, tag, text
from .modes import is_usable, to_srgb
from .signals import ADOBE_RGB, HLG, LINEAR, PQ, SRGB, Signals, from_codes, from_measures, signalled_to_srgb

_D50 = (0.3457, 0.3585)


def named_space(image: Image.Image) -> bytes | Signals:
    """An ICC profile, else the numbers that the format's opener put in `info["signals"]`, else what EXIF says."""
    profile = image.info.get("icc_profile")
    if isinstance(profile, bytes) and is_usable(profile):
        return _hdr_signals(profile) or profile
    return image.info.get("signals") or _exif_signals(image) or SRGB


def in_srgb(color: Image.Image, space: bytes | Signals | None) -> Image.Image:
    color = to_srgb(color, space)
    if isinstance(space, Signals) and space != SRGB:
        return Image.fromarray(signalled_to_srgb(np.asarray(color), space))
    return color


def as_signals(space: bytes | Signals | None) -> Signals | None:
    """The space by its numbers. None for a profile that is more than three primaries, or grey, and a simple curve."""
    if not isinstance(space, bytes):
        return space
    is_grey = space[16:20] == b"GRAY"
    profile = ImageCms.ImageCmsProfile(io.BytesIO(space)).profile
    colorants = (profile.red_colorant, profile.green_colorant, profile.blue_colorant)
    if not is_grey and not all(colorants):
        return None
    # A profile gives its primaries as they look under D50.
    primaries = SRGB.primaries if is_grey else (*_D50, *(value for each in colorants if each for value in each[1][:2]))
    greys = np.array([[[55] * 3, [128] * 3]], np.uint8)
    shown = np.asarray(to_srgb(Image.fromarray(greys).convert("L" if is_grey else "RGB"), space), int)
    curves = (
        Signals(primaries, LINEAR),
        Signals(primaries),
        Signals(primaries, gamma=2.2),
        Signals(primaries, gamma=1.8),
    )
    return next((each for each in curves if np.abs(signalled_to_srgb(greys, each) - shown).max() <= 2), None)


def _hdr_signals(profile: bytes) -> Signals | None:
    """An HDR profile names its space in a cicp tag. Its curves are only a stand-in, dim or clipped."""
    table = profile[132 : 132 + 12 * int.from_bytes(profile[128:132])]
    for name, start, _ in struct.iter_unpack(">4sII", table[: len(table) // 12 * 12]):
        if name == b"cicp" and len(codes := profile[start + 8 : start + 10]) == 2 and codes[1] in (PQ, HLG):
            return from_codes(codes[0], codes[1])
    return None


def _exif_signals(image: Image.Image) -> Signals | None:
    space = tag(image, Base.ColorSpace, IFD.Exif)
    if space == 1 or image.mode == "CMYK":
        return None
    # DCF's way is "uncalibrated" with the index R03. Some cameras write 2, which is not in the standard.
    if space == 2 or text(tag(image, Interop.InteropIndex, IFD.Interop)) == "R03":
        return ADOBE_RGB
    primaries = numbers(tag(image, Base.PrimaryChromaticities))
    white = numbers(tag(image, Base.WhitePoint)) or SRGB.primaries[:2]
    gamma = numbers(tag(image, Base.Gamma, IFD.Exif))
    return from_measures((*white, *primaries), gamma[0] if gamma else None)
