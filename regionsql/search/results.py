"""The rows that a search found."""

from collections import namedtuple
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyarrow as pa

if TYPE_CHECKING:
    from ..library import Library


class Results(Sequence[Any]):
    """A sequence of named tuples, best first. `sql` is a query that gives the same rows."""

    def __init__(self, library: "Library", table: pa.Table, sql: str) -> None:
        self._library, self._table, self.sql = library, table, sql

    @cached_property
    def _rows(self) -> list[Any]:
        row = namedtuple("Row", self.columns, rename=True)  # type: ignore[misc]
        return [row(*values) for values in zip(*(column.to_pylist() for column in self._table), strict=True)]

    def __len__(self) -> int:
        return self._table.num_rows

    def __getitem__(self, index: Any) -> Any:
        return self._rows[index]

    def __repr__(self) -> str:
        return "\n".join([f"{len(self)} results", *(f"  {row!r}" for row in self[:20])])

    @property
    def columns(self) -> list[str]:
        return self._table.column_names

    def fetchall(self) -> list[Any]:
        return list(self._rows)

    def to_arrow_table(self) -> pa.Table:
        return self._table

    def df(self) -> Any:
        """A pandas DataFrame."""
        return self._table.to_pandas()

    def pl(self) -> Any:
        """A Polars DataFrame."""
        import polars

        return polars.from_arrow(self._table)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._table.__arrow_c_stream__(requested_schema)
