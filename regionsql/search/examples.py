"""An id, colours, an image or a value from SQL becomes an `Example`, once."""

import io
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
from duckdb.sqltypes import DuckDBPyType

from ..db.ids import unknown_id
from ..db.statements import literal, scalar
from ..db.types import type_of
from ..errors import ArgumentError, ModelError
from ..index.session import Session
from ..storage.settings import stored_settings
from ..udfs.arrow import row_type, sql_type
from ..udfs.cues import COLOR, MEANING, REGION_CUES, SCENE_MEANING, SPECTRUM, Cue
from ..udfs.cues.graph import Graph
from ..udfs.files.paths import is_virtual
from ..udfs.image_calls import checked_box
from ..udfs.meaning.model import NO_EMBEDDINGS, is_given
from ..udfs.names import path_to_text
from ..udfs.settings import Settings
from ..udfs.tables import IMAGES, REGIONS, Table
from ..udfs.values import Row
from .arguments import amount
from .request import Example
from .text import Text

_KEPT_CONSTANTS = 200


def constant_type(cues: Iterable[Cue], column: str | None) -> str:
    row = row_type({path: kind for cue in cues for path, kind in cue.fields.items()})
    return sql_type(row if column is None else row.field(column).type)


def stored_sql(session: Session, table: Table, wanted: int, cues: Iterable[Cue], column: str | None) -> str:
    """SQL for `region(id)` or `image(id)`, or a column of it, that plans faster than those macros."""
    source = session.layout.only(table, [wanted]) if session.layout.joined else table.stand_in or f"main.{table}"
    row = f"FROM {source} AS {table} WHERE {table.key} = {wanted}"
    if column:
        return f"(SELECT {column} {row})"
    # A macro repeats its argument for each field that it reads.
    kind = constant_type(cues, None)
    if not (found := session.connection.execute(f"SELECT {table}::{kind}::VARCHAR {row}").fetchall()):
        raise unknown_id(table, wanted)
    return f"{literal(found[0][0])}::{kind}"


def evaluate(session: Session, sql: str, parameters: Any, cues: Sequence[Cue], column: str | None) -> tuple[Row, str]:
    """What some cues read of a constant, which is a row or one `column` of it; and the constant as a literal.

    The literal is one string and a cast, which binds far faster than its parts would.
    """
    kind = constant_type(cues, column)
    if column and cues[0].needs_model:
        sql = f"_rq_embedding(({sql}))"
    found = f"SELECT _rq_c::{kind}, _rq_c::{kind}::VARCHAR, typeof(_rq_c) FROM (SELECT ({sql}) AS _rq_c)"
    [(value, text, given)] = session.connection.execute(found, parameters or None).fetchall()
    if column is None and value and len(held := [cue for cue in cues if _has_field(given, cue)]) < len(cues):
        # To be without the field is not the same as to hold NULL in it.
        own = {name: value[name] for cue in held for name in cue.columns}
        return own, f"{literal(text)}::{kind}::{constant_type(held, None)}"
    return value if column is None else {column: value}, f"{literal(text)}::{kind}"


def _has_field(row_type: str, cue: Cue) -> bool:
    """A user's own column may have the name of an optional one."""
    if not cue.is_optional:
        return True
    kind = dict(type_of(row_type).children).get(cue.name)
    return (
        isinstance(kind, DuckDBPyType) and kind.id == "struct" and kind.children[0][0] == cue.fields[cue.name][0].name
    )


def _described_cues(has_spectrum: bool = True) -> list[Cue]:
    """Those that a region from outside the library has with no model."""
    return [cue for cue in REGION_CUES if not cue.needs_model and (has_spectrum or cue is not SPECTRUM)]


def remembered(session: Session, sql: str, parameters: Any, cues: Sequence[Cue], column: str | None) -> tuple[Row, str]:
    """`evaluate`, for SQL that always gives the same value."""
    key = repr((sql, parameters, [cue.name for cue in cues]))
    if key not in session.constants or "..." in key:  # NumPy abbreviates.
        if len(session.constants) >= _KEPT_CONSTANTS:
            session.constants.clear()
        session.constants[key] = evaluate(session, sql, parameters, cues, column)
    return session.constants[key]


def several(query: Any) -> list[Any]:
    """The examples in a query. A list of colours is one palette, and any other list holds several."""
    if _is_vector(query):
        return [query]
    if isinstance(query, np.ndarray) and query.ndim == 1:
        query = query.tolist()
    is_list = isinstance(query, Sequence | set) and not isinstance(query, str | bytes) and not hasattr(query, "_fields")
    if is_list and not len(query):
        raise ArgumentError("cannot search for an empty list: give at least one colour or example")
    if not is_list or all(isinstance(each, str) and not _is_image(each) for each in query):
        return [query]
    return sorted(query) if isinstance(query, set) else list(query)


