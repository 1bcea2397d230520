"""The images in Parquet files: how they are named, and reading one again."""

import hashlib
import os
import re
import threading
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from ..udfs.names import text_to_path

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile

# So many rows are read at once. A few such batches are kept, since work on an image lags behind its reading.
_ROWS, _BATCHES_KEPT = 8, 3
# FILE#ROW, then a column that is not the usual one, the places in lists, and the image's own name.
_NAME = re.compile(r"(.*?\.parquet)#\d+(.*?)(?:\.\d+)*(?:/.*)?", re.IGNORECASE | re.DOTALL)
_reading = threading.Lock()


class Source(NamedTuple):
    """A Parquet file, and what its images' names say of their column."""

    file: str
    infix: str


def source_of(name: str) -> Source | None:
    """Where an image came from, if from a Parquet file."""
    found = _NAME.fullmatch(name)
    return Source(found[1], found[2]) if found and Path(found[1]).is_absolute() else None


def files_in(value: Any, place: str = "") -> Iterator[tuple[str, tuple[bytes | None, str | None]]]:
    """The bytes and the path of each file in a cell, after its place in any lists, such as ".0"."""
    if isinstance(value, list):
        for number, item in enumerate(value):
            yield from files_in(item, f"{place}.{number}")
    else:
        content, path = (value.get("bytes"), value.get("path")) if isinstance(value, dict) else (value, value)
        yield place, (content if isinstance(content, bytes) else None, path if isinstance(path, str) else None)


def paths_in(file: str) -> list[str]:
    """The names that a Parquet file gives its images, without reading those. A damaged file has none."""
    from pyarrow.parquet import ParquetFile

    with suppress(OSError, ValueError, pa.ArrowException), ParquetFile(file) as opened:
        table = opened.read([each.path for each in opened.schema if each.path.endswith(".path")])
        cells = (cell for column in table.columns for cell in column.to_pylist())
        return [path for cell in cells for _, (_, path) in files_in(cell) if path]
    return []


def places_of(path: str, file: Path) -> list[Path]:
    """Where the image of a row with only a path may be. A repository keeps its Parquet files in a folder beside its images."""
    return [folder / path.replace("\\", "/") for folder in file.parents[:2]]


class _Column:
    """A group of rows can only be read from its start, and may be gigabytes. So rows are cheapest in their order."""

    def __init__(self, file: "ParquetFile", column: str) -> None:
        self._file, self._column = file, column
        sizes = (self._file.metadata.row_group(each).num_rows for each in range(self._file.num_row_groups))
        self._starts = list(accumulate(sizes, initial=0))
        self._kept: deque[tuple[int, pa.RecordBatch]] = deque(maxlen=_BATCHES_KEPT)
        self._batches: Iterator[pa.RecordBatch] = iter(())
        self._next = self._end = 0

    def at(self, row: int) -> Any:
        """It is None past the last."""
        while row < self._starts[-1]:
            for first, batch in self._kept:
                if first <= row < first + len(batch):
                    return batch[0][row - first].as_py()
            if not self._next <= row < self._end:
                group = bisect_right(self._starts, row) - 1
                self._batches = self._file.iter_batches(_ROWS, [group], [self._column])
                self._next, self._end = self._starts[group : group + 2]
            self._kept.append((self._next, batch := next(self._batches)))
            self._next += len(batch)
        return None


@lru_cache(1)
def _columns_of(file: Path, column: str, modified_ns: int) -> list[_Column]:
    """The names of its images leave out the usual column, so there the hash decides among those that it may be, likeliest first."""
    from pyarrow.parquet import ParquetFile

    opened = ParquetFile(file, pre_buffer=False, buffer_size=1 << 20)
    schema = opened.schema_arrow
    names = dict.fromkeys(each.name for kind in ("binary", "string") for each in schema if kind in str(each.type))
    return [_Column(opened, name) for name in ([column] if column in names else sorted(names, key="image".__ne__))]


def dataset_bytes(name: str, content_hash: str) -> bytes | None:
    """Those of an image that came from a Parquet file, if its row there still has them."""
    if not (source := source_of(name)):
        return None
    file, row = Path(text_to_path(source.file)), int(re.split(r"\D", name[len(source.file) + 1 :])[0])
    with _reading, suppress(OSError, ValueError, StopIteration, pa.ArrowException):
        columns = _columns_of(file, source.infix[1:], file.stat().st_mtime_ns)
        for _, (content, path) in (each for column in columns for each in files_in(column.at(row))):
            if not content and path and (beside := next(filter(os.path.isfile, places_of(path, file)), None)):
                content = beside.read_bytes()
            if content and hashlib.sha256(content).hexdigest() == content_hash:
                return content
    return None
