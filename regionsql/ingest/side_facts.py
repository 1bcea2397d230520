"""Reading the facts of stored photos anew, with no analysis: where their side files have changed, or they were never read."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..db.foreign_keys import foreign_keys_aside
from ..db.statements import literal, registered
from ..db.transactions import transaction
from ..errors import ImageError
from ..format.layout import Layout
from ..metadata.beside import Files, beside_in, fetched_in_order, other_parts
from ..metadata.side_names import SideFile, may_be_parted, side_files_of, split_name
from ..storage.new_rows import as_new, update
from ..storage.refusals import change_what_can
from ..udfs.arrow import IMAGE
from ..udfs.files.paths import is_url
from ..udfs.files.stores import CONNECTIONS
from ..udfs.files.virtual import VirtualFile
from ..udfs.values import Row, Source
from ..work.ahead import read_ahead
from ..work.progress import Progress
from .entry import Entry
from .fact_stamps import COLUMNS, NO_SIDE_FILES, digest, later_columns
from .files import Listing
from .report import Report

if TYPE_CHECKING:
    from ..metadata.reading import Read

# The threads wait for a disk or a network.
_THREADS, _BATCH_FILES = 8, 2000
# After a digest: a side file was damaged. It is read, and named, at each ingest until it is mended.
_DAMAGED = "!"
_SCHEMA = pa.schema([("image_id", pa.int64()), *(IMAGE[name] for name in COLUMNS)])


class Reading(NamedTuple):
    path: str
    read: "Read"
    # The digest of its side files, and the one that it had. That is None if it was never read.
    side_files: str
    before: str | None = None


def _digests(connection: DuckDBPyConnection, chosen: str) -> dict[str, str | None]:
    """By path, of the chosen files that were read with side files, or never."""
    stamp = Layout.of(connection).name("xmp_stamp")
    found = f"""SELECT DISTINCT path, split_part({stamp}, ' ', 1) AS _rq_digest FROM images
        WHERE _rq_digest IS DISTINCT FROM '{NO_SIDE_FILES}' AND {chosen}"""
    return dict(connection.execute(found).fetchall())


class SideFacts:
    """The side files of a listing's photos."""

    def __init__(self, listing: Listing) -> None:
        self._listing, self._beside = listing, listing.beside | _in_other_parts(listing)
        self._sides = side_files_of(listing.entries, self._beside)

    def suffixes(self) -> Counter[str]:
        """How many of each kind the listing has."""
        paths = {side.path for sides in self._sides.values() for side in sides}
        return Counter(split_name(path)[1] for path in paths if path in self._listing.beside)

    def store(self, connection: DuckDBPyConnection, report: Report, progress: Progress, kept: set[str]) -> None:
        """Call this once the files are stored. Those that the report has as unchanged are `kept`."""
        entries = self._listing.entries
        stored = _digests(
            connection, f"path BETWEEN {literal(min(entries, default=''))} AND {literal(max(entries, default=''))}"
        )
        listed = (path for path in self._sides.keys() | stored.keys() if path in entries and path not in report.errors)
        due = {path: now for path in listed if self._is_due(path, now := self._digest(path), stored)}
        if not due:
            return
        progress.begin(len(due), "files read for keywords")
        wanted = (self._beside[side.path] for path in due for side in self._sides.get(path, ()))
        files = self._beside | fetched_in_order(file for file in wanted if isinstance(file, VirtualFile))
        readings = list[Reading]()

        def read_one(path: str) -> "Read":
            return _read(entries[path].source, self._sides.get(path, ()), files)

        # In the listing's order, which is that of an archive.
        readers = CONNECTIONS if any(map(is_url, due)) else _THREADS
        for path, read in read_ahead(read_one, filter(due.__contains__, entries), readers):
            readings.append(Reading(path, read, due[path], stored.get(path, NO_SIDE_FILES)))
            progress.advance()
            if len(readings) == _BATCH_FILES or progress.done == len(due):
                store_readings(connection, readings, report, kept)
                readings = []

    def _is_due(self, path: str, now: str, stored: Mapping[str, str | None]) -> bool:
        """A side file that may lie out of this ingest's sight is not taken for removed."""
        before = stored.get(path, NO_SIDE_FILES)
        is_unsure = now == NO_SIDE_FILES and (path in self._listing.lone or may_be_parted(path))
        return before is None or (now != before and not is_unsure)

    def _digest(self, path: str) -> str:
        """Of whole paths, since a copy starts with its original's stamp, and its side file may differ in nothing else."""
        sides = [(side, kind.name, _version(self._beside[side])) for side, kind in self._sides.get(path, ())]
        return digest(sides, 8) if sides else NO_SIDE_FILES


