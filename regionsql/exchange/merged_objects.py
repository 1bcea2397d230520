"""Bringing a source's objects and layers into a merge's target.

On a file that both hold, an object is the one here of its layer that it mostly overlaps. Where the layer covers that image
here too, the source's others come only if they are written on.
"""

from collections import defaultdict
from contextlib import nullcontext
from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..db.statements import among, registered, scalar
from ..errors import LibraryError
from ..format.layout import Layout
from ..objects import rows
from ..objects.layers import PASSED_OVER, add_layers, set_source
from ..objects.relations import changing
from ..storage.rows import take_ids
from ..storage.stored_objects import in_images, stored_objects
from ..storage.writings import writings
from ..udfs.objects.matching import same_things
from ..udfs.values import OBJECT_LABELS, Row
from .ids import PREFIX

TABLES = ("objects", "object_layers", "layer_images")
_THEIRS = f"""(SELECT there.* REPLACE (ids.new_id AS image_id)
    FROM {PREFIX}objects there JOIN _rq_map_images ids ON ids.old_id = there.image_id WHERE ids.new_id IS NOT NULL)"""


def add_objects(connection: DuckDBPyConnection, source: Path, first_image: int) -> list[int]:
    """Call this once the map of images is whole. It adds them to the map of regions, and gives the ids that came on trial."""
    layout = Layout.of(connection)
    objects, covered = layout.name("objects"), layout.name("layer_images")
    add_layers(connection, source, f"{PREFIX}object_layers")
    shared = scalar(connection, f"SELECT list(DISTINCT image_id) FROM {_THEIRS} WHERE image_id < {first_image}") or []
    with changing(connection, shared) if shared else nullcontext():
        matched = _matched(connection, source, shared)
        new = f"FROM {_THEIRS} WHERE NOT {among('region_id', list(matched))}"
        first = take_ids(connection, 0, scalar(connection, f"SELECT count(*) {new}"))[1]
        with registered(
            connection,
            "_rq_new",
            pa.table([pa.array(each, pa.int64()) for each in (matched, matched.values())], ["a", "b"]),
        ):
            connection.execute(
                f"""INSERT INTO _rq_map_regions FROM _rq_new
                UNION ALL SELECT region_id, {first} - 1 + row_number() OVER (ORDER BY image_id, region_id) {new}"""
            )
        connection.execute(
            f"""INSERT INTO {objects} BY NAME
            SELECT there.* REPLACE (ids.new_id AS region_id, there.label + coalesce(_rq_last + 1 - {OBJECT_LABELS}, 0) AS label)
            FROM ({new}) there JOIN _rq_map_regions ids ON ids.old_id = there.region_id
            LEFT JOIN (SELECT image_id, max(label) AS _rq_last FROM {objects} GROUP BY image_id) USING (image_id) ORDER BY ids.new_id"""
        )
    on_trial = (
        f"SELECT list(region_id) FROM {objects} SEMI JOIN {covered} USING (image_id, layer) WHERE region_id >= {first}"
    )
    spares = scalar(connection, on_trial) or []
    _add_coverage(connection)
    return spares


def _add_coverage(connection: DuckDBPyConnection) -> None:
    """Where two detectors' work meets on a raster, neither has seen a thing that crosses, so the seam is to be looked at again."""
    covered, recorded = map(Layout.of(connection).name, ("layer_images", "object_layers"))
    new = f"""(FROM (
        SELECT there.* REPLACE (ids.new_id AS image_id) FROM {PREFIX}layer_images there
        JOIN _rq_map_images ids ON ids.old_id = there.image_id WHERE ids.new_id IS NOT NULL
    ) ANTI JOIN {covered} USING (image_id, layer))"""
    tiles = "(SELECT image_id, path, tile_x, tile_y, width, height FROM images WHERE tile_x IS NOT NULL)"
    seams = connection.execute(
        f"""SELECT layer, list_distinct(flatten(list([a.image_id, b.image_id])))
        FROM (FROM {new} JOIN {tiles} USING (image_id)) a JOIN (FROM {covered} JOIN {tiles} USING (image_id)) b USING (layer, path)
        WHERE layer IN (SELECT layer FROM {recorded} WHERE detector IS NOT NULL)
            AND a.tile_x <= b.tile_x + b.width AND b.tile_x <= a.tile_x + a.width
            AND a.tile_y <= b.tile_y + b.height AND b.tile_y <= a.tile_y + a.height GROUP BY layer"""
    ).fetchall()
    connection.execute(f"INSERT INTO {covered} BY NAME FROM {new}")
    for layer, image_ids in seams:
        set_source(connection, layer, image_ids, PASSED_OVER)


def _matched(connection: DuckDBPyConnection, source: Path, image_ids: list[int]) -> dict[int, int]:
    """The ids here, by those in the source. A class that the user set there comes along."""
    sides: dict[tuple[str, str], tuple[list[Row], list[Row]]] = defaultdict(lambda: ([], []))
    # A thing that crosses tiles may belong to another of them there.
    files = f"""SELECT image_id, (path, coalesce(tile_x, 0), coalesce(tile_y, 0)) FROM images
        WHERE path IN (SELECT path FROM images WHERE {among("image_id", image_ids)})"""
    places = dict(connection.execute(files).fetchall())
    for side, (table, ids) in enumerate(((_THEIRS, image_ids), (None, list(places)))) if image_ids else ():
        for row in stored_objects(connection, in_images(ids), "layer", "class", "as_given", rows=table):
            path, x, y = places[row["image_id"]]
            sides[path, row["layer"]][side].append(row | {"mask": row["mask"].moved(x, y)})
    pairs = [pair for theirs, ours in sides.values() for pair in _pairs(theirs, ours)]
    objects, column = map(Layout.of(connection).name, ("objects", "class"))
    for there, here in pairs:
        if there["class"] not in (there["as_given"]["name"], here["class"]):
            if here["class"] != here["as_given"]["name"]:
                raise LibraryError(
                    f"you gave object {there['region_id']} of {source} the class {there['class']!r}, "
                    f"and the same one here, {here['region_id']}, the class {here['class']!r}: make them agree"
                )
            connection.execute(
                f"UPDATE {objects} SET {column} = ? WHERE region_id = ?", [there["class"], here["region_id"]]
            )
    return {there["region_id"]: here["region_id"] for there, here in pairs}


def _pairs(theirs: list[Row], ours: list[Row]) -> list[tuple[Row, Row]]:
    def likeness(place: int, other: int) -> int:
        return theirs[place]["as_given"] == ours[other]["as_given"]

    found = same_things([row["mask"] for row in theirs], [row["mask"] for row in ours], likeness)
    pairs = ((theirs[place], ours[other]) for place, other in found.items())
    # What the user outlined is the same as nothing but itself.
    return [
        (a, b)
        for a, b in pairs
        if not (a["as_given"]["by_hand"] or b["as_given"]["by_hand"])
        or (a["as_given"] == b["as_given"] and a["mask"].iou(b["mask"]) == 1)
    ]


def keep_written_objects(connection: DuckDBPyConnection, spares: list[int]) -> None:
    """Call this once all that users wrote has been carried over."""
    if spares and (unused := sorted(set(spares) - writings(connection).regions)):
        holding = f"SELECT list(DISTINCT image_id) FROM {Layout.of(connection).name('objects')} WHERE {among('region_id', unused)}"
        with changing(connection, scalar(connection, holding) or []):
            rows.delete(connection, unused)
        connection.execute(f"UPDATE _rq_map_regions SET new_id = NULL WHERE {among('new_id', unused)}")
