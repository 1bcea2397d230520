"""SQL and errors are read by DuckDB's tokens and by types, never by what their text happens to hold."""

import ast
from pathlib import Path

import duckdb
import pytest

import regionsql
from regionsql.cli.shell import is_complete
from regionsql.db.tokens import called_in, mentioned_in, named_in, split, statement
from regionsql.db.types import items_of
from regionsql.macros import redefinitions, scripts
from regionsql.macros.redefinitions import redefined

PACKAGE = Path(regionsql.__file__).parent
HANDLE_SQL = """db/* format/* macros/* opening/* index/* search/* rewrite/* connection library/* cli/shell cli/query web/sandbox
    exchange/carry exchange/definitions exchange/ids exchange/merge"""
# Their patterns are for DuckDB's message about a lock, for file names, and for the words of a search.
READ_OTHER_TEXT = {"db/locks.py", "opening/patterns.py", "search/described.py"}
AWKWARD = """-- CREATE MACRO never(); it's a comment
  create  macro
    twice(x) AS 'é;
CREATE MACRO quoted() AS 1;' || x; COMMENT ON MACRO twice
    IS 'It''s; doubled';
CREATE MACRO listed() AS TABLE SELECT 1; /* ; */ COMMENT ON MACRO TABLE listed IS 'Rows';
CREATE SCHEMA other; CREATE MACRO other.twice() AS 3;"""


def imports_re(file):
    nodes = list(ast.walk(ast.parse(file.read_text(encoding="utf-8"))))
    whole = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    return "re" in whole + [node.module for node in nodes if isinstance(node, ast.ImportFrom)]


@pytest.mark.parametrize("pattern", HANDLE_SQL.split())
def test_no_regular_expression_reads_sql(pattern):
    files = list(PACKAGE.glob(f"{pattern}.py"))
    assert files
    assert {file.relative_to(PACKAGE).as_posix() for file in files if imports_re(file)} <= READ_OTHER_TEXT


def test_names_in_strings_and_comments_are_not_code():
    sql = """SELECT 'é f(' AS "A--""b", G /* h( */ (nextval('s."my seq"')) -- i("""
    assert called_in(sql) == {"g", "nextval"}
    assert 'a--"b' in named_in(sql) and not {"f", "h", "i", "my seq"} & named_in(sql)
    assert "my seq" in mentioned_in(sql) and "h" not in mentioned_in(sql)


@pytest.mark.parametrize(
    ("sql", "parts"),
    [
        ('CREATE TABLE "a.b"."c (""d"(x INT)', ("CREATE TABLE", "a.b", 'c ("d', "(x INT)")),
        ("/* é */ create or replace view v AS FROM t", ("CREATE OR REPLACE VIEW", "", "v", "AS FROM t")),
        ("CREATE MACRO type(x) AS TABLE FROM t", ("CREATE MACRO", "", "type", "(x) AS TABLE FROM t")),
        ("COMMENT ON MACRO TABLE m IS 'x'", ("COMMENT ON MACRO TABLE", "", "m", "IS 'x'")),
        ("DROP TABLE t", ("", "", "", "DROP TABLE t")),
        ("CREATE TABLE", ("", "", "", "CREATE TABLE")),
        ("", ("", "", "", "")),
    ],
)
def test_the_head_of_a_statement(sql, parts):
    assert statement(sql) == parts


def test_our_scripts_split_as_duckdb_parses_them():
    for script in (AWKWARD, scripts.pure_macros()):
        assert split(script) == [each.query.strip() for each in duckdb.extract_statements(script)]


def test_a_script_is_read_whatever_its_layout():
    assert scripts.created_names(AWKWARD) == {"twice", "listed"}
    assert scripts.comments(AWKWARD) == {"twice": "It's; doubled", "listed": "Rows"}
    made = "SELECT database_name, schema_name, function_name, comment FROM duckdb_functions() WHERE NOT internal"
    with duckdb.connect() as connection:
        connection.execute(scripts.renewing(scripts.with_names(AWKWARD, "my_{}".format), {"my_twice"}))
        assert set(connection.execute(made).fetchall()) == {
            ("temp", "main", "my_twice", None),
            ("memory", "main", "my_listed", "Rows"),
            ("memory", "other", "twice", None),
        }
        assert connection.execute("SELECT my_twice('!')").fetchall() == [("é;\nCREATE MACRO quoted() AS 1;!",)]


@pytest.mark.parametrize(
    "text", ["", ".tables", "SELECT 'é';", "SELECT 1; -- it's", "SELECT 1; /* a /* b */ */", "-- a"]
)
def test_the_shell_runs_a_finished_statement(text):
    assert is_complete(text)


@pytest.mark.parametrize(
    "text", ["SELECT 1", "SELECT ';", 'SELECT ";', "SELECT $$;", "SELECT 1 -- ;", "SELECT 1; /* ;"]
)
def test_the_shell_waits_for_the_rest(text):
    assert not is_complete(text)


def test_a_type_is_not_judged_by_its_spelling():
    assert items_of("ENUM('a[', 'b[]')") == ("enum", 0)
    assert items_of("STRUCT(a INTEGER[])") == ("struct", 0)
    assert items_of("UBIGINT[2][]") == ("ubigint", 2)
    assert items_of("JSON[]") == ("json", 1)


def test_a_value_that_names_an_error_does_not_choose_its_class(db):
    with pytest.raises(regionsql.ArgumentError, match="ModelError"):
        db.similar_regions("red", where="'ModelError'::INTEGER > (SELECT ModelError)")


def test_a_redefinition_under_our_own_comment_is_found_once_the_macros_are_known_intact(db, tmp_path, monkeypatch):
    monkeypatch.setattr(redefinitions, "cache_folder", lambda: tmp_path)
    arguments = db._connection, db._session.layout
    assert redefined(*arguments) == set()
    with monkeypatch.context() as patch:
        patch.delattr(redefinitions, "_originals")
        assert redefined(*arguments) == set()
    comment = scripts.comments(scripts.pure_macros())["above"].replace("'", "''")
    db.execute(f"CREATE OR REPLACE MACRO above(a, b) AS a.cy > b.cy; COMMENT ON MACRO above IS '{comment}'")
    assert ["above" in redefined(*arguments) for _ in range(2)] == [True, True]
