"""A library's index on disk, in the user's cache: files that are written once, and then mapped into memory.

A file counts only while it has its seal: an empty file whose name is a hash of that file's path, size and times. So a file that
was cut short, changed or put there by something else is never read. Whatever fails here only costs time.
"""

import hashlib
import mmap
import os
import pickle
import secrets
import shutil
import time
import weakref
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from ..udfs.kernel_cache import source_digest
from ..udfs.user_cache import private_folder
from .chunks import Digests, count_rows

# A smaller table is read from the library as fast.
SAVE_FROM = 10_000
# For all libraries together. The one in use is kept whatever its size, and the others go, least recently used first.
MAX_BYTES = 10 * 10**9
# What is left free on the disk.
SPARE_BYTES = 10**9
_ALIGNMENT, _NAME_LENGTH = 64, 16


class FileState(NamedTuple):
    """Times are in ns. A program can set `modified` back, but not `changed`."""

    inode: int
    size: int
    modified: int
    changed: int

    @property
    def age(self) -> float:
        """In seconds."""
        return (time.time_ns() - self.changed) / 1e9


def file_state(file: str | Path) -> FileState | None:
    try:
        status = os.stat(file)  # noqa: PTH116
    except OSError:
        return None
    return FileState(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def is_worth_saving(digests: Digests) -> bool:
    return count_rows(digests) >= SAVE_FROM


class File:
    """The arrays in `value` are its pages."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            self._status = os.fstat(file.fileno())
            # Nothing writes to the pages, so all processes share them. But numba would compile anew for read-only arrays.
            pages = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
            self._descriptor = os.dup(file.fileno())
        weakref.finalize(self, os.close, self._descriptor)
        head, *arrays = (pages[place] for place in pickle.loads(pages[int.from_bytes(pages[-8:]) : -8]))
        self.value: Any = pickle.loads(head, buffers=arrays)

    @property
    def is_spoilt(self) -> bool:
        """To write to it changes the pages, and to delete it does not."""
        now, then = os.fstat(self._descriptor), self._status
        return now.st_mtime_ns != then.st_mtime_ns or (now.st_ctime_ns != then.st_ctime_ns and now.st_nlink > 0)

    def remove(self) -> None:
        _remove(self.path)


class Saved:
    def __init__(self, library: Path | None) -> None:
        self._library = library and library.resolve()

    @cached_property
    def _folder(self) -> Path | None:
        """Other code may hold other arrays, so it has another folder."""
        root = self._library and private_folder("index")
        return root and root / _hashed(self._library, source_digest())

    @property
    def exists(self) -> bool:
        return bool(self._folder and self._folder.is_dir())

    @property
    def has_room(self) -> bool:
        """An index is never much larger than its library."""
        with suppress(OSError):
            return bool(self._library and self._can_hold(0 if self.exists else self._library.stat().st_size))
        return False

    def _can_hold(self, size: int) -> bool:
        return bool(self._folder and shutil.disk_usage(self._folder.parent).free > size + SPARE_BYTES)

    def read(self, kind: str) -> list[File]:
        found = []
        for path in self.files(f"{kind}.*.bin"):
            with suppress(OSError):
                if _is_sealed(path):
                    found.append(File(path))
                    os.utime(path.parent)
        return found

    def write(self, kind: str, value: Any) -> File | None:
        """The same value, as the pages of a new file."""
        if not (self._library and self._folder):
            return None
        arrays: list[pickle.PickleBuffer] = []
        head = pickle.dumps(value, protocol=5, buffer_callback=arrays.append)
        blocks = [memoryview(head), *(array.raw() for array in arrays)]
        path = self._folder / f"{kind}.{os.getpid()}.{secrets.token_hex(4)}.bin"
        try:
            with suppress(OSError):
                private_folder("index")  # It may have been deleted meanwhile.
                self._tidy(sum(map(len, blocks)))
                if self._can_hold(sum(map(len, blocks))):
                    self._folder.mkdir(0o700, exist_ok=True)
                    (self._folder / "library").write_bytes(os.fsencode(self._library))
                    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                        _dump(blocks, file)
                    _seal(path, file_state(path)).touch(0o600)
                    return File(path)
            return None
        finally:
            if not _is_sealed(path):
                _remove(path)

    def files(self, pattern: str) -> Iterator[Path]:
        return self._folder.glob(pattern) if self._folder else iter(())

    def _tidy(self, needed: int) -> None:
        """Remove the files that do not count, and the folders of libraries that are gone or do not fit."""
        assert self._folder
        for path in self.files("*.bin"):
            if not _is_sealed(path) and not _is_being_written(path):
                with suppress(OSError):
                    os.utime(path)  # A process that has mapped it must not take it for merely deleted.
                _remove(path)
        used = needed + _size(self._folder)
        ours = (marker.parent for marker in self._folder.parent.glob(f"{'[0-9a-f]' * _NAME_LENGTH}/library"))
        others = {folder: file_state(folder) for folder in ours if folder != self._folder}
        for _, folder in sorted(((state.modified, folder) for folder, state in others.items() if state), reverse=True):
            if used + _size(folder) > MAX_BYTES or _is_orphan(folder):
                shutil.rmtree(folder, ignore_errors=True)
            used += _size(folder)


def _dump(blocks: list[memoryview], file: BinaryIO) -> None:
    """Each block, aligned; then a pickle of their places; then where that starts."""
    places = []
    for block in blocks:
        start = file.seek(-file.tell() % _ALIGNMENT, os.SEEK_CUR)
        places.append(slice(start, start + file.write(block)))
    end = file.tell()
    file.write(pickle.dumps(places) + end.to_bytes(8))
    file.flush()
    os.fsync(file.fileno())  # Or a seal could outlast a power cut that the contents did not.


def _hashed(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:_NAME_LENGTH]


def _seal(path: Path, state: FileState | None) -> Path:
    return path.with_suffix(f".{_hashed(path, state)}.seal")


def _is_sealed(path: Path) -> bool:
    return os.path.exists(_seal(path, file_state(path)))  # noqa: PTH110


def _is_being_written(path: Path) -> bool:
    import psutil

    writer = "".join(path.suffixes[:1])[1:]
    is_running = writer.isdecimal() and psutil.pid_exists(int(writer))
    return is_running and not any(path.parent.glob(f"{path.stem}.*.seal"))


def _remove(path: Path) -> None:
    for each in (path, *path.parent.glob(f"{path.stem}.*.seal")):
        with suppress(OSError):
            each.unlink()


def _size(folder: Path) -> int:
    return sum(state.size for state in map(file_state, folder.glob("*")) if state)


def _is_orphan(folder: Path) -> bool:
    with suppress(OSError, ValueError):
        return bool(library := (folder / "library").read_bytes()) and not Path(os.fsdecode(library)).exists()
    return False
