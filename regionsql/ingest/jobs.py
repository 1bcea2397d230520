"""The work on one file, as any worker does it. Kernels and decoders load here, and only when a job runs."""

import hashlib
import math
import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..errors import ImageError
from ..pixels.identity import hash_file, holds_no_pixels
from ..udfs.files.virtual import CHANGED, SMALL, VirtualFile
from ..udfs.imaging.formats import NO_VALID_PIXEL
from ..udfs.settings import Settings
from ..udfs.values import Analysis, Corner, Source, Survey, Window
from ..work.jobs import Failed, Work
from .cuts import Cut, corner_of
from .entry import Entry
from .fact_stamps import first_columns
from .grid import Cell, Grid, cells_of

if TYPE_CHECKING:
    from ..annotations.drawing import Drawn
    from ..udfs.imaging.picture import Picture
    from ..udfs.imaging.raster import Raster

# A large raster is shared out in runs of so many tiles. A run lies in one row, as its strips do.
# A tile that is cut on all its bands has far more regions.
TILES_A_JOB, FINE_TILES_A_JOB = 64, 10
# A raster of no more tiles than this is one job.
TILES_ALONE = 16


class Tiles(NamedTuple):
    survey: Survey
    cells: list[Cell]


class Held(NamedTuple):
    """Some stored images, whose regions and tiles a file is to keep."""

    cuts: Mapping[Corner, Cut] = {}
    grid: Grid | None = None


class Job(NamedTuple):
    entry: Entry
    settings: Settings
    tiles: Tiles | None = None
    stored: Held = Held()
    # What was set aside from a file of these very bytes.
    restored: Held = Held()


class Done(NamedTuple):
    """A file's images. For a large raster there are none yet, and `rest` lists its runs of tiles."""

    content_hash: str
    images: list[Analysis]
    rest: tuple[Tiles, ...] = ()
    # What the user should know of a file that was stored all the same.
    warning: str | None = None


class Measured(NamedTuple):
    """A file's samples need a range, and the library has none yet. This is the one that they suggest."""

    range: tuple[float, float]


Outcome = Done | Measured | Failed


class Analysing(Work[Job, Outcome]):
    def __init__(self, settings: Settings) -> None:
        self._settings, self.kernels = settings, settings.segmenter

    def prepare(self) -> None:
        """Load or compile the kernels that these settings use."""
        from ..udfs.analysis import analyze
        from ..udfs.imaging.picture import Picture

        rgb = np.zeros((16, 16, 3), np.uint8)
        rgb[8:] = 200
        mask = rgb[..., 0] if self._settings.segmenter == "masks" else None
        analyze(Picture(rgb, np.ones((16, 16), bool), 16, 16), self._settings, mask)

    def perform(self, job: Job) -> Outcome:
        try:
            return _perform(job)
        except ImageError as error:
            return Failed(str(error), lasting=error.lasting)
        except OSError as error:
            return Failed(error.strerror or str(error))
        except MemoryError:
            return Failed("needs more memory than there is")


def _perform(job: Job) -> Done | Measured:
    entry = job.entry
    source = entry.source
    if isinstance(source, VirtualFile) and source.content is None and source.size <= SMALL and not job.tiles:
        source = source.fetched()
    outcome = _analyze(job, source)
    if isinstance(outcome, Measured):
        return outcome
    if isinstance(source, bytes):
        return outcome._replace(content_hash=hashlib.sha256(source).hexdigest())
    content_hash = entry.content_hash or hash_file(source)
    _check_unchanged(source, entry)
    return outcome._replace(content_hash=content_hash)


def _check_unchanged(source: str | os.PathLike[str], entry: Entry) -> None:
    if isinstance(source, VirtualFile):
        if source.content is None:  # What came in one request is of one version.
            source.check_unchanged()
        return
    status = Path(source).stat()
    if (status.st_size, status.st_mtime_ns) != (entry.file_size, entry.modified_ns):
        raise ImageError(CHANGED, lasting=False)


def _analyze(job: Job, source: Source) -> Done | Measured:
    """The caller fills in the content's hash."""
    from ..annotations.drawing import draw
    from ..metadata.reading import read_embedded
    from ..udfs.analysis import analyze
    from ..udfs.imaging.encode import STAND_IN_SIDE, encode_stand_in
    from ..udfs.imaging.reader import read
    from ..udfs.imaging.tiling import is_raster

    if is_raster(source, job.settings):
        return _analyze_raster(job, source)
    picture = read(source, settings=job.settings)
    scale = picture.scale
    if scale and scale.is_own:
        return Measured((scale.look.low, scale.look.high))
    warning = (scale.warning if scale else None) or picture.warning
    mask = job.entry.mask
    drawn = None if mask is None else draw(mask, picture.width, picture.height, job.settings, source)
    analysis = analyze(picture, job.settings, drawn.values if drawn else None)
    if isinstance(source, bytes):
        analysis.previews["thumbnail"] = encode_stand_in(read(source, STAND_IN_SIDE, job.settings))
    analysis, embedded = _as_cut(job, analysis, lambda: picture), read_embedded(source)
    if embedded.is_lasting:  # Else it counts as never read.
        analysis.image.update(first_columns(analysis.image, embedded.facts))
    return _named([analysis], drawn, job.settings, "; ".join(filter(None, [warning, *embedded.faults])))


