"""The SQL in `schema/`, with the constants that it shares with the kernels filled in."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from string import Template

import numpy as np

from ..db.statements import literal
from ..format.schema import SCHEMA
from ..udfs import values, weights
from ..udfs.arrow import GRAPH, MEANING, SHADES, sql_type
from ..udfs.cues import REGION_CUES, SCENE_MEANING
from ..udfs.describe import landmarks
from ..udfs.describe.peano import MOTIFS
from ..udfs.imaging import color
from .cue_sql import cue_constants

# Raise this with every change to a stored macro. Libraries renew theirs when next opened for writing. They are known
# from a user's by their comments, so move a comment that you change or drop to schema/stored/former_comments.txt.
MACRO_VERSION = 3
# The macros of these versions differ only in those that a library's own connection shadows.
ALIKE_UNDER_SHADOWS = range(2, MACRO_VERSION + 1)
_SEARCHED_DISTANCES = ("adcs_dist", "texture_dist", "region_dist", "graph_dist")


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
    found |= {"scene_meaning_weight": str(SCENE_MEANING.weight)}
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
    names |= {"distance_names": literal(list(distances)), "distance_comments": literal(list(distances.values()))}
    return f"{script(SCHEMA / 'stored/lookups.sql', library_id, **names)}\n{public}"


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


def _definitions(macros: str) -> dict[str, str]:
    pattern = r"^CREATE OR REPLACE TEMP MACRO (\w+).*?;$"
    return {found[1]: found[0] for found in re.finditer(pattern, macros, re.MULTILINE | re.DOTALL)}


def created_names(sql: str) -> set[str]:
    """The tables, views and macros that a script makes in the main schema."""
    return set(re.findall(r"^CREATE (?:TABLE|VIEW|MACRO) (\w+)\s*[(A]", sql, re.MULTILINE))


def comments(macros: str) -> dict[str, str]:
    """By the name of their macro."""
    found = re.findall(r"^COMMENT ON MACRO (?:TABLE )?(\w+) IS '(.*)';$", macros, re.MULTILINE)
    return {name: text.replace("''", "'") for name, text in found}


def former_comments() -> list[str]:
    return (SCHEMA / "stored/former_comments.txt").read_text(encoding="utf-8").splitlines()


def temporary(macros: str, only: Iterable[str] | None = None) -> str:
    """A script's macros, or only those of some names, for one connection alone."""
    name = r"\w+" if only is None else f"(?:{'|'.join(map(re.escape, only))})"
    macros = re.sub(rf"^COMMENT ON MACRO (?:TABLE )?{name} IS .*", "", macros, flags=re.MULTILINE)
    return re.sub(rf"^CREATE MACRO (?={name}\s*\()", "CREATE OR REPLACE TEMP MACRO ", macros, flags=re.MULTILINE)


def with_names(macros: str, name: Callable[[str], str]) -> str:
    """A script whose macros are made under other names. No macro of ours calls one that may be renamed."""
    return re.sub(
        r"^((?:CREATE|COMMENT) .*?MACRO (?:TABLE )?)(\w+)", lambda at: at[1] + name(at[2]), macros, flags=re.M
    )
