"""Rows on standard output: a table, CSV, JSON or bare paths."""

import os
import re
import sys
from bisect import bisect
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import accumulate, islice
from typing import TYPE_CHECKING, Any

from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..errors import ArgumentError
from ..udfs.names import text_to_path
from .options import Format

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

MAX_TABLE_ROWS = 1000
# The table shows these in its own way. Python's forms of the others, such as dates, cannot hold every value.
_SHOWN_BY_PYTHON = re.compile(r"\w*int(eger)?|float|double|decimal|boolean|blob|struct|list|array|map")


def print_rows(rows: "DuckDBPyRelation", form: Format | None = None) -> None:
    from ..exchange.tabular import streamed, write_csv, write_json

    match form or (Format.table if sys.stdout.isatty() else Format.csv):
        case Format.table:
            shown = (
                f"#{number}" if _SHOWN_BY_PYTHON.fullmatch(kind.id) else f"#{number}::VARCHAR"
                for number, kind in enumerate(rows.types, 1)
            )
            print_table(rows.columns, rows.project(", ".join(shown)).limit(MAX_TABLE_ROWS + 1).fetchall())
        case Format.csv:
            write_csv(rows, sys.stdout)
        case Format.json:
            write_json(rows, sys.stdout)
        case Format.paths:
            names = [name.lower() for name in rows.columns]
            if "path" not in names:
                raise ArgumentError(f"--format paths needs a column named path, and these are {', '.join(names)}")
            _print_paths(path for (path,) in streamed(rows.project(f"#{names.index('path') + 1}::VARCHAR")))


def _print_paths(paths: Iterable[str | None]) -> None:
    """Each name's own bytes on a line. A name that would read as two, and so as other files, is left out."""
    split, to_terminal = [], sys.stdout.isatty()
    for path in filter(None, paths):
        if "\n" in path:
            split.append(path)
        elif to_terminal:
            print(printable(path))
        else:
            sys.stdout.buffer.write(os.fsencode(text_to_path(path)) + b"\n")
    if split:
        sys.stdout.flush()
        raise ArgumentError(
            f"left out {len(split):,} with a line break in the name, such as {split[0]!r}: --format json gives them"
        )


def printable(text: str) -> str:
    """Control characters as escapes, so that a file name cannot drive the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: f"\\x{ord(found[0]):02x}", text)


def _strip(found: list[tuple[str, float]], width: int = 20) -> Text:
    ends = list(accumulate(share for _, share in found))
    picks = (min(bisect(ends, (place + 0.5) / width), len(found) - 1) for place in range(width))
    return Text.assemble(*(("█", found[pick][0]) for pick in picks))


def _table_cell(value: Any, colored: bool) -> Text:
    match value:
        case None:
            return Text("NULL", "dim")
        case float():
            return Text(f"{value:.6g}" if abs(value) < 1e5 else f"{value:.1f}")
        case str() if colored and re.fullmatch(r"#[0-9a-fA-F]{6}", value):
            return Text.assemble(("██ ", value), value)
        case str():
            return Text(printable(value))
        case bytes():
            return Text(f"{len(value):,} bytes", "dim")
        case dict() if colored:
            from ..draw.shades import swatches_of

            if found := swatches_of(value):
                return _strip(found)
    text = printable(str(value))
    return Text(text if len(text) <= 60 else f"{text[:59]}…")


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    shown = list(islice(rows, MAX_TABLE_ROWS + 1))
    table = Table(box=SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, name in enumerate(columns):
        numeric = any(isinstance(row[place], int | float | Decimal) for row in shown)
        table.add_column(
            Text(printable(name)), justify="right" if numeric else "left", overflow="fold", no_wrap=numeric
        )
    for row in shown[:MAX_TABLE_ROWS]:
        table.add_row(*(_table_cell(value, console.is_terminal) for value in row))
    console.print(table)
    if len(shown) > MAX_TABLE_ROWS:
        print(f"These are the first {MAX_TABLE_ROWS:,} rows. --format csv gives them all.", file=sys.stderr)
