"""The pixels that an image's objects lie on: a photo, or a tile with those around it in its raster."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Self

import numpy as np
from PIL import Image

from ..db.statements import Executes
from ..errors import ImageError
from ..storage.aside import is_aside
from ..storage.blobs import is_blob
from ..udfs.imaging.encode import STAND_IN_SIDE, decode_thumbnail
from ..udfs.imaging.picture import Picture, working_scale
from ..udfs.objects.mask import Mask
from ..udfs.records import rows_of
from ..udfs.settings import Settings
from ..udfs.values import Row, Samples, Window
from .originals import original, original_samples, stored_image

# A large photo is read at this size, and whole only for a window that would have under `_FEW_PIXELS` a side.
_OVERVIEW_SIDE, _FEW_PIXELS = 1536, 160
_FAR = 2**40
# A net of roads may lie over all of a raster.
_TILES_KEPT, _SAMPLES_KEPT = 32, 4


def seen(row: Row, side: int) -> Picture:
    """From its file or its row in a Parquet file, or else from its thumbnail if it will never have a file."""
    if not (is_blob(row["modified_ns"]) or is_aside(row["path"])):
        return original(row, side)
    is_wanted = min(side, max(row["width"], row["height"])) > STAND_IN_SIDE and not row["stretch"]
    if is_wanted and is_blob(row["modified_ns"]):
        with suppress(ImageError):
            return original(row, side)
    return _thumbnail(row)


def _thumbnail(row: Row) -> Picture:
    return Picture(*decode_thumbnail(row["thumbnail"]), row["width"], row["height"])


def tiles_of_file(connection: Executes, image_id: int, row: Row, reach: Window | None = None) -> dict[int, Window]:
    """By id, in the pixels of the one whose row this is: all, or those that meet `reach`. A photo is its own tile."""
    if row["tile_x"] is None:
        return {image_id: Window(0, 0, row["width"], row["height"])}
    left, top, right, bottom = reach.corners() if reach else (-_FAR, -_FAR, _FAR, _FAR)
    meets = f"x < {right} AND x + width > {left} AND y < {bottom} AND y + height > {top}"
    return {each: Window(*place) for each, *place in _of_tiles(connection, row, f"SELECT * WHERE {meets}")}


def holding_most(mask: Mask, tiles: dict[int, Window]) -> int | None:
    """The id of that tile, or None if the mask lies in none."""
    held = {each: area for each, place in tiles.items() if (area := mask.within(place).area)}
    return max(held, key=held.__getitem__, default=None)


def _frame(connection: Executes, row: Row) -> Window:
    if row["tile_x"] is None:
        return Window(0, 0, row["width"], row["height"])
    return Window(
        *_of_tiles(connection, row, "SELECT min(x), min(y), max(x + width) - min(x), max(y + height) - min(y)")[0]
    )


def _of_tiles(connection: Executes, row: Row, query: str) -> list[tuple[int, ...]]:
    tiles = "SELECT image_id, tile_x - ? AS x, tile_y - ? AS y, width, height FROM images WHERE path = ?"
    return connection.execute(f"FROM ({tiles}) {query}", [row["tile_x"], row["tile_y"], row["path"]]).fetchall()


class Stage:
    """Places are in the pixels of the image. It holds no connection, so it can go to a worker.

    `frame` is all of the file. A `lenient` stage takes the thumbnail where the file is out of reach.
    """

    def __init__(self, row: Row, frame: Window, tiles: dict[Window, Row], lenient: bool = False) -> None:
        self.row, self.frame, self._tiles, self._lenient = row, frame, tiles, lenient
        self.own = Window(0, 0, row["width"], row["height"])
        self.scale = working_scale(
            frame.width, frame.height, None if row["tile_x"] is None else Settings(**row["settings"])
        )
        self._read: dict[tuple[Window, int], Image.Image] = {}
        self._samples: dict[Window, Samples] = {}
        # Whether a blob's thumbnail has stood in for more pixels.
        self.is_coarse = False

    @classmethod
    def of(cls, connection: Executes, image_id: int, reach: Window, lenient: bool = False) -> Self:
        """It can read the image itself, and whatever lies within `reach`."""
        row = stored_image(connection, image_id)
        tiles = {Window(0, 0, row["width"], row["height"]): row}
        for each, place in tiles_of_file(connection, image_id, row, reach).items():
            if each != image_id:
                tiles[place] = stored_image(connection, each, row["settings"])
        return cls(row, _frame(connection, row), tiles, lenient)

    def picture(self, window: Window, size: tuple[int, int]) -> Picture:
        """A window at (width, height). Where there is no tile, no pixel counts."""
        canvas, zoom = Image.new("RGBA", size), np.tile(np.divide(size, window[2:]), 2)
        for place in filter(window.meets, self._tiles):
            part, image = window.within(place), self._image(place, max(window[2:]), max(size))
            left, top, right, bottom = np.rint(part.corners(window) * zoom).astype(int).tolist()
            if right > left and bottom > top:
                box = part.corners(place) * np.tile(image.size, 2) / np.tile(place[2:], 2)
                shrunk = image.resize(
                    (right - left, bottom - top), Image.Resampling.HAMMING, tuple(box), reducing_gap=3
                )
                canvas.paste(shrunk, (left, top))
        pixels = np.asarray(canvas)
        return Picture(np.ascontiguousarray(pixels[..., :3]), pixels[..., 3] > 127, window.width, window.height)

    def shrunk(self, window: Window, side: int) -> Picture:
        """With a long side of `side` at most."""
        return self.picture(window, window.scaled_size(min(1, side / max(window[2:]))))

    def _samples_under(self, mask: Mask) -> Iterator[tuple[Samples, np.ndarray]]:
        """For each tile that it meets: all the bands in a window, and which of those pixels it holds.

        There are none in a photo, nor where the file is not to be had.
        """
        for place in filter(mask.box.meets, self._tiles) if self.row.get("band_names") else ():
            row = self._tiles[place]
            if is_blob(row["modified_ns"]) or is_aside(row["path"]):
                return
            if place not in self._samples:
                if len(self._samples) == _SAMPLES_KEPT:
                    del self._samples[next(iter(self._samples))]
                valid = np.asarray(self._image(place, max(place[2:]), max(place[2:])).convert("RGBA"))[..., 3] > 127
                self._samples[place] = original_samples(row, valid)
            samples, part = self._samples[place], mask.box.within(place)
            if samples.values.shape[1:] != (place.height, place.width):  # Too large a tile is only sampled.
                part = place
            else:
                within = (slice(None), *part.slices(place))
                samples = samples._replace(values=samples.values[within], known=samples.known[within])
            yield samples, mask.pixels(part)

    def spectrum(self, mask: Mask) -> Row | None:
        from ..udfs.describe.spectrum import spectra

        with suppress(*[ImageError] * self._lenient):
            found = spectra(((samples, held.astype(np.int32) - 1) for samples, held in self._samples_under(mask)), 1)
            return rows_of(found)[0] if found else None
        return None

    def _image(self, place: Window, extent: int, wanted: int) -> Image.Image:
        """A tile, from which `extent` of its pixels in a row are to give `wanted`."""
        whole = max(place[2:])
        shown = extent * _OVERVIEW_SIDE / whole
        is_enough = shown >= min(wanted, _FEW_PIXELS) and wanted <= max(shown, _OVERVIEW_SIDE)
        side = min(whole, _OVERVIEW_SIDE) if is_enough else whole
        if (place, side) not in self._read:
            if len(self._read) == _TILES_KEPT:
                del self._read[next(iter(self._read))]
            picture = self._seen(row := self._tiles[place], side)
            self.is_coarse |= is_blob(row["modified_ns"]) and max(picture.rgb.shape[:2]) <= STAND_IN_SIDE < side
            image = self._read[place, side] = Image.fromarray(picture.rgb)
            if not picture.valid.all():
                image.putalpha(Image.fromarray(picture.valid))
        return self._read[place, side]

    def _seen(self, row: Row, side: int) -> Picture:
        with suppress(*[ImageError] * self._lenient):
            return seen(row, side)
        return _thumbnail(row)
