"""A query's rows as one page of pictures. It is made to be sent on, so it tells no place or path unless asked."""

import html
from pathlib import Path
from typing import NamedTuple

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from ..db.ids import check_ids
from ..db.statements import among, identifier
from ..draw.sheet import file_name, html_figure
from ..errors import ArgumentError
from ..format.layout import Layout
from ..ground.patches import patches
from ..storage.named_rows import KEYS, regions_or_image
from ..udfs.tables import IMAGES
from ..udfs.values import Row
from .columns import named_columns
from .privacy import is_private_name, is_private_text
from .tabular import is_nested, streamed

MAX_GALLERY = 2000
_SIDE, _LONGEST_TEXT = 360, 2000
_PAGE = """<!doctype html><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{count:,} pictures</title>
<body style="background:#16181d;color:#eceef2;font-family:system-ui;display:flex;flex-wrap:wrap;gap:16px;margin:16px">
"""


def _captions(rows: DuckDBPyRelation) -> dict[str, bool]:
    """The columns to print, and whether the query asks for each whatever it holds."""
    named, found = named_columns(rows), {}
    for name, kind in zip(rows.columns, rows.types, strict=True):
        if name.lower() in KEYS or kind.id == "blob":
            continue
        holds_more = is_nested(kind) or str(kind) == "JSON"
        if (item := named.get(name.lower())) is None:
            if not (holds_more or is_private_name(f"{name} {kind}")):
                found[name] = False
        elif any(map(is_private_name, {name, *item.mentioned})):
            found[name] = True
        elif not is_private_name(str(kind)):
            found[name] = item.is_plain and not holds_more
    return found


class _Figure(NamedTuple):
    row: Row
    texts: dict[str, str | None]


def _figures(connection: DuckDBPyConnection, rows: DuckDBPyRelation, columns: list[str]) -> list[_Figure]:
    """A row gives one for each photo or surface that it has regions in."""
    values = [regions_or_image(rows), *(f"{identifier(name)}::VARCHAR" for name in columns)]
    found = list(streamed(rows.project(", ".join(values)).limit(MAX_GALLERY + 1)))
    figures = []
    for (_, image_id, *texts), own in zip(found, patches(connection, [row[0] for row in found]), strict=True):
        shown = [(patch.image_id, patch.region_ids) for patch in own] if image_id is None else [(image_id, [])]
        figures += [
            _Figure({"image_id": each, "region_ids": ids}, dict(zip(columns, texts, strict=True)))
            for each, ids in shown
        ]
    if max(len(found), len(figures)) > MAX_GALLERY:
        raise ArgumentError(f"a gallery holds at most {MAX_GALLERY:,} pictures: give the query a LIMIT")
    return figures


def _whereabouts(connection: DuckDBPyConnection, image_ids: list[int]) -> dict[int, tuple[str, list[float]]]:
    """Each image's file name, and all its longitudes and latitudes."""
    check_ids(connection, IMAGES, image_ids)
    layout = Layout.of(connection)
    found = connection.execute(
        f"""SELECT image_id, path, list_distinct([{layout.column("gps_lon")}, {layout.column("gps_lat")}] || coalesce(
            (SELECT list(lon) || list(lat) FROM regions WHERE regions.image_id = images.image_id), []))
        FROM images WHERE {among("image_id", image_ids)}"""
    )
    return {image_id: (file_name(path), degrees) for image_id, path, degrees in found.fetchall()}


def write_gallery(connection: DuckDBPyConnection, rows: DuckDBPyRelation, path: Path) -> None:
    is_asked_for = _captions(rows)
    figures = _figures(connection, rows, list(is_asked_for))
    whereabouts = _whereabouts(connection, sorted({row["image_id"] for row, _ in figures}))
    is_measured = any(
        name == "distance" and kind.id in ("float", "double")
        for name, kind in zip(rows.columns, rows.types, strict=True)
    )
    with path.open("w", encoding="utf-8") as page:
        page.write(_PAGE.format(count=len(figures)))
        for row, texts in figures:
            if is_measured and (distance := texts["distance"]):
                row, texts = row | {"distance": float(distance)}, texts | {"distance": None}
            lines = (
                f"{name}: {text[:_LONGEST_TEXT]}{'…' * (len(text) > _LONGEST_TEXT)}"
                for name, text in texts.items()
                if text and (is_asked_for[name] or not is_private_text(text, *whereabouts[row["image_id"]]))
            )
            page.write(
                html_figure(connection, row, _SIDE, "".join(f"<br>{html.escape(each)}" for each in lines)) + "\n"
            )
