"""The other files that an Erdas file names: those of its pixels, of its overviews, and the one that it belongs to.

GDAL joins such a name to the file's folder, and takes `..` off as text. So a name may climb to one of its network paths.
"""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from ..errors import ImageError
from ..files.virtual import VirtualFile
from ..values import Source
from .formats import ERDAS_START
from .opening import binary_file, head_of

# A node of the file's tree: where its next sibling, its first child and its data are, the size of those, and its name.
_NODE = struct.Struct("<I8xIII64s")
_WITH_NAMES = (b"externalrasterdms", b"rrdnameslist", b"dependentfile")
_LEADS_AWAY = re.compile(rb"\.\.[/\\]|vsi\w*[/\\?]", re.IGNORECASE)
_MOST_BYTES, _LONGEST_NAME = 2**16, 2**11


def is_erdas(head: bytes) -> bool:
    """As loosely as GDAL judges."""
    return head.upper().startswith(ERDAS_START.rstrip(b"\0"))


def check_names(source: Source) -> None:
    """Also those in the Erdas files that it names."""
    pending, seen = [source], set[Path]()
    while pending:
        with binary_file(each := pending.pop()) as file:
            names = set(_names(file))
        if far := next(filter(_LEADS_AWAY.search, names), None):
            raise ImageError(f"names {far.decode(errors='replace'):.200}, which is not a local file in its folder")
        if not isinstance(each, bytes | VirtualFile):
            found = {file for file in _files_named(Path(each), names) if file not in seen}
            seen |= found
            pending += (file for file in found if is_erdas(head_of(file)))


def _names(file: BinaryIO) -> Iterator[bytes]:
    """Every string in the nodes that hold names, since the file itself defines their layout."""

    def read(start: int, length: int) -> bytes:
        file.seek(start)
        return file.read(length).ljust(length, b"\0")

    header = int.from_bytes(read(len(ERDAS_START), 4), "little")
    pending, seen = [int.from_bytes(read(header + 8, 4), "little")], {0}
    while pending:
        if (start := pending.pop()) not in seen:
            seen.add(start)
            sibling, child, data, size, name = _NODE.unpack(read(start, _NODE.size))
            pending += sibling, child
            if name.lower().startswith(_WITH_NAMES):
                if size > _MOST_BYTES:
                    raise ImageError("has a damaged list of the files that belong to it")
                yield from read(data, size).split(b"\0")


def _files_named(path: Path, names: set[bytes]) -> Iterator[Path]:
    """A name has a layer's after it, and may have bytes of a number before it. GDAL also tries the file's own name."""
    tails = {name[start:].partition(b"(:")[0] for name in names for start in range(len(name))[-_LONGEST_NAME:]}
    for name in (path.with_suffix(".rrd").name, *(tail.decode(errors="surrogateescape") for tail in tails)):
        with suppress(OSError, ValueError):
            if (file := Path(f"{path.parent}/{name}")).is_file():
                yield file
