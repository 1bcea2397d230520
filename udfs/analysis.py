"""All that is computed from one picture."""

from dataclasses import replace

import numpy as np

from .describe.regions import Description, describe
from .imaging.bands import standardized
from .imaging.encode import encode_labels, encode_thumbnail
from .imaging.luv import rgb_to_luv
from .imaging.picture import Picture
from .imaging.raster import Raster, open_raster
from .imaging.reader import keep_box
from .records import Records, rows_of
from .segment.masks import check_size, from_mask
from .segment.pipeline import segment
from .segment.strays import at_full_size, with_every_pixel
from .settings import Settings
from .values import Analysis, Box, Row, Source, Window


def _cut(picture: Picture, luv: np.ndarray, settings: Settings, place: Row) -> np.ndarray:
    if _is_fine(settings, place):
        from .grain import least_pixels
        from .segment.bands import cut_bands

        assert picture.samples
        # What is an index or an ink says less than the colour that it stands for.
        values = (
            np.moveaxis(luv, 0, 2) / np.float32(20)
            if picture.levels is None
            else standardized(picture.samples, picture.levels)
        )
        least = least_pixels(settings, place, picture.width, picture.height)
        return cut_bands(np.ascontiguousarray(values), picture.valid, least, settings.granularity)
    if settings.segmenter in ("felzenszwalb", "slic"):
        from .segment import borrowed

        labels = borrowed.segment(picture.rgb, picture.valid, settings.segmenter, settings.granularity)
    else:
        labels = segment(luv, picture.valid, settings.segmenter, settings.granularity)
    has_holes = picture.samples and (picture.valid & (labels < 0)).any()
    return with_every_pixel(labels, picture.valid) if has_holes else labels


def _is_fine(settings: Settings, place: Row) -> bool:
    return settings.cuts_by_bands and "tile_x" in place


def cut_and_describe(
    picture: Picture,
    settings: Settings,
    mask: np.ndarray | None = None,
    place: Row | None = None,
    labels: np.ndarray | None = None,
) -> tuple[Description, np.ndarray]:
    """The description, and the label map to store. With `labels` or a `mask`, it is cut already."""
    luv, exact, more = rgb_to_luv(picture.rgb), None, Records()
    if mask is not None:
        labels, exact, values = from_mask(mask, picture)
        more["mask_value"] = np.array(values, object)
    elif labels is None:
        labels = _cut(picture, luv, settings, place or {})
    if (
        mask is None
        and picture.samples
        and "tile_x" in (place or {})
        and labels.shape != picture.samples.known.shape[1:]
    ):
        exact = at_full_size(labels, np.asarray(picture.samples.known.any(axis=0)))
    found = describe(luv, labels, picture.valid, picture.width / picture.height, exact, _is_fine(settings, place or {}))
    labels = labels if exact is None else exact
    if picture.samples:
        from .describe.spectrum import spectra

        more["spectrum"] = spectra([(picture.samples, labels)], len(found.regions["label"]))
    return found._replace(regions=found.regions | more), labels


def describe_part(picture: Picture, box: Box) -> Row:
    """A box as one region."""
    part = replace(keep_box(picture, box), samples=picture.samples)
    return rows_of(cut_and_describe(part, Settings("none"))[0].regions)[0]


def describe_as_tile(source: Source, settings: Settings) -> Description | None:
    """A raster that ingest would store as one tile, as it would cut it on its bands. None for a larger one."""
    from .grain import grain_of, is_a_tile

    with open_raster(source, settings) as raster:
        place = raster.place(raster.whole)
        grain = grain_of(settings, place, raster.width, raster.height, len(raster.bands))
        if is_a_tile(max(raster.width, raster.height) - grain.tile_size, grain.tile_size):
            return None
        raster.measure_levels()
        picture = raster.tile(raster.whole)
    return cut_and_describe(picture, settings, place=place)[0] if picture else None


def analyze(
    picture: Picture,
    settings: Settings,
    mask: np.ndarray | None = None,
    place: Row | None = None,
    labels: np.ndarray | None = None,
) -> Analysis:
    (regions, edges, whole), labels = cut_and_describe(picture, settings, mask, place, labels)
    image = {
        "width": picture.width,
        "height": picture.height,
        "taken_at": picture.taken_at,
        "camera": picture.camera,
        "gps_lon": picture.gps[0] if picture.gps else None,
        "gps_lat": picture.gps[1] if picture.gps else None,
        **whole,
        "stretch": picture.scale.look._asdict() if picture.scale else None,
        **(place or {}),
    }
    if image.get("crs"):
        from .describe.outlines import locate

        regions |= locate(labels, np.column_stack([regions["cx"], regions["cy"]]), image)
    return Analysis(image, regions, edges, {"label_map": encode_labels(labels), "thumbnail": encode_thumbnail(picture)})


def analyze_tiles(raster: Raster, windows: list[Window], settings: Settings, mask: np.ndarray | None) -> list[Analysis]:
    """The tiles that have any valid pixel. A mask lies as the raster is stored."""
    if mask is not None:
        check_size(mask, raster.dataset.width, raster.dataset.height)
        mask = raster.turn.pixels(mask)
    tiles = []
    for window in windows:
        part = None if mask is None else mask[window.y : window.y + window.height, window.x : window.x + window.width]
        if (part is None or (part >= 0).any()) and (picture := raster.tile(window)):
            tiles.append(analyze(picture, settings, part, raster.place(window)))
    return tiles
