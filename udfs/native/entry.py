"""The extension's two entry points, as LLVM IR."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from llvmlite import ir

from ..functions import Kernel
from .api import WORD, Api
from .names import DESCRIBE, INIT, NAME, PREFIX
from .table import TYPE_IDS, VERSION


def _logical_type(api: Api, kind: pa.DataType, made: list[Any]) -> Any:
    if pa.types.is_struct(kind):
        members = [_logical_type(api, field.type, made) for field in kind]
        made.append(api("create_struct_type", members, [field.name for field in kind], len(members)))
    elif pa.types.is_list(kind):
        made.append(api("create_list_type", _logical_type(api, kind.value_type, made)))
    else:
        made.append(api("create_logical_type", TYPE_IDS[str(kind)]))
    return made[-1]


def _register(api: Api, connection: Any, kernel: Kernel, callback: Any) -> Any:
    """Gives a word whose low byte is 0 for success."""
    function, made = api("create_scalar_function"), list[Any]()
    api("scalar_function_set_name", function, PREFIX + kernel.name)
    for kind in kernel.parameters:
        api("scalar_function_add_parameter", function, _logical_type(api, kind, made))
    api("scalar_function_set_return_type", function, _logical_type(api, kernel.returns, made))
    api("scalar_function_set_special_handling", function)  # The kernels see to NULLs themselves.
    api("scalar_function_set_function", function, callback)
    failed = api("register_scalar_function", connection, function)
    api("destroy_scalar_function", [function])
    for kind in made:
        api("destroy_logical_type", [kind])
    return failed


def _initialize(module: Any, callbacks: Mapping[Kernel, str]) -> Any:
    """What DuckDB calls for each database that loads the extension."""
    function = ir.Function(module, ir.FunctionType(ir.IntType(8), [WORD, WORD]), INIT)
    builder, byte = ir.IRBuilder(function.append_basic_block()), ir.IntType(8)
    api = Api(builder)

    def give_up_if(failed: Any) -> None:
        with builder.if_then(failed):
            builder.ret(byte(0))

    give_up_if(builder.icmp_unsigned("==", api.start(*function.args), WORD(0)))
    connection = api.word([0])
    failed = builder.trunc(api("connect", api.database(*function.args), connection), byte)
    give_up_if(builder.icmp_unsigned("!=", failed, byte(0)))
    for kernel, symbol in callbacks.items():
        callback = ir.Function(module, ir.FunctionType(ir.VoidType(), [WORD] * 3), symbol)
        failed = builder.or_(failed, builder.trunc(_register(api, api.read(connection, 0), kernel, callback), byte))
    api("disconnect", connection)
    builder.ret(builder.zext(builder.icmp_unsigned("==", failed, byte(0)), byte))
    return function


def _describe(module: Any, initialize: Any) -> None:
    """Fills in layout 1 of duckdb_extension_descriptor, by which a program links an extension into its DuckDB."""
    function = ir.Function(module, ir.FunctionType(ir.IntType(32), [WORD]), DESCRIBE)
    api = Api(ir.IRBuilder(function.append_basic_block()))
    layout, name, version, api_version, entry = 0, 3, 4, 5, 7
    for place, value in {layout: 1, name: NAME, version: "", api_version: VERSION, entry: initialize}.items():
        api.write(function.args[0], place, value)
    api.builder.ret(ir.IntType(32)(0))


def entry_points(callbacks: Mapping[Kernel, str]) -> str:
    """`callbacks` gives the symbol of each kernel's C function."""
    module = ir.Module(NAME)
    _describe(module, _initialize(module, callbacks))
    return str(module)
