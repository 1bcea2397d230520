"""A TIFF's tags as EXIF, also where Pillow cannot open the file."""

from PIL import ExifTags, Image
from PIL.TiffImagePlugin import IFDRational
from tifffile import TiffPage

_TEXTS = ("Make", "Model", "DateTimeOriginal", "DateTimeDigitized")


def exif_carrier(page: TiffPage) -> Image.Image:
    """An empty image that has the page's orientation, camera, time and position, for `metadata` to read."""
    carrier = Image.new("1", (0, 0))
    exif = carrier.getexif()
    for name in ("Orientation", *_TEXTS):
        if value := page.tags.valueof(ExifTags.Base[name]) or _directory(page, ExifTags.IFD.Exif).get(name):
            exif[ExifTags.Base[name]] = value
    position = exif.get_ifd(ExifTags.IFD.GPSInfo)
    for name, value in _directory(page, ExifTags.IFD.GPSInfo).items():
        if name in ("GPSLatitude", "GPSLongitude") and isinstance(value, tuple):
            position[ExifTags.GPS[name]] = tuple(map(IFDRational, value[::2], value[1::2]))
        elif name in ("GPSLatitudeRef", "GPSLongitudeRef", "GPSStatus"):
            position[ExifTags.GPS[name]] = value
    return carrier


def _directory(page: TiffPage, tag: int) -> dict[str, object]:
    found = page.tags.valueof(tag)
    return found if isinstance(found, dict) else {}
