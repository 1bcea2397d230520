"""The facts in the JSON file that Google Takeout puts beside a photo."""

import json
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from ..errors import ImageError
from ..udfs.imaging.metadata import position
from .facts import Facts, clean, first_said

_EPOCH = datetime(1970, 1, 1)
# The first is what the user may have corrected.
_PLACES = ("geoData", "geoDataExif")
_NOT_A_VALUE = (KeyError, TypeError, ValueError, OverflowError)


def facts_of_takeout(content: bytes) -> Facts:
    """Another program's JSON says nothing."""
    try:
        record = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ImageError(f"is not valid JSON: {error}" if content.strip() else "is empty") from None
    if not isinstance(record, dict) or record.keys().isdisjoint(("photoTakenTime", *_PLACES)):
        return Facts()
    caption = clean(text) if isinstance(text := record.get("description"), str) else None
    places = (Facts(gps=_position(record.get(name))) for name in _PLACES)
    return first_said([Facts(caption=caption or None, taken_at=_taken_at(record)), *places])


def _taken_at(record: dict[str, Any]) -> datetime | None:
    """In UTC, since it names no zone. Its `creationTime` is only when the photo was uploaded."""
    with suppress(*_NOT_A_VALUE):
        if seconds := float(record["photoTakenTime"]["timestamp"]):
            return _EPOCH + timedelta(seconds=seconds)
    return None


def _position(place: Any) -> tuple[float, float] | None:
    with suppress(*_NOT_A_VALUE):
        return position(float(place["longitude"]), float(place["latitude"]))
    return None
