"""Removing a layer, or some of its objects."""

from typing import Any

from duckdb import DuckDBPyConnection

from ..db.statements import among, literal
from ..db.transactions import transaction
from ..format.layout import Layout
from ..objects import rows
from ..objects.layers import THINNED, Covered, cover, known_layer, mark, record, sources
from ..objects.relations import changing
from ..storage.writings import writings
from ..wording import counted

_IMAGES_AT_ONCE = 2000


class Removed(list[int]):
    """The ids of the objects that are gone. `kept` has those that stay since you wrote on them."""

    def __init__(self) -> None:
        self.kept: list[int] = []

    def __str__(self) -> str:
        kept = f"; {len(self.kept):,} kept for what you wrote: force it to remove all" if self.kept else ""
        return f"{counted(len(self), 'object')} removed{kept}"


def remove_objects(connection: DuckDBPyConnection, name: Any, conditions: list[str], force: bool) -> Removed:
    """With no condition, the layer is forgotten too: later ingests no longer add to it."""
    layer, layout, removed = known_layer(connection, name), Layout.of(connection), Removed()
    chosen = " AND ".join([f"objects.layer = {literal(name)}", *conditions])
    found = f"""SELECT image_id, list(objects.region_id ORDER BY objects.region_id)
        FROM {layout.objects.source} LEFT JOIN images USING (image_id) WHERE {chosen} GROUP BY image_id ORDER BY image_id"""
    with transaction(connection):
        is_of_picks = not (layer.detector or sources(connection, name))
        by_image = connection.execute(found).fetchall()
        written = set() if force else writings(connection, picks_count=not is_of_picks).regions
        for start in range(0, len(by_image), _IMAGES_AT_ONCE):
            image_ids, lists = zip(*by_image[start : start + _IMAGES_AT_ONCE], strict=True)
            going = [each for ids in lists for each in ids if each not in written]
            with changing(connection, image_ids):
                rows.delete(connection, going)
            removed += going
            removed.kept += [each for ids in lists for each in ids if each in written]
        if conditions:
            mark(
                connection, f"layer = {literal(name)} AND {among('image_id', [each for each, _ in by_image])}", THINNED
            )
        else:
            connection.execute(f"DELETE FROM {layout.name('layer_images')} WHERE layer = ?", [name])
            if not is_of_picks:  # Or a second call would take the picks that are left for a layer of their own.
                cover(connection, name, [Covered(each, None) for each, ids in by_image if not written.isdisjoint(ids)])
            if removed.kept:
                record(connection, layer._replace(detector=layer.detector and layer.detector | {"conditions": []}))
            else:
                connection.execute(f"DELETE FROM {layout.name('object_layers')} WHERE layer = ?", [name])
    return removed