def unliked(unlike: Any) -> list[Any]:
    is_none = unlike is None or (isinstance(unlike, Sequence | set | np.ndarray) and not len(unlike))
    return [] if is_none else several(unlike)


def region_examples(session: Session, query: Any, box: Sequence[float] | None) -> list[Example]:
    """The box is that of the images among them."""
    queries = several(query)
    has_image = any(map(_is_image, queries))
    return [region_example(session, each, box if _is_image(each) or not has_image else None) for each in queries]


def region_example(session: Session, query: Any, box: Sequence[float] | None = None) -> Example:
    """Read the forms of one query that `Library.similar_regions` lists. Colours and words give no whole row."""
    query = _fetched(getattr(query, "region_id", query))  # A row of results has its id.
    if _is_image(query) or (box is not None and isinstance(query, str)):
        part = "" if box is None else f", {literal(checked_box(box))}"
        value, printed = _from_image(session, "region_of({}" + part + ")", query, _described_cues(), None)
        embed = _by_model(session, query, part or ", [0, 0, 1, 1]", MEANING)
        return Example(value, printed, lacks=frozenset([MEANING.name]), embed=embed)
    if box is not None:
        raise ArgumentError(f"a box needs an image file, not {query!r}")
    if _is_id(query):
        return Example(_id(query, REGIONS), f"region({int(query)})", home=session.contents.parts)
    if isinstance(query, Mapping) and "adcs" in query:  # A row from SQL, such as one of segment's.
        value, printed = _from_value(session, query, _described_cues(isinstance(query.get("spectrum"), Mapping)), None)
        return Example(value, printed, lacks=frozenset([MEANING.name]), embed=_own_embedding(session, query, MEANING))
    if isinstance(query, Text) or _is_embedding(query) or _is_vector(query):
        return _embedding(session, query, MEANING)
    if not (colors := _colors(session, query, "adcs")):
        raise ArgumentError(
            f"cannot search for {query!r:.80}: give a region id, colours, a Text, a vector, or an image file"
        )
    return colors


def image_example(session: Session, query: Any) -> Example:
    """Read the forms of a query that `Library.similar_images` lists."""
    query = _fetched(getattr(query, "image_id", query))
    if _is_id(query):
        row = f"image({int(query)})"
        return Example(_id(query, IMAGES), row, {"scene_meaning": f"{row}.{session.layout.name('scene_meaning')}"})
    if isinstance(query, Text):
        return _embedding(session, query, MEANING)
    if _is_embedding(query) or _is_vector(query):
        return _embedding(session, query, SCENE_MEANING)
    if _is_image(query) or (isinstance(query, str) and Path(query).is_file()):
        # The query is cut as the library's images were. It has no mask, so there the default serves.
        settings = stored_settings(session.connection)
        options = "".join(
            f", {name} := {literal(settings[name])}"
            for name in ("segmenter", "granularity")
            if settings.get(name, "masks") not in (getattr(Settings, name), "masks")
        )
        value, printed = _from_image(session, "graph_of({}" + options + ")", query, [Graph()], "graph")
        return Example(value, None, {"graph": printed}, embed=_by_model(session, query, "", SCENE_MEANING))
    if isinstance(query, Mapping) and "nodes" in query:
        value, printed = _from_value(session, query, [Graph()], "graph")
        return Example(value, None, {"graph": printed}, embed=_own_embedding(session, query, SCENE_MEANING))
    if query and (colors := _colors(session, query, "scene_adcs")):
        return colors
    raise ArgumentError(f"cannot search for {query!r:.80}: give an image's id, path or bytes, colours, or a Text")


def _fetched(query: Any) -> Any:
    """A file by URL or in an archive becomes its bytes, since no SQL function fetches."""
    if not (isinstance(query, str | os.PathLike) and is_virtual(os.fspath(query))):
        return query
    from ..pixels.virtual_sources import fetch_named

    return fetch_named(os.fspath(query))


def _is_embedding(query: Any) -> bool:
    return isinstance(query, Mapping) and {"model", "vector"} <= query.keys()


def _is_vector(query: Any) -> bool:
    """Whole numbers alone are ids. An array or a tensor may be a batch of one, as models give it."""
    if hasattr(query, "__array__") and hasattr(query, "shape"):
        is_flat = len(query.shape) == 1 or (len(query.shape) == 2 and query.shape[0] == 1)
        return is_flat and query.shape[-1] > 0 and "float" in str(getattr(query, "dtype", "")).lower()
    if not isinstance(query, list | tuple) or hasattr(query, "_fields"):
        return False
    return all(isinstance(each, Real | Decimal) for each in query) and not all(
        isinstance(each, Integral) for each in query
    )


def _own_embedding(session: Session, value: Mapping[str, Any], cue: Cue) -> Callable[[], Example] | None:
    return partial(_embedding, session, value["meaning"], cue) if _is_embedding(value.get("meaning")) else None