def _in_other_parts(listing: Listing) -> Files:
    """So that the archives of a Takeout can be ingested one by one. A photo keeps its facts while a part cannot be read."""
    found = Files()
    with suppress(ImageError, OSError):
        for archive in other_parts(listing.entries):
            with suppress(ImageError, OSError):
                found |= beside_in(archive)
    return found


def _version(file: str | VirtualFile) -> object:
    if isinstance(file, VirtualFile):
        return file.size, file.checksum
    try:
        status = os.stat(file)  # noqa: PTH116
    except OSError:  # Reading it will tell why.
        return None
    return status.st_size, status.st_mtime_ns


def _read(source: Source, sides: Iterable[SideFile], files: Mapping[str, Source]) -> "Read":
    from ..metadata.reading import read_embedded, with_side_files

    return with_side_files(read_embedded(source), sides, files)


class BlobFacts:
    """For the unchanged blobs of a library from before these facts."""

    def __init__(self, connection: DuckDBPyConnection) -> None:
        self._connection, self._readings = connection, list[Reading]()
        self._unread = _digests(connection, "_rq_digest IS NULL")

    def look_at(self, entry: Entry) -> None:
        if entry.path in self._unread:
            self._readings.append(Reading(entry.path, _read(entry.source, (), {}), NO_SIDE_FILES))

    def store(self, report: Report) -> None:
        for start in range(0, len(self._readings), _BATCH_FILES):
            batch = self._readings[start : start + _BATCH_FILES]
            store_readings(self._connection, batch, report, {each.path for each in batch})


def store_readings(connection: DuckDBPyConnection, readings: list[Reading], report: Report, kept: set[str]) -> None:
    """A file that could not be read just now keeps what it has."""

    def store(some: list[Reading]) -> None:
        with transaction(connection):
            changed = _write(connection, {each.path: each for each in some})
        changed |= {each.path for each in some if each.before not in (None, each.side_files + _DAMAGED)}
        report.updated += len(changed & kept)
        report.unchanged -= len(changed & kept)

    for path, read, *_ in readings:
        for fault in read.faults:
            if fault not in report.warnings.get(path, ""):  # Its analysis may have told already.
                report.warn(path, fault)
    for reading, reason in change_what_can([each for each in readings if each.read.is_lasting], store):
        report.warn(reading.path, f"its keywords and other facts stay as they were, since {reason}")


def _write(connection: DuckDBPyConnection, readings: dict[str, Reading]) -> set[str]:
    """Gives the paths whose facts have changed."""
    layout, rows, changed = Layout.of(connection), list[Row](), set[str]()
    columns = ", ".join(f"{layout.name(name)} AS {name}" for name in _SCHEMA.names)
    with registered(connection, "_rq_read", pa.table({"path": pa.array(list(readings), pa.string())})):
        stored = connection.sql(f"SELECT path, {columns} FROM images SEMI JOIN _rq_read USING (path)").to_arrow_table()
    for old in stored.to_pylist():
        path, read, side_files, _ = readings[old["path"]]
        is_damaged = bool(read.faults) and side_files != NO_SIDE_FILES
        new = later_columns(old, read.facts, side_files + _DAMAGED * is_damaged)
        rows += [old | new] * (old | new != old)
        if any(new[name] != old[name] for name in COLUMNS if name != "xmp_stamp"):
            changed.add(path)
    if rows:
        with (
            foreign_keys_aside(connection) if changed else nullcontext(),
            as_new(connection, rows, _SCHEMA, layout) as new_rows,
        ):
            update(connection, "images", ["image_id"], new_rows)
    return changed
