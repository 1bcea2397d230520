"""Images that arrive as rows of a name and a blob."""

import hashlib
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from duckdb import DuckDBPyRelation

from ..errors import ArgumentError
from .entry import Entry

_BATCH_ROWS = 16


def is_table(source: object) -> bool:
    """A pandas or Polars series is a stream too, but of paths."""
    is_stream = hasattr(source, "__arrow_c_stream__") and not hasattr(type(source), "dtype")
    return isinstance(source, DuckDBPyRelation) or is_stream


def streamed(table: Any) -> pa.RecordBatchReader:
    """A relation or any Arrow table."""
    if isinstance(table, DuckDBPyRelation):
        return table.to_arrow_reader(_BATCH_ROWS)
    return pa.RecordBatchReader.from_stream(table)


def read_blobs(reader: pa.RecordBatchReader, image_column: str | None) -> Iterator[Entry]:
    """The first text column names `image_column`, or the first blob column."""
    kinds = [str(field.type).removeprefix("large_").removesuffix("_view") for field in reader.schema]
    fields = zip(kinds, reader.schema.names, strict=True)
    blobs = [place for place, (kind, name) in enumerate(fields) if kind == "binary" and image_column in (None, name)]
    if "string" not in kinds or not blobs:
        found = ", ".join(f"{field.name} ({field.type})" for field in reader.schema)
        wanted = "of images" if image_column is None else f"named {image_column}"
        raise ArgumentError(f"ingest needs a text column of names and a blob column {wanted}, not: {found}")
    return _entries(reader, kinds.index("string"), blobs[0])


def _entries(reader: pa.RecordBatchReader, names: int, blobs: int) -> Iterator[Entry]:
    for batch in reader:
        for name, content in zip(batch.column(names), batch.column(blobs), strict=True):
            if not name.is_valid:
                raise ArgumentError(f"an image has NULL for its name, in the column {reader.schema[names].name}")
            blob = content.as_py() or b""
            yield Entry(name.as_py(), len(blob), content_hash=hashlib.sha256(blob).hexdigest(), blob=blob)
