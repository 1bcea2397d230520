"""Write api.md from the signatures, and sql.md from the function list and the library's comments, running each example.

python docs/write_reference.py
"""

import contextlib
import inspect
import re
import runpy
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import regionsql
from regionsql.cli.demo import copy_photos
from regionsql.library.base import LibraryBase
from regionsql.udfs.functions import FUNCTIONS, Function

PARAMETERS = runpy.run_path(str(Path(__file__).with_name("parameters.py")))
TABLES = (
    "images", "regions", "shades", "edges", "objects", "object_layers", "layer_images", "region_tags", "previews",
    "ingest_errors", "ingest_settings", "ingested_folders", "ingested_sources", "former_paths",
    "phrases", "meaning_model", "regionsql_library",
)  # fmt: skip
INTRODUCTION = """<!-- Written by docs/write_reference.py. Change udfs/functions.py or the COMMENTs in schema/. -->

# SQL reference

A library carries its functions as macros, so DuckDB's own shell, 1.4 or later, runs them with no extension.
From Python, and in the shell with the extension, the same names run compiled kernels. Those marked † are not stored, so use
`regionsql sql`, `regionsql shell` or the [API](python.md). Those marked ‡ need a library that is [embedded](meaning.md).

NULL in gives NULL out. A malformed value, an unknown id or colour, and a negative weight are errors that
name the cause. DuckDB may prefix such a message with "Could not convert string". The examples run on the
demo's library, from inside its folder.

The stored macros read the current database, so after `ATTACH 'photos.duckdb' AS photos`, say `USE photos`. With the
[extension](command-line.md#extension), or after `regionsql.register`, you need not: the functions then work on any
attached library and on exported Parquet files. Those that take an id need `USE` only when two libraries are attached."""


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Sequence[object]) -> str:
        texts = (f"{cell:.4g}" if isinstance(cell, float) else str(cell).replace("|", "\\|") for cell in cells)
        return f"| {' | '.join(texts)} |"

    return "\n".join([line(header), f"|{'---|' * len(header)}", *map(line, rows)])


def signature(function: Function) -> str:
    """With each default filled in."""
    weights = regionsql.weights("images" if "layout" in function.signature else "regions")
    defaults = {name: f"{weight.default:g}" for name, weight in weights.items()}
    return re.sub(r"(\w+) := (?=[,)])", lambda at: at[0] + defaults.get(at[1], "NULL"), function.signature)


def parameter_table(function: str, defaults: dict[str, str], meanings: dict[str, str]) -> str:
    rows = [
        [
            f"`{name}`",
            default and f"`{default}`",
            meanings.get(f"{function}.{name.lstrip('*')}") or meanings[name.lstrip("*")],
        ]
        for name, default in defaults.items()
    ]
    return table(["parameter", "default", "meaning"], rows)


def library_methods() -> dict[str, Callable]:
    """Those that it adds to a connection."""
    groups = [*regionsql.Library.__bases__, LibraryBase, regionsql.Library]
    return {name: each for group in groups for name, each in vars(group).items() if not name.startswith("_")}


def python_reference() -> str:
    found = [
        "<!-- Written by docs/write_reference.py. Change the docstrings or docs/parameters.py. -->",
        "# Python reference",
        "[Python](python.md) shows these in use. `db` is a library, which is also a DuckDB connection.",
    ]
    calls = {
        f"regionsql.{name}": each for name in regionsql.__all__ if inspect.isfunction(each := getattr(regionsql, name))
    }
    calls |= {f"db.{name}": each for name, each in library_methods().items()}
    for name, call in calls.items():
        defaults = {
            str(each.replace(annotation=each.empty, default=each.empty)): ""
            if each.default is each.empty
            else repr(each.default)
            for each in inspect.signature(call).parameters.values()
            if each.name != "self"
        }
        found += [f"## {name}", inspect.cleandoc(call.__doc__ or "").partition("\n\n")[0]]
        found += [parameter_table(name.partition(".")[2], defaults, PARAMETERS["PYTHON"])] if defaults else []
    return "\n\n".join(found) + "\n"


def blocks(db: regionsql.Library, with_results: bool) -> Iterator[str]:
    stored = "WHERE database_name = current_database() AND schema_name = 'main'"
    comments = dict(db.sql(f"SELECT function_name, comment FROM duckdb_functions() {stored}").fetchall())
    yield INTRODUCTION
    index = [[group, ", ".join(f"[{f.name}](#{f.name})" for f in found)] for group, found in FUNCTIONS.items()]
    yield table(["group", "names"], [*index, ["Tables", ", ".join(f"[{name}](#{name})" for name in TABLES)]])
    for group, functions in FUNCTIONS.items():
        yield f"## {group}"
        for function in functions:
            yield f"### {function.name}"
            yield f"`{signature(function)}`{' †' * function.needs_python}{' ‡' * function.needs_embeddings}"
            yield comments[function.name]
            defaults = dict(re.findall(r"(\w+)(?: := ([^,)]+))?", signature(function).partition("(")[2]))
            yield parameter_table(function.name, defaults, PARAMETERS["SQL"])
            yield f"```sql\n{function.example};\n```"
            if with_results and not function.needs_embeddings:
                result = db.sql(function.example)
                yield f"<!-- result -->\n{table(result.columns, result.fetchall())}"

    yield "## Tables"
    kinds = f"SELECT table_name, comment FROM duckdb_tables() {stored} UNION SELECT view_name, comment FROM duckdb_views() {stored}"
    about = dict(db.sql(kinds).fetchall())
    for name in TABLES:
        columns = db.execute(
            f"""SELECT '`' || column_name || '`', split_part(data_type, '(', 1), comment
            FROM duckdb_columns() {stored} AND table_name = ? ORDER BY column_index""",
            [name],
        ).fetchall()
        yield from (f"### {name}", about[name], table(["column", "type", "meaning"], columns))


def reference(db: regionsql.Library, with_results: bool = True) -> str:
    return "\n\n".join(blocks(db, with_results)) + "\n"


if __name__ == "__main__":
    target = Path(__file__).resolve().with_name("sql.md")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), regionsql.connect() as demo:
        copy_photos(Path("photos"))
        demo.ingest("photos")
        target.write_text(reference(demo), encoding="utf-8")
    target.with_name("api.md").write_text(python_reference(), encoding="utf-8")
