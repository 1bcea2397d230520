"""Putting the kernels on a database. They belong to it, so all its connections share them."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from inspect import Parameter, Signature
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection
from duckdb.func import FunctionNullHandling, PythonUDFType

from ..errors import ArgumentError
from ..udfs.arrow import sql_type
from ..udfs.functions import KERNELS, ROW_KERNELS, Kernel


@cache  # DuckDB crashes if a function that it holds is collected.
def _callable(kernel: Kernel, is_off: bool) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        if is_off:
            raise ArgumentError("the functions that read images are off here")
        return kernel.on_arrow(*arguments)

    # DuckDB counts the parameters.
    parameters = [Parameter(f"p{n}", Parameter.POSITIONAL_ONLY) for n in range(len(kernel.parameters))]
    call.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    return call


def add_kernels(connection: DuckDBPyConnection, with_files: bool = True) -> None:
    """As Arrow functions."""
    for kernel in KERNELS:
        with suppress(duckdb.CatalogException, duckdb.NotImplementedException):  # Already there.
            connection.create_function(
                f"_rq_kernel_{kernel.name}",
                _callable(kernel, kernel.reads_files and not with_files),
                [connection.sqltype(sql_type(kind)) for kind in kernel.parameters],
                connection.sqltype(sql_type(kernel.returns)),
                type=PythonUDFType.ARROW,
                null_handling=FunctionNullHandling.SPECIAL if kernel in ROW_KERNELS else FunctionNullHandling.DEFAULT,
            )
