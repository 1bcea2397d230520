"""What EXIF says: which way is up, when, where, and with what camera."""

import re
from contextlib import suppress
from datetime import datetime
from numbers import Real

from PIL import ExifTags, Image

from .direction import Turn

# Writers differ in separators, in padding, and in how much of the time they give.
_DATE = re.compile(
    r"(\d{4})[-:/. ]*(\d\d?)[-:/. ]*(\d\d?)(?:[-:T_ ]*(\d\d?)[-:. ]*(\d\d?)(?:[-:. ]{0,2}(\d\d?))?(?:\.\d+)? *([AP]M)?)?",
    re.IGNORECASE,
)


def tag(image: Image.Image, number: int, directory: int | None = None) -> object:
    try:
        exif = image.getexif()
        return (exif if directory is None else exif.get_ifd(directory)).get(number)
    except Exception:  # Damaged EXIF is common, and does not spoil the pixels.
        return None


def text(value: object) -> str:
    if isinstance(value, bytes):  # Stored with the wrong type.
        value = value.decode("latin-1")
    return value.partition("\0")[0].strip() if isinstance(value, str) else ""


def numbers(value: object) -> tuple[float, ...]:
    """A tag's numbers. One with a zero denominator is NaN."""
    if value is None:
        return ()
    return tuple(float(each) for each in (value if isinstance(value, tuple) else [value]) if isinstance(each, Real))


def upright(image: Image.Image) -> Turn:
    return Turn.to_upright(tag(image, ExifTags.Base.Orientation))


def taken_at(image: Image.Image) -> datetime | None:
    """The capture time on the camera's own clock."""
    for number in (ExifTags.Base.DateTimeOriginal, ExifTags.Base.DateTimeDigitized):
        if written := text(tag(image, number, ExifTags.IFD.Exif) or tag(image, number)):
            with suppress(ValueError):
                return parsed_time(written)
    return None


def parsed_time(written: str) -> datetime:
    found = _DATE.match(written)
    if not found:
        return datetime.strptime(written, "%a %b %d %H:%M:%S %Y")
    year, month, day, hour, minute, second = (int(each or 0) for each in found.groups()[:6])
    if found[7] and hour <= 12:
        hour = hour % 12 + 12 * (found[7].upper() == "PM")
    # Some phones count the hours of a day from 1 to 24, with 24 for the first.
    return datetime(year, month, day, 0 if hour == 24 else hour, minute, 59 if second == 60 else second)


def gps(image: Image.Image) -> tuple[float, float] | None:
    """Longitude and latitude in degrees. None without a fix, which cameras mark as void or fill with zeros."""

    def field(number: int) -> object:
        return tag(image, number, ExifTags.IFD.GPSInfo)

    names = ExifTags.GPS
    if field(names.GPSLongitude) is None:
        return None
    longitude = degrees(numbers(field(names.GPSLongitude)), text(field(names.GPSLongitudeRef)), "E", "W")
    latitude = degrees(numbers(field(names.GPSLatitude)), text(field(names.GPSLatitudeRef)), "N", "S")
    return None if text(field(names.GPSStatus)).upper() == "V" else position(longitude, latitude)


def position(longitude: float, latitude: float) -> tuple[float, float] | None:
    is_fix = (longitude, latitude) != (0, 0) and abs(longitude) <= 180 and abs(latitude) <= 90
    return (longitude, latitude) if is_fix else None


def degrees(parts: tuple[float, ...], side: str, positive: str, negative: str) -> float:
    """From degrees, minutes and seconds; NaN if they or their side are missing."""
    if not 1 <= len(parts) <= 3 or not side.upper().startswith((positive, negative)):
        return float("nan")
    angle = sum(abs(part) / 60**place for place, part in enumerate(parts))
    return -angle if side.upper().startswith(negative) or parts[0] < 0 else angle


def camera(image: Image.Image) -> str | None:
    """Make and model, without the make twice: "NIKON D90", "Apple iPhone 15"."""
    make, model = text(tag(image, ExifTags.Base.Make)), text(tag(image, ExifTags.Base.Model))
    if make and model.lower().startswith(make.split()[0].lower()):
        return model
    return f"{make} {model}".strip() or None
