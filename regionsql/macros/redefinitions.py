"""Which functions do not mean on a connection what they mean to us. Only the catalog is asked."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

import duckdb
from duckdb import DuckDBPyConnection

from ..format.layout import Layout
from . import scripts
from .catalog import our_macros

# The temporary macro that we make last. The catalog numbers its entries in order, so any later one is the user's.
LAST_OF_OURS = "_rq_last_of_ours"

_NUMBER = re.compile(r"\d+\.?\d*(e[-+]?\d+)?")
_CAST = ("cast", "(", "as", "double", ")")
_MACROS = """SELECT lower(function_name), database_name = 'temp', min(function_oid), bool_and(comment IS NOT NULL),
        string_agg(parameters::VARCHAR || ' ' || macro_definition, ' ' ORDER BY len(parameters), macro_definition)
    FROM duckdb_functions()
    WHERE NOT internal AND macro_definition IS NOT NULL AND database_name IN (current_database(), 'temp') AND schema_name = 'main'
    GROUP BY 1, 2, function_type"""


class _Macro(NamedTuple):
    name: str
    is_temporary: bool
    number: int
    has_comment: bool
    definition: str


def _macros(connection: DuckDBPyConnection) -> list[_Macro]:
    return list(map(_Macro._make, connection.execute(_MACROS).fetchall()))


@cache
def _originals(script: str) -> tuple[dict[str, str], frozenset[str], frozenset[str]]:
    """Our macros that read no table, as this DuckDB prints them; the names of all ours; and those of its own functions."""
    with duckdb.connect(config={"threads": 1}) as blank:
        builtins = blank.execute("SELECT DISTINCT lower(function_name) FROM duckdb_functions()").fetchall()
        pure = {macro.name: macro.definition for macro in _macros(blank.execute(script))}
    return pure, frozenset(our_macros()), frozenset(name for (name,) in builtins)


def _tokens(sql: str) -> list[str]:
    """In lower case, and without the quotes of a name."""
    text = sql.encode(errors="replace")  # The tokens' places count bytes.
    starts = [*(start for start, _ in duckdb.tokenize(sql)), len(text)]
    tokens = (text[start:end].decode().partition("/*")[0].partition("--")[0] for start, end in pairwise(starts))
    return [token.strip().strip('"').lower() for token in tokens if token]


def named_in(sql: str) -> set[str]:
    return set(_tokens(sql))


def called_in(sql: str) -> set[str]:
    return {name for name, following in pairwise(_tokens(sql)) if following == "("}


@lru_cache(500)
def _gist(definition: str) -> list[str | float]:
    """A macro that has been in a file prints its numbers otherwise, as casts, and computed ones depend on the processor."""
    tokens = [token for token in _tokens(definition) if token not in _CAST and not token.startswith("'[")]
    return [round(float(token), 9) if _NUMBER.fullmatch(token) else token for token in tokens]


def redefined(connection: DuckDBPyConnection, layout: Layout) -> frozenset[str]:
    """Our public functions and DuckDB's that the user has replaced, hidden or dropped, and the macros that call those."""
    pure, ours, builtins = _originals(scripts.pure_macros())
    macros = _macros(connection)
    last = max((macro.number for macro in macros if macro.name == LAST_OF_OURS), default=0)
    shadows = {macro.name for macro in macros if macro.is_temporary}
    seen = [macro for macro in macros if macro.is_temporary or macro.name not in shadows]

    def is_theirs(macro: _Macro) -> bool:
        if macro.is_temporary:
            return macro.number > last
        # To replace a macro drops its comment. The catalog shows no other sign of a parameter's new default.
        is_intact = macro.has_comment and _gist(pure.get(macro.name, macro.definition)) == _gist(macro.definition)
        return not is_intact or macro.name not in ours or macro.name in layout.renamed

    theirs = {macro.name for macro in seen if is_theirs(macro)} & (ours | builtins)
    dropped = pure.keys() - {macro.name for macro in seen}
    return frozenset(name for name in _with_callers(theirs | dropped, seen) if not name.startswith("_rq_"))


def _with_callers(names: set[str], macros: Sequence[_Macro]) -> set[str]:
    def is_caller(macro: _Macro) -> bool:
        text = macro.definition.lower()  # Most hold none of the names, and need not be read.
        return any(name in text for name in names) and bool(called_in(text) & names)

    while callers := {macro.name for macro in macros if macro.name not in names and is_caller(macro)}:
        names = names | callers
    return names
