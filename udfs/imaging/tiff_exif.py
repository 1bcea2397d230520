"""A TIFF's tags as EXIF, also where Pillow cannot open the file."""

from contextlib import suppress
from typing import Any

from PIL import ExifTags, Image
from PIL.TiffImagePlugin import IFDRational
from tifffile import TIFF, TiffPage
from tifffile.tifffile import read_tags

_TEXTS = ("Make", "Model", "DateTimeOriginal", "DateTimeDigitized")
_CHROMATICITIES = ("WhitePoint", "PrimaryChromaticities")


def exif_carrier(page: TiffPage) -> Image.Image:
    """An empty image that has the page's orientation, camera, time, position and colour space, as a photo would."""
    carrier = Image.new("1", (0, 0))
    carrier.info["icc_profile"] = page.tags.valueof(ExifTags.Base.InterColorProfile)
    exif, own = carrier.getexif(), _directory(page, ExifTags.IFD.Exif)
    for name in ("Orientation", *_TEXTS):
        if value := page.tags.valueof(ExifTags.Base[name]) or own.get(name):
            exif[ExifTags.Base[name]] = value
    for name in _CHROMATICITIES:
        exif[ExifTags.Base[name]] = _fractions(page.tags.valueof(ExifTags.Base[name]))
    exif.get_ifd(ExifTags.IFD.Exif).update(
        {ExifTags.Base.ColorSpace: own.get("ColorSpace"), ExifTags.Base.Gamma: _fractions(own.get("Gamma"))}
    )
    with suppress(Exception):  # There is none, or it is damaged. tifffile gives only where this directory lies.
        file = page.parent
        file.filehandle.seek(own["InteroperabilityTag"])
        [found] = read_tags(file.filehandle, file.byteorder, file.tiff.offsetsize, TIFF.IOP_TAGS, maxifds=1)
        exif.get_ifd(ExifTags.IFD.Interop)[ExifTags.Interop.InteropIndex] = found["InteroperabilityIndex"]
    position = exif.get_ifd(ExifTags.IFD.GPSInfo)
    for name, value in _directory(page, ExifTags.IFD.GPSInfo).items():
        if name in ("GPSLatitude", "GPSLongitude"):
            position[ExifTags.GPS[name]] = _fractions(value)
        elif name in ("GPSLatitudeRef", "GPSLongitudeRef", "GPSStatus"):
            position[ExifTags.GPS[name]] = value
    return carrier


def _fractions(terms: object) -> tuple[IFDRational, ...]:
    return tuple(map(IFDRational, terms[::2], terms[1::2])) if isinstance(terms, tuple) else ()


def _directory(page: TiffPage, tag: int) -> dict[str, Any]:
    found = page.tags.valueof(tag)
    return found if isinstance(found, dict) else {}
