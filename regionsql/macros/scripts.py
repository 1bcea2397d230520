"""The SQL in `schema/`, with the constants that it shares with the kernels filled in."""

from collections.abc import Callable, Container
from functools import cache, lru_cache
from pathlib import Path
from string import Template

import numpy as np

from ..db.statements import literal
from ..db.tokens import Statement, split, statement, strings_in
from ..format.additions import added_columns, first_columns
from ..format.schema import SCHEMA
from ..udfs import values, weights
from ..udfs.arrow import GRAPH, MEANING, SHADES, SPECTRUM, sql_type
from ..udfs.cues import REGION_CUES, SCENE_MEANING
from ..udfs.describe import landmarks
from ..udfs.describe.peano import MOTIFS
from ..udfs.imaging import color
from .cue_sql import cue_constants

# Raise this with every change to a stored macro. Libraries renew theirs when next opened for writing. They are known
# from a user's by their comments, so move a comment that you change or drop to schema/stored/former_comments.txt.
MACRO_VERSION = 8
_SEARCHED_DISTANCES = ("adcs_dist", "texture_dist", "region_dist", "graph_dist")
_STORED, _TEMPORARY = "CREATE MACRO", "CREATE OR REPLACE TEMP MACRO"
_COMMENTS = ("COMMENT ON MACRO", "COMMENT ON MACRO TABLE")


def private_schema(library_id: str) -> str:
    return f"use_this_library_first_{library_id}"


def _doubles(value: float | np.ndarray) -> str:
    """With exponents, or DuckDB would read decimals."""
    if isinstance(value, np.ndarray):  # One string binds much faster than hundreds of numbers.
        return f"('{value.tolist()}'::DOUBLE{'[]' * value.ndim})"
    return np.format_float_scientific(value, trim="-")


@cache
def _constants() -> dict[str, str]:
    """$name is the module constant NAME."""
    found = {"xyz_to_rgb": _doubles(np.linalg.inv(color.RGB_TO_XYZ))}
    for module in (color, landmarks, values, weights):
        for name, value in vars(module).items():
            if name.isupper() and isinstance(value, int | float | np.ndarray):
                found[name.lower()] = str(value) if isinstance(value, int) else _doubles(value)
    found |= cue_constants(REGION_CUES)
    found |= {f"graph_{name}": str(weight) for name, weight in weights.DEFAULT_GRAPH_WEIGHTS._asdict().items()}
    found |= {"basic_colors": str(list(values.BASIC_COLORS)), "color_terms": str(list(values.COLOR_TERMS))}
    found |= {"graph_type": sql_type(GRAPH), "shades_type": sql_type(SHADES), "meaning_type": sql_type(MEANING)}
    found |= {"spectrum_type": sql_type(SPECTRUM), "scene_meaning_weight": str(SCENE_MEANING.weight)}
    return found | {"motif_steps": "".join(str(path.index(cell)) for path in MOTIFS for cell in range(4))}


def script(path: Path, /, library_id: str = "", **names: str) -> str:
    text = Template(path.read_text(encoding="utf-8"))
    return text.substitute(_constants(), library_id=library_id, private="$private", **names).replace(
        "$private", private_schema(library_id)
    )


@cache
def pure_macros() -> str:
    """The macros that read no table."""
    return "\n".join(map(script, sorted((SCHEMA / "stored").glob("[0-9]_*.sql"))))


def lookups(library_id: str, /, **names: str) -> str:
    public = script(
        SCHEMA / "stored/lookups_public.sql", library=f"'{library_id}'", lookup="_rq_use_this_library_first_"
    )
    distances = {name: text for name, text in comments(pure_macros()).items() if name in _SEARCHED_DISTANCES}
    later = [names[name] for name, column in added_columns().items() if column.table == "regions"]
    names |= {"all_of_a_region": ", ".join(f"_rq_o.{name}" for name in (*first_columns()["regions"], *later))}
    names |= {"distance_names": literal(list(distances)), "distance_comments": literal(list(distances.values()))}
    return f"{script(SCHEMA / 'stored/lookups.sql', library_id, **names)}\n{public}\n{geometry()}"


def geometry() -> str:
    return script(SCHEMA / "stored/geometry.sql")


def compiled_macros(prefix: str) -> str:
    """`prefix` starts the names of the row kernels."""
    return script(SCHEMA / "session/compiled.sql", kernel=prefix)


def python_macros() -> str:
    return script(SCHEMA / "session/python.sql")


def scans() -> str:
    return temporary(script(SCHEMA / "session/scans.sql"))


def for_any_connection(prefix: str, names: dict[str, str]) -> str:
    """Every function that needs no Python, as temporary macros. Each comes once, and after those that it calls.

    `names` are those of the later tables.
    """
    macros = _definitions(temporary(pure_macros())) | _definitions(compiled_macros(prefix))
    stand_ins = temporary(script(SCHEMA / "attached/stand_ins.sql"))
    late = [macros.pop(name) for name in _definitions(stand_ins) if name in macros]
    public = temporary(script(SCHEMA / "stored/lookups_public.sql", library="NULL", lookup="_rq_any_"))
    return "\n".join(
        [
            stand_ins,
            *macros.values(),
            *late,
            public,
            temporary(script(SCHEMA / "attached/any_library.sql", **names)),
            scans(),
        ]
    )


@lru_cache(32)
def _statements(script: str) -> list[tuple[Statement, str]]:
    """Each in its parts, and whole."""
    return [(statement(sql), sql) for sql in split(script)]


def _definitions(macros: str) -> dict[str, str]:
    return {each.name: sql for each, sql in _statements(macros) if each.opening == _TEMPORARY and not each.schema}


def created_names(sql: str) -> set[str]:
    """The tables, views and macros that a script makes in the main schema."""
    openings = ("CREATE TABLE", "CREATE VIEW", _STORED)
    return {each.name for each, _ in _statements(sql) if each.opening in openings and not each.schema}


def comments(macros: str) -> dict[str, str]:
    """By the name of their macro."""
    found = (each for each, _ in _statements(macros) if each.opening in _COMMENTS and not each.schema)
    return {each.name: "".join(strings_in(each.rest)) for each in found}


def former_comments() -> list[str]:
    return (SCHEMA / "stored/former_comments.txt").read_text(encoding="utf-8").splitlines()


def _rewritten(script: str, head: Callable[[Statement], str | None]) -> str:
    """`head` gives the new start of a statement about a macro of the main schema, or None to leave it out."""
    kept = []
    for each, sql in _statements(script):
        if each.schema or each.opening not in (_STORED, _TEMPORARY, *_COMMENTS):
            kept.append(sql)
        elif start := head(each):
            kept.append(f"{start} {each.rest}")
    return "\n".join(kept)


def temporary(macros: str) -> str:
    """A script's macros, for one connection alone."""
    return _rewritten(macros, lambda each: None if each.opening in _COMMENTS else f"{_TEMPORARY} {each.name}")


def renewing(macros: str, spared: Container[str]) -> str:
    """A script that replaces the stored macros. Those that are `spared` it only hides, behind temporary ones."""

    def head(each: Statement) -> str | None:
        if each.opening in _COMMENTS:
            return None if each.name in spared else f"{each.opening} {each.name}"
        return f"{_TEMPORARY if each.name in spared else 'CREATE OR REPLACE MACRO'} {each.name}"

    return _rewritten(macros, head)


def with_names(macros: str, name: Callable[[str], str]) -> str:
    """A script whose macros are made under other names. No macro of ours calls one that may be renamed."""
    return _rewritten(macros, lambda each: f"{each.opening} {name(each.name)}")
