"""The lines of YOLO files.

After the class come a box, a box and its keypoints, or a polygon. A confidence and a track's id may follow. Since one
line seldom tells which of these it holds, the lines of a set are judged together.
"""

import cmath
import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations, pairwise
from typing import NamedTuple

from .objects import Facts, Fault, Shape, box

# Tools let a shape reach a little past the frame. Far more than that is in pixels.
_MOST = 2
_SLACK = 0.02
# A few odd lines do not change what a set holds.
_NEARLY_ALL = 0.8
_SAMPLE = 200
_MANY_CORNERS = 7
# In radians: how much more than once a convex outline may turn, since its corners are rounded to pixels.
_WOBBLE = 0.3
# In sides of a box, from its centre: how far out its keypoints may lie. A model's do stray.
_KEYPOINT_REACH = 0.75
_LOOKS_LIKE_ONE = re.compile(r"^\s*\d[\d.]*(?:[ \t,;]+[-+\d.e]+){4}", re.IGNORECASE | re.MULTILINE)


class Line(NamedTuple):
    kind: float
    numbers: list[float]
    # Written with no decimal point, as a track's id is.
    ends_in_id: bool


class Form(NamedTuple):
    """What the lines of a set hold."""

    only_boxes: bool = False
    # Whether a last number of 1 is a track's id, or the bottom of the image.
    is_tracked: bool = False


def holds_objects(text: str) -> bool:
    return bool(_LOOKS_LIKE_ONE.search(text))


def read_line(words: list[str]) -> Line:
    try:
        kind, *numbers = map(float, words)
    except ValueError:
        raise Fault("must hold numbers with decimal points, parted by spaces") from None
    if len(numbers) < 4:
        raise Fault("must hold a class, and then a box or a polygon")
    return Line(kind, numbers, words[-1].isdecimal() and numbers[-1] > 0)


