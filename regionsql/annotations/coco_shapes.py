"""The outline of one COCO annotation: run lengths, polygons or a box."""

import math
from typing import Any

from ..udfs.values import Row
from .objects import Facts, Fault, Shape, box, finite, rotated

# Detectron2's values of bbox_mode.
_CORNERS, _MIDDLE_AND_ANGLE = 0, 4


def read_shape(annotation: Row, value: int, name: str | None, category_id: int | None) -> Shape:
    facts = read_facts(annotation, category_id)
    outline = annotation.get("segmentation")
    if isinstance(outline, list) and len(outline) == 1 and isinstance(outline[0], dict):
        outline = outline[0]
    if isinstance(outline, dict) and outline.get("counts"):
        size = [int(side) for side in _numbers(outline.get("size"), "size")]
        if len(size) != 2 or not all(0 < side < 2**31 for side in size):
            raise Fault("has run lengths whose size is not a height and a width")
        return Shape(value, name, "runs", {"size": size, "counts": outline["counts"]}, facts)
    polygons = [] if isinstance(outline, dict) else _polygons(outline or [])
    attributes = annotation.get("attributes")
    rotation = attributes.get("rotation") if isinstance(attributes, dict) else None
    if not any(len(each) >= 6 for each in polygons):
        polygons, facts = [_box(annotation)], facts._replace(is_only_box=True)
        rotation = rotation or annotation.get("rotation")
    elif not (rotation and annotation.get("bbox") and polygons == [_box(annotation)]):
        rotation = None  # Only a box is rotated, though CVAT may write it as a polygon too.
    if rotation and (degrees := _numbers([rotation], "rotation")[0]):
        polygons, facts = [rotated(polygons[0], degrees)], facts._replace(box=None)
    return Shape(value, name, "pixels", polygons, facts._replace(is_only_box=facts.is_only_box and bool(facts.box)))


def read_facts(annotation: Row, category_id: int | None) -> Facts:
    given = annotation.get("bbox")
    is_plain = isinstance(given, list) and len(given) == 4 and annotation.get("bbox_mode") != _CORNERS
    numbers = [number for each in given if (number := finite(each)) is not None] if given and is_plain else []
    return Facts(
        finite(annotation.get("score", annotation.get("predicted_iou"))),
        str(annotation.get("iscrowd")).lower() in ("1", "1.0", "true"),
        category_id,
        numbers if len(numbers) == 4 else None,
        finite(annotation.get("area")),
    )


def _numbers(values: Any, what: str) -> list[float]:
    try:
        if isinstance(values, list) and math.isfinite(sum(map(abs, numbers := list(map(float, values))))):
            return numbers
    except (TypeError, ValueError, OverflowError):
        pass
    raise Fault(f"has a {what} that is not made of finite numbers")


def _are_points(outline: Any) -> bool:
    return isinstance(outline, list) and all(
        isinstance(each, list) and len(each) == 2 and not isinstance(each[0], list) for each in outline
    )


def _polygons(outline: Any) -> list[list[float]]:
    if not isinstance(outline, list) or _are_points(outline) or not isinstance(outline[0], list):
        outline = [outline]  # One polygon, with no list around it.
    flat = ([part for point in each for part in point] if _are_points(each) else each for each in outline if each)
    polygons = [_numbers(each, "polygon") for each in flat]
    if any(len(each) % 2 for each in polygons):
        raise Fault("has a polygon with an x that lacks its y")
    return polygons


def _box(annotation: Row) -> list[float]:
    if not annotation.get("bbox"):
        raise Fault("has neither a polygon nor a box")
    numbers, mode = _numbers(annotation["bbox"], "box"), annotation.get("bbox_mode")
    if len(numbers) not in (4, 5):
        raise Fault(f"has a box of {len(numbers)} numbers, not x, y, width and height")
    x, y, width, height, angle = [*numbers, 0][:5]
    if mode == _MIDDLE_AND_ANGLE:
        return rotated(box(x - width / 2, y - height / 2, width, height), -angle)
    if angle:
        raise Fault(
            "has a box with a fifth number, whose unit, direction and origin differ from tool to tool: "
            'give the angle as "attributes": {"rotation": DEGREES}, or add Detectron2\'s "bbox_mode": 4'
        )
    return box(x, y, width - x, height - y) if mode == _CORNERS else box(x, y, width, height)
