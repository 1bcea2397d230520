"""The cheapest way to give each part of a composition one of an image's regions, by branch and bound.

The bound is the cheapest assignment that ignores the relations, which the Hungarian method finds. If it
breaks one, the search fixes a part of that relation to each of its regions in turn, and strikes out
what no longer fits the others.
"""

from typing import NamedTuple

import numpy as np

from ..udfs.compiled import kernel, lean_kernel

# The cost of a region that a part may not take. Costs are whole numbers, so that ties are exact.
NEVER = 1 << 55


class Problem(NamedTuple):
    """`costs` is (parts, regions): first the `wanted` parts, then the absent ones. Link l joins the parts links[l].

    holds[l] is that link's matrix, flat. If `distinct`, no two parts take one region.
    """

    costs: np.ndarray
    wanted: int
    links: np.ndarray
    holds: np.ndarray
    distinct: bool


class _Room(NamedTuple):
    """open[depth] says which regions each part may still take. The rest is the Hungarian method's."""

    open: np.ndarray
    branches: np.ndarray
    choice: np.ndarray
    part_prices: np.ndarray
    prices: np.ndarray
    owners: np.ndarray
    gaps: np.ndarray
    came_from: np.ndarray
    seen: np.ndarray


@lean_kernel
def _holds(problem: Problem, link: int, a: int, b: int) -> bool:
    return problem.holds[link, a * problem.costs.shape[1] + b]


@lean_kernel
def _cost(problem: Problem, is_open: np.ndarray, part: int, region: int) -> int:
    return problem.costs[part, region] if is_open[part, region] else NEVER


@lean_kernel
def _extend_path(problem: Problem, is_open: np.ndarray, at: int, room: _Room) -> int:
    """Add a region to the tree of paths, move the prices, and give the region that is cheapest to reach next."""
    count, owner = problem.costs.shape[1], room.owners[at]
    step, following = 4 * NEVER, 0
    room.seen[at] = True
    for region in range(count):
        if not room.seen[region]:
            gap = _cost(problem, is_open, owner, region) - room.part_prices[owner] - room.prices[region]
            if gap < room.gaps[region]:
                room.gaps[region], room.came_from[region] = gap, at
            if room.gaps[region] < step:
                step, following = room.gaps[region], region
    for region in range(count + 1):
        if room.seen[region]:
            room.part_prices[room.owners[region]] += step
            room.prices[region] -= step
        else:
            room.gaps[region] -= step
    return following


@lean_kernel
def _hungarian(problem: Problem, is_open: np.ndarray, ceiling: int, room: _Room) -> int:
    """Give each part in turn a region, along the cheapest path of parts that give way."""
    start, owners = problem.costs.shape[1], room.owners  # A stand-in after the last region, whose price is the cost.
    for region in range(start + 1):
        room.prices[region], owners[region] = 0, -1
    for part in range(problem.wanted):
        room.part_prices[part], owners[start] = 0, part
        for region in range(start + 1):
            room.gaps[region], room.seen[region] = 4 * NEVER, False
        at = _extend_path(problem, is_open, start, room)
        while owners[at] >= 0:
            at = _extend_path(problem, is_open, at, room)
        while at != start:
            owners[at] = owners[room.came_from[at]]
            at = room.came_from[at]
        if -room.prices[start] > ceiling:
            return NEVER
    for region in range(start):
        if owners[region] >= 0:
            room.choice[owners[region]] = region
    return -room.prices[start]


@lean_kernel
def _relax(problem: Problem, is_open: np.ndarray, ceiling: int, room: _Room) -> int:
    """The least cost with no regard to links, or more than `ceiling`. It leaves the regions in `room.choice`."""
    total, is_shared = 0, False
    for part in range(problem.wanted):
        least = NEVER
        for region in range(problem.costs.shape[1]):
            if _cost(problem, is_open, part, region) < least:
                least, room.choice[part] = problem.costs[part, region], region
        total += least
        for other in range(part):
            is_shared |= room.choice[other] == room.choice[part]
    if total > ceiling or not (is_shared and problem.distinct):
        return total
    return _hungarian(problem, is_open, ceiling, room) if problem.costs.shape[1] >= problem.wanted else NEVER


@lean_kernel
def _is_present(problem: Problem, absent: int, choice: np.ndarray) -> bool:
    """Whether a region is like an absent part and in all its relations. One to a part with no region yet fails."""
    for region in range(problem.costs.shape[1]):
        fits = problem.costs[absent, region] < NEVER
        for link in range(len(problem.links)):
            a, b = problem.links[link, 0], problem.links[link, 1]
            if fits and a == absent:
                fits = choice[b] >= 0 and _holds(problem, link, region, choice[b])
            elif fits and b == absent:
                fits = choice[a] >= 0 and _holds(problem, link, choice[a], region)
        if fits:
            return True
    return False


@lean_kernel
def _culprit(problem: Problem, is_open: np.ndarray, choice: np.ndarray) -> tuple[int, int]:
    """Of the parts in a link that `choice` breaks, the one with the fewest regions over 1, and how many. -1 if none breaks."""
    culprit, fewest = -1, NEVER
    for link in range(len(problem.links)):
        a, b = problem.links[link, 0], problem.links[link, 1]
        if max(a, b) < problem.wanted:
            is_broken = not _holds(problem, link, choice[a], choice[b])
        else:
            is_broken = _is_present(problem, max(a, b), choice)
        for part in (a, b):
            if is_broken and part < problem.wanted:
                count = 0
                for region in range(problem.costs.shape[1]):
                    count += is_open[part, region]
                if culprit < 0 or 1 < count < fewest or fewest == 1:
                    culprit, fewest = part, count
    return culprit, fewest


