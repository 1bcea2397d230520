"""Which files have moved."""

import os
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from ..storage.aside import is_aside
from ..udfs.names import path_to_text, text_to_path
from ..work.ahead import read_ahead
from .entry import Content, Entry
from .files import Listing
from .stored_files import Stored

_HASHED_AT_ONCE = 16


def find_relinked(stored: dict[str, Stored], listing: Listing) -> dict[str, Entry]:
    """Files whose folder has moved and left a link behind, by their old paths. The entries differ only in path."""

    @cache
    def real(folder: str) -> str:
        return path_to_text(os.path.realpath(text_to_path(folder)))

    new = listing.entries.keys() - stored.keys()
    names, found = {path.rpartition(os.sep)[2] for path in new}, {}
    for path, row in stored.items():
        folder, slash, name = path.rpartition(os.sep)
        if name in names and not row.is_blob and (now := real(folder) + slash + name) in new:
            new.remove(now)
            found[path] = row.at(now)
    return found


def find_moves(changed: list[Entry], stored: dict[str, Stored], listing: Listing) -> dict[str, Entry]:
    """Pair files with the rows of the same content whose own file has gone or changed.

    Gives the entry by the path that its rows have now. A file that was only touched maps to itself.
    """
    sizes, changed_paths = {entry.file_size for entry in changed}, {entry.path for entry in changed}
    vacated: dict[Content, dict[str, None]] = defaultdict(dict)
    alike = (path for path, row in stored.items() if row.file_size in sizes and not row.is_blob)
    left = changed_paths.union(listing.absences.among(path for path in alike if path not in listing.entries))
    for path, row in stored.items():
        # Rows that were set aside may be only some of a raster's tiles. They come back once the file is analysed.
        if path in left and not is_aside(path):
            vacated[row.content()][path] = None
    vacated_sizes = {stored[path].file_size for paths in vacated.values() for path in paths}
    arrived: dict[Content, list[Entry]] = defaultdict(list)
    for entry, content in _with_contents([entry for entry in changed if entry.file_size in vacated_sizes]):
        if content and content in vacated:
            arrived[content].append(entry)

    moves: dict[str, Entry] = {}
    for content, entries in arrived.items():
        moves |= pair_alike(list(vacated[content]), entries)
    return moves


def _with_contents(entries: list[Entry]) -> Iterable[tuple[Entry, Content | None]]:
    if any(entry.virtual for entry in entries):
        return read_ahead(Entry.content, entries, _HASHED_AT_ONCE)
    return ((entry, entry.content()) for entry in entries)


def pair_alike(paths: list[str], entries: list[Entry]) -> dict[str, Entry]:
    """Among copies, those whose paths end most alike pair first, so each keeps its own ids."""
    pairs: dict[str, Entry] = {}
    for depth in range(max(path.count(os.sep) for path in paths) + 1, -1, -1):
        waiting: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for path in reversed(paths):
            if path not in pairs:
                waiting[_ending(path, depth)].append(path)
        unpaired = []
        for entry in entries:
            if candidates := waiting[_ending(entry.path, depth)]:
                pairs[candidates.pop()] = entry
            else:
                unpaired.append(entry)
        entries = unpaired
    return pairs


def _ending(path: str, depth: int) -> tuple[str, ...]:
    return tuple(path.split(os.sep)[::-1][:depth])  # noqa: PTH206
