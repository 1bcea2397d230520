"""All that is computed from one picture."""

import numpy as np

from .describe.regions import Description, describe
from .describe.scene import scene_adcs
from .imaging.encode import encode_labels, encode_thumbnail
from .imaging.luv import rgb_to_luv
from .imaging.picture import Picture
from .imaging.raster import Raster
from .segment.masks import check_size, from_mask
from .segment.pipeline import segment
from .settings import Settings
from .values import Analysis, Row, Window


def cut_and_describe(
    picture: Picture, settings: Settings, mask: np.ndarray | None = None
) -> tuple[Description, np.ndarray]:
    """The description, and the label map to store."""
    luv, aspect = rgb_to_luv(picture.rgb), picture.width / picture.height
    if mask is None:
        if settings.segmenter in ("felzenszwalb", "slic"):
            from .segment import borrowed

            labels = borrowed.segment(picture.rgb, picture.valid, settings.segmenter, settings.granularity)
        else:
            labels = segment(luv, picture.valid, settings.segmenter, settings.granularity)
        return describe(luv, labels, picture.valid, aspect), labels
    labels, exact, values = from_mask(mask, picture)
    description = describe(luv, labels, picture.valid, aspect, exact)
    for region, value in zip(description.regions, values, strict=True):
        region["mask_value"] = value
    return description, exact


def analyze(picture: Picture, settings: Settings, mask: np.ndarray | None = None, place: Row | None = None) -> Analysis:
    (regions, edges, graph), labels = cut_and_describe(picture, settings, mask)
    image = {
        "width": picture.width,
        "height": picture.height,
        "taken_at": picture.taken_at,
        "camera": picture.camera,
        "gps_lon": picture.gps[0] if picture.gps else None,
        "gps_lat": picture.gps[1] if picture.gps else None,
        "graph": graph,
        "scene_adcs": scene_adcs(regions),
        "stretch": picture.scale.look._asdict() if picture.scale else None,
        **(place or {}),
    }
    if image.get("crs"):
        from .describe.outlines import locate

        locate(regions, labels, image)
    return Analysis(image, regions, edges, {"label_map": encode_labels(labels), "thumbnail": encode_thumbnail(picture)})


def analyze_tiles(raster: Raster, windows: list[Window], settings: Settings, mask: np.ndarray | None) -> list[Analysis]:
    """The tiles that have any valid pixel. A mask lies as the raster is stored."""
    if mask is not None:
        check_size(mask, raster.dataset.width, raster.dataset.height)
        mask = raster.turn.pixels(mask)
    tiles = []
    for window in windows:
        part = None if mask is None else mask[window.y : window.y + window.height, window.x : window.x + window.width]
        if (part is None or (part >= 0).any()) and (picture := raster.tile(window, settings.tile_size)):
            tiles.append(analyze(picture, settings, part, raster.place(window)))
    return tiles
