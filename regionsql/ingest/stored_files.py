"""What the library already knows of each file."""

import os
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple

import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..db.statements import registered
from ..format.additions import added_columns
from ..format.layout import Layout
from ..storage.aside import former_path
from ..storage.blobs import is_blob
from ..storage.rows import FILE
from .entry import Content, Entry
from .files import Listing

_NAME = "parse_filename(path, true, 'system')"
# Whether a path's `stem` may be a listed one. DuckDB folds case as Python does only in ASCII.
_MAY_SHARE_A_STEM = f"lower({_NAME}) IN (SELECT _rq_stem FROM _rq_listed) OR strlen({_NAME}) != length({_NAME})"


def stem(path: str) -> str:
    """What an edit keeps of a file's name, though it is saved elsewhere and in another format."""
    return os.path.splitext(former_path(path).rpartition(os.sep)[2])[0].casefold()  # noqa: PTH122


class Stored(NamedTuple):
    """A file as the library has it."""

    file_size: int
    modified_ns: int | None
    content_hash: str
    mask_hash: str | None
    side_hash: str | None
    file_version: str | None
    missing: bool
    is_raster: bool
    # Its images lie among these, so they are found without a scan.
    first_id: int
    last_id: int
    band_files: tuple[str, ...] = ()

    @property
    def is_blob(self) -> bool:
        return is_blob(self.modified_ns)

    def content(self) -> Content:
        return self.content_hash, self.mask_hash, self.side_hash

    def at(self, path: str) -> Entry:
        """The file as it is stored, at another path."""
        return Entry(path, **{name: getattr(self, name) for name in FILE.names if name not in ("path", "missing")})

    def matches(self, entry: Entry) -> bool:
        """Whether the file is the same, judged without reading it."""
        if (self.mask_hash, self.side_hash) != (entry.mask_hash, entry.side_hash):
            return False
        if entry.is_blob:
            return self.content_hash == entry.content_hash
        if entry.virtual:
            return (self.file_size, self.file_version) == (entry.file_size, entry.file_version)
        return (self.file_size, self.modified_ns) == (entry.file_size, entry.modified_ns)


def stored_files(connection: DuckDBPyConnection, chosen: str = "true", parameters: object = None) -> dict[str, Stored]:
    """By path. `chosen` is a condition on `images`, which holds for all of a file's images or for none."""
    layout = Layout.of(connection)
    file = ", ".join(layout.column(name) if name in added_columns() else name for name in FILE.names)
    found = f"""SELECT {file}, tile_x IS NOT NULL, min(image_id), max(image_id),
        any_value({layout.column("band_files")}) FROM images
        WHERE {chosen} GROUP BY ALL ORDER BY min(image_id)"""
    rows = connection.execute(found, parameters).fetchall()
    return {row[0]: Stored._make((*row[1:-1], tuple(row[-1] or ()))) for row in rows}


def stored_near(connection: DuckDBPyConnection, listing: Listing) -> dict[str, Stored]:
    """The files that a listing may bear on, so that a small ingest does not read the whole of a large library.

    Those are all that it covers, and all that a listed file may be a copy, a move or an edit of: by its size, by its name,
    or since they are missing. And any stack may have a listed file among its bands.
    """
    sizes = [entry.file_size for entry in listing.entries.values()]
    stems = list(map(stem, listing.entries))
    listed = pa.table({"_rq_stem": pa.array(stems, pa.string()), "file_size": pa.array(sizes, pa.int64())})
    chosen = f"""starts_with(path, ?) OR missing OR file_size IN (SELECT file_size FROM _rq_listed)
        OR {_MAY_SHARE_A_STEM} OR {Layout.of(connection).column("band_files")} IS NOT NULL"""
    with registered(connection, "_rq_listed", listed):
        return stored_files(connection, chosen, [os.path.commonprefix(list(listing.roots))])  # noqa: RUF071


class StoredPaths(Collection[str]):
    """Every path in the library. They are read when one is first asked for."""

    def __init__(self, connection: DuckDBPyConnection) -> None:
        self._connection = connection

    @cached_property
    def _paths(self) -> dict[str, None]:
        return dict.fromkeys(self._connection.execute("SELECT path FROM images").fetchnumpy()["path"].tolist())

    def __contains__(self, path: object) -> bool:
        return path in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)
