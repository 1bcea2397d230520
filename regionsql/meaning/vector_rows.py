"""Reading ids and vectors from a table of the user's, as such tables are saved."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyRelation

from ..db.statements import identifier, literal
from ..db.tokens import code
from ..db.types import INTEGERS, Items, items_of
from ..errors import ArgumentError, one_line
from ..udfs.names import path_to_text
from ..udfs.values import MAX_DIMENSIONS

# The ways to read a file, in turn. The commas within a vector mislead DuckDB's guess at a delimiter.
_CSV = [f"""read_csv({{}}, header = true, all_varchar = true, delim = '{each}', quote = '"')""" for each in ",;\t"]
_JSON = ["read_json({}, sample_size = -1)"]
_READERS = {
    ".parquet": ["read_parquet({})"],
    ".csv": _CSV,
    ".tsv": _CSV,
    ".json": _JSON,
    ".jsonl": _JSON,
    ".ndjson": _JSON,
}
_NUMBERS = {*INTEGERS, "float", "double", "decimal"}
# Among several columns that could hold the vector.
_USUAL_NAMES = ("vector", "embedding", "vectors", "embeddings")
_BATCH_ROWS = 4096


class Given(NamedTuple):
    """Each id is that of a region or an object, or else of an image."""

    ids: np.ndarray
    is_image: np.ndarray
    vectors: np.ndarray

    def row(self, place: int) -> str:
        return f"{'image_id' if self.is_image[place] else 'region_id'} {self.ids[place]}"


def _readers(file: str | os.PathLike[str]) -> list[str]:
    return _READERS.get(Path(Path(file).name.lower().removesuffix(".gz")).suffix, [])


def is_file(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and not _is_query(source) and bool(_readers(source))


def _is_query(source: Any) -> bool:
    if not isinstance(source, str) or len(source.split()) < 2 or os.path.exists(source):  # noqa: PTH110
        return False
    return next((token.text.lower() for token in code(source)), "") in ("select", "from", "with", "(")


def is_model(source: Any) -> bool:
    """Or is to be refused as one."""
    has_rows = any(hasattr(source, name) for name in ("iloc", "to_arrow_table", "__arrow_c_stream__"))
    return not (has_rows or is_file(source) or _is_query(source))


def read_file(file: str | os.PathLike[str]) -> DuckDBPyRelation:
    """Or several, by a pattern or as a folder of parts. They have a connection of their own, so the library may be let go."""
    path, connection, read, faults = Path(file).expanduser().absolute(), duckdb.connect(), [], []
    if path.is_dir():
        path /= f"**/*{path.suffix}"
    for reader in _readers(file):
        try:
            read.append(connection.sql(f"FROM {reader.format(literal(path_to_text(path)))}"))
        except duckdb.Error as error:
            faults.append(error)
        if read and _has_ids(read[-1]):
            return read[-1]
    # With the wrong delimiter any CSV file reads, as one column.
    if read and (not faults or len(read[0].columns) > 1):
        return read[0]
    is_uneven = _readers(file) is _CSV and isinstance(faults[0], duckdb.InvalidInputException)
    advice = "its lines need one number of values and one kind of line end, in UTF-8. " * is_uneven
    raise ArgumentError(f"cannot read {file}: {advice}{one_line(faults[0])}")


def _id_column(rows: DuckDBPyRelation, key: str) -> str | None:
    return next((identifier(name) for name in rows.columns if "_".join(name.lower().split()) == key), None)


def _has_ids(rows: DuckDBPyRelation) -> bool:
    return any(_id_column(rows, key) for key in ("region_id", "image_id"))


def _vector_sql(rows: DuckDBPyRelation) -> str:
    """A list of numbers; or text such as `[0.1, 0.2]` or NumPy's `[0.1 0.2]`; or a numbered column for each entry."""
    kinds = {name: items_of(kind) for name, kind in zip(rows.columns, rows.types, strict=True)}
    lists = {
        # A model gives one picture's vector as a batch of one.
        name: f"if(len({identifier(name)}) = 1, {identifier(name)}[1], NULL)" if depth == 2 else identifier(name)
        for name, (item, depth) in kinds.items()
        if depth in (1, 2) and (item in _NUMBERS or (item == "varchar" and name.lower() in _USUAL_NAMES))
    }
    found = lists | {name: _parsed(identifier(name)) for name in _bracketed(rows, kinds)}
    if numbered := _numbered(rows.columns):
        # A spreadsheet may write a decimal comma.
        entries = (
            f"TRY_CAST(replace({identifier(name)}::VARCHAR, ',', '.') AS DOUBLE)"
            if kinds[name].kind == "varchar"
            else f"{identifier(name)}::DOUBLE"
            for name in numbered
        )
        found[f"{numbered[0]} to {numbered[-1]}"] = f"[{', '.join(entries)}]"
    chosen = [name for name in found if name.lower() in _USUAL_NAMES] or list(found)
    if len(chosen) > 1:
        raise ArgumentError(
            f"the columns {' and '.join(chosen)} could each be the vector: name just one of them vector"
        )
    if not chosen:
        raise ArgumentError(
            f"the rows need a vector, as a list of numbers, and have only {', '.join(rows.columns[:20])}"
        )
    return f"TRY_CAST({found[chosen[0]]} AS DOUBLE[])"


