"""Users' words in a picture."""

import unicodedata
from contextlib import suppress
from functools import cache

from PIL import ImageFont

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont
_LONGEST_CLASS = 60


def title(name: object, score: float | None) -> str:
    """A class and how sure it is. Either may be absent."""
    text = "" if name is None else one_line(str(name))
    short = text[:_LONGEST_CLASS] + "…" * (len(text) > _LONGEST_CLASS)
    return short if score is None else f"{short} {score:.2f}".strip()


def one_line(text: str) -> str:
    """Accents are composed, since a font may have a letter with its accent and not the accent alone."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def font_for(text: str) -> Font:
    return _font(text.isascii())


@cache
def _font(is_ascii: bool) -> Font:
    """Pillow's own font has no accents."""
    for name in () if is_ascii else ("DejaVuSans.ttf", "Arial Unicode.ttf", "arial.ttf"):
        with suppress(OSError):
            return ImageFont.truetype(name, 12)
    return ImageFont.load_default(13)
