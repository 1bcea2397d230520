"""The rows that a search found."""

from collections import namedtuple
from collections.abc import Callable, Sequence
from functools import cached_property
from keyword import iskeyword
from typing import TYPE_CHECKING, Any

import duckdb
import pyarrow as pa

from ..errors import ArgumentError

if TYPE_CHECKING:
    from PIL.Image import Image


class Results(Sequence[Any]):
    """A sequence of named tuples, best first.

    `sql` is a query that gives the same rows, and `route` says how they were found. `unembedded` counts the regions that a
    search by meaning left out.
    """

    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        table: pa.Table,
        sql: str,
        route: str,
        by_cue: Callable[[], list[dict[str, float]]] | None = None,
        unembedded: int = 0,
    ) -> None:
        self._connection, self._table, self._by_cue = connection, table, by_cue
        self.sql, self.route, self.unembedded = sql, route, unembedded

    @cached_property
    def _rows(self) -> list[Any]:
        row = namedtuple("Row", [name + "_" * iskeyword(name) for name in self.columns], rename=True)  # type: ignore[misc]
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

    def by_cue(self) -> list[dict[str, float]]:
        """For each row: what each cue adds to its distance. The library must be open."""
        if self._by_cue is None:
            raise ArgumentError("only the results of similar_regions and similar_images split by cue")
        return self._by_cue()

    def to_arrow_table(self) -> pa.Table:
        return self._table

    def df(self) -> Any:
        """A pandas DataFrame."""
        return self._table.to_pandas()

    def pl(self) -> Any:
        """A Polars DataFrame."""
        import polars

        return polars.from_arrow(self._table)

    def sheet(self, columns: int = 5) -> "Image":
        """A contact sheet as a Pillow image, with the matches outlined, and zoomed to each object. The library must be open."""
        from ..draw.sheet import Section, contact_sheet

        if len(self) and not self._pictured():
            raise ArgumentError("a sheet needs a region_id or an image_id in the results")
        return contact_sheet(self._connection, [Section("", self._pictured())], columns)

    def _pictured(self) -> list[dict[str, Any]]:
        from ..draw.sheet import COLUMNS

        places = {name.lower(): place for place, name in enumerate(self.columns) if name.lower() in COLUMNS}
        rows = ({name: row[place] for name, place in places.items()} for row in self)
        return [row for row in rows if row.get("region_id") or row.get("region_ids") or row.get("image_id")]

    def _repr_html_(self) -> str | None:
        from ..draw.sheet import html_sheet

        try:
            return html_sheet(self._connection, self._pictured()) if self._pictured() else None
        except (duckdb.Error, ArgumentError):  # The library is closed, or the rows are gone: plain text serves.
            return None

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._table.__arrow_c_stream__(requested_schema)
