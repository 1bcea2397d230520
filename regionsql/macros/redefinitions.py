"""Which functions do not mean on a connection what they mean to us. Only the catalog is asked."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import NamedTuple

import duckdb
from duckdb import DuckDBPyConnection

from ..db.tokens import Token, called_in, code
from ..format.layout import Layout
from ..udfs.kernel_cache import cache_folder
from . import scripts
from .catalog import our_macros

# The temporary macro that we make last. The catalog numbers its entries in order, so any later one is the user's.
LAST_OF_OURS = "_rq_last_of_ours"

_CAST = ("cast", "(", "as", "double", ")")
_MACROS = """WITH _rq_all AS MATERIALIZED (
        SELECT lower(function_name) AS _rq_name, database_name, schema_name, function_type, function_oid, comment,
            parameters, macro_definition, internal
        FROM duckdb_functions()
    )
    SELECT _rq_name, database_name = 'temp', min(function_oid), bool_and(comment IS NOT NULL),
        _rq_name IN (SELECT _rq_name FROM _rq_all WHERE internal),
        string_agg(parameters::VARCHAR || ' ' || macro_definition, ' ' ORDER BY len(parameters), macro_definition)
    FROM _rq_all
    WHERE NOT internal AND macro_definition IS NOT NULL AND database_name IN (current_database(), 'temp') AND schema_name = 'main'
    GROUP BY 1, 2, function_type"""


class _Macro(NamedTuple):
    name: str
    is_temporary: bool
    number: int
    has_comment: bool
    hides_builtin: bool
    definition: str


def _macros(connection: DuckDBPyConnection) -> list[_Macro]:
    return list(map(_Macro._make, connection.execute(_MACROS).fetchall()))


def redefined(connection: DuckDBPyConnection, layout: Layout) -> frozenset[str]:
    """Our public functions and DuckDB's that the user has replaced, hidden or dropped, and the macros that call those."""
    pure, ours = scripts.created_names(scripts.pure_macros()), our_macros()
    macros = _macros(connection)
    last = max((macro.number for macro in macros if macro.name == LAST_OF_OURS), default=0)
    shadows = {macro.name for macro in macros if macro.is_temporary}
    seen = [macro for macro in macros if macro.is_temporary or macro.name not in shadows]
    altered = _altered([macro for macro in seen if not macro.is_temporary and macro.name in pure])

    def is_theirs(macro: _Macro) -> bool:
        if macro.is_temporary:
            return macro.number > last
        # To replace a macro drops its comment. The catalog shows no other sign of a parameter's new default.
        is_intact = macro.has_comment and macro.name not in altered
        return not is_intact or macro.name not in ours or macro.name in layout.renamed

    theirs = {macro.name for macro in seen if is_theirs(macro) and (macro.name in ours or macro.hides_builtin)}
    dropped = pure - {macro.name for macro in seen}
    return frozenset(name for name in _with_callers(theirs | dropped, seen) if not name.startswith("_rq_"))


def _altered(stored: Sequence[_Macro]) -> set[str]:
    """Which of these macros, that read no table, are not as we define them.

    To find out takes a blank database. So where none is, an empty file in the cache says so to later processes.
    """
    script, definitions = scripts.pure_macros(), sorted((macro.name, macro.definition) for macro in stored)
    digest = hashlib.sha256(repr((duckdb.__version__, script, definitions)).encode()).hexdigest()
    mark = (folder := cache_folder()) and folder / f"intact-macros-{digest[:32]}"
    if mark and mark.exists():
        return set()
    altered = {name for name, definition in definitions if _gist(definition) != _gist(_originals(script)[name])}
    if mark and not altered:
        with suppress(OSError):
            mark.touch()
    return altered


@cache
def _originals(script: str) -> dict[str, str]:
    """A script's macros, as this DuckDB prints them."""
    with duckdb.connect(config={"threads": 1}) as blank:
        return {macro.name: macro.definition for macro in _macros(blank.execute(script))}


@lru_cache(500)
def _gist(definition: str) -> list[str | float]:
    """A macro that has been in a file prints its numbers otherwise, as casts, and computed ones depend on the processor."""

    def plain(token: Token) -> str | float:
        return (
            round(float(token.text), 9)
            if token.kind == duckdb.token_type.numeric_const
            else token.text.strip('"').lower()
        )

    return [plain(token) for token in code(definition) if plain(token) not in _CAST and not token.text.startswith("'[")]


def _with_callers(names: set[str], macros: Sequence[_Macro]) -> set[str]:
    def is_caller(macro: _Macro) -> bool:
        text = macro.definition.lower()  # Most hold none of the names, and need not be read.
        return any(name in text for name in names) and bool(called_in(text) & names)

    while callers := {macro.name for macro in macros if macro.name not in names and is_caller(macro)}:
        names = names | callers
    return names
