"""Storing files over their earlier rows. The caller holds the transaction.

What is the same keeps its ids. What is not is deleted, unless a user has written on it: then it is set aside.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

from duckdb import DuckDBPyConnection

from ..storage.aside import former_path, move_regions, path_aside, paths_aside, set_images_aside, set_regions_aside
from ..storage.foreign_keys import foreign_keys_aside
from ..storage.layout import Layout
from ..storage.rows import Kept, delete_images, update_metadata, write_images
from ..storage.statements import among
from ..storage.writings import Writings, values_set, writings
from ..udfs.values import Analysis, Row
from .cuts import Corner, Cut, corner_of, region_ids, stored_images, with_previews

# The FILE columns of a file, and one of its images.
Image = tuple[Row, Analysis]
# Intersection over union. A region that is written on keeps its id as long as it is mostly the same.
_SAME_REGION = 0.9


class Revision:
    """The stored images of some paths, against which their new analyses are held."""

    def __init__(self, connection: DuckDBPyConnection, paths: list[str]) -> None:
        self._connection, self._stored = connection, stored_images(connection, paths)
        # What was set aside before, which may be back: by the path that it came from, and by its content.
        self._earlier: dict[tuple[str, Corner], list[tuple[str, Cut]]] = defaultdict(list)
        for (path, corner), cut in stored_images(connection, paths_aside(connection) if paths else []).items():
            for key in (former_path(path), cut.content_hash):
                self._earlier[key, corner].append((path, cut))
        self._written = Writings({}, set(), set())
        self._back: dict[int, str] = {}
        # By path: where its rows were set aside; and the paths that kept no image's id.
        self.aside: dict[str, str] = {}
        self.replaced = set(paths)

    @property
    def emptied(self) -> set[str]:
        """The paths aside whose rows have all been taken back."""
        left = {path for found in self._earlier.values() for path, cut in found if cut.image_id not in self._back}
        return set(self._back.values()) - left

    @contextmanager
    def begun(self) -> Iterator[None]:
        """Work within this. Users' tables that have foreign keys are gone meanwhile, so they are read first."""
        if not self._stored:
            yield
            return
        earlier = (cut for found in self._earlier.values() for _, cut in found)
        self._written = writings(self._connection, [cut.image_id for cut in (*self._stored.values(), *earlier)])
        with foreign_keys_aside(self._connection):
            yield

    def store(self, parts: Iterable[Sequence[Image]], rescan: bool) -> int:
        """Gives the number of new regions."""
        obsolete, count = dict(self._stored), 0
        for images in parts:
            keys = [(file["path"], corner_of(analysis)) for file, analysis in images]
            cuts = with_previews(self._connection, filter(None, map(self._stored.get, keys)))
            ids = region_ids(self._connection, list(cuts))
            relabelled, changed = [], []
            for key, (file, analysis) in zip(keys, images, strict=True):
                cut, kept = cuts[self._stored[key].image_id] if key in self._stored else None, None
                if cut and not rescan and _only_metadata(file, analysis, cut):
                    relabelled.append((file, analysis, kept := Kept(cut.image_id, {})))
                else:
                    kept = cut and self._kept(file, analysis, cut, ids[cut.image_id])
                    changed.append((file, analysis, self._with_what_is_back(file, analysis, kept) if cut else kept))
                if kept:
                    del obsolete[key]
                    self.replaced.discard(file["path"])
            update_metadata(self._connection, relabelled)
            count += write_images(self._connection, changed)
        self._give_up(obsolete)
        return count

    def clear(self) -> None:
        """The paths are about to hold other pictures' rows."""
        self._give_up(self._stored)

    def _kept(self, file: Row, new: Analysis, cut: Cut, ids: dict[int, int]) -> Kept | None:
        from .same_cut import edit_of, overlaps

        cut = cut._replace(is_same_file=cut.content_hash == file["content_hash"])
        if (edit := edit_of(cut, new)) is None:
            return None
        if (found := overlaps(cut, edit, new.previews["label_map"])) is None:
            # With its label map lost, all that is known is that the same pixels are cut the same way.
            found = {label: (label, 1.0) for label in ids if cut.is_same_file and len(ids) == len(new.regions)}
        kept = {
            label: ids[before]
            for label, (before, overlap) in found.items()
            if before in ids and (overlap > _SAME_REGION or ids[before] in self._written.regions)
        }
        if cut.image_id in self._written.images:
            lost = self._written.regions.intersection(ids.values()) - set(kept.values())
            if lost or self._written_edges[cut.image_id] - {
                (kept.get(e["src"]), kept.get(e["dst"])) for e in new.edges
            }:
                set_regions_aside(self._connection, cut.image_id, lost, self._path_aside(file["path"], cut))
        return Kept(cut.image_id, kept)

    def _with_what_is_back(self, file: Row, new: Analysis, kept: Kept | None) -> Kept | None:
        """A replaced picture that is back has its own rows again, and so do the parts whose crop was undone."""
        from .same_cut import edit_of, overlaps

        found = {
            path: cut
            for key in (file["path"], file["content_hash"])
            for path, cut in self._earlier[key, corner_of(new)]
        }
        for path, cut in found.items():
            if cut.image_id in self._back or not cut.lies_as(new):
                continue
            [cut] = with_previews(self._connection, [cut]).values()
            edit, ids = edit_of(cut, new), region_ids(self._connection, [cut.image_id])[cut.image_id]
            same = edit and overlaps(cut, edit, new.previews["label_map"])
            back = {label: ids[old] for label, (old, _) in (same or {}).items() if old in ids}
            written = self._written.regions.intersection(ids.values())
            if not back or not written <= set(back.values()):
                continue
            if kept is None:
                self._back[cut.image_id] = path
                return Kept(cut.image_id, back)
            back = {label: region_id for label, region_id in back.items() if region_id in written}
            is_free = self._written.regions.isdisjoint(map(kept.region_ids.get, back))
            if is_free and cut.image_id not in self._written.wholes and not self._written_edges[cut.image_id]:
                move_regions(self._connection, written, kept.image_id)
                delete_images(self._connection, [cut.image_id])
                self._back[cut.image_id] = path
                kept.region_ids.update(back)
        return kept

    @cached_property
    def _written_edges(self) -> dict[int, set[tuple[int | None, int | None]]]:
        """Within each image. Those between tiles are `stitch`'s."""
        found: dict[int, set[tuple[int | None, int | None]]] = defaultdict(set)
        within = "(image_id, dst) IN (SELECT image_id, region_id FROM regions)"
        for _, rows in values_set(self._connection, Layout.of(self._connection), "edges"):
            chosen = (
                f"SELECT image_id, src, dst {rows} AND {among('image_id', list(self._written.images))} AND {within}"
            )
            for image_id, src, dst in self._connection.execute(chosen).fetchall():
                found[image_id].add((src, dst))
        return found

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
    return is_plain_photo and cut.thumbnail == new.previews["thumbnail"]
