"""Which masks of two sets are of the same thing."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import product

import numpy as np

from ..values import Window
from .found import Found
from .mask import Mask

# The least intersection over union.
SAME_THING = 0.5
# What was once cut off lies this much in its whole, and is at least so much of the whole's pixels nearby.
PART_OF, _LEAST_PART = 0.9, 0.25
# A sliver is less than that, but so much of what the whole has before the cut.
_LEAST_BEFORE_CUT = 0.6
# In pixels. Two masks may share fewer by chance.
_LEAST_END = 16
# The least share of their side that neighbouring windows have in common.
_OVERLAP = 0.35


def _shared_areas(boxes: np.ndarray, box: Window) -> np.ndarray:
    sides = np.minimum(boxes[:, :2] + boxes[:, 2:], np.add(box[:2], box[2:])) - np.maximum(boxes[:, :2], box[:2])
    return sides.clip(0).prod(axis=1)


def same_things(
    ours: Sequence[Mask], theirs: Sequence[Mask], likeness: Callable[[int, int], int] = lambda *_: 0
) -> dict[int, int]:
    """Places among theirs, by place among ours. The best overlaps pair first, and `likeness` decides a tie."""
    boxes = np.reshape([mask.box for mask in theirs], (-1, 4))
    areas, pairs = np.array([mask.area for mask in theirs]), []
    for place, mask in enumerate(ours):
        at_most = np.minimum(_shared_areas(boxes, mask.box), np.minimum(areas, mask.area))
        for other in np.flatnonzero(at_most > SAME_THING * np.maximum(areas, mask.area)).tolist():
            if (overlap := mask.iou(theirs[other])) > SAME_THING:
                pairs.append((-overlap, -likeness(place, other), place, other))
    found, taken = dict[int, int](), set[int]()
    for *_, place, other in sorted(pairs):
        if place not in found and other not in taken:
            found[place] = other
            taken.add(other)
    return found


def with_grown(
    pairs: dict[int, int], parts: Sequence[Mask], wholes: Sequence[Mask], are_alike: Callable[[int, int], bool]
) -> dict[int, int]:
    """Places among the wholes, by place among the parts: these pairs, and each mask that an edge had cut off with what goes on from it."""
    boxes, pairs, taken = np.reshape([mask.box for mask in wholes], (-1, 4)), dict(pairs), set(pairs.values())
    for place, part in enumerate(parts):
        for other in np.flatnonzero(_shared_areas(boxes, part.box) > PART_OF * part.area).tolist():
            if (
                place not in pairs
                and other not in taken
                and are_alike(place, other)
                and _goes_on_from(part, wholes[other])
            ):
                pairs[place] = other
                taken.add(other)
    return pairs


def _goes_on_from(part: Mask, whole: Mask) -> bool:
    """The part is much of the whole nearby, or all of it on this side of a straight cut or of a corner."""
    if (shared := part.shared(whole)) <= PART_OF * part.area:
        return False
    margin = max(part.width, part.height)
    if shared > _LEAST_PART * whole.within(around := part.box.grown(margin)).area:
        return True
    corners = (around.within(around.moved(x, y)) for x, y in product((-margin, margin), repeat=2))
    return any(shared > _LEAST_BEFORE_CUT * whole.within(each).area for each in corners)


def _arms(mask: Mask, window: Window) -> list[Mask]:
    """What a window shows of it: each connected part if it goes on outside, where they may meet."""
    from scipy import ndimage

    seen = mask.within(window)
    if seen.area in (0, mask.area):
        return [seen] if seen else []
    labels, _ = ndimage.label(seen.pixels(), np.ones((3, 3)))
    places = enumerate(ndimage.find_objects(labels), 1)
    return [Mask.of(labels[at] == label, seen.x + at[1].start, seen.y + at[0].start) for label, at in places]


def _agreement(mask: Mask, end: Mask, seen_before: Sequence[Window]) -> float:
    """Their overlap in the earlier look that saw most of the end. Others may have kept nothing of what lay in their margin."""
    views = [(end.within(window), window) for window in seen_before]
    most, best = max(seen.area for seen, _ in views), 0.0
    for seen, window in views:
        if seen.area == most and (near := [arm for arm in _arms(mask, window) if arm.shared(seen)]):
            best = max(best, seen.iou(Mask.union(near)))
    return best


def continuations(
    masks: Sequence[Mask], earlier: Sequence[Mask], window: Window, seen_before: Sequence[Window]
) -> list[tuple[int, int]]:
    """The place of a mask that was found in the window, and that of an earlier one that it continues.

    They are judged where both were seen. A forked thing enters a window with several arms, and another mask may continue each.
    """
    offers, boxes = [], np.reshape([mask.box for mask in masks], (-1, 4))
    for key, whole in enumerate(earlier if seen_before else ()):
        near = {place: masks[place] for place in np.flatnonzero(_shared_areas(boxes, whole.box)).tolist()}
        arms = _arms(whole, window) if near else []
        for place, mask in near.items():
            if held := {at for at, arm in enumerate(arms) if 2 * mask.shared(arm) > arm.area}:
                end = Mask.union(arms[at] for at in held)
                is_telling = 2 * end.area > min(2 * _LEAST_END, whole.area, mask.area)
                if is_telling and (agreement := _agreement(mask, end, seen_before)) > SAME_THING:
                    offers.append((-agreement, place, key, held, end))
    pairs, taken, ends = [], defaultdict[int, set[int]](set), defaultdict[int, list[Mask]](list)
    for _, place, key, held, end in sorted(offers, key=lambda offer: offer[:3]):
        # Two that lie over each other are two things, such as a boat and its deck.
        if taken[key].isdisjoint(held) and all(10 * end.shared(other) < end.area for other in ends[place]):
            pairs.append((place, key))
            taken[key] |= held
            ends[place].append(end)
    return pairs


def things_of(count: int, pairs: Iterable[tuple[int, int]]) -> list[tuple[list[int], list[int]]]:
    """For each thing, the places of its new masks, of which there are `count`, and of the earlier ones that they pair with."""
    things = {place: ({place}, set[int]()) for place in range(count)}
    for place, other in pairs:
        first, *rest = (key for key, (new, old) in things.items() if place in new or other in old)
        for new, old in [*map(things.pop, rest), ({place}, {other})]:
            things[first][0].update(new)
            things[first][1].update(old)
    return [(sorted(new), sorted(old)) for new, old in things.values()]


def found_in_parts(find: Callable[[Window], list[Found]], whole: Window, side: int) -> list[Found]:
    """What is found in overlapping windows of `side` at most, with the pieces of each thing joined."""

    def starts(first: int, length: int) -> list[int]:
        steps = int(np.ceil(max(length - side, 0) / (side * (1 - _OVERLAP))))
        return np.linspace(first, first + max(length - side, 0), steps + 1).round().astype(int).tolist()

    found, seen = list[Found](), list[Window]()
    for y, x in product(starts(whole.y, whole.height), starts(whole.x, whole.width)):
        pieces = find(window := Window(x, y, side, side).within(whole))
        masks, earlier = [each.mask for each in pieces], [each.mask for each in found]
        pairs = continuations(masks, earlier, window, list(filter(window.meets, seen)))
        continued = {other for _, other in pairs}
        found = [each for at, each in enumerate(found) if at not in continued]
        for new, old in things_of(len(pieces), pairs):
            found.append(
                pieces[new[0]]._replace(mask=Mask.union([masks[at] for at in new] + [earlier[at] for at in old]))
            )
        seen.append(window)
    return found
