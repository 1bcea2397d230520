"""Tables of URLs as a source."""

from .dataset_rows import store_reported
from .pending import Ingest
from .pending_files import PendingFiles
from .url_tables import UrlTable


class PendingUrls(PendingFiles):
    stand_alone = True

    def __init__(self, ingest: Ingest, tables: list[UrlTable], exclude: list[str] | None) -> None:
        super().__init__(ingest, [url for table in tables for url in table.urls], exclude, stack=False)
        self._tables = tables
        for table in tables:
            for warning in table.warnings:
                self._report.warn(table.name, warning)

    def finish(self) -> None:
        super().finish()
        for table in self._tables:
            paths, rows = table.other_columns()
            if rows.num_columns:
                store_reported(self._connection, paths, rows, table.name, self._report)
