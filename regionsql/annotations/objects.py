"""What the readers give: each image's annotation, and its objects as they travel to a worker."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from typing import Any, Literal, NamedTuple


class Facts(NamedTuple):
    """What an object keeps of its annotation, and a region does not. The box is x, y, width and height, in its shape's units."""

    score: float | None = None
    iscrowd: bool = False
    category_id: int | None = None
    box: list[float] | None = None
    area: float | None = None
    is_only_box: bool = False


@dataclass(frozen=True, slots=True)
class Shape:
    """`value` becomes `regions.mask_value`.

    | form | data |
    |---|---|
    | pixels | polygons, each as x, y, x, y, … |
    | fractions | the same, in fractions of the image |
    | runs | COCO's run lengths |
    | segment | nothing: the panoptic image holds the value |
    | geometry | WKB, in the pixels of a raster as its tiles lie |
    """

    value: int
    name: str | None
    form: Literal["pixels", "fractions", "runs", "segment", "geometry"]
    data: Any = None
    # `images.mask_hash` is made from how the rest prints.
    facts: Facts = field(default_factory=Facts, repr=False)

    @property
    def is_only_numbered(self) -> bool:
        """A model's label may be just a number, with no list of categories to name it."""
        return self.facts.category_id is None and bool(self.name and self.name.isdecimal())

    def named(self, classes: Sequence[str] | None) -> "Shape":
        if not (classes and self.name and self.is_only_numbered and (number := int(self.name)) < len(classes)):
            return self
        return replace(self, name=classes[number] or self.name, facts=self.facts._replace(category_id=number))


class Objects(NamedTuple):
    shapes: list[Shape]
    # The width and height that they were drawn on, if the file says.
    size: tuple[int, int] | None = None
    panoptic: Path | None = None
    # False where the format does not say whether they follow EXIF's turn.
    are_upright: bool = True
    # These were placed by their coordinates, so they fit a raster whatever its name and its edits.
    are_from_map: bool = False


@dataclass(eq=False, slots=True)
class Annotation:
    """One image's mask or objects, and all that tells which image that is."""

    # What a message calls it.
    title: str
    # Paths are as the library writes them. The image's, as far as it is known, then other spellings, with or without a suffix.
    paths: list[PurePath]
    mask: Any
    # Where it is kept. These names hint at the image's folder, as train_masks does.
    kept_in: PurePath = field(default_factory=PurePath)
    # The folders in which its format looks for the image.
    homes: tuple[PurePath, ...] = ()
    # The objects that were left out, each with its cause.
    faults: list[str] = field(default_factory=list)
    # Why none of it can be used.
    refusal: str | None = None
    # The image's id in a COCO file, and the id, name and supercategory of each class that its set lists.
    given_id: int | None = None
    categories: Sequence[dict[str, Any]] = ()

    def left_out(self, undrawn: Sequence[str] = ()) -> str:
        """A warning of the objects that could not be read, and of those that could not be drawn."""
        return f"left out of {self.title}: {summary([*self.faults, *undrawn])}"


class Fault(Exception):
    """Why one object is left out, in words that follow its name."""


def finite(value: Any) -> float | None:
    """A number that an annotation may do without."""
    try:
        return number if math.isfinite(number := float(value)) else None
    except (TypeError, ValueError, OverflowError):
        return None


def box(left: float, top: float, width: float, height: float) -> list[float]:
    return [left, top, left + width, top, left + width, top + height, left, top + height]


def rotated(polygon: list[float], degrees: float) -> list[float]:
    """Clockwise on the screen, about its middle."""
    points = [complex(x, y) for x, y in zip(polygon[::2], polygon[1::2], strict=True)]
    middle, angle = sum(points) / len(points), math.radians(degrees)
    turned = (middle + (point - middle) * complex(math.cos(angle), math.sin(angle)) for point in points)
    return [part for point in turned for part in (point.real, point.imag)]


def summary(faults: Sequence[str]) -> str:
    return "; ".join(faults[:10]) + (f"; and {len(faults) - 10:,} more" if len(faults) > 10 else "")
