"""COCO files: polygons, run lengths, boxes and panoptic segments."""

import json
import math
from pathlib import Path
from typing import Any

from ..errors import ArgumentError
from ..udfs.names import path_to_text
from ..udfs.values import Row
from .objects import Objects, Shape, box
from .text import read_text


def read_coco(file: Path) -> dict[str, Objects]:
    """By the image's name in the file."""
    name = path_to_text(file)
    try:
        return _objects(json.loads(read_text(file)), file)
    except ArgumentError as error:
        raise ArgumentError(f"{name}: {error}".replace(f"{name}: {name}", name)) from None
    except json.JSONDecodeError as error:
        raise ArgumentError(f"{name} is not valid JSON: {error}") from None
    except KeyError as error:
        raise ArgumentError(f"{name} is not a COCO file: it lacks {error}") from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise ArgumentError(f"{name} is not a COCO file of images, annotations and categories: {error}") from None


def _key(value: Any) -> str:
    """Tools write one id as 7, 7.0 and "7"."""
    return str(value).removesuffix(".0")


def _objects(content: Row, file: Path) -> dict[str, Objects]:
    names = {_key(each["id"]): str(each["name"] or each["id"]).strip() for each in content.get("categories") or ()}
    by_id, by_name = dict[str, str](), dict[str, Objects]()
    for image in content["images"]:
        path = (image.get("file_name") or image["coco_url"]).replace("\\", "/")
        if by_id.setdefault(_key(image["id"]), path) != path:
            raise ArgumentError(f"two images have the id {image['id']}")
        size = tuple(int(float(image.get(side) or 0)) for side in ("width", "height"))
        by_name[path] = Objects([], (size[0], size[1]) if all(size) else None)

    def name_of(annotation: Row) -> str | None:
        category = annotation.get("category_id")
        if names and category is not None and _key(category) not in names:
            raise ArgumentError(f"annotation {annotation.get('id')} is of category {category}, which is not listed")
        return None if category is None else names.get(_key(category), _key(category))

    for place, annotation in enumerate(content.get("annotations") or (), 1):
        if not (path := by_id.get(_key(annotation["image_id"]))):
            raise ArgumentError(
                f"annotation {annotation.get('id', place)} is for image {annotation['image_id']}, which is not listed"
            )
        if "segments_info" in annotation:
            shapes = [Shape(int(each["id"]), name_of(each), "segment") for each in annotation["segments_info"]]
            by_name[path] = Objects(shapes, by_name[path].size, _panoptic(file, annotation["file_name"]))
        else:
            value = int(number) if (number := _key(annotation.get("id"))).isdecimal() and len(number) < 19 else place
            by_name[path].shapes.append(_shape(annotation, value, name_of(annotation)))
    return by_name


def _panoptic(file: Path, name: str) -> Path:
    """COCO keeps them in a folder that is named as the file is."""
    places = [folder / name for folder in (file.with_suffix(""), file.parent / "panoptic", file.parent)]
    return next(filter(Path.is_file, places), places[0])


def _shape(annotation: Row, value: int, name: str | None) -> Shape:
    outline = annotation.get("segmentation")
    if isinstance(outline, dict):
        return Shape(value, name, "runs", {"size": list(map(int, outline["size"])), "counts": outline["counts"]})
    if outline and not isinstance(outline[0], list):  # One polygon, with no list around it.
        outline = [outline]
    polygons = [list(map(float, each)) for each in outline or () if each]
    if not polygons and annotation.get("bbox"):
        polygons = box(*map(float, annotation["bbox"]))
    if not all(math.isfinite(sum(each)) and len(each) % 2 == 0 for each in polygons):
        raise ArgumentError(f"a polygon of annotation {value} is not a list of x and y")
    return Shape(value, name, "pixels", polygons)
