"""The names that users give to tags and layers."""

import unicodedata
from typing import Any

from ..errors import ArgumentError

MAX_NAME = 200


def checked_name(kind: str, given: Any) -> str:
    name = unicodedata.normalize("NFC", given).strip() if isinstance(given, str) else ""
    if not 0 < len(name) <= MAX_NAME or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
        raise ArgumentError(f"a {kind} is one line of 1 to {MAX_NAME} characters, not {given!r:.60}")
    return name
