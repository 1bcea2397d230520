"""Rows on standard output: a table, CSV, JSON or bare paths."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TYPE_CHECKING

from ..errors import ArgumentError
from ..udfs.names import text_to_path
from ..wording import counted
from .options import Format
from .terminal import printable

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation


def print_rows(rows: "DuckDBPyRelation", form: Format | None = None) -> None:
    from ..exchange.tabular import streamed, write_csv, write_json

    match form or (Format.table if sys.stdout.isatty() else Format.csv):
        case Format.table:
            from .table import print_relation

            print_relation(rows)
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


def print_problems(**by_kind: dict[str, str]) -> None:
    """The first few of each kind, which are by path."""
    for kind, found in by_kind.items():
        for path, reason in islice(found.items(), 10):
            print(printable(f"{path}: {reason}"), file=sys.stderr)
        if len(found) > 10:
            print(f"And {counted(len(found) - 10, 'more file', ('has', 'have'))} {kind}.", file=sys.stderr)


@contextmanager
def going_on(command: str) -> Iterator[None]:
    """Around a job that commits as it goes."""
    try:
        yield
    except KeyboardInterrupt:
        print(f"Stopped. What was finished is kept: run {command} to go on.", file=sys.stderr)
        raise
