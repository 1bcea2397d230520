"""One thing is one object. Detectors often box a thing twice, or give it two names."""

from collections.abc import Iterable

from ..objects.found import Found

# Overlaps, as intersection over union, beyond which two masks are one thing.
_OF_ONE_CLASS, _OF_TWO_CLASSES = 0.5, 0.8
# A mask that lies so far within a surer one of its class is a part of it.
_WITHIN = 0.8


def _repeats(found: Found, surer: Found) -> bool:
    shared = found.mask.shared(surer.mask)
    overlap = shared / (found.mask.area + surer.mask.area - shared)
    if found.name is None or found.name != surer.name:
        return overlap > _OF_TWO_CLASSES
    return overlap > _OF_ONE_CLASS or shared > _WITHIN * found.mask.area


def distinct(candidates: Iterable[Found]) -> list[Found]:
    """The surest first, and none that is empty."""
    kept: list[Found] = []
    for found in sorted(candidates, key=lambda found: -(found.score or 0)):
        if found.mask and not any(_repeats(found, surer) for surer in kept):
            kept.append(found)
    return kept
