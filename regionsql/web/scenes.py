"""What the page needs to draw an image and point at its regions."""

import base64
import io
from typing import Any

import numpy as np
from PIL import Image

from .. import Library
from ..db.statements import among
from ..draw.scene import flattened, photo, thumbnail_image
from ..draw.shades import swatches
from ..format.layout import Layout
from ..pixels.originals import stored_image
from ..udfs.imaging.encode import THUMBNAIL_SIDE, decode_labels, stretch
from ..udfs.imaging.picture import working_size
from ..udfs.tables import IMAGES, REGIONS
from ..udfs.values import Row

PHOTO_SIDE, LARGE_SIDE = 640, 3000


def data_uri(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _thumbnail_uri(thumbnail: bytes) -> str:
    """The page's own background would hide a shape of its colour, and a blob's lossless thumbnail is too heavy."""
    image = thumbnail_image(thumbnail)
    if image.mode == "RGBA":
        return data_uri(jpeg(flattened(image)), "jpeg")
    return data_uri(jpeg(image), "jpeg") if max(image.size) > THUMBNAIL_SIDE else data_uri(thumbnail, "webp")


def label_runs(labels: np.ndarray) -> Row:
    """A label map as runs, in reading order."""
    size = working_size(*labels.shape[::-1])
    flat = (stretch(labels, size) if labels.size > 4 * size[0] * size[1] else labels).ravel()
    columns, rows = size if len(flat) != labels.size else labels.shape[::-1]
    starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
    return {
        "columns": columns,
        "rows": rows,
        "values": flat[starts].tolist(),
        "lengths": np.diff(starts, append=len(flat)).tolist(),
    }


def region_facts(region: Row) -> Row:
    place = {name: region[name] for name in ("label", "area", "cx", "cy", "color")}
    return {"id": region.get("region_id"), **place, "shades": swatches(region["shades"])}


def scenes(db: Library, image_ids: list[int]) -> dict[int, Row]:
    """By id. An id that is not in the library is left out."""
    ids, layout = sorted(set(image_ids)), Layout.of(db)
    found: dict[int, Any] = {
        image_id: {
            "id": image_id,
            "path": path,
            "width": width,
            "height": height,
            "missing": missing,
            "tile": tile,
            "regions": [],
        }
        for image_id, path, width, height, missing, tile in db.execute(
            f"SELECT image_id, path, width, height, missing, tile_x || ', ' || tile_y FROM {layout.only(IMAGES, ids)}"
        ).fetchall()
    }
    theirs = among("image_id", list(found))
    for image_id, label_map, thumbnail in db.execute(
        f"SELECT image_id, label_map, thumbnail FROM {layout.holding('previews', ids)} WHERE {theirs}"
    ).fetchall():
        found[image_id] |= {"labels": label_runs(decode_labels(label_map)), "thumbnail": _thumbnail_uri(thumbnail)}
    # Ids first: the primary key then fetches the shades of these rows alone.
    regions = db.execute(f"SELECT region_id FROM regions WHERE {theirs}").fetchnumpy()["region_id"]
    columns = "image_id, region_id, label, area, cx, cy, color, adcs.shades"
    for region in (
        db.sql(f"SELECT {columns} FROM {layout.only(REGIONS, np.asarray(regions))} ORDER BY 2")
        .to_arrow_table()
        .to_pylist()
    ):
        found[region["image_id"]]["regions"].append(region_facts(region))
    return {image_id: scene for image_id, scene in found.items() if "labels" in scene}


def photo_row(db: Library, image_id: int) -> Row:
    return stored_image(db, image_id)


def jpeg(image: Image.Image) -> bytes:
    image.save(buffer := io.BytesIO(), "JPEG", quality=86)
    return buffer.getvalue()


def photo_jpeg(row: Row, is_large: bool) -> bytes:
    return jpeg(photo(row, min(LARGE_SIDE if is_large else PHOTO_SIDE, max(row["width"], row["height"]))))
