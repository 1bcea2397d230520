"""Giving a merge's target the tables, columns and other objects that users added to its sources."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb
from duckdb import DuckDBPyConnection

from ..db.interrupts import was_interrupted
from ..db.statements import identifier, literal
from ..db.tokens import mentioned_in, statement
from ..db.transactions import transaction
from ..errors import LibraryError, one_line
from ..format.layout import Layout
from ..storage.theirs import Table
from .catalog import describe
from .folder import Export
from .manifest import Column, Definition, UserTable

# For a user's table or column that has the name of one of ours in the target.
_YIELDED = "user_"
_KINDS = ("TABLE", "TYPE", "SEQUENCE", "MACRO", "VIEW", "INDEX")
_DEFINING = {
    *(f"CREATE {kind}" for kind in (*_KINDS, "UNIQUE INDEX")),
    *(f"COMMENT ON {kind}" for kind in (*_KINDS, "MACRO TABLE", "COLUMN")),
    "ALTER TABLE",
}


class Refused(LibraryError):
    """`what` is the thing in a source that cannot be added."""

    what = ""


@contextmanager
def refusing(export: Export, what: object) -> Iterator[None]:
    """Any failure in the block is the merge's refusal, with its cause."""
    try:
        yield
    except (duckdb.Error, LibraryError) as error:
        if was_interrupted(error):
            raise
        refused = Refused(f"cannot merge {what} of {export.source}, so nothing was merged: {one_line(error)}")
        refused.what = f"{what} of {export.source}"
        raise refused from error


def _key(*names: str) -> tuple[str, ...]:
    return tuple(name.lower() for name in names)


def _shape(columns: list[Column]) -> set[str]:
    return {
        f"{each.name.lower()} {each.type}{' generated' * each.generated}{f' for ids of {each.points_at}' * bool(each.points_at)}"
        for each in columns
    }


