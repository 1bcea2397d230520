"""A DuckDB relation that takes the fast path each time that its rows are read.

A relation is lazy, and may become a view, so candidates chosen when it is made could go stale.
It stays the query as typed, and only the methods that fetch it whole plan it afresh.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from duckdb import DuckDBPyRelation

from ..index.unsuited import Unsuited

_FETCHERS = (
    "__arrow_c_stream__", "__len__", "__repr__", "__str__", "arrow", "df", "fetchall", "fetchdf", "fetchnumpy", "pl",
    "show", "to_arrow_reader", "to_arrow_table", "to_csv", "to_df", "to_dicts", "to_parquet",
)  # fmt: skip


def planned(
    relation: DuckDBPyRelation, read_fast: Callable[[Callable[[DuckDBPyRelation], Any]], Any]
) -> DuckDBPyRelation:
    """`read_fast` applies a reader to the rewritten relation, or raises Unsuited."""
    identity = id(relation)

    def fetcher(name: str) -> Callable[..., Any]:
        def fetch(self: DuckDBPyRelation, *arguments: Any, **options: Any) -> Any:
            def read(rows: DuckDBPyRelation) -> Any:
                return getattr(DuckDBPyRelation, name)(rows, *arguments, **options)

            if id(self) == identity:
                with suppress(Unsuited):
                    return read_fast(read)
            return read(self)

        return fetch

    methods = {name: fetcher(name) for name in _FETCHERS if hasattr(DuckDBPyRelation, name)}
    relation.__class__ = type(DuckDBPyRelation.__name__, (DuckDBPyRelation,), {"__slots__": (), **methods})
    return relation
