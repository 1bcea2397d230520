"""Camera RAW files, read by the preview that the camera put in them."""

from contextlib import suppress
from pathlib import PurePath
from typing import BinaryIO

from PIL.ExifTags import Base
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from .formats import RAW_SIGNATURE, RAW_SUFFIXES, TIFF_SIGNATURE

# A colour filter array, and DNG's linear raw.
_SENSOR_PHOTOMETRICS = (32803, 34892)
# Sony, Epson, Samsung (two), Nikon, Kodak and Pentax.
_SENSOR_COMPRESSIONS = (32767, 32769, 32770, 32772, 34713, 65000, 65535)


def is_camera_raw(file: BinaryIO) -> bool:
    """Most raw files start as TIFFs do, and differ in that one of their directories holds a sensor's data."""
    file.seek(0)
    head = file.read(32)
    if RAW_SIGNATURE.match(head):
        return True
    if not TIFF_SIGNATURE.match(head):
        return False
    with suppress(Exception):  # The TIFF reader says what is wrong with a damaged file.
        first = _directory(file, head, ImageFileDirectory_v2(head[:8]).next)
        if Base.DNGVersion in first:
            return True
        if Base.Make in first and PurePath(getattr(file, "name", "")).suffix.lower() in RAW_SUFFIXES:
            return True
        below = first.get(Base.SubIFDs, ())
        offsets = below[:8] if isinstance(below, tuple) else [below]
        return _holds_sensor_data(first) or any(_holds_sensor_data(_directory(file, head, at)) for at in offsets)
    return False


def _directory(file: BinaryIO, head: bytes, offset: int) -> ImageFileDirectory_v2:
    directory = ImageFileDirectory_v2(head[:8])
    file.seek(offset)
    directory.load(file)
    return directory


def _holds_sensor_data(directory: ImageFileDirectory_v2) -> bool:
    return (
        directory.get(Base.PhotometricInterpretation) in _SENSOR_PHOTOMETRICS
        or directory.get(Base.Compression) in _SENSOR_COMPRESSIONS
    )
