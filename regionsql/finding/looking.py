"""A detector's look at one picture."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection

from ..errors import ImageError, RegionSQLError, one_line
from ..objects.joining import tile_side, window_around
from ..objects.rows import described
from ..pixels.dataset_images import source_of
from ..pixels.originals import stored_image
from ..pixels.stage import Stage
from ..udfs.finders import models
from ..udfs.imaging.picture import Picture
from ..udfs.meaning.model import OWN
from ..udfs.names import text_to_path
from ..udfs.objects.found import Finder, Found
from ..udfs.objects.matching import found_in_parts
from ..udfs.values import MAX_OBJECTS, Row, Window
from ..work.ahead import read_ahead
from ..work.jobs import Failed, Work


class Look(NamedTuple):
    """At a photo, for all its copies, or at a tile and a margin around it."""

    image_ids: list[int]
    stage: Stage
    window: Window

    @classmethod
    def at(cls, connection: DuckDBPyConnection, image_ids: list[int]) -> "Look":
        row = stored_image(connection, image_ids[0])
        own = Window(0, 0, row["width"], row["height"])
        window = own if row["tile_x"] is None else window_around(own, tile_side(connection, row))
        stage = Stage.of(connection, image_ids[0], window)
        return cls(image_ids, stage, window.within(stage.frame))


class Seen(NamedTuple):
    objects: list[Row]
    # Whether a blob's thumbnail has stood in for more pixels.
    is_coarse: bool


class Looking(Work[Look, Seen | Failed]):
    is_threaded = True

    def __init__(self, finder: Finder, anything: bool) -> None:
        self._finder, self._name, self._anything = finder, finder.name, anything

    def __getstate__(self) -> dict[str, Any]:
        """A user's function travels to the workers. A pretrained model they open by its name."""
        return {name: value for name, value in vars(self).items() if name != "_finder" or self._name.startswith(OWN)}

    def prepare(self) -> None:
        if not self._name.startswith(OWN):
            self._finder = (models.open_anything if self._anything else models.open_detector)(self._name)

    def perform(self, job: Look) -> Seen | Failed:
        return self._find(job, self._read(job))

    def perform_in_turn(self, jobs: Iterable[Look]) -> Iterator[tuple[Look, Seen | Failed]]:
        return ((job, self._find(job, picture)) for job, picture in read_ahead(self._read, jobs))

    def _read(self, job: Look) -> Picture | Failed:
        try:
            picture = job.stage.shrunk(job.window, self._finder.side)
        except ImageError as error:
            return Failed(str(error))
        if job.stage.is_coarse and not job.stage.row["stretch"] and (source := source_of(job.stage.row["path"])):
            if not Path(text_to_path(source.file)).exists():
                return Failed("its Parquet file is not there: put that back, or ingest it where it is now")
            return Failed("is no longer in that row of its Parquet file: ingest the file as it is now")
        return picture

    def _find(self, job: Look, picture: Picture | Failed) -> Seen | Failed:
        if isinstance(picture, Failed):
            return picture
        stage, is_tile = job.stage, job.stage.row["tile_x"] is not None
        finder = self._finder.over_rasters() if is_tile else self._finder
        try:
            if finder.raster_side and is_tile:
                found = found_in_parts(
                    lambda part: _found_in(finder, part, stage.shrunk(part, finder.side)),
                    job.window,
                    finder.raster_side,
                )
            else:
                found = _found_in(finder, job.window, picture)
            if len(found := [each for each in found if each.mask.within(stage.own)]) > MAX_OBJECTS:
                raise ImageError(f"has {len(found):,} objects, and a layer takes {MAX_OBJECTS:,} in an image")
            return Seen([described(stage, each) for each in found], stage.is_coarse)
        except ImageError as error:
            return Failed(str(error))
        except RegionSQLError:
            raise
        except Exception as error:  # The user's function, or a model on a picture that it cannot take.
            return Failed(f"{self._finder.name} failed on it, with {type(error).__name__}: {one_line(error)}")


def _found_in(finder: Finder, window: Window, picture: Picture) -> list[Found]:
    if not picture.valid.any():
        return []
    found = [
        each._replace(mask=each.mask.moved(*window[:2])) for each in finder.find(picture.rgb, window[2:]) if each.mask
    ]
    if picture.valid.all():
        return found
    # A raster's collar stands out, and is no thing.
    size = picture.valid.shape[1], picture.valid.shape[0]
    return [each for each in found if picture.valid[each.mask.sampled(window, size)].mean() > 0.5]
