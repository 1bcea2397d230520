"""The pixels of regions and objects, at the original's scale."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from duckdb import DuckDBPyConnection

from ..pixels.originals import stored_image
from ..storage.stored_objects import stored_objects
from ..udfs.imaging.encode import decode_labels
from ..udfs.objects.mask import Mask
from .patches import Member

# Enough for the tiles around one.
_IMAGES_KEPT = 16


class Masks:
    """It keeps the last few images, so ask image by image."""

    def __init__(self, connection: DuckDBPyConnection) -> None:
        self._connection = connection
        self._labels = lru_cache(_IMAGES_KEPT)(self._read_labels)
        self._objects = lru_cache(_IMAGES_KEPT)(self._read_objects)

    def of(self, members: Iterable[Member]) -> Mask:
        """Their union, on the surface that they share."""
        parts, labels = [], defaultdict(list)
        for each in members:
            if each.box:
                parts.append(self._objects(each.image_id)[each.region_id].moved(each.x, each.y))
            else:
                labels[each.image_id, each.x, each.y].append(each.label)
        parts += [self._of_regions(image_id, own).moved(x, y) for (image_id, x, y), own in labels.items()]
        return parts[0] if len(parts) == 1 else Mask.union(parts)

    def step(self, image_id: int) -> float:
        """How many of an image's pixels lie along one of its label map."""
        labels, rows, columns = self._labels(image_id)
        return max(len(rows), len(columns)) / max(labels.shape)

    def _of_regions(self, image_id: int, own: list[int]) -> Mask:
        """Only their box is enlarged, which in a large photo saves most of the time."""
        labels, rows, columns = self._labels(image_id)
        if not (small := Mask.of(held := np.isin(labels, own))):
            return small
        top, bottom = np.searchsorted(rows, [small.y, small.y + small.height]).tolist()
        left, right = np.searchsorted(columns, [small.x, small.x + small.width]).tolist()
        return Mask.of(held.take(rows[top:bottom], axis=0).take(columns[left:right], axis=1), left, top)

    def _read_labels(self, image_id: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """With the row and the column of the label map that each of the image's lies in."""
        row = stored_image(self._connection, image_id)
        labels = decode_labels(row["label_map"])
        rows, columns = (
            ((np.arange(new) + 0.5) * (old / new)).astype(np.intp)
            for new, old in zip((row["height"], row["width"]), labels.shape, strict=True)
        )
        return labels, rows, columns

    def _read_objects(self, image_id: int) -> dict[int, Mask]:
        return {row["region_id"]: row["mask"] for row in stored_objects(self._connection, f"image_id = {image_id}")}
