"""`regionsql shell`: an SQL prompt with the compiled functions."""

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

import regionsql

from ..errors import ArgumentError, RegionSQLError, one_line
from .options import Format, LibraryPath, SearchedOn
from .output import print_rows
from .terminal import printable

if TYPE_CHECKING:
    from prompt_toolkit.key_binding import KeyPressEvent

HELP = """End a statement with ; to run it. Tab completes, Ctrl-C cancels a query, and Ctrl-D leaves.
.tables          the tables and views
.functions       regionsql's functions
.explain QUERY   whether a query runs as filter and refine
.quit"""
_LISTS = {
    ".tables": """SELECT table_name AS name, comment FROM (
            SELECT database_name, schema_name, table_name, comment FROM duckdb_tables()
            UNION SELECT database_name, schema_name, view_name, comment FROM duckdb_views() WHERE NOT internal AND schema_name = 'main'
        ) WHERE NOT starts_with(database_name, '_rq_') AND NOT starts_with(schema_name, '_rq_') GROUP BY ALL ORDER BY 1""",
    ".functions": """SELECT DISTINCT function_name AS name, comment FROM duckdb_functions()
        WHERE database_name = current_database() AND NOT starts_with(function_name, '_rq_') ORDER BY 1""",
}
_WORDS = """SELECT word FROM (
    SELECT 1 AS rank, table_name AS word FROM duckdb_columns() WHERE NOT internal
    UNION ALL SELECT 1, column_name FROM duckdb_columns() WHERE NOT internal
    UNION ALL SELECT 1 + internal::INTEGER, function_name FROM duckdb_functions()
    UNION ALL SELECT 2, upper(keyword_name) FROM duckdb_keywords()
) WHERE regexp_full_match(word, '[A-Za-z]\\w*') GROUP BY word ORDER BY min(rank), word"""


def is_complete(text: str) -> bool:
    """A dot command, or SQL whose last token is a semicolon outside any string or comment."""
    from ..db.tokens import code, tokens

    if text.lstrip().startswith("."):
        return True
    # A string or a comment that is still open swallows whatever comes after it.
    is_closed = [*tokens(f"{text}\n;")][-1].text == ";"
    return is_closed and [token.text for token in code(text)][-1:] in ([";"], [])


def _prompter(db: "regionsql.Library") -> Callable[[], str]:
    from platformdirs import user_state_path
    from prompt_toolkit import PromptSession
    from prompt_toolkit.completion import WordCompleter
    from prompt_toolkit.history import FileHistory, History, InMemoryHistory
    from prompt_toolkit.key_binding import KeyBindings
    from prompt_toolkit.lexers import PygmentsLexer
    from pygments.lexers.sql import SqlLexer

    history: History = InMemoryHistory()
    with suppress(OSError):
        file = user_state_path("regionsql", ensure_exists=True) / "history"
        file.touch(mode=0o600)
        history = FileHistory(file)
    keys = KeyBindings()

    @keys.add("enter")
    def _(event: "KeyPressEvent") -> None:
        buffer = event.current_buffer
        buffer.validate_and_handle() if is_complete(buffer.text) else buffer.insert_text("\n")

    def words() -> list[str]:
        with db.cursor() as cursor:
            return [word for (word,) in cursor.execute(_WORDS).fetchall()]

    session: PromptSession[str] = PromptSession(
        "regionsql> ",
        multiline=True,
        prompt_continuation="      ...> ",
        key_bindings=keys,
        history=history,
        completer=WordCompleter(words, ignore_case=True),
        complete_while_typing=False,
        lexer=PygmentsLexer(SqlLexer),
    )
    return session.prompt


def _piped() -> str:
    text = ""
    while line := sys.stdin.readline():
        if is_complete(text := text + line):
            return text
    if not text:
        raise EOFError
    return text


def _run(db: "regionsql.Library", text: str) -> None:
    command, _, rest = text.strip().partition(" ")
    if command == ".explain":
        print(printable(str(db.explain(rest))))
    elif command == ".help":
        print(HELP)
    elif command.startswith(".") and command not in _LISTS:
        raise ArgumentError(f"unknown command {command}: try .help")
    else:
        for statement in db.extract_statements(_LISTS.get(command, text)):
            started = time.perf_counter()
            with db.interruptible():
                if (rows := db.rows(statement.query)) is not None:
                    print_rows(rows, Format.table)
            if sys.stdin.isatty():
                print(f"({1000 * (time.perf_counter() - started):,.0f} ms)", file=sys.stderr)


def shell(
    library: LibraryPath,
    read_only: Annotated[
        bool, typer.Option("--read-only", help="Let other programs read the library meanwhile.")
    ] = False,
    scheduler: SearchedOn = None,
) -> None:
    """An SQL prompt with the compiled functions, history and completion."""
    import duckdb

    from ..db.interrupts import was_interrupted

    interactive, failed = sys.stdin.isatty(), False
    with regionsql.connect(library, read_only, create=False, scheduler=scheduler) as db:
        prompt = _prompter(db) if interactive else _piped
        if interactive:
            print(HELP.splitlines()[0], "Type .help for more.", file=sys.stderr)
        while True:
            try:
                if (text := prompt()).strip() in (".quit", ".exit"):
                    break
                _run(db, text)
            except EOFError:
                break
            except KeyboardInterrupt:
                if not interactive:
                    raise
                print("Cancelled.", file=sys.stderr)
            except (duckdb.Error, RegionSQLError, RuntimeError) as error:
                failed = True
                print("Cancelled." if was_interrupted(error) else printable(one_line(error)), file=sys.stderr)
    raise typer.Exit(1 if failed and not interactive else 0)
