"""The functions that read an image, as DuckDB calls them."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from .arrow import GRAPH, REGION, Column
from .errors import ArgumentError, ImageError
from .names import path_to_text, text_to_path
from .records import rows_of
from .settings import Settings
from .values import Box, Row, Source

if TYPE_CHECKING:
    from .describe.regions import Description


def checked_box(box: Sequence[Any]) -> Box:
    try:
        xmin, ymin, xmax, ymax = map(float, box)
    except (TypeError, ValueError):
        pass
    else:
        if 0 <= xmin < xmax <= 1 and 0 <= ymin < ymax <= 1:
            return xmin, ymin, xmax, ymax
    raise ArgumentError(f"a box is [xmin, ymin, xmax, ymax] in fractions of the image, from 0 to 1, not {box!r}")


@contextmanager
def naming(source: Source) -> Iterator[None]:
    """Put the file's name in front of a reading error."""
    try:
        yield
    except ImageError as error:
        name = f"a blob of {len(source):,} bytes" if isinstance(source, bytes) else path_to_text(source)
        raise ImageError(f"{name}: {error}") from None


def each_image(describe: Callable[..., Any], kind: pa.DataType, *columns: Column) -> pa.Array:
    """Call `describe` once a row. A constant argument arrives in every row, and is read once."""
    values: list[Any] = []
    previous = None
    for row in zip(*columns, strict=True):
        if row != previous:
            content, named, reading, *chosen = (value.as_py() for value in row)
            source = os.path.expanduser(text_to_path(content.decode())) if named else content  # noqa: PTH111
            with naming(source):
                value, previous = describe(source, Settings(**json.loads(reading)), *chosen), row
        values.append(value)
    return pa.array(values, kind)


def describe_box(source: Source, reading: Settings, box: Sequence[float]) -> Row:
    from .analysis import describe_part
    from .imaging.reader import read

    box = checked_box(box)
    return describe_part(read(source, settings=reading), box)


def describe_image(source: Source, reading: Settings, segmenter: str, granularity: float) -> "Description":
    from .analysis import cut_and_describe, describe_as_tile
    from .imaging.reader import read
    from .imaging.tiling import is_raster

    if segmenter == "masks":
        raise ArgumentError("masks are for ingest: here the segmenter is ldqc, fcm, felzenszwalb, slic or none")
    settings = replace(reading, segmenter=segmenter, granularity=granularity)
    is_cut_by_bands = segmenter == reading.segmenter and reading.cuts_by_bands and is_raster(source, settings)
    if is_cut_by_bands and (found := describe_as_tile(source, settings)):
        return found
    return cut_and_describe(read(source, settings=settings), settings)[0]


def segment(data: Column, is_path: Column, reading: Column, segmenter: Column, granularity: Column) -> pa.Array:
    return each_image(
        lambda *row: rows_of(describe_image(*row).regions),
        pa.list_(REGION),
        data,
        is_path,
        reading,
        segmenter,
        granularity,
    )


def graph_of(data: Column, is_path: Column, reading: Column, segmenter: Column, granularity: Column) -> pa.Array:
    return each_image(
        lambda *row: describe_image(*row).whole["graph"], GRAPH, data, is_path, reading, segmenter, granularity
    )


def region_of(data: Column, is_path: Column, reading: Column, box: Column) -> pa.Array:
    return each_image(describe_box, REGION, data, is_path, reading, box)
