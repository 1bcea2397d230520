"""Whether a JPEG was made from a picture of its size. Its terms then are the picture's, rounded to its steps."""

from typing import NamedTuple

import numpy as np

# JPEG's blocks, and how many of them are looked at.
_SIDE, _BLOCKS = 8, 150
_WAVES = np.cos(np.outer(np.arange(_SIDE) + 0.5, np.arange(_SIDE)) * np.pi / _SIDE).astype(np.float32)
_COSINES = np.kron(*[_WAVES / np.linalg.norm(_WAVES, axis=0)] * 2)
# Rounding to eight bits hides a lesser step.
_CLEAR_STEP, _FEWEST_TERMS = 4, 100
# In steps: how near to a whole number decoded terms lie, and a mean move well below the quarter that rounding makes.
_ON_STEP, _UNMOVED = 0.15, 0.19
# In steps: a term that is as good as gone, and a move that rounding cannot make. Noise feigns a few of each.
_GONE, _TOO_FAR, _FEW = 0.25, 0.65, 0.12


class Terms(NamedTuple):
    """The terms that a JPEG kept, and a picture's in the same places. They are in steps."""

    kept: np.ndarray
    picture: np.ndarray

    @property
    def is_picture_later(self) -> bool:
        """Whether it was made from the JPEG, or has been through a worse one."""
        return self.is_picture_worse or bool(self._moves.mean() < _UNMOVED)

    @property
    def is_picture_worse(self) -> bool:
        return bool((np.abs(self.picture) < _GONE).mean() > _FEW)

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

    def blocks(planes: np.ndarray) -> np.ndarray:
        grid = planes[: rows * _SIDE, : columns * _SIDE, 0].reshape(rows, _SIDE, columns, _SIDE)
        return grid[down, :, across].reshape(-1, _SIDE**2)

    ours, theirs = blocks(picture), blocks(jpeg)
    is_unclipped = (theirs.min(axis=1) > 0) & (theirs.max(axis=1) < 255)
    ours, theirs = ((each[is_unclipped] - np.float32(128)) @ _COSINES for each in (ours, theirs))
    for table in (steps.ravel(), steps.T.ravel()):  # The file may have been turned to lie upright.
        places = np.flatnonzero((np.abs(theirs) > table / 2) & (table >= _CLEAR_STEP))
        # A plain ground or a ruled line repeats one term, whose move would be taken for the mean.
        given, distinct = np.unique((ours / table).take(places), return_index=True)
        kept = (theirs / table).take(places[distinct])
        if len(kept) >= _FEWEST_TERMS and np.abs(kept - kept.round()).mean() < _ON_STEP:
            return Terms(kept, given)
    return None
