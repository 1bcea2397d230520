"""From any kind of mask to one array of values, with what each value stands for."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..udfs.imaging.direction import UPRIGHT, Turn
from ..udfs.imaging.mask_reader import exif_orientation, read_mask
from ..udfs.segment.masks import check_size
from ..udfs.settings import Settings
from ..udfs.values import MAX_REGIONS, Analysis, Source
from ..wording import counted
from .frame import Frame, choose_frame
from .objects import Fault, Objects, Shape


class Drawn(NamedTuple):
    """`meanings` gives the mask_value and the class of each value. Without it, a value is its own mask_value."""

    values: np.ndarray
    meanings: dict[int, tuple[int | None, str | None]] | None = None
    warning: str | None = None

    def name_regions(self, images: Sequence[Analysis], classes: Sequence[str] | None) -> None:
        for regions in (image.regions for image in images):
            meanings = [self.meaning(value, classes) for value in regions["mask_value"]]
            regions["mask_value"], regions["class"] = np.array(meanings, object).T

    def meaning(self, value: int, classes: Sequence[str] | None) -> tuple[int | None, str | None]:
        return (value, _name(value, classes)) if self.meanings is None else self.meanings[value]


def _name(value: int, classes: Sequence[str] | None) -> str | None:
    return classes[value] or None if classes and value < len(classes) else None


def draw(
    mask: Path | np.ndarray | Objects, width: int, height: int, settings: Settings, photo: Source | None = None
) -> Drawn:
    """The size is the upright one. A raster has no `photo`, since its mask lies as it is stored."""
    upright, orientation = Frame(width, height), UPRIGHT if photo is None else exif_orientation(photo)
    if not isinstance(mask, Objects):
        return draw_label_image(mask, upright, orientation, settings)
    frame, panoptic = frame_of(mask, upright, orientation, settings)
    drawn = _objects([each.named(settings.classes) for each in mask.shapes], frame, panoptic)
    return drawn._replace(values=frame.upright(drawn.values))


def draw_label_image(mask: Path | np.ndarray, upright: Frame, orientation: int, settings: Settings) -> Drawn:
    drawn = _label_image(mask, settings)
    if (
        isinstance(mask, Path) and orientation != UPRIGHT and exif_orientation(mask) != UPRIGHT
    ):  # It is turned by itself.
        return drawn._replace(values=upright.upright(drawn.values))
    size = drawn.values.shape[1], drawn.values.shape[0]
    frame = choose_frame(upright, orientation, settings.drawn_on, size, is_upright_by_rule=True)
    return drawn._replace(values=frame.upright(drawn.values))


def frame_of(objects: Objects, upright: Frame, orientation: int, settings: Settings) -> tuple[Frame, np.ndarray | None]:
    """What they were drawn on, and the ids in their panoptic image if they have one."""
    panoptic = None if objects.panoptic is None else _segment_ids(objects.panoptic)
    size = objects.size or _size_of_pixels(objects, panoptic)
    drawn_on = settings.drawn_on if objects.shapes else "upright"
    frame = choose_frame(upright, orientation, drawn_on, size, objects.are_upright)
    # Tools list a turned photo's size either way round.
    is_listed_turned = Turn.to_upright(orientation).swaps and objects.size == frame.size[::-1]
    if size and not is_listed_turned:
        check_size(np.broadcast_to(0, size[::-1]), *frame.size)
    if panoptic is not None:
        check_size(panoptic, *frame.size)
    return frame, panoptic


def _segment_ids(panoptic: Path) -> np.ndarray:
    """COCO's ids have red as their lowest byte."""
    colors = read_mask(panoptic, may_be_ragged=True)
    return (colors & 0xFF) << 16 | colors & 0xFF00 | colors >> 16


def _label_image(mask: Path | np.ndarray, settings: Settings) -> Drawn:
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


def _size_of_pixels(objects: Objects, panoptic: np.ndarray | None) -> tuple[int, int] | None:
    shapes = (shape.data["size"] for shape in objects.shapes if shape.form == "runs")
    shape = next(shapes, None) if panoptic is None else panoptic.shape
    return None if shape is None else (shape[1], shape[0])


def _objects(shapes: list[Shape], frame: Frame, panoptic: np.ndarray | None) -> Drawn:
    """The smaller lies on top. An image with no object is one region of no class."""
    from pycocotools import mask as coco

    from .run_lengths import run_lengths

    runs, faults = {}, {}
    for place, shape in enumerate(shapes):
        try:
            runs[place] = run_lengths(shape, frame.width, frame.height, panoptic)
        except Fault as fault:
            faults[place] = str(fault)
    areas = {place: int(coco.area(each)) for place, each in runs.items()}
    values = np.full((frame.height, frame.width), -1, np.int32, order="F")
    for place in sorted(runs, key=lambda place: -areas[place])[:MAX_REGIONS]:
        values[coco.decode(runs[place]).view(bool)] = place
    seen = np.bincount(values.ravel("F") + 1, minlength=len(shapes) + 1)[1:]
    lost = [
        f"{shape.name or 'object'} {shape.value} {faults.get(place) or _why_unseen(areas[place])}"
        for place, shape in enumerate(shapes)
        if not seen[place]
    ]
    warning = f"{counted(len(lost), 'object', ('has', 'have'))} no region: {', '.join(lost[:20])}" if lost else None
    if not seen.any():
        return Drawn(np.zeros_like(values), {0: (None, None)}, warning)
    return Drawn(values, {place: (shape.value, shape.name) for place, shape in enumerate(shapes)}, warning)


def _why_unseen(area: int) -> str:
    return "is wholly hidden" if area else "is too small"
