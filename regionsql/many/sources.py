"""One attached library, read as a merge reads an export."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from duckdb import DuckDBPyConnection

from ..db.statements import identifier, scalar
from ..exchange.carry import recognized
from ..exchange.catalog import describe
from ..exchange.folder import Export
from ..format.joined import SPAN, attached_name
from ..opening.migrate import readable_format


@contextmanager
def using(connection: DuckDBPyConnection, catalog: str) -> Iterator[None]:
    before = scalar(connection, "SELECT current_database()")
    connection.execute(f"USE {catalog}")
    try:
        yield
    finally:
        connection.execute(f"USE {identifier(before)}")


class Source(Export):
    """Its manifest says of every column whether it holds ids."""

    def __init__(self, connection: DuckDBPyConnection, number: int, path: Path) -> None:
        self.number, self.source, self.offset = number, path, number * SPAN
        self.prefix = f"{attached_name(number)}.main."
        with using(connection, attached_name(number)):
            self.layout = readable_format(connection, str(path))
            self.manifest = describe(connection, self.layout)
        self._tables = {each.file: f"{attached_name(number)}.{each.table.sql}" for each in self.manifest.tables}
        for ours, added in self.manifest.added_columns.items():
            added[:] = [recognized(connection, self, ours, each, [], self.stored(ours))[0] for each in added]
        for table in self.manifest.tables:
            names, rows = [each.name for each in table.columns], self.rows(table.file)
            table.columns[:] = [
                recognized(connection, self, table.table, each, names, rows)[0] for each in table.columns
            ]

    def rows(self, file: str) -> str:
        return self._tables.get(file) or self.prefix + file.removesuffix(".parquet")
