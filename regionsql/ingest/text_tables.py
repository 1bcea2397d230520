"""Reading a CSV, TSV, JSON or text file that has URLs in it."""

import csv
import io
from pathlib import Path
from statistics import mode
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from ..annotations.text import read_text
from ..errors import ArgumentError
from ..udfs.files.paths import is_url
from ..udfs.names import path_to_text

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson")
# Of those that fit as well, the first counts. So a lone column is parted by tabs, which no URL holds.
_SEPARATORS = "\t;|,"
# The separator and the header are told by so many lines.
_SAMPLE = 1000

Row = list[str]


def read_text_table(file: Path) -> pa.Table:
    text, suffix = read_text(file), file.suffix.lower()
    if suffix == ".txt":  # A URL may hold commas.
        return pa.table({"url": pa.array([each for each in text.splitlines() if each.strip()[:1] not in "#"], "str")})
    if "json" in suffix:
        with duckdb.connect() as connection:
            return connection.read_json(io.BytesIO(text.encode())).to_arrow_table()
    try:
        return _read_separated(list(io.StringIO(text, newline=None)))
    except csv.Error as error:
        raise ArgumentError(f"{path_to_text(file)} cannot be read as a table: {error}") from None


def _read_separated(lines: list[str]) -> pa.Table:
    """DuckDB only gives the types. At one odd line it would take each whole line for a URL, or pass over the first ones."""
    separator = max(_SEPARATORS, key=lambda each: _fit(lines[:_SAMPLE], each))
    try:
        numbered = _rows(lines, separator, csv.QUOTE_MINIMAL)
    except csv.Error:
        if separator != "\t":
            raise
        numbered = _rows(lines, separator, csv.QUOTE_NONE)  # Most TSV files know no quoting.
    if not numbered:
        return pa.table({})
    header = _header_among([row for _, row in numbered[:_SAMPLE]])
    numbered = numbered[header or 0 :]
    width = max(_filled(row) for _, row in numbered)
    writer = csv.writer(even := io.StringIO())
    for line, row in numbered:
        if header is not None and _filled(row) > len(numbered[0][1]):
            raise csv.Error(f"line {line:,} has more values than the header: quote those that hold {separator!r}")
        writer.writerow(row[:width] + [""] * (width - len(row)))
    return _typed(even.getvalue().encode(), header is not None)


def _typed(content: bytes, has_header: bool) -> pa.Table:
    """Dates that do not start with their year stay text, since 01/02/2024 may be either of two."""
    options: dict[str, Any] = {"sep": ",", "quotechar": '"', "escapechar": '"', "comment": "", "skiprows": 0}
    options |= {"header": has_header, "sample_size": -1, "date_format": "%Y-%m-%d"}
    with duckdb.connect() as connection:
        table = connection.read_csv(io.BytesIO(content), **options).to_arrow_table()
        texts = connection.read_csv(io.BytesIO(content), all_varchar=True, **options).to_arrow_table()
    for at, field in enumerate(table.schema):
        is_dated = pa.types.is_date(field.type) or pa.types.is_timestamp(field.type)
        if is_dated and not pc.all(pc.match_substring_regex(texts[at], r"^\d{4}")).as_py():
            table = table.set_column(at, field.name, texts[at])
    return table


def _rows(lines: list[str], separator: str, quoting: int, strict: bool = True) -> list[tuple[int, Row]]:
    """Each that holds anything, with the number of its first line."""
    reader = csv.reader(lines, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=strict)  # type: ignore[arg-type]
    rows, line = [], 1
    try:
        for row in reader:
            if _filled(row):
                rows.append((line, row))
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"line {line:,} has a quote that is not closed or not doubled ({error})") from None
    return rows


def _filled(row: Row) -> int:
    """Its length without the empty values at its end."""
    return next((at for at in range(len(row), 0, -1) if row[at - 1].strip()), 0)


def _has_url(row: Row) -> bool:
    return any(is_url(value.strip()) for value in row)


def _header_among(rows: list[Row]) -> int | None:
    """The fullest row before the first URL. Titles may stand above it."""
    before = next((at for at, row in enumerate(rows) if _has_url(row)), len(rows))
    return max(range(before), key=lambda at: sum(map(bool, rows[at])), default=None)


def _fit(lines: list[str], separator: str) -> tuple[bool, int]:
    """Whether some value is then a URL, and how many columns both the header and the rows have."""
    rows = [row for _, row in _rows(lines, separator, csv.QUOTE_MINIMAL, strict=False)]
    widths = [len(row) for row in rows if _has_url(row)]
    if (header := _header_among(rows)) is None:
        return bool(widths), mode(widths or [0])
    return bool(widths), min(len(rows[header]), max(widths, default=len(rows[header])))
