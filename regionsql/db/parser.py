"""Asking DuckDB's parser, on a connection of its own."""

import threading
from functools import cache

import duckdb

# Each may stand in the WITH clause of what DuckDB calls a SELECT. A TRUNCATE is read as a DELETE.
_WRITES = ("INSERT", "UPDATE", "DELETE", "TRUNCATE", "COPY")
_parsing = threading.Lock()


@cache
def _parser() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"threads": 1})


def ask_parser(call: str, text: str) -> str:
    with _parsing:
        return _parser().execute(f"SELECT {call}", [text]).fetchall()[0][0]


def writes_in_with(sql: str) -> bool:
    """False for anything but a SELECT."""
    upper = sql.upper()
    if "WITH" not in upper or not any(word in upper for word in _WRITES):  # So most need no parse.
        return False
    serialized = ask_parser("json_serialize_sql(?::VARCHAR)", sql)
    return any(f'"type":"{word}_QUERY_NODE"' in serialized for word in _WRITES)


def only_reads(statement: duckdb.Statement) -> bool:
    return statement.type == duckdb.StatementType.SELECT and not writes_in_with(statement.query)


def script_only_reads(connection: duckdb.DuckDBPyConnection, script: str) -> bool:
    try:
        return all(map(only_reads, connection.extract_statements(script)))
    except duckdb.Error:  # DuckDB runs the statements before a syntax error.
        return False