def _embedding(session: Session, query: Any, cue: Cue) -> Example:
    """From words, a plain vector, or a value that was fetched."""
    if not session.embedded:
        raise ModelError(NO_EMBEDDINGS)
    [column] = cue.columns
    if _is_vector(query):
        numbers = np.array(query.tolist() if hasattr(query, "tolist") else query, float).ravel().tolist()
        value, printed = evaluate(session, f"'{numbers}'::DOUBLE[]", None, [cue], column)
        return Example(value, None, {column: printed})
    if not isinstance(query, Text):
        value, printed = _from_value(session, query, [cue], column)
        return Example(value, None, {column: printed})
    printed = f"{session.layout.name('phrase')}({literal(query.words)})"
    value, _ = remembered(session, printed, None, [cue], column)
    return Example(value, None, {column: printed, "text": literal(query.words)}, words=query.words)


def _by_model(session: Session, source: Any, box: str, cue: Cue) -> Callable[[], Example] | None:
    """A library of the user's own vectors has no model, so there an outside image is compared by its looks."""
    has_none = session.embedded and is_given(session.embedded.model.name)
    return None if has_none else partial(_meaning_of, session, source, box, cue)


def _meaning_of(session: Session, source: Any, box: str, cue: Cue) -> Example:
    call = f"{session.layout.name('meaning_of')}({{}}{box})"
    value, printed = _from_image(session, call, source, [cue], cue.columns[0])
    return Example(value, None, {cue.columns[0]: printed})


def _is_id(query: Any) -> bool:
    return isinstance(query, Integral) and not isinstance(query, bool)


def _id(query: Any, table: Table) -> int:
    if abs(int(query)) >= 2**62:
        raise unknown_id(table, query)
    return int(query)


def _is_image(query: object) -> bool:
    """A string is a file name if it looks like one, and otherwise a colour."""
    if isinstance(query, str):
        return any(mark in query for mark in ("/", ".", os.sep))
    return isinstance(query, bytes | os.PathLike) or _is_pixels(query)


def _is_pixels(query: object) -> bool:
    return query.ndim > 1 and not _is_vector(query) if isinstance(query, np.ndarray) else hasattr(query, "getbands")


def _encoded(pixels: Any) -> bytes:
    """A Pillow image or an array as a TIFF, which holds every mode, with the profile and the orientation."""
    from PIL import Image, ImageOps

    from ..udfs.imaging.metadata import upright

    try:
        image = Image.fromarray(pixels) if isinstance(pixels, np.ndarray) else pixels
        # Damaged EXIF would stop the turning, even where there is nothing to turn.
        image = ImageOps.exif_transpose(image) if any(upright(image)) else image.copy()
        image = image.convert("RGBA") if image.mode != "LA" and image.has_transparency_data else image
        image.save(file := io.BytesIO(), "TIFF")
    except (TypeError, OSError) as error:
        raise ArgumentError(f"cannot search for these pixels; an array must hold uint8 colours: {error}") from None
    return file.getvalue()


def _from_image(session: Session, call: str, source: Any, cues: Sequence[Cue], column: str | None) -> tuple[Row, str]:
    """A file prints as the call that reads it, and anything else as its value."""
    if isinstance(source, str | os.PathLike):
        printed = call.format(literal(path_to_text(Path(source).expanduser().absolute())))
        return evaluate(session, printed, None, cues, column)[0], printed
    return evaluate(
        session, call.format("?::BLOB"), [source if isinstance(source, bytes) else _encoded(source)], cues, column
    )


def _from_value(session: Session, value: Mapping[str, Any], cues: Sequence[Cue], column: str | None) -> tuple[Row, str]:
    row = dict(value) if column is None else {column: value}
    for cue in cues:
        cue.wanted(row)
    return evaluate(session, "?", [dict(value)], cues, column)


def _colors(session: Session, query: Any, column: str) -> Example | None:
    if isinstance(query, Mapping) and "shades" in query:  # An adcs value fetched from SQL.
        value, printed = _from_value(session, query, [COLOR], "adcs")
        return Example({column: value["adcs"]}, column_sql={column: printed})
    if isinstance(query, Mapping) and all(isinstance(color, str) for color in query):
        shares = [amount(f"the share of {color}", share) for color, share in query.items()]
        printed = f"palette({literal(list(query))}, {literal(shares)})"
    elif isinstance(query, str) or (isinstance(query, list | tuple) and all(isinstance(each, str) for each in query)):
        printed = f"palette({literal(query)})"
    else:
        return None
    return Example(
        {column: remembered(session, printed, None, [COLOR], "adcs")[0]["adcs"]}, column_sql={column: printed}
    )


def color_facts(session: Session, color: str) -> tuple[str, list[float]]:
    """A typed colour's basic term, and its sRGB values from 0 to 1."""
    key = f"facts of {color}"
    if key not in session.constants:
        session.constants[key] = tuple(scalar(session.connection, "SELECT (color_name($1), _rq_rgb($1))", [color]))
    return session.constants[key]
