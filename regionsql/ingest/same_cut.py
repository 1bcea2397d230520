"""Carrying a picture's regions over to an edit of it.

A segmenter would cut the edit a little differently, and half its regions would lose their ids. So it is described by the
regions that it has already, laid where they now are.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import distance_transform_edt

from ..udfs.analysis import analyze
from ..udfs.imaging.encode import decode_labels, decode_thumbnail, stretch
from ..udfs.imaging.picture import Picture
from ..udfs.likeness.edits import UNCHANGED, Edit
from ..udfs.likeness.planes import thumbnail_planes
from ..udfs.segment.adjacency import MIN_AREA
from ..udfs.segment.strays import with_every_pixel
from ..udfs.settings import Settings
from ..udfs.values import Analysis
from .cuts import Cut
from .same_picture import edit_of

# A region is gone when less than this share of it is left.
_LEAST_LEFT = 0.2
# An edit that is undone shows so by a fresh cut that has this share of the old regions' pixels as they were.
_CUT_ALIKE = 0.998


class Carried(NamedTuple):
    """The old labels over the new picture, and the pixels of it on which they have no say."""

    labels: np.ndarray
    is_new: np.ndarray
    has_remains: bool  # Of regions that a crop has mostly taken.


def carried(label_map: bytes, thumbnail: bytes, edit: Edit, shape: tuple[int, ...]) -> Carried | None:
    """None if the stored label map is damaged."""
    try:
        old = decode_labels(label_map)
    except (OSError, SyntaxError):
        return None
    down, across = ((np.arange(side, dtype=np.float32) + 0.5) / side for side in shape)
    x, y = (row[0] * across + (row[1] * down + row[2])[:, None] for row in edit.to_old[:2].astype(np.float32))
    is_new = (x < 0) | (x >= 1) | (y < 0) | (y >= 1)
    places = tuple((at * side).astype(np.intp).clip(0, side - 1) for at, side in zip((y, x), old.shape, strict=True))
    labels = np.where(is_new, -1, old[places])
    if (old < 0).any() and thumbnail_planes(thumbnail) is not None:
        is_new |= (labels < 0) & ~stretch(decode_thumbnail(thumbnail)[1], old.shape[::-1])[places]

    count = old.max() + 2
    left = np.bincount(labels.ravel() + 1, minlength=count) / labels.size * abs(np.linalg.det(edit.to_old))
    is_gone = left < _LEAST_LEFT * np.bincount(old.ravel() + 1) / old.size
    has_remains = bool(left[1:][is_gone[1:]].any())
    small = stretch(labels, edit.off_color.shape)
    is_gone[1:] |= np.array([edit.has_repainted(small == label) for label in range(count - 1)], bool)
    is_new |= is_gone[labels + 1] & (labels >= 0)
    return Carried(np.where(is_new, -1, labels), is_new, has_remains)


def analyze_as_cut(picture: Picture, settings: Settings, fresh: Analysis, cut: Cut) -> Analysis:
    """`fresh` is the picture as a segmenter cuts it. That stands where the old regions do not."""
    edit = edit_of(cut, fresh)
    if edit is None or (edit is UNCHANGED and cut.label_map == fresh.previews["label_map"]):
        return fresh
    old = carried(cut.label_map, cut.thumbnail, edit, picture.valid.shape)
    if old is None or not (picture.valid & (old.labels >= 0)).any():
        return fresh
    labels = old.labels
    if old.is_new.any():
        fresh_labels = decode_labels(fresh.previews["label_map"], picture.valid.shape[::-1])
        if _is_uncropped(old, fresh_labels):
            return fresh
        if settings.cuts_by_bands and picture.samples:
            # More than this, added to what is left of a small region, would make it another.
            least = _LEAST_LEFT * np.bincount(fresh_labels[fresh_labels >= 0]).min()
        else:
            least = np.inf if settings.segmenter == "none" else MIN_AREA * labels.size
        labels = _completed(old, fresh_labels, least)
    labels = np.where(picture.valid, labels, -1)
    labels = with_every_pixel(labels, picture.valid if picture.samples else labels >= 0)
    place = {name: value for name, value in fresh.image.items() if name not in ("graph", "scene_adcs")}
    analysis = analyze(picture, settings, place=place, labels=labels)
    analysis.previews["thumbnail"] = fresh.previews["thumbnail"]
    return analysis


def _is_uncropped(old: Carried, fresh: np.ndarray) -> bool:
    """Whether the fresh regions are the old ones with what a crop took from them, as when a file is restored."""
    if old.has_remains:
        return False
    ratios = _overlap_ratios(old, fresh).max(axis=0)
    areas = np.bincount(old.labels[old.labels >= 0])
    # One region alone would say so of any new ground.
    is_telling = np.count_nonzero(areas) > 1 or old.is_new.mean() < _LEAST_LEFT
    return bool(is_telling and ratios[areas > 0].min() > 0.5 and np.average(ratios, weights=areas) > _CUT_ALIKE)


def _completed(old: Carried, fresh: np.ndarray, least: float) -> np.ndarray:
    """A fresh region that has `least` of the new pixels keeps them. The rest go to the nearest region."""
    is_open = old.is_new & (fresh >= 0)
    is_large = np.bincount(fresh[is_open], minlength=fresh.max() + 1) >= least
    labels = np.where(is_open & is_large[fresh], old.labels.max() + 1 + fresh, old.labels)
    nearest = distance_transform_edt(labels < 0, return_distances=False, return_indices=True)
    return np.where(is_open, labels[tuple(nearest)], labels)


def overlaps(old_map: bytes, thumbnail: bytes, edit: Edit, label_map: bytes) -> dict[int, tuple[int, float]] | None:
    """By new label: the old one that it overlaps by over a half, and their intersection over union. None as for `carried`."""
    labels = decode_labels(label_map)
    if edit is UNCHANGED and old_map == label_map:
        return {label: (label, 1.0) for label in range(labels.max() + 1)}
    if (old := carried(old_map, thumbnail, edit, labels.shape)) is None:
        return None
    ratios = _overlap_ratios(old, labels)
    return {label: (before, ratios[label, before]) for label, before in np.argwhere(ratios > 0.5).tolist()}


def _overlap_ratios(old: Carried, labels: np.ndarray) -> np.ndarray:
    """By new label and old: their intersection over union, where the old ones have a say."""
    rows, columns = int(labels.max()) + 2, int(old.labels.max()) + 2
    pairs = ((labels + 1) * columns + old.labels + 1)[~old.is_new]
    shared = np.bincount(pairs, minlength=rows * columns).reshape(-1, columns)
    return (shared / (shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared).clip(1))[1:, 1:]
