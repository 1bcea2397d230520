"""The folders that were ingested, and whether a file that is gone was deleted or is only out of reach."""

import os
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cache, cached_property
from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..db.statements import upsert
from ..format.layout import Layout
from ..udfs.files.paths import INSIDE, is_virtual, split_member
from ..udfs.names import text_to_path
from .absence import Absences, is_gone
from .exclusions import Exclusions, between, is_housekeeping
from .files import nearest_among
from .virtual_walk import walk_anywhere


def parent(path: str) -> str:
    return os.path.dirname(path)  # noqa: PTH120


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(
        (folder.rstrip(os.sep) + os.sep, folder.rstrip("/") + "/", f"{folder}{INSIDE}/")
    )


def holders_of(paths: Iterable[str]) -> set[str]:
    """All that some of these `is_within`: the paths, and the folders and archives that they lie in."""
    found: set[str] = set()
    for path in paths:
        while path not in found:
            found.add(path)
            path = parent(path)
    return found | {path.removesuffix(INSIDE) for path in found}


class Folders:
    """The tables `ingested_folders` and `ingested_sources`. Paths are as the library writes them."""

    def __init__(self, connection: DuckDBPyConnection) -> None:
        self._connection, self._table = connection, Layout.of(connection).table("ingested_folders")
        self._saved = dict(connection.execute(f"SELECT path, exclude FROM {self._table}").fetchall())
        self.patterns: dict[str, list[str]] = dict(self._saved)
        self._sources = Layout.of(connection).table("ingested_sources")
        # Whether each was given whole.
        self.given: dict[str, bool] = dict(
            connection.execute(f"SELECT source, is_whole FROM {self._sources}").fetchall()
        )
        self._saved_given = dict(self.given)

    def note_given(self, sources: Iterable[str]) -> None:
        """Any other folder that is new holds only some files that were named."""
        self.given = dict.fromkeys(self.patterns.keys() - self._saved.keys(), False) | self.given
        self.given |= dict.fromkeys(sources, True)

    def add(self, folders: Iterable[str], exclude: list[str] | None = None) -> None:
        for folder in folders:
            self.patterns[folder] = self.patterns.get(folder, []) if exclude is None else exclude

    def save(self) -> None:
        if self.patterns != self._saved:
            rows = {"path": list(self.patterns), "exclude": pa.array(self.patterns.values(), pa.list_(pa.string()))}
            upsert(self._connection, self._table, pa.table(rows), "path")
            self._saved = dict(self.patterns)
        if self.given != self._saved_given:
            given = pa.table({"source": list(self.given), "is_whole": list(self.given.values())})
            upsert(self._connection, self._sources, given, "source")
            self._saved_given = dict(self.given)

    def exclusions(self) -> Exclusions:
        return Exclusions(self.patterns)

    def holding(self, folder: str) -> str | None:
        """The deepest ingested folder that is, or holds, a folder. Format 1 recorded none."""
        return nearest_among(self.patterns, folder)

    def is_binned(self, folder: str) -> bool:
        """Whether a folder lies in a bin or a cache that the user did not name."""
        return any(map(is_housekeeping, between(self.holding(folder) or folder, folder)))


class Reach:
    """Judges the stored `files` that are gone."""

    def __init__(self, folders: Folders, files: Collection[str], absences: Absences) -> None:
        self._folders, self._files, self._absences = folders, files, absences
        self._absent_folder = cache(self._find_absent_folder)
        self._holds_images, self._holds_any = cache(self._find_images), cache(self._find_any)

    def absent_folder(self, path: str) -> str | None:
        """The folder around a file that is gone or empty as an unplugged drive is. None if the file was deleted."""
        return self._absent_folder(parent(path))

    def _find_absent_folder(self, folder: str) -> str | None:
        root = self._folders.holding(folder) or folder
        if is_virtual(root):
            return None if self._holds_any(root) else root
        if not self._holds_images(root):
            return root
        folder = parent(split_member(folder)[0]) if is_virtual(folder) else folder
        # A drive that was unplugged at every ingest since format 1 is not recorded, and leaves an empty mount point.
        nearest = next((each for each in between(root, folder) if not is_gone(each)), None)
        return nearest if nearest and self._counts[nearest] > 1 and _is_empty(nearest) else None

    @cached_property
    def _by_folder(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self._files:
            found.setdefault(parent(path), []).append(path)
        return found

    @cached_property
    def _counts(self) -> Counter[str]:
        """The stored files under each folder."""
        counts: Counter[str] = Counter()
        for folder, paths in self._by_folder.items():
            counts.update(dict.fromkeys((folder, *map(str, Path(folder).parents)), len(paths)))
        return counts

    def _find_any(self, root: str) -> bool:
        under = (paths for folder, paths in self._by_folder.items() if is_within(folder, root))
        return not all(self._absences.is_gone(path) for paths in under for path in paths)

    def _find_images(self, root: str) -> bool:
        if is_gone(root):
            return False
        own = self._by_folder.get(root, [])[:100]
        return not all(map(is_gone, own)) or bool(walk_anywhere([text_to_path(root)], self._files).entries)


def _is_empty(folder: str) -> bool:
    try:
        return all(
            child.name[0] == "." or is_housekeeping(str(child)) for child in Path(text_to_path(folder)).iterdir()
        )
    except OSError:
        return True
