"""The images that have no embedding yet, as a model is to see them."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from duckdb import DuckDBPyConnection

from ..draw.scene import original, stored_image
from ..errors import ImageError
from ..format.layout import Layout
from ..storage.aside import is_aside
from ..udfs.imaging.encode import decode_labels, decode_thumbnail
from ..udfs.meaning.model import SIDE, View, view_of
from ..udfs.values import Row

BATCH = 8


class Seen(NamedTuple):
    """Copies of one picture, and what they show; or, by path, why none could be read."""

    image_ids: list[int]
    view: View | None
    failures: dict[str, str]


def pending(connection: DuckDBPyConnection, layout: Layout, everything: bool = False) -> list[list[int]]:
    """Their ids, with copies together."""
    found = f"""SELECT list(image_id ORDER BY missing, image_id) FROM images
        JOIN (SELECT image_id, label_map AS _rq_cut FROM previews) USING (image_id)
        WHERE {everything} OR ({layout.column("scene_meaning")}).model IS NULL
            OR image_id IN (SELECT image_id FROM regions WHERE ({layout.column("meaning")}).model IS NULL)
        GROUP BY content_hash, side_hash, tile_x, tile_y, md5(_rq_cut) ORDER BY min(image_id)"""
    return [ids for (ids,) in connection.execute(found).fetchall()]


def _pixels(row: Row) -> tuple[np.ndarray, np.ndarray]:
    if row["modified_ns"] is None or is_aside(row["path"]):  # It will never have a file.
        return decode_thumbnail(row["thumbnail"])
    picture = original(row, SIDE)
    return picture.rgb, picture.valid


def _see(ids: list[int], rows: list[Row]) -> Seen:
    failures = {}
    for row in rows:
        try:
            return Seen(ids, view_of(*_pixels(row), decode_labels(row["label_map"])), {})
        except ImageError as error:
            failures[row["path"]] = str(error)
    return Seen(ids, None, failures)


def batches(connection: DuckDBPyConnection, groups: list[list[int]]) -> Iterator[list[Seen]]:
    """Each is read while the one before it is embedded."""
    with ThreadPoolExecutor(2) as readers:
        ahead = None
        for start in range(0, len(groups), BATCH):
            ids = groups[start : start + BATCH]
            rows = [[stored_image(connection, each) for each in copies] for copies in ids]
            ready, ahead = ahead, readers.map(_see, ids, rows)
            if ready:
                yield list(ready)
        if ahead:
            yield list(ahead)
