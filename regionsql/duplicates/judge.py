"""Whether one photo is a copy of another. Thumbnails can tell that two differ, but only the files that they do not."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from ..errors import ImageError
from ..udfs.imaging.color_space import in_srgb, named_space
from ..udfs.imaging.encode import decode_thumbnail
from ..udfs.imaging.opening import opened, pillow_guarded
from ..udfs.imaging.raw_layout import is_camera_raw
from ..udfs.imaging.reader import read
from ..udfs.imaging.signals import SRGB, Signals
from ..udfs.likeness.copies import Seen, is_copy
from ..udfs.likeness.placement import placements
from ..udfs.likeness.planes import is_print, planes_of
from ..udfs.likeness.summaries import Look
from ..udfs.names import text_to_path
from ..udfs.settings import Settings
from .candidates import LEAST_FIT
from .photos import Photo
from .ranking import LEAST_DETAIL, detail

# The long sides at which files are read. A JPEG of 12 megapixels decodes quickly to the first.
_PHOTO_SIDE, _PRINT_SIDE = 1120, 2200
# Distances are printed to three places, and 0 is for identical files.
_LEAST_DISTANCE = 0.001
_THUMBNAIL_LEEWAY = 1.3


class Witness:
    """A photo, read no further than need be."""

    def __init__(self, photo: Photo, look: Look, thumbnail: Callable[[], bytes], settings: Settings) -> None:
        self.photo, self.look, self._thumbnail, self._settings = photo, look, thumbnail, settings
        self._path = Path(text_to_path(photo.file.path))

    @cached_property
    def _preview(self) -> tuple[np.ndarray, np.ndarray]:
        return decode_thumbnail(self._thumbnail())

    @cached_property
    def is_print(self) -> bool:
        return is_print(self.look.glance.squares[0][..., None], least_contrast=0)

    @cached_property
    def preview(self) -> Seen:
        return Seen(planes_of(*self._preview), 2)

    @cached_property
    def _pixels(self) -> tuple[np.ndarray, np.ndarray]:
        if self.photo.file.is_blob:
            return self._preview
        picture = read(self._path, _PRINT_SIDE if self.is_print else _PHOTO_SIDE, self._settings)
        return picture.rgb, picture.valid

    @property
    def is_opaque(self) -> bool:
        return bool(self._pixels[1].all())

    @property
    def is_legible(self) -> bool:
        """A blob is known by its preview alone, in which small print is lost."""
        return not (self.photo.file.is_blob and self.is_print and self.photo.width > 1.5 * self._pixels[0].shape[1])

    def in_space(self, space: bytes | Signals) -> Seen:
        rgb, valid = self._pixels
        rgb = rgb if space == SRGB else np.asarray(in_srgb(Image.fromarray(rgb), space))
        # Halving hides compression, and reading may have done that already.
        return Seen(
            planes_of(rgb, valid), 2 if self.photo.file.is_blob else max(2 * rgb.shape[1] / self.photo.width, 1)
        )

    @cached_property
    def whole(self) -> Seen:
        return self.in_space(SRGB)

    @cached_property
    def space(self) -> bytes | Signals:
        with suppress(ImageError):
            if not self.photo.file.is_blob:
                with opened(self._path) as image:
                    return named_space(image) if image.mode in ("RGB", "RGBA") else SRGB
        return SRGB

    @cached_property
    def holds_more(self) -> bool:
        """Whether there is more to the file than is read of it: further frames or pages, or a sensor's samples."""
        if self.photo.file.is_blob:
            return False
        with pillow_guarded(), self._path.open("rb") as file:
            if is_camera_raw(file):
                return True
            with suppress(OSError):
                return getattr(Image.open(file, formats=["PNG", "GIF", "WEBP", "TIFF", "AVIF"]), "is_animated", False)
        return False


def distance(first: Witness, other: Witness) -> float | None:
    """None unless the other can be deleted and the first kept."""
    if first.photo.file.is_link and not other.photo.file.is_link:
        return None
    if first.photo.file.is_blob and not other.photo.file.is_blob:
        return None
    with suppress(ImageError):
        for to_first, fit in placements(first.look.glance, other.look.glance, LEAST_FIT)[:2]:
            if detail(first.photo, other.photo, to_first) >= LEAST_DETAIL and _is_copy(first, other, to_first):
                return max(round(1 - fit, 3), _LEAST_DISTANCE)
    return None


def _is_copy(first: Witness, other: Witness, to_first: np.ndarray) -> bool:
    # Forms of one kind come by the thousand, and reading them all would take long.
    if first.is_print and not is_copy(first.preview, other.preview, to_first, _THUMBNAIL_LEEWAY):
        return False
    if other.holds_more or not (first.is_legible and other.is_legible) or (first.is_opaque and not other.is_opaque):
        return False
    if is_copy(first.whole, other.whole, to_first):
        return True
    # Many programs drop a file's colour profile, and leave its numbers as they are.
    return first.space != SRGB and other.space == SRGB and is_copy(first.whole, other.in_space(first.space), to_first)
