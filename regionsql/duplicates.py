"""Groups of copies of one photo: smaller, compressed again, mirrored, turned or a little cropped.

No threshold on colours parts copies from look-alikes. So colours only choose each photo's few candidates, and the fine
structure of the thumbnails decides.
"""

import io
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection
from PIL import Image
from scipy.ndimage import gaussian_filter1d
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from threadpoolctl import threadpool_limits

from .ingest.pool import usable_cores
from .udfs.arrow import matrix, numbers
from .udfs.compare.weights import COLOR_STEPS, TEXTURE_STEPS
from .udfs.values import SKETCH_SIZE, TURNLESS_CUES

MAX_DISTANCE = 0.1
CANDIDATES = 5
# The farthest that a copy's overall colour and texture are taken to move, and how much texture counts in that.
_REACH, _TEXTURE = 0.12, 0.1
# Thumbnails are squeezed to the first side, and their crops compared at the second.
_SIDE, _CROP_SIDE = 40, 20
# The part of each side that a crop keeps, and the number of places along each side where it may lie.
_CROPS = ((1, 1), (0.95, 3), (0.9, 3), (0.85, 3), (0.8, 3))
# In grey levels: a picture with less fine structure than this, such as a blank page, is like no other.
_FLAT = 0.4
_SAME_LIGHT = 0.55
_PAIRS = 256


def _filter(start: float, length: float) -> np.ndarray:
    """(2, crop side, side): on one axis, a crop's pixels from a picture's, and the same blurred."""
    centers = (start + length * (np.arange(_CROP_SIDE) + 0.5) / _CROP_SIDE) * _SIDE
    sharp = np.exp(-(((np.arange(_SIDE) + 0.5 - centers[:, None]) / (0.8 * length * _SIDE / _CROP_SIDE)) ** 2))
    sharp /= sharp.sum(axis=1, keepdims=True)
    return np.array([sharp, gaussian_filter1d(sharp, 1.2, axis=0)], np.float32)


@cache
def _filters() -> list[np.ndarray]:
    """For each size of crop: (2, its places × crop side, side)."""
    return [np.hstack([_filter(start, kept) for start in np.linspace(0, 1 - kept, places)]) for kept, places in _CROPS]


def _structure(pictures: np.ndarray, filters: np.ndarray) -> np.ndarray:
    """(pictures, crops, crop side, crop side): what a blur takes off each crop, as a unit vector."""
    sharp, blurred = (each @ pictures @ each.T for each in filters)
    places = filters.shape[1] // _CROP_SIDE
    crops = (sharp - blurred).reshape(-1, places, _CROP_SIDE, places, _CROP_SIDE).swapaxes(2, 3)
    crops = crops.reshape(len(pictures), -1, _CROP_SIDE, _CROP_SIDE)
    lengths = np.sqrt(np.einsum("pcyx,pcyx->pc", crops, crops))[..., None, None]
    return crops / np.where(lengths < _FLAT * _CROP_SIDE, np.inf, lengths)


def _best_match(crops: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The highest product of each of `others`, in any of eight orientations, with one of its partner's crops."""
    turned = np.stack(
        [np.rot90(side, turns, (1, 2)) for side in (others, others[:, ::-1]) for turns in range(4)], axis=3
    )
    return (crops.reshape(*crops.shape[:2], -1) @ turned.reshape(len(others), -1, 8)).max(axis=(1, 2))


def _light(pictures: np.ndarray) -> np.ndarray:
    """Where each is light and dark, as a unit vector. A crop changes that little."""
    to_cells = np.repeat(np.eye(5, dtype=np.float32), _SIDE // 5, axis=1)
    cells = to_cells @ pictures @ to_cells.T
    cells -= cells.mean(axis=(1, 2), keepdims=True)
    return cells / np.linalg.norm(cells, axis=(1, 2), keepdims=True).clip(1e-6)


def _distances(pictures: np.ndarray, pairs: np.ndarray, most: float) -> np.ndarray:
    """Trying crops costs the most, so it is left for the pairs that need it and may gain by it."""
    both = pictures[pairs.T].astype(np.float32)
    wholes = np.array([_structure(each, _filters()[0]) for each in both])
    likeness = _best_match(wholes[0], wholes[1, :, 0])
    unsure = (likeness < 1 - most) & (_best_match(_light(both[0])[:, None], _light(both[1])) > _SAME_LIGHT)
    for larger in (0, 1) if unsure.any() else ():
        crops = np.hstack([_structure(both[larger, unsure], each) for each in _filters()[1:]])
        likeness[unsure] = np.maximum(likeness[unsure], _best_match(crops, wholes[1 - larger, unsure, 0]))
    return (1 - likeness).clip(0)


def _candidates(looks: np.ndarray) -> np.ndarray:
    """Pairs of rows, each once."""
    tree = KDTree(looks)
    _, found = tree.query(looks, CANDIDATES + 1, eps=1, distance_upper_bound=_REACH, workers=usable_cores())
    pairs = np.sort(np.column_stack([np.repeat(np.arange(len(looks)), CANDIDATES + 1), found.ravel()]))
    return np.unique(pairs[(pairs[:, 0] != pairs[:, 1]) & (pairs[:, 1] < len(looks))], axis=0)


def _grey(thumbnail: bytes) -> np.ndarray:
    picture: Image.Image = Image.open(io.BytesIO(thumbnail), formats=["WEBP"])
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "gray"), picture.convert("RGBA"))
    return np.asarray(picture.convert("L").resize((_SIDE, _SIDE), Image.Resampling.BOX))


