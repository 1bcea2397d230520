"""Files that both libraries hold, cut into other regions or tiles, as when one has followed a picture through an edit.

A region of the source is the one here that it mostly overlaps. Where there is none and it is written on, it arrives on a
missing image, as a part that a crop took does. So does a tile that is not here.
"""

from collections import defaultdict
from typing import NamedTuple

import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..db.statements import among, registered
from ..format.layout import Layout
from ..ingest.report import Report
from ..ingest.stored_cuts import region_ids
from ..storage.aside import copy_aside, former_path, is_aside, path_aside
from ..storage.rows import delete_images
from ..storage.writings import writings
from .ids import PREFIX


class _Other(NamedTuple):
    """An image of the source's. `new_id` and `our_labels` are None if it is not here."""

    old_id: int
    new_id: int | None
    path: str
    content_hash: str
    their_labels: bytes
    our_labels: bytes | None
    # The label and the id of each.
    regions: list[tuple[int, int]]


def match_other_cuts(connection: DuckDBPyConnection) -> dict[int, str]:
    """Complete the maps of ids. Gives the paths of the images that were made for that, by id."""
    unmatched = f"SELECT image_id FROM {PREFIX}regions JOIN _rq_map_regions ON old_id = region_id WHERE new_id IS NULL"
    rows = connection.execute(
        f"""SELECT m.old_id, m.new_id, i.path, i.content_hash, theirs.label_map, ours.label_map,
            (SELECT list((label, region_id)) FROM {PREFIX}regions WHERE image_id = m.old_id)
        FROM (FROM _rq_map_images WHERE old_id IN ({unmatched})) m JOIN {PREFIX}images i ON i.image_id = m.old_id
        JOIN {PREFIX}previews theirs ON theirs.image_id = m.old_id LEFT JOIN previews ours ON ours.image_id = m.new_id
        ORDER BY m.old_id"""
    ).fetchall()
    if not (others := list(map(_Other._make, rows))):
        return {}
    here = region_ids(connection, [each.new_id for each in others if each.new_id])
    matched = {each.old_id: _matches(each, here) for each in others}
    wanting = [each for each in others if len(matched[each.old_id]) < len(each.regions)]
    spares = _brought_before(connection, wanting)
    made = _bring(connection, [each for each in wanting if each.old_id not in spares])
    spares |= made
    in_spares = region_ids(connection, list(spares.values()))
    regions: dict[int, int | None] = {}
    for each in others:
        ids = in_spares[spares[each.old_id]] | matched[each.old_id] if each.old_id in spares else matched[each.old_id]
        regions |= {region_id: ids.get(label) for label, region_id in each.regions}
    _map(connection, "regions", regions)
    _map(connection, "images", {each.old_id: each.new_id or spares[each.old_id] for each in others})
    return {made[each.old_id]: each.path for each in wanting if each.old_id in made}


def _matches(other: _Other, here: dict[int, dict[int, int]]) -> dict[int, int]:
    """By the source's label: the id of the region here."""
    from ..ingest.same_cut import overlaps
    from ..udfs.likeness.edits import UNCHANGED

    if other.new_id is None or other.our_labels is None:
        return {}
    found, ids = overlaps(other.their_labels, b"", UNCHANGED, other.our_labels) or {}, here[other.new_id]
    return {their_label: ids[label] for label, (their_label, _) in found.items() if label in ids}


def _brought_before(connection: DuckDBPyConnection, wanting: list[_Other]) -> dict[int, int]:
    """By their ids in the source: the missing images that an earlier merge made of them."""
    paths = {each.old_id: former_path(each.path) for each in wanting}
    found = connection.execute(
        f"""SELECT there.image_id, here.image_id, here.path
        FROM (FROM {PREFIX}images JOIN {PREFIX}previews USING (image_id) WHERE {among("image_id", list(paths))}) there
        JOIN images here ON here.missing AND here.content_hash = there.content_hash
            AND here.tile_x IS NOT DISTINCT FROM there.tile_x AND here.tile_y IS NOT DISTINCT FROM there.tile_y
        JOIN previews ours ON ours.image_id = here.image_id AND ours.label_map = there.label_map ORDER BY here.image_id DESC"""
    ).fetchall()
    return {old_id: new_id for old_id, new_id, path in found if is_aside(path) and former_path(path) == paths[old_id]}


def _bring(connection: DuckDBPyConnection, wanting: list[_Other]) -> dict[int, int]:
    """Make a missing image of each. A raster's tiles share a path."""
    by_file, made = defaultdict(list), dict[int, int]()
    for each in wanting:
        by_file[former_path(each.path), each.content_hash].append(each.old_id)
    for file, old_ids in by_file.items():
        made |= copy_aside(connection, old_ids, path_aside(connection, *file), PREFIX)
    return made


def _map(connection: DuckDBPyConnection, kind: str, ids: dict[int, int | None]) -> None:
    with registered(connection, "_rq_new", pa.table({"old_id": list(ids), "new_id": list(ids.values())})):
        connection.execute(f"UPDATE _rq_map_{kind} m SET new_id = n.new_id FROM _rq_new n WHERE m.old_id = n.old_id")


def keep_written(connection: DuckDBPyConnection, spares: dict[int, str], report: Report) -> None:
    """Call this once all that users wrote has been carried over."""
    if spares:
        written = writings(connection, list(spares)).images
        unused = [image_id for image_id in spares if image_id not in written]
        regions = (
            f"SELECT region_id FROM {Layout.of(connection).regions_and_objects.rows} WHERE {among('image_id', unused)}"
        )
        connection.execute(
            f"""UPDATE _rq_map_regions SET new_id = NULL WHERE new_id IN ({regions});
            UPDATE _rq_map_images SET new_id = NULL WHERE {among("new_id", unused)}"""
        )
        delete_images(connection, unused)
        paths = {spares[image_id] for image_id in written}
        report.missing += len(paths)
        note = "is cut otherwise here. What was written on its other regions stays with a missing image"
        report.warnings |= dict.fromkeys(sorted(paths), note)
