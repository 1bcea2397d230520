"""Parquet files of images, as Hugging Face lays them out: structs of `bytes` and `path`, or lists of those."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..errors import ArgumentError, one_line
from ..pixels.dataset_images import Source, files_in, places_of
from ..udfs.files.addresses import public
from ..udfs.imaging.formats import SUFFIXES, looks_like_image
from ..udfs.names import path_to_text
from ..wording import counted
from .dataset_rows import store_reported
from .entry import Entry
from .files import resolve
from .report import Report

_ROWS = 16
_BY_URL = "nothing is downloaded for a set that holds images: ingest its URLs as a column of text"
OPTION = "--image-column (in Python, image_column=)"


class Dataset:
    """One file, and the column of it that is ingested."""

    def __init__(self, file: Path, image_column: str | None, report: Report) -> None:
        self._file, self.name, self._report = file, path_to_text(file), report
        # For each row that has been read, the names of its images.
        self._names: list[list[str]] = []
        try:
            self._schema = self._open().schema_arrow
            self._features = _features(self._schema)
            held = [field.name for field in self._schema if holds_files(field.type)]
            images = list(filter(self._holds_images, held))
        except (OSError, ValueError, pa.ArrowException) as error:
            raise ArgumentError(f"{self.name} cannot be read as Parquet: {one_line(error)}") from None
        self._column = self._choose(images, image_column)
        self._media = {self._column, *images, *(name for name in held if _holds_structs(self._schema.field(name).type))}
        # Each column's images have names of their own.
        is_usual = self._column == ("image" if "image" in images else next(iter(images), self._column))
        self._infix = "" if is_usual else f".{self._column}"

    def _open(self) -> "pa.parquet.ParquetFile":
        from pyarrow.parquet import ParquetFile

        return ParquetFile(self._file, pre_buffer=False)

    def _values(self, column: str) -> Iterator[Any]:
        for batch in self._open().iter_batches(_ROWS, columns=[column]):
            yield from batch.column(column).to_pylist()

    def _holds_images(self, column: str) -> bool:
        """Audio, video and documents have the same layout. Where the file does not say, the name or the values do."""
        if (kind := _innermost(self._features.get(column)).get("_type", "Value")) != "Value":
            return kind == "Image"
        files = (file for value in self._values(column) for _, file in files_in(value) if any(file))
        first = [file for _, file in zip(range(_ROWS), files, strict=False)]
        return column == "image" or any(
            looks_like_image(content[:32]) if content else Path(path or "").suffix.lower() in SUFFIXES
            for content, path in first
        )

    def _choose(self, images: list[str], asked: str | None) -> str:
        columns = f"Its columns are {', '.join(self._schema.names)}"
        if asked is not None:
            if self._schema.names.count(asked) != 1:
                raise ArgumentError(f"{self.name} has no column {asked!r}. {columns}")
            if not (holds_files(kind := self._schema.field(asked).type) or is_text(_item_type(kind))):
                raise ArgumentError(f"the column {asked} of {self.name} holds {kind}, and not images or their paths")
            return asked
        if not images:
            raise ArgumentError(f"{self.name} has no column of images. {columns}. Name one of paths with {OPTION}")
        if len(images) > 1:
            several = f"has {len(images)} columns of images, {', '.join(images)}"
            raise ArgumentError(f"{self.name} {several}: choose one with {OPTION}")
        return images[0]

    @property
    def source(self) -> Source:
        return Source(self.name, self._infix)

    @property
    def is_whole(self) -> bool:
        return self.name not in self._report.errors

    def entries(self) -> Iterator[Entry]:
        self._names = []
        try:
            for row, value in enumerate(self._values(self._column)):
                self._names.append([])
                for place, (content, path) in files_in(value):
                    # Their own names may be missing, and repeat from file to file.
                    name = f"{self.name}#{row}{self._infix}{place}" + (f"/{public(path)}" if path else "")
                    self._names[-1].append(name)
                    yield self._entry(name, content, path)
        except (OSError, ValueError, pa.ArrowException) as error:
            self._report.errors[self.name] = f"is damaged after {counted(len(self._names), 'row')}: {one_line(error)}"

    def _entry(self, name: str, content: bytes | None, path: str | None) -> Entry:
        if not content and not path:
            return Entry(name, 0, fault="has no image: its row holds neither bytes nor a path")
        if not content and path:
            places = places_of(path, self._file)
            if not (file := next(filter(os.path.isfile, places), None)):
                cause = _BY_URL if "://" in path else f"there is no file {path_to_text(places[0])}"
                return Entry(name, 0, fault=f"its row holds only a path, and {cause}")
            try:
                content = file.read_bytes()
            except OSError as error:
                return Entry(name, 0, fault=one_line(error))
        return Entry(name, len(content or b""), content_hash=hashlib.sha256(content or b"").hexdigest(), blob=content)

    def store_other_columns(self, connection: DuckDBPyConnection) -> None:
        """A class's number gains a column with its name."""
        names = [name for name in self._schema.names if name not in self._media]
        if not names or not any(self._names):
            return
        try:
            rows = self._open().read(names).select(names).slice(0, len(self._names))
        except (OSError, ValueError, KeyError, pa.ArrowException) as error:
            self._report.errors[self.name] = f"its other columns cannot be read: {one_line(error)}"
            return
        for place, name in enumerate(names):
            if pa.types.is_float16(rows[name].type):  # DuckDB has no such type.
                rows = rows.set_column(place, name, rows[name].cast(pa.float32()))
            classes = _innermost(self._features.get(name)).get("names")
            if isinstance(classes, list) and pa.types.is_integer(rows[name].type) and f"{name}_name" not in names:
                by_number = dict(enumerate(map(str, classes)))
                rows = rows.append_column(
                    f"{name}_name", pa.array(map(by_number.get, rows[name].to_pylist()), "string")
                )
        store_reported(connection, self._names, rows, self.name, self._report)


