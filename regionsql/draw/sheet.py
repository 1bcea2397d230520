"""A contact sheet of results, with the matched regions outlined in white."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
from duckdb import DuckDBPyConnection
from PIL import Image, ImageDraw, ImageFont

from ..udfs.values import Row
from .regions import outline
from .scene import load_scene

SIDE, MARGIN, CAPTION, HEADING = 240, 14, 38, 34
PAPER, INK, FAINT = "#16181d", "#eceef2", "#9aa1ad"
MAX_TILES = 200


class Section(NamedTuple):
    """Rows have an image_id, and may have a region_id or region_ids, and a distance."""

    heading: str
    rows: Sequence[Row]


def contact_sheet(connection: DuckDBPyConnection, sections: Sequence[Section], columns: int = 5) -> Image.Image:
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


def _tile(connection: DuckDBPyConnection, row: Row) -> Image.Image:
    scene = load_scene(connection, row["image_id"], SIDE)
    ids = row.get("region_ids") or ([row["region_id"]] if "region_id" in row else [])
    rgb = scene.rgb
    if ids:
        labels = [connection.execute("SELECT region(?).label", [each]).fetchall()[0][0] for each in ids]
        matched = np.isin(scene.labels, labels)
        rgb[~matched] = rgb[~matched] * 0.6
        rgb = outline(rgb, np.where(matched, scene.labels, -1))
    tile = Image.new("RGB", (SIDE, len(rgb) + CAPTION), PAPER)
    tile.paste(Image.fromarray(rgb))
    detail = f"region {', '.join(map(str, ids))}" if ids else f"image {row['image_id']}"
    if row.get("distance") is not None:
        detail += f"   distance {row['distance']:.3f}"
    pen, font = ImageDraw.Draw(tile), ImageFont.load_default(13)
    pen.text((0, len(rgb) + 4), " ".join(PurePath(scene.path).name.split()), INK, font)
    pen.text((0, len(rgb) + 21), detail, FAINT, font)
    return tile
