"""The checks that SQL cannot make: stored values are worked out again from what they stand for."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from ..db.statements import scalar
from ..format.layout import Layout
from ..udfs.arrow import numbers, offsets, signatures
from ..udfs.describe.recount import has_areas, self_terms_and_sketches
from ..udfs.imaging.encode import decode_labels, thumbnail_pixels
from ..udfs.values import SKETCH_SIZE

_SELF_TOLERANCE, _SKETCH_TOLERANCE, _AREA_TOLERANCE = 1e-5, 2.5e-4, 1e-6


def wrong_summaries(connection: DuckDBPyConnection, among: str) -> Iterator[int]:
    """The regions, of those that meet `among`, whose self term or sketch is not that of their shades."""
    both = Layout.of(connection).regions_and_objects.rows
    rows = f"SELECT region_id, adcs.shades, adcs.self, adcs.sketch FROM {both} WHERE {among}"
    return _failing(connection, rows, 16_384, _summaries_match)


def wrong_previews(connection: DuckDBPyConnection) -> Iterator[int]:
    """The images whose pictures do not decode, or whose label map has other areas than their regions."""
    rows = """SELECT image_id, label_map, thumbnail, own.areas FROM previews
        JOIN (SELECT image_id, list(area ORDER BY label) AS areas FROM regions GROUP BY image_id) own USING (image_id)"""
    return _failing(connection, rows, 256, _previews_match)


def _failing(
    connection: DuckDBPyConnection, rows: str, batch_size: int, passes: Callable[..., np.ndarray]
) -> Iterator[int]:
    """The first column of the rows whose other columns fail a test, in order. Batches are tested side by side."""

    def failing(batch: pa.RecordBatch) -> list[int]:
        return numbers(batch[0])[~passes(*batch.columns[1:])].tolist()

    threads, under_way = scalar(connection, "SELECT current_setting('threads')"), deque[Future[list[int]]]()
    with ThreadPoolExecutor(threads) as pool:
        for batch in connection.sql(rows).to_arrow_reader(batch_size):
            under_way.append(pool.submit(failing, batch))
            if len(under_way) > threads:
                yield from under_way.popleft().result()
        for each in under_way:
            yield from each.result()


def _summaries_match(shades: pa.Array, self_terms: pa.Array, sketches: pa.Array) -> np.ndarray:
    starts, columns, stored_selves = signatures(shades, self_terms)
    selves, expected = self_terms_and_sketches(np.column_stack(columns), starts)
    is_whole = numbers(pc.fill_null(pc.equal(pc.list_value_length(sketches), SKETCH_SIZE), False))
    stored = numbers(sketches.filter(is_whole).flatten()).reshape(-1, SKETCH_SIZE)
    matches = numbers(sketches.is_null()).copy()  # A region may do without one.
    matches[is_whole] = (abs(stored - expected[is_whole]) < _SKETCH_TOLERANCE).all(axis=1)
    return matches & (abs(stored_selves - selves) < _SELF_TOLERANCE)


def _previews_match(label_maps: pa.Array, thumbnails: pa.Array, areas: pa.Array) -> np.ndarray:
    def matches(label_map: bytes, thumbnail: bytes, own: np.ndarray) -> bool:
        try:
            thumbnail_pixels(thumbnail)
            return has_areas(decode_labels(label_map), own, _AREA_TOLERANCE)
        except (OSError, ValueError, SyntaxError):
            return False

    each = np.split(numbers(areas.values), offsets(areas))[1:-1]
    return np.array(list(map(matches, label_maps.to_pylist(), thumbnails.to_pylist(), each)), bool)
