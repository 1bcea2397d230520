"""The `regionsql` command. Each subcommand parses its options and calls the API."""

import io
import os
import sys
from collections.abc import Callable, Iterable
from typing import Annotated

import typer

import regionsql

from ..errors import RegionSQLError, one_line
from . import allow, demo, exchange, maintain, meaning, objects, query, search, shapes, shell, teach
from .start_up import collect_garbage_seldom, keep_pandas_from_arrow
from .terminal import printable
from .unquoted import KeepingArguments

COMMANDS: list[Callable[..., None]] = [
    demo.demo,
    maintain.ingest,
    meaning.embed,
    meaning.phrases,
    objects.detect,
    objects.outline,
    objects.add_objects,
    objects.remove_objects,
    query.sql,
    search.search,
    shapes.regions_in,
    teach.tag,
    teach.classify,
    maintain.near_duplicates,
    query.show,
    query.serve,
    shell.shell,
    query.extension,
    maintain.info,
    maintain.check,
    maintain.prune,
    allow.allow,
    exchange.dissolve,
    exchange.export,
    exchange.merge,
]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"regionsql {regionsql.__version__}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Search inside images, in SQL."""


def _application(commands: Iterable[Callable[..., None]]) -> typer.Typer:
    made = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for command in commands:
        made.command(cls=KeepingArguments)(command)
    return made


app = _application(COMMANDS)


def _asked_for() -> typer.Typer:
    """Typer prepares the options of every command that it has, so it gets only the one that is to run."""
    asked = [command for command in COMMANDS if [command.__name__.replace("_", "-")] == sys.argv[1:2]]
    return _application(asked) if asked else app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape", newline="")
    if isinstance(sys.stdin, io.TextIOWrapper) and not sys.stdin.isatty():
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace")
    try:
        collect_garbage_seldom()
        keep_pandas_from_arrow()
        code = _asked_for()(prog_name="regionsql", standalone_mode=False)
        sys.stdout.flush()
    except BrokenPipeError:  # As when piped to head.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 1
    except (typer.Abort, KeyboardInterrupt):
        code = 130
    except Exception as error:
        code = _report(error)
    sys.exit(code)


def _report(error: Exception) -> int:
    """One line for a user's mistake. Anything else is our fault, and keeps its traceback."""
    if hasattr(error, "format_message"):
        message = error.format_message()
        print(message if "\n" in message else f"regionsql: {message}", file=sys.stderr)
        return 2
    import duckdb

    from ..db.interrupts import was_interrupted

    if was_interrupted(error):
        return 130
    if not isinstance(error, RegionSQLError | duckdb.Error | OSError | UnicodeError):
        raise error
    print(f"regionsql: {printable(one_line(error))}", file=sys.stderr)
    return 1
