"""A contact sheet of results, with the matched regions outlined in white."""

import base64
import html
import io
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import PurePath, PureWindowsPath
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..db.statements import Executes
from ..ground.patches import Patch, patches
from ..udfs.imaging.encode import stretch
from ..udfs.values import Row
from .regions import outline
from .scene import BACKDROP, load_scene

SIDE, MARGIN, CAPTION, HEADING = 240, 14, 38, 34
PAPER, INK, FAINT = "#16181d", "#eceef2", "#9aa1ad"
MAX_TILES, MAX_NOTEBOOK_TILES = 200, 40
# A caption lists so many regions, and counts more.
MAX_IDS = 8


class Section(NamedTuple):
    """Rows have an image_id, a region_id or region_ids, and may have a distance."""

    heading: str
    rows: Sequence[Row]


def contact_sheet(connection: Executes, sections: Sequence[Section], columns: int = 5) -> Image.Image:
    strips = []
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


def _drawn(connection: Executes, row: Row, side: int = SIDE) -> tuple[Image.Image, str, str]:
    """A result's picture, its file's name, and a line about it."""
    if ids := [each for each in row.get("region_ids") or [row.get("region_id")] if each is not None]:
        rgb, path = _highlighted(connection, patches(connection, [ids])[0][0], side)
        detail = f"region {', '.join(map(str, ids))}" if len(ids) <= MAX_IDS else f"{len(ids):,} regions, from {ids[0]}"
    else:
        rgb, _, path = load_scene(connection, row["image_id"], side)
        detail = f"image {row['image_id']}"
    if isinstance(row.get("distance"), float):
        detail += f"   distance {row['distance']:.3f}"
    return Image.fromarray(rgb), " ".join(file_name(path).split()), detail


def _highlighted(connection: Executes, patch: Patch, side: int) -> tuple[np.ndarray, str]:
    """All the tiles that a patch lies on, and the first one's path."""
    scale = side / max(patch.size)
    width, height = (max(1, round(each * scale)) for each in patch.size)
    rgb, labels, paths = np.full((height, width, 3), BACKDROP, np.uint8), np.full((height, width), -1, np.int32), []
    for tile, own in patch.labels.items():
        left, top = min(round(tile.x * scale), width - 1), min(round(tile.y * scale), height - 1)
        size = max(1, round((tile.x + tile.width) * scale) - left), max(1, round((tile.y + tile.height) * scale) - top)
        scene, box = load_scene(connection, tile.image_id, max(size)), np.s_[top : top + size[1], left : left + size[0]]
        rgb[box] = np.asarray(Image.fromarray(scene.rgb).resize(size))
        # Over several tiles the regions are one shape, with no line at a seam.
        labels[box] = stretch(np.where(np.isin(scene.labels, own), scene.labels * (len(patch.labels) == 1), -1), size)
        paths.append(scene.path)
    rgb[labels < 0] = rgb[labels < 0] * 0.6
    return outline(rgb, labels), paths[0]


@cache
def _wide_font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's own font has no accents."""
    for name in ("DejaVuSans.ttf", "Arial Unicode.ttf", "arial.ttf"):
        with suppress(OSError):
            return ImageFont.truetype(name, 12)
    return ImageFont.load_default(13)


def _tile(connection: Executes, row: Row) -> Image.Image:
    picture, name, detail = _drawn(connection, row)
    tile = Image.new("RGB", (SIDE, picture.height + CAPTION), PAPER)
    tile.paste(picture)
    pen, font = ImageDraw.Draw(tile), ImageFont.load_default(13)
    pen.text((0, picture.height + 4), unicodedata.normalize("NFC", name), INK, font if name.isascii() else _wide_font())
    pen.text((0, picture.height + 21), detail, FAINT, font)
    return tile


def html_figure(connection: Executes, row: Row, side: int = SIDE, more_html: str = "") -> str:
    picture, name, detail = _drawn(connection, row, side)
    picture.save(buffer := io.BytesIO(), "JPEG", quality=88)
    return (
        f'<figure style="margin:0;width:{side}px;font-size:12px;overflow-wrap:anywhere">'
        f'<img src="data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}" alt="">'
        f'<figcaption>{html.escape(name)}<br><span style="opacity:.6">{detail}{more_html}</span></figcaption></figure>'
    )


def html_sheet(connection: Executes, rows: Sequence[Row]) -> str:
    """The same sheet for a notebook, where names stay text and the tiles wrap."""
    figures = [html_figure(connection, row) for row in rows[:MAX_NOTEBOOK_TILES]]
    more = (
        f"<p>These are the first {MAX_NOTEBOOK_TILES} of {len(rows):,}.</p>" if len(rows) > MAX_NOTEBOOK_TILES else ""
    )
    return f'<div style="display:flex;flex-wrap:wrap;gap:12px;align-items:end">{"".join(figures)}</div>{more}'
