"""Of two files that show the same, whether the first is fit to be kept: it must not be the degraded one."""

import numpy as np

from ..udfs.likeness.copies import Match
from ..udfs.likeness.detail import PATCH_SIDE, Detail, detail_of
from ..udfs.likeness.lineage import terms_of
from .traits import Traits

# Pixels that differ in size by less than this share count as equally fine.
_SAME_SCALE = 0.02
# From this scale on, the smaller is taken for a thumbnail.
_THUMBNAIL = 4
# The ratio of fine detail from which on one of two pictures is the softer.
_SOFTER = 1.1
# Ratios of two JPEGs' steps. Above the first, one step of the finer rounds up to one of the coarser, and so grows.
# Above the second, either could have been made from the other.
_ROUNDS_UP, _CLEARLY_FINER = 0.45, 0.75


def keeps_detail(found: Match, scale: float, ours: Traits, theirs: Traits) -> bool:
    """`scale` is how many of the first's pixels lie along one of the other's."""
    detail = detail_of(*found)
    if abs(scale - 1) > _SAME_SCALE and min(*found.first.shape[:2], *found.other.shape[:2]) < PATCH_SIDE:
        return scale > _THUMBNAIL  # Too thin to tell whether the larger was enlarged.
    # A small copy may then be as crisp as it likes. Many are sharpened.
    if detail.has_more or (scale > 1 + _SAME_SCALE and detail.has_just_more and ours.coarseness <= theirs.coarseness):
        return True
    if scale > 1 + _SAME_SCALE:
        # Compression may hide that the first was enlarged, by dropping the waves that would tell.
        return not (detail.is_blurred or (theirs.coarseness < ours.coarseness and detail.softness > _SOFTER))
    if scale < 1 - _SAME_SCALE:
        return not detail.is_blurred and _is_enlarged(detail.swapped(), theirs, ours)
    finer, coarser = sorted((ours.coarseness, theirs.coarseness))
    may_round_up = finer > _ROUNDS_UP * coarser
    # Nothing tells a blurred copy from the original of a sharpened one, so neither is given up for the other.
    if any(each.is_broadly_blurred if may_round_up else each.is_blurred for each in (detail, detail.swapped())):
        return False
    return not _only_seems_finer(found, ours, theirs)


def _is_enlarged(detail: Detail, large: Traits, small: Traits) -> bool:
    """Whether the first of the two is. If its long waves are weaker too, the other was sharpened."""
    is_no_noise = detail.are_finest_shared or small.coarseness < large.coarseness
    is_softer = detail.is_blurred or (is_no_noise and detail.softness > _SOFTER)
    return is_softer and not (detail.has_more or detail.are_long_waves_weaker)


def _only_seems_finer(found: Match, ours: Traits, theirs: Traits) -> bool:
    """Whether the other is a JPEG that the first has nothing over, for all its better format or quality."""
    if theirs.steps is None or not found.is_pixel_on_pixel or ours.coarseness > _CLEARLY_FINER * theirs.coarseness:
        return False
    terms = terms_of(found.first, found.other, theirs.steps)
    if ours.lossless_mode:  # It is given up only if it is that JPEG decoded, or a worse one.
        return np.array_equal(found.first, found.other) or bool(terms and terms.is_picture_worse)
    if terms is None:
        return False
    # WebP and its like do not say how good they are, so they must prove it.
    return not terms.is_picture_source if ours.steps is None else terms.is_picture_later
