"""The row kernels of whole images."""

import numpy as np

from ..causes import BAD_LOOK, BAD_NODES, BAD_WEIGHTS, SOUND
from ..columns import Lists, Structs, Values
from ..compare.assignment import FREE
from ..compare.graph import distance, match, node_distance
from ..compare.lanes import on_stack
from ..compiled import lean_kernel
from ..values import MAX_NODES, SHARE_TOLERANCE, SKETCH_SIZE, TURNLESS_CUES, Graphs
from .nulls import all_valid, full_span, is_valid, set_null, span

# Two graphs, and the weights of colour, texture and layout.
Arguments = tuple[Structs, Structs, Values, Values, Values]

# What `_read` gives for a value that is NULL, or has a NULL part.
_NULL = -1
_colors, _textures = on_stack(np.uint8, 1, SKETCH_SIZE), on_stack(np.uint8, 1, TURNLESS_CUES)
_node_colors, _node_textures = on_stack(np.uint8, MAX_NODES, SKETCH_SIZE), on_stack(np.uint8, MAX_NODES, TURNLESS_CUES)
_numbers, _offsets = on_stack(np.float32, MAX_NODES), on_stack(np.int64, 2)
_costs, _partners = on_stack(np.float64, MAX_NODES, MAX_NODES), on_stack(np.int64, MAX_NODES)


@lean_kernel
def _copy_look(lists: Lists, row: int, target: np.ndarray, place: int) -> bool:
    start = full_span(lists, row, target.shape[1]) if is_valid(lists.valid, row) else -1
    if start >= 0:
        source = lists.items.data[start:]
        for axis in range(target.shape[1]):
            target[place, axis] = source[axis]
    return start >= 0


@lean_kernel
def _read(graphs: Structs, row: int, into: Graphs) -> int:
    """Check one value, and copy it into arrays that hold nothing else."""
    color, texture, nodes = graphs.fields
    _, weights, xs, ys, node_colors, node_textures = nodes.items.fields
    if not is_valid(graphs.valid, row):
        return _NULL
    start, stop = span(nodes, row, len(weights.data)) if is_valid(nodes.valid, row) else (0, 0)
    if is_valid(nodes.valid, row) and not 1 <= stop - start <= MAX_NODES:
        return BAD_NODES
    is_whole = all_valid(nodes.items.valid, start, stop)
    is_whole &= _copy_look(color, row, into.color, 0) or not is_valid(color.valid, row)
    is_whole &= _copy_look(texture, row, into.texture, 0) or not is_valid(texture.valid, row)
    total = 0.0
    for node in range(start, stop):
        place = node - start
        is_whole &= _copy_look(node_colors, node, into.node_color, place)
        is_whole &= _copy_look(node_textures, node, into.node_texture, place)
        into.weights[place], into.x[place], into.y[place] = weights.data[node], xs.data[node], ys.data[node]
        is_placed = is_valid(weights.valid, node) and is_valid(xs.valid, node) and is_valid(ys.valid, node)
        is_sound = is_placed and weights.data[node] >= 0 and np.isfinite(xs.data[node] + ys.data[node])
        total += weights.data[node] if is_sound else np.inf
    into.offsets[0], into.offsets[1] = 0, stop - start
    if not is_whole:
        return BAD_LOOK
    if stop > start and not abs(total - 1) <= SHARE_TOLERANCE:
        return BAD_WEIGHTS
    return SOUND if stop > start and is_valid(color.valid, row) and is_valid(texture.valid, row) else _NULL


@lean_kernel
def _read_call(arguments: Arguments, row: int, a: Graphs, b: Graphs) -> int:
    left, right, color, texture, layout = arguments
    first, second = _read(left, row, a), _read(right, row, b)
    if first > SOUND or second > SOUND:
        return first if first > SOUND else second
    has_weights = is_valid(color.valid, row) and is_valid(texture.valid, row) and is_valid(layout.valid, row)
    return SOUND if first == SOUND and second == SOUND and has_weights else _NULL


@lean_kernel
def graph_dist(count: int, arguments: Arguments, out: Values) -> int:
    _, _, color, texture, layout = arguments
    a = Graphs(_colors(), _textures(), _offsets(), _numbers(), _numbers(), _numbers(), _node_colors(), _node_textures())
    b = Graphs(_colors(), _textures(), _offsets(), _numbers(), _numbers(), _numbers(), _node_colors(), _node_textures())
    costs = _costs()
    for row in range(count):
        state = _read_call(arguments, row, a, b)
        if state == SOUND:
            out.data[row] = distance(a, 0, b, 0, color.data[row], texture.data[row], layout.data[row], costs)
        elif state == _NULL:
            set_null(out, row)
        else:
            return state
    return SOUND


@lean_kernel
def _copy_label(graphs: Structs, row: int, node: int, out: Values, place: int) -> None:
    nodes = graphs.fields[2]
    labels, source = nodes.items.fields[0], nodes.spans[row, 0] + node
    out.data[place] = labels.data[source]
    if not is_valid(labels.valid, source):
        set_null(out, place)


@lean_kernel
def graph_match(count: int, arguments: Arguments, out: Structs) -> int:
    left, right, colors, textures, layouts = arguments
    a = Graphs(_colors(), _textures(), _offsets(), _numbers(), _numbers(), _numbers(), _node_colors(), _node_textures())
    b = Graphs(_colors(), _textures(), _offsets(), _numbers(), _numbers(), _numbers(), _node_colors(), _node_textures())
    (scores, pairs), costs, partners, filled = out.fields, _costs(), _partners(), 0
    a_labels, b_labels, distances = pairs.items.fields
    for row in range(count):
        state, first = _read_call(arguments, row, a, b), filled
        if state == SOUND:
            color, texture = colors.data[row], textures.data[row]
            scores.data[row] = match(a, b, color, texture, layouts.data[row], costs, partners)
            for node in range(a.offsets[1]):
                if partners[node] != FREE:
                    _copy_label(left, row, node, a_labels, filled)
                    _copy_label(right, row, partners[node], b_labels, filled)
                    distances.data[filled] = node_distance(a, node, b, partners[node], color, texture)
                    filled += 1
        elif state == _NULL:
            set_null(out, row)
            set_null(scores, row)
            set_null(pairs, row)
        else:
            return state
        pairs.spans[row, 0], pairs.spans[row, 1] = first, filled - first
    return SOUND
