"""Which masks of two sets are of the same thing."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from ..values import Window
from .found import Found
from .mask import Mask

# The least intersection over union.
SAME_THING = 0.5
# The least share of their side that neighbouring windows have in common.
_OVERLAP = 0.35


def same_things(
    ours: Sequence[Mask], theirs: Sequence[Mask], likeness: Callable[[int, int], int] = lambda *_: 0
) -> dict[int, int]:
    """Places among theirs, by place among ours. The best overlaps pair first, and `likeness` decides a tie."""
    boxes = np.reshape([mask.box for mask in theirs], (-1, 4))
    areas, pairs = np.array([mask.area for mask in theirs]), []
    for place, mask in enumerate(ours):
        shared = np.minimum(boxes[:, :2] + boxes[:, 2:], np.add(mask.box[:2], mask.box[2:])) - np.maximum(
            boxes[:, :2], mask.box[:2]
        )
        at_most = np.minimum(shared.clip(0).prod(axis=1), np.minimum(areas, mask.area))
        for other in np.flatnonzero(at_most > SAME_THING * np.maximum(areas, mask.area)).tolist():
            if (overlap := mask.iou(theirs[other])) > SAME_THING:
                pairs.append((-overlap, -likeness(place, other), place, other))
    found, taken = dict[int, int](), set[int]()
    for *_, place, other in sorted(pairs):
        if place not in found and other not in taken:
            found[place] = other
            taken.add(other)
    return found


def pieces_of(mask: Mask, earlier: Sequence[Mask], seen_now: Mask, seen_before: Mask) -> list[int]:
    """The places of the earlier masks that a new one continues. They are judged where both windows saw the ground."""
    shares = {place: shared for place, each in enumerate(earlier) if (shared := mask.shared(each))}
    chosen: list[int] = []
    for place in sorted(shares, key=lambda place: -mask.iou(earlier[place].within(seen_now.box))):
        is_mostly_in = shares[place] > SAME_THING * earlier[place].shared(seen_now)
        if is_mostly_in and all(earlier[place].shared(earlier[other]) < shares[place] / 10 for other in chosen):
            chosen.append(place)
    if not chosen:
        return []
    together = Mask.union(earlier[place] for place in chosen)
    shared = mask.shared(together)
    either = together.shared(seen_now) + mask.shared(seen_before) - shared
    return chosen if shared > SAME_THING * either else []


def found_in_parts(find: Callable[[Window], list[Found]], whole: Window, side: int) -> list[Found]:
    """What is found in overlapping windows of `side` at most, with the pieces of each thing joined."""

    def starts(first: int, length: int) -> list[int]:
        steps = int(np.ceil(max(length - side, 0) / (side * (1 - _OVERLAP))))
        return np.linspace(first, first + max(length - side, 0), steps + 1).round().astype(int).tolist()

    found, seen = list[Found](), list[Mask]()
    for y, x in product(starts(whole.y, whole.height), starts(whole.x, whole.width)):
        window = Window(x, y, side, side).within(whole)
        seen.append(Mask.filling(window))
        earlier, seen_before = [each for each in found if each.mask.box.meets(window)], Mask.union(seen[:-1] or seen)
        found = [each for each in found if not each.mask.box.meets(window)]
        for piece in find(window):
            same = pieces_of(piece.mask, [each.mask for each in earlier], seen[-1], seen_before)
            found.append(piece._replace(mask=Mask.union([piece.mask, *(earlier[at].mask for at in same)])))
            earlier = [each for at, each in enumerate(earlier) if at not in same]
        found += earlier
    return found
