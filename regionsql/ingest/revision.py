"""Storing files over their earlier rows, so that what is the same keeps its ids. The caller holds the transaction."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from ..storage.rows import Kept, delete_images, update_metadata, write_images
from ..storage.statements import among
from ..udfs.values import Analysis, Row

# The FILE columns of a file, and one of its images.
Image = tuple[Row, Analysis]


class Earlier(NamedTuple):
    image_id: int
    content_hash: str
    transform: Sequence[float] | None


class Revision:
    """The stored images of some paths, against which their new analyses are held."""

    def __init__(self, connection: DuckDBPyConnection, paths: list[str]) -> None:
        self._connection = connection
        found = (
            f"SELECT path, tile_x, tile_y, {', '.join(Earlier._fields)} FROM images WHERE path IN (SELECT unnest(?))"
        )
        rows = connection.execute(found, [paths]).fetchall() if paths else []
        self._stored = {(path, x, y): Earlier(*rest) for path, x, y, *rest in rows}

    def shows_the_same(self, images: Sequence[Image]) -> bool:
        return any(self._kept(images, self._previews(images)))

    def store(self, parts: Iterable[Sequence[Image]], rescan: bool) -> int:
        """Gives the number of new regions."""
        obsolete, count = {earlier.image_id for earlier in self._stored.values()}, 0
        for images in parts:
            previews = self._previews(images)
            relabelled, changed = [], []
            for (file, analysis), kept in zip(images, self._kept(images, previews), strict=True):
                obsolete.discard(kept and kept.image_id)
                if kept and not rescan and _only_metadata(file, analysis, previews[kept.image_id]):
                    relabelled.append((file, analysis, kept))
                else:
                    changed.append((file, analysis, kept))
            update_metadata(self._connection, relabelled)
            count += write_images(self._connection, changed)
        delete_images(self._connection, sorted(obsolete))
        return count

    def _earlier(self, file: Row, analysis: Analysis) -> Earlier | None:
        return self._stored.get((file["path"], analysis.image.get("tile_x"), analysis.image.get("tile_y")))

    def _previews(self, images: Sequence[Image]) -> dict[int, Row]:
        """By image: its label map and thumbnail, and its regions' ids by label."""
        found: dict[int, Row] = defaultdict(lambda: {"label_map": b"", "thumbnail": b"", "ids": {}})
        if ids := [earlier.image_id for image in images if (earlier := self._earlier(*image))]:
            for image_id, label_map, thumbnail in self._rows("label_map, thumbnail FROM previews", ids):
                found[image_id] |= {"label_map": label_map, "thumbnail": thumbnail}
            for image_id, label, region_id in self._rows("label, region_id FROM regions", ids):
                found[image_id]["ids"][label] = region_id
        return found

    def _rows(self, columns: str, ids: list[int]) -> list[tuple]:
        return self._connection.execute(f"SELECT image_id, {columns} WHERE {among('image_id', ids)}").fetchall()

    def _kept(self, images: Sequence[Image], previews: dict[int, Row]) -> list[Kept | None]:
        return [
            (earlier := self._earlier(file, analysis))
            and _kept_ids(earlier, previews[earlier.image_id], file, analysis)
            for file, analysis in images
        ]


def _kept_ids(earlier: Earlier, old: Row, file: Row, new: Analysis) -> Kept | None:
    from ..udfs.imaging.metadata import UPRIGHT
    from .likeness import orientation_between, same_regions

    orientation = orientation_between(old["thumbnail"], new.previews["thumbnail"])
    if orientation is None:
        # A file that was misread is still that picture, whatever its colours were. But a tile that lay
        # elsewhere showed other ground.
        same_ground = list(earlier.transform or ()) == list(new.image.get("transform") or ())
        if earlier.content_hash != file["content_hash"] or not same_ground:
            return None
        orientation = UPRIGHT
    labels = same_regions(old["label_map"], new.previews["label_map"], len(new.regions), orientation)
    ids = old["ids"]
    return Kept(earlier.image_id, {label: ids[before] for label, before in labels.items() if before in ids})


def _only_metadata(file: Row, new: Analysis, old: Row) -> bool:
    """Then the stored regions stay untouched, though another kind of processor might have cut them otherwise."""
    is_plain_photo = file["mask_hash"] is None and new.image.get("tile_x") is None
    return is_plain_photo and old["thumbnail"] == new.previews["thumbnail"]
