"""Fetching files by URL and from archives: only what has changed, and ahead of the work on it."""

from collections.abc import Callable, Iterator, Mapping
from statistics import fmean

from ..errors import ImageError
from ..udfs.files.stores import CONNECTIONS
from ..udfs.files.virtual import SMALL, VirtualFile, sides_in
from ..udfs.imaging.opening import reading_errors
from ..work.ahead import read_ahead
from .entry import Entry
from .files import Listing
from .stored_files import Stored

# About so many bytes wait for the workers, unless that is too few files to keep them busy.
_BYTES_AHEAD, _FEWEST_AHEAD = 2**28, 4


def take_stored_hashes(listing: Listing, stored: Mapping[str, Stored], rescan: bool) -> None:
    """An ETag or a checksum vouches for them. Only new side files are read."""
    unread = []
    for path, entry in listing.entries.items():
        if file := entry.virtual:
            row = None if rescan else stored.get(path)
            version = (row and row.file_version) or ""
            if row and version and VirtualFile.as_stored(path, "", row.file_size, version).has_bytes_of(file):
                entry.content_hash = row.content_hash
            if row and version and sides_in(version) == sides_in(file.version):
                entry.side_hash = row.side_hash
            elif file.sides:
                unread.append(entry)
    for entry, fault in read_ahead(_trying(Entry.read_as), unread, CONNECTIONS) if unread else ():
        if fault:
            listing.unreadable[entry.path] = f"its side files cannot be read: {fault}"
            del listing.entries[entry.path]


def fetched(entries: list[Entry], on_fault: Callable[[Entry, ImageError], None]) -> Iterator[Entry]:
    """Each small one with its bytes and its hash. A worker reads a large one by itself, in parts."""
    if not (sizes := [entry.file_size for entry in entries if _is_fetched(entry)]):
        yield from entries
        return
    readers = min(max(int(_BYTES_AHEAD / (fmean(sizes) + 1)), _FEWEST_AHEAD), CONNECTIONS)
    for entry, fault in read_ahead(_trying(_fetch), entries, readers):
        if fault:
            on_fault(entry, fault)
        else:
            yield entry


def _is_fetched(entry: Entry) -> bool:
    return entry.virtual is not None and entry.file_size <= SMALL


def _fetch(entry: Entry) -> None:
    if entry.virtual and _is_fetched(entry):
        file = entry.virtual.fetched()
        entry.blob, entry.content_hash = file.content, file.content_hash()


def _trying(step: Callable[[Entry], None]) -> Callable[[Entry], ImageError | None]:
    def attempt(entry: Entry) -> ImageError | None:
        try:
            with reading_errors():
                step(entry)
        except ImageError as error:
            return error
        return None

    return attempt
