"""A detector of the user's own: a function from a picture to boxes or masks."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from ..errors import ArgumentError
from ..meaning.base import failing_as
from ..meaning.model import Own
from ..objects.found import Finder, Found
from ..objects.mask import Mask
from .boxes import Corners
from .duplicates import distinct
from .edges import Sketch

if TYPE_CHECKING:
    from .sam import Sam

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_NO_MASK_YET = Mask.of(np.zeros((1, 1), bool))


def _numbers(value: Any) -> np.ndarray | None:
    """Also from a tensor on any device. None unless they are all finite numbers."""
    try:
        numbers = np.asarray(value.detach().cpu().float() if hasattr(value, "detach") else value, np.float32)
    except (TypeError, ValueError, RuntimeError):
        return None
    return numbers if np.isfinite(numbers).all() else None


class OwnFinder(Finder):
    side = 2048

    def __init__(self, function: Callable[[Image.Image], Any], open_sam: Callable[[], "Sam"]) -> None:
        self._function, self._open_sam = function, open_sam
        self.name = Own(function).name  # type: ignore[arg-type]

    def find(self, rgb: np.ndarray, size: tuple[int, int]) -> list[Found]:
        picture = Image.fromarray(rgb)
        given, found, boxes = self._function(picture), [], {}
        if not isinstance(given, Iterable) or isinstance(given, Mapping | str | bytes):
            raise self._refusal("a list of dicts, one for each object", given)
        for at, each in enumerate(given):
            if not isinstance(each, Mapping) or (each.get("mask") is None and each.get("box") is None):
                raise self._refusal("a dict with a box or a mask for each object", each)
            mask = _NO_MASK_YET
            if each.get("mask") is not None:
                mask = self._mask(each["mask"], rgb.shape[:2], size)
            elif corners := self._corners(each["box"], rgb.shape[:2]):
                boxes[at] = corners
            found.append(Found(mask, self._class(each), self._score(each.get("score"))))
        if boxes:
            sam = self._open_sam()
            with failing_as(f"cannot run {sam.name}"):
                for at, sketch in zip(boxes, sam.in_boxes(rgb, list(boxes.values())), strict=True):
                    found[at] = found[at]._replace(mask=sketch.mask(size))
        return distinct(found)

    def _refusal(self, wanted: str, given: Any) -> ArgumentError:
        return ArgumentError(f"{self.name} must give {wanted}, and gave {' '.join(repr(given).split()):.80}")

    def _corners(self, box: Any, shape: tuple[int, ...]) -> Corners | None:
        """None for a box that holds nothing of the picture, as a detector may well give."""
        numbers = _numbers([box.get(key) for key in _CORNERS] if isinstance(box, Mapping) else box)
        if numbers is None or numbers.shape != (4,) or (numbers[2:] < numbers[:2]).any():
            raise self._refusal("a box as (xmin, ymin, xmax, ymax), in pixels", box)
        corners = (numbers / np.tile(shape[::-1], 2)).clip(0, 1)
        return tuple(corners.tolist()) if (corners[2:] > corners[:2]).all() else None

    def _mask(self, mask: Any, shape: tuple[int, ...], size: tuple[int, int]) -> Mask:
        if (numbers := _numbers(mask)) is None:
            raise self._refusal("a mask as an array or a picture", mask)
        if numbers.shape not in (shape, (1, *shape)):
            raise self._refusal(f"a mask of the picture's height and width, {shape}", numbers.shape)
        # Booleans, levels to 255 and probabilities all part at a half. Logits part at zero.
        is_inside = numbers.reshape(shape) > (0 if numbers.min() < 0 else 0.5)
        if size == shape[::-1]:
            return Mask.of(is_inside)
        return Sketch(is_inside - np.float32(0.5), (0, 0), (shape[1], shape[0])).mask(size)

    def _class(self, each: Mapping[str, Any]) -> str | None:
        name = each.get("label") if each.get("class") is None else each["class"]
        if name is not None and getattr(name, "ndim", None) == 0:
            name = name.item()
        if name is not None and not isinstance(name, str | int):
            raise self._refusal("a class as text or a whole number", name)
        return None if name is None else str(name).encode(errors="replace").decode()

    def _score(self, score: Any) -> float | None:
        if score is None:
            return None
        if isinstance(score, str) or (number := _numbers(score)) is None or number.shape:
            raise self._refusal("a score as one finite number", score)
        return float(score if isinstance(score, float) else number)
