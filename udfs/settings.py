"""The settings that decide which rows an image gives."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Any

from .errors import ArgumentError

SEGMENTERS = ("ldqc", "fcm", "felzenszwalb", "slic", "none", "masks")
MASK_CHOICES = {"drawn_on": ("upright", "stored"), "yolo_shapes": ("boxes", "polygons")}
MASK_OPTIONS = ("classes", "ignore", "instances", *MASK_CHOICES)
MAX_CLASSES = 100_000


@dataclass(frozen=True)
class Settings:
    segmenter: str = "ldqc"
    granularity: float = 1.0
    # The folder or the file of annotations, where the segmenter is "masks" and they came from files.
    masks: str | None = None
    # The names of the values in label images, or of YOLO's numbers, from 0.
    classes: tuple[str, ...] | None = None
    # For label images: values that are no region, and whether each connected patch of a value is one.
    ignore: tuple[int, ...] | None = None
    instances: bool = False
    # What the files in `masks` may leave open: whether they follow EXIF's turn, and what a long YOLO line holds.
    drawn_on: str | None = None
    yolo_shapes: str | None = None
    # The MASK_OPTIONS that each earlier `masks` was read with.
    earlier_masks: dict[str, dict[str, Any]] | None = field(default=None, hash=False)
    # For rasters: the bands to show, from 1 or by name; the names of all; and the side of a tile in pixels.
    bands: tuple[int | str, ...] | None = None
    band_names: tuple[str, ...] | None = None
    tile_size: int = 512
    # The names that were given earlier, for rasters with other numbers of bands.
    other_band_names: tuple[tuple[str, ...], ...] | None = None
    # The smallest region, in square metres. None suits each raster's pixels, and 0 has the segmenter cut tiles as photos.
    min_area: float | None = None
    # The samples that become black and white: as the user gave them, or as the first deep raster suggested.
    range: tuple[float, float] | None = None
    measured_range: tuple[float, float] | None = None
    # A sample that stands for no data, in a file that does not say so.
    fill: float | None = None

    def __post_init__(self) -> None:
        if self.segmenter not in SEGMENTERS:
            raise ArgumentError(f"unknown segmenter {self.segmenter!r}: choose from {', '.join(SEGMENTERS)}")
        if not isinstance(self.granularity, Real) or not 0.1 <= self.granularity <= 10:
            raise ArgumentError(f"granularity must be a number from 0.1 to 10, not {self.granularity!r}")
        object.__setattr__(self, "granularity", float(self.granularity))
        if not isinstance(self.tile_size, Integral) or not 32 <= self.tile_size <= 4096:
            raise ArgumentError(f"tile_size must be a whole number from 32 to 4096, not {self.tile_size!r}")
        object.__setattr__(self, "tile_size", int(self.tile_size))
        if self.bands is not None:
            object.__setattr__(self, "bands", _checked_bands(self.bands))
        if self.band_names is not None:
            object.__setattr__(self, "band_names", _checked_band_names(self.band_names))
        if self.other_band_names is not None:
            object.__setattr__(self, "other_band_names", tuple(map(_checked_band_names, self.other_band_names)))
        if self.min_area is not None:
            if not _is_finite(self.min_area) or self.min_area < 0:
                raise ArgumentError(f"min_area must be a number of square metres, 0 or more, not {self.min_area!r}")
            object.__setattr__(self, "min_area", float(self.min_area))
        if self.classes is not None:
            object.__setattr__(self, "classes", _checked_classes(self.classes))
        if self.ignore is not None:
            values = self.ignore if isinstance(self.ignore, list | tuple | set) else [self.ignore]
            if not all(isinstance(value, Integral) for value in values):
                raise ArgumentError(f"ignore is a value of the label images, or a list of them, not {self.ignore!r}")
            object.__setattr__(self, "ignore", tuple(sorted(map(int, values))))
        for name, choices in MASK_CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise ArgumentError(f"{name} is {choices[0]!r} or {choices[1]!r}, not {getattr(self, name)!r}")
        for name in ("range", "measured_range"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, _checked_range(name, getattr(self, name)))
        if self.fill is not None:
            if not _is_finite(self.fill):
                raise ArgumentError(
                    f"fill must be a finite number, not {self.fill!r}: NaN and infinity always are fill"
                )
            object.__setattr__(self, "fill", float(self.fill))

    @property
    def cuts_by_bands(self) -> bool:
        """Whether rasters are cut on all their bands and in ground units, and not by the segmenter."""
        return self.segmenter == "ldqc" if self.min_area is None else self.min_area > 0 and self.segmenter != "masks"

    @property
    def names_by_count(self) -> dict[int, tuple[str, ...]]:
        return {len(names): names for names in (self.band_names, *(self.other_band_names or ())) if names}

    def with_band_names(self, lists: Mapping[int, tuple[str, ...]], first: int) -> "Settings":
        """`band_names` is then the list for `first` bands, if there is one."""
        others = tuple(lists[count] for count in sorted(lists) if count != first)
        return replace(self, band_names=lists.get(first), other_band_names=others or None)

    @property
    def band_numbers(self) -> list[int]:
        """`bands`, for a file whose bands have no names."""
        numbers = [band for band in self.bands or () if isinstance(band, int)]
        return numbers if len(numbers) == len(self.bands or ()) else []

    def conflict(self, stored: "Settings", in_effect: Collection[str]) -> str | None:
        """The first setting in effect that gives other rows than `stored` does, as "name=theirs, not ours"."""
        for name in ("segmenter", "granularity", "bands", "band_names", "tile_size", "fill"):
            if name in in_effect and getattr(self, name) != getattr(stored, name):
                return f"{name}={getattr(stored, name)!r}, not {getattr(self, name)!r}"
        if "min_area" in in_effect and len({each.min_area if each.cuts_by_bands else 0 for each in (self, stored)}) > 1:
            return f"min_area={stored.min_area!r}, not {self.min_area!r}"
        ours, theirs = self.range or self.measured_range, stored.range or stored.measured_range
        # A measured range leaves pictures with a range of their own alone, and the user's does not.
        if "range" in in_effect and ours != theirs and (self.range or stored.range or (ours and theirs)):
            return f"range={theirs!r}, not {ours!r}"
        return None


def _is_finite(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _checked_bands(given: Any) -> tuple[int | str, ...]:
    bands = given if isinstance(given, list | tuple) else [given]
    if len(bands) not in (1, 3) or not all(
        isinstance(each, str) or (isinstance(each, Integral) and int(each) >= 1) for each in bands
    ):
        raise ArgumentError(f"bands must be one band or three, counted from 1 or by name, not {given!r}")
    return tuple(each.strip() if isinstance(each, str) else int(each) for each in bands)


def _checked_band_names(given: Any) -> tuple[str, ...]:
    names = given.split(",") if isinstance(given, str) else given
    if (
        not isinstance(names, list | tuple)
        or not names
        or not all(isinstance(each, str) and each.strip() for each in names)
    ):
        raise ArgumentError(f"band_names is a list with a name for each band, not {given!r:.80}")
    if len({each.strip().casefold() for each in names}) < len(names):
        raise ArgumentError(f"band_names must all differ, and {given!r:.80} do not")
    return tuple(each.strip() for each in names)


def is_class_number(given: object) -> bool:
    return (text := str(given)).isdecimal() and len(text) < 10 and int(text) <= MAX_CLASSES


def names_in_order(by_number: Mapping[Any, Any]) -> list[Any]:
    """Models and YAML files keep their classes in a dict. A number that it leaves out has no name."""
    names = {int(number): name for number, name in by_number.items()}
    return [names.get(number, "") for number in range(max(names, default=-1) + 1)]


def _checked_classes(given: Any) -> tuple[str, ...]:
    if isinstance(given, Mapping):
        if not all(map(is_class_number, given)):
            raise ArgumentError(f"classes is a list of names, or a dict of them by numbers from 0 to {MAX_CLASSES:,}")
        given = names_in_order(given)
    return tuple(map(str, given))


def _checked_range(name: str, ends: Any) -> tuple[float, float]:
    if isinstance(ends, Collection) and len(ends) == 2 and all(map(_is_finite, ends)):
        low, high = map(float, ends)
        if 0 < high - low < math.inf:
            return low, high
    raise ArgumentError(f"{name} must be two numbers, the lower first, such as (0, 4095), not {ends!r}")
