"""An image's annotated objects, as they travel to a worker."""

from pathlib import Path
from typing import Any, Literal, NamedTuple


class Shape(NamedTuple):
    """`value` becomes `regions.mask_value`.

    | form | data |
    |---|---|
    | pixels | polygons, each as x, y, x, y, … |
    | fractions | the same, in fractions of the image |
    | runs | COCO's run lengths |
    | segment | nothing: the panoptic image holds the value |
    """

    value: int
    name: str | None
    form: Literal["pixels", "fractions", "runs", "segment"]
    data: Any = None


class Objects(NamedTuple):
    shapes: list[Shape]
    # The width and height that they were drawn on, if the file says.
    size: tuple[int, int] | None = None
    panoptic: Path | None = None


def box(left: float, top: float, width: float, height: float) -> list[list[float]]:
    return [[left, top, left + width, top, left + width, top + height, left, top + height]]
