"""What is the same for every library is worked out once for a user, and kept in their cache.

An entry is one file, named by a digest of all that it depends on. It appears whole, by a rename, and starts with a
checksum, so one that is torn or was copied from another name is made anew. No entry is ever needed.
"""

import hashlib
import os
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ..user_cache import private_folder

MAX_BYTES = 64 << 20
MAX_ENTRIES = 4000
_CHECKSUM_BYTES = 4


def kept(key: tuple[object, ...], make: Callable[[], bytes]) -> bytes:
    if (folder := private_folder("words")) is None:
        return make()
    file = folder / hashlib.sha256(ascii(key).encode()).hexdigest()
    with suppress(OSError), file.open("rb") as entry:
        checksum, content = entry.read(_CHECKSUM_BYTES), entry.read()
        if checksum == _checksum(file, content):
            os.utime(file)
            return content
    content = make()
    with suppress(OSError):
        _drop_least_used(folder, MAX_BYTES - len(content))
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as draft:
            draft.write(_checksum(file, content) + content)
        Path(draft.name).replace(file)
    return content


def _checksum(file: Path, content: bytes) -> bytes:
    return zlib.crc32(content, zlib.crc32(file.name.encode())).to_bytes(_CHECKSUM_BYTES)


def _drop_least_used(folder: Path, room: int) -> None:
    """To make way for one more. A draft that a kill has left ages out like any entry."""
    entries = []
    for entry in os.scandir(folder):
        with suppress(FileNotFoundError):  # Another process has renamed or dropped it.
            entries.append((entry.stat().st_mtime_ns, entry.stat().st_size, entry.name))
    for count, (_, size, name) in enumerate(sorted(entries, reverse=True), 1):
        room -= size
        if room < 0 or count >= MAX_ENTRIES:
            (folder / name).unlink(missing_ok=True)