def _features(schema: pa.Schema) -> dict[str, Any]:
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        return dict(json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"])
    return {}


def _innermost(feature: Any) -> dict[str, Any]:
    """A list of features is written as a list of one, or as a dict with a `feature`."""
    if isinstance(feature, list) and feature:
        return _innermost(feature[0])
    return {} if not isinstance(feature, dict) else _innermost(feature["feature"]) if "feature" in feature else feature


def _item_type(kind: pa.DataType) -> pa.DataType:
    is_wrapped = hasattr(kind, "value_type")  # A list of any sort, or a dictionary.
    return _item_type(kind.value_type) if is_wrapped else kind


def is_text(kind: pa.DataType) -> bool:
    return "string" in str(kind) and not pa.types.is_nested(kind)


def _is_blob(kind: pa.DataType) -> bool:
    return "binary" in str(kind) and not pa.types.is_nested(kind)


def _holds_structs(kind: pa.DataType) -> bool:
    """A field that is NULL in every row may have lost its type, which DuckDB then writes as an integer."""
    if not pa.types.is_struct(kind := _item_type(kind)):
        return False
    fields = {field.name: field.type for field in kind}
    return "bytes" in fields and (_is_blob(fields["bytes"]) or is_text(fields.get("path", pa.null())))


def holds_files(kind: pa.DataType) -> bool:
    return _holds_structs(kind) or _is_blob(_item_type(kind))


def open_datasets(sources: list[str | os.PathLike[str]], image_column: str | None, report: Report) -> list[Dataset]:
    """None unless Parquet files are asked for by name."""
    if not any(Path(each).suffix.lower() == ".parquet" for each in sources):
        if image_column is not None:
            raise ArgumentError("image_column goes with Parquet files, tables of URLs or a relation")
        return []
    files = list(map(Path, dict.fromkeys(resolve(sources))))
    if other := next((file for file in files if file.suffix.lower() != ".parquet"), None):
        raise ArgumentError(f"ingest Parquet files apart from others, such as {path_to_text(other)}")
    return [Dataset(file, image_column, report) for file in files]


def store_other_columns(connection: DuckDBPyConnection, datasets: list[Dataset]) -> None:
    for dataset in datasets:
        dataset.store_other_columns(connection)
