"""What a revision does with the objects of its images. The caller holds the transaction."""

from collections import defaultdict
from collections.abc import Collection
from typing import TYPE_CHECKING

from duckdb import DuckDBPyConnection

from ..db.statements import scalar
from ..format.layout import Layout
from ..objects import following, rows
from ..objects.following import Move
from ..objects.stored import in_images
from ..storage.aside import move_regions
from ..udfs.values import PHOTO, Analysis, Window
from .cuts import Cut

if TYPE_CHECKING:
    from ..udfs.likeness.edits import Edit


class ObjectsInEdits:
    """They move last, since describing one may take the new pixels of any tile."""

    def __init__(self, connection: DuckDBPyConnection) -> None:
        self._connection, self._covered, self._retouched = connection, set[int](), set[int]()
        self._moves: dict[int, list[Move]] = defaultdict(list)

    def begin(self, image_ids: list[int]) -> None:
        layout, chosen = Layout.of(self._connection), in_images(image_ids)
        both = (f"SELECT image_id FROM {layout.name(table)} WHERE {chosen}" for table in ("objects", "layer_images"))
        self._covered = set(scalar(self._connection, f"SELECT list(image_id) FROM ({' UNION '.join(both)})") or ())

    def moves(self, cut: Cut, edit: "Edit", new: Analysis) -> list[Move]:
        if cut.image_id not in self._covered:
            return []
        before, after = Window(0, 0, cut.width, cut.height), Window(0, 0, new.image["width"], new.image["height"])
        return following.moves(self._connection, cut.image_id, edit, before, after, cut.corner != PHOTO)

    def carry(self, cut: Cut, new: Analysis, moves: list[Move], lost: Collection[int]) -> None:
        """The image keeps its id, and all its objects but the `lost`."""
        if cut.image_id in self._covered:
            rows.delete(self._connection, list(lost))
            self._moves[cut.image_id] += moves
            if cut.thumbnail != new.previews["thumbnail"]:
                self._retouched.add(cut.image_id)

    def left_for(self, image_id: int) -> None:
        """Some may have been set aside in this image, and they no longer meet what they did."""
        if self._covered:
            self._moves.setdefault(image_id, [])

    def take_back(self, moves: list[Move], image_id: int) -> None:
        """From an image that was set aside."""
        objects, labels = Layout.of(self._connection).name("objects"), rows.free_labels(self._connection, [image_id])
        for move in moves:
            relabel = f"UPDATE {objects} SET label = {next(labels[image_id])} WHERE region_id = {move.row['region_id']}"
            self._connection.execute(relabel)
        if moves:
            move_regions(self._connection, [move.row["region_id"] for move in moves], image_id)
            self._moves[image_id] += moves

    def finish(self) -> None:
        following.follow(self._connection, self._moves, self._retouched)
