"""The facts in an XMP packet."""

import math
import re
from contextlib import suppress
from datetime import datetime

from ..udfs.imaging.metadata import degrees, parsed_time, position
from .facts import Facts, Keyword, clean, keyword, levels
from .packet import Packet

SUBJECT, HIERARCHY, DIGIKAM_TAGS = "dc:subject", "lr:hierarchicalSubject", "digiKam:TagsList"
REJECTED = -1
# Under these, the programs keep notes of their own, such as darktable|format|cr2.
_INTERNAL = ("darktable", "_Digikam_Internal_Tags_")
_TIMES = ("exif:DateTimeOriginal", "photoshop:DateCreated", "exif:DateTimeDigitized", "xmp:CreateDate")
_ZONE = re.compile(r"(:\d\d(?:\.\d+)?) ?(?:Z|[-+]\d\d:?\d\d)$")
_YEAR_OR_MONTH = re.compile(r"(\d{4})(?:[-:](\d\d))?")
# A program that knows no date may write the first that it can count.
_FIRST_YEAR = 1700
_ANGLE = re.compile(r"([-+\d., ]+?) ?([NSEW]?)", re.IGNORECASE)


def facts_of_xmp(packet: Packet) -> Facts:
    return Facts(
        _keywords(packet),
        _rating(packet),
        _in_default_language(packet, "dc:description"),
        "; ".join(filter(None, map(clean, packet.texts("dc:creator")))) or None,
        _city(packet),
        _in_default_language(packet, "dc:rights"),
        next(filter(None, (time_of(packet.text(name)) for name in _TIMES)), None),
        position(_angle(packet, "Longitude", "E", "W"), _angle(packet, "Latitude", "N", "S")),
    )


def _keywords(packet: Packet) -> tuple[Keyword, ...] | None:
    flat = packet.texts(SUBJECT)
    whole = set(flat)  # So AC/DC stays one keyword.
    found = [
        *map(keyword, flat),
        *map(keyword, packet.texts(HIERARCHY)),
        *(keyword(each, "|" if each in whole else "/") for each in packet.texts(DIGIKAM_TAGS)),
    ]
    internal = {each for each in found if len(each) > 1 and each[0] in _INTERNAL}
    notes = {(level,) for level in levels(internal)}  # Their levels are among the flat keywords too.
    own = {keyword(each) for each in packet.texts(HIERARCHY)}
    kept = tuple(each for each in found if each and each not in internal and (each in own or each not in notes))
    return kept if kept or (packet.holder(SUBJECT) and not internal) else None


def _rating(packet: Packet) -> int | None:
    stars = None
    with suppress(ValueError):
        if REJECTED <= (number := float(packet.text("xmp:Rating"))) <= 5:
            stars = math.floor(number + 0.5)
    is_flagged = packet.text("digiKam:PickLabel") == "1" or packet.text("xmpDM:pick") == "-1"
    return REJECTED if is_flagged and not stars else stars


def _in_default_language(packet: Packet, name: str) -> str | None:
    items = sorted(packet.items(name), key=lambda item: item.attributes.get("xml:lang", "").lower() != "x-default")
    return next(filter(None, (clean(item.text()) for item in items)), None)


def _city(packet: Packet) -> str | None:
    places = [*packet.items("Iptc4xmpExt:LocationShown"), *packet.items("Iptc4xmpExt:LocationCreated")]
    fields = (node.property("Iptc4xmpExt:City") for place in places for node in (place, *place.children))
    cities = (*packet.texts("photoshop:City"), *(each.text() for each in fields if each))
    return next(filter(None, map(clean, cities)), None)


def time_of(written: str) -> datetime | None:
    """On the clock of the place, as EXIF's is. A year or a month stands for its first day."""
    with suppress(ValueError):
        if part := _YEAR_OR_MONTH.fullmatch(written):
            time = datetime(int(part[1]), int(part[2] or 1), 1)
        else:
            time = parsed_time(_ZONE.sub(r"\1", written))
        return time if time.year >= _FIRST_YEAR else None
    return None


def _angle(packet: Packet, axis: str, positive: str, negative: str) -> float:
    """From 48,51.2N or 48,51,12N, as the standard has it, or from plain degrees. NaN if there is none."""
    if found := _ANGLE.fullmatch(packet.text(f"exif:GPS{axis}")[:80]):
        side = found[2] or packet.text(f"exif:GPS{axis}Ref")
        with suppress(ValueError):
            parts = tuple(map(float, found[1].split(",")))
            if all(0 <= part <= 60 for part in parts[1:]) and (side or len(parts) == 1):
                return degrees(parts, side or positive, positive, negative)
    return math.nan