def form_of(lines: Sequence[Line], shapes: str | None, has_yaml: bool) -> Form | None:
    """None if they could as well be boxes with more columns as polygons. `shapes` is what the user or the YAML says."""
    if shapes == "boxes":
        return Form(only_boxes=True)
    paired = [line for line in lines if len(line.numbers) > 5 and len(line.numbers) % 2 == 0]
    # A polygon that reaches the bottom does so with more than one corner.
    is_tracked = _mostly(
        paired, lambda line: line.ends_in_id and (line.numbers[-1] > 1 or 1 not in line.numbers[1:-1:2])
    )
    has_ids = is_tracked and any(line.numbers[-1] > 1 for line in paired)
    length = max(counts := Counter(len(line.numbers) for line in lines), key=counts.__getitem__, default=4)
    if shapes == "polygons":
        return Form(is_tracked=is_tracked and (has_ids or length > 6))
    if length == 4 or not _mostly(lines, lambda line: abs(len(line.numbers) - length) <= 1):
        return Form(is_tracked=is_tracked)
    if length == 5:  # Some tools put an angle there.
        is_open = not _mostly(lines, lambda line: 0 <= line.numbers[-1] <= 1 or line.ends_in_id)
    elif length <= 7:  # Triangles are rare, and fit few other readings.
        is_open = _mostly(lines, _has_visibilities) or (
            not has_yaml and not has_ids and _mostly(lines, _starts_with_box)
        )
    else:
        some = lines[:: len(lines) // _SAMPLE + 1]
        may_be_poses = any(_mostly(some, partial(_may_be_pose, width)) for width in (2, 3))
        is_doubtful = not _mostly(some, _is_outline) or not (has_yaml or _are_plainly_traced(lines))
        is_open = (may_be_poses and is_doubtful) or _mostly(some, _has_visibilities)
    return None if is_open else Form(is_tracked=is_tracked)


def _mostly(lines: Sequence[Line], test: Callable[[Line], bool]) -> bool:
    return bool(lines) and sum(map(test, lines)) >= _NEARLY_ALL * len(lines)


def _starts_with_box(line: Line) -> bool:
    x, y, width, height = line.numbers[:4]
    return min(width, height) > 0 and max(abs(x - 0.5) + width / 2, abs(y - 0.5) + height / 2) <= 0.5 + _SLACK


def _has_visibilities(line: Line) -> bool:
    """Each keypoint ends in 0, 1 or 2."""
    flags = line.numbers[6::3]
    return set(flags) <= {0, 1, 2} and (2 in flags[:-1] or (len(line.numbers) % 3 == 1 and _may_be_pose(3, line)))


def _may_be_pose(width: int, line: Line) -> bool:
    """Whether keypoints of `width` numbers each follow a box, and lie in it."""
    x, y, across, down, *rest = line.numbers
    rest = rest[: len(rest) // width * width]
    if not rest or not _starts_with_box(line) or _is_oriented_box(line.numbers):
        return False
    placed = [point for point in zip(rest[::width], rest[1::width], strict=True) if max(point) > 0]
    inside = [max(abs(px - x) / across, abs(py - y) / down) <= _KEYPOINT_REACH for px, py in placed]
    return sum(inside) >= _NEARLY_ALL * len(inside)


def _is_outline(line: Line) -> bool:
    """Read as a polygon, a pose is a tangle, or it leaps to the centre and the size of its box, and back."""
    corners = list(map(complex, line.numbers[::2], line.numbers[1::2]))
    steps = [abs(end - start) for start, end in pairwise([*corners, corners[0]])]
    return max(*steps[:2], steps[-1]) <= 1.5 * max(steps[2:-1]) and not _crosses_itself(corners)


def _are_plainly_traced(lines: Sequence[Line]) -> bool:
    """Several things seldom take equally many corners. And a pose starts amid its keypoints, so it has a dent."""
    return len(lines) <= 2 and all(len(line.numbers) >= 2 * _MANY_CORNERS and _is_convex(line) for line in lines)


def _is_convex(line: Line) -> bool:
    corners = list(map(complex, line.numbers[::2], line.numbers[1::2]))
    steps = [end - start for start, end in pairwise([*corners, corners[0]]) if end != start]
    turns = [cmath.phase(after / before) for before, after in pairwise([*steps, *steps[:1]])]
    return sum(map(abs, turns)) < math.tau + _WOBBLE


def _crosses_itself(corners: list[complex]) -> bool:
    def parts(start: complex, end: complex, points: tuple[complex, complex]) -> bool:
        """Whether the points lie on opposite sides of that edge."""
        return math.prod(((point - start) * (end - start).conjugate()).imag for point in points) < -1e-12

    edges = combinations(pairwise([*corners, corners[0]]), 2)
    return any(parts(*one, other) and parts(*other, one) for one, other in edges)


def _is_oriented_box(numbers: list[float]) -> bool:
    """In fractions it is a parallelogram, whose diagonals share their middle."""
    return 8 <= len(numbers) <= 10 and all(
        math.isclose(numbers[axis] + numbers[axis + 4], numbers[axis + 2] + numbers[axis + 6], abs_tol=_SLACK / 4)
        for axis in (0, 1)
    )


def shape_of(number: int, line: Line, form: Form, names: Sequence[str] | None) -> Shape:
    kind, numbers = line.kind, line.numbers
    if not kind.is_integer() or kind < 0 or (names and kind >= len(names)):
        raise Fault(f"is of class {kind:g}, which is not " + (f"among the {len(names)} names" if names else "a class"))
    if line.ends_in_id and len(numbers) > 4 and (form.is_tracked or numbers[-1] > 1):
        numbers = numbers[:-1]
    used = 4 if form.only_boxes else len(numbers) // 2 * 2
    facts = Facts(score=numbers[-1] if len(numbers) == used + 1 else None, category_id=int(kind))
    numbers = numbers[:used]
    if not all(abs(each) <= _MOST for each in numbers):
        raise Fault("must give its box or its polygon in fractions of the image")
    if len(numbers) == 4:
        x, y, width, height = numbers
        if min(width, height) < 0:
            raise Fault("has a box of negative size")
        corner_and_size = [x - width / 2, y - height / 2, width, height]
        numbers, facts = box(*corner_and_size), facts._replace(box=corner_and_size, is_only_box=True)
    return Shape(number, (names[int(kind)] if names else "") or str(int(kind)), "fractions", [numbers], facts)