@lean_kernel
def _strike_out(problem: Problem, is_open: np.ndarray) -> None:
    """Close each region that has no partner left for some link, until all that stay have."""
    count, changed = problem.costs.shape[1], True
    while changed:
        changed = False
        for link in range(len(problem.links)):
            for side in range(2):
                part, other = problem.links[link, side], problem.links[link, 1 - side]
                for region in range(count if max(part, other) < problem.wanted else 0):
                    if is_open[part, region]:
                        has_partner = False
                        for partner in range(count):
                            a, b = (partner, region) if side else (region, partner)
                            if is_open[other, partner] and _holds(problem, link, a, b):
                                has_partner = True
                                break
                        is_open[part, region] = has_partner
                        changed |= not has_partner


@lean_kernel
def _fix(problem: Problem, source: np.ndarray, target: np.ndarray, part: int, region: int) -> None:
    for other in range(problem.wanted):
        for each in range(problem.costs.shape[1]):
            is_taken = each != region if other == part else problem.distinct and each == region
            target[other, each] = source[other, each] and not is_taken
    _strike_out(problem, target)


@lean_kernel
def _cheapest(
    problem: Problem, top: int, ceiling: int, floor: int, room: _Room, stop: np.ndarray, best: np.ndarray
) -> int:
    """Search from `room.open[top]` for the least cost up to `ceiling`, or until one meets `floor`. NEVER if there is none."""
    found, depth = NEVER, top
    room.branches[top] = -1
    while depth >= top and ceiling >= floor and not stop[0]:
        # Back from a branch, this asks whether the regions that are left can still do better.
        is_open, part = room.open[depth], room.branches[depth]
        total = _relax(problem, is_open, ceiling, room)
        if total <= ceiling:
            culprit, count = _culprit(problem, is_open, room.choice)
            if culprit < 0:
                found, ceiling = total, total - 1
                for each in range(problem.wanted):
                    best[each] = room.choice[each]
            elif part < 0 and count > 1:
                part = culprit
        if total > ceiling or part < 0:
            depth -= 1
        else:
            _fix(problem, is_open, room.open[depth + 1], part, room.choice[part])
            is_open[part, room.choice[part]] = False
            room.branches[depth], room.branches[depth + 1] = part, -1
            depth += 1
    return found


@lean_kernel
def _solve(problem: Problem, ceiling: int, room: _Room, stop: np.ndarray, best: np.ndarray) -> int:
    """Of equally cheap assignments, the one with the lowest regions, as SQL's `min` chooses."""
    count, base, choice = problem.costs.shape[1], room.open[0], room.choice
    for part in range(problem.wanted):
        choice[part] = -1
    for part in range(problem.wanted):
        for region in range(count):
            base[part, region], choice[part] = problem.costs[part, region] < NEVER, region
            for link in range(len(problem.links)):
                absent, other = problem.links[link].max(), problem.links[link].min()
                if absent >= problem.wanted and other == part and _is_present(problem, absent, choice):
                    base[part, region] = False
        choice[part] = -1
    for absent in range(problem.wanted, len(problem.costs)):
        if _is_present(problem, absent, choice):
            return NEVER
    _strike_out(problem, base)
    for part in range(problem.wanted):
        for region in range(count):
            room.open[1, part, region] = base[part, region]
    total = _cheapest(problem, 1, ceiling, 0, room, stop, best)
    for part in range(problem.wanted if total < NEVER else 0):
        for region in range(best[part]):
            if base[part, region] and problem.costs[part, region] <= total:
                _fix(problem, base, room.open[1], part, region)
                if _cheapest(problem, 1, total, total, room, stop, best) < NEVER:
                    break
        _fix(problem, base, base, part, best[part])
    return total


@kernel
def solve(images: Problem, starts: np.ndarray, ceiling: int, stop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each image: the least cost up to `ceiling` or NEVER, and the places of its regions, (images, wanted).

    Image i has the regions starts[i]:starts[i + 1], and the next of the flat matrices. It ends early once stop[0] is set.
    """
    wanted, most = images.wanted, np.diff(starts).max() + 1
    numbers = np.empty((7, max(most, wanted + 3)), np.int64)
    room = _Room(
        np.empty((wanted + 3, wanted, most), np.bool_),
        numbers[0], numbers[1], numbers[2], numbers[3], numbers[4], numbers[5], numbers[6],
        np.empty(most, np.bool_),
    )  # fmt: skip
    totals, chosen, corner = np.empty(len(starts) - 1, np.int64), np.zeros((len(starts) - 1, wanted), np.int64), 0
    for image in range(len(totals)):
        start, count = starts[image], starts[image + 1] - starts[image]
        costs, holds = images.costs[:, start : start + count].copy(), images.holds[:, corner : corner + count**2].copy()
        totals[image] = _solve(
            Problem(costs, wanted, images.links, holds, images.distinct), ceiling, room, stop, chosen[image]
        )
        chosen[image] += start
        corner += count**2
    return totals, chosen


@kernel
def add_least(bounds: np.ndarray, rows: np.ndarray, starts: np.ndarray, out: np.ndarray) -> None:
    """Add to each image's place in `out` the least bound of its rows."""
    for image in range(len(out)):
        least = np.float32(np.inf)
        for place in range(starts[image], starts[image + 1]):
            least = min(least, bounds[rows[place]])
        out[image] += least
