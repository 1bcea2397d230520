"""What numba cannot say: the distances' inner loops as vectors, and a prefetch.

LLVM leaves loops of a dozen or two steps scalar. Spelling the vectors out also fixes the order of
the sums, so a pair gives the same bits whichever kernel asks.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 8
_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(_INT, LANES)


def _broadcast(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, LANES), ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(empty, value, _INT(0)), empty, _INTS([0] * LANES))


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    signature = ir.FunctionType(_FLOATS, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


@intrinsic
def cross_term(_: Any, a: Any, a_start: Any, a_stop: Any, b: Any, b_start: Any, b_stop: Any) -> Any:
    """S(X, Y) in float32. `a` and `b` are (l, u, v, share) arrays; the ranges pick one signature."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def columns(place: int) -> list[Any]:
            arrays = zip(signature.args[place], cgutils.unpack_tuple(builder, arguments[place]), strict=True)
            return [context.make_array(kind)(context, builder, array).data for kind, array in arrays]

        def multiply_add(x: Any, y: Any, z: Any) -> Any:
            return _call(builder, "llvm.fmuladd.v8f32", x, y, z)

        xs, ys, zero = columns(0), columns(3), _FLOATS([0.0] * LANES)
        _, x_start, x_stop, _, y_start, y_stop = arguments
        total, partial = cgutils.alloca_once_value(builder, zero), cgutils.alloca_once(builder, _FLOATS)
        with cgutils.for_range_slice(builder, y_start, y_stop, y_start.type(LANES)) as (block, _):
            left = _broadcast(builder, builder.trunc(builder.sub(y_stop, block), _INT))
            mask = builder.icmp_signed("<", _INTS(list(range(LANES))), left)
            places = [builder.bitcast(builder.gep(column, [block]), _FLOATS.as_pointer()) for column in ys]
            y = [_call(builder, "llvm.masked.load.v8f32.p0", place, _INT(4), mask, zero) for place in places]
            builder.store(zero, partial)
            with cgutils.for_range_slice(builder, x_start, x_stop, x_start.type(1)) as (i, _):
                x = [_broadcast(builder, builder.load(builder.gep(column, [i]))) for column in xs]
                squared = zero
                for axis in range(3):
                    difference = builder.fsub(y[axis], x[axis])
                    squared = multiply_add(difference, difference, squared)
                apart = _call(builder, "llvm.sqrt.v8f32", squared)
                builder.store(multiply_add(x[3], apart, builder.load(partial)), partial)
            builder.store(multiply_add(y[3], builder.load(partial), builder.load(total)), total)
        lanes = [builder.extract_element(builder.load(total), _INT(lane)) for lane in range(LANES)]
        while len(lanes) > 1:
            half = len(lanes) // 2
            lanes = [builder.fadd(lanes[lane], lanes[lane + half]) for lane in range(half)]
        return lanes[0]

    return types.float32(a, types.int64, types.int64, b, types.int64, types.int64), generate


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


def _sum_of_squares(builder: Any, vector: Any) -> Any:
    name, kind = f"llvm.vector.reduce.add.v{vector.type.count}i32", ir.FunctionType(_INT, [vector.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [builder.mul(vector, vector)])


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
    """From a row of bytes to LANES others at once. `appearance.py` lays out their table.

    Two axes go into each multiplication, in the form that LLVM turns into one instruction.
    """
    width, pairs = row.type.count, ir.VectorType(ir.IntType(16), 2 * LANES)
    doubled = ir.VectorType(_INT, 2 * LANES)
    packed = builder.bitcast(builder.trunc(row, ir.VectorType(ir.IntType(16), width)), ir.VectorType(_INT, width // 2))

    def load(index: int) -> Any:
        return builder.load(builder.gep(builder.bitcast(table, _INTS.as_pointer()), [_INT(index)]), align=4, typ=_INTS)

    total = builder.add(load(width // 2), _broadcast(builder, _sum_of_squares(builder, row)))
    for pair in range(width // 2):
        ours = builder.shuffle_vector(packed, packed, _INTS([pair] * LANES))
        products = builder.mul(*(builder.sext(builder.bitcast(each, pairs), doubled) for each in (ours, load(pair))))
        halves = (builder.shuffle_vector(products, products, _INTS(list(range(odd, 2 * LANES, 2)))) for odd in (0, 1))
        total = builder.add(total, builder.add(*halves))
    return _call(builder, "llvm.sqrt.v8f32", builder.sitofp(total, _FLOATS))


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

            def fold(vector: Any, combine: Any) -> Any:
                for half in (4, 2, 1):
                    turned = _INTS([lane ^ half for lane in range(LANES)])
                    vector = combine(vector, builder.shuffle_vector(vector, vector, turned))
                return builder.extract_element(vector, _INT(0))

            kinds, first = signature.args, arguments[1]
            looks, tables, scales = (cgutils.unpack_tuple(builder, arguments[place]) for place in (0, 3, 4))
            lowest = cgutils.alloca_once_value(builder, _FLOATS([1e30] * LANES))
            with cgutils.for_range_slice(builder, first, arguments[2], first.type(1)) as (node, _):
                costs = _FLOATS([0.0] * LANES)
                for cue, width in enumerate(widths):
                    row = _row(context, builder, kinds[0][cue], looks[cue], node, width)
                    apart = _lane_distances(builder, row, data(kinds[3][cue], tables[cue]))
                    costs = _call(builder, "llvm.fmuladd.v8f32", apart, _broadcast(builder, scales[cue]), costs)
                builder.store(least(costs, builder.load(lowest)), lowest)
                place = builder.gep(data(kinds[6], arguments[6]), [builder.sub(node, first)])
                builder.store(least(fold(costs, least), builder.load(place)), place)
            shares = builder.bitcast(data(kinds[5], arguments[5]), _FLOATS.as_pointer())
            return fold(builder.fmul(builder.load(lowest), builder.load(shares, align=4, typ=_FLOATS)), builder.fadd)

        return types.float32(looks, types.int64, types.int64, tables, scales, weights, partners), generate

    return partners_of
