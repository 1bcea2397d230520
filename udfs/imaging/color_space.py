"""Which colour space a file names."""

import struct

from PIL import Image
from PIL.ExifTags import IFD, Base, Interop

from .metadata import numbers, tag, text
from .modes import is_usable
from .signals import ADOBE_RGB, HLG, PQ, SRGB, Signals, from_codes, from_measures


def named_space(image: Image.Image) -> bytes | Signals:
    """An ICC profile, else the numbers that the format's opener put in `info["signals"]`, else what EXIF says."""
    profile = image.info.get("icc_profile")
    if isinstance(profile, bytes) and is_usable(profile):
        return _hdr_signals(profile) or profile
    return image.info.get("signals") or _exif_signals(image) or SRGB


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
