"""What an ingest with no source goes over: all that was given before, and no more of a folder than was given of it."""

import os

from duckdb import DuckDBPyConnection

from ..errors import ArgumentError
from ..pixels.allowed import NOT_ALLOWED, Allowed
from ..storage.aside import is_aside
from ..udfs.files.paths import is_url, is_virtual
from ..udfs.names import text_to_path
from .absence import is_gone
from .files import nearest_among, resolve, walk
from .folders import Folders, holders_of, parent
from .report import Report
from .stored_files import stored_files
from .virtual_walk import as_root


def known_sources(connection: DuckDBPyConnection, report: Report) -> list[str | os.PathLike[str]]:
    folders, allowed = Folders(connection), Allowed(connection)
    files = [path for path, row in stored_files(connection).items() if not (row.is_blob or is_aside(path))]
    homes = {folder: folders.holding(folder) or folder for folder in set(map(parent, files))}
    whole = {source for source, is_whole in folders.given.items() if is_whole}
    known = set(files)
    for folder in sorted(set(homes.values()) - folders.given.keys()):
        if not is_virtual(folder) and _was_given_whole(folder, known, folders):
            whole.add(folder)
        elif not is_virtual(folder):
            report.warn(
                folder, "was looked at only for the files that the library has. Name it once, to take all in it"
            )
    for source in sorted(whole):
        if source not in allowed:
            report.errors[source] = NOT_ALLOWED
    holders = holders_of(files)
    sources = [each for each in sorted(whole) if each in allowed and (is_url(each) or _is_worth_a_look(each, holders))]
    left = {folder for folder in homes if not nearest_among(whole, folder)}
    sources += (path for path in files if parent(path) in left and not is_url(path))
    if not sources and not report.errors:
        raise ArgumentError("this library knows no folder to go over: name one")
    return [each if is_virtual(each) else text_to_path(each) for each in sources]


def _was_given_whole(folder: str, known: set[str], folders: Folders) -> bool:
    """An older format does not tell a folder that was ingested from that of a few named files, which may be a home."""
    found = walk([text_to_path(folder)], known, exclusions=folders.exclusions()).entries
    return 2 * len(found.keys() & known) >= len(found)


def _is_worth_a_look(source: str, holders: set[str]) -> bool:
    """Not a folder that is gone and pruned, nor a pattern that matches nothing now."""
    matches = resolve([source if is_virtual(source) else text_to_path(source)])
    return not is_gone(as_root(matches[0])) or source in holders
