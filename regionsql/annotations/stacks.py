"""Instance masks or boxes in memory, as models give them: a stack, or a list of arrays or of dicts."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import ImageError
from .objects import Facts, Objects, Shape, box, finite
from .text import storable

_COLUMNS = {"mask": "masks", "box": "boxes", "score": "scores", "label": "labels", "class_name": "text_labels"}
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def prepared_mask(given: Any) -> Path | np.ndarray | Objects:
    """Any mask that a user gives, as `Objects`, or as a label image's path or array."""
    if isinstance(given, str | os.PathLike):
        return Path(given).absolute()
    if isinstance(given, Objects):
        return given
    return read_stack(given) if is_stack(given) else np.ascontiguousarray(given)


def is_stack(mask: Any) -> bool:
    """And not one label image, which has at most four channels, or one of booleans."""
    if isinstance(mask, Mapping):
        return "masks" in mask or "boxes" in mask
    if isinstance(mask, list | tuple):
        return not mask or isinstance(mask[0], Mapping) or np.ndim(mask[0]) > 1
    array = np.asarray(mask)
    return array.ndim == 4 or (array.ndim == 3 and array.shape[2] > (1 if array.dtype == bool else 4))


def read_stack(masks: Any) -> Objects:
    from pycocotools.mask import encode

    if isinstance(masks, Mapping):  # As the pipelines of transformers give them.
        columns = {key: masks[plural] for key, plural in _COLUMNS.items() if masks.get(plural) is not None}
        if len(set(map(len, columns.values()))) != 1:
            raise ImageError("its masks, boxes, scores and labels differ in number")
        masks = [dict(zip(columns, each, strict=True)) for each in zip(*columns.values(), strict=True)]
    shapes = []
    for place, item in enumerate(masks):
        mask, name, facts = item, None, Facts()
        if isinstance(item, Mapping):
            mask = item.get("segmentation", item.get("mask"))
            facts = Facts(finite(item.get("score", item.get("predicted_iou"))))
            name = next(
                (class_name(item[key]) for key in ("class", "class_name", "label") if item.get(key) is not None),
                None,
            )
            if mask is None and item.get("box") is not None:
                shapes.append(_of_box(item["box"], place, name, facts))
                continue
        if not isinstance(mask, Mapping):
            pixels = np.asarray(mask)
            pixels = pixels[0] if pixels.ndim == 3 and len(pixels) == 1 else pixels
            if pixels.ndim != 2 or pixels.dtype.kind not in "biuf":
                raise ImageError(f"its mask {place} must have the shape (height, width), not {pixels.shape}")
            # Probabilities part at a half, and logits at 0.
            mask = encode(np.asfortranarray(pixels > (0.5 if pixels.min() >= 0 else 0), np.uint8))
        elif "counts" not in mask or np.shape(mask.get("size", ())) != (2,):
            raise ImageError(f"its mask {place} must have the size and the counts of COCO's run lengths")
        size = [int(finite(side) or 0) for side in mask["size"]]
        shapes.append(Shape(place, name, "runs", dict(mask) | {"size": size}, facts))
    return Objects(shapes)


def class_name(label: Any) -> str:
    """Some models number their classes in floats."""
    return storable(f"{label}" if isinstance(label, str) else f"{label}".removesuffix(".0"))


def _of_box(given: Any, place: int, name: str | None, facts: Facts) -> Shape:
    listed = map(given.get, _CORNERS) if isinstance(given, Mapping) else given if np.iterable(given) else ()
    numbers = [number for each in listed if (number := finite(each)) is not None]
    if len(numbers) != 4 or numbers[2] < numbers[0] or numbers[3] < numbers[1]:
        raise ImageError(f"its box {place} must be (xmin, ymin, xmax, ymax), in pixels")
    if max(numbers) <= 1 and not all(each.is_integer() for each in numbers):
        raise ImageError(f"its box {place} is in fractions: give it in pixels")
    x, y, width, height = *numbers[:2], numbers[2] - numbers[0], numbers[3] - numbers[1]
    return Shape(
        place, name, "pixels", [box(x, y, width, height)], facts._replace(box=[x, y, width, height], is_only_box=True)
    )
