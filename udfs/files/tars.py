"""The members of a tar file, which has no index: to list it is to step through all its headers."""

import bz2
import gzip
import lzma
import tarfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO

from ..errors import ImageError
from ..names import path_to_text
from . import outer
from .spans import Read, Recent, Replayed
from .zips import Packed

# By a file's first bytes, since a download is often unpacked on its way and keeps its name.
_COMPRESSIONS: dict[bytes, Callable[[BinaryIO], Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7z": lzma.open,
}
_streams = Recent[Replayed](2)


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except (tarfile.TarError, EOFError, zlib.error, lzma.LZMAError, OSError) as error:
        if getattr(error, "errno", None):
            raise
        raise ImageError(f"is a damaged or incomplete tar file: {error}", lasting=False) from None


def _plain(file: BinaryIO) -> BinaryIO:
    """The same file, unless it is compressed."""
    unpack = _COMPRESSIONS.get(file.read(3))
    file.seek(0)
    return unpack(file) if unpack else file


def members(file: BinaryIO, checksum: str) -> Iterator[Packed]:
    """A place is an offset, and a 1 after it in a compressed archive. Each has the `checksum` of the whole."""
    found: dict[str, Packed] = {}
    with _as_damage(), tarfile.open(fileobj=(plain := _plain(file)), mode="r:", encoding="utf-8") as archive:
        for each in archive:
            name, modified_ns = path_to_text(each.name), int(min(max(each.mtime, 0), 2**33)) * 10**9
            if each.isreg() and not each.issparse():
                place = (each.offset_data, 1) if plain is not file else (each.offset_data,)
                found[each.name] = Packed(name, each.size, modified_ns, checksum, place)
                yield found[each.name]
            elif each.islnk() and each.linkname in found:
                yield found[each.linkname]._replace(name=name)
        # tarfile takes a damaged header, or the end of the file, for the end of the archive.
        if plain.tell() != archive.offset + tarfile.BLOCKSIZE or any(plain.read(tarfile.BLOCKSIZE)):
            raise tarfile.ReadError("it has no end")


def content_of(address: str, checksum: str, is_compressed: bool) -> Read:
    """Of the whole archive, unpacked."""
    if not is_compressed:
        return partial(outer.read, address)
    stream = _streams.get(
        (address, checksum), lambda: Replayed(lambda: _plain(outer.opened(address, outer.status(address).size)))
    )

    def read(start: int, length: int) -> bytes:
        with _as_damage():
            return stream(start, length)

    return read