def _as_cut(job: Job, fresh: Analysis, picture: Callable[[], "Picture | None"]) -> Analysis:
    restored = job.restored.cuts.get(corner_of(fresh))
    if restored and holds_no_pixels(job.entry.path):  # Then its bytes do not tell that the picture is back.
        restored = restored._replace(is_same_file=False)
    if (cut := restored or job.stored.cuts.get(fresh.former)) and (pixels := picture()):
        from .same_cut import analyze_as_cut

        return analyze_as_cut(pixels, job.settings, fresh, cut)._replace(former=fresh.former)
    return fresh


def _tiles(job: Job, raster: "Raster", cells: list[Cell], mask: np.ndarray | None) -> list[Analysis]:
    from ..udfs.analysis import analyze_tiles
    from ..udfs.imaging.encode import STAND_IN_SIDE, encode_stand_in

    tiles, formers = [], dict(cells)
    for tile in analyze_tiles(raster, list(formers), job.settings, mask):
        window = Window(*(tile.image[name] for name in ("tile_x", "tile_y", "width", "height")))
        if job.entry.is_blob:
            scale = min(STAND_IN_SIDE / max(window[2:]), 1)
            if whole := raster.picture(window, (math.ceil(window.width * scale), math.ceil(window.height * scale))):
                tile.previews["thumbnail"] = encode_stand_in(whole)
        tiles.append(_as_cut(job, tile._replace(former=formers[window]), partial(raster.tile, window)))
    return tiles


def _named(images: list[Analysis], drawn: "Drawn | None", settings: Settings, warning: str | None) -> Done:
    if drawn:
        drawn.name_regions(images, settings.classes)
    return Done("", images, warning="; ".join(filter(None, [warning, drawn and drawn.warning])) or None)


def _tile_size(raster: "Raster", settings: Settings) -> int:
    from ..udfs.grain import grain_of

    if not settings.cuts_by_bands:
        return settings.tile_size
    place = raster.place(raster.whole)
    grain = grain_of(settings, place, raster.width, raster.height, len(raster.bands))
    raster.warn(grain.warning)
    return grain.tile_size


def _cells(job: Job, raster: "Raster") -> list[list[Cell]]:
    whole, stored = raster.whole, job.stored.grid
    if stored:
        from .same_picture import lies_in_its_window

        stored = stored.laid_on(whole, raster.place(whole), partial(lies_in_its_window, raster))
    return cells_of(whole, _tile_size(raster, job.settings), stored, job.restored.grid)


def _analyze_raster(job: Job, source: Source) -> Done | Measured:
    from ..annotations.drawing import draw
    from ..udfs.imaging.raster import open_raster

    entry, settings, mask = job.entry, job.settings, job.entry.mask
    if job.tiles:
        version = entry.file_size, entry.modified_ns, entry.side_hash
        with open_raster(source, settings, job.tiles.survey, version) as raster:
            return Done("", _tiles(job, raster, job.tiles.cells, None))
    with open_raster(source, settings) as raster:
        look, is_own, _ = raster.survey.scale
        if is_own:
            return Measured((look.low, look.high))
        if settings.cuts_by_bands:
            raster.measure_levels()
        rows = _cells(job, raster)
        # A blob or a mask would have to travel with every run, so those stay in one job.
        counts = [len(rows) * len(rows[0]), *(held.grid.size for held in (job.stored, job.restored) if held.grid)]
        if max(counts) > TILES_ALONE and mask is None and not isinstance(source, bytes):
            most = FINE_TILES_A_JOB if settings.cuts_by_bands else TILES_A_JOB
            runs = (row[start : start + most] for row in rows for start in range(0, len(row), most))
            return Done("", [], tuple(Tiles(raster.survey, run) for run in runs), raster.survey.scale.warning)
        drawn = None if mask is None else draw(mask, raster.dataset.width, raster.dataset.height, settings)
        if images := _tiles(job, raster, [cell for row in rows for cell in row], drawn.values if drawn else None):
            return _named(images, drawn, settings, raster.survey.scale.warning)
    raise ImageError(NO_VALID_PIXEL)
