"""Parquet files of images in Hugging Face's layout: a column of structs of `bytes` and `path`."""

import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..errors import ArgumentError
from ..storage.statements import identifier, registered, transaction
from ..udfs.names import path_to_text
from .files import Entry, resolve
from .report import Report

TABLE = "dataset_rows"
_ROWS = 16


def open_datasets(sources: list[str | os.PathLike[str]], image_column: str | None, report: Report) -> list[Path]:
    """None unless Parquet files are asked for by name."""
    if not any(Path(each).suffix.lower() == ".parquet" for each in sources):
        return []
    files = list(map(Path, resolve(sources)))
    for file in files:
        if file.suffix.lower() != ".parquet":
            raise ArgumentError(f"ingest Parquet files apart from others, such as {path_to_text(file)}")
        _image_column(file)
    return files


def _open(file: Path) -> "pa.parquet.ParquetFile":
    from pyarrow.parquet import ParquetFile

    try:
        return ParquetFile(file, pre_buffer=False)
    except (OSError, pa.ArrowInvalid) as error:
        raise ArgumentError(f"{path_to_text(file)} cannot be read as Parquet: {error}") from None


def _image_fields(schema: pa.Schema) -> list[str]:
    return [each.name for each in schema if pa.types.is_struct(each.type) and {"bytes", "path"} <= set(each.type.names)]


def _image_column(file: Path) -> str:
    if not (names := _image_fields(_open(file).schema_arrow)):
        raise ArgumentError(f"{path_to_text(file)} has no column of images, as structs of bytes and path")
    return "image" if "image" in names else names[0]


def _name(file: Path, row: int, own: str | None) -> str:
    """Their own names may be missing, and repeat from file to file."""
    return f"{path_to_text(file)}#{row}" + (f"/{own}" if own else "")


def read_datasets(files: list[Path]) -> Iterator[Entry]:
    for file in files:
        batches = _open(file).iter_batches(_ROWS, columns=[_image_column(file)])
        for row, image in enumerate(image or {} for batch in batches for image in batch[0].to_pylist()):
            blob = image.get("bytes") or b""
            yield Entry(
                _name(file, row, image.get("path")), len(blob), content_hash=hashlib.sha256(blob).hexdigest(), blob=blob
            )


def _other_columns(file: Path) -> pa.Table:
    """A class's number gains a column with its name. A column named as one of our ids gives way."""
    source, column = _open(file), _image_column(file)
    schema = source.schema_arrow
    rows = source.read([f"{column}.path", *(name for name in schema.names if name not in _image_fields(schema))])
    names = [_name(file, row, image and image["path"]) for row, image in enumerate(rows[column].to_pylist())]
    columns = {
        f"source_{name}" if name.lower().removesuffix("s") in ("image_id", "region_id") else name: rows[name]
        for name in rows.column_names
        if name != column
    }
    about = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    for name, feature in about.items():
        if name in columns and isinstance(feature, dict) and (classes := dict(enumerate(feature.get("names") or ()))):
            columns.setdefault(f"{name}_name", pa.array(map(classes.get, rows[name].to_pylist()), pa.string()))
    return pa.table({"_rq_path": pa.array(names, pa.string()), **columns})


def store_other_columns(connection: DuckDBPyConnection, files: list[Path]) -> None:
    """In a table that is the user's own, so `export` and `merge` carry it as they do any."""
    for file in files:
        if (rows := _other_columns(file)).num_columns > 1:
            with transaction(connection), registered(connection, "_rq_new", rows):
                new = connection.sql(
                    "SELECT image_id, n.* EXCLUDE (_rq_path) FROM images JOIN _rq_new n ON images.path = _rq_path"
                )
                connection.execute(f"CREATE TABLE IF NOT EXISTS {TABLE} (image_id BIGINT)")
                for name, kind in zip(new.columns, new.types, strict=True):
                    connection.execute(f"ALTER TABLE {TABLE} ADD COLUMN IF NOT EXISTS {identifier(name)} {kind}")
                theirs = "SELECT image_id FROM images JOIN _rq_new ON images.path = _rq_path"
                connection.execute(
                    f"DELETE FROM {TABLE} WHERE image_id IN ({theirs}); INSERT INTO {TABLE} BY NAME {new.sql_query()}"
                )
