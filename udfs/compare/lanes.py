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


def squared_bytes(width: int) -> Any:
    """The squared distance between row i of `a` and row j of `b`, which have `width` bytes, as one vector."""

    @intrinsic
    def squared(_: Any, a: Any, i: Any, b: Any, j: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            def row(place: int) -> Any:
                data = context.make_array(signature.args[place])(context, builder, arguments[place]).data
                start = builder.gep(data, [builder.mul(arguments[place + 1], arguments[1].type(width))])
                kind = ir.VectorType(ir.IntType(8), width)
                loaded = builder.load(builder.bitcast(start, kind.as_pointer()), align=1, typ=kind)
                return builder.zext(loaded, ir.VectorType(_INT, width))

            difference = builder.sub(row(0), row(2))
            total = ir.FunctionType(_INT, [difference.type])
            add = cgutils.get_or_insert_function(builder.module, total, f"llvm.vector.reduce.add.v{width}i32")
            return builder.call(add, [builder.mul(difference, difference)])

        return types.int32(a, types.int64, b, types.int64), generate

    return squared
