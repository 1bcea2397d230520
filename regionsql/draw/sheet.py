"""A contact sheet of results, with the matched regions and objects outlined in white."""

import base64
import html
import io
from collections.abc import Sequence
from decimal import Decimal
from pathlib import PurePath, PureWindowsPath
from typing import NamedTuple, cast

import numpy as np
from duckdb import DuckDBPyConnection
from PIL import Image, ImageDraw, ImageFont

from ..db.statements import Executes
from ..format.layout import Layout
from ..ground.patches import Patch, patches
from ..pixels.originals import stored_image
from ..storage.named_rows import KEYS, SCORES, look_up
from ..udfs.values import Row
from .highlight import close_up, highlighted
from .scene import photo
from .text import font_for, one_line, title

# What a sheet reads of a row.
COLUMNS = (*KEYS, "distance", "class", *SCORES)
SIDE, MARGIN, LINE, HEADING = 240, 14, 17, 34
PAPER, INK, FAINT = "#16181d", "#eceef2", "#9aa1ad"
MAX_TILES, MAX_NOTEBOOK_TILES = 200, 40
# A caption lists so many regions, and counts more.
MAX_IDS = 8


class Section(NamedTuple):
    """Rows have an image_id, a region_id or region_ids, and may have the other `COLUMNS`."""

    heading: str
    rows: Sequence[Row]


def contact_sheet(library: Executes, sections: Sequence[Section], columns: int = 5) -> Image.Image:
    connection, strips = cast(DuckDBPyConnection, library), []
    columns = max(1, min(columns, max(len(section.rows) for section in sections)))
    width = MARGIN + columns * (SIDE + MARGIN)
    for heading, rows in sections:
        if heading or not rows:
            strips.append(Image.new("RGB", (width, HEADING), PAPER))
            ImageDraw.Draw(strips[-1]).text((MARGIN, 12), heading or "No results", INK, ImageFont.load_default(17))
        tiles = [_tile(connection, row) for row in rows[:MAX_TILES]]
        for start in range(0, len(tiles), columns):
            line = tiles[start : start + columns]
            strips.append(Image.new("RGB", (width, max(tile.height for tile in line) + MARGIN), PAPER))
            for place, tile in enumerate(line):
                strips[-1].paste(tile, (MARGIN + place * (SIDE + MARGIN), strips[-1].height - tile.height))
    strips.append(Image.new("RGB", (width, MARGIN), PAPER))
    return Image.fromarray(np.vstack([np.asarray(strip) for strip in strips]))


def file_name(path: str) -> str:
    """With no folder, also of a path that was written on Windows."""
    return (windows if (windows := PureWindowsPath(path)).drive else PurePath(path)).name


class _Drawn(NamedTuple):
    """A result's picture, its class and score if it has any, its file's name, and a line about it."""

    picture: Image.Image
    title: str
    name: str
    detail: str


def _drawn(connection: DuckDBPyConnection, row: Row, side: int = SIDE) -> _Drawn:
    """A row that is one object shows it close up. One with a list is about the whole picture, and where they lie in it."""
    if ids := [each for each in row.get("region_ids") or [row.get("region_id")] if each is not None]:
        patch = patches(connection, [ids])[0][0]
        window = close_up(patch) if patch.objects and not row.get("region_ids") else patch.frame
        picture = Image.fromarray(highlighted(connection, patch, window, side))
        image, heading = stored_image(connection, patch.image_id), _title(connection, row, patch)
        noun = "object" if patch.objects == patch.members else "region"
        detail = f"{noun} {', '.join(map(str, ids))}" if len(ids) <= MAX_IDS else f"{len(ids):,} {noun}s, from {ids[0]}"
    else:
        image, heading = stored_image(connection, row["image_id"]), title(row.get("class"), _own_score(row))
        picture, detail = photo(image, side), f"image {row['image_id']}"
    if isinstance(row.get("distance"), float):
        detail += f"   distance {row['distance']:.3f}"
    return _Drawn(picture, heading, " ".join(file_name(image["path"]).split()), detail)


def _own_score(row: Row) -> float | None:
    return next((float(row[name]) for name in SCORES if isinstance(row.get(name), int | float | Decimal)), None)


def _title(connection: DuckDBPyConnection, row: Row, patch: Patch) -> str:
    """What the row itself says goes first. A stored score is about the stored class, and no other."""
    ids, own = [each.region_id for each in patch.objects[:MAX_IDS]], _own_score(row)
    stored = dict(look_up(connection, "NULL", ids, of_objects=f"({Layout.of(connection).column('class')}, score)"))
    if len(patch.members) == len(ids) == 1:
        name, score = stored[ids[0]]
        return title(row.get("class", name), score if own is None and row.get("class", name) == name else own)
    if "class" in row or not ids:
        return title(row.get("class"), own)
    return ", ".join(filter(None, (title(*stored[each]) for each in ids)))


def _tile(connection: DuckDBPyConnection, row: Row) -> Image.Image:
    picture, heading, name, detail = _drawn(connection, row)
    lines = [(heading, INK), (name, FAINT), (detail, FAINT)] if heading else [(name, INK), (detail, FAINT)]
    tile = Image.new("RGB", (SIDE, picture.height + 4 + LINE * len(lines)), PAPER)
    tile.paste(picture)
    for place, (text, color) in enumerate(lines):
        shown = text if text.isascii() else one_line(text)
        ImageDraw.Draw(tile).text((0, picture.height + 4 + LINE * place), shown, color, font_for(shown))
    return tile


def html_figure(connection: DuckDBPyConnection, row: Row, side: int = SIDE, more_html: str = "") -> str:
    picture, heading, name, detail = _drawn(connection, row, side)
    picture.save(buffer := io.BytesIO(), "JPEG", quality=88)
    caption = f"<b>{html.escape(heading)}</b><br>" * bool(heading) + html.escape(name)
    return (
        f'<figure style="margin:0;width:{side}px;font-size:12px;overflow-wrap:anywhere">'
        f'<img src="data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}" alt="">'
        f'<figcaption>{caption}<br><span style="opacity:.6">{html.escape(detail)}{more_html}</span></figcaption></figure>'
    )


def html_sheet(connection: DuckDBPyConnection, rows: Sequence[Row]) -> str:
    """The same sheet for a notebook, where names stay text and the tiles wrap."""
    figures = [html_figure(connection, row) for row in rows[:MAX_NOTEBOOK_TILES]]
    more = (
        f"<p>These are the first {MAX_NOTEBOOK_TILES} of {len(rows):,}.</p>" if len(rows) > MAX_NOTEBOOK_TILES else ""
    )
    return f'<div style="display:flex;flex-wrap:wrap;gap:12px;align-items:end">{"".join(figures)}</div>{more}'
