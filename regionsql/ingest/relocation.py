"""Letting rows follow their pictures, so that ids survive moves, edits of metadata, backups and restores."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import PurePath

from duckdb import DuckDBPyConnection

from ..storage.statements import among
from ..udfs.values import Analysis
from . import former
from .changes import Stored, find_moves, find_relinked, is_gone
from .files import Entry, Listing
from .folders import Folders, Reach
from .writer import Writer

# Gives those of the entries that can be read, each with its images.
Analyser = Callable[[Iterable[Entry]], Iterator[tuple[Entry, list[Analysis]]]]


class Relocation:
    def __init__(
        self,
        connection: DuckDBPyConnection,
        stored: dict[str, Stored],
        listing: Listing,
        folders: Folders,
        writer: Writer,
        analyse: Analyser,
    ) -> None:
        self._connection, self._stored, self._listing = connection, stored, listing
        self._writer, self._analyse, self._reach = writer, analyse, Reach(folders, stored)
        # The paths to which rows have moved from elsewhere.
        self.arrivals: set[str] = set()
        self._vanished: dict[tuple[int, int, str], str] = {}

    def follow_links(self) -> None:
        self._move(find_relinked(self._stored, self._listing))

    def return_home(self) -> None:
        """Give a file that is back the rows that its backup took meanwhile. The backup gets a copy of them."""
        entries = self._listing.entries
        homes: dict[str, Entry] = {}
        for path, holder in former.holders(self._connection).items():
            if path in entries and path not in self._stored:
                homes.setdefault(holder, entries[path])
        moves, edited = {}, {}
        for holder, entry in homes.items():
            if entry.content() and entry.content_hash == self._stored[holder].content_hash:
                moves[holder] = replace(self._stored[holder].at(entry.path), modified_ns=entry.modified_ns)
            else:
                edited[entry.path] = holder
        for entry, images in self._analyse(entries[path] for path in edited):
            if self._writer.shows_the_same(replace(entry, path=edited[entry.path]), images):
                moves[edited[entry.path]] = self._stored[edited[entry.path]].at(entry.path)
        # A backup that is in this listing will be found as a new copy.
        backups = [
            (self._stored[holder].at(holder), home.path)
            for holder, home in moves.items()
            if holder not in entries and not is_gone(holder)
        ]
        self._move(moves)
        self._writer.copy(backups)

    def follow_contents(self, changed: list[Entry]) -> list[Entry]:
        """Move the rows of files that were moved or touched. Gives the entries that are left to analyse."""
        movable = {entry.path: entry for entry in changed}
        looked_at: set[str] = set()
        while True:
            moves = find_moves(list(movable.values()), self._stored, self._listing)
            # An editor's backup has the stored bytes, and a restored backup another row's. Either looks
            # like a move, but the rows belong where they are if that file still shows their picture.
            targets = {entry.path for entry in moves.values()}
            contested = ((moves.keys() ^ targets) & movable.keys() & self._stored.keys()) - looked_at
            if not contested:
                break
            looked_at |= contested
            for entry, images in self._analyse([movable[path] for path in sorted(contested)]):
                if self._writer.shows_the_same(entry, images):
                    del movable[entry.path]
        settled = {entry.path for entry in self._move(moves).values()}
        return [entry for entry in changed if entry.path not in settled]

    def note_vanished(self, new: list[Entry]) -> None:
        """Remember the look of files that are gone, which a new file may be with other metadata."""
        names = {PurePath(entry.path).name for entry in new}
        unlisted = ((path, row) for path, row in self._stored.items() if path not in self._listing.entries)
        suspects = [
            path
            for path, row in (unlisted if new else ())
            if row.modified_ns is not None
            and (row.missing or path[path.rfind(os.sep) + 1 :] in names)
            and is_gone(path)
        ]
        if suspects:
            found = "SELECT image_id FROM images WHERE tile_x IS NULL AND path IN (SELECT unnest(?))"
            ids = [image_id for (image_id,) in self._connection.execute(found, [suspects]).fetchall()]
            looks = self._connection.execute(
                f"""SELECT width, height, sha256(thumbnail), path FROM images JOIN previews USING (image_id)
                WHERE {among("image_id", ids)} ORDER BY image_id DESC"""
            )
            self._vanished = {(width, height, digest): path for width, height, digest, path in looks.fetchall()}

    def adopt(self, entry: Entry, images: list[Analysis]) -> None:
        """If a new file is a vanished one with other metadata, bring that one's rows to its path."""
        if self._vanished and len(images) == 1 and entry.path not in self._stored:
            image, digest = images[0].image, hashlib.sha256(images[0].previews["thumbnail"]).hexdigest()
            if origin := self._vanished.pop((image["width"], image["height"], digest), None):
                self._move({origin: self._stored[origin].at(entry.path)})

    def _move(self, moves: dict[str, Entry]) -> dict[str, Entry]:
        away = [origin for origin in moves if origin not in self._listing.entries and is_gone(origin)]
        made = self._writer.move(moves, list(filter(self._reach.absent_folder, away)))
        self.arrivals |= {entry.path for origin, entry in made.items() if origin != entry.path}
        return made
