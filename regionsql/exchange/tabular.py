"""Rows as CSV and JSON text."""

import csv
import json
import math
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any, TextIO

Rows = Iterable[Sequence[Any]]


def plain(value: Any) -> Any:
    """A value that JSON can hold."""
    match value:
        case float() if not math.isfinite(value):
            return str(value)
        case None | bool() | int() | float() | str():
            return value
        case Decimal():
            return float(value)
        case bytes():
            return value.hex()
        case dict():
            return {str(key): plain(item) for key, item in value.items()}
        case list() | tuple():
            return [plain(item) for item in value]
    return str(value)


def write_json(columns: Sequence[str], rows: Rows, file: TextIO) -> None:
    names: list[str] = []
    for name in columns:
        while name in names:  # A repeated key would hide a column.
            name += "_"
        names.append(name)
    opening = "["
    for row in rows:
        file.write(f"{opening}\n{json.dumps(dict(zip(names, map(plain, row), strict=True)))}")
        opening = ","
    file.write("[]\n" if opening == "[" else "\n]\n")


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str):
        # A spreadsheet runs text that starts so as a formula, unless a quote comes first.
        return f"'{value}" if value.startswith(("\t", "\r")) or value.lstrip().startswith(tuple("=+-@")) else value
    if isinstance(value, dict | list | tuple | bool):
        return json.dumps(plain(value), ensure_ascii=False)
    return value.hex() if isinstance(value, bytes) else value


def write_csv(columns: Sequence[str], rows: Rows, file: TextIO) -> None:
    writer = csv.writer(file, lineterminator="\n")
    # The csv module quotes only the line ending that it writes, and a lone CR also ends a row.
    careful = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_ALL)
    writer.writerow(map(_csv_cell, columns))
    for row in rows:
        cells = list(map(_csv_cell, row))
        (careful if any(isinstance(cell, str) and "\r" in cell for cell in cells) else writer).writerow(cells)
