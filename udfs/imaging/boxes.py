"""The boxes that HEIF, AVIF, JPEG 2000, JPEG XL and Canon's CR3 are made of (ISO/IEC 14496-12)."""

from collections.abc import Iterator
from typing import Protocol


class Sliceable(Protocol):
    """Bytes in memory, or a file that reads only the slices that are taken."""

    def __len__(self) -> int: ...

    def __getitem__(self, span: slice, /) -> bytes | memoryview: ...


def box_spans(content: Sliceable) -> Iterator[tuple[bytes, int, int]]:
    """Each box's name, and where its body starts and claims to end. Stops at anything that is not a box."""
    at = 0
    while at + 8 <= len(content):
        size, name, body = int.from_bytes(content[at : at + 4]), bytes(content[at + 4 : at + 8]), at + 8
        if size == 1:
            size, body = int.from_bytes(content[body : body + 8]), body + 8
        end = at + size if size else len(content)
        if end < body or not name.replace(b" ", b"").isalnum():
            return
        yield name, body, end
        at = end


def boxes(content: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    return ((name, content[start:end]) for name, start, end in box_spans(content))


def find_box(content: memoryview, wanted: bytes) -> memoryview:
    """The body of the first such box, which is empty if there is none."""
    return next((body for name, body in boxes(content) if name == wanted), content[:0])
