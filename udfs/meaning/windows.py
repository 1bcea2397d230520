"""The embeddings of objects. In a pass over the whole picture a small one is a patch or less, so it is seen closer.

A window costs a whole pass. So windows come from a fixed pyramid over the frame, where neighbours share them: each level
has half the side of the one before, and its windows overlap by half. An object's windows depend on it and the frame alone,
and so does its vector.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image

from ..errors import ArgumentError
from ..imaging.encode import STAND_IN_SIDE
from ..objects.mask import Mask
from ..values import Window
from .base import MaskedView, Model

# Half of what the models see. To enlarge more shows them only blur, and parts neighbours.
LEAST_SIDE = 112
# The share of an object that its window must hold. To ask for all would send it a level up for the tip of a tail.
HELD = 0.9
# The window so many levels up shows an object in its setting, and gives this share of its vector.
SETTING_LEVELS, SETTING_SHARE = 2, 0.3
_BATCH = 8

Reader = Callable[[Window, int], np.ndarray]


def embed_objects(model: Model, masks: Sequence[Mask], frame: Window, read: Reader) -> np.ndarray:
    """One vector for each mask, in the space of the regions'. With no masks, its shape is (0, 0).

    `frame` is the part of the plane that has pixels, and each mask needs one of them. `read(window, side)` gives the RGB of
    a window inside it, with a long side of at most about `side`.
    """
    masks = [mask.within(frame) for mask in masks]
    if not all(masks):
        raise ArgumentError("an object with no pixel in its picture has no embedding")
    shares: dict[Window, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    for at, mask in enumerate(masks):
        close, setting = windows_of(mask, frame)
        shares[close][at] += 1 - SETTING_SHARE
        shares[setting][at] += SETTING_SHARE
    # From top to bottom, so that a reader of tiles finds most of them in its cache.
    windows, vectors = sorted(shares, key=lambda window: (window.y, window)), np.zeros((0, 0), np.float32)
    for start in range(0, len(windows), _BATCH):
        batch = windows[start : start + _BATCH]
        views = [_view(read(each, STAND_IN_SIDE), each, [masks[at] for at in shares[each]]) for each in batch]
        for window, found in zip(batch, model.embed_masks(views), strict=True):
            if not len(vectors):
                vectors = np.zeros((len(masks), found.shape[1]), found.dtype)
            vectors[list(shares[window])] += found * np.array([*shares[window].values()])[:, None]
    return vectors


def windows_of(mask: Mask, frame: Window) -> tuple[Window, Window]:
    """The closest that holds it, and that of its setting. For a large object both are the frame."""
    least = max(mask.width, mask.height, LEAST_SIDE)
    level = max(int(math.log2(max(frame.width, frame.height) / least)), 0)
    while level and mask.within(_window(mask, frame, level)).area < HELD * mask.area:
        level -= 1
    return _window(mask, frame, level), _window(mask, frame, max(level - SETTING_LEVELS, 0))


def _window(mask: Mask, frame: Window, level: int) -> Window:
    """That of a level whose middle is nearest to the mask's."""
    side = math.ceil(max(frame.width, frame.height) / 2**level)
    x = frame.x + _start(mask.x + mask.width / 2 - frame.x, side, frame.width)
    y = frame.y + _start(mask.y + mask.height / 2 - frame.y, side, frame.height)
    return Window(x, y, min(side, frame.width), min(side, frame.height))


def _start(middle: float, side: int, length: int) -> int:
    if (room := length - side) <= 0:
        return 0
    steps = math.ceil(2 * room / side)
    return round(min(max(round((middle - side / 2) * steps / room), 0), steps) * room / steps)


def _view(rgb: np.ndarray, window: Window, masks: Sequence[Mask]) -> MaskedView:
    scale = min(max(rgb.shape[:2]) / max(window.width, window.height), 1)
    # A reader rounds as it likes, and the masks must fit.
    size = math.ceil(window.width * scale - 1e-9), math.ceil(window.height * scale - 1e-9)
    if rgb.shape[1::-1] != size:
        rgb = np.array(Image.fromarray(rgb).resize(size, Image.Resampling.BILINEAR))
    return MaskedView(rgb, [mask.within(window).moved(-window.x, -window.y).covering(scale) for mask in masks])
