"""The SQL in `schema/`, with the constants that it shares with the kernels filled in."""

import re
from functools import cache
from pathlib import Path
from string import Template

import numpy as np

from ..udfs.compare.weights import DEFAULT_WEIGHTS, SCALES
from ..udfs.imaging import color
from ..udfs.values import MAX_PALETTE, SHARE_TOLERANCE

SCHEMA = Path(__file__).parents[1] / "schema"


def private_schema(library_id: str) -> str:
    return f"use_this_library_first_{library_id}"


def _doubles(value: float | np.ndarray) -> str:
    """With exponents, or DuckDB would read decimals."""
    if isinstance(value, np.ndarray):
        return f"[{', '.join(map(_doubles, value))}]"
    return np.format_float_scientific(value, trim="-")


@cache
def _constants() -> dict[str, str]:
    numbers = {
        "rgb_to_xyz": color.RGB_TO_XYZ,
        "xyz_to_rgb": np.linalg.inv(color.RGB_TO_XYZ),
        "kappa": color.KAPPA,
        "white_u": color.WHITE_U,
        "white_v": color.WHITE_V,
        "gamut_diameter": color.GAMUT_DIAMETER,
        "share_tolerance": SHARE_TOLERANCE,
        **{f"{name}_scale": scale for name, scale in SCALES._asdict().items()},
    }
    return {
        **{name: _doubles(value) for name, value in numbers.items()},
        **{f"{name}_weight": str(weight) for name, weight in DEFAULT_WEIGHTS._asdict().items()},
        "max_palette": str(MAX_PALETTE),
    }


def script(path: Path, library_id: str = "") -> str:
    text = Template(path.read_text(encoding="utf-8"))
    return text.substitute(_constants(), library_id=library_id, private=private_schema(library_id))


def migrations() -> list[Path]:
    """Migration n takes a library from format n − 1 to format n."""
    return sorted((SCHEMA / "migrations").glob("*.sql"))


@cache
def pure_macros() -> str:
    """The macros that read no table."""
    return "\n".join(map(script, sorted((SCHEMA / "macros").glob("*.sql"))))


def lookups(library_id: str) -> str:
    return script(SCHEMA / "lookups.sql", library_id)


@cache
def compiled_macros() -> str:
    return script(SCHEMA / "compiled.sql")


def created_names(sql: str) -> set[str]:
    """The tables, views and macros that a script makes in the main schema."""
    return set(re.findall(r"^CREATE (?:TABLE|VIEW|MACRO) (\w+)\s*[(A]", sql, re.MULTILINE))
