"""Removing the rows of files that are gone."""

import os
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from pathlib import PurePath

import duckdb
from duckdb import DuckDBPyConnection

from ..db.statements import among
from ..db.transactions import transaction
from ..errors import ArgumentError
from ..format.layout import Layout
from ..pixels.allowed import Allowed
from ..storage.refusals import change_what_can
from ..storage.retiring import retire_errors
from ..storage.rows import IMAGE_TABLES, LATER_IMAGE_TABLES, delete_files
from ..storage.writings import writings
from ..udfs.files.paths import is_url, is_virtual
from ..udfs.names import path_to_text, text_to_path
from .absence import Absences
from .dataset_rows import forget_originals
from .exclusions import Exclusions
from .files import Listing, resolve
from .folders import Folders, Reach, holders_of, is_within, parent
from .stored_files import Stored, stored_files
from .virtual_walk import walk_anywhere

# No search for a moved file starts higher than a folder such as /home/name.
_FEWEST_PARTS = 3


class Pruned(list[str]):
    """The paths whose rows are removed. `kept` says why each other file that is gone keeps its rows."""

    def __init__(self) -> None:
        self.kept: dict[str, str] = {}

    def spare(self, reasons: dict[str, str]) -> None:
        self.kept |= {path: reasons[path] for path in self if path in reasons}
        self[:] = [path for path in self if path not in reasons]


def find(connection: DuckDBPyConnection, named: Sequence[str | os.PathLike[str]], force: bool) -> Pruned:
    """Of the files under the `named` folders, or of all."""
    stored = stored_files(connection)
    files = {path: row for path, row in stored.items() if not row.is_blob}
    folders, pruned, chosen = Folders(connection), Pruned(), [_as_named(each) for each in resolve(named)]
    if chosen and (unknown := set(chosen) - holders_of(files)):
        raise ArgumentError(f"the library has no file under {min(unknown)}")
    binned = set(filter(folders.is_binned, set(map(parent, files))))
    asked = [path for path in files if not chosen or any(is_within(path, folder) for folder in chosen)]
    absences = Absences(Allowed(connection).__contains__)
    # One page of a listing spares a thousand requests.
    listed = _walk(
        {root for path in asked if is_url(path) and (root := folders.holding(parent(path)))}, absences
    ).entries
    gone = set(absences.among(path for path in asked if path not in listed))
    pruned += [path for path in asked if parent(path) in binned or path in gone]
    # A blob is missing only where another has taken its name, or its row has left its Parquet file.
    replaced = [path for path, row in stored.items() if row.missing and path not in files and not chosen]
    if not pruned and not replaced:
        return pruned

    reach, vacant = Reach(folders, files, absences), {name for name in chosen if not _walk([name], absences).entries}
    absent = {path: folder for path in pruned if parent(path) not in binned and (folder := reach.absent_folder(path))}
    pruned.spare(
        {
            path: f"{folder} is gone or empty, as an unplugged drive is: name that folder to remove them"
            for path, folder in absent.items()
            # Naming a live folder does not give up a drive in it.
            if not any(is_within(path, name) and (is_within(name, folder) or name in vacant) for name in chosen)
        }
    )
    pruned.spare(_moved(pruned, files, folders, absences))
    pruned += replaced
    if not force:
        pruned.spare(_written_on(connection))
    return pruned


def _as_named(path: str) -> str:
    return path.rstrip("/") if is_virtual(path) else path_to_text(path)


def _walk(
    folders: Iterable[str], absences: Absences, known: Collection[str] = (), exclusions: Exclusions | None = None
) -> Listing:
    allowed = (each for each in folders if not is_url(each) or absences.may_ask(each))
    roots = sorted(each if is_virtual(each) else text_to_path(each) for each in allowed)
    return walk_anywhere(roots, known, exclusions=exclusions)


def _moved(gone: list[str], files: dict[str, Stored], folders: Folders, absences: Absences) -> dict[str, str]:
    """A new file of the same content, or of the same name, may be the same picture. An ingest will tell."""
    if not gone:
        return {}
    unrecorded = {folder for folder in set(map(parent, files)) if not (folders.holding(folder) or is_virtual(folder))}
    listing = _walk({*folders.patterns, *_likely_roots(unrecorded)}, absences, files, folders.exclusions())
    strangers = [entry for entry in listing.entries.values() if entry.path not in files]
    sizes = {files[path].file_size for path in gone}
    by_content = {entry.content_hash: entry.path for entry in strangers if entry.file_size in sizes and entry.content()}
    by_name = {PurePath(entry.path).name: entry.path for entry in strangers}
    return {
        path: f"it may have moved to {new}: ingest that folder"
        for path in gone
        if (new := by_content.get(files[path].content_hash) or by_name.get(PurePath(path).name))
    }


def _likely_roots(folders: Collection[str]) -> list[str]:
    """Format 1 did not record what was ingested, so look from one step above what these folders share."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for folder in folders:
        groups.setdefault(PurePath(folder).parts[:_FEWEST_PARTS], []).append(folder)
    shared = (PurePath(os.path.commonpath(group)) for group in groups.values())
    return [str(path.parent if len(path.parts) > _FEWEST_PARTS else path) for path in shared]


def _written_on(connection: DuckDBPyConnection) -> dict[str, str]:
    written = writings(connection).images
    paths = connection.execute(f"SELECT image_id, path FROM images WHERE {among('image_id', list(written))}")
    return {path: f"{written[image_id]}: force the prune to remove it" for image_id, path in paths.fetchall()}


def remove(connection: DuckDBPyConnection, pruned: Pruned) -> None:
    """Also clears what a user's DELETE FROM images left in the other tables."""
    pruned.spare(dict(change_what_can(list(pruned), partial(_delete, connection))))
    forget_originals(connection)
    for table in (*IMAGE_TABLES[1:], *map(Layout.of(connection).name, LATER_IMAGE_TABLES)):
        try:
            connection.execute(f"DELETE FROM {table} WHERE image_id NOT IN (SELECT image_id FROM images)")
        except duckdb.ConstraintException:  # A user's foreign key still needs them.
            break


def _delete(connection: DuckDBPyConnection, paths: list[str]) -> None:
    with transaction(connection):
        delete_files(connection, paths)
        retire_errors(connection, paths)
