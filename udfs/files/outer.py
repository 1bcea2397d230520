"""A file that lies in no archive, on this machine or in a store. Each function takes its address."""

import stat
from functools import partial
from pathlib import Path
from typing import BinaryIO

from ..names import text_to_path
from . import stores
from .paths import is_url
from .retries import forget_outages
from .spans import Blocks, NoRanges, Recent, as_file
from .stores import Status

_given_whole = Recent[bytes](2)


def start_afresh() -> None:
    """Before a listing: files may have changed, stores come back, and keys been set."""
    Recent.forget_all()
    forget_outages()
    stores.forget_connections()


def status(address: str) -> Status:
    if is_url(address):
        return stores.status(address)
    found = Path(text_to_path(address)).stat()
    checksum = f"{found.st_size}-{found.st_mtime_ns}"
    return Status(found.st_size, found.st_mtime_ns, checksum, is_folder=stat.S_ISDIR(found.st_mode))


def read(address: str, start: int, length: int) -> bytes:
    if not is_url(address):
        with Path(text_to_path(address)).open("rb") as file:
            file.seek(start)
            return file.read(length)
    if address not in _given_whole:
        try:
            return stores.read(address, start, length)
        except NoRanges:
            pass
    return _given_whole.get(address, partial(stores.read_whole, address))[start : start + length]


def opened(address: str, size: int) -> BinaryIO:
    """It holds nothing open."""
    span = partial(read, address)
    return as_file(Blocks(span, size) if is_url(address) else span, size)
