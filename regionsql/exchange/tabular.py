"""A relation as CSV and JSON text. DuckDB writes each value, since Python's types cannot hold them all."""

import re
from collections.abc import Generator, Sequence
from contextlib import closing
from typing import Any, TextIO

import duckdb
from duckdb import DuckDBPyRelation
from duckdb.sqltypes import DuckDBPyType

from ..db.statements import literal

# A spreadsheet runs such text as a formula, unless an apostrophe comes first. Text that has one gets
# another, so that dropping one always gives the text back.
_NEEDS_APOSTROPHE = r"^(?:['\t\r]|[\s\pZ\x0b\x1c-\x1f\x85]*[-=+@])"
_NEEDS_QUOTES = r'^$|[",\r\n]'
# DuckDB writes these bare, and a decimal may start with its point. JSON forbids both.
_MENDED = {"NaN": '"nan"', "-NaN": '"nan"', "Infinity": '"inf"', "-Infinity": '"-inf"', ".": "0."}
_FORBIDDEN = re.compile(r"-?NaN|-?Infinity|(?<!\d)\.(?=\d)")
_STRING_OR_FORBIDDEN = re.compile(rf'"(?:[^"\\]|\\.)*"|{_FORBIDDEN.pattern}')


def is_nested(kind: DuckDBPyType) -> bool:
    return kind.id in ("list", "array", "struct", "tuple", "map", "union", "variant")


def streamed(rows: DuckDBPyRelation) -> Generator[tuple[Any, ...], None, None]:
    """Rows of plain types, a batch at a time. DuckDB's `iter_rows` would hold them all.

    The connection is busy until they end or are closed, and an error's traceback keeps a variable that holds them alive.
    """
    try:
        for batch in rows.to_arrow_reader(2048):
            yield from zip(*(column.to_pylist() for column in batch), strict=True)
    except OSError as error:  # Arrow passes on only the text of DuckDB's error.
        raise duckdb.Error(str(error)) from None


def _with_hex(value: str, kind: DuckDBPyType, depth: int = 0) -> str:
    """SQL for a value with its blobs in hex."""
    if "BLOB" not in str(kind):
        return value
    item = f"_rq_item_{depth}"
    match kind.id:
        case "blob":
            return f"lower(hex({value}))"
        case "list" | "array":
            return f"list_transform({value}, lambda {item}: {_with_hex(item, _members(kind)['child'], depth + 1)})"
        case "map":
            entry = _with_hex(item, duckdb.struct_type(_members(kind)), depth + 1)
            return f"map_from_entries(list_transform(map_entries({value}), lambda {item}: {entry}))"
        case "struct":
            fields = (
                f"{literal(name)}: {_with_hex(f'struct_extract({value}, {literal(name)})', member, depth)}"
                for name, member in _members(kind).items()
            )
            return f"CASE WHEN {value} IS NOT NULL THEN {{{', '.join(fields)}}} END"
    return value


def _members(kind: DuckDBPyType) -> dict[str, Any]:
    return dict(kind.children)


def _strict(text: str) -> str:
    if not _FORBIDDEN.search(text):
        return text
    return _STRING_OR_FORBIDDEN.sub(lambda found: _MENDED.get(found[0], found[0]), text)


def json_objects(rows: DuckDBPyRelation, places: Sequence[int], *beside: str) -> Generator[tuple[Any, ...], None, None]:
    """For each row: the columns at `places` as a JSON object, and then the values of the SQL `beside`."""
    names, kinds = rows.columns, rows.types
    members: dict[str, str] = {}
    for place in places:
        name = names[place]
        while name in members:  # A repeated key would hide a column.
            name += "_"
        members[name] = _with_hex(f"#{place + 1}", kinds[place])
    pairs = ", ".join(f"{literal(name)}, {value}" for name, value in members.items())
    for text, *others in streamed(rows.project(", ".join([f"json_object({pairs})", *beside]))):
        yield _strict(text), *others


def write_json(rows: DuckDBPyRelation, file: TextIO) -> None:
    opening = "["
    for (text,) in json_objects(rows, range(len(rows.columns))):
        file.write(f"{opening}\n{text}")
        opening = ","
    file.write("[]\n" if opening == "[" else "\n]\n")


def _csv_cell(value: str, kind: DuckDBPyType) -> str:
    plain = _with_hex(value, kind)
    text = f"to_json({plain})::VARCHAR" if is_nested(kind) else f"({plain})::VARCHAR"
    if kind.id == "decimal":
        text = rf"regexp_replace({text}, '^(-?)\.', '\10.')"
    if kind.id in ("varchar", "enum"):
        text = f"if(regexp_matches({text}, {literal(_NEEDS_APOSTROPHE)}), '''' || {text}, {text})"
    quoted = f"""'"' || replace({text}, '"', '""') || '"'"""
    return f"if(regexp_matches({text}, {literal(_NEEDS_QUOTES)}), {quoted}, coalesce({text}, ''))"


def _csv_lines(rows: DuckDBPyRelation) -> Generator[str, None, None]:
    cells = ", ".join(_csv_cell(f"#{number}", kind) for number, kind in enumerate(rows.types, 1))
    for (line,) in streamed(rows.project(f"concat_ws(',', {cells})")):
        yield (line or '""') + "\n"  # Readers skip an empty line.


def write_csv(rows: DuckDBPyRelation, file: TextIO) -> None:
    """NULL is an empty cell, and empty text is quoted. Nested values are JSON."""
    with closing(_csv_lines(rows)) as lines, duckdb.connect() as connection:
        first = next(lines, "")  # A query that fails at once prints no header.
        file.writelines(_csv_lines(connection.values(list(rows.columns))))
        file.write(first)
        file.writelines(lines)
