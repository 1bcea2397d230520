"""Which masks of two sets are of the same thing."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product

import numpy as np

from ..values import Window
from .found import Found
from .mask import Mask

# The least intersection over union.
SAME_THING = 0.5
# What was once cut off lies this much in its whole.
PART_OF = 0.9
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


def _patches(mask: Mask) -> list[Mask]:
    """Its connected parts."""
    from scipy import ndimage

    labels, count = ndimage.label(mask.pixels(), np.ones((3, 3)))
    if count == 1:
        return [mask]
    places = enumerate(ndimage.find_objects(labels), 1)
    return [Mask.of(labels[at] == label, mask.x + at[1].start, mask.y + at[0].start) for label, at in places]


def _continued(mask: Mask, ends: dict[int, Mask], seen_before: Sequence[Window]) -> list[int]:
    """The keys of the patches that a new mask continues. They are judged where both windows saw the ground."""
    shares = {key: shared for key, end in ends.items() if 2 * (shared := mask.shared(end)) > end.area}
    chosen: list[int] = []
    for key in sorted(shares, key=lambda key: -mask.iou(ends[key])):
        if all(ends[key].shared(ends[other]) < shares[key] / 10 for other in chosen):
            chosen.append(key)
    if not chosen:
        return []
    together = Mask.union(ends[key] for key in chosen)
    # The look that saw most of it decides. Another may have kept nothing of a thing that lay only in its margin.
    seen = [together.within(window) for window in seen_before]
    most = max(each.area for each in seen)
    views = ((end, mask.within(window)) for end, window in zip(seen, seen_before, strict=True) if end.area == most)
    return chosen if any(_is_same_end(*view) for view in views) else []


def _is_same_end(end: Mask, mask: Mask) -> bool:
    """The mask's other arms do not count."""
    near = [each for each in _patches(mask) if each.shared(end)] if mask else []
    return bool(near) and end.iou(Mask.union(near)) > SAME_THING


def continuations(
    masks: Sequence[Mask], earlier: Sequence[Mask], window: Window, seen_before: Sequence[Window]
) -> list[tuple[int, int]]:
    """Pairs of places: a mask found in the window, and an earlier one that it continues.

    A forked thing enters a window in several patches, and another mask may continue each.
    """
    inside = (
        (place, each.within(window)) for place, each in enumerate(earlier) if seen_before and each.box.meets(window)
    )
    patches = [(place, patch) for place, each in inside if each for patch in _patches(each)]
    ends, pairs = {key: patch for key, (_, patch) in enumerate(patches)}, []
    for place, mask in enumerate(masks):
        for key in _continued(mask, ends, seen_before):
            pairs.append((place, patches[key][0]))
            del ends[key]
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
