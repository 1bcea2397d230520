"""Keeping the rows of a picture that its file no longer shows. The caller holds the transaction.

They become a missing image, under a path that no file has. So nothing pairs them with the file's new pixels, and they are
found again, merged and pruned as any missing image is.
"""

import re
from collections.abc import Collection
from itertools import count

from duckdb import DuckDBPyConnection

from ..db.statements import among, literal, scalar
from ..format.layout import Layout
from .copying import copy_images
from .retiring import retire_edges
from .rows import FILE

_ENDING = re.compile(r" \(as it was, [0-9a-f]{8}(-\d+)?\)$")
# A condition on `images`.
IS_ASIDE = f"(missing AND regexp_matches(path, {literal(_ENDING.pattern)}))"


def former_path(path: str) -> str:
    """The path that an image had before it was set aside. Any other is given back."""
    return _ENDING.sub("", path)


def is_aside(path: str) -> bool:
    return bool(_ENDING.search(path))


def path_aside(connection: DuckDBPyConnection, path: str, content_hash: str) -> str:
    """Two libraries give one picture the same, so a merge knows it."""
    names = (f"{path} (as it was, {content_hash[:8]}{f'-{each}' * (each > 1)})" for each in count(1))
    return next(name for name in names if not scalar(connection, "SELECT count(*) FROM images WHERE path = ?", [name]))


def move_regions(connection: DuckDBPyConnection, region_ids: Collection[int], image_id: int) -> None:
    """Or objects. With their tags and their edges. They no longer touch the regions that they leave."""
    src, dst, moving = (among(name, list(region_ids)) for name in ("src", "dst", "region_id"))
    retire_edges(connection, f"({src}) != ({dst})")
    tags, objects = map(Layout.of(connection).name, ("region_tags", "objects"))
    for table, chosen in {"regions": moving, objects: moving, tags: moving, "edges": src}.items():
        connection.execute(f"UPDATE {table} SET image_id = {image_id} WHERE {chosen}")


def set_images_aside(connection: DuckDBPyConnection, image_ids: list[int], path: str) -> None:
    connection.execute(f"UPDATE images SET path = ?, missing = true WHERE {among('image_id', image_ids)}", [path])


def copy_aside(connection: DuckDBPyConnection, image_ids: list[int], path: str, prefix: str = "") -> dict[int, int]:
    """Gives the id of each one's copy. `prefix` is as in `copy_images`."""
    file = {name: Layout.of(connection).name(name) for name in FILE.names} | {"path": literal(path), "missing": "true"}
    columns = ", ".join(f"{value} AS {name}" for name, value in file.items())
    first = scalar(connection, "SELECT next_image_id FROM regionsql_library")
    wanted = (
        f"SELECT image_id AS old_id, 0 AS place, {columns} FROM {prefix}images WHERE {among('image_id', image_ids)}"
    )
    copy_images(connection, wanted, prefix)
    return dict(zip(sorted(image_ids), count(first)))


def set_regions_aside(connection: DuckDBPyConnection, image_id: int, region_ids: Collection[int], path: str) -> int:
    """The image keeps its id. These regions and objects, with theirs, move to a copy of it as it was, whose id this gives."""
    copy = copy_aside(connection, [image_id], path)[image_id]
    # Each takes the place of its own copy.
    twins = f"""SELECT copy.region_id, own.region_id FROM regions copy
        JOIN (FROM regions WHERE {among("region_id", list(region_ids))}) own USING (label) WHERE copy.image_id = {copy}"""
    connection.execute(f"CREATE OR REPLACE TEMP TABLE _rq_twins AS FROM ({twins}) _rq_t(_rq_twin, _rq_own)")
    move_regions(connection, region_ids, copy)
    connection.execute(
        """DELETE FROM regions WHERE region_id IN (SELECT _rq_twin FROM _rq_twins);
        DELETE FROM edges WHERE src IN (SELECT _rq_twin FROM _rq_twins) AND dst IN (SELECT _rq_twin FROM _rq_twins);
        UPDATE edges SET src = _rq_own FROM _rq_twins WHERE src = _rq_twin;
        UPDATE edges SET dst = _rq_own FROM _rq_twins WHERE dst = _rq_twin"""
    )
    return copy
