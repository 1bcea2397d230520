"""Which regions touch, lie near, or enclose one another. A tile may hold thousands, so each has a list, in order."""

import numpy as np

from ..compiled import kernel, lean_kernel
from ..forests import root
from ..records import Ragged

i32 = np.int32


def shared_borders(labels: np.ndarray, count: int) -> tuple[Ragged, np.ndarray]:
    """The regions that touch, and how many pixel sides each two share."""
    starts, others, sides = _borders(labels, count)
    return Ragged(starts, others), sides


def nearby(labels: np.ndarray, count: int, reach: int) -> Ragged:
    """The regions that come within `reach` pixels of each other on both axes."""
    return Ragged(*_nearby(labels, count, reach))


def enclosures(labels: np.ndarray, count: int) -> Ragged:
    """For each region, those that every path from it to the frame crosses."""
    return Ragged(*_enclosures(*_patches(labels), count))


@kernel
def _by_owner(owners: np.ndarray, others: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """A counting sort, which keeps each owner's others in their order."""
    starts = np.zeros(count + 1, np.int64)
    for owner in owners:
        starts[owner + 1] += 1
    for owner in range(count):
        starts[owner + 1] += starts[owner]
    cursors, out = starts.copy(), np.empty(len(others), i32)
    for pair in range(len(owners)):
        out[cursors[owners[pair]]] = others[pair]
        cursors[owners[pair]] += 1
    return starts, out


@kernel
def _borders(labels: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    height, width = labels.shape
    ones, twos, found = np.empty(4 * labels.size + 2, i32), np.empty(4 * labels.size + 2, i32), 0
    for y in range(height):
        row, below = labels[y], labels[min(y + 1, height - 1)]
        for x in range(width):
            a = row[x]
            for b in (below[x], row[min(x + 1, width - 1)]):
                if a != b and min(a, b) >= 0:
                    ones[found], twos[found], ones[found + 1], twos[found + 1] = a, b, b, a
                    found += 2
    return _tallied(ones[:found], twos[:found], count)


@kernel
def _tallied(ones: np.ndarray, twos: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The different pairs, and how often each came. They come both ways round, and are used up."""
    firsts, met = _by_owner(ones, twos, count)
    # Taken in the order of their owners and then turned round, the pairs come out sorted.
    tally, sides, pairs = np.zeros(count, i32), np.empty(len(ones), i32), 0
    for a in range(count):
        first = pairs
        for b in met[firsts[a] : firsts[a + 1]]:
            if not tally[b]:
                ones[pairs], twos[pairs] = b, a
                pairs += 1
            tally[b] += 1
        for pair in range(first, pairs):
            sides[pair], tally[ones[pair]] = tally[ones[pair]], 0
    starts, others = _by_owner(ones[:pairs], twos[:pairs], count)
    return starts, others, _by_owner(ones[:pairs], sides[:pairs], count)[1]


@kernel
def _runs(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Row y has runs[starts[y]:starts[y + 1]], each (label, y, first column, last column). Run 0 is none, of label -2."""
    height, width = labels.shape
    starts, runs, found = np.ones(height + 1, np.int64), np.empty((labels.size + 1, 4), i32), 1
    runs[0, 0] = -2
    for y in range(height):
        row, start = labels[y], 0
        for x in range(1, width + 1):
            if x == width or row[x] != row[start]:
                runs[found, 0], runs[found, 1], runs[found, 2], runs[found, 3] = row[start], y, start, x - 1
                found, start = found + 1, x
        starts[y + 1] = found
    return starts, runs[:found]


@kernel
def runs_by_label(labels: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Label a has runs[starts[a]:starts[a + 1]], each (row, first column, last column), in reading order."""
    runs = _runs(labels)[1]
    starts, order = _by_owner(runs[:, 0] + i32(2), np.arange(len(runs)).astype(i32), count + 2)
    out = np.empty((len(runs), 3), i32)
    for place in range(len(runs)):
        for column in range(3):
            out[place, column] = runs[order[place], column + 1]
    return starts[2:], out


@lean_kernel
def _come_near(runs: np.ndarray, start: int, stop: int, first: int, last: int, reach: int) -> bool:
    """Whether two spans of the runs do."""
    for own in range(start, stop):
        while first < last and runs[first, 0] < runs[own, 0] - reach:
            first += 1
        for other in range(first, last):
            if runs[other, 0] > runs[own, 0] + reach:
                break
            if max(runs[own, 1] - runs[other, 2], runs[other, 1] - runs[own, 2]) <= reach:
                return True
    return False


@kernel
def _nearby(labels: np.ndarray, count: int, reach: int) -> tuple[np.ndarray, np.ndarray]:
    starts, runs = runs_by_label(labels, count)
    far = 1 << 29
    left, top = np.full(count, far, i32), np.full(count, far, i32)
    right, bottom = np.full(count, -far, i32), np.full(count, -far, i32)
    for a in range(count):
        for run in range(starts[a], starts[a + 1]):
            top[a], bottom[a] = min(top[a], runs[run, 0]), runs[run, 0]
            left[a], right[a] = min(left[a], runs[run, 1]), max(right[a], runs[run, 2])
    pairs, found, close = np.empty((2, 64 * count), i32), 0, np.empty(count + 1, i32)
    for a in range(count):
        candidates = 0
        for b in range(np.uint64(a + 1), np.uint64(count)):
            close[candidates] = b
            candidates += max(left[a] - right[b], left[b] - right[a], top[a] - bottom[b], top[b] - bottom[a]) <= reach
        if found + candidates > pairs.shape[1]:
            pairs = np.hstack((pairs, pairs))
        for b in close[:candidates]:
            pairs[0, found], pairs[1, found] = a, b
            found += _come_near(runs, starts[a], starts[a + 1], starts[b], starts[b + 1], reach)
    # A region's lower neighbours come first, and both kinds are in order already.
    ones, twos = pairs[0, :found], pairs[1, :found]
    return _by_owner(np.concatenate((twos, ones)), np.concatenate((ones, twos)), count)


@kernel
def _patches(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The label of each connected patch, and the pairs that touch. The first, of label -2, is what lies outside the frame."""
    starts, runs = _runs(labels)
    parents, ones, twos, found = np.arange(len(runs)), np.empty(8 * len(runs), i32), np.empty(8 * len(runs), i32), 0
    for y in range(len(labels)):
        above = starts[max(y - 1, 0)]
        for run in range(starts[y], starts[y + 1]):
            is_outer = y == 0 or y == len(labels) - 1 or run == starts[y + 1] - 1
            if run > starts[y]:
                ones[found], twos[found], found = run, run - 1, found + 1
            if run == starts[y] or is_outer:
                ones[found], twos[found], found = run, 0, found + 1
            while above < starts[y]:
                if runs[above, 0] == runs[run, 0]:
                    one, other = root(parents, run), root(parents, above)
                    parents[max(one, other)] = min(one, other)
                else:
                    ones[found], twos[found], found = run, above, found + 1
                end = runs[above, 3]
                above += end <= runs[run, 3]
                if end >= runs[run, 3]:
                    break
    owners, count = np.empty(len(runs), i32), 0
    for run in range(len(runs)):  # A parent comes before its child.
        if parents[run] == run:
            owners[count], parents[run], count = runs[run, 0], count, count + 1
        else:
            parents[run] = parents[parents[run]]
    for pair in range(found):
        ones[pair], twos[pair] = parents[ones[pair]], parents[twos[pair]]
        ones[found + pair], twos[found + pair] = twos[pair], ones[pair]
    firsts, others, _ = _tallied(ones[: 2 * found], twos[: 2 * found], count)
    return owners[:count], firsts, others


@kernel
def _enclosures(
    owners: np.ndarray, starts: np.ndarray, others: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """From the patches' owners and neighbours. From beside each region, walks try to get out without crossing it."""
    firsts, own_patches = _by_owner(owners + i32(2), np.arange(len(owners)).astype(i32), count + 2)
    graph, depths, walks = (owners, starts, others), _depths(starts, others), 0
    walk_of, visited, trapped = np.full(len(owners), -1), np.empty(len(owners), i32), np.zeros(count, np.int64)
    inner, outer, trapped_by = [i32(0)][:0], [i32(0)][:0], np.full(count, -1)
    for b in range(count):
        own, first_walk = own_patches[firsts[b + 2] : firsts[b + 3]], walks
        # A patch that is no deeper than all of b has a way out that stays shallower.
        shallowest = depths[own].min()
        for patch in own:
            for seed in others[starts[patch] : starts[patch + 1]]:
                if walk_of[seed] >= first_walk or depths[seed] <= shallowest:
                    continue
                visited[0], walk_of[seed], walks = seed, walks, walks + 1
                for place in range(_walk(graph, b, depths, shallowest, walk_of, first_walk, visited)):
                    a = owners[visited[place]]
                    if a >= 0 and _count_in(trapped, trapped_by, a, b) == firsts[a + 3] - firsts[a + 2]:
                        inner.append(a)
                        outer.append(i32(b))
    return _by_owner(np.array(inner), np.array(outer), count)


@lean_kernel
def _count_in(trapped: np.ndarray, trapped_by: np.ndarray, a: int, b: int) -> int:
    """How many of a's patches b has trapped, with one more."""
    if trapped_by[a] != b:
        trapped[a], trapped_by[a] = 0, b
    trapped[a] += 1
    return trapped[a]


@lean_kernel
def _walk(
    graph: tuple[np.ndarray, np.ndarray, np.ndarray],
    barred: int,
    depths: np.ndarray,
    shallowest: int,
    walk_of: np.ndarray,
    first_walk: int,
    visited: np.ndarray,
) -> int:
    """From the first of `visited`. Gives how many patches are trapped with it, or 0 if it gets out."""
    owners, starts, others = graph
    walk, found, done = walk_of[visited[0]], 1, 0
    while done < found:
        for step in others[starts[visited[done]] : starts[visited[done] + 1]]:
            if owners[step] != barred and walk_of[step] != walk:
                # An earlier walk that can be reached from here has got out.
                if depths[step] <= shallowest or walk_of[step] >= first_walk:
                    return 0
                visited[found], walk_of[step] = step, walk
                found += 1
        done += 1
    return found


@kernel
def _depths(starts: np.ndarray, others: np.ndarray) -> np.ndarray:
    """How many steps each patch is from the first."""
    depths, queue, found = np.full(len(starts) - 1, -1), np.zeros(len(starts) - 1, i32), 1
    depths[0] = 0
    for done in range(len(queue)):
        for step in others[starts[queue[done]] : starts[queue[done] + 1]]:
            if depths[step] < 0:
                depths[step], queue[found] = depths[queue[done]] + 1, step
                found += 1
    return depths
