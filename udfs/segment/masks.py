"""The user's own regions: a mask's values as a label map."""

from typing import NamedTuple

import numpy as np

from ..errors import ImageError
from ..imaging.encode import stretch
from ..imaging.picture import Picture
from ..values import MAX_REGIONS


class MaskRegions(NamedTuple):
    """Labels at working size and at full size, largest first, and the mask's value for each."""

    labels: np.ndarray
    exact: np.ndarray
    values: list[int]


def check_size(mask: np.ndarray, width: int, height: int) -> None:
    if mask.shape != (height, width):
        found = f"{mask.shape[1]} × {mask.shape[0]}"
        raise ImageError(f"its mask is {found} pixels, but the image is {width} × {height}", lasting=False)


def from_mask(mask: np.ndarray, picture: Picture) -> MaskRegions:
    """One region for each value of `mask`, an integer array. Negative values have none."""
    check_size(mask, picture.width, picture.height)
    if not picture.valid.all():
        mask = np.where(stretch(picture.valid, (picture.width, picture.height)), mask, np.int64(-1))
    # Masks are mostly long runs, so this sorts few numbers.
    flat = mask.ravel()
    starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
    lengths = np.diff(starts, append=flat.size)
    values, run_values = np.unique(flat[starts], return_inverse=True)
    sizes = np.bincount(run_values, lengths) * (values >= 0)
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    if not 0 < len(order) <= MAX_REGIONS:
        raise ImageError(f"its mask has {len(order):,} values, and must have 1 to {MAX_REGIONS:,}", lasting=False)
    label_of = np.full(len(values), -1, np.int32)
    label_of[order] = np.arange(len(order))
    exact = np.repeat(label_of[run_values], lengths).reshape(mask.shape)

    labels = np.where(picture.valid, stretch(exact, picture.valid.shape[::-1]), np.int32(-1))
    _keep_every_label(labels, exact, starts, label_of[run_values], picture.valid)
    return MaskRegions(labels, exact, values[order].tolist())


def _keep_every_label(
    labels: np.ndarray, exact: np.ndarray, starts: np.ndarray, run_labels: np.ndarray, valid: np.ndarray
) -> None:
    """A region too small for the working size takes the nearest pixel that another can spare."""
    sizes = np.bincount(labels.ravel() + 1, minlength=run_labels.max() + 2)
    rows, columns = np.indices(labels.shape)
    for label in np.flatnonzero(sizes[1:] == 0):
        y, x = np.divmod(starts[np.argmax(run_labels == label)], exact.shape[1])
        apart = np.hypot(rows - y * len(labels) // len(exact), columns - x * labels.shape[1] // exact.shape[1])
        spare = valid & ((labels < 0) | (sizes[labels + 1] > 1))
        if not spare.any():
            raise ImageError(
                "its mask has more regions than the image has opaque pixels at working size", lasting=False
            )
        place = np.where(spare, apart, np.inf).argmin()
        sizes[labels.flat[place] + 1] -= 1
        labels.flat[place], sizes[label + 1] = label, 1
