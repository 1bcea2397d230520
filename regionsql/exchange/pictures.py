"""A query's regions as PNG files at the original's size: masks, and cut-outs."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from duckdb import DuckDBPyConnection, DuckDBPyRelation
from PIL import Image

from ..draw.scene import original, stored_image
from ..errors import ImageError
from ..udfs.imaging.encode import decode_labels
from ..udfs.names import text_to_path
from ..udfs.values import Row
from .chosen import look_up, region_ids


def _by_image(
    connection: DuckDBPyConnection, rows: DuckDBPyRelation
) -> Iterator[tuple[Row, np.ndarray, list[list[int]]]]:
    """Each image's row and label map, and the [region_id, label] of its chosen regions."""
    ids = [each for (each,) in rows.project(f"unnest({region_ids(rows)})").distinct().fetchall()]
    by_image = defaultdict(list)
    for region_id, (image_id, label) in look_up(connection, "[image_id, label]", ids):
        by_image[image_id].append([region_id, label])
    for image_id, regions in by_image.items():
        row = stored_image(connection, image_id)
        yield row, decode_labels(row["label_map"], (row["width"], row["height"])), regions


def write_masks(connection: DuckDBPyConnection, rows: DuckDBPyRelation, folder: Path) -> None:
    for _, labels, regions in _by_image(connection, rows):
        for region_id, label in regions:
            Image.fromarray((labels == label) * np.uint8(255)).save(folder / f"region-{region_id}.png")


def write_cutouts(connection: DuckDBPyConnection, rows: DuckDBPyRelation, folder: Path) -> None:
    for row, labels, regions in _by_image(connection, rows):
        try:
            picture = original(row, max(labels.shape))
        except ImageError as error:
            raise ImageError(f"a cut-out needs the original, and {row['path']}: {error}") from None
        for region_id, label in regions:
            inside = (labels == label) & picture.valid
            left, top, right, bottom = Image.fromarray(inside).getbbox() or (0, 0, 1, 1)
            box = np.s_[top:bottom, left:right]
            # What lies outside is erased and not just hidden, so a cut-out shows nothing else.
            pixels = np.dstack([picture.rgb[box], np.full(inside[box].shape, 255, np.uint8)]) * inside[box][..., None]
            Image.fromarray(pixels).save(folder / f"{Path(text_to_path(row['path'])).stem[:60]}-{region_id}.png")
