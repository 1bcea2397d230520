"""Which functions give the same answer each time, so that a filter may be run ahead of its query."""

import re
from functools import cache

import duckdb
from sqlglot.tokens import TokenType

from ..index.query import Unsuited
from ..udfs.functions import ALL_FUNCTIONS
from .text import Text

_OURS = {function.name for function in ALL_FUNCTIONS} - {"similar_regions", "similar_images"}
_SYNTAX = {
    "all", "and", "any", "as", "between", "by", "case", "cast", "coalesce", "decimal", "distinct", "else", "exclude",
    "exists", "from", "having", "if", "ifnull", "in", "join", "like", "not", "on", "or", "select", "struct", "then",
    "try_cast", "using", "when", "where",
}  # fmt: skip
# Syntax that changes what a row or a name means, or that sqlglot may read otherwise than DuckDB.
_DOUBTFUL = re.compile(
    r"asof|at|columns|current_\w+|lateral|localtime\w*|nearest|over|pivot|positional|rename|replace|rowid|sample"
    r"|tablesample|unpivot|unnest|with|\#"
)


@cache
def _builtins() -> tuple[frozenset[str], frozenset[str]]:
    """DuckDB's own repeatable functions: those of one row, and the aggregates."""
    with duckdb.connect() as connection:
        rows = connection.sql(
            "SELECT function_name, function_type, stability, macro_definition FROM duckdb_functions()"
        ).fetchall()
    aggregates = {name for name, kind, _, _ in rows if kind == "aggregate"} | {
        "geomean",
        "geometric_mean",
        "wavg",
        "weighted_avg",
    }
    unstable = {name for name, kind, stability, _ in rows if kind == "scalar" and stability != "CONSISTENT"}
    scalars = {name for name, kind, _, _ in rows if kind == "scalar"} - unstable
    for name, kind, _, body in rows:
        if kind == "macro" and set(re.findall(r"(\w+)\"?\(", body)) <= scalars | _SYNTAX and "current_" not in body:
            scalars.add(name)
    return frozenset(scalars - aggregates), frozenset(aggregates)


def aggregates_in(text: Text) -> list[int]:
    """The places of the aggregate calls. Raises Unsuited for anything that may not be repeatable."""
    found = []
    for place, token in enumerate(text.tokens):
        if token.token_type in (TokenType.STRING, TokenType.NUMBER):
            continue
        word = token.text.lower().split()[-1] if token.text.strip() else ""
        if (_DOUBTFUL.fullmatch(word) and token.token_type != TokenType.IDENTIFIER) or word == "rowid":
            raise Unsuited(f"it uses {word.upper()}")
        is_call = place + 1 < len(text.tokens) and text.tokens[place + 1].token_type == TokenType.L_PAREN
        if is_call and re.match(r"\w", word):
            if place and text.tokens[place - 1].token_type == TokenType.DOT:
                raise Unsuited(f"it calls {word} after a dot")
            if word in _OURS or word in _SYNTAX:
                continue
            scalars, aggregates = _builtins()
            if word in aggregates:
                found.append(place)
            elif word not in scalars:
                raise Unsuited(f"{word} may not give the same answer twice")
    return found
