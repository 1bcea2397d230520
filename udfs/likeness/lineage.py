"""Whether a JPEG was made from a picture of its size. Its terms then are the picture's, rounded to its steps."""

from typing import NamedTuple

import numpy as np
from scipy import fft

# JPEG's blocks, and how many of them are looked at.
_SIDE, _BLOCKS = 8, 200
_COSINES = fft.dct(np.eye(_SIDE, dtype=np.float32), axis=0, norm="ortho")
# Rounding to eight bits hides a lesser step.
_CLEAR_STEP, _FEWEST_TERMS = 4, 40
# In steps: how near to a whole number decoded terms lie, and a mean move well below the quarter that rounding makes.
_ON_STEP, _UNMOVED = 0.2, 0.19
# In steps: a term that is as good as gone, and a move that rounding cannot make. Clipping feigns a few of each.
_GONE, _TOO_FAR, _FEW = 0.25, 0.65, 0.12


class Terms(NamedTuple):
    """The terms that a JPEG kept, and a picture's in the same places. They are in steps."""

    kept: np.ndarray
    picture: np.ndarray

    @property
    def is_picture_later(self) -> bool:
        """Whether it was made from the JPEG, or has been through a worse one."""
        return bool(self._moves.mean() < _UNMOVED or (np.abs(self.picture) < _GONE).mean() > _FEW)

    @property
    def is_picture_source(self) -> bool:
        return not self.is_picture_later and bool((self._moves > _TOO_FAR).mean() < _FEW)

    @property
    def _moves(self) -> np.ndarray:
        return np.abs(self.picture - self.kept)


def terms_of(picture: np.ndarray, jpeg: np.ndarray, steps: np.ndarray) -> Terms | None:
    """Of their planes, and the JPEG's table for luma. None if its pixels no longer show that table."""
    rows, columns = jpeg.shape[0] // _SIDE, jpeg.shape[1] // _SIDE
    down, across = np.divmod(np.arange(0, rows * columns, rows * columns // _BLOCKS + 1), max(columns, 1))

    def transformed(planes: np.ndarray) -> np.ndarray:
        blocks = planes[: rows * _SIDE, : columns * _SIDE, 0].reshape(rows, _SIDE, columns, _SIDE)
        return _COSINES @ (blocks[down, :, across] - np.float32(128)) @ _COSINES.T

    ours, theirs = transformed(picture), transformed(jpeg)
    for table in (steps, steps.T):  # The file may have been turned to lie upright.
        is_kept = (np.abs(theirs) > table / 2) & (table >= _CLEAR_STEP)
        kept, given = (theirs / table)[is_kept], (ours / table)[is_kept]
        # A plain ground or a ruled line repeats one term, whose move would be taken for the mean.
        _, distinct = np.unique(given, return_index=True)
        if len(distinct) >= _FEWEST_TERMS and np.abs(kept - kept.round())[distinct].mean() < _ON_STEP:
            return Terms(kept[distinct], given[distinct])
    return None
