"""The work on one file, as any worker does it. Kernels and decoders load here, and only when a job runs."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import ImageError
from ..udfs.imaging.formats import NO_VALID_PIXEL
from ..udfs.names import text_to_path
from ..udfs.settings import Settings
from ..udfs.values import Analysis, Look, Source, Window
from .files import Entry, hash_file

# A large raster is shared out in runs of so many tiles. A run lies in one row, as its strips do.
TILES_A_JOB = 64


class Tiles(NamedTuple):
    look: Look
    windows: list[Window]


class Job(NamedTuple):
    entry: Entry
    settings: Settings
    tiles: Tiles | None = None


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


class Failed(NamedTuple):
    reason: str
    # True where the file's own bytes are at fault, so that trying again is pointless until it changes.
    lasting: bool = False


Outcome = Done | Measured | Failed


def perform(job: Job) -> Outcome:
    try:
        return _perform(job)
    except ImageError as error:
        return Failed(str(error), lasting=error.lasting)
    except OSError as error:
        return Failed(error.strerror or str(error))
    except MemoryError:
        return Failed("needs more memory than there is")


def _perform(job: Job) -> Done:
    entry = job.entry
    if entry.blob is not None:
        return Done(hashlib.sha256(entry.blob).hexdigest(), *_analyze(job, entry.blob))
    path = Path(text_to_path(entry.path))
    images, rest = _analyze(job, path)
    content_hash = entry.content_hash or hash_file(path)
    status = path.stat()
    if (status.st_size, status.st_mtime_ns) != (entry.file_size, entry.modified_ns):
        raise ImageError("changed while it was being read", lasting=False)
    return Done(content_hash, images, rest)


def _analyze(job: Job, source: Source) -> tuple[list[Analysis], tuple[Tiles, ...]]:
    from ..udfs.analysis import analyze, analyze_tiles
    from ..udfs.imaging.mask_reader import read_mask
    from ..udfs.imaging.raster import open_raster, tile_windows
    from ..udfs.imaging.reader import read
    from ..udfs.imaging.tiff import is_raster

    settings, mask = job.settings, None if job.entry.mask is None else read_mask(job.entry.mask)
    if not is_raster(source, any_tiff=bool(settings.bands)):
        return [analyze(read(source, settings=settings), settings, mask)], ()
    with open_raster(source, settings.bands, job.tiles.look if job.tiles else None) as raster:
        if raster.is_photo:
            return [analyze(read(source, settings=settings), settings, mask)], ()
        if job.tiles:
            return analyze_tiles(raster, job.tiles.windows, settings, None), ()
        rows = tile_windows(raster.width, raster.height, settings.tile_size)
        # A blob or a mask would have to travel with every run, so those stay in one job.
        if len(rows) * len(rows[0]) > 16 and mask is None and not isinstance(source, bytes):
            runs = (row[start : start + TILES_A_JOB] for row in rows for start in range(0, len(row), TILES_A_JOB))
            return [], tuple(Tiles(raster.look, run) for run in runs)
        if images := analyze_tiles(raster, [window for row in rows for window in row], settings, mask):
            return images, ()
    raise ImageError(NO_VALID_PIXEL)


def warm_up(settings: Settings) -> None:
    """Load or compile the kernels that these settings use."""
    from ..udfs.analysis import analyze
    from ..udfs.imaging.picture import Picture

    rgb = np.zeros((16, 16, 3), np.uint8)
    rgb[8:] = 200
    analyze(
        Picture(rgb, np.ones((16, 16), bool), 16, 16), settings, rgb[..., 0] if settings.segmenter == "masks" else None
    )
