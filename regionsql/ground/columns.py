"""Facts about any number of regions and objects, as arrays."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from duckdb import DuckDBPyConnection

from ..errors import LibraryError
from ..format.layout import Layout
from ..storage.named_rows import Ids, columns_of
from ..storage.stored_objects import in_images


def place_sql(connection: DuckDBPyConnection) -> str:
    """A row's image and label, its surface, and where its image lies there. An image that adjoins none is its own surface."""
    frame = Layout.of(connection).column("tile_frame")
    return f"image_id, label, coalesce(({frame}).id, image_id), coalesce(({frame}).x, 0), coalesce(({frame}).y, 0)"


class Places(NamedTuple):
    """What a `Member` holds, with an entry for each of many."""

    region_id: np.ndarray
    image_id: np.ndarray
    label: np.ndarray
    surface: np.ndarray
    x: np.ndarray
    y: np.ndarray
    is_object: np.ndarray

    @classmethod
    def of(cls, connection: DuckDBPyConnection, ids: Ids) -> Self:
        place = place_sql(connection)
        found = columns_of(connection, ids, f"{place}, false", f"{place}, true")
        return cls(np.asarray(ids, np.int64), *(each.to_numpy() for each in found))

    def at(self, rows: np.ndarray) -> Self:
        return type(self)(*(each[rows] for each in self))


def label_maps(connection: DuckDBPyConnection, image_ids: Sequence[int]) -> dict[int, bytes]:
    found = f"SELECT image_id, label_map FROM previews WHERE {in_images(image_ids)}"
    maps = dict(connection.execute(found).fetchall())
    if absent := set(image_ids) - maps.keys():
        raise LibraryError(f"image {min(absent)} has no label map to trace: check the library")
    return maps


def grouped(keys: np.ndarray) -> dict[int, np.ndarray]:
    """The places of each key, in order."""
    order = np.argsort(keys, kind="stable")
    different, starts = np.unique(keys[order], return_index=True)
    return dict(zip(different.tolist(), np.split(order, starts)[1:], strict=True))
