"""Adding other libraries, or their exports, to a library."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..db.errors import OpenInOtherMode
from ..db.interrupts import interruptible, uninterrupted
from ..db.statements import identifier, scalar
from ..db.transactions import transaction
from ..errors import ArgumentError, LibraryError
from ..format.additions import added_tables
from ..format.layout import Layout
from ..ingest.report import Report
from ..opening.files import open_library
from ..storage.copying import copy_images
from ..storage.models import recorded_model, unembedded
from ..storage.retiring import NO_BORDER, retire_errors
from ..storage.rows import FILE
from ..storage.settings import merged_settings, store_settings
from ..storage.theirs import KEYS
from ..wording import counted
from . import merged_objects
from .carry import carry
from .definitions import Definitions
from .folder import Export, write_tables
from .ids import PREFIX, SCHEMA, listed_ids, map_ids, renumbered
from .manifest import Column
from .other_cuts import keep_written, match_other_cuts


def merge(connection: DuckDBPyConnection, home: Path | None, sources: list[Path]) -> Report:
    """All the sources are added, or none is."""
    report, exports, maps = Report(), [], [SCHEMA.empty_table()]
    with ExitStack() as scratch:
        for source in sources:
            if home and source.exists() and source.samefile(home):
                raise ArgumentError(f"cannot merge {source} into itself")
            folder = source
            if not source.is_dir():
                made = tempfile.TemporaryDirectory(prefix=".regionsql-", dir=home and home.parent)
                _export(source, folder := Path(scratch.enter_context(made)))
            exports.append(Export(connection, folder, source))

        target = Definitions(connection, report.warnings)
        objects_before = scalar(connection, count_objects := f"SELECT count(*) FROM {target.layout.objects.rows}")
        with transaction(connection):
            for export in exports:  # DuckDB cannot alter a table whose rows the transaction has changed.
                target.add(export)
            for export in exports:
                maps.append(_merge_one(connection, export, target, report))
            # Stopping after the commit would leave the rows without their views, and lose the map of ids.
            scratch.enter_context(uninterrupted())
        target.finish()
    if recorded_model(connection, target.layout) and (count := unembedded(connection, target.layout)):
        report.warnings["not embedded"] = f"{counted(count, 'region')}: run embed, or the next ingest will"
    report.objects = scalar(connection, count_objects) - objects_before
    report.ids = pa.concat_tables(maps)
    return report


def _export(source: Path, folder: Path) -> None:
    """Through Parquet and not ATTACH, since DuckDB cannot attach a file that this process has open."""
    try:
        other = open_library(source, read_only=True)
    except OpenInOtherMode:
        other = duckdb.connect(source)  # This process has it open for writing. `open_library` would migrate it.
    with other, interruptible(other):
        write_tables(other, folder)


def _merge_one(connection: DuckDBPyConnection, export: Export, target: Definitions, report: Report) -> pa.Table:
    """Gives the map of its ids."""
    for table in target.layout.tables:
        if table != "regionsql_library":
            connection.execute(
                f"CREATE OR REPLACE TEMP VIEW {PREFIX}{table} AS {export.as_current(table, target.layout)}"
            )
    [(first_image, first_region)] = connection.execute(
        "SELECT next_image_id, next_region_id FROM regionsql_library"
    ).fetchall()
    _adopt_settings(connection, export.source)
    _refuse_other_model(connection, export.source, target.layout)
    solved = _add_errors(connection)
    _add(connection, export.source, target.layout, report)
    map_ids(connection)
    spares = match_other_cuts(connection)
    spare_objects = merged_objects.add_objects(connection, export.source, first_image)
    _add_later_tables(connection, target.layout, first_image)
    if export.manifest.added_columns.get("edges"):
        _add_other_edges(connection)
    carry(connection, export, target, {"images": first_image, "regions": first_region})
    merged_objects.keep_written_objects(connection, spare_objects)
    keep_written(connection, spares, report)
    retire_errors(connection, solved)
    return listed_ids(connection, export.source)


def _add_later_tables(connection: DuckDBPyConnection, layout: Layout, first_image: int) -> None:
    """What the target already records about an image or a path stays as it is."""
    for table, added in added_tables().items():
        if table in merged_objects.TABLES:
            continue
        stored = layout.name(table)
        columns = {identifier(name): Column(name, kind, points_at=KEYS.get(name)) for name, kind in added.types.items()}
        values = ", ".join(f"{renumbered(f'there.{name}', each)} AS {name}" for name, each in columns.items())
        if table == "region_tags":  # Those of both count, also on an image that was here already.
            connection.execute(
                f"""INSERT INTO {stored} (image_id, region_id, tag)
                SELECT coalesce(regions.image_id, new.image_id), region_id, new.tag
                FROM (SELECT {values} FROM {PREFIX}{table} there) new LEFT JOIN {layout.regions_and_objects.source} USING (region_id)
                EXCEPT SELECT image_id, region_id, tag FROM {stored}"""
            )
            continue
        if "image_id" in added.types:
            new = f"WHERE image_id IN (SELECT old_id FROM _rq_map_images WHERE new_id >= {first_image})"
        else:
            new = f"ANTI JOIN {stored} USING ({identifier(next(iter(added.types)))})"
        connection.execute(f"INSERT INTO {stored} BY NAME SELECT {values} FROM (FROM {PREFIX}{table} {new}) there")


def _refuse_other_model(connection: DuckDBPyConnection, source: Path, layout: Layout) -> None:
    both = (
        f"SELECT a.name, b.name FROM {layout.name('meaning_model')} a, {PREFIX}meaning_model b WHERE a.model != b.model"
    )
    for ours, theirs in connection.execute(both).fetchall():
        raise LibraryError(
            f"{source} is embedded by {theirs}, and this library by {ours}: embed one again, with --replace"
        )


def _adopt_settings(connection: DuckDBPyConnection, source: Path) -> None:
    if scalar(connection, f"SELECT EXISTS (FROM {PREFIX}images)"):
        store_settings(connection, merged_settings(connection, PREFIX, source))


def _add(connection: DuckDBPyConnection, source: Path, layout: Layout, report: Report) -> None:
    shared = connection.execute(
        f"""SELECT count(DISTINCT path), min(path) FILTER (a.content IS DISTINCT FROM b.content)
        FROM (SELECT DISTINCT path, [content_hash, mask_hash, side_hash] AS content FROM images) a
        JOIN (SELECT DISTINCT path, [content_hash, mask_hash, side_hash] AS content FROM {PREFIX}images) b USING (path)"""
    ).fetchall()
    [(unchanged, clash)] = shared
    if clash is not None:
        raise LibraryError(
            f"{source} holds another image at {clash}: ingest that file again in both, or rename it in one"
        )

    new = f"FROM {PREFIX}images ANTI JOIN images USING (path)"
    file = ", ".join(f"{layout.name(name)} AS {name}" for name in FILE.names)
    report.unchanged += unchanged
    report.added += scalar(connection, f"SELECT count(DISTINCT path) {new}")
    report.regions += copy_images(connection, f"SELECT image_id AS old_id, 0 AS place, {file} {new}", PREFIX)[1]


def _add_errors(connection: DuckDBPyConnection) -> list[str]:
    """Gives the paths that failed in one library only, and that have rows in either. Call this before images are added."""
    solved = connection.execute(
        f"""SELECT path FROM ingest_errors SEMI JOIN {PREFIX}images USING (path) ANTI JOIN images USING (path)
        UNION SELECT path FROM {PREFIX}ingest_errors ANTI JOIN ingest_errors USING (path)
        WHERE path IN (SELECT path FROM images UNION ALL SELECT path FROM {PREFIX}images)"""
    ).fetchall()
    connection.execute(
        f"""INSERT INTO ingest_errors BY NAME
        SELECT path, reason, stamp FROM {PREFIX}ingest_errors ANTI JOIN ingest_errors USING (path)"""
    )
    return [path for (path,) in solved]


def _add_other_edges(connection: DuckDBPyConnection) -> None:
    """Rows for the values on edges that are not here: those between tiles, until `stitch` runs, and those of other cuts."""
    connection.execute(
        f"""INSERT INTO edges BY NAME FROM (
            SELECT regions.image_id, a.new_id AS src, b.new_id AS dst, {NO_BORDER} AS border, e.distance, e.angle, e.peano_dist
            FROM {PREFIX}edges e JOIN _rq_map_regions a ON a.old_id = e.src JOIN _rq_map_regions b ON b.old_id = e.dst
            JOIN regions ON regions.region_id = a.new_id WHERE b.new_id IS NOT NULL
        ) ANTI JOIN edges USING (src, dst)"""
    )
