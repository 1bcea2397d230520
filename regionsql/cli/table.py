"""Rows as a table for people to read."""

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

from ..db.types import INTEGERS
from .terminal import printable

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

MAX_TABLE_ROWS = 1000
# The table shows these types in its own way. Python's forms of the others, such as dates, cannot hold every value.
_SHOWN_BY_PYTHON = {*INTEGERS, "float", "double", "decimal", "boolean", "blob", "struct", "list", "array", "map"}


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


def print_relation(rows: "DuckDBPyRelation") -> None:
    shown = (
        f"#{number}" if kind.id in _SHOWN_BY_PYTHON else f"#{number}::VARCHAR"
        for number, kind in enumerate(rows.types, 1)
    )
    print_table(rows.columns, rows.project(", ".join(shown)).limit(MAX_TABLE_ROWS + 1).fetchall())
