"""The large view: all that is known of one picture, and a raster as a whole."""

from PIL import Image

from .. import ArgumentError, Library
from ..db.ids import unknown_id
from ..db.statements import among
from ..draw.scene import thumbnail_image
from ..udfs.tables import IMAGES
from ..udfs.values import Row
from .scenes import jpeg

OVERVIEW_SIDE = 2048


def details(db: Library, image_id: int) -> Row:
    facts = f"""width, height, file_size, taken_at::VARCHAR AS taken_at, camera, crs,
        {db.source("gps_lat")} AS latitude, {db.source("gps_lon")} AS longitude, {db.source("xmp")} AS xmp"""
    if not (rows := db.sql(f"SELECT {facts} FROM images WHERE image_id = {image_id}").to_arrow_table().to_pylist()):
        raise unknown_id(IMAGES, image_id)
    names = f"SELECT region_id, coalesce({db.source('class')}, {db.source('subject')}) FROM regions WHERE image_id = {image_id}"
    tags = f"SELECT region_id, tag FROM {db.source('region_tags')} WHERE image_id = {image_id} ORDER BY tag"
    subjects = dict(db.execute(names).fetchall())
    return {
        "facts": rows[0],
        "subjects": subjects,
        "tags": db.execute(tags).fetchall(),
        "surface": surface(db, image_id),
    }


def surface(db: Library, image_id: int) -> Row | None:
    """The tiles that lie with this one, as [id, x, y, width, height]. A library of format 1 knows only those of its file."""
    column = db.source("tile_frame")
    placed = f"SELECT DISTINCT ({column}).id AS own, image_id, ({column}).x AS x, ({column}).y AS y FROM regions WHERE ({column}).id < 0"
    of_file = f"""SELECT image_id, tile_x, tile_y, width, height FROM images
        WHERE tile_x IS NOT NULL AND path = (SELECT path FROM images WHERE image_id = {image_id})"""
    if not (tiles := db.execute(of_file).fetchall()):
        return None
    of_surface = f"""WITH placed AS ({placed}) SELECT image_id, x, y, width, height FROM placed
        JOIN (SELECT image_id, width, height FROM images) USING (image_id)
        WHERE own = (SELECT min(own) FROM placed WHERE image_id = {image_id})"""
    tiles = sorted(db.execute(of_surface).fetchall() or tiles)
    size = {
        "width": max(x + width for _, x, _, width, _ in tiles),
        "height": max(y + height for _, _, y, _, height in tiles),
    }
    return size | {"tiles": tiles} if len(tiles) > 1 else None


def overview(db: Library, image_id: int) -> bytes:
    """A surface, from its tiles' thumbnails."""
    if not (whole := surface(db, image_id)):
        raise ArgumentError(f"image {image_id} is not a tile among others")
    scale, frames = (
        min(OVERVIEW_SIDE / max(whole["width"], whole["height"]), 1),
        {tile[0]: tile[1:] for tile in whole["tiles"]},
    )
    canvas = Image.new("RGB", [max(round(whole[side] * scale), 1) for side in ("width", "height")], "#141415")
    for batch in db.sql(
        f"SELECT image_id, thumbnail FROM previews WHERE {among('image_id', list(frames))}"
    ).to_arrow_reader(256):
        for row in batch.to_pylist():
            x, y, width, height = frames[row["image_id"]]
            left, top, right, bottom = (round(each * scale) for each in (x, y, x + width, y + height))
            if right > left and bottom > top:
                tile = thumbnail_image(row["thumbnail"]).convert("RGBA").resize((right - left, bottom - top))
                canvas.paste(tile, (left, top), tile)
    return jpeg(canvas)
