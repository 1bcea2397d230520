"""What numba cannot say: the distances' inner loops as vectors, a prefetch, and arrays on the stack.

LLVM leaves loops of a dozen or two steps scalar. Spelling the vectors out also fixes the order of
the sums, so a pair gives the same bits whichever kernel asks.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

LANES = 8
_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(_INT, LANES)
_WORDS = ir.VectorType(ir.IntType(16), 32)
# A region has at most so many shades, so they fill one vector.
SHADE_LANES = 16
_NO_SHADES = ir.VectorType(ir.FloatType(), SHADE_LANES)([0.0] * SHADE_LANES)


def _broadcast(builder: Any, value: Any, lanes: int = LANES) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, lanes), ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(empty, value, _INT(0)), empty, _places([0] * lanes))


def _places(lanes: list[int]) -> Any:
    return ir.VectorType(_INT, len(lanes))(lanes)


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    """One of LLVM's functions on vectors, which has the type of its last argument."""
    kind = arguments[-1].type
    signature = ir.FunctionType(kind, [argument.type for argument in arguments])
    full_name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}{'.p0' * name.startswith('masked')}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, full_name), arguments)


def _fold(builder: Any, vector: Any, combine: Any) -> Any:
    while (half := vector.type.count // 2) >= 1:
        low, high = (builder.shuffle_vector(vector, vector, _places([at + n for n in range(half)])) for at in (0, half))
        vector = combine(low, high)
    return builder.extract_element(vector, _INT(0))


def _pointers(context: Any, builder: Any, kinds: Any, arrays: Any) -> list[Any]:
    pairs = zip(kinds, cgutils.unpack_tuple(builder, arrays), strict=True)
    return [context.make_array(kind)(context, builder, array).data for kind, array in pairs]


@contextmanager
def _shade_blocks(builder: Any, columns: list[Any], start: Any, stop: Any) -> Iterator[list[Any]]:
    """A loop over a signature's (l, u, v, share) as vectors. Past its end they hold 0, and no memory is read."""
    with cgutils.for_range_slice(builder, start, stop, start.type(SHADE_LANES)) as (block, _):
        left = _broadcast(builder, builder.trunc(builder.sub(stop, block), _INT), SHADE_LANES)
        mask = builder.icmp_signed("<", _places(list(range(SHADE_LANES))), left)
        places = [builder.bitcast(builder.gep(column, [block]), _NO_SHADES.type.as_pointer()) for column in columns]
        yield [_call(builder, "masked.load", place, _INT(4), mask, _NO_SHADES) for place in places]


@intrinsic
def cross_term(_: Any, a: Any, a_start: Any, a_stop: Any, b: Any, b_start: Any, b_stop: Any) -> Any:
    """S(X, Y) in float32. `a` and `b` are (l, u, v, share) arrays; the ranges pick one signature."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        xs, ys = (_pointers(context, builder, signature.args[place], arguments[place]) for place in (0, 3))
        _, x_start, x_stop, _, y_start, y_stop = arguments
        total, partial = cgutils.alloca_once_value(builder, _NO_SHADES), cgutils.alloca_once(builder, _NO_SHADES.type)
        with _shade_blocks(builder, ys, y_start, y_stop) as y:
            builder.store(_NO_SHADES, partial)
            with cgutils.for_range_slice(builder, x_start, x_stop, x_start.type(1)) as (i, _):
                x = [_broadcast(builder, builder.load(builder.gep(column, [i])), SHADE_LANES) for column in xs]
                squared = _NO_SHADES
                for axis in range(3):
                    difference = builder.fsub(y[axis], x[axis])
                    squared = _call(builder, "fmuladd", difference, difference, squared)
                apart = _call(builder, "sqrt", squared)
                builder.store(_call(builder, "fmuladd", x[3], apart, builder.load(partial)), partial)
            builder.store(_call(builder, "fmuladd", y[3], builder.load(partial), builder.load(total)), total)
        return _fold(builder, builder.load(total), builder.fadd)

    return types.float32(a, types.int64, types.int64, b, types.int64, types.int64), generate


@intrinsic
def share_sums(_: Any, shades: Any, start: Any, stop: Any) -> Any:
    """The sum of a signature's shares, in which a negative one counts as 9; and 0 if all its numbers are finite, or NaN."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shares, spoilt = (cgutils.alloca_once_value(builder, _NO_SHADES) for _ in range(2))
        with _shade_blocks(
            builder, _pointers(context, builder, signature.args[0], arguments[0]), *arguments[1:]
        ) as block:
            is_sound, nine = builder.fcmp_ordered(">=", block[3], _NO_SHADES), _NO_SHADES.type([9.0] * SHADE_LANES)
            builder.store(builder.fadd(builder.load(shares), builder.select(is_sound, block[3], nine)), shares)
            builder.store(
                _call(builder, "fmuladd", reduce(builder.fadd, block), _NO_SHADES, builder.load(spoilt)), spoilt
            )
        sums = [_fold(builder, builder.load(each), builder.fadd) for each in (shares, spoilt)]
        return context.make_tuple(builder, signature.return_type, sums)

    return types.UniTuple(types.float32, 2)(shades, types.int64, types.int64), generate


@intrinsic
def unpack_shades(_: Any, packed: Any, start: Any, count: Any, units: Any, columns: Any) -> Any:
    """Write `count` rows of (l, u, v, share), times their `units`, into four columns that have room for whole vectors."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        rows, steps = (context.make_array(signature.args[at])(context, builder, arguments[at]).data for at in (0, 3))
        outs, (_, start, count, *_) = _pointers(context, builder, signature.args[4], arguments[4]), arguments
        kind, doubles = ir.VectorType(rows.type.pointee, 4 * SHADE_LANES), ir.VectorType(ir.DoubleType(), SHADE_LANES)
        is_float = isinstance(signature.args[0].dtype, types.Float)
        with cgutils.for_range_slice(builder, start.type(0), count, start.type(SHADE_LANES)) as (done, _):
            left = _broadcast(builder, builder.trunc(builder.sub(count, done), _INT), kind.count)
            mask = builder.icmp_signed("<", _places([lane // 4 for lane in range(kind.count)]), left)
            place = builder.gep(rows, [builder.mul(builder.add(start, done), start.type(4))])
            block = _call(builder, "masked.load", builder.bitcast(place, kind.as_pointer()), _INT(2), mask, kind(None))
            for axis, out in enumerate(outs):
                own = builder.shuffle_vector(block, block, _places([*range(axis, kind.count, 4)]))
                unit = _broadcast(builder, builder.load(builder.gep(steps, [_INT(axis)])), SHADE_LANES)
                values = builder.fmul((builder.fpext if is_float else builder.sitofp)(own, doubles), unit)
                target = builder.bitcast(builder.gep(out, [done]), _NO_SHADES.type.as_pointer())
                builder.store(builder.fptrunc(values, _NO_SHADES.type), target, align=4)

    return types.void(packed, types.int64, types.int64, units, columns), generate


def array_at(context: Any, builder: Any, kind: Any, address: Any, shape: list[Any]) -> Any:
    """A C-ordered array over memory that something else owns."""
    array, item = context.make_array(kind)(context, builder), context.get_data_type(kind.dtype)
    strides = [ir.IntType(64)(context.get_abi_sizeof(item))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    data = builder.bitcast(address, item.as_pointer())
    populate_array(array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None)
    return array._getvalue()


def on_stack(dtype: type, *shape: int) -> Any:
    """A function that gives the kernel which calls it an array of its own, with no allocation. It must not be returned."""
    kind = types.Array(from_dtype(np.dtype(dtype)), len(shape), "C")

    @intrinsic
    def make(_: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            room = cgutils.alloca_once(builder, context.get_data_type(kind.dtype), size=math.prod(shape))
            return array_at(context, builder, kind, room, list(map(ir.IntType(64), shape)))

        return kind(), generate

    return make


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to load an item of a C-ordered array, by its flat index. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place = builder.gep(context.make_array(signature.args[0])(context, builder, arguments[0]).data, [arguments[1]])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(place, cgutils.voidptr_t), _INT(0), _INT(3), _INT(1)])

    return types.void(array, types.int64), generate


def _row(context: Any, builder: Any, kind: Any, array: Any, index: Any, width: int) -> Any:
    """A row of small integers, as a vector of int32."""
    start = builder.gep(context.make_array(kind)(context, builder, array).data, [builder.mul(index, index.type(width))])
    stored = ir.VectorType(ir.IntType(kind.dtype.bitwidth), width)
    loaded = builder.load(builder.bitcast(start, stored.as_pointer()), align=1, typ=stored)
    return (builder.sext if kind.dtype.signed else builder.zext)(loaded, ir.VectorType(_INT, width))


def _sum(builder: Any, vector: Any) -> Any:
    name, kind = f"llvm.vector.reduce.add.v{vector.type.count}i32", ir.FunctionType(_INT, [vector.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [vector])


def _sum_of_squares(builder: Any, vector: Any) -> Any:
    return _sum(builder, builder.mul(vector, vector))


def _paired_products(builder: Any, a: Any, b: Any) -> Any:
    """Of two vectors of int16, summed two by two, in the form that LLVM turns into one instruction."""
    count = a.type.count
    products = builder.mul(*(builder.sext(each, ir.VectorType(_INT, count)) for each in (a, b)))
    return builder.add(
        *(builder.shuffle_vector(products, products, _places([*range(odd, count, 2)])) for odd in (0, 1))
    )


def _vector_at(builder: Any, data: Any, kind: Any, index: Any) -> Any:
    """The vector with that index, where they lie end to end."""
    return builder.load(builder.gep(builder.bitcast(data, kind.as_pointer()), [index]), align=1, typ=kind)


@intrinsic
def byte_products(_: Any, matrix: Any, row: Any, weights: Any) -> Any:
    """The dot product of a row of 64 signed bytes with int16 weights."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        codes, factors = (context.make_array(signature.args[at])(context, builder, arguments[at]).data for at in (0, 2))
        row, halves = arguments[1], []
        for half in map(row.type, (0, 1)):
            own = _vector_at(builder, codes, ir.VectorType(ir.IntType(8), 32), builder.add(builder.add(row, row), half))
            halves.append(
                _paired_products(builder, builder.sext(own, _WORDS), _vector_at(builder, factors, _WORDS, half))
            )
        return _sum(builder, builder.add(*halves))

    return types.int32(matrix, types.int64, weights), generate


@intrinsic
def nibble_products(_: Any, matrix: Any, row: Any, weights: Any, blocks: Any) -> Any:
    """The same for a row of `blocks` × 64 bytes that hold codes of 4 bits, as `principal.py` lays them out."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        codes, factors = (context.make_array(signature.args[at])(context, builder, arguments[at]).data for at in (0, 2))
        _, row, _, blocks = arguments
        total = cgutils.alloca_once_value(builder, ir.VectorType(_INT, 16)([0] * 16))
        with cgutils.for_range(builder, blocks) as loop:
            words = _vector_at(builder, codes, _WORDS, builder.add(builder.mul(row, blocks), loop.index))
            products = []
            for nibble in range(4):
                own = builder.and_(builder.lshr(words, _WORDS([4 * nibble] * 32)), _WORDS([15] * 32))
                place = builder.add(builder.mul(loop.index, row.type(4)), row.type(nibble))
                products.append(_paired_products(builder, own, _vector_at(builder, factors, _WORDS, place)))
            builder.store(builder.add(builder.load(total), reduce(builder.add, products)), total)
        return _sum(builder, builder.load(total))

    return types.int32(matrix, types.int64, weights, types.int64), generate


def squared_distance(width: int) -> Any:
    """Between row i of `a` and row j of `b`, which have `width` integers of 8 or 16 bits. It must fit 31 bits."""

    @intrinsic
    def squared(_: Any, a: Any, i: Any, b: Any, j: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            rows = (
                _row(context, builder, signature.args[at], arguments[at], arguments[at + 1], width) for at in (0, 2)
            )
            return _sum_of_squares(builder, builder.sub(*rows))

        return types.int32(a, types.int64, b, types.int64), generate

    return squared


def _lane_distances(builder: Any, row: Any, table: Any) -> Any:
    """From a row of bytes to LANES others at once. `appearance.py` lays out their table."""
    width, pairs = row.type.count, ir.VectorType(ir.IntType(16), 2 * LANES)
    packed = builder.bitcast(builder.trunc(row, ir.VectorType(ir.IntType(16), width)), ir.VectorType(_INT, width // 2))

    def load(index: int) -> Any:
        return builder.load(builder.gep(builder.bitcast(table, _INTS.as_pointer()), [_INT(index)]), align=4, typ=_INTS)

    total = builder.add(load(width // 2), _broadcast(builder, _sum_of_squares(builder, row)))
    for pair in range(width // 2):
        ours = builder.shuffle_vector(packed, packed, _INTS([pair] * LANES))
        products = _paired_products(builder, *(builder.bitcast(each, pairs) for each in (ours, load(pair))))
        total = builder.add(total, products)
    return _call(builder, "sqrt", builder.sitofp(total, _FLOATS))


def best_partners(widths: tuple[int, int]) -> Any:
    """Between the nodes start:stop, whose `looks` have these widths, and LANES others, given as `tables`.

    Lowers partners[i] to the least cost of node start + i. Gives the others' least costs, summed by `weights`.
    """

    @intrinsic
    def partners_of(
        _: Any, looks: Any, start: Any, stop: Any, tables: Any, scales: Any, weights: Any, partners: Any
    ) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            def data(kind: Any, array: Any) -> Any:
                return context.make_array(kind)(context, builder, array).data

            def least(a: Any, b: Any) -> Any:
                return builder.select(builder.fcmp_ordered("<", a, b), a, b)

            kinds, first = signature.args, arguments[1]
            looks, tables, scales = (cgutils.unpack_tuple(builder, arguments[place]) for place in (0, 3, 4))
            lowest = cgutils.alloca_once_value(builder, _FLOATS([1e30] * LANES))
            with cgutils.for_range_slice(builder, first, arguments[2], first.type(1)) as (node, _):
                costs = _FLOATS([0.0] * LANES)
                for cue, width in enumerate(widths):
                    row = _row(context, builder, kinds[0][cue], looks[cue], node, width)
                    apart = _lane_distances(builder, row, data(kinds[3][cue], tables[cue]))
                    costs = _call(builder, "fmuladd", apart, _broadcast(builder, scales[cue]), costs)
                builder.store(least(costs, builder.load(lowest)), lowest)
                place = builder.gep(data(kinds[6], arguments[6]), [builder.sub(node, first)])
                builder.store(least(_fold(builder, costs, least), builder.load(place)), place)
            shares = builder.bitcast(data(kinds[5], arguments[5]), _FLOATS.as_pointer())
            return _fold(
                builder, builder.fmul(builder.load(lowest), builder.load(shares, align=4, typ=_FLOATS)), builder.fadd
            )

        return types.float32(looks, types.int64, types.int64, tables, scales, weights, partners), generate

    return partners_of
