"""Any shape as COCO's run lengths, which pycocotools can measure and draw."""

from typing import Any

import numpy as np
from pycocotools import mask as coco

from .objects import Fault, Shape


def run_lengths(shape: Shape, width: int, height: int, panoptic: np.ndarray | None) -> Any:
    if shape.form == "segment":
        return coco.encode(np.asfortranarray(panoptic == shape.value, np.uint8))
    if shape.form == "runs":
        return _checked(shape.data, width, height)
    size = np.array([width, height])
    # A point far outside would be drawn to, step by step.
    points = (np.reshape(each, (-1, 2)) * (size if shape.form == "fractions" else 1) for each in shape.data)
    polygons = [each.clip(-size, 2 * size).ravel().tolist() for each in points if len(each) > 2]
    return coco.merge(coco.frPyObjects(polygons or [[0.0] * 6], height, width))


def _checked(runs: dict[str, Any], width: int, height: int) -> Any:
    """pycocotools trusts its input, and fills what short runs leave with whatever was in memory."""
    if list(runs["size"]) != [height, width]:
        raise Fault(f"is {runs['size'][1]} × {runs['size'][0]} pixels, but the image is {width} × {height}")
    counts = runs["counts"]
    try:
        lengths = np.array(unpacked(counts) if isinstance(counts, str | bytes) else counts, float)
    except (TypeError, ValueError, OverflowError):
        lengths = np.zeros(0)
    if lengths.ndim != 1 or (lengths < 0).any() or np.floor(lengths).sum() != width * height:
        raise Fault("has run lengths that do not add up to the image")
    return coco.frPyObjects({"size": [height, width], "counts": lengths.astype(int).tolist()}, height, width)


def unpacked(packed: str | bytes) -> list[int]:
    """Each character has five bits of a signed number, lowest first, and a sixth that says that more follow.

    From the fourth on, a number is the difference from the length two before.
    """
    lengths, number, shift = list[int](), 0, 0
    for character in packed.encode() if isinstance(packed, str) else packed:
        bits = character - ord("0")
        if not 0 <= bits < 64 or shift > 60:
            raise ValueError("not run lengths")
        number, shift = number | (bits & 31) << shift, shift + 5
        if not bits & 32:
            number -= 1 << shift if bits & 16 else 0
            lengths.append(number + (lengths[-2] if len(lengths) > 2 else 0))
            number = shift = 0
    return lengths
