"""Putting the kernels on a database. They belong to it, so all its connections share them."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection
from duckdb.func import PythonUDFType

from ..errors import ArgumentError
from ..udfs.arrow import sql_type
from ..udfs.functions import KERNELS


@cache  # DuckDB crashes if a function that it holds is collected.
def _switched_off(call: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(call)
    def refuse(*_: object) -> None:
        raise ArgumentError("the functions that read images are off here")

    return refuse


def add_kernels(connection: DuckDBPyConnection, with_files: bool = True) -> None:
    for name, kernel in KERNELS.items():
        with suppress(duckdb.CatalogException, duckdb.NotImplementedException):  # Already there.
            connection.create_function(
                f"_rq_kernel_{name}",
                kernel.call if with_files or not kernel.reads_files else _switched_off(kernel.call),
                [duckdb.sqltype(sql_type(kind)) for kind in kernel.parameters],
                duckdb.sqltype(sql_type(kernel.returns)),
                type=PythonUDFType.ARROW,
            )
