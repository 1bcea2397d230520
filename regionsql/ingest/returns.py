"""Giving a file the rows that were set aside from it, once it shows them again. The caller holds the transaction."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from duckdb import DuckDBPyConnection

from ..objects.following import Move
from ..storage.aside import former_path, is_aside, move_regions
from ..storage.rows import Kept, delete_images
from ..storage.writings import Writings
from ..udfs.values import Analysis, Corner, Row
from .cuts import Cut, corner_of
from .entry import Entry
from .objects_in_edits import ObjectsInEdits
from .stored_cuts import region_ids, stored_images, with_previews
from .stored_files import Stored

if TYPE_CHECKING:
    from ..udfs.likeness.edits import Edit


class PathsAside:
    """The paths under which rows are set aside, by the path and by the content of the file that they came from."""

    def __init__(self, stored: Mapping[str, Stored]) -> None:
        self._stored = stored

    @cached_property
    def _paths(self) -> dict[str | None, set[str]]:
        found: dict[str | None, set[str]] = defaultdict(set)
        for path, row in self._stored.items():
            for key in (former_path(path), row.content_hash) if row.missing and is_aside(path) else ():
                found[key].add(path)
        return found

    def add(self, path: str) -> None:
        for key in (former_path(path), self._stored[path].content_hash):
            self._paths[key].add(path)

    def of(self, files: Iterable[Entry]) -> list[str]:
        """Some may have been emptied since."""
        keys = (key for entry in files for key in (entry.path, entry.content_hash))
        return [path for key in keys for path in self._paths.get(key, ())]


class Returns:
    def __init__(self, connection: DuckDBPyConnection, paths_aside: list[str], objects: ObjectsInEdits) -> None:
        self._connection, self._objects = connection, objects
        self._aside = stored_images(connection, paths_aside)
        # By the path that an image came from and by its content, each with its corner: the paths aside.
        self._paths: dict[tuple[str, Corner], list[str]] = defaultdict(list)
        for (path, corner), cut in self._aside.items():
            for key in (former_path(path), cut.content_hash):
                self._paths[key, corner].append(path)
        self._taken: set[str] = set()

    @property
    def image_ids(self) -> list[int]:
        return [cut.image_id for cut in self._aside.values()]

    @property
    def emptied(self) -> set[str]:
        """The paths aside whose rows have all been taken back."""
        return self._taken - {path for path, _ in self._aside}

    def added(self, file: Row, new: Analysis, kept: Kept | None, written: Writings) -> Kept | None:
        """`kept`, with what is back: the parts whose crop was undone, or else the whole of a picture that was replaced."""
        corner = corner_of(new)
        for path in dict.fromkeys(self._paths[file["path"], corner] + self._paths[file["content_hash"], corner]):
            cut = self._aside.get((path, corner))
            if not (cut and (shown := self._shown_again(file, cut, new, written))):
                continue
            back, edit, moves = shown
            if kept is None:
                self._take(path, corner)
                self._objects.carry(
                    file, cut, edit, new, moves, {move.row["region_id"] for move in moves if not move.mask}
                )
                return Kept(cut.image_id, back)
            back = {label: region_id for label, region_id in back.items() if region_id in written.regions}
            if written.regions.isdisjoint(map(kept.region_ids.get, back)) and cut.image_id not in written.wholes:
                self._take(path, corner)
                move_regions(self._connection, back.values(), kept.image_id)
                self._objects.take_over(
                    [move for move in moves if move.row["region_id"] in written.regions], kept.image_id
                )
                delete_images(self._connection, [cut.image_id])
                kept.region_ids.update(back)
        return kept

    def _shown_again(
        self, file: Row, cut: Cut, new: Analysis, written: Writings
    ) -> tuple[dict[int, int], "Edit", list[Move]] | None:
        """The ids of its regions by their new labels, the edit, and its objects, if all that are written on are there."""
        from .same_cut import overlaps
        from .same_picture import edit_of

        if not cut.lies_as(new):
            return None
        [cut] = with_previews(self._connection, [cut]).values()
        edit, ids = edit_of(cut, new), region_ids(self._connection, [cut.image_id])[cut.image_id]
        same = edit and overlaps(cut.label_map, cut.thumbnail, edit, new.previews["label_map"])
        back = {label: ids[old] for label, (old, _) in (same or {}).items() if old in ids}
        if not (edit and back):
            return None
        moves = self._objects.moves(file, cut, edit, new)
        gone = set(ids.values()) - set(back.values()) | {move.row["region_id"] for move in moves if not move.mask}
        return (back, edit, moves) if written.regions.isdisjoint(gone) else None

    def _take(self, path: str, corner: Corner) -> None:
        del self._aside[path, corner]
        self._taken.add(path)