def _bracketed(rows: DuckDBPyRelation, kinds: dict[str, Items]) -> list[str]:
    texts = [name for name, kind in kinds.items() if kind == ("varchar", 0)]
    first = rows.project(", ".join(map(identifier, texts))).limit(1).fetchall() if texts else []
    values = zip(texts, first[0], strict=True) if first else ()
    return [
        name for name, value in values if name.lower() in _USUAL_NAMES or re.match(r"\s*[\[{(]+\s*[-+.\d]", value or "")
    ]


def _parsed(text: str) -> str:
    entries = rf"regexp_extract_all(replace(replace({text}, 'np.float32', ''), 'np.float64', ''), '[^\s,;\[\](){{}}]+')"
    return f"TRY_CAST({entries} AS DOUBLE[])"


def _numbered(names: list[str]) -> list[str]:
    """The most names that differ only in a number at their end, in its order. Two would be a box's x1 and x2."""
    families: dict[str, dict[int, str]] = defaultdict(dict)
    for name in names:
        if found := re.fullmatch(r"(.*?)(\d+)", name):
            families[found[1]][int(found[2])] = name
    largest = max(families.values(), key=len, default={})
    return [largest[number] for number in sorted(largest)] if len(largest) > 2 else []


def _id_sql(rows: DuckDBPyRelation, key: str) -> str:
    """pandas makes floats of ids if one is missing."""
    name = _id_column(rows, key) or "NULL"
    return f"""CASE WHEN {name} IS NULL THEN NULL::BIGINT
        WHEN TRY_CAST({name} AS DOUBLE) = TRY_CAST({name} AS BIGINT) THEN TRY_CAST({name} AS BIGINT)
        ELSE error('a {key} is a whole number, not ' || {name}::VARCHAR) END"""


def batches(rows: DuckDBPyRelation | None) -> Iterator[Given]:
    """All vectors have one width and a direction, or this raises. A row that has both ids is a region's."""
    if rows is None or not _has_ids(rows):
        found = "" if rows is None else f", and have {', '.join(rows.columns[:8]):.200}"
        raise ArgumentError(
            f"the rows need a column region_id or image_id{found}. "
            "A CSV file names them in its first line. For paths, join images to get the ids"
        )
    if not rows.limit(1).project("1").fetchall():
        return
    chosen = (
        f"{_id_sql(rows, 'region_id')} AS region, {_id_sql(rows, 'image_id')} AS image, {_vector_sql(rows)} AS vector"
    )
    # A spreadsheet saves its empty rows too.
    is_filled = "coalesce(region, image) IS NOT NULL OR list_count(vector) > 0"
    width = None
    try:
        with rows.project(chosen).filter(is_filled).to_arrow_reader(_BATCH_ROWS) as reader:
            for batch in filter(len, reader):
                given = _checked(batch["region"], batch["image"], batch["vector"], width)
                width = given.vectors.shape[1]
                yield given
    except (OSError, pa.ArrowException) as error:  # Arrow passes on DuckDB's as text.
        raise ArgumentError(f"cannot read the vectors: {one_line(error)}") from None


def _checked(regions: pa.Array, images: pa.Array, lists: pa.Array, width: int | None) -> Given:
    def refuse(is_wrong: np.ndarray, fault: str) -> None:
        if is_wrong.any():
            raise ArgumentError(f"the vector for {given.row(int(is_wrong.argmax()))} {fault}. Nothing was stored")

    if (ids := pc.coalesce(regions, images)).null_count:
        raise ArgumentError("a row has NULL for its id. Nothing was stored")
    given = Given(ids.to_numpy(), np.asarray(regions.is_null()), np.empty(0))
    widths = np.asarray(pc.list_value_length(lists).fill_null(0))
    refuse(widths == 0, "is NULL or empty, or is not one list")
    refuse(widths > MAX_DIMENSIONS, f"has over {MAX_DIMENSIONS:,} numbers")
    is_odd = widths != (width := width or int(widths[0]))
    refuse(is_odd, f"has {widths[is_odd.argmax()]:,} numbers, and those before it have {width:,}")
    vectors = lists.flatten().to_numpy(zero_copy_only=False).reshape(-1, width)
    refuse(~np.isfinite(vectors).all(axis=1), "holds NaN, infinity, NULL or something else that is no number")
    refuse(~vectors.any(axis=1), "is all zeros, which has no direction")
    return given._replace(vectors=vectors)
