"""The boundary to DuckDB: calls of the functions in `table.py`, as LLVM IR.

Each argument and result that we use is a pointer or an integer, so every one travels as a 64-bit word.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from .table import PLACES, TABLE, VERSION

WORD = ir.IntType(64)
# The places in the struct duckdb_extension_access.
_GET_DATABASE, _GET_API = 1, 2


class Api:
    """Writes calls with a builder. An argument is a word, a number, a text, or a list of those to pass by pointer."""

    def __init__(self, builder: Any) -> None:
        self.builder = builder
        if not (table := builder.module.globals.get(TABLE)):
            table = ir.GlobalVariable(builder.module, ir.ArrayType(WORD, max(PLACES.values()) + 1), TABLE)
            table.initializer, table.linkage = table.value_type(None), "weak"  # Every module's is then the same one.
        self._table = builder.ptrtoint(table, WORD)

    def __call__(self, name: str, *arguments: Any) -> Any:
        return self._call(self.read(self._table, PLACES[name]), arguments)

    def start(self, info: Any, access: Any) -> Any:
        """Copy the table, which DuckDB frees after the load. Gives 0 if it has none of our version.

        A linked extension is offered no table: whoever links it has filled in ours.
        """
        builder, get_api = self.builder, self.read(access, _GET_API)
        with builder.if_then(builder.icmp_unsigned("!=", get_api, WORD(0))):
            theirs = self._call(get_api, [info, VERSION])
            with builder.if_then(builder.icmp_unsigned("!=", theirs, WORD(0))):
                for place in PLACES.values():
                    self.write(self._table, place, self.read(theirs, place))
        return self.read(self._table, PLACES["connect"])

    def database(self, info: Any, access: Any) -> Any:
        return self.read(self._call(self.read(access, _GET_DATABASE), [info]), 0)

    def read(self, address: Any, place: int) -> Any:
        return self.builder.load(self._word_at(address, place))

    def write(self, address: Any, place: int, value: Any) -> None:
        self.builder.store(self.word(value), self._word_at(address, place))

    def word(self, value: Any) -> Any:
        builder = self.builder
        if isinstance(value, int):
            return WORD(value)
        if isinstance(value, str):
            text = cgutils.make_bytearray(value.encode() + b"\0")
            return builder.ptrtoint(
                cgutils.global_constant(builder.module, builder.module.get_unique_name("text"), text), WORD
            )
        if isinstance(value, list):
            address = builder.ptrtoint(cgutils.alloca_once(builder, WORD, size=len(value)), WORD)
            for place, each in enumerate(value):
                self.write(address, place, each)
            return address
        return builder.ptrtoint(value, WORD) if isinstance(value, ir.Function) else value

    def _word_at(self, address: Any, place: int) -> Any:
        return self.builder.gep(self.builder.inttoptr(address, WORD.as_pointer()), [WORD(place)])

    def _call(self, function: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(WORD, [WORD] * len(arguments))
        return self.builder.call(self.builder.inttoptr(function, kind.as_pointer()), list(map(self.word, arguments)))