class Definitions:
    """What the target has of users' objects, as the merge adds to it. `warnings` says what did not come as it was."""

    def __init__(self, connection: DuckDBPyConnection, warnings: dict[str, str]) -> None:
        self._connection, self._warnings = connection, warnings
        self.layout = Layout.of(connection)
        held = describe(connection, self.layout)
        self._tables = {_key(*each.table): each for each in held.tables}
        self._columns = {_key(table, each.name): each for table, added in held.added_columns.items() for each in added}
        self._others = {_key(*each[:3]): each for each in held.definitions}
        # The source that each column first came from, whose values replace the default in rows that were here.
        self._origins: dict[tuple[str, ...], Export] = {}
        self._later: list[tuple[Export, Definition]] = []

    def warn(self, export: Export, what: object, message: str) -> None:
        self._warnings[f"{what} of {export.source}"] = message

    def table_here(self, table: UserTable) -> Table:
        is_ours = table.schema == "main" and table.name.lower() in map(self.layout.name, self.layout.tables)
        return Table(table.schema, _YIELDED * is_ours + table.name)

    def column_here(self, table: str, column: Column) -> str:
        is_ours = column.name.lower() in self.layout.stored_columns(table)
        return _YIELDED * is_ours + column.name

    def introduced(self, export: Export, table: str, column: Column) -> bool:
        return self._origins.get(_key(table, self.column_here(table, column))) is export

    def add(self, export: Export) -> None:
        """Make all that the source's rows need, inside the merge's transaction. The rest waits for `finish`."""
        manifest = export.manifest
        for schema in {each.schema for each in manifest.tables} | {each.schema for each in manifest.definitions}:
            self._connection.execute(f"CREATE SCHEMA IF NOT EXISTS {identifier(schema)}")
        added = [(table, column) for table, columns in manifest.added_columns.items() for column in columns]
        yielded = [each.name for each in manifest.tables if self.table_here(each) != each.table]
        yielded += [column.name for table, column in added if self.column_here(table, column) != column.name]
        for name in yielded:
            self.warn(export, name, f"it is named {_YIELDED}{name} here, where regionsql has that name")

        needs = [each.sql for each in manifest.tables] + [column.default or "" for _, column in added]
        for each in _needed(manifest.definitions, " ".join(needs)):
            if _key(*each[:3]) not in self._others:
                with refusing(export, each):
                    self._define(each)
        for table in manifest.tables:
            with refusing(export, f"table {table.table}"):
                self._add_table(export, table)
        for ours, column in added:
            with refusing(export, f"column {ours}.{column.name}"):
                self._add_column(export, ours, column)

        for each in manifest.definitions:
            if each.kind == "TRIGGER":
                self.warn(export, each, "left behind: it would act on this library's own rows")
            elif names := [name for name in yielded if name.lower() in mentioned_in(each.sql)]:
                self.warn(export, each, f"left behind: {names[0]} means something else here")
            else:
                self._later.append((export, each))

    def _run(self, sql: str) -> None:
        """A manifest's entry defines one object, and replaces none."""
        if len(self._connection.extract_statements(sql)) != 1 or statement(sql).opening not in _DEFINING:
            raise LibraryError(f"this is not one definition: {sql:.80}")
        self._connection.execute(sql)

    def _comment(self, what: str, comment: str | None) -> None:
        if comment is not None:
            self._run(f"COMMENT ON {what} IS {literal(comment)}")

    def _define(self, each: Definition) -> None:
        self._run(each.sql)
        self._comment(f"{each.kind} {Table(each.schema, each.name).sql}", each.comment)
        self._others[_key(*each[:3])] = each

    def _add_table(self, export: Export, table: UserTable) -> None:
        here = self.table_here(table)
        if held := self._tables.get(_key(*here)):
            ours, theirs = _shape(held.columns), _shape(table.columns)
            if ours != theirs:
                only = [", ".join(sorted(columns)) or "nothing" for columns in (theirs - ours, ours - theirs)]
                raise LibraryError(f"it has {only[0]} where this library's has {only[1]}: rename or alter one")
            if held.sql != table.sql:
                self.warn(export, f"table {table.table}", "its rows came under this library's own definition of it")
            return
        self._run(table.sql if here == table.table else f"CREATE TABLE {here.sql} {statement(table.sql).rest}")
        self._comment(f"TABLE {here.sql}", table.comment)
        for column in table.columns:
            self._comment(f"COLUMN {here.sql}.{identifier(column.name)}", column.comment)
        self._tables[_key(*here)] = table

    def _add_column(self, export: Export, table: str, column: Column) -> None:
        name, stored = self.column_here(table, column), self.layout.name(table)
        if held := self._columns.get(_key(table, name)):
            if held.type != column.type:
                raise LibraryError(f"it is {column.type}, and this library's is {held.type}: rename or alter one")
            return
        default = "" if column.default is None else f" DEFAULT ({column.default})"
        self._run(f"ALTER TABLE {stored} ADD COLUMN {identifier(name)} {column.type}{default}")
        self._comment(f"COLUMN {stored}.{identifier(name)}", column.comment)
        self._columns[_key(table, name)], self._origins[_key(table, name)] = column, export
        if not column.nullable and column.default is None:
            self.warn(export, f"column {table}.{name}", "it may be NULL here, or no image could be added")
        elif not column.nullable:
            sql = f"ALTER TABLE {stored} ALTER {identifier(name)} SET NOT NULL"
            self._later.append((export, Definition("CONSTRAINT", "main", f"{table}.{name} NOT NULL", sql, None)))

    def finish(self) -> None:
        """After the commit, since one failure would undo the whole transaction. One object may wait for another."""
        waiting = self._later
        while True:
            failures = {item: why for item in waiting if (why := self._try(item[1]))}
            if len(failures) == len(waiting):
                break
            waiting = list(failures)
        for (export, each), why in failures.items():
            self.warn(export, each, f"left behind: {why}")

    def _try(self, each: Definition) -> str | None:
        """Why the object could not be made, if so."""
        held = self._others.get(_key(*each[:3]))
        try:
            with transaction(self._connection):
                if held is None:
                    self._define(each)
                elif each.kind == "SEQUENCE":
                    self._advance(held, each)
                elif held.sql != each.sql:
                    return "this library has another of that name"
        except (duckdb.Error, LibraryError) as error:
            if was_interrupted(error):
                raise
            return one_line(error)
        return None

    def _advance(self, held: Definition, theirs: Definition) -> None:
        """A sequence must not give out again the numbers in the rows that came."""
        (step, here), (_, there) = _step_and_next(held.sql), _step_and_next(theirs.sql)
        if (there - here) * step > 0:
            self._connection.execute(
                "SELECT setval(?, ?, false)", [Table(held.schema, held.name).sql, there]
            ).fetchall()
            self._others[_key(*held[:3])] = theirs


def _step_and_next(sequence: str) -> tuple[int, int]:
    """DuckDB prints a sequence as one that starts at its next number, which no column of its catalog gives."""
    import sqlglot

    nameless = f"CREATE SEQUENCE s {statement(sequence).rest}"  # sqlglot reserves more words than DuckDB.
    try:
        [options] = sqlglot.parse_one(nameless, dialect="duckdb").find_all(sqlglot.exp.SequenceProperties)
        return options.args["increment"].to_py(), options.args["start"].to_py()
    except (sqlglot.errors.SqlglotError, KeyError, ValueError):
        raise LibraryError(f"this is not a sequence as DuckDB prints one: {sequence:.80}") from None


def _needed(definitions: list[Definition], sql: str) -> list[Definition]:
    """The types, sequences and macros that this SQL names, each after those that it names in turn."""
    found: list[Definition] = []
    names = mentioned_in(sql)
    for each in definitions:
        if each.kind in ("TYPE", "SEQUENCE", "MACRO") and each.name.lower() in names:
            found += [*_needed([other for other in definitions if other != each], each.sql), each]
    return found
