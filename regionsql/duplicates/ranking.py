"""Which photos have the first claim to head a group. The largest has, unless it is padded, cropped or degraded."""

import numpy as np

from ..udfs.likeness.placement import insets_of, inverse
from ..udfs.likeness.summaries import Look
from .candidates import Pair
from .photos import Photo
from .traits import Traits

# In fractions of a side: how exactly thumbnails place a border.
_ROUGHLY = 0.025
# The first may have this share of a copy's pixels on each side, as when a crop was enlarged again.
LEAST_DETAIL = 0.79
# What a file's pixels are worth once it has lost its EXIF.
_STRIPPED = 0.75


def detail(one: Photo, other: Photo, to_one: np.ndarray) -> float:
    """How many of the one's pixels lie along one of the other's."""
    return float(np.sqrt(one.width * one.height * abs(np.linalg.det(to_one)) / (other.width * other.height)))


def _is_padding(look: Look, to_whole: np.ndarray) -> bool:
    """Whether a picture is the one that the map comes from, with a frame around it."""
    insets, border = insets_of(to_whole), insets_of(look.glance.frames[-1])
    return bool((insets < border + _ROUGHLY).all() and ((insets > _ROUGHLY / 2) & look.is_framed).any())


def outranked(photos: dict[int, Photo], looks: dict[int, Look], pairs: list[Pair]) -> set[int]:
    """The ids of those that are another padded, or a crop of another."""
    later = set()
    for one, other, ((to_one, _), *_) in pairs:
        for outer, inner, to_outer in ((one, other, to_one), (other, one, inverse(to_one))):
            insets, finer = insets_of(to_outer), detail(photos[outer], photos[inner], to_outer)
            if _is_padding(looks[outer], to_outer):
                later.add(outer if 1 / finer >= LEAST_DETAIL else inner)
            elif insets.max() > _ROUGHLY and insets.min() > -_ROUGHLY and finer >= LEAST_DETAIL:
                later.add(inner)
    return later


def rank(photo: Photo, traits: Traits, is_outranked: bool) -> tuple:
    """A sort key."""
    worth = photo.width * photo.height * traits.fidelity * (1 if photo.has_exif else _STRIPPED)
    return (
        photo.file.remoteness,
        photo.file.is_link,
        is_outranked,
        not traits.holds_more,
        -worth,
        traits.lossless_mode is None,
        -photo.file_size,
        photo.file,
    )
