"""Whether a file still shows a stored picture or tile, and through which edit."""

from functools import lru_cache

import numpy as np

from ..udfs.imaging.crs_names import is_same_system
from ..udfs.imaging.raster import Raster
from ..udfs.imaging.transforms import pixel_map
from ..udfs.likeness.edits import UNCHANGED, Edit, find_edit
from ..udfs.likeness.placement import box_of
from ..udfs.likeness.planes import is_writing, planes_of, thumbnail_planes
from ..udfs.values import Analysis, Row
from .cuts import Cut

# In fractions of a tile: how far its pixels may lie from where its place puts them.
_OFF_GROUND = 0.1
# The least agreement of a tile that has not moved.
_UNMOVED = 0.85


def edit_of(cut: Cut, new: Analysis) -> Edit | None:
    """None if the new analysis is of another picture."""
    if cut.thumbnail == new.previews["thumbnail"]:
        return UNCHANGED
    edit = _edit_between(cut.thumbnail, new.previews["thumbnail"], expected := _by_ground(cut, new.image))
    # A file that was misread is still that picture, whatever its colours were. But a tile that lay elsewhere showed
    # other ground.
    if cut.is_same_file and cut.lies_as(new):
        return Edit(edit.to_old, 1.0) if edit else UNCHANGED
    # A small tile may fit other ground by chance, under some turn or crop. It must lie on its ground, or in its pixels.
    if edit and expected and not edit.is_sure():
        in_place = [np.abs(edit.to_old.ravel() - each).max() < _OFF_GROUND for each in (expected, np.eye(3).ravel())]
        if not any(in_place):
            return None
    # A date may be corrected, but with any doubt it tells of the next frame.
    return None if edit and _has_another_date(cut, new) and not edit.is_sure() else edit


def _has_another_date(cut: Cut, new: Analysis) -> bool:
    return bool(cut.taken_at and new.image["taken_at"] and cut.taken_at != new.image["taken_at"])


def surely_shows(cut: Cut, new: Analysis, mark: float = 0) -> bool:
    """For a file that has not the stored path to speak for it. `mark` is the share that may be painted over."""
    if (edit := edit_of(cut, new)) is None or edit is UNCHANGED:
        return edit is UNCHANGED
    # Two pages that differ in a number have one thumbnail, or nearly.
    planes = thumbnail_planes(cut.thumbnail)
    return edit.is_sure(mark) and not _has_another_date(cut, new) and planes is not None and not is_writing(planes)


def shares_ground(cut: Cut, new: Analysis) -> bool:
    return bool(_by_ground(cut, new.image))


def lies_in_its_window(raster: Raster, cut: Cut) -> bool:
    """Whether a raster shows a stored tile in the very pixels that it had."""
    window, before = cut.window, thumbnail_planes(cut.thumbnail)
    if before is None or window.x + window.width > raster.width or window.y + window.height > raster.height:
        return False
    picture = raster.picture(window, (before.shape[1], before.shape[0]))
    edit = find_edit(before, planes_of(picture.rgb, picture.valid)) if picture else None
    return edit is not None and np.array_equal(edit.to_old, np.eye(3)) and edit.agreement > _UNMOVED


@lru_cache(64)  # A file is judged when it arrives, and again when its batch is stored.
def _edit_between(old: bytes, new: bytes, expected: tuple[float, ...]) -> Edit | None:
    before, after = thumbnail_planes(old), thumbnail_planes(new)
    if before is None or after is None:
        return None
    return find_edit(before, after, np.reshape(expected, (3, 3)) if expected else None)


def _by_ground(cut: Cut, new: Row) -> tuple[float, ...]:
    """The map to a stored tile that their places give, if they have such and share ground."""
    if not (cut.transform and new.get("transform")) or not is_same_system(cut.crs, new["crs"]):
        return ()
    in_pixels = pixel_map(new["transform"], cut.transform)
    to_old = in_pixels * (new["width"], new["height"], 1) / [[cut.width], [cut.height], [1]]
    left, top, right, bottom = box_of(to_old)
    return tuple(to_old.flat) if max(left, top) < 1 and min(right, bottom) > 0 else ()
