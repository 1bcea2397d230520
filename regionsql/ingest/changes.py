"""Which files have gone, and which have moved."""

import errno
import os
from collections import defaultdict
from functools import cache

from ..storage.aside import is_aside
from ..udfs.names import path_to_text, text_to_path
from .files import Content, Entry, Listing
from .stored_files import Stored


def is_gone(path: str) -> bool:
    """True only if the file is known not to be there: a folder that we may not read proves nothing."""
    try:
        os.stat(text_to_path(path))  # noqa: PTH116
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError) or error.errno == errno.ENAMETOOLONG
    return False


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
    for path, row in stored.items():
        left = path in changed_paths or (
            row.file_size in sizes and not row.is_blob and path not in listing.entries and is_gone(path)
        )
        # Rows that were set aside may be only some of a raster's tiles. They come back once the file is analysed.
        if left and not is_aside(path):
            vacated[row.content()][path] = None
    vacated_sizes = {stored[path].file_size for paths in vacated.values() for path in paths}
    arrived: dict[Content, list[Entry]] = defaultdict(list)
    for entry in changed:
        if entry.file_size in vacated_sizes and (content := entry.content()) and content in vacated:
            arrived[content].append(entry)

    moves: dict[str, Entry] = {}
    for content, entries in arrived.items():
        moves |= pair_alike(list(vacated[content]), entries)
    return moves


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
