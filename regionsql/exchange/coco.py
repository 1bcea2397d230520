"""A query's regions and objects as a COCO file."""

import json
from pathlib import Path

import numpy as np
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from ..annotations.objects import box
from ..errors import ArgumentError
from ..udfs.objects.mask import Mask
from ..udfs.values import Row, Window
from .labelled import File, Label, Labelled, Wishes, short_names
from .numbering import AnnotationIds, ImageIds

# pycocotools counts pixels in 32 bits.
_MAX_PIXELS = 2**32 - 1
# So many of a mask's columns are drawn at once.
_BAND = 1024


def write_coco(connection: DuckDBPyConnection, rows: DuckDBPyRelation, path: Path, wishes: Wishes) -> None:
    labelled = Labelled(connection, rows, wishes, is_yolo=False)
    image_ids, annotation_ids = ImageIds(connection, labelled.layers), AnnotationIds(connection, labelled.layers)
    ours = short_names([source.path for source in labelled.sources])
    names = [image_ids.names.get(each.image_ids[0], name) for each, name in zip(labelled.sources, ours, strict=True)]
    if len(set(names)) < len(names):  # As where two sets each have a 1.jpg.
        names = ours
    images, comma = list[Row](), ""
    with path.open("w", encoding="utf-8") as out:
        out.write('{"info": {"drawn_on": "upright"}, "licenses": [], "annotations": [')
        for file, name in zip(labelled, names, strict=True):
            if file.width * file.height > _MAX_PIXELS:
                raise ArgumentError(f"{file.source.path} has more pixels than COCO can count: export it as GeoJSON")
            file_id = image_ids.of(file.source.image_ids[0])
            images.append({"id": file_id, "file_name": name, "width": file.width, "height": file.height})
            for label in file.labels:
                ids = {"id": annotation_ids.take(label.region_ids, label.name), "image_id": file_id}
                out.write(f"{comma}\n{json.dumps(ids | _annotation(label, file, wishes.shapes))}")
                comma = ","
        categories = labelled.categories.listed(labelled.names)
        out.write(f'\n],\n"images": {json.dumps(images)},\n"categories": {json.dumps(categories)}}}\n')


def _annotation(label: Label, file: File, shapes: str | None) -> Row:
    own_area = label.box[2] * label.box[3] if label.is_box else label.mask.area
    return {
        "category_id": label.category,
        "segmentation": _segmentation(label, file, shapes),
        "area": own_area if label.area is None else label.area,
        "bbox": label.box,
        "iscrowd": int(label.iscrowd),
    } | ({} if label.score is None else {"score": label.score})


def _segmentation(label: Label, file: File, shapes: str | None) -> Row | list[list[float]]:
    from pycocotools import mask as coco

    if shapes == "boxes" or (label.is_box and not shapes):
        return []
    if label.polygons is not None and not label.iscrowd:
        return label.polygons or [box(*label.box)]
    runs = {"size": [file.height, file.width], "counts": _run_lengths(label.mask, file.width, file.height)}
    if label.iscrowd:  # COCO itself leaves these unpacked.
        return runs
    return runs | {"counts": coco.frPyObjects(runs, file.height, file.width)["counts"].decode()}


def _run_lengths(mask: Mask, width: int, height: int) -> list[int]:
    """They run down the columns."""
    edges = [np.empty(0, np.int64)]
    for x in range(mask.x, mask.x + mask.width, _BAND):
        band = mask.pixels(Window(x, mask.y, _BAND, mask.height).within(mask.box))
        columns, rows = np.nonzero(np.diff(band.T, prepend=False, append=False))
        edges.append((x + columns) * height + mask.y + rows)
    places, counts = np.unique(np.concatenate(edges), return_counts=True)
    # Where one run ends and another starts, they are one.
    return np.trim_zeros(np.diff(places[counts == 1], prepend=0, append=width * height), "b").tolist()
