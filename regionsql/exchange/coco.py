"""A query's regions as a COCO file of run lengths. An image there is a whole file, also one that we cut into tiles."""

import json
import os
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from ..errors import ArgumentError
from ..pixels.originals import stored_image
from ..storage.named_rows import look_up
from ..udfs.imaging.encode import decode_labels
from ..udfs.imaging.transforms import pixel_map
from ..udfs.values import Row
from .classes import classes, numbered
from .originals import Original, originals

# pycocotools counts pixels in 32 bits.
_MAX_PIXELS = 2**32 - 1


class _Frame(NamedTuple):
    """A file's size, and for a georeferenced one the 3 × 3 matrix from its pixels to the map."""

    width: int
    height: int
    to_map: np.ndarray | None = None


def write_coco(connection: DuckDBPyConnection, rows: DuckDBPyRelation, path: Path) -> None:
    """A row gives one annotation in each file that it has regions in."""
    found = classes(connection, rows)
    categories = numbered(found)
    places = dict(look_up(connection, "[image_id, label]", {each for ids, _ in found.rows for each in ids}))
    by_image: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number, (ids, _) in enumerate(found.rows):
        for image_id, label in map(places.__getitem__, ids):
            by_image[image_id][number].append(label)
    images, annotations = list[Row](), list[Row]()
    for source in originals(connection, by_image):
        frame, file_id = _frame(connection, source), source.image_ids[0]
        images.append({"id": file_id, "file_name": source.path, "width": frame.width, "height": frame.height})
        edges = defaultdict(list)
        for image_id in source.image_ids:
            labels, x, y = _as_stored(stored_image(connection, image_id), frame)
            for number, own in by_image[image_id].items():
                edges[number].append(_edges(np.isin(labels, own), x, y, frame.height))
        for number, parts in sorted(edges.items()):
            about = {"id": len(annotations) + 1, "image_id": file_id, "category_id": categories[found.rows[number][1]]}
            annotations.append(about | _shape(np.concatenate(parts), frame))
    _shorten(images)
    listed = [{"id": number, "name": name} for name, number in categories.items()]
    content = {
        "info": {"drawn_on": "upright"},
        "licenses": [],
        "images": images,
        "annotations": annotations,
        "categories": listed,
    }
    path.write_text(json.dumps(content), encoding="utf-8")


def _frame(connection: DuckDBPyConnection, source: Original) -> _Frame:
    """A photo may be out of reach, but its name must not lead to another picture. Only a raster's file has its size."""
    row = stored_image(connection, source.image_ids[0])
    if source.is_in_reach or row["tile_x"] is not None:
        source.verified()
    if row["tile_x"] is None:
        return _Frame(row["width"], row["height"])
    with source.dataset() as dataset:
        frame = _Frame(dataset.width, dataset.height, np.reshape(dataset.transform, (3, 3)))
    if frame.width * frame.height > _MAX_PIXELS:
        raise ArgumentError(f"{source.path} has more pixels than COCO can count: export it as GeoJSON")
    return frame


def _as_stored(row: Row, frame: _Frame) -> tuple[np.ndarray, int, int]:
    """An image's labels as they lie in its file, and their corner there. A raster was turned north-up when it was read."""
    labels = decode_labels(row["label_map"], (row["width"], row["height"]))
    if frame.to_map is None or not row["transform"]:
        return labels, row["tile_x"] or 0, row["tile_y"] or 0
    to_file = np.rint(pixel_map(row["transform"], frame.to_map)[:2]).astype(int)
    x_step, y_step = to_file[:, :2].sum(axis=0)
    mirrored = labels[::y_step, ::x_step]
    x, y = np.minimum(to_file[:, 2], to_file @ [row["width"], row["height"], 1]).tolist()
    return mirrored if to_file[0, 0] else mirrored.T, x, y


def _edges(mask: np.ndarray, x: int, y: int, height: int) -> np.ndarray:
    """Where its runs start and end, counted down the columns of a file of that height."""
    columns, rows = np.nonzero(np.diff(mask.T, prepend=False, append=False))
    return (x + columns) * height + y + rows


def _shape(edges: np.ndarray, frame: _Frame) -> Row:
    from pycocotools import mask as coco

    places, counts = np.unique(edges, return_counts=True)
    # Where one run ends and another starts, they are one.
    lengths = np.trim_zeros(np.diff(places[counts == 1], prepend=0, append=frame.width * frame.height), "b")
    runs = coco.frPyObjects(
        {"size": [frame.height, frame.width], "counts": lengths.tolist()}, frame.height, frame.width
    )
    return {
        "segmentation": {"size": runs["size"], "counts": runs["counts"].decode()},
        "area": int(coco.area(runs)),
        "bbox": coco.toBbox(runs).tolist(),
        "iscrowd": 0,
    }


def _shorten(images: list[Row]) -> None:
    """Files are named from the folder that they share. Those of two drives share none."""
    files = [image for image in images if Path(image["file_name"]).is_absolute()]
    if len({Path(image["file_name"]).anchor for image in files}) == 1:
        shared = os.path.commonpath([Path(image["file_name"]).parent for image in files])
        for image in files:
            image["file_name"] = Path(image["file_name"]).relative_to(shared).as_posix()
