"""Storing files over their earlier rows. The caller holds the transaction.

What is the same keeps its ids. What is not is deleted, unless a user has written on it: then it is set aside.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from duckdb import DuckDBPyConnection

from ..db.foreign_keys import foreign_keys_aside
from ..db.statements import scalar
from ..format.layout import Layout
from ..storage.aside import path_aside, set_images_aside, set_regions_aside
from ..storage.rows import Kept, delete_images, numbered, update_metadata, write_images
from ..storage.stored_objects import in_images
from ..storage.writings import Writings, writings
from ..udfs.values import Analysis, Row
from .cuts import Cut
from .framing import Framing
from .objects_in_edits import ObjectsInEdits
from .returns import Returns
from .sameness import Hashes
from .stored_cuts import region_ids, stored_images, with_previews

# The FILE columns of a file, and one of its images.
Image = tuple[Row, Analysis]
# Intersection over union. A region that is written on keeps its id as long as it is mostly the same.
_SAME_REGION = 0.9


class Revision:
    """The stored images of some paths, against which their new analyses are held. Those `aside` may come back."""

    def __init__(self, connection: DuckDBPyConnection, paths: list[str], aside: Sequence[str] = ()) -> None:
        self._connection, self._stored = connection, stored_images(connection, paths)
        self._objects = ObjectsInEdits(connection)
        self.returns = Returns(connection, list(aside), self._objects)
        self._written, self._hashes = Writings({}, set(), set()), dict[int, Hashes]()
        # By path: where its rows were set aside; and the paths that kept no image's id.
        self.aside: dict[str, str] = {}
        self.replaced = set(paths)

    @contextmanager
    def begun(self) -> Iterator[None]:
        """Work within this. Users' tables that have foreign keys are gone meanwhile, so they are read first."""
        if not (image_ids := [cut.image_id for cut in self._stored.values()] + self.returns.image_ids):
            yield
            return
        self._written = writings(self._connection, image_ids)
        self._hashes = _stored_hashes(self._connection, image_ids)
        self._objects.begin(self._hashes)
        with foreign_keys_aside(self._connection):
            yield

    def store(self, parts: Iterable[Sequence[Image]], rescan: bool) -> int:
        """Gives the number of new regions."""
        obsolete, count, framing = dict(self._stored), 0, Framing({path for path, _ in self._stored})
        for images in parts:
            keys = [(file["path"], analysis.former) for file, analysis in images]
            cuts = with_previews(self._connection, filter(None, map(self._stored.get, keys)))
            ids = region_ids(self._connection, list(cuts))
            relabelled, changed = [], []
            for key, (file, analysis) in zip(keys, images, strict=True):
                cut, kept = cuts[self._stored[key].image_id] if key in self._stored else None, None
                if cut and not rescan and _only_metadata(file, analysis, cut):
                    relabelled.append((file, analysis, kept := Kept(cut.image_id, {})))
                else:
                    kept = cut and self._kept(file, analysis, cut, ids[cut.image_id])
                    changed.append((file, analysis, self.returns.added(file, analysis, kept, self._written)))
                if kept:
                    del obsolete[key]
                    self.replaced.discard(file["path"])
            update_metadata(self._connection, relabelled)
            count += write_images(self._connection, list(framing.passed(numbered(self._connection, changed))))
        count += write_images(self._connection, list(framing.rest()))
        for (path, _), cut in obsolete.items():
            if self._objects.rescue(path, cut) and not self._is_still_written(cut.image_id):
                self._written.images.pop(cut.image_id, None)
        self._give_up(obsolete)
        self._objects.finish()
        return count

    def clear(self) -> None:
        """The paths are to hold none of their rows."""
        self._give_up(self._stored)

    def _kept(self, file: Row, new: Analysis, cut: Cut, ids: dict[int, int]) -> Kept | None:
        from .same_cut import overlaps
        from .same_picture import edit_of

        is_same_file = self._hashes[cut.image_id].is_same_file(file["path"], file["content_hash"], file["side_hash"])
        cut = cut._replace(is_same_file=is_same_file)
        if (edit := edit_of(cut, new)) is None:
            return None
        if (found := overlaps(cut.label_map, cut.thumbnail, edit, new.previews["label_map"])) is None:
            # With its label map lost, all that is known is that the same pixels are cut the same way.
            found = {label: (label, 1.0) for label in ids if cut.is_same_file and len(ids) == new.size}
        kept = {
            label: ids[before]
            for label, (before, overlap) in found.items()
            if before in ids and (overlap > _SAME_REGION or ids[before] in self._written.regions)
        }
        moves = self._objects.moves(file, cut, edit, new)
        gone = {move.row["region_id"] for move in moves if not move.mask}
        if lost := self._written.regions & (set(ids.values()) - set(kept.values()) | gone):
            copy = set_regions_aside(self._connection, cut.image_id, lost, self._path_aside(file["path"], cut))
            self._objects.left_for(copy)
        self._objects.carry(file, cut, edit, new, moves, gone - lost)
        return Kept(cut.image_id, kept)

    def _is_still_written(self, image_id: int) -> bool:
        held = f"SELECT list(region_id) FROM {Layout.of(self._connection).regions_and_objects.rows} WHERE image_id = {image_id}"
        return image_id in self._written.wholes or not self._written.regions.isdisjoint(
            scalar(self._connection, held) or ()
        )

    def _path_aside(self, path: str, cut: Cut) -> str:
        if path not in self.aside:
            self.aside[path] = path_aside(self._connection, path, cut.content_hash)
        return self.aside[path]

    def _give_up(self, images: dict[tuple, Cut]) -> None:
        leaving: dict[str | None, list[int]] = defaultdict(list)
        for (path, _), cut in images.items():
            leaving[self._path_aside(path, cut) if cut.image_id in self._written.images else None].append(cut.image_id)
        for aside, ids in leaving.items():
            if aside:
                set_images_aside(self._connection, ids, aside)
            else:
                delete_images(self._connection, ids)


def _only_metadata(file: Row, new: Analysis, cut: Cut) -> bool:
    """Then the stored regions stay untouched, though another kind of processor might have cut them otherwise."""
    is_plain_photo = file["mask_hash"] is None and new.image.get("tile_x") is None
    has_same_size = (cut.width, cut.height) == (new.image["width"], new.image["height"])
    return is_plain_photo and has_same_size and cut.thumbnail == new.previews["thumbnail"]


def _stored_hashes(connection: DuckDBPyConnection, image_ids: list[int]) -> dict[int, Hashes]:
    found = connection.execute(f"SELECT image_id, content_hash, side_hash FROM images WHERE {in_images(image_ids)}")
    return {image_id: Hashes(*rest) for image_id, *rest in found.fetchall()}
