"""From any kind of mask to one array of values, with what each value stands for."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import ImageError
from ..udfs.imaging.mask_reader import read_mask
from ..udfs.segment.masks import check_size
from ..udfs.settings import Settings
from ..udfs.values import MAX_REGIONS, Analysis, Source
from .objects import Objects, Shape


class Drawn(NamedTuple):
    """`meanings` gives the mask_value and the class of each value. Without it, a value is its own mask_value."""

    values: np.ndarray
    meanings: dict[int, tuple[int | None, str | None]] | None = None
    warning: str | None = None

    def name_regions(self, images: Sequence[Analysis], classes: Sequence[str] | None) -> None:
        for region in (region for image in images for region in image.regions):
            value = region["mask_value"]
            found = (value, _name(value, classes)) if self.meanings is None else self.meanings[value]
            region["mask_value"], region["class"] = found


def _name(value: int, classes: Sequence[str] | None) -> str | None:
    return classes[value] or None if classes and value < len(classes) else None


def draw(
    mask: Path | np.ndarray | Objects, width: int, height: int, settings: Settings, photo: Source | None = None
) -> Drawn:
    if isinstance(mask, Objects):
        return _objects(mask, width, height)
    values = read_mask(mask)
    if settings.ignore:
        values = np.where(np.isin(values, settings.ignore), -1, values.astype(np.int64))
    return _instances(values, settings.classes) if settings.instances else Drawn(values)


def _instances(values: np.ndarray, classes: Sequence[str] | None) -> Drawn:
    from skimage.measure import label

    patches = label(np.maximum(values.astype(np.int64) + 1, 0), connectivity=2) - 1
    found, firsts, sizes = np.unique(patches, return_index=True, return_counts=True)
    order = [place for place in np.argsort(-sizes, kind="stable") if found[place] >= 0]
    kept = {int(found[place]): int(values.flat[firsts[place]]) for place in order[:MAX_REGIONS]}
    warning = f"its {len(order) - len(kept):,} smallest patches are left out" if len(order) > len(kept) else None
    meanings: dict[int, Any] = {patch: (value, _name(value, classes)) for patch, value in kept.items()}
    return Drawn(np.where(np.isin(patches, list(kept)), patches, -1), meanings, warning)


def _runs(shape: Shape, width: int, height: int, panoptic: np.ndarray | None) -> Any:
    from pycocotools import mask as coco

    if shape.form == "segment":
        return coco.encode(np.asfortranarray(panoptic == shape.value, np.uint8))
    if shape.form == "runs":
        check_size(np.broadcast_to(0, shape.data["size"]), width, height)
        if not isinstance(shape.data["counts"], list):
            return shape.data
        if sum(shape.data["counts"]) != width * height:
            raise ValueError("its run lengths do not add up to the image")
        return coco.frPyObjects(shape.data, height, width)
    size = np.array([width, height])
    # A point far outside would be drawn to, step by step.
    points = (np.reshape(each, (-1, 2)) * (size if shape.form == "fractions" else 1) for each in shape.data)
    polygons = [each.clip(-size, 2 * size).ravel().tolist() for each in points if len(each) > 2]
    return coco.merge(coco.frPyObjects(polygons or [[0.0] * 6], height, width))


def _objects(objects: Objects, width: int, height: int) -> Drawn:
    """The smaller lies on top. An image with no object is one region of no class."""
    from pycocotools import mask as coco

    panoptic = None if objects.panoptic is None else read_mask(objects.panoptic, may_be_ragged=True)
    for drawn_on in (panoptic, objects.size and np.broadcast_to(0, objects.size[::-1])):
        if drawn_on is not None:
            check_size(drawn_on, width, height)
    if panoptic is not None:  # COCO's ids have red as their lowest byte.
        panoptic = (panoptic & 0xFF) << 16 | panoptic & 0xFF00 | panoptic >> 16
    values = np.full((height, width), -1, np.int32, order="F")
    try:
        runs = [_runs(shape, width, height, panoptic) for shape in objects.shapes]
        areas = [int(coco.area(each)) for each in runs]
        for place in sorted(range(len(runs)), key=lambda place: -areas[place])[:MAX_REGIONS]:
            values[coco.decode(runs[place]).view(bool)] = place
    except (ValueError, TypeError, OverflowError, KeyError) as error:
        raise ImageError(f"one of its annotations is damaged: {error}", lasting=False) from None
    seen = np.bincount(values.ravel("F") + 1, minlength=len(runs) + 1)[1:]
    lost = [
        f"{shape.name or 'object'} {shape.value} is {'wholly hidden' if area else 'too small'}"
        for shape, area, pixels in zip(objects.shapes, areas, seen, strict=True)
        if not pixels
    ]
    warning = f"{len(lost):,} objects have no region: {', '.join(lost[:20])}" if lost else None
    if not seen.any():
        return Drawn(np.zeros((height, width), np.int32), {0: (None, None)}, warning)
    return Drawn(
        np.ascontiguousarray(values), {place: shape[:2] for place, shape in enumerate(objects.shapes)}, warning
    )
