"""An annotation's objects, each with a mask of its own, on the upright picture."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from ..errors import ImageError
from ..udfs.imaging.direction import UPRIGHT, Turn
from ..udfs.objects.found import Found
from ..udfs.objects.mask import Mask
from ..udfs.segment.masks import check_size
from ..udfs.settings import Settings
from ..udfs.values import MAX_OBJECTS, Row, Window
from .drawing import draw_label_image, frame_of
from .frame import Frame
from .objects import Fault, Objects, Shape
from .run_lengths import run_lengths, unpacked

# COCO's run lengths count no further.
_MOST_PIXELS = 2**32


def found_in(mask: Any, upright: Frame, orientation: int, settings: Settings, faults: list[str]) -> list[Found]:
    """`mask` is `Objects`, or a label image in which each value above 0 is one. `faults` gains those that are left out."""
    if upright.width * upright.height >= _MOST_PIXELS:
        raise ImageError(f"has {upright.width * upright.height:,} pixels, and annotations reach {_MOST_PIXELS - 1:,}")
    if not isinstance(mask, Objects):
        return list(_of_label_image(mask, upright, orientation, settings))
    (frame, panoptic), found = frame_of(mask, upright, orientation, settings), []
    for shape in (each.named(settings.classes) for each in mask.shapes):
        if settings.classes and shape.is_only_numbered:
            last = len(settings.classes) - 1
            raise ImageError(f"has the label {shape.name}, and classes names only those from 0 to {last}")
        try:
            found.append(_of_shape(shape, frame, panoptic))
        except Fault as fault:
            faults.append(f"{shape.name or 'object'} {shape.value} {fault}")
    if frame.orientation == UPRIGHT:
        return found
    return [turned(each, Turn.to_upright(frame.orientation), *upright.size) for each in found]


def turned(found: Found, turn: Turn, width: int, height: int) -> Found:
    """Onto the picture that has this size after the turn."""
    to_stored = turn.to_stored(width, height)
    return found.with_mask(found.mask.warped(to_stored, Window(0, 0, width, height)), np.linalg.inv(to_stored))


def _of_shape(shape: Shape, frame: Frame, panoptic: np.ndarray | None) -> Found:
    facts, unit = shape.facts, np.array(frame.size if shape.form == "fractions" else (1, 1))
    outlines = shape.data if shape.form in ("pixels", "fractions") else []
    polygons = [(np.reshape(each, (-1, 2)) * unit).ravel().tolist() for each in outlines if len(each) >= 6]
    mask = _of_run_lengths(unpacked(run_lengths(shape, *frame.size, panoptic)["counts"]), frame.height)
    if not mask and polygons:  # It lies between the middles of pixels.
        x, y = np.reshape(polygons[0], (-1, 2)).mean(axis=0).clip(-1, 2**31).astype(int).tolist()
        mask = Mask.filling(Window(x, y, 1, 1)).within(Window(0, 0, *frame.size))
    if not mask:
        raise Fault("has no pixel in the image")
    as_given: Row = {
        "category_id": facts.category_id,
        "box": facts.box and (np.tile(unit, 2) * facts.box).tolist(),
        "area": facts.area,
        "polygons": [] if facts.is_only_box else polygons or None,
    }
    return Found(
        mask, shape.name, facts.score, {"mask_value": shape.value, "iscrowd": facts.iscrowd, "as_given": as_given}
    )


def _of_run_lengths(lengths: list[int], height: int) -> Mask:
    """They run down the columns. Only the columns that hold any are drawn."""
    ends = np.cumsum(lengths)[: len(lengths) // 2 * 2]
    if not len(ends):
        return Mask.of(np.zeros((1, 1), bool))
    first, last = int(ends[0]) // height, -(-int(ends[-1]) // height)
    counts = np.diff(ends, prepend=first * height, append=last * height)
    columns = np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(-1, height)
    rows = np.flatnonzero(columns.any(axis=0))
    top, bottom = (int(rows[0]), int(rows[-1]) + 1) if len(rows) else (0, 1)
    return Mask.of(columns[:, top:bottom].T, first, top)


def _of_label_image(mask: Path | np.ndarray, upright: Frame, orientation: int, settings: Settings) -> Iterator[Found]:
    drawn = draw_label_image(mask, upright, orientation, settings)
    check_size(drawn.values, *upright.size)
    values, numbered = np.unique(drawn.values, return_inverse=True)
    if len(values) > MAX_OBJECTS + 1:
        raise ImageError(f"its mask has {len(values):,} values, and a layer takes {MAX_OBJECTS:,} objects in an image")
    for place, (rows, columns) in enumerate(ndimage.find_objects(numbered + 1)):
        value, name = drawn.meaning(int(values[place]), settings.classes) if values[place] >= 0 else (None, None)
        if value:
            own = Mask.of(numbered[rows, columns] == place, columns.start, rows.start)
            yield Found(own, name, given={"mask_value": value})
