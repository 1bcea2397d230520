"""The work on one file, as any worker does it."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from ..errors import ImageError
from ..udfs.names import text_to_path
from ..udfs.settings import Settings
from ..udfs.values import Analysis
from .files import Entry, hash_file


class Job(NamedTuple):
    entry: Entry
    settings: Settings


class Done(NamedTuple):
    content_hash: str
    images: list[Analysis]


class Failed(NamedTuple):
    reason: str
    # True where the file's own bytes are at fault, so that trying again is pointless until it changes.
    lasting: bool = False


Outcome = Done | Failed


def perform(job: Job) -> Outcome:
    try:
        return _analyze(job)
    except ImageError as error:
        return Failed(str(error), lasting=error.lasting)
    except OSError as error:
        return Failed(error.strerror or str(error))
    except MemoryError:
        return Failed("needs more memory than there is")


def _analyze(job: Job) -> Done:
    # Imported here, so that the process that hands out jobs never loads numba.
    from ..udfs.analysis import analyze
    from ..udfs.imaging.mask_reader import read_mask
    from ..udfs.imaging.reader import read

    entry = job.entry
    mask = None if entry.mask is None else read_mask(entry.mask)
    if entry.blob is not None:
        return Done(hashlib.sha256(entry.blob).hexdigest(), [analyze(read(entry.blob), job.settings, mask)])
    path = Path(text_to_path(entry.path))
    images = [analyze(read(path), job.settings, mask)]
    content_hash = entry.content_hash or hash_file(path)
    status = path.stat()
    if (status.st_size, status.st_mtime_ns) != (entry.file_size, entry.modified_ns):
        raise ImageError("changed while it was being read", lasting=False)
    return Done(content_hash, images)


def warm_up(settings: Settings) -> None:
    """Load or compile the kernels that these settings use."""
    import numpy as np

    from ..udfs.analysis import analyze
    from ..udfs.imaging.picture import Picture

    rgb = np.zeros((16, 16, 3), np.uint8)
    rgb[8:] = 200
    analyze(
        Picture(rgb, np.ones((16, 16), bool), 16, 16), settings, rgb[..., 0] if settings.segmenter == "masks" else None
    )
