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
from ..storage.named_rows import KEYS, SCORES, regions_or_image
from ..udfs.tables import IMAGES
from ..udfs.values import Row
from ..wording import counted
from .columns import named_columns
from .privacy import is_private_name, is_private_text
from .tabular import is_nested, streamed

MAX_GALLERY = 2000
_SIDE, _LONGEST_TEXT = 360, 2000
_PAGE = """<!doctype html><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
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
            if not (holds_more or name.endswith("xmp_stamp") or is_private_name(f"{name} {kind}")):
                found[name] = False
        elif any(map(is_private_name, {name, *item.mentioned})):
            found[name] = True
        elif not is_private_name(str(kind)):
            found[name] = item.is_plain and not holds_more
    return found


class _Figure(NamedTuple):
    row: Row
    texts: dict[str, str | None]
    has_objects: bool


def _figures(connection: DuckDBPyConnection, rows: DuckDBPyRelation, columns: list[str]) -> list[_Figure]:
    """A row gives one for each photo or surface that it has regions in."""
    values = [regions_or_image(rows), *(f"{identifier(name)}::VARCHAR" for name in columns)]
    found = list(streamed(rows.project(", ".join(values)).limit(MAX_GALLERY + 1)))
    figures, is_listed = [], "region_id" not in map(str.lower, rows.columns)
    for (_, image_id, *texts), own in zip(found, patches(connection, [row[0] for row in found]), strict=True):
        named = dict(zip(columns, texts, strict=True))
        if image_id is not None:
            figures.append(_Figure({"image_id": image_id}, named, False))
        for patch in own:
            ids: Row = {"region_ids": patch.region_ids} if is_listed else {"region_id": patch.region_ids[0]}
            figures.append(_Figure(ids | {"image_id": patch.image_id}, named, bool(patch.objects)))
    if max(len(found), len(figures)) > MAX_GALLERY:
        raise ArgumentError(f"a gallery holds at most {MAX_GALLERY:,} pictures: give the query a LIMIT")
    return figures


def _whereabouts(connection: DuckDBPyConnection, image_ids: list[int]) -> dict[int, tuple[str, list[float]]]:
    """Each image's file name, and all its longitudes and latitudes."""
    check_ids(connection, IMAGES, image_ids)
    layout = Layout.of(connection)
    found = connection.execute(
        f"""SELECT image_id, path, list_distinct([{layout.column("gps_lon")}, {layout.column("gps_lat")}] || coalesce(
            (SELECT list(lon) || list(lat) FROM {layout.regions_and_objects.source}
            WHERE regions.image_id = images.image_id), []))
        FROM images WHERE {among("image_id", image_ids)}"""
    )
    return {image_id: (file_name(path), degrees) for image_id, path, degrees in found.fetchall()}


def write_gallery(connection: DuckDBPyConnection, rows: DuckDBPyRelation, path: Path) -> None:
    is_asked_for = _captions(rows)
    figures = _figures(connection, rows, list(is_asked_for))
    whereabouts = _whereabouts(connection, sorted({row["image_id"] for row, *_ in figures}))
    kinds = zip(rows.columns, rows.types, strict=True)
    numbers = {name for name, kind in kinds if kind.id in ("float", "double")}
    with path.open("w", encoding="utf-8") as page:
        page.write(_PAGE.format(title=counted(len(figures), "picture")))
        for row, texts, has_objects in figures:
            shown = {
                name: text
                for name, text in texts.items()
                if text and (is_asked_for[name] or not is_private_text(text, *whereabouts[row["image_id"]]))
            }
            # The figure has its own places for these.
            if "distance" in numbers and (distance := texts.get("distance")):
                row["distance"] = float(distance)
                shown.pop("distance", None)
            if has_objects:
                row |= {name: float(shown.pop(name)) for name in SCORES if name in numbers and name in shown}
                row |= {name.lower(): shown.pop(name, None) for name in texts if name.lower() == "class"}
            lines = (
                f"{name}: {text[:_LONGEST_TEXT]}{'…' * (len(text) > _LONGEST_TEXT)}" for name, text in shown.items()
            )
            page.write(
                html_figure(connection, row, _SIDE, "".join(f"<br>{html.escape(each)}" for each in lines)) + "\n"
            )