def _thumbnails(connection: DuckDBPyConnection, ids: np.ndarray) -> Iterator[pa.RecordBatch]:
    connection.register("_rq_wanted", pa.table({"image_id": ids}))
    yield from connection.sql(
        "SELECT image_id, thumbnail FROM previews SEMI JOIN _rq_wanted USING (image_id)"
    ).to_arrow_reader(2048)


def _alike(connection: DuckDBPyConnection, photos: pa.Table, most: float) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of rows that are copies, and their distances."""
    colors = matrix(photos["color"], SKETCH_SIZE, "malformed graph value") / COLOR_STEPS
    textures = matrix(photos["texture"], TURNLESS_CUES, "malformed graph value") * (_TEXTURE / TEXTURE_STEPS)
    pairs, ids = _candidates(np.hstack([colors, textures])), numbers(photos["image_id"])
    pictures = np.zeros((len(ids), _SIDE, _SIDE), np.uint8)
    with ThreadPoolExecutor(usable_cores()) as pool, threadpool_limits(1):
        for batch in _thumbnails(connection, ids[np.unique(pairs)]):
            pictures[np.searchsorted(ids, batch[0])] = list(pool.map(_grey, batch[1].to_pylist()))
        parts = pool.map(
            lambda start: _distances(pictures, pairs[start : start + _PAIRS], most), range(0, len(pairs), _PAIRS)
        )
        distances = np.concatenate([np.empty(0), *parts])
    return pairs[distances <= most], distances[distances <= most]


def near_duplicates(connection: DuckDBPyConnection, conditions: list[str], most: float) -> pa.Table:
    """`connection` is a cursor of its own. A raster's tiles are left out."""
    connection.execute(
        f"""CREATE TEMP TABLE _rq_photos AS
        SELECT image_id, path, content_hash, width::BIGINT * height AS pixels, file_size, graph.color, graph.texture
        FROM images WHERE {" AND ".join(["tile_x IS NULL", *conditions])}"""
    )
    # Of identical files, one stands for all.
    photos = connection.sql(
        """SELECT image_id, content_hash, color, texture FROM _rq_photos
        WHERE image_id IN (SELECT min(image_id) FROM _rq_photos GROUP BY content_hash) ORDER BY image_id"""
    ).to_arrow_table()
    pairs, distances = _alike(connection, photos, most) if len(photos) else (np.empty((0, 2), int), np.empty(0))
    groups = connected_components(coo_array((np.ones(len(pairs)), pairs.T), (len(photos),) * 2), directed=False)[1]
    nearest = np.ones(len(photos))
    np.minimum.at(nearest, pairs.ravel(), distances.repeat(2))
    connection.register(
        "_rq_groups", pa.table({"content_hash": photos["content_hash"], "found": groups, "nearest": nearest})
    )
    return connection.sql(
        """SELECT dense_rank() OVER (ORDER BY found) AS group_id, image_id, path, distance FROM (
            SELECT *, if(count(*) OVER (PARTITION BY content_hash) > 1, 0, round(nearest, 6)) AS distance
            FROM _rq_photos JOIN _rq_groups USING (content_hash) QUALIFY count(*) OVER (PARTITION BY found) > 1
        ) ORDER BY group_id, pixels DESC, file_size DESC, image_id"""
    ).to_arrow_table()
