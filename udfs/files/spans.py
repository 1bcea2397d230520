"""Making a file of anything that can read a span of bytes, with few requests and little memory."""

import io
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, BinaryIO, Generic, TypeVar, cast

from ..errors import ImageError

# From a start and a length to those bytes, or fewer at the end.
Read = Callable[[int, int], bytes]
Thing = TypeVar("Thing")

# What cannot be read from its middle is held in memory whole, up to so many bytes.
MOST_HELD = 10**9
_BLOCK, _LONGEST_RUN, _BLOCKS_KEPT = 2**16, 128, 512
_PIECE, _PIECES_KEPT = 2**20, 128


class NoRanges(Exception):
    """A server gives only whole files."""


def check_held(size: int, why: str) -> None:
    if size > MOST_HELD:
        raise ImageError(f"is over the limit of {MOST_HELD:,} bytes for a file {why}")


class _Spanned(io.RawIOBase):
    def __init__(self, read: Read, size: int, name: str) -> None:
        self._read, self._size, self._at, self.name = read, size, 0, name

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._at = max(offset + (0, self._at, self._size)[whence], 0)
        return self._at

    def readinto(self, buffer: Any) -> int:
        content = self._take(len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def readall(self) -> bytes:
        check_held(self._size - self._at, "that is not a plain local one, unless it is a raster")
        return self._take(self._size)

    def _take(self, count: int) -> bytes:
        content = self._read(self._at, count) if (count := min(count, self._size - self._at)) > 0 else b""
        self._at += len(content)
        return content


def as_file(read: Read, size: int, name: str = "") -> BinaryIO:
    return cast(BinaryIO, io.BufferedReader(_Spanned(read, size, name)))


def sliced(content: bytes) -> Read:
    return lambda start, length: content[start : start + length]


def _cut(pieces: list[bytes], size: int, start: int, length: int) -> bytes:
    """`pieces` are those of that size which the span meets."""
    return b"".join(pieces)[start % size : start % size + length]


class Blocks:
    """Keeps what was read lately. While reading goes on where it ended, each request asks for twice as much."""

    def __init__(self, read: Read, size: int) -> None:
        self._read, self._size, self._lock = read, size, threading.Lock()
        self._kept: OrderedDict[int, bytes] = OrderedDict()
        self._run, self._next = 1, -1

    def __call__(self, start: int, length: int) -> bytes:
        if length > _LONGEST_RUN * _BLOCK:
            return self._read(start, length)
        end = -(-(start + length) // _BLOCK)
        with self._lock:
            return _cut([self._block(number, end) for number in range(start // _BLOCK, end)], _BLOCK, start, length)

    def _block(self, number: int, end: int) -> bytes:
        if number not in self._kept:
            goes_on = self._next <= number <= self._next + self._run
            self._run = min(2 * self._run, _LONGEST_RUN) if goes_on else 1
            wanted = range(number, max(end, number + self._run))
            self._next = next((each for each in wanted if each in self._kept), wanted.stop)
            content = self._read(number * _BLOCK, min(self._next * _BLOCK, self._size) - number * _BLOCK)
            for at in range(0, max(len(content), 1), _BLOCK):
                self._kept[number + at // _BLOCK] = content[at : at + _BLOCK]
        self._kept.move_to_end(number)
        while len(self._kept) > _BLOCKS_KEPT:
            self._kept.popitem(last=False)
        return self._kept[number]


class Replayed:
    """A compressed stream, which only goes forward. Its last pieces are kept, since threads ask a little out of order."""

    def __init__(self, start_over: Callable[[], BinaryIO]) -> None:
        self._start_over, self._lock = start_over, threading.Lock()
        self._stream: BinaryIO | None = None
        self._kept: dict[int, bytes] = {}
        self._next = 0

    def __call__(self, start: int, length: int) -> bytes:
        numbers = range(start // _PIECE, -(-(start + length) // _PIECE))
        with self._lock:
            return _cut(list(map(self._piece, numbers)), _PIECE, start, length)

    def _piece(self, number: int) -> bytes:
        if number in self._kept:
            return self._kept[number]
        stream, self._stream = self._stream, None  # After a fault it is of no more use.
        if stream is None or number < self._next:
            stream, self._kept, self._next = self._start_over(), {}, 0
        while self._next <= number:
            self._kept[self._next] = stream.read(_PIECE)
            self._kept.pop(self._next - _PIECES_KEPT, None)
            self._next += 1
        self._stream = stream
        return self._kept[number]


class _Once(Generic[Thing]):
    def __init__(self) -> None:
        self._lock, self._made = threading.Lock(), list[Thing]()

    def get(self, make: Callable[[], Thing]) -> Thing:
        with self._lock:
            self._made = self._made or [make()]
            return self._made[0]


class Recent(Generic[Thing]):
    """The few things that were used last, each made once. They are let go after a while with no use."""

    _all: "list[Recent[Any]]" = []  # noqa: RUF012
    SECONDS = 30.0

    def __init__(self, most: int) -> None:
        self._most, self._lock, self._is_used = most, threading.Lock(), False
        self._kept: dict[Hashable, _Once[Thing]] = {}
        self._timer: threading.Timer | None = None
        self._all.append(self)

    def __contains__(self, key: Hashable) -> bool:
        return key in self._kept

    def get(self, key: Hashable, make: Callable[[], Thing]) -> Thing:
        with self._lock:
            once = self._kept.pop(key, None) or _Once()
            self._kept[key], self._is_used = once, True
            if len(self._kept) > self._most:
                del self._kept[next(iter(self._kept))]
            if not self._timer:
                self._look_later()
        return once.get(make)

    def _look_later(self) -> None:
        self._timer = threading.Timer(self.SECONDS, self._look)
        self._timer.daemon = True
        self._timer.start()

    def _look(self) -> None:
        with self._lock:
            if self._is_used:
                self._look_later()
            else:
                self._kept, self._timer = {}, None
            self._is_used = False

    @classmethod
    def forget_all(cls) -> None:
        for each in cls._all:
            with each._lock:
                each._kept = {}
