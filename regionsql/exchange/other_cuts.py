"""Files that both libraries hold, cut into other regions, as when one has followed a photo through an edit.

A region of the source is the one here that it mostly overlaps. Where there is none and it is written on, it arrives on a
missing image, as a part that a crop took does.
"""

import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..ingest.cuts import Cut, region_ids
from ..ingest.report import Report
from ..storage.aside import copy_aside, path_aside
from ..storage.rows import delete_images
from ..storage.statements import among, registered, scalar
from ..storage.writings import writings
from .ids import PREFIX


def match_other_cuts(connection: DuckDBPyConnection) -> dict[int, str]:
    """Complete the map of regions. Gives the paths of the images that were made for that, by id."""
    unmatched = f"SELECT image_id FROM {PREFIX}regions JOIN _rq_map_regions ON old_id = region_id WHERE new_id IS NULL"
    images = connection.execute(
        f"""SELECT old_id, new_id, path, content_hash, theirs.label_map, ours.label_map,
            (SELECT list((label, region_id)) FROM {PREFIX}regions WHERE image_id = old_id)
        FROM (FROM _rq_map_images WHERE old_id IN ({unmatched})) JOIN images ON images.image_id = new_id
        JOIN {PREFIX}previews theirs ON theirs.image_id = old_id JOIN previews ours ON ours.image_id = new_id ORDER BY old_id"""
    ).fetchall()
    if not images:
        return {}
    from ..ingest.same_cut import overlaps
    from ..udfs.likeness.edits import UNCHANGED

    spares, pairs = {}, []
    for old_id, new_id, path, content_hash, theirs, ours, regions in images:
        found = overlaps(Cut(old_id, content_hash, None, None, label_map=theirs), UNCHANGED, ours) or {}
        here = region_ids(connection, [new_id])[new_id]
        ids = {their_label: here[label] for label, (their_label, _) in found.items() if label in here}
        if len(ids) < len(regions):
            # An earlier merge may have brought it.
            brought = """SELECT min(image_id) FROM images JOIN previews USING (image_id)
                WHERE missing AND starts_with(path, ? || ' (') AND content_hash = ? AND label_map = ?"""
            if (spare := scalar(connection, brought, [path, content_hash, theirs])) is None:
                spare = copy_aside(connection, old_id, path_aside(connection, path, content_hash), PREFIX)
                spares[spare] = path
            ids = region_ids(connection, [spare])[spare] | ids
        pairs += [{"old_id": region_id, "new_id": ids.get(label)} for label, region_id in regions]
    with registered(connection, "_rq_new", pa.Table.from_pylist(pairs)):
        connection.execute("UPDATE _rq_map_regions m SET new_id = n.new_id FROM _rq_new n WHERE m.old_id = n.old_id")
    return spares


def keep_written(connection: DuckDBPyConnection, spares: dict[int, str], report: Report) -> None:
    """Call this once all that users wrote has been carried over."""
    if spares:
        written = writings(connection, list(spares)).images
        unused = [image_id for image_id in spares if image_id not in written]
        regions = f"SELECT region_id FROM regions WHERE {among('image_id', unused)}"
        connection.execute(f"UPDATE _rq_map_regions SET new_id = NULL WHERE new_id IN ({regions})")
        delete_images(connection, unused)
        report.missing += len(written)
        note = "is cut otherwise here. What was written on its other regions stays with a missing image"
        report.warnings |= {spares[image_id]: note for image_id in written}
