"""A table that names its images by URL: a relation, a data frame, or a CSV, Parquet, JSON or text file."""

import os
from itertools import islice
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import ArgumentError, one_line
from ..udfs.files.addresses import public, scrubbed
from ..udfs.files.paths import is_url, is_virtual
from ..udfs.names import path_to_text
from ..wording import counted
from .datasets import OPTION, holds_files, is_text
from .files import resolve
from .text_tables import TEXT_SUFFIXES, read_text_table

_USUAL_NAMES = ("url", "image_url", "img_url", "image")
# A column is judged by so many of its first values.
_SAMPLE = 1000


def names_urls(schema: pa.Schema, image_column: str | None) -> bool:
    """Rather than holding the images."""
    if image_column is not None:
        return any(field.name == image_column and is_text(field.type) for field in schema)
    return not any(holds_files(field.type) for field in schema)


def _has_urls(column: pa.ChunkedArray) -> bool:
    if not is_text(column.type):
        return False
    values = [text for value in column.drop_null()[:_SAMPLE].to_pylist() if (text := value.strip())]
    return 2 * sum(map(is_url, values)) > len(values)


def _without_secrets(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    """A table may have further signed URLs, as of thumbnails, also in lists and structs."""

    def clean(value: object) -> object:
        if isinstance(value, dict):
            return {key: clean(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(clean, value))
        return scrubbed(value) if isinstance(value, str) else value

    if "string" not in str(column.type):
        return column
    if pa.types.is_string(column.type) and not pc.any(pc.match_substring(column, "://")).as_py():
        return column
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return pa.array(map(clean, column.to_pylist()), kind)


def _path_of(url: str) -> str:
    return path_to_text(resolve([url])[0]) if url.lower().startswith("file://") else public(url)


class UrlTable:
    def __init__(self, name: str, rows: pa.Table, image_column: str | None) -> None:
        self.name, self.warnings = name, list[str]()
        column = self._choose(rows, image_column)
        given = [(value or "").strip() for value in rows.column(column).to_pylist()]
        # By each file's path, its first row.
        self._first_rows: dict[str, int] = {}
        self.urls, alike = [], []
        for row, url in enumerate(given):
            if not is_url(url):
                continue
            if (first := self._first_rows.setdefault(_path_of(url), row)) == row:
                self.urls.append(url)
            elif url != given[first]:
                alike.append(row + 1)
        if others := [row for row, url in enumerate(given, 1) if not is_url(url)]:
            self.warnings.append(f"has no URL in {counted(len(others), 'row')}, first in row {others[0]:,}")
        if alike:
            self.warnings.append(
                f"has a URL in {counted(len(alike), 'row')}, first in row {alike[0]:,}, that differs from an earlier one "
                "only in what may be a secret, and is taken for the same file"
            )
        self._others = rows.remove_column(column)
        if (repeats := len(given) - len(others) - len(alike) - len(self.urls)) and self._others.num_columns:
            self.warnings.append(f"repeats a URL in {counted(repeats, 'row')}, and only its first row comes along")

    def _choose(self, rows: pa.Table, asked: str | None) -> int:
        names = rows.column_names
        columns = ", ".join(f"{scrubbed(field.name)} ({field.type})" for field in rows.schema)
        if asked is not None and asked not in names:
            raise ArgumentError(f"{self.name} has no column {asked!r}. Its columns are {columns}")
        found = [at for at, name in enumerate(names) if asked in (None, name) and _has_urls(rows.column(at))]
        if len(found) > 1 and len(usual := [at for at in found if names[at].lower() in _USUAL_NAMES]) == 1:
            found = usual
        if len(found) > 1:
            several = ", ".join(names[at] for at in found)
            raise ArgumentError(f"{self.name} has {len(found)} columns of URLs, {several}: choose one with {OPTION}")
        if not found:
            wanted = "a column of URLs, or a text column of names and a blob column"
            raise ArgumentError(f"ingest needs {wanted}, and {self.name} has {'no rows' if not rows else columns}")
        return found[0]

    def other_columns(self) -> tuple[list[list[str]], pa.Table]:
        """Each row's path, and those rows."""
        cleaned = pa.table(list(map(_without_secrets, self._others.columns)), self._others.column_names)
        return [[path] for path in self._first_rows], cleaned.take(list(self._first_rows.values()))


def _read_parquet_table(file: Path, image_column: str | None) -> pa.Table | None:
    """None for a data set that holds its images, or their local paths."""
    from pyarrow.parquet import ParquetFile

    with ParquetFile(file) as opened:
        if not names_urls(opened.schema_arrow, image_column):
            return None
        first = pa.Table.from_batches(islice(opened.iter_batches(_SAMPLE), 1), opened.schema_arrow)
        asked = (first.column(at) for at, name in enumerate(first.column_names) if image_column in (None, name))
        return opened.read() if any(map(_has_urls, asked)) else None


def open_url_tables(sources: list[str | os.PathLike[str]], image_column: str | None) -> list[UrlTable]:
    """None unless all the sources are such tables."""
    if not sources or not all(os.fspath(each).lower().endswith((*TEXT_SUFFIXES, ".parquet")) for each in sources):
        return []
    tables = []
    for path in dict.fromkeys(resolve(sources)):
        if is_virtual(path):
            raise ArgumentError(f"{path} is a table, which is read only from a local file or as a relation")
        file, name = Path(path), path_to_text(path)
        if not file.is_file():
            return []
        is_parquet = file.suffix.lower() == ".parquet"
        try:
            rows = _read_parquet_table(file, image_column) if is_parquet else read_text_table(file)
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            if is_parquet:  # It is then refused as a data set.
                return []
            raise ArgumentError(f"{name} cannot be read as a table: {scrubbed(one_line(error))}") from None
        if rows is None:
            return []
        tables.append(UrlTable(name, rows, image_column))
    return tables
