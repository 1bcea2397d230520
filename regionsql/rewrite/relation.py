"""A DuckDB relation that takes the fast path each time that its rows are read.

A relation is lazy, and may become a view, so candidates chosen when it is made could go stale.
It stays the query as typed, and only the methods that fetch it whole plan it afresh.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from duckdb import DuckDBPyRelation

from ..index.unsuited import Unsuited

# Applies a reader to the rewritten relation, or raises Unsuited.
ReadFast = Callable[[Callable[[DuckDBPyRelation], Any]], Any]

_FETCHERS = (
    "__arrow_c_stream__", "__len__", "__repr__", "__str__", "arrow", "df", "fetchall", "fetchdf", "fetchnumpy", "pl",
    "show", "to_arrow_reader", "to_arrow_table", "to_csv", "to_df", "to_dicts", "to_parquet",
)  # fmt: skip

# A relation has no room for an attribute of ours.
_fast_readers: WeakKeyDictionary[DuckDBPyRelation, ReadFast] = WeakKeyDictionary()


class PlannedRelation(DuckDBPyRelation):
    """Its fetchers try the fast path first. What is derived from it, as by `limit`, is a plain relation again."""

    __slots__ = ()


def _fast_first(fetch_as_typed: Callable[..., Any]) -> Callable[..., Any]:
    def fetch(self: PlannedRelation, *arguments: Any, **options: Any) -> Any:
        with suppress(Unsuited):
            return _fast_readers[self](lambda rewritten: fetch_as_typed(rewritten, *arguments, **options))
        return fetch_as_typed(self, *arguments, **options)

    return fetch


for _name in filter(vars(DuckDBPyRelation).__contains__, _FETCHERS):
    setattr(PlannedRelation, _name, _fast_first(getattr(DuckDBPyRelation, _name)))


def planned(relation: DuckDBPyRelation, read_fast: ReadFast) -> PlannedRelation:
    """The very same object, as a PlannedRelation.

    Only DuckDB can construct a relation, and it would not take a wrapper in a join or by name in a query.
    """
    _fast_readers[relation] = read_fast
    relation.__class__ = PlannedRelation
    assert isinstance(relation, PlannedRelation)
    return relation
