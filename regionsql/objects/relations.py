"""Keeping what objects touch, lie near and enclose true to their masks. The caller holds the transaction.

Within an image they are listed by label, and across tiles by id. An object lists regions too, but no region an object.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import scipy  # It loads ndimage when that is first used.
from duckdb import DuckDBPyConnection

from ..db.foreign_keys import foreign_keys_aside
from ..db.statements import among, scalar
from ..db.transactions import transaction
from ..format.layout import Layout
from ..ground.stitch import stitch
from ..ground.surfaces import Tile
from ..storage.new_rows import as_new, update
from ..storage.settings import stored_settings
from ..storage.stored_objects import in_images, stored_objects
from ..udfs.arrow import OBJECT, REGION, TILE_FRAME
from ..udfs.imaging.encode import decode_labels
from ..udfs.imaging.picture import working_scale
from ..udfs.objects.mask import Mask
from ..udfs.settings import Settings
from ..udfs.values import NEAR, OBJECT_LABELS, Row, Window

_LISTS = ("neighbors", "nearby", "enclosed_by")
RELATIONS = pa.schema([*(REGION[name] for name in _LISTS), OBJECT["object_links"], ("tile_frame", TILE_FRAME)])
UNRELATED: Row = {name: [] for name in _LISTS} | {
    "object_links": {each.name: [] for each in OBJECT["object_links"].type}
}
_IMAGES_AT_ONCE = 500


class _Site(NamedTuple):
    """An image on its surface, which is None if it adjoins no other. `extent` takes in its objects, and what they are near."""

    surface: int | None
    tile: Tile
    extent: Window
    is_tile: bool


class _Part(NamedTuple):
    """A region or an object. The mask is on the surface, at working size, and the area is in true pixels."""

    region_id: int
    image_id: int
    label: int
    mask: Mask
    area: float


@contextmanager
def changing(connection: DuckDBPyConnection, image_ids: Sequence[int]) -> Iterator[None]:
    """Around any change to the objects of some images."""
    before = _sites(connection, in_images(image_ids))
    with foreign_keys_aside(connection):
        yield
        _relate(connection, image_ids, before.values())


def restitch(connection: DuckDBPyConnection) -> None:
    """`stitch`, and relate anew the objects on the tiles that it has changed, now or in a run that was killed."""
    changed, layout = stitch(connection), Layout.of(connection)
    frame = layout.name("tile_frame")
    stale = f"""SELECT list(DISTINCT image_id ORDER BY image_id) FROM (
        SELECT image_id, {frame}.id FROM {layout.objects.rows}
        EXCEPT SELECT image_id, {frame}.id FROM regions WHERE label = 0 AND NOT {among("image_id", changed)})"""
    if scalar(
        connection, f"SELECT EXISTS (FROM {layout.objects.rows}) AND EXISTS (FROM images WHERE tile_x IS NOT NULL)"
    ):
        image_ids = scalar(connection, stale) or []
        for start in range(0, len(image_ids), _IMAGES_AT_ONCE):
            with transaction(connection), changing(connection, image_ids[start : start + _IMAGES_AT_ONCE]):
                pass


def _sites(connection: DuckDBPyConnection, chosen: str) -> dict[int, _Site]:
    """`chosen` is a condition on regions and on objects."""
    layout = Layout.of(connection)
    frame = layout.name("tile_frame")
    rows = connection.execute(
        f"""SELECT _rq_frame.id, image_id, coalesce(_rq_frame.x, 0), coalesce(_rq_frame.y, 0), width, height,
            tile_x IS NOT NULL, coalesce(_rq_box, [0, 0, 0, 0])
        FROM (SELECT image_id, {frame} AS _rq_frame FROM regions WHERE label = 0 AND {chosen}) JOIN images USING (image_id)
        LEFT JOIN (
            SELECT image_id, [min(object_mask.x), min(object_mask.y),
                max(object_mask.x + object_mask.width), max(object_mask.y + object_mask.height)] AS _rq_box
            FROM {layout.objects.rows} WHERE {chosen} GROUP BY image_id
        ) USING (image_id)"""
    ).fetchall()
    sites = {}
    for surface, image_id, x, y, width, height, is_tile, (left, top, right, bottom) in rows:
        held = Window.around([Window(0, 0, width, height), Window(left, top, right - left, bottom - top)])
        extent = held.moved(x, y).grown(int(NEAR * max(width, height)) + 1)
        sites[image_id] = _Site(surface, Tile(image_id, x, y, width, height), extent, is_tile)
    return sites


def _relate(connection: DuckDBPyConnection, image_ids: Sequence[int], before: Collection[_Site]) -> None:
    layout, changed = Layout.of(connection), _sites(connection, in_images(image_ids)).values()
    # Each is the images whose objects are related anew, and all that those may meet.
    scenes = [([site], [site]) for site in changed if site.surface is None]
    for surface in {site.surface for site in changed} - {None}:
        tiles = f"SELECT image_id FROM regions WHERE {layout.name('tile_frame')}.id = {surface}"
        whole = list(_sites(connection, f"image_id IN ({tiles})").values())
        affected = _meeting(whole, [site for site in (*before, *changed) if site.surface == surface])
        scenes.append((affected, _meeting(whole, affected)))

    seen = in_images([site.tile.image_id for _, sites in scenes for site in sites])
    objects = defaultdict(list)
    for row in stored_objects(connection, seen):
        objects[row["image_id"]].append(row)
    scenes = [scene for scene in scenes if any(objects[site.tile.image_id] for site in scene[0])]
    cuts = f"""SELECT image_id, (label_map, _rq_regions) FROM previews JOIN (
        SELECT image_id, list((region_id, label, area)) AS _rq_regions FROM regions WHERE {seen} GROUP BY image_id
    ) USING (image_id) WHERE {seen}"""
    regions = dict(connection.execute(cuts).fetchall()) if scenes else {}
    settings = Settings(**stored_settings(connection))
    rows = [row for affected, sites in scenes for row in _related(affected, sites, objects, regions, settings)]
    with as_new(connection, rows, RELATIONS.insert(0, pa.field("region_id", pa.int64()))) as new:
        update(connection, layout.name("objects"), ["region_id"], new)


def _meeting(sites: list[_Site], others: list[_Site]) -> list[_Site]:
    around = Window.around(other.extent for other in others)
    return [
        site for site in sites if site.extent.meets(around) and any(site.extent.meets(each.extent) for each in others)
    ]


def _related(
    affected: list[_Site],
    sites: list[_Site],
    objects: dict[int, list[Row]],
    regions: dict[int, tuple],
    settings: Settings,
) -> Iterator[Row]:
    from ..udfs.objects.relating import meetings

    surface, first = sites[0].surface, sites[0].tile
    width, height = first[3:]
    if surface:  # Its usual tile. That of a fine cut may be smaller than the settings allow.
        width = height = min(max(first[3:]), settings.tile_size) if settings.cuts_by_bands else settings.tile_size
    scale = working_scale(width, height, settings if sites[0].is_tile else None)
    parts = [part for site in sites for part in _parts(site.tile, objects, regions, scale)]
    reach = max(1, round(NEAR * max(width, height) * scale))
    ids, images, labels = (np.array(each) for each in list(zip(*parts, strict=True))[:3])
    tiles = {site.tile.image_id: site.tile for site in affected}
    wanted = (labels >= OBJECT_LABELS) & np.isin(images, list(tiles))
    found = meetings([part.mask for part in parts], np.array([part.area for part in parts]), reach, wanted)
    for place, lists in found.items():
        part = parts[place]
        touching, nearby, encloses, enclosed = (np.sort(labels[at[images[at] == part.image_id]]) for at in lists)
        across = [np.sort(ids[at[images[at] != part.image_id]]) for at in lists]
        frame = tiles[part.image_id]._asdict() | {"id": surface, "touching": across[0], "nearby": across[1]}
        yield {
            "region_id": part.region_id,
            **dict(zip(_LISTS, (touching, nearby, enclosed), strict=True)),
            "object_links": {"encloses": encloses, "encloses_across": across[2], "enclosed_across": across[3]},
            "tile_frame": frame if surface else None,
        }


def _parts(tile: Tile, objects: dict[int, list[Row]], regions: dict[int, tuple], scale: float) -> Iterator[_Part]:
    for row in objects[tile.image_id]:
        mask = row["mask"].moved(tile.x, tile.y).covering(scale)
        yield _Part(row["region_id"], tile.image_id, row["label"], mask, row["mask"].area)
    if tile.image_id in regions:
        label_map, own = regions[tile.image_id]
        left, top, right, bottom = (
            round(each * scale) for each in (tile.x, tile.y, tile.x + tile.width, tile.y + tile.height)
        )
        labels = decode_labels(label_map, (max(right - left, 1), max(bottom - top, 1)))
        boxes = dict(enumerate(scipy.ndimage.find_objects(labels + 1)))
        for region_id, label, area in own:
            if box := boxes.get(label):
                mask = Mask.of(labels[box] == label, left + box[1].start, top + box[0].start)
                yield _Part(region_id, tile.image_id, label, mask, area * tile.width * tile.height)
