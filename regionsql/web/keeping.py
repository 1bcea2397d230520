"""What the page does with a selection: download it, or tag it. Tags are all that the server ever writes."""

import tempfile
from pathlib import Path

from .. import ArgumentError, Library
from ..db.statements import literal
from ..search.arguments import whole_number
from ..udfs.values import Row
from .searches import MOST

SUFFIXES = {"csv": "csv", "json": "json", "geojson": "geojson", "gallery": "html"}


def _chosen(cards: list[Row]) -> list[tuple[int, list[int]]]:
    if not 0 < len(cards) <= MOST:
        raise ArgumentError(f"select 1 to {MOST:,} results")
    return [
        (
            whole_number("an id", card["image_id"]),
            [whole_number("an id", each) for each in card.get("region_ids") or ()],
        )
        for card in cards
    ]


def _check_images(db: Library, ids: list[int]) -> None:
    db.execute("SELECT image(id).width FROM unnest(?::BIGINT[]) t(id)", [ids]).fetchall()


def download(db: Library, ask: Row) -> bytes:
    chosen, suffix = _chosen(ask["cards"]), SUFFIXES[ask["format"]]
    distances = [None if card.get("distance") is None else float(card["distance"]) for card in ask["cards"]]
    values = ", ".join(
        f"({place}, {image_id}, {literal(ids)}::BIGINT[], {literal(distance)}::DOUBLE)"
        for place, ((image_id, ids), distance) in enumerate(zip(chosen, distances, strict=True))
    )
    _check_images(db, [image_id for image_id, _ in chosen])
    if suffix == "geojson" and not all(ids for _, ids in chosen):  # A whole tile is all its regions.
        own = "SELECT list(region_id) FROM regions WHERE regions.image_id = images.image_id"
        columns = [f"if(len(chosen.region_ids) > 0, chosen.region_ids, ({own})) AS region_ids"]
    else:
        most = max(len(ids) for _, ids in chosen)
        columns = ["chosen.region_ids" if most > 1 else "chosen.region_ids[1] AS region_id"] * bool(most)
    # A gallery would print a path that its query names.
    columns += ["image_id", *["path"] * (suffix != "html")]
    columns += ["chosen.distance"] * any(each is not None for each in distances)
    rows = f"(VALUES {values}) chosen(place, image_id, region_ids, distance) JOIN images USING (image_id)"
    with tempfile.TemporaryDirectory(prefix="regionsql-") as folder:
        sql = f"SELECT {', '.join(columns)} FROM {rows} ORDER BY chosen.place"
        return db.export(Path(folder, f"selection.{suffix}"), sql, format=ask["format"]).read_bytes()


def tag(db: Library, ask: Row) -> int:
    chosen, change = _chosen(ask["cards"]), db.untag if ask.get("remove") is True else db.tag
    regions, images = [each for _, ids in chosen for each in ids], [image_id for image_id, ids in chosen if not ids]
    # The second call must not fail after the first has written.
    _check_images(db, images)
    return change(regions, ask["tag"]) + change(images, ask["tag"], images=True)
