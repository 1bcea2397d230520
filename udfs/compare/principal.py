"""Bounds on cosines, from a third of the vectors' bytes or less.

Unit vectors are turned to axes of falling importance. The head is kept in 8 bits, the next blocks in 4, and the tail not at all.
For each of those, a row also keeps the length of its error there. By Cauchy and Schwarz, the estimated cosine is then off by no
more than the sum of |the query's block| × |the error|.

The head's axes are the principal ones, and alone they bound the cosine with another region well. Words lie mostly off them. So the
other axes are those along which rows and words both vary most, as in LeanVec (Tepper and others, 2024). They are not at right
angles, so a query is turned by their duals. The words only decide how tight a bound is, and it holds for any query.
"""

from typing import NamedTuple

import numpy as np

from ..compiled import kernel, lean_kernel
from .lanes import byte_products, nibble_products, on_stack, prefetch

f32 = np.float32
# Each fills 64 bytes.
HEAD, BLOCK = 64, 128
# Narrower vectors are read as fast whole, and wider ones take too long to turn.
WIDTHS = range(2 * BLOCK, 2049)
# A query with less than this of its length past the head, as most regions, is bounded by the head alone. Past that, the head
# leaves so many real embeddings to be scored that the blocks cost less.
_OUTSIDE_HEAD = 0.45
# Sixteen levels cover a bell curve best when they lie about so many deviations apart.
_STEP = 0.35
_SAMPLE, _BATCH = 8192, 4096
# Queries are taken to stray from the given words by so much of those words' variance, in every direction.
_STRAY = 0.3
# What float32 may lose of a cosine, and of a squared length.
_ROUNDING = 2e-4
# Rows are estimated so many at a time, and asked for so many early.
_STRIDE, _AHEAD = 1024, 24
_stride_of_floats = on_stack(f32, _STRIDE)


class Turned(NamedTuple):
    """A row's place on axis i is about zeros[i] + steps[i] × its code, and a query's is taken on duals[i].

    `head` holds a code a byte, and `blocks` two. errors[j] × units[j] is, for each row, at least the length of: all that lies
    past the head, for j = 0; then the error in the head, in each block, and in the tail.
    """

    duals: np.ndarray
    zeros: np.ndarray
    steps: np.ndarray
    head: np.ndarray
    blocks: np.ndarray
    errors: np.ndarray
    units: np.ndarray


