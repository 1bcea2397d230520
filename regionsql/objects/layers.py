"""The tables `object_layers` and `layer_images`: what fills each layer, and which images it has been through."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..db.statements import among, literal, upsert
from ..errors import ArgumentError, LibraryError
from ..format.layout import Layout
from ..storage.names import checked_name
from ..udfs.values import Row

# For annotations, `layer_images.source` is words such as "shapes=1f3a…". One of these is added once the user has removed some of
# their objects, and the other, with the hash of the file before, once an edit has moved some.
THINNED, MOVED_FROM = "thinned", "moved_from"
# This one sums up all edits since: the matrix from the file's pixels to those that it had when it got the annotations.
_TO_FIRST = "to_first"
Words = dict[str, str]
# For a detector, `source` is the model's name, or else says why a look is due. It is NULL after an edit that may show more of a
# thing, and outdated for any other cause. A tile that is passed over keeps its objects as they are, until a run chooses it.
OUTDATED, PASSED_OVER = "outdated", "passed over"
IS_PENDING = f"(coalesce(source, '{OUTDATED}') = '{OUTDATED}')"


class Layer(NamedTuple):
    layer: str
    detector: Row | None = None
    categories: Sequence[Row] = ()

    def with_categories(self, more: Sequence[Row]) -> "Layer":
        """Two files may give one name two ids, or one id two names. All are listed, the earliest first."""
        return self._replace(
            categories=list({(each["id"], each["name"]): each for each in (*self.categories, *more)}.values())
        )


class Covered(NamedTuple):
    """A row of `layer_images`, but for its layer."""

    image_id: int
    source: str | None
    given_id: int | None = None
    given_name: str | None = None


_COVERED = pa.schema(zip(Covered._fields, (pa.int64(), pa.string()) * 2, strict=True))


def _recorded(connection: DuckDBPyConnection) -> dict[str, Layer]:
    table = Layout.of(connection).table("object_layers")
    listed = connection.execute(f"SELECT {', '.join(Layer._fields)} FROM {table} ORDER BY step, layer").fetchall()
    return {row[0]: Layer(*row) for row in listed}


def layers(connection: DuckDBPyConnection) -> dict[str, Layer]:
    """In the order of their making. Last come those that the user has made by an UPDATE of `objects.layer`."""
    if not (found := _recorded(connection)):
        return {}
    in_use = connection.execute(f"SELECT DISTINCT layer FROM {Layout.of(connection).own_objects} ORDER BY 1").fetchall()
    return found | {name: Layer(name, None, []) for (name,) in in_use if name not in found}


def drop_renamed_categories(connection: DuckDBPyConnection, layer: Layer) -> None:
    """Those that no object has, and whose id a later file has given to another name."""
    given = f"SELECT DISTINCT as_given.category_id, as_given.name FROM {Layout.of(connection).name('objects')} WHERE layer = ?"
    used, latest = (
        set(connection.execute(given, [layer.layer]).fetchall()),
        {each["id"]: each for each in layer.categories},
    )
    kept = [each for each in layer.categories if latest[each["id"]] is each or (each["id"], each["name"]) in used]
    if len(kept) < len(layer.categories):
        record(connection, layer._replace(categories=kept))


def add_layers(connection: DuckDBPyConnection, source: object, table: str) -> None:
    """Those of another library, whose `object_layers` is `table`."""
    ours, listed = layers(connection), f"SELECT {', '.join(Layer._fields)} FROM {table} ORDER BY step"
    for theirs in map(Layer._make, connection.execute(listed).fetchall()):
        # Its conditions are SQL on another library, so a new layer detects nothing here until it is told to.
        here = ours.get(theirs.layer) or theirs._replace(
            detector=theirs.detector and theirs.detector | {"conditions": []}
        )
        if bool(here.detector) != bool(theirs.detector):
            raise LibraryError(
                f"the layer {here.layer!r} is filled by detect in only one of {source} and this library: remove one"
            )
        record(connection, here.with_categories(theirs.categories))


def layer_name(given: object) -> str:
    return checked_name("layer's name", given)


def known_layer(connection: DuckDBPyConnection, name: object) -> Layer:
    known = layers(connection)
    if not isinstance(name, str) or name not in known:
        others = f"The layers are {', '.join(map(repr, known))}" if known else "There is none yet"
        raise ArgumentError(f"no layer of objects is named {name!r:.60}. {others}")
    return known[name]


def record(connection: DuckDBPyConnection, layer: Layer) -> None:
    table, name = Layout.of(connection).name("object_layers"), literal(layer.layer)
    connection.execute(
        f"""INSERT INTO {table} (layer, step, categories) SELECT {name}, coalesce(max(step), 0) + 1, [] FROM {table}
        HAVING count(*) FILTER (layer = {name}) = 0"""
    )
    if _recorded(connection)[layer.layer] != layer._replace(categories=list(layer.categories)):
        changed = f"UPDATE {table} SET detector = ?, categories = ? WHERE layer = {name}"
        connection.execute(changed, [layer.detector, list(layer.categories)])


def cover(connection: DuckDBPyConnection, layer: str, images: Sequence[Covered]) -> None:
    rows = pa.Table.from_pylist([each._asdict() for each in images], _COVERED)
    rows = rows.append_column("layer", pa.array([layer] * len(rows), pa.string()))
    upsert(connection, Layout.of(connection).name("layer_images"), rows, "image_id", "layer")


def set_source(connection: DuckDBPyConnection, layer: str, image_ids: list[int], source: str) -> None:
    covered = Layout.of(connection).name("layer_images")
    connection.execute(
        f"UPDATE {covered} SET source = ? WHERE layer = ? AND {among('image_id', image_ids)}", [source, layer]
    )


def mark(connection: DuckDBPyConnection, chosen: str, word: str, value: str = "") -> None:
    """The annotations of the rows of `layer_images` that meet a condition, unless they have that word."""
    covered = Layout.of(connection).name("layer_images")
    connection.execute(
        f"""UPDATE {covered} SET source = source || {literal(f" {word}={value}")} WHERE {chosen} AND NOT contains(source, ' {word}=')
        AND {_of_annotations(connection)}"""
    )


def record_move(connection: DuckDBPyConnection, image_id: int, to_old: np.ndarray) -> None:
    """For an image's annotations. `to_old` leads from its file's pixels to those before an edit."""
    covered = Layout.of(connection).name("layer_images")
    chosen = f"image_id = {image_id} AND {_of_annotations(connection)} AND source IS NOT NULL"
    for layer, source in connection.execute(f"SELECT layer, source FROM {covered} WHERE {chosen}").fetchall():
        words = words_of(source)
        words[_TO_FIRST] = ",".join(f"{each:.8g}" for each in (to_first(words) @ to_old).flat)
        source = " ".join(map("=".join, words.items()))
        connection.execute(
            f"UPDATE {covered} SET source = ? WHERE image_id = {image_id} AND layer = ?", [source, layer]
        )


def _of_annotations(connection: DuckDBPyConnection) -> str:
    return f"layer IN (SELECT layer FROM {Layout.of(connection).name('object_layers')} WHERE detector IS NULL)"


def to_first(words: Words) -> np.ndarray:
    return np.array(words[_TO_FIRST].split(","), float).reshape(3, 3) if _TO_FIRST in words else np.eye(3)


def words_of(source: str | None) -> Words:
    return dict(word.partition("=")[::2] for word in (source or "").split())


def sources(connection: DuckDBPyConnection, layer: str) -> dict[int, str | None]:
    """By image."""
    found = f"SELECT image_id, source FROM {Layout.of(connection).table('layer_images')} WHERE layer = ?"
    return dict(connection.execute(found, [layer]).fetchall())
