"""One ingest, from its source to its report."""

import time
from contextlib import closing
from typing import Any

from duckdb import DuckDBPyConnection

from ..db.statements import scalar
from ..errors import ArgumentError
from ..udfs.settings import Settings
from ..work.clients import Scheduler
from ..work.progress import Progress
from ..work.runners import running
from .analyser import Analyser
from .blobs import is_table, read_blobs, streamed
from .datasets import open_datasets
from .jobs import Analysing
from .kept_cuts import KeptCuts
from .known_sources import known_sources
from .masks import Masks
from .pending import Ingest, Pending
from .pending_blobs import PendingBlobs, PendingRows
from .pending_files import PendingFiles
from .pending_urls import PendingUrls
from .report import Report
from .sources import listed
from .stored_files import Stored, stored_files
from .storing import Storing
from .surprises import warn_of_surprises
from .url_tables import UrlTable, names_urls, open_url_tables
from .writer import Writer


def ingest_source(
    connection: DuckDBPyConnection,
    source: Any,
    settings: Settings,
    *,
    masks: Masks | None,
    exclude: list[str] | None,
    image_column: str | None,
    stack: bool,
    rescan: bool,
    workers: int,
    scheduler: Scheduler,
    progress: Progress,
) -> Report:
    started, report, stored = time.monotonic(), Report(), dict[str, Stored]()
    last_id = scalar(connection, "SELECT coalesce(max(image_id), 0) FROM images")
    writer = Writer(connection, settings, stored, report, rescan)
    with writer.committing(), closing(progress), running(Analysing(settings), workers, scheduler) as runner:
        analyser = Analyser(runner, writer, KeptCuts(connection, stored, rescan), progress)
        ingest = Ingest(connection, masks, rescan, bool(scheduler), stored, writer, analyser, progress, report)
        pending = _pending(ingest, source, exclude, image_column, stack)
        Storing(ingest, pending).run()
    if masks:
        writer.take_back([path for path in masks.outbid if path not in stored and path not in report.errors])
    report.missing = len({*pending.absent, *writer.set_aside} & stored.keys())
    if report.succeeded:
        writer.keep_settings()
        pending.finish()
        warn_of_surprises(connection, writer.settings, last_id, report)
    if masks:
        masks.add_findings(report, stored_files(connection))
    report.seconds = time.monotonic() - started
    return report


def _pending(ingest: Ingest, source: Any, exclude: list[str] | None, image_column: str | None, stack: bool) -> Pending:
    if source is None:
        if stack or image_column is not None:
            raise ArgumentError("stack and image_column need a source")
        return PendingFiles(ingest, known_sources(ingest.connection, ingest.report), exclude, stack)
    if is_table(source):
        if stack:
            raise ArgumentError("stack joins files, not the blobs of a relation")
        rows = streamed(source)
        if names_urls(rows.schema, image_column):
            return PendingUrls(ingest, [UrlTable("the table", rows.read_all(), image_column)], exclude)
        return PendingBlobs(ingest, read_blobs(rows, image_column))
    paths = listed(source)
    if not stack and (tables := open_url_tables(paths, image_column)):
        return PendingUrls(ingest, tables, exclude)
    if not stack and (datasets := open_datasets(paths, image_column, ingest.report)):
        return PendingRows(ingest, datasets)
    return PendingFiles(ingest, paths, exclude, stack)
