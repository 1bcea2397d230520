"""A whole library as a folder of Parquet files, one a table, with a manifest of what its users added."""

from pathlib import Path

from duckdb import DuckDBPyConnection

from ..db.first_values import settle
from ..db.housekeeping import in_little_memory
from ..db.statements import scalar
from ..db.transactions import transaction
from ..errors import LibraryError
from ..format.additions import added_columns, first_columns
from ..format.layout import Layout
from ..format.schema import migrations
from ..storage.theirs import KEYS
from ..udfs.tables import TABLES
from .catalog import MANIFEST, describe
from .manifest import FILE_NAME, Column, Manifest
from .parquet import read_parquet, write_table


def write_tables(connection: DuckDBPyConnection, folder: Path, own_connections: int = 1) -> None:
    settle(connection)
    layout = Layout.of(connection)
    manifest = (
        Manifest.of_json(scalar(connection, f"FROM {MANIFEST}")) if layout.joined else describe(connection, layout)
    )

    def write() -> None:
        with transaction(connection):
            for each in manifest.tables:
                write_table(connection, each.table.sql, folder / each.file, in_order=True)
            for name in map(layout.name, layout.tables):  # Their order says nothing that their ids do not.
                write_table(connection, name, folder / f"{name}.parquet", in_order=False)

    in_little_memory(connection, write, own_connections)
    manifest.write(folder)


class Export:
    """Such a folder, of any format up to ours. `source` is what the user called it."""

    def __init__(self, connection: DuckDBPyConnection, folder: Path, source: Path) -> None:
        self._folder, self.source = folder, source
        self.layout = Layout.of(connection, self.rows("regionsql_library.parquet"))
        if self.layout.format_version > (newest := len(migrations())):
            raise LibraryError(
                f"{source} has format {self.layout.format_version}, and this regionsql merges formats up to {newest}: "
                "upgrade regionsql"
            )
        if self.layout.format_version > 1 or (folder / FILE_NAME).exists():
            self._file(FILE_NAME)
            self.manifest = Manifest.read(folder)
        else:
            self.manifest = self._infer_manifest(connection)

    def _file(self, name: str) -> Path:
        if Path(name).name != name or not (self._folder / name).is_file():
            raise LibraryError(f"{self.source} is not a regionsql export: it has no {name}")
        return self._folder / name

    def rows(self, file: str) -> str:
        return read_parquet(self._file(file))

    def stored(self, table: str) -> str:
        """SQL for one of our tables, by its usual name, as it was written."""
        return self.rows(f"{self.layout.name(table)}.parquet") if self.layout.has(table) else self.layout.table(table)

    def as_current(self, table: str, here: Layout) -> str:
        """A query for our columns of one of our tables, as the library `here` has and names them."""
        columns = (
            f'{self.value(table, name)} AS "{stored}"'
            for name, stored in zip(here.columns(table), here.stored_columns(table), strict=True)
        )
        # The value of a column that the export lacks may be drawn from any of its tables.
        tables = ", ".join(f"{name} AS NOT MATERIALIZED (FROM {self.stored(name)})" for name in first_columns())
        return f"WITH {tables} SELECT {', '.join(columns)} FROM {self.stored(table)} AS {table}"

    def value(self, table: str, column: str) -> str:
        """SQL for one of our columns, in a row that goes by its table's usual name."""
        is_later = column in added_columns() and table in TABLES
        return self.layout.column(column, table) if is_later else f'{table}."{column}"'

    def _infer_manifest(self, connection: DuckDBPyConnection) -> Manifest:
        """Version 0.1.0 wrote none, though its files hold the columns that users added."""
        manifest = Manifest()
        for table in self.layout.tables:
            rows = connection.sql(f"FROM {self.stored(table)}")
            manifest.added_columns[table] = [
                Column(name, str(kind), points_at=KEYS.get(name.lower()))
                for name, kind in zip(rows.columns, rows.types, strict=True)
                if name not in self.layout.columns(table) and table != "regionsql_library"
            ]
        return manifest
