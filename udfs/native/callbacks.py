"""For each row kernel: the C function that DuckDB calls with a chunk. DuckDB has made every vector flat by then."""

from typing import Any

import numba
import numpy as np
import pyarrow as pa
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..causes import CAUSES
from ..columns import LONGEST_RESULT, TEXT_BYTES, Lists, Structs, Values
from ..compare.lanes import array_at
from ..compiled import FAST_MATH
from ..functions import Kernel
from .api import WORD, Api

_SPAN_BYTES = 16


def _array(dtype: Any, dimensions: int = 1, is_input: bool = True) -> Any:
    return types.Array(numba.from_dtype(np.dtype(dtype)), dimensions, "C", readonly=is_input)


def _column_type(kind: pa.DataType, is_input: bool = True) -> Any:
    """The type that numba gives to what `columns.from_arrow` makes."""
    valid, named = _array(np.uint64, 1, is_input), types.BaseTuple.from_types
    if pa.types.is_struct(kind):
        return named([valid, named([_column_type(field.type, is_input) for field in kind])], Structs)
    if pa.types.is_list(kind):
        return named([valid, _array(np.int64, 2, is_input), _column_type(kind.value_type, is_input)], Lists)
    data = _array(np.uint8, 2, is_input) if kind == pa.string() else _array(kind.to_pandas_dtype(), 1, is_input)
    return named([valid, data], Values)


def _column(context: Any, api: Api, kind: pa.DataType, numba_type: Any, vector: Any, count: Any) -> Any:
    builder = api.builder

    def array(place: int, address: Any, *shape: Any) -> Any:
        return array_at(context, builder, numba_type[place], builder.inttoptr(address, cgutils.voidptr_t), list(shape))

    bits = api("vector_get_validity", vector)
    words = builder.lshr(builder.add(count, WORD(63)), WORD(6))
    parts = [array(0, bits, builder.select(builder.icmp_unsigned("==", bits, WORD(0)), WORD(0), words))]
    if pa.types.is_struct(kind):
        fields = [
            _column(
                context, api, field.type, numba_type[1][place], api("struct_vector_get_child", vector, place), count
            )
            for place, field in enumerate(kind)
        ]
        parts.append(context.make_tuple(builder, numba_type[1], fields))
    elif pa.types.is_list(kind):
        items, size = api("list_vector_get_child", vector), api("list_vector_get_size", vector)
        parts.append(array(1, api("vector_get_data", vector), count, WORD(2)))
        parts.append(_column(context, api, kind.value_type, numba_type[2], items, size))
    else:
        parts.append(array(1, api("vector_get_data", vector), count, *[WORD(TEXT_BYTES)] * (kind == pa.string())))
    return context.make_tuple(builder, numba_type, parts)


def _make_room(api: Api, kind: pa.DataType, vector: Any, count: Any) -> None:
    """In a result: for NULLs, and for the items of its lists."""
    api("vector_ensure_validity_writable", vector)
    if pa.types.is_struct(kind):
        for place, field in enumerate(kind):
            _make_room(api, field.type, api("struct_vector_get_child", vector, place), count)
    elif pa.types.is_list(kind):
        room = api.builder.mul(count, WORD(LONGEST_RESULT))
        api("list_vector_reserve", vector, room)
        api("list_vector_set_size", vector, room)
        _make_room(api, kind.value_type, api("list_vector_get_child", vector), room)


def _trim(api: Api, kind: pa.DataType, vector: Any, count: Any) -> None:
    """End the items of a result's lists where the last row's do."""
    if pa.types.is_struct(kind):
        for place, field in enumerate(kind):
            _trim(api, field.type, api("struct_vector_get_child", vector, place), count)
    elif pa.types.is_list(kind):
        builder = api.builder
        with builder.if_then(builder.icmp_unsigned(">", count, WORD(0))):
            spans_end = builder.add(api("vector_get_data", vector), builder.mul(count, WORD(_SPAN_BYTES)))
            api("list_vector_set_size", vector, builder.add(api.read(spans_end, -2), api.read(spans_end, -1)))


@intrinsic
def _report(_: Any, info: Any, cause: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        api = Api(builder)
        for place, message in list(enumerate(CAUSES))[1:]:
            with builder.if_then(builder.icmp_signed("==", arguments[1], WORD(place)), likely=False):
                api("scalar_function_set_error", arguments[0], message)

    return types.void(types.int64, types.int64), generate


def callback(kernel: Kernel) -> Any:
    inputs = types.BaseTuple.from_types(list(map(_column_type, kernel.parameters)))
    call_type, call = types.Tuple([types.int64, inputs, _column_type(kernel.returns, False)]), kernel.row_kernel()

    @intrinsic
    def unpack(_: Any, chunk: Any, result: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            api, (chunk, result) = Api(builder), arguments
            count = api("data_chunk_get_size", chunk)
            columns = [
                _column(context, api, kind, inputs[place], api("data_chunk_get_vector", chunk, place), count)
                for place, kind in enumerate(kernel.parameters)
            ]
            _make_room(api, kernel.returns, result, count)
            out = _column(context, api, kernel.returns, call_type[2], result, count)
            return context.make_tuple(builder, call_type, [count, context.make_tuple(builder, inputs, columns), out])

        return call_type(types.int64, types.int64), generate

    @intrinsic
    def finish(_: Any, result: Any, count: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            _trim(Api(builder), kernel.returns, *arguments)

        return types.void(types.int64, types.int64), generate

    def run(info: int, chunk: int, result: int) -> None:
        count, arguments, out = unpack(chunk, result)
        cause = call(count, arguments, out)
        if cause:
            _report(info, cause)
        else:
            finish(result, count)

    return numba.cfunc(types.void(*[types.int64] * 3), _nrt=False, error_model="numpy", fastmath=FAST_MATH)(run)
