"""A DuckDB relation that takes the fast path each time that its rows are read.

A relation is lazy, and may become a view, so candidates chosen when it is made could go stale.
It stays the query as typed, and only the methods that fetch it whole plan it afresh.
"""

from collections.abc import Callable
from typing import Any

from duckdb import DuckDBPyRelation

_FETCHERS = (
    "__arrow_c_stream__", "__len__", "__repr__", "__str__", "arrow", "df", "fetchall", "fetchdf", "fetchnumpy", "pl",
    "show", "to_arrow_reader", "to_arrow_table", "to_csv", "to_df", "to_dicts", "to_parquet",
)  # fmt: skip


def planned(relation: DuckDBPyRelation, fast: Callable[[], DuckDBPyRelation | None]) -> DuckDBPyRelation:
    """`fast` gives the rewritten relation, or None to read this one."""
    identity = id(relation)

    def fetcher(name: str) -> Callable[..., Any]:
        def fetch(self: DuckDBPyRelation, *arguments: Any, **options: Any) -> Any:
            chosen = fast() if id(self) == identity else None
            return getattr(DuckDBPyRelation, name)(self if chosen is None else chosen, *arguments, **options)

        return fetch

    methods = {name: fetcher(name) for name in _FETCHERS if hasattr(DuckDBPyRelation, name)}
    relation.__class__ = type(DuckDBPyRelation.__name__, (DuckDBPyRelation,), {"__slots__": (), **methods})
    return relation