def turn(vectors: np.ndarray, squared: np.ndarray, words: np.ndarray) -> Turned:
    """`squared` holds the squares of their lengths, and some must be above 0. `words` are queries of the kind to expect."""

    def unit(rows: np.ndarray | slice) -> np.ndarray:
        return vectors[rows] / np.sqrt(squared[rows, None].clip(1), dtype=f32)

    given, blocks = np.flatnonzero(squared > 0), vectors.shape[1] // (2 * BLOCK)
    sample = unit(np.random.default_rng(0).choice(given, min(len(given), _SAMPLE), replace=False))
    axes, duals = _axes((sample.T @ sample).astype(float) / len(sample), words.astype(float))
    first, later, tail = np.split(sample @ axes, [HEAD, HEAD + blocks * BLOCK], axis=1)
    spans = np.ptp(first, axis=0) / 254, _STEP * later.std(axis=0)
    middles = (first.min(axis=0) + first.max(axis=0)) / 2, later.mean(axis=0) - 7.5 * spans[1], tail.mean(axis=0)
    zeros, steps = np.concatenate(middles), np.concatenate(spans).clip(1e-9)

    head, rest = np.empty((len(vectors), HEAD), np.int8), np.empty((len(vectors), blocks * BLOCK // 2), np.int8)
    errors = np.empty((len(vectors), blocks + 3), f32)
    for start in range(0, len(vectors), _BATCH):
        rows = slice(start, start + _BATCH)
        _encode(unit(rows) @ axes, zeros, steps, head[rows], rest[rows].view(np.uint16), errors[rows])
    units = errors[given].max(axis=0).clip(1e-9) / f32(254)
    return Turned(duals, zeros, steps, head, rest, np.ceil(errors / units).clip(0, 255).T.astype(np.uint8, "C"), units)


def _axes(moments: np.ndarray, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The axes as columns, and their duals as rows. Past the head, rows and words vary equally along each."""
    head, others = np.split(np.linalg.eigh(moments)[1][:, ::-1], [HEAD], axis=1)
    asked, directions = np.linalg.eigh((words @ others).T @ (words @ others))
    stretch = np.sqrt(asked / (asked.mean() or 1) + _STRAY)
    stretched, shrunk = others @ directions * stretch, others @ directions / stretch
    shared, turning = (each[..., ::-1] for each in np.linalg.eigh(stretched.T @ moments @ stretched))
    balance = shared.clip(1e-12) ** 0.25
    axes, duals = np.hstack([head, stretched @ turning / balance]), np.hstack([head, shrunk @ turning * balance])
    return axes.astype(f32), duals.T.astype(f32, "C")


@kernel
def _encode(
    places: np.ndarray, zeros: np.ndarray, steps: np.ndarray, head: np.ndarray, words: np.ndarray, errors: np.ndarray
) -> None:
    """Word w of a block holds its axes w, 32 + w, 64 + w and 96 + w, from the lowest bits up."""
    codes, squares = np.empty(len(steps), f32), np.empty(len(steps), f32)
    lowest, highest = np.zeros(len(steps), f32), np.full(len(steps), 15, f32)
    lowest[:HEAD], highest[:HEAD] = -127, 127
    for row in range(len(places)):
        own = places[row]
        for axis in range(len(steps)):
            codes[axis] = min(max(np.rint((own[axis] - zeros[axis]) / steps[axis]), lowest[axis]), highest[axis])
            squares[axis] = (own[axis] - zeros[axis] - steps[axis] * codes[axis]) ** 2
        for axis in range(HEAD):
            head[row, axis] = codes[axis]
        errors[row, 0], errors[row, 1] = _left_by(own[:HEAD]), np.sqrt(squares[:HEAD].sum())
        for axis in range(len(steps), len(own)):
            own[axis] -= zeros[axis]
        errors[row, -1] = _length(own[len(steps) :])
        for block in range(errors.shape[1] - 3):
            first = HEAD + block * BLOCK
            errors[row, 2 + block] = np.sqrt(squares[first : first + BLOCK].sum())
            for word in range(32):
                at = first + word
                words[row, 32 * block + word] = codes[at] + 16 * (
                    codes[at + 32] + 16 * (codes[at + 64] + 16 * codes[at + 96])
                )


@lean_kernel
def _length(places: np.ndarray) -> float:
    total = f32(0)
    for place in places:
        total += place * place
    return np.sqrt(total)


@lean_kernel
def _left_by(places: np.ndarray) -> float:
    """At least the length that a unit vector has off these axes."""
    return np.sqrt(max(1 - _length(places) ** 2, 0) + _ROUNDING)


class Query(NamedTuple):
    """A cosine is within slack + Σ lengths[j] × errors[j] of start + unit × Σ weights × codes, over as many axes as have weights."""

    weights: np.ndarray
    unit: float
    start: float
    lengths: np.ndarray
    slack: float


@kernel
def prepare(held: Turned, vector: np.ndarray, in_full: bool) -> Query:
    wanted = vector.astype(f32)
    wanted /= _length(wanted)
    places, lengths = np.empty(len(held.duals), f32), np.zeros(len(held.units), f32)
    _project(held.duals[:HEAD], wanted, places)
    lengths[1] = _length(places[:HEAD])
    if in_full or _left_by(places[:HEAD]) > _OUTSIDE_HEAD:
        _project(held.duals[HEAD:], wanted, places[HEAD:])
        for block in range(len(lengths) - 3):
            lengths[2 + block] = _length(places[HEAD + block * BLOCK :][:BLOCK])
        lengths[-1] = _length(places[len(held.steps) :])
    else:
        places = places[:HEAD]
        lengths[0] = _left_by(places)

    exact = places[: len(held.steps)] * held.steps[: len(places)]
    unit, start, slack = 1e-30, 0.0, _ROUNDING
    for axis in range(len(places)):
        start += places[axis] * held.zeros[axis]
    for weight in exact:
        unit = max(unit, abs(weight) / 32_000)
    weights = np.empty(len(exact), np.int16)
    for axis in range(len(exact)):
        weights[axis] = np.rint(exact[axis] / unit)
        slack += abs(exact[axis] - weights[axis] * unit) * (127 if axis < HEAD else 15)
    for block in range(len(lengths)):
        lengths[block] *= held.units[block]
    return Query(weights, unit, start, lengths, slack)


@lean_kernel
def _project(axes: np.ndarray, vector: np.ndarray, out: np.ndarray) -> None:
    for axis in range(len(axes)):
        total = f32(0)
        for place in range(len(vector)):
            total += axes[axis, place] * vector[place]
        out[axis] = total


@lean_kernel
def add_bounds(held: Turned, squared: np.ndarray, start: int, query: Query, weight: float, out: np.ndarray) -> None:
    """Add no more than weight × the cosine distance, for the rows from `start` on. The weight may be negative."""
    sums, blocks = _stride_of_floats(), (len(query.weights) - HEAD) // BLOCK
    per_unit, base = f32(-weight * query.unit), f32(weight * (1 - query.start) - abs(weight) * query.slack)
    for first in range(0, len(out), _STRIDE):
        part, row = out[first : first + _STRIDE], start + first
        for place in range(len(part)):
            prefetch(held.head, (row + place + _AHEAD) * HEAD)
            for block in range(blocks):
                prefetch(held.blocks, ((row + place + _AHEAD) * blocks + block) * 64)
            total = byte_products(held.head, row + place, query.weights)
            if blocks:
                total += nibble_products(held.blocks, row + place, query.weights[HEAD:], blocks)
            sums[place] = base + per_unit * f32(total)
        for block in range(len(query.lengths)):
            errors, factor = held.errors[block, row:], f32(abs(weight) * query.lengths[block])
            for place in range(len(part) if factor else 0):
                sums[place] -= factor * f32(errors[place])
        lengths = squared[row:]
        for place in range(len(part)):
            without = f32(2 * weight) if lengths[place] == 0 else f32(np.inf)
            part[place] += sums[place] if lengths[place] > 0 else without
