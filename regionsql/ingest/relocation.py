"""Letting rows follow their pictures, so that ids survive moves, edits of metadata, backups and restores."""

from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from duckdb import DuckDBPyConnection

from ..db.statements import among
from ..storage.aside import is_aside
from ..storage.writings import writings
from ..udfs.values import Analysis
from . import former
from .changes import find_moves, find_relinked
from .entry import Entry
from .files import Listing
from .folders import Folders, Reach
from .sameness import Hashes
from .stored_cuts import cuts_of_file, with_previews
from .stored_files import Stored, StoredPaths, stem, stored_files
from .writer import Writer

if TYPE_CHECKING:
    from .strays import Claim, Strays

# Gives those of the entries that can be read, each with its images.
LookAt = Callable[[Iterable[Entry]], Iterator[tuple[Entry, list[Analysis]]]]


class Relocation:
    def __init__(
        self,
        connection: DuckDBPyConnection,
        stored: dict[str, Stored],
        listing: Listing,
        folders: Folders,
        writer: Writer,
        look_at: LookAt,
    ) -> None:
        self._connection, self._stored, self._listing = connection, stored, listing
        self._writer, self._look_at, self._reach = (
            writer,
            look_at,
            Reach(folders, StoredPaths(connection), listing.absences),
        )
        # The paths to which rows have moved from elsewhere.
        self.arrivals: set[str] = set()
        # The paths whose rows have lost their files, and the files that wait to be matched with them.
        self._lost: list[str] = []
        self._displaced: list[tuple[Entry, Analysis]] = []
        self._claims: list[Claim] = []
        self._waiting: dict[str, Entry] = {}

    def follow_links(self) -> None:
        self._move(find_relinked(self._stored, self._listing))

    def return_home(self) -> None:
        """Give a file that is back the rows that its backup took meanwhile. The backup gets a copy of them."""
        entries = self._listing.entries
        homes: dict[str, Entry] = {}
        for path, holder in former.holders(self._connection).items():
            if path in entries and path not in self._stored:
                homes.setdefault(holder, entries[path])
        self._read_in(homes)
        moves, edited = {}, {}
        for holder, entry in homes.items():
            if entry.content() and entry.content_hash == self._stored[holder].content_hash:
                home = self._stored[holder].at(entry.path)
                moves[holder] = replace(home, modified_ns=entry.modified_ns, file_version=entry.file_version)
            else:
                edited[entry.path] = holder
        for entry, images in self._look_at(entries[path] for path in edited):
            if self._shows_the_same(edited[entry.path], entry, images):
                moves[edited[entry.path]] = self._stored[edited[entry.path]].at(entry.path)
        # A backup that is in this listing will be found as a new copy.
        backups = [
            (self._stored[holder].at(holder), home.path)
            for holder, home in moves.items()
            if holder not in entries and not self._listing.absences.is_gone(holder)
        ]
        self._move(moves)
        self._writer.copy(backups)

    def follow_contents(self, changed: list[Entry]) -> list[Entry]:
        """Move the rows of files that were moved or touched. Gives the entries that are left to analyse."""
        movable = {entry.path: entry for entry in changed}
        moves = find_moves(changed, self._stored, self._listing)
        for entry, images in self._look_at([movable[path] for path in sorted(self._contested(moves, movable))]):
            if self._shows_the_same(entry.path, entry, images, surely=True):
                del movable[entry.path]
        if len(movable) < len(changed):
            moves = find_moves(list(movable.values()), self._stored, self._listing)
        self._move(moves)
        settled = {entry.path for entry in moves.values()}
        return [entry for entry in changed if entry.path not in settled]

    def _contested(self, moves: dict[str, Entry], changed: Container[str]) -> set[str]:
        """The paths whose rows stay if their files still show their pictures.

        An editor's backup has the stored bytes, and a restored backup another row's, so either looks like a move. But
        files that take one another's names in a row were renumbered, however alike they are.
        """
        targets = {entry.path for entry in moves.values()}
        lone = {
            origin: entry.path for origin, entry in moves.items() if origin not in targets and entry.path not in moves
        }
        overwritten = {origin: target for origin, target in lone.items() if target in self._stored}
        written = self._written_paths() if overwritten else ()
        origins = {origin for origin in lone if origin in changed}
        return origins | {target for origin, target in overwritten.items() if origin not in written}

    def _written_paths(self) -> set[str]:
        written = among("image_id", list(writings(self._connection).images))
        return {path for (path,) in self._connection.execute(f"SELECT path FROM images WHERE {written}").fetchall()}

    def _shows_the_same(self, path: str, entry: Entry, images: list[Analysis], surely: bool = False) -> bool:
        """Whether a file holds the picture that is stored for a path."""
        from .same_picture import edit_of, surely_shows

        stored, shows = cuts_of_file(self._connection, path, self._stored[path]), surely_shows if surely else edit_of
        pairs = [(cut, image) for image in images if (cut := stored.get(image.former))]
        cuts = with_previews(self._connection, (cut for cut, _ in pairs))
        hashes = Hashes(self._stored[path].content_hash, self._stored[path].side_hash)
        is_same_file = hashes.is_same_file(entry.path, entry.content_hash, entry.side_hash)
        return any(shows(cuts[cut.image_id]._replace(is_same_file=is_same_file), image) for cut, image in pairs)

    def note_vanished(self, changed: list[Entry]) -> None:
        """Find the files that are gone, of which a changed one may be an edit.

        Outside what is listed, only those are looked for that have a changed file's name or that a user has written on.
        """
        if not changed:
            return
        names, watched = {stem(entry.path) for entry in changed}, self._written_paths()
        self._read_in(watched)
        suspects = (
            path
            for path, row in self._stored.items()
            if not row.is_blob
            and path not in self._listing.entries
            and not (row.is_raster and is_aside(path))  # These may be only some of its tiles.
            and (row.missing or path in watched or stem(path) in names)
        )
        self._lost = self._listing.absences.among(suspects)

    def _read_in(self, paths: Iterable[str]) -> None:
        """Stored files that lie far from the listing, and bear on it all the same."""
        if unread := [path for path in paths if path not in self._stored]:
            self._stored |= stored_files(self._connection, "path IN (SELECT unnest(?))", [unread])

    def may_hold_back(self, entry: Entry) -> bool:
        stored = self._stored.get(entry.path)
        return stored.content_hash != entry.content_hash if stored else bool(self._lost)

    def holds_back(self, entry: Entry, images: list[Analysis]) -> bool:
        """Whether a file must wait until all have been seen. Files that have rows must come before the others."""
        if entry.path in self._stored:
            if self._shows_the_same(entry.path, entry, images):
                return False
            self._lost.append(entry.path)
            self._displaced.append((entry, images[0]._replace(regions={}, edges={})))
        elif claims := self._claims_of(entry, images[0]):
            self._claims += claims
        else:
            return False
        self._waiting[entry.path] = entry
        return True

    def _claims_of(self, entry: Entry, image: Analysis) -> "list[Claim]":
        return list(self._strays.claims(entry.path, image)) if self._strays else []

    @cached_property
    def _strays(self) -> "Strays | None":
        from .strays import Strays

        # Rows that were set aside may have gone back to their own file meanwhile.
        lost = [path for path in self._lost if path in self._stored]
        return Strays(self._connection, lost) if lost else None

    def release(self) -> list[Entry]:
        """Bring the rows of edited pictures to their new paths. Gives the files that waited."""
        if self._waiting:
            from .strays import settled

            for entry, image in self._displaced:
                self._claims += self._claims_of(entry, image)
            paths = settled([claim for claim in self._claims if claim.origin in self._stored])
            written = self._written_paths()
            self._move({origin: self._stored[origin].at(path) for origin, path in paths.items()})
            for origin, path in paths.items():
                if origin in written and stem(origin) != stem(path):
                    self._writer.warn(path, f"was taken for an edit of {origin}, and has what you wrote on that")
        return list(self._waiting.values())

    def _move(self, moves: dict[str, Entry]) -> None:
        away = self._listing.absences.among(origin for origin in moves if origin not in self._listing.entries)
        self._writer.move(moves, [path for path in away if not is_aside(path) and self._reach.absent_folder(path)])
        self.arrivals |= {entry.path for origin, entry in moves.items() if origin != entry.path}
