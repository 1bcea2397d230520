"""A query's regions as a COCO file of run lengths."""

import json
import os
from collections import defaultdict
from pathlib import Path

import numpy as np
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from ..draw.scene import stored_image
from ..errors import ArgumentError
from ..udfs.imaging.encode import decode_labels
from ..udfs.values import Row
from .chosen import classed, look_up


def write_coco(connection: DuckDBPyConnection, rows: DuckDBPyRelation, path: Path) -> None:
    """A row gives one annotation in each image that it has regions in."""
    from pycocotools import mask as coco

    found = classed(connection, rows)
    places = dict(look_up(connection, "[image_id, label]", {each for _, ids in found for each in ids}))
    categories = {name: number for number, name in enumerate(sorted({name for name, _ in found}), 1)}
    by_image: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number, (_, ids) in enumerate(found):
        for image_id, label in map(places.__getitem__, ids):
            by_image[image_id][number].append(label)
    images, annotations = list[Row](), list[Row]()
    for image_id, objects in sorted(by_image.items()):
        row = stored_image(connection, image_id)
        if row["tile_x"] or row["tile_y"]:
            raise ArgumentError(f"{row['path']} is cut into tiles, and COCO needs whole images: export it as GeoJSON")
        images.append({"id": image_id, "file_name": row["path"], "width": row["width"], "height": row["height"]})
        labels = decode_labels(row["label_map"], (row["width"], row["height"]))
        for number, own in objects.items():
            runs = coco.encode(np.asfortranarray(np.isin(labels, own), np.uint8))
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": categories[found[number][0]],
                    "segmentation": {"size": runs["size"], "counts": runs["counts"].decode()},
                    "area": int(coco.area(runs)),
                    "bbox": coco.toBbox(runs).tolist(),
                    "iscrowd": 0,
                }
            )
    _shorten(images)
    listed = [{"id": number, "name": name} for name, number in categories.items()]
    content = {"info": {}, "licenses": [], "images": images, "annotations": annotations, "categories": listed}
    path.write_text(json.dumps(content), encoding="utf-8")


def _shorten(images: list[Row]) -> None:
    """Files are named from the folder that they share."""
    if files := [image for image in images if Path(image["file_name"]).is_absolute()]:
        shared = os.path.commonpath([Path(image["file_name"]).parent for image in files])
        for image in files:
            image["file_name"] = Path(image["file_name"]).relative_to(shared).as_posix()
