"""A stored image, read again from its file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from ..db.ids import unknown_id
from ..db.statements import Executes, scalar
from ..errors import ImageError
from ..format.layout import Layout
from ..storage.blobs import is_blob
from ..storage.settings import stored_settings
from ..udfs.files.paths import is_virtual
from ..udfs.imaging.collar import LEVELS
from ..udfs.imaging.direction import Turn
from ..udfs.imaging.encode import decode_labels
from ..udfs.imaging.opening import reading_errors
from ..udfs.imaging.picture import Picture
from ..udfs.imaging.raster import Raster, open_raster
from ..udfs.imaging.raster_file import Version, kept_open
from ..udfs.imaging.reader import read
from ..udfs.imaging.side_files import parts_of, side_hash
from ..udfs.imaging.sources import source_at
from ..udfs.imaging.vrt import is_vrt
from ..udfs.names import path_to_text
from ..udfs.settings import Settings
from ..udfs.tables import IMAGES
from ..udfs.values import Collar, Look, Row, Samples, Scale, Source, Survey, Window
from .allowed import Permissions
from .dataset_images import dataset_bytes
from .identity import is_unchanged
from .virtual_sources import CHANGED, stored_file


def stored_image(connection: Executes, image_id: int, settings: Row | None = None) -> Row:
    """What reading it again needs of an image's rows. `settings` saves reading those again."""
    row: Row = {}
    for table, columns in (
        (
            "images",
            [
                "path",
                "width",
                "height",
                "file_size",
                "modified_ns",
                "content_hash",
                "side_hash",
                "tile_x",
                "tile_y",
                "crs",
                "transform",
                "stretch",
            ],
        ),
        ("previews", ["label_map", "thumbnail"]),
    ):
        found = connection.execute(
            f"SELECT {', '.join(columns)} FROM {table} WHERE image_id = ?", [image_id]
        ).fetchall()
        if not found:
            raise unknown_id(IMAGES, image_id)
        row |= zip(columns, found[0], strict=True)
    if row["tile_x"] is not None:
        bands = ", ".join(map(Layout.of(connection).column, ("band_files", "band_names")))
        found = connection.execute(f"SELECT {bands} FROM images WHERE image_id = ?", [image_id]).fetchall()
        [(row["band_files"], row["band_names"])] = found
    if is_virtual(row["path"]):
        version = f"SELECT {Layout.of(connection).column('file_version')} FROM images WHERE image_id = ?"
        row["file_version"] = scalar(connection, version, [image_id])
        row["address"] = Permissions(connection).address(image_id, row["path"])
    return row | {"settings": settings or stored_settings(connection) if row["stretch"] else {}}


def fitted(row: Row, side: int) -> tuple[int, int]:
    return Window(0, 0, row["width"], row["height"]).scaled_size(side / max(row["width"], row["height"]))


def stored_source(row: Row) -> os.PathLike[str]:
    """What to open for a stored image that is no blob."""
    if is_virtual(row["path"]):
        return stored_file(row)
    return source_at(row["path"], row.get("band_files"), is_photo=row.get("tile_x", 0) is None)


def _version(row: Row) -> Version:
    return row["file_size"], row["modified_ns"], row["side_hash"]


def _unchanged_source(row: Row) -> Source:
    if is_blob(row["modified_ns"]):
        if content := dataset_bytes(row["path"], row["content_hash"]):
            return content
        raise ImageError("was given as a blob")
    path = stored_source(row)
    if is_virtual(row["path"]):
        return path
    with reading_errors():
        # With no hash, or each tile that is drawn would read the whole of a raster.
        if not is_unchanged(path, row["file_size"], row["modified_ns"], None):
            raise ImageError(CHANGED)
        # A mosaic may have thousands of sources. They were checked when it was opened.
        if kept_open.holds((path, _version(row))) and is_vrt(Path(path)):
            return path
        if (parts := parts_of(path)) and side_hash(path) != row["side_hash"]:
            gone = next((f": {path_to_text(each)} is missing" for each in parts if not each.exists()), "")
            raise ImageError(CHANGED + gone)
    return path


def _reading(row: Row) -> Settings:
    return Settings(**row["settings"] | {"range": (row["stretch"]["low"], row["stretch"]["high"])})


def original(row: Row, side: int) -> Picture:
    """The image from its file, with a long side of about `side` at most, if that is still the file that was analysed."""
    if row["tile_x"] is not None:
        return _original_tile(row, side)
    return read(_unchanged_source(row), side, _reading(row) if row["stretch"] else None)


def original_samples(row: Row, valid: np.ndarray) -> Samples:
    """The same for all the bands of a tile. `valid` says which of its pixels count."""
    with _stored_raster(row) as raster:
        # The names tell alpha from infrared, which saves sampling the whole raster.
        raster.survey = raster.survey._replace(alpha_cuts=len(row["band_names"]) < raster.dataset.count)
        return raster.samples(Window(row["tile_x"], row["tile_y"], row["width"], row["height"]), valid)


@contextmanager
def _stored_raster(row: Row) -> Iterator[Raster]:
    survey = Survey(Scale(Look(**row["stretch"])), alpha_cuts=False)
    with open_raster(_unchanged_source(row), _reading(row), survey, _version(row)) as raster:
        if not row["transform"] or any(raster.turn_for(row["transform"])):
            raster.turn = Turn()  # The version that cut this tile took the raster as it is stored.
        yield raster


def raster_size(row: Row, settings: Row) -> tuple[int, int] | None:
    """Of all of its file, if that is in reach. Tiles with no data are not stored, so theirs may fall short of it."""
    if not is_blob(row["modified_ns"]):
        with (
            suppress(ImageError),
            reading_errors(),
            open_raster(stored_source(row), Settings(**settings)) as raster,
        ):
            return raster.width, raster.height
    return None


def _original_tile(row: Row, side: int) -> Picture:
    window = Window(row["tile_x"], row["tile_y"], row["width"], row["height"])
    size = fitted(row, min(side, max(window.width, window.height)))
    labelled = decode_labels(row["label_map"], size) >= 0
    pictures: list[Picture] = []
    with _stored_raster(row) as raster:
        look, settings = raster.survey.scale.look, raster.settings
        # The label map tells whether alpha or a collar cut this tile, which saves sampling the whole raster.
        surveys = [Survey(Scale(look), cuts) for cuts in ((True, False) if raster.alpha else (False,))]
        if not labelled.all() and settings.segmenter != "masks" and (look.low, look.high) == (0, 255):
            surveys.append(Survey(Scale(look), False, tuple(Collar(level, ~labelled, window) for level in LEVELS)))
        for survey in surveys:
            raster.survey = survey
            pictures += filter(None, [raster.picture(window, size)])
    if not pictures:
        raise ImageError("has no valid pixel at this size")
    return min(pictures, key=lambda picture: np.count_nonzero(picture.valid != labelled))
