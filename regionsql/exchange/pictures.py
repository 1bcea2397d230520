"""A query's rows as PNG files at the original's scale: masks, and cut-outs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from duckdb import DuckDBPyConnection, DuckDBPyRelation
from PIL import Image

from ..errors import ArgumentError, ImageError
from ..ground.patches import Patch, patches
from ..pixels.originals import original, stored_image
from ..storage.named_rows import with_regions
from ..udfs.imaging.encode import decode_labels
from ..udfs.imaging.formats import MAX_PIXELS
from .originals import originals


class _Piece(NamedTuple):
    x: int
    y: int
    pixels: np.ndarray


def _named_patches(connection: DuckDBPyConnection, rows: DuckDBPyRelation) -> Iterator[tuple[Patch, str]]:
    """Each once, image by image. Its name is its lowest id, with a count where others start with that region too."""
    found = patches(connection, [ids for (ids,) in with_regions(rows)])
    distinct = {tuple(patch.region_ids): patch for own in found for patch in own}
    counts = Counter[int]()
    for patch in sorted(distinct.values(), key=lambda patch: (patch.image_id, patch.region_ids)):
        counts[first := patch.region_ids[0]] += 1
        yield patch, f"{first}-{counts[first]}" if counts[first] > 1 else str(first)


def _canvas(patch: Patch, width: int, height: int, *channels: int) -> np.ndarray:
    if len(patch.labels) > 1 and width * height > MAX_PIXELS:
        raise ArgumentError(
            f"the row of region {patch.region_ids[0]} spans {width:,} × {height:,} pixels, too many for a PNG: "
            "export it as a GeoTIFF"
        )
    return np.zeros((height, width, *channels), np.uint8)


def write_masks(connection: DuckDBPyConnection, rows: DuckDBPyRelation, folder: Path) -> None:
    @lru_cache(1)
    def labels_of(image_id: int) -> np.ndarray:
        row = stored_image(connection, image_id)
        return decode_labels(row["label_map"], (row["width"], row["height"]))

    for patch, name in _named_patches(connection, rows):
        mask = _canvas(patch, *patch.size)
        for (image_id, x, y, width, height), own in patch.labels.items():
            mask[y : y + height, x : x + width][np.isin(labels_of(image_id), own)] = 255
        Image.fromarray(mask).save(folder / f"region-{name}.png")


def write_cutouts(connection: DuckDBPyConnection, rows: DuckDBPyRelation, folder: Path) -> None:
    named = list(_named_patches(connection, rows))
    sources = originals(connection, {tile.image_id for patch, _ in named for tile in patch.labels})
    files: dict[int, Path] = {}
    for source in sources:
        files |= dict.fromkeys(source.image_ids, source.verified(by_content=True))

    @lru_cache(1)
    def pixels_and_labels(image_id: int) -> tuple[np.ndarray, np.ndarray]:
        # The content is the same, so neither a new time nor an absence in between matters.
        row = stored_image(connection, image_id)
        row.update(modified_ns=files[image_id].stat().st_mtime_ns, missing=False)
        try:
            picture = original(row, max(row["width"], row["height"]))
        except ImageError as error:
            raise ImageError(f"{row['path']}: {error}") from None
        rows, columns = picture.valid.shape
        return picture.rgb, np.where(picture.valid, decode_labels(row["label_map"], (columns, rows)), -1)

    for patch, name in named:
        pieces = [_cut(*pixels_and_labels(tile.image_id), own, tile.x, tile.y) for tile, own in patch.labels.items()]
        Image.fromarray(_joined(patch, pieces)).save(folder / f"{files[patch.image_id].stem[:60]}-{name}.png")


def _cut(rgb: np.ndarray, labels: np.ndarray, own: list[int], x: int, y: int) -> _Piece:
    inside = np.isin(labels, own)
    left, top, right, bottom = Image.fromarray(inside).getbbox() or (0, 0, 1, 1)
    box = np.s_[top:bottom, left:right]
    # What lies outside is erased and not just hidden, so a cut-out shows nothing else.
    pixels = np.dstack([rgb[box], np.full(inside[box].shape, 255, np.uint8)]) * inside[box][..., None]
    return _Piece(x + left, y + top, pixels)


def _joined(patch: Patch, pieces: Sequence[_Piece]) -> np.ndarray:
    left, top = min(each.x for each in pieces), min(each.y for each in pieces)
    right = max(each.x + each.pixels.shape[1] for each in pieces)
    bottom = max(each.y + len(each.pixels) for each in pieces)
    canvas = _canvas(patch, right - left, bottom - top, 4)
    for x, y, pixels in pieces:
        canvas[y - top :, x - left :][: len(pixels), : pixels.shape[1]] = pixels
    return canvas
