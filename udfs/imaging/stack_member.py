"""One file of a stack: its bands, and which of their pixels are data."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from ..names import path_to_text
from ..values import Window
from .infrared import is_true_alpha
from .placing import placing_of
from .stack_grid import Frame
from .visible_bands import bands_of

# Every job opens the stack anew, so a few patches of this side must tell alpha from infrared.
_PATCH = 64


class Member:
    """`indexes` are the file's bands that join the stack. True alpha is not among them, and masks them instead."""

    def __init__(self, file: Path, dataset: Any) -> None:
        self.file, self.dataset = file, dataset
        to_map, crs, warning = placing_of(dataset)
        self.warning = warning and f"{path_to_text(file.name)}: {warning}"
        square = None if to_map is None else np.vstack([to_map, (0, 0, 1)])
        self.frame = Frame(path_to_text(file), dataset.width, dataset.height, square, crs or None)
        bands = dict(enumerate(bands_of(dataset), 1))
        tagged = (number for number, band in bands.items() if band.meaning == "alpha" and number > 1)
        self._alpha = next(filter(self._is_true_alpha, tagged), None)
        self.indexes = [number for number in bands if number != self._alpha]
        self.bands = [bands[number] for number in self.indexes]
        flags = {flag.name for flags in dataset.mask_flag_enums for flag in flags}
        self._has_masks = "alpha" not in flags and flags != {"all_valid"}
        # No sensor records exactly nothing in three bands.
        self._zero_is_fill = len(self.indexes) >= 3 and not self._has_masks and self._alpha is None
        self.is_masked = self._has_masks or self._zero_is_fill or self._alpha is not None

    def read(self, bands: Sequence[int], window: Window, shape: tuple[int, int]) -> np.ndarray:
        return self.dataset.read(list(bands), window=_ranges(window), out_shape=(len(bands), *shape))

    def read_masks(self, bands: Sequence[int], window: Window, shape: tuple[int, int]) -> np.ndarray:
        masks = np.full((len(bands), *shape), 255, np.uint8)
        if self._has_masks:
            masks = self.dataset.read_masks(list(bands), window=_ranges(window), out_shape=masks.shape)
        if self._alpha or self._zero_is_fill:
            masks *= self.read([self._alpha] if self._alpha else self.indexes, window, shape).any(axis=0)
        return masks

    def _is_true_alpha(self, band: int) -> bool:
        width, height = min(_PATCH, self.frame.width), min(_PATCH, self.frame.height)
        lefts, tops = (
            [spare * sixths // 6 for sixths in (1, 3, 5)]
            for spare in (self.frame.width - width, self.frame.height - height)
        )
        patches = [self.read([band], Window(x, y, width, height), (height, width))[0] for y, x in product(tops, lefts)]
        sample = np.vstack(patches)
        return not sample.any() or is_true_alpha(sample, self.dataset.descriptions[band - 1])


def _ranges(window: Window) -> tuple[tuple[int, int], tuple[int, int]]:
    return (window.y, window.y + window.height), (window.x, window.x + window.width)
