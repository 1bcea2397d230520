"""One attached library, read as a merge reads an export."""

from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from ..db.first_values import settle
from ..exchange.carry import recognized
from ..exchange.catalog import describe
from ..exchange.folder import Export
from ..format.joined import SPAN, attached_name
from ..opening.attaching import attach, detach, lock_again
from ..opening.migrate import readable_format


class Source(Export):
    """Its manifest says of every column whether it holds ids."""

    def __init__(self, number: int, path: Path) -> None:
        self.number, self.source, self.offset = number, path, number * SPAN
        self.prefix = f"{attached_name(number)}.main."
        try:
            # By itself, since DuckDB lists the catalogs of all attached files to answer about one.
            with duckdb.connect(config={"threads": 1}) as alone:
                attach(alone, path, attached_name(number))
                self._read_catalog(alone.execute(f"USE {attached_name(number)}"))
                settle(alone)  # A killed program may have left its log.
                detach(alone, path, attached_name(number))
        finally:
            lock_again([path])

    def _read_catalog(self, connection: DuckDBPyConnection) -> None:
        self.layout = readable_format(connection, str(self.source))
        self.manifest = describe(connection, self.layout)
        self._tables = {each.file: f"{attached_name(self.number)}.{each.table.sql}" for each in self.manifest.tables}
        for ours, added in self.manifest.added_columns.items():
            added[:] = [recognized(connection, self, ours, each, [], self.stored(ours))[0] for each in added]
        for table in self.manifest.tables:
            names, rows = [each.name for each in table.columns], self.rows(table.file)
            table.columns[:] = [
                recognized(connection, self, table.table, each, names, rows)[0] for each in table.columns
            ]

    def rows(self, file: str) -> str:
        return self._tables.get(file) or self.prefix + file.removesuffix(".parquet")
