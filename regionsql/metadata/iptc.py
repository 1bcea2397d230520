"""The facts in IPTC's older records (IIM 4.2), which lie bare or among Photoshop's resources."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from .facts import Facts, clean, keyword
from .xmp import time_of

_CHARACTER_SET = 1, 90
_KEYWORDS, _DATE, _TIME, _BY_LINE, _CITY, _COPYRIGHT, _CAPTION = 25, 55, 60, 80, 90, 116, 120
_RECORD_MARK, _RESOURCE_MARK, _IPTC_RESOURCE = b"\x1c", b"8BIM", b"\x04\x04"
# By the last byte of the escape sequence, in ISO 2022, that names the upper half of such a set.
_ISO_8859 = {b"B": 2, b"C": 3, b"D": 4, b"L": 5, b"G": 6, b"F": 7, b"H": 8, b"M": 9, b"b": 15}


def facts_of_iptc(block: bytes) -> Facts:
    fields = defaultdict(list)
    for key, value in _records(_among_resources(block) if block.startswith(_RESOURCE_MARK) else block):
        fields[key].append(value)
    declared = b"".join(fields[_CHARACTER_SET])

    def texts(number: int) -> list[str]:
        return [text for value in fields[2, number] if (text := clean(_decoded(value, declared)))]

    def text(number: int) -> str | None:
        return "; ".join(texts(number)) or None

    keywords = tuple(filter(None, map(keyword, texts(_KEYWORDS))))
    return Facts(
        keywords or None,
        caption=text(_CAPTION),
        creator=text(_BY_LINE),
        city=text(_CITY),
        rights=text(_COPYRIGHT),
        taken_at=time_of(_iso_time(text(_DATE) or "", text(_TIME) or "")),
    )


def _iso_time(date: str, time: str) -> str:
    """Zeros stand for a day or a month that is not known."""
    day = "-".join(part for part in (date[:4], date[4:6], date[6:8]) if part != "00")
    return f"{day}T{time[:6]}" if time and day.count("-") == 2 else day


def _among_resources(block: bytes) -> bytes:
    at = 0
    while block.startswith(_RESOURCE_MARK, at) and at + 6 < len(block):
        size_at = at + 6 + (block[at + 6] + 2) // 2 * 2  # Past its name, which is padded to an even length.
        size = int.from_bytes(block[size_at : size_at + 4])
        if block.startswith(_IPTC_RESOURCE, at + 4):
            return block[size_at + 4 : size_at + 4 + size]
        at = size_at + 4 + size + size % 2
    return b""


def _records(block: bytes) -> Iterator[tuple[tuple[int, int], bytes]]:
    at = 0
    while block.startswith(_RECORD_MARK, at) and at + 5 <= len(block):
        key, size, at = (block[at + 1], block[at + 2]), int.from_bytes(block[at + 3 : at + 5]), at + 5
        if size & 0x8000:  # The rest is the length of the real size.
            size, at = int.from_bytes(block[at : at + (size & 0x7FFF)]), at + (size & 0x7FFF)
        yield key, block[at : at + size]
        at += size


def _decoded(value: bytes, declared: bytes) -> str:
    """Where no set is named, the Metadata Working Group's rule holds: UTF-8 if it is valid, else Windows' Latin."""
    if declared.startswith((b"\x1b%G", b"\x1b%/")):
        return value.decode(errors="ignore")  # A field's limit may cut a character in two.
    if declared[-2:-1] in (b"-", b".", b"/") and declared[-1:] in _ISO_8859:
        return value.decode(f"iso8859-{_ISO_8859[declared[-1:]]}", "replace")
    with suppress(UnicodeError):
        return value.decode("iso2022_jp" if b"\x1b$" in value else "utf-8")
    return value.decode("cp1252", "replace")
