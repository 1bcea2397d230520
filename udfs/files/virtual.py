"""One file that the system cannot open. It holds all that is needed to read it, so it can go to any worker."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import partial
from typing import BinaryIO, Self

from ..errors import ImageError
from . import archives, outer, tars, zips
from .paths import INSIDE, is_zip, name_of, split_member
from .spans import Blocks, Read, Recent, as_file, check_held, sliced
from .stores import Status

CHANGED = "changed while it was being read"
# A file of up to so many bytes is fetched in one request, ahead of the work on it.
SMALL = 64 * 2**20
# So much of a compressed member is unpacked to see what it is. A decoder refuses most that are too large by that.
_HEAD = 2**18
_HASHED_AT_ONCE = 2**24

# A decoder opens its file several times, and a raster's side files in between.
_blocks, _tiny, _whole = Recent[Blocks](4), Recent[bytes](16), Recent[bytes](1)


def sides_in(version: str) -> str:
    """Their digest, or nothing for a file that has none."""
    return version.partition(" +")[2]


@dataclass(frozen=True)
class VirtualFile:
    """`address` is its own, or its archive's. `place` is where it lies in that, and `sides` are the files named after it."""

    path: str
    size: int
    checksum: str
    place: tuple[int, ...] = ()
    sides: tuple["VirtualFile", ...] = ()
    modified_ns: int = field(default=0, compare=False)
    address: str = field(default="", repr=False, compare=False)
    content: bytes | None = field(default=None, repr=False, compare=False)
    # Whether it is read as a photo, though a world file lies beside it.
    is_photo: bool = False

    def __fspath__(self) -> str:
        return self.path

    @classmethod
    def of(cls, path: str, address: str, status: Status) -> Self:
        return cls(path, status.size, status.checksum, modified_ns=status.modified_ns, address=address)

    @classmethod
    def inside(cls, archive: str, address: str, member: zips.Packed) -> Self:
        path = f"{archive}{INSIDE}/{member.name}"
        return cls(path, member.size, member.checksum, member.place, modified_ns=member.modified_ns, address=address)

    @classmethod
    def all_inside(cls, archive: str, address: str, contents: archives.Contents) -> dict[str, Self]:
        files = (cls.inside(archive, address, member) for member in contents.members.values())
        return {file.path: file for file in files}

    @classmethod
    def now_at(cls, path: str, address: str) -> Self:
        """It raises FileNotFoundError only if the file is known not to be there."""
        archive, name = split_member(path)
        status = outer.status(address)
        if name is None:
            return cls.of(path, address, status)
        members, fault = archives.contents(archive, address, status)
        if name in members:
            return cls.inside(archive, address, members[name])
        raise ImageError(f"its archive {fault}", False) if fault else FileNotFoundError(2, "is not in its archive")

    @classmethod
    def as_stored(cls, path: str, address: str, size: int, version: str) -> Self:
        """With no request, and so with no sides."""
        checksum, *rest = version.split(" ")
        return cls(path, size, checksum, tuple(int(each) for each in rest if each[0] != "+"), address=address)

    @property
    def version(self) -> str:
        """For `images.file_version`: its checksum, its place, and after a + a digest of its sides."""
        sides = repr([(name_of(each.path), each.size, each.checksum) for each in self.sides]).encode()
        digest = [f"+{hashlib.sha256(sides).hexdigest()[:16]}"] if self.sides else []
        return " ".join([self.checksum, *map(str, self.place), *digest])

    @property
    def name(self) -> str:
        return name_of(self.path)

    @property
    def is_streamed(self) -> bool:
        """Whether all that lies before it in its archive must be unpacked to get at it."""
        return len(self.place) > 1 and not self._is_zipped

    @property
    def is_compressed(self) -> bool:
        return zips.Place(*self.place).is_compressed if self._is_zipped else self.is_streamed

    @property
    def _is_zipped(self) -> bool:
        return bool(self.place) and is_zip(split_member(self.path)[0])

    def first_bytes(self, count: int) -> bytes:
        if self._is_zipped:
            archive = partial(outer.read, self.address)
            return zips.first_bytes(archive, zips.Place(*self.place), self.size, self.checksum, count)
        return self._span()(0, count)

    def _span(self) -> Read:
        """For any but a compressed member of a zip file."""
        if not self.place:
            return partial(outer.read, self.address)
        if self._is_zipped:
            return zips.packed_bytes(partial(outer.read, self.address), zips.Place(*self.place), 0)
        archive = tars.content_of(self.address, self.checksum, self.is_compressed)
        return lambda start, length: archive(self.place[0] + start, length)

    def read(self) -> bytes:
        if self.content is not None:
            return self.content
        return (_tiny if self.size <= _HEAD else _whole).get(self, self._read)

    def _read(self) -> bytes:
        check_held(self.size, "that is compressed in an archive" if self.is_compressed else "that is read whole")
        # One byte more shows a file that has grown.
        content = self.first_bytes(self.size + (not self.place)) if self.size else b""
        if len(content) != self.size:
            raise ImageError("is cut short in its archive" if self.place else CHANGED, lasting=False)
        return content

    def fetched(self) -> Self:
        return replace(self, content=self._read())

    def open(self) -> BinaryIO:
        """Only what is read is fetched."""
        if self.content is not None or self.size <= _HEAD:
            return as_file(sliced(self.read()), self.size, self.name)
        return as_file(self._unpacked if self.is_compressed else self._cached(), self.size, self.name)

    def _cached(self) -> Read:
        return _blocks.get(self, lambda: Blocks(self._span(), self.size))

    def _unpacked(self, start: int, length: int) -> bytes:
        is_head = start + length <= _HEAD and self not in _whole
        return (self.first_bytes(start + length) if is_head else self.read())[start : start + length]

    def content_hash(self) -> str:
        if self.content is None and self.size <= SMALL:  # Past the cache, so that many can be read at once.
            return self.fetched().content_hash()
        if self.content is not None or self.is_compressed:
            return hashlib.sha256(self.read()).hexdigest()
        digest, read = hashlib.sha256(), self._span()
        for start in range(0, self.size, _HASHED_AT_ONCE):
            digest.update(read(start, min(_HASHED_AT_ONCE, self.size - start)))
        return digest.hexdigest()

    def has_bytes_of(self, other: Self) -> bool:
        return (self.size, self.checksum) == (other.size, other.checksum)

    def check_unchanged(self) -> None:
        """After it was read in parts."""
        now = self.now_at(self.path, self.address)
        if not now.has_bytes_of(self) or now.place != self.place:
            raise ImageError(CHANGED, lasting=False)
