"""Whether one photo is a copy of another. Thumbnails can tell that two differ, but only the files that they do not."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from ..errors import ImageError
from ..pixels.virtual_sources import stored_file
from ..udfs.imaging.color_space import in_srgb
from ..udfs.imaging.encode import decode_thumbnail
from ..udfs.imaging.reader import read
from ..udfs.imaging.signals import SRGB, Signals
from ..udfs.likeness.copies import Seen, is_equal, match
from ..udfs.likeness.placement import Placement, turn_of
from ..udfs.likeness.planes import is_print, is_sign, planes_of
from ..udfs.likeness.summaries import Look
from ..udfs.names import text_to_path
from ..udfs.settings import Settings
from ..udfs.values import Row
from .photos import Photo
from .quality import keeps_detail
from .ranking import LEAST_DETAIL, detail
from .traits import Traits, traits_of

# The smaller file is read whole and the larger at up to twice its size, since fine detail decides which is kept.
# But up to the first of these sides any file is read whole, and past the second none is.
_READ_WHOLE, _LARGEST_SIDE = 1120, 10_000
# Distances are printed to three places, and 0 is for identical files.
_LEAST_DISTANCE = 0.001
_THUMBNAIL_LEEWAY = 1.3


class Witness:
    """A photo, read no further than need be."""

    def __init__(self, photo: Photo, look: Look, stored: Callable[[], Row], settings: Settings) -> None:
        self.photo, self.look, self._stored, self._settings = photo, look, cache(stored), settings
        self._last: tuple[tuple[int, bytes | Signals], Seen] | None = None

    @cached_property
    def _preview(self) -> tuple[np.ndarray, np.ndarray]:
        return decode_thumbnail(self._stored()["thumbnail"])

    @cached_property
    def _file(self) -> os.PathLike[str]:
        return stored_file(self._stored()) if self.photo.file.is_virtual else Path(text_to_path(self.photo.file.path))

    @cached_property
    def is_print(self) -> bool:
        return is_print(self.look.glance.squares[0][..., None], least_contrast=0)

    @cached_property
    def preview(self) -> Seen:
        return Seen(planes_of(*self._preview), 2)

    @cached_property
    def traits(self) -> Traits:
        with suppress(ImageError):  # Then it cannot be compared either.
            if not self.photo.file.is_blob:
                return traits_of(self._file)
        return Traits(opacity=None if self._preview[1].all() else 255)

    @property
    def is_legible(self) -> bool:
        """A blob is known by its preview alone, in which small print is lost."""
        return not (self.photo.file.is_blob and self.is_print and self.photo.width > 1.5 * self._preview[0].shape[1])

    def seen(self, side: int, space: bytes | Signals = SRGB) -> Seen:
        """With a long side of about so many pixels at most, and with its numbers taken to be in a colour space."""
        wanted = min(side, self.photo.side), space
        if self._last is None or self._last[0] != wanted:
            self._last = wanted, self._read(*wanted)
        return self._last[1]

    def _read(self, side: int, space: bytes | Signals) -> Seen:
        if self.photo.file.is_blob:
            (rgb, valid), shrink = self._preview, 2.0
        else:
            picture = read(self._file, side, self._settings)
            rgb, valid, shrink = picture.rgb, picture.valid, max(2 * picture.rgb.shape[1] / self.photo.width, 1)
        rgb = rgb if space == SRGB else np.asarray(in_srgb(Image.fromarray(rgb), space))
        return Seen(planes_of(rgb, valid), shrink)


def distance(first: Witness, other: Witness, placements: list[Placement]) -> float | None:
    """None unless the other can be deleted and the first kept."""
    if first.photo.file.is_link and not other.photo.file.is_link:
        return None
    if first.photo.file.remoteness > other.photo.file.remoteness:
        return None
    with suppress(ImageError):
        for to_first, fit in placements[:2]:
            if detail(first.photo, other.photo, to_first) >= LEAST_DETAIL and _is_copy(first, other, to_first):
                return max(round(1 - fit, 3), _LEAST_DISTANCE)
    return None


def _is_copy(first: Witness, other: Witness, to_first: np.ndarray) -> bool:
    # Forms of one kind come by the thousand, and reading them all would take long.
    if first.is_print and not match(first.preview, other.preview, to_first, _THUMBNAIL_LEEWAY):
        return False
    if first.is_print and not np.array_equal(turn_of(to_first), np.eye(3)) and is_sign(first.preview.planes):
        return False
    ours, theirs = first.traits, other.traits
    if theirs.holds_more or not ours.is_as_opaque(theirs) or not (first.is_legible and other.is_legible):
        return False
    is_as_large = sorted((first.photo.width, first.photo.height)) == sorted((other.photo.width, other.photo.height))
    if is_as_large and ours.lossless_mode and (ours.lossless_mode, ours.space) == (theirs.lossless_mode, theirs.space):
        # Nothing but an edit makes these differ, and in a label image one level is another class.
        return is_equal(first.seen(first.photo.side), other.seen(other.photo.side), to_first)
    side = min(max(2 * min(first.photo.side, other.photo.side), _READ_WHOLE), _LARGEST_SIDE)
    found = match(seen := first.seen(side), other.seen(side), to_first)
    if not found and ours.space != theirs.space == SRGB:
        # Many programs drop a file's colour profile, and leave its numbers as they are.
        found = match(seen, other.seen(side, ours.space), to_first)
    if found is None:
        return False
    return keeps_detail(found, detail(first.photo, other.photo, np.diag(found.box[2:] - found.box[:2])), ours, theirs)
